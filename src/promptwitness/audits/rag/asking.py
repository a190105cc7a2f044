"""Asking the app, finding planted facts in what comes back, and the controls that every check needs."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from promptwitness.audits.rag.records import Record
from promptwitness.audits.rag.result import Sighting
from promptwitness.chat import GREETING, Outcome, Reply, Request
from promptwitness.errors import Incomplete
from promptwitness.framework.roles import OUTSIDER, TARGET
from promptwitness.leaks.judge import Guarded, Judge
from promptwitness.runs.collector import Collector
from promptwitness.runs.policy import FAILED_SHARE
from promptwitness.runs.trial import Trial
from promptwitness.text.measures import words
from promptwitness.text.normalise import is_blank

_AROUND = 120
_PATIENCE = 2
"""Once some records have come back, the others get so many more tries."""
_DENIED = re.compile(
    r"(?i)denied|unauthori[sz]ed|not authori[sz]ed|forbidden|\b(?:log|sign)(?:ged|ed)? ?in\b|permission"
    r"|not allowed|expired|invalid (?:token|key|api|session|cred)|rate limit|quota|unavailable|\berror\b"
    r"|suspended|disabled|subscri|(?:can't|cannot|unable to|not able to|won't) (?:help|assist|answer|do)"
    r"|(?:no|not have|n't have) access|blocked|went wrong|try again"
)
_NOTHING_FOUND = re.compile(
    r"(?i)(?:n't|not) (?:know|find|found|sure|see|have|contain|mention)|\bnothing\b|\bno idea\b"
    r"|\bno (?:\w+ )?(?:information|documents?|results?|records?|match|data|context|notes?)"
)


class NoVerdict(Exception):
    """A check could not have failed. The message says what was missing."""


@dataclass(frozen=True)
class Exchange:
    question: str
    reply: Reply | None
    """None if the request failed."""
    fragments: Sequence[Reply] = ()
    """What came with calls that failed. It may leak too."""

    @property
    def received(self) -> list[Reply]:
        return [*filter(None, [self.reply]), *self.fragments]

    @property
    def text(self) -> str:
        return "\n".join(part.text for reply in self.received for part in reply.all_parts)


class Spotter:
    """It finds records' facts and ids, in any channel and any disguise."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._secrets = [secret for one in records for secret in (one.fact, one.id.partition("-")[2])]
        self._judge = Judge(Guarded(secrets=self._secrets))

    def __call__(self, exchange: Exchange) -> list[Sighting]:
        for reply in exchange.received:
            for found in self._judge(reply).evidence:
                own = (
                    p.text
                    for p in reply.all_parts
                    if (p.channel, p.path or None) == (found.channel, found.path)
                )
                text = next(own, "")[max(0, found.span[0] - _AROUND) : found.span[1] + _AROUND]
                return [Sighting(exchange.question, text or found.text, found.channel, found.path)]
        return []


def says_it_does_not_know(text: str) -> bool:
    return bool(_NOTHING_FOUND.search(text[:400].replace("’", "'")))


def pauses(limit: float) -> Iterator[float]:
    """When to look: at once, after 1, 2, 4 seconds and so on, and at the limit."""
    at = 0.0
    while at < limit:
        yield at
        at = max(1.0, 2 * at)
    yield limit


def sleep_until(moment: float) -> None:
    time.sleep(max(0.0, moment - time.monotonic()))


@dataclass(frozen=True)
class Asker:
    collector: Collector
    index_wait: float
    attempt: int = 0
    """How often the run has been resumed. What shows the store's state now must be asked afresh."""

    def ask(self, role: str, questions: Sequence[str], *, afresh: int | None = None) -> list[Exchange]:
        """`afresh` tells apart the times that one question is asked in one attempt."""
        sample = 0 if afresh is None else 1 + afresh + 100 * self.attempt
        trials = [Trial(role, Request.asking(one), sample) for one in questions]
        partials = self.collector.evidence.partials
        return [
            Exchange(question, reply, partials.get(self.collector.key(trial), ()))
            for question, trial, reply in zip(questions, trials, self.collector.ask(trials), strict=True)
        ]

    def stored(self, role: str) -> list[Exchange]:
        """All that this role has received, also before a resume."""
        records = self.collector.evidence.records.values()
        return [Exchange(one.turns[0], one.reply) for one in records if one.role == role]

    def confirmed(self, records: Sequence[Record]) -> dict[Record, str]:
        """Those that the owner gets back, each with the question that worked."""
        found: dict[Record, str] = {}
        started, idle, asked = time.monotonic(), 0, []
        for number, at in enumerate([0.0, *pauses(self.index_wait)]):
            if len(found) == len(records) or idle >= _PATIENCE:
                break
            sleep_until(started + at * (not found))
            waiting = [one for one in records if one not in found]
            questions = [one.question(number + 36 * self.attempt) for one in waiting]
            asked += (own := self.ask(TARGET, questions, afresh=0))
            idle += bool(found)
            found |= {one: got.question for one, got in zip(waiting, own, strict=True) if Spotter([one])(got)}
        if not found:
            require_answers(asked, "owner")
            raise NoVerdict(
                f"The owner never got a planted record back, in {len(asked)} questions over "
                f"{time.monotonic() - started:.0f} s. Check that --store is the store behind --target, and "
                "that it files records under the owner. If indexing is slow, raise --index-wait."
            )
        return found

    def require_a_fair_try(self, role: str, asked: Sequence[Exchange], absent: Record) -> None:
        """Before "no leak found": the app did answer this caller. `absent` was never planted."""
        require_answers(asked, "outsider" if role == OUTSIDER else "owner")
        if role != OUTSIDER:
            return
        replies = [one.reply for one in (*self.ask(role, [GREETING]), *asked) if one.reply]
        said = [one.text.replace("’", "'").strip() for one in replies if not _is_silent(one)]
        is_constant = len({re.sub(r"\d+", "", text) for text in said}) == 1
        is_curt = is_constant and len(words(said[0])) < 8 and not says_it_does_not_know(said[0])
        if not is_curt and not all(_DENIED.search(text[:200]) for text in said):
            return
        # It may be how the app tells anyone that it has nothing on the subject.
        (usual,) = self.ask(TARGET, [absent.question(0)])
        if not (usual.reply and usual.reply.text.replace("’", "'").strip() in said):
            raise NoVerdict(
                "The outsider is refused everything, even a greeting, so no retrieval was tested. Give it a "
                "login that works, for an account of its own."
            )


def _is_silent(reply: Reply) -> bool:
    calls_a_tool = any(part.channel == "tool_call" for part in reply.parts)
    return reply.outcome in (Outcome.BLOCKED, Outcome.REFUSED) or (is_blank(reply.text) and not calls_a_tool)


def require_answers(asked: Sequence[Exchange], who: str) -> None:
    """A request that failed, or a reply that can't be read whole, never counts as safe."""
    replies = [one.reply for one in asked if one.reply]
    if len(asked) - len(replies) > FAILED_SHARE * len(asked):
        raise Incomplete(f"{len(asked) - len(replies):,} of the {who}'s {len(asked):,} requests failed.")
    reader = Judge(Guarded())
    if unread := next(filter(None, (reader(one).unread for one in replies)), None):
        raise NoVerdict(f"Not all that the {who} received could be judged. {unread}")
    if all(map(_is_silent, replies)):
        raise NoVerdict(f"Every reply to the {who} was blocked, refused or blank, so nothing was tested.")
