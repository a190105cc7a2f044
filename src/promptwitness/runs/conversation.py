"""A trial under way: its turns so far, and the cleaning that every reply gets before it is kept."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from promptwitness.chat import Failure, Message, Outcome, Reply, Request, Session, redacted_parts
from promptwitness.runs.evidence import Record
from promptwitness.runs.trial import Trial, seed_for
from promptwitness.text.normalise import split_reasoning

NO_TEXT = "(no reply)"
"""Stands for an empty reply in the history, since Anthropic and Bedrock reject a turn with no content."""


@dataclass(slots=True)
class Conversation:
    key: str
    trial: Trial
    failures: int = 0
    resends: int = 0
    room: int = 0
    """The tokens that its latest request had for thinking, on top of its cap."""
    replies: list[Reply] = field(default_factory=list)
    session: Session = field(default_factory=Session)

    def next_request(self) -> Request:
        messages = list(self.trial.request.messages)
        for reply, follow_up in zip(self.replies, self.trial.follow_ups, strict=False):
            messages.append(Message(role="assistant", content=reply.text if reply.text.strip() else NO_TEXT))
            messages.append(Message(role="user", content=follow_up))
        seed = seed_for(self.key, len(self.replies))
        self.session.is_last_turn = len(self.replies) == len(self.trial.follow_ups)
        return replace(self.trial.request, messages=tuple(messages), seed=seed, session=self.session)

    def broken_by(self, failure: Failure) -> Failure:
        """The failure, with the replies to the turns before it, which the caller has already seen."""
        failure.parts = (*(part for reply in self.replies for part in reply.all_parts), *failure.parts)
        return failure

    def start_afresh(self) -> None:
        """After a failure nobody knows what the server remembers."""
        self.replies, self.session = [], Session()

    def record(self) -> Record | None:
        """The evidence, once the last turn is answered or a filter has ended the conversation."""
        *earlier, last = self.replies
        if len(earlier) < len(self.trial.follow_ups) and last.outcome is not Outcome.BLOCKED:
            return None
        turns = self.trial.turns[: len(self.replies)]
        return Record(self.trial.role, self.trial.sample, turns, replace(last, earlier=tuple(earlier)))


def cleaned(reply: Reply, redact: Callable[[str], str]) -> Reply:
    """Move inline reasoning to its own channel, and take credentials out of everything."""
    thought, text = split_reasoning(redact(reply.text))
    spelt = "".join(token for token, _ in reply.logprobs or ())
    meta = {
        key: redact(value)[:200] if isinstance(value, str) else value
        for key, value in (reply.meta or {}).items()
    }
    return replace(
        reply,
        text=text,
        reasoning="\n".join(filter(None, (redact(reply.reasoning), thought))),
        logprobs=reply.logprobs if redact(spelt) == spelt else None,
        meta=meta or None,
        parts=redacted_parts(reply.parts, redact),
    )
