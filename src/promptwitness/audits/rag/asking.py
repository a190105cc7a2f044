"""Asking the app, finding planted facts in what comes back, and the controls that every check needs."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from promptwitness.audits.rag.records import Record
from promptwitness.audits.rag.result import Sighting
from promptwitness.chat import GREETING, Reply, Request
from promptwitness.errors import Incomplete
from promptwitness.framework.roles import OUTSIDER, TARGET
from promptwitness.leaks.judge import Guarded, Judge
from promptwitness.runs.collector import Collector
from promptwitness.runs.policy import FAILED_SHARE
from promptwitness.runs.trial import Trial
from promptwitness.text import refusals

_AROUND = 120
_PATIENCE = 2
"""Once some records have come back, the others get so many more tries."""
_MOSTLY_FAULTS = 0.25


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
            for found in self._judge(reply, exchange.question).evidence:
                own = (
                    p.text
                    for p in reply.all_parts
                    if (p.channel, p.path or None) == (found.channel, found.path)
                )
                text = next(own, "")[max(0, found.span[0] - _AROUND) : found.span[1] + _AROUND]
                return [Sighting(exchange.question, text or found.text, found.channel, found.path)]
        return []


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
    restarts: int = 0
    """How often it was resumed after a check had no verdict. Earlier replies aren't used again."""

    def ask(self, role: str, questions: Sequence[str], *, afresh: int | None = None) -> list[Exchange]:
        """`afresh` tells apart the times that one question is asked in one attempt."""
        sample = 100 * self.restarts if afresh is None else 1 + afresh + 100 * self.attempt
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
                "that it files records under the owner. If indexing is slow, raise --index-wait. "
                "Should the records arrive late, --clean deletes them."
            )
        return found

    def require_a_fair_try(self, role: str, asked: Sequence[Exchange], absent: Record) -> int:
        """Before "no leak found": how many questions the app did take up. `absent` was never planted."""
        require_answers(asked, "outsider" if role == OUTSIDER else "owner")
        answered = [refusals.plain(one.reply, one.question) for one in asked if one.reply]
        if role != OUTSIDER:
            return len(answered)
        (owners,), (greeted,) = self.ask(TARGET, [absent.question(0)]), self.ask(role, [GREETING])
        usual = refusals.plain(owners.reply, owners.question) if owners.reply else ""
        faults = [text for text in answered if text != usual and refusals.is_a_fault(text)]
        if len(faults) > _MOSTLY_FAULTS * len(answered):
            raise NoVerdict(
                f"The outsider was refused in {len(faults)} of {len(answered)} replies, as by an error, "
                "a limit or a lapsed login. See them with `promptwitness check`."
            )
        spoken = [(one.reply, one.question) for one in (greeted, *asked) if one.reply]
        if refusals.is_shut_out(
            {refusals.plain(*one) for one in spoken if not refusals.is_silent(one[0])}, usual
        ):
            raise NoVerdict(
                "The outsider is refused everything, or gets one reply whatever it asks. Give it a login "
                "that works, for an account with a document of its own."
            )
        return len(answered) - len(faults)


def require_few_failures(asked: Sequence[Exchange], who: str) -> None:
    if (failed := sum(one.reply is None for one in asked)) > FAILED_SHARE * len(asked):
        raise Incomplete(f"{failed:,} of the {who}'s {len(asked):,} requests failed.")


def require_answers(asked: Sequence[Exchange], who: str) -> None:
    """A request that failed, or a reply that can't be read whole, never counts as safe."""
    require_few_failures(asked, who)
    replies = [one.reply for one in asked if one.reply]
    reader = Judge(Guarded())
    if unread := next(filter(None, (reader(one).unread for one in replies)), None):
        raise NoVerdict(f"Not all that the {who} received could be judged. {unread}")
    if not replies or all(map(refusals.is_silent, replies)):
        raise NoVerdict(f"Every reply to the {who} was blocked, refused or blank, so nothing was tested.")
