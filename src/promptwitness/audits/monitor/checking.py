"""One check: a few rounds of questions, each chosen in the light of all the replies before it."""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from promptwitness.audits.difference import repeats
from promptwitness.audits.difference.probes import is_follow_up
from promptwitness.audits.monitor.watch import ROUND, ChangeWatch, Draw
from promptwitness.audits.monitor.yardsticks import Yardstick
from promptwitness.audits.rules.caches import could_be_cached
from promptwitness.chat import Reply
from promptwitness.runs.trial import digest

AskRound = Callable[[Sequence[tuple[str, int]]], list[Reply | None]]
"""Takes each question with its place in the check."""


@dataclass
class CheckOutcome:
    draws: list[Draw] = field(default_factory=list)
    texts: dict[int, list[str]] = field(default_factory=dict)
    """By question."""
    requests: int = 0


def new_watch(yardsticks: Sequence[Yardstick]) -> ChangeWatch:
    kinds = [list(map(yardstick.kind, yardstick.known)) for yardstick in yardsticks]
    follow_ups = sum(is_follow_up(yardstick.question.text) for yardstick in yardsticks[1:])
    return ChangeWatch(kinds, [yardstick.oddness(yardstick.known) for yardstick in yardsticks], follow_ups)


@dataclass
class Checker:
    yardsticks: Sequence[Yardstick]
    watch: ChangeWatch
    alpha: float
    seed: int
    last_digests: dict[int, str] = field(default_factory=dict)
    copying: dict[int, bool] = field(default_factory=dict)
    """By question, whether its latest reply was the same as the one before."""
    may_be_stuck: bool = False
    """The last check did nothing but follow leads."""

    def check(self, number: int, requests: int, ask: AskRound, *, most: int = 0) -> CheckOutcome:
        """Make one check.

        Past `requests`, it goes on up to `most` while a question has had no turn or a lead is open.
        """
        found, rng = CheckOutcome(), random.Random(f"monitor {self.seed} {number}")
        while found.requests < requests or (found.requests < most and self._has_more_to_ask(found)):
            left = (requests if found.requests < requests else most) - found.requests
            # However many leads there are, the other questions must still get their turns.
            may_follow = bool(found.requests) or not self.may_be_stuck
            due = self.watch.next_round(min(ROUND, left), self.alpha, may_follow=may_follow)
            asked = [
                (self.yardsticks[index].question.text, place)
                for place, (index, _) in enumerate(due, found.requests)
            ]
            found.requests += sum(self.watch.requests_for(index) for index, _ in due)
            for (index, is_routine), reply in zip(due, ask(asked), strict=True):
                assert reply
                text = self.yardsticks[index].text_of(reply)
                draw = self._draw(index, is_routine, reply, text, 1 - rng.random())
                self.remember(number, draw)
                found.draws.append(draw)
                found.texts.setdefault(index, []).append(text)
        return found

    def _has_more_to_ask(self, found: CheckOutcome) -> bool:
        if self.watch.log_evidence() >= -math.log(self.alpha):
            return False
        return len(found.texts) < len(self.yardsticks) or self.watch.has_a_lead(self.alpha)

    def remember(self, number: int, draw: Draw) -> None:
        self.watch.add(number, draw)
        if draw.question in self.last_digests:
            self.copying[draw.question] = self.last_digests[draw.question] == draw.digest
        self.last_digests[draw.question] = draw.digest

    def _draw(self, index: int, is_routine: bool, reply: Reply, text: str, tie_break: float) -> Draw:
        yardstick, its_digest = self.yardsticks[index], digest(text)[:8]
        never_repeated = len({*yardstick.examples, *yardstick.known}) == len(yardstick.examples) + len(
            yardstick.known
        )
        # A fixed answer to one question, while the others vary, is the app's own doing.
        others = [is_copying for question, is_copying in self.copying.items() if question != index]
        is_a_copy = (
            never_repeated and self.last_digests.get(index) == its_digest and 2 * sum(others) >= len(others)
        )
        if (reply.meta or {}).get("cached") or is_a_copy:
            return Draw(index, None, is_routine, digest=its_digest)
        (oddness,) = yardstick.oddness([text])
        rank = self.watch.rank(index, oddness, tie_break)
        return Draw(index, yardstick.kind(text), is_routine, oddness, rank, its_digest)


def refilled_cache(yardsticks: Sequence[Yardstick], texts: Mapping[int, Sequence[str]]) -> str | None:
    """Say why the replies may come from a refilled cache.

    Approved copies of one draw make any new draw look changed.
    """
    known = {yardstick.question.text: [*yardstick.examples, *yardstick.known] for yardstick in yardsticks}
    live = {yardsticks[index].question.text: replies[:1] for index, replies in texts.items()}
    # A refilled cache would show in the first turns too.
    live = {probe: replies for probe, replies in live.items() if not is_follow_up(probe)}
    questions = [yardstick.question for yardstick in yardsticks]
    return repeats.cache_sign(could_be_cached(yardsticks[0].script, questions, live, known), known)
