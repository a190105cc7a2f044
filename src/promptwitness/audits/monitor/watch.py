"""The evidence of a change over a whole history, and which question to ask next."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from promptwitness.stats.changepoint import Change, change_in_kinds, change_in_ranks, rank_p

ROUND = 4

# Priors on the rates of a Yardstick's four kinds. Any would be valid; these expect a stated value to go.
_BEFORE = np.array([2.0, 0.4, 0.8, 0.3])
_AFTER = np.array([[0.05, 0.05, 0.6, 1.2], [0.5, 0.5, 0.5, 0.5]])
_OVERALL = 0.2
"""The weight of all the questions' wording together. Their own kinds of answer share the rest."""
_A_LEAD, _A_STRONG_LEAD, _ODD_RANK = math.log(3), math.log(60), 0.2


@dataclass(frozen=True)
class Draw:
    """One reply, as the history keeps it."""

    question: int
    kind: int | None
    """None for a cache's copy, which is no evidence."""
    is_routine: bool
    """It was the question's turn. The others followed a lead."""
    oddness: float = 0.0
    rank: float = 1.0
    digest: str = ""


class Watch:
    def __init__(self, kinds: Sequence[Sequence[int]], oddness: Sequence[Sequence[float]]) -> None:
        """For each question, those of its approved replies."""
        self._known, self._oddness = kinds, [list(own) for own in oddness]
        self._kinds: list[list[int]] = [[] for _ in kinds]
        self._ranks: list[float] = []
        self._checks: dict[int | None, list[int]] = {key: [] for key in (None, *range(len(kinds)))}
        self._changes: dict[int | None, Change] = {}
        self._turns, self._copied = 0, set[int]()

    def rank(self, question: int, oddness: float, tie_break: float) -> float:
        return rank_p(oddness, np.array(self._oddness[question]), tie_break)

    def add(self, check: int, draw: Draw) -> None:
        self._turns += draw.is_routine
        if draw.kind is None:
            self._copied.add(draw.question)
            return
        self._copied.discard(draw.question)
        self._kinds[draw.question].append(draw.kind)
        # Ranks are uniform only for replies that were due whatever the earlier ones said.
        if draw.is_routine:
            self._oddness[draw.question].append(draw.oddness)
            self._ranks.append(draw.rank)
        for key in (draw.question, None)[: 1 + draw.is_routine]:
            self._checks[key].append(check)
            self._changes.pop(key, None)

    def next_round(self, size: int, alpha: float, *, may_follow: bool) -> list[tuple[int, bool]]:
        """Each question to ask, and whether it is routine."""
        unsettled = [at for at in range(len(self._known)) if self._weighted(at) < -math.log(alpha)]
        # Where nearly every reply is odd, more questions show it sooner than more replies to one.
        is_broad = len(self._ranks) >= ROUND and np.mean(self._ranks[-ROUND:]) < _ODD_RANK
        may_follow = may_follow and not (is_broad and self._weighted(None) < -math.log(alpha))
        open_to_ask = [at for at in unsettled if may_follow and at not in self._copied]
        ranked = sorted(open_to_ask, key=lambda at: -self._change(at).suspicion)
        chosen: list[int] = []
        for at in ranked[:ROUND]:
            lead = self._change(at).suspicion
            chosen += [at] * (ROUND if lead >= _A_STRONG_LEAD else lead >= _A_LEAD)
        turns = [(self._turns + step) % len(self._known) for step in range(size - len(chosen))]
        return [*((at, False) for at in chosen[:size]), *((at, True) for at in turns)]

    def has_a_lead(self) -> bool:
        """Whether some question's replies are odd enough to be asked for again."""
        questions = set(range(len(self._known))) - self._copied
        return any(self._change(at).suspicion >= _A_LEAD for at in questions)

    def log_evidence(self) -> float:
        """A weighted mean of e-processes is one too. So it ever passes 1 / alpha with a chance of alpha."""
        return float(np.logaddexp.reduce([self._weighted(key) for key in self._checks]))

    def moved(self, alpha: float) -> list[int]:
        """The questions that carry half of an alarm by themselves, the clearest first."""
        found = [at for at in range(len(self._known)) if self._weighted(at) >= -math.log(2 * alpha)]
        return sorted(found, key=lambda at: -self._weighted(at))

    def began(self, question: int | None = None) -> int:
        """The check that most likely first saw the change: that of one question, or else the clearest."""
        keys = [key for key, checks in self._checks.items() if checks]
        key = max(keys, key=self._weighted) if question is None else question
        return self._checks[key][self._change(key).start]

    def last_asked_before(self, question: int | None, check: int) -> int | None:
        return max((own for own in self._checks[question] if own < check), default=None)

    @property
    def unasked(self) -> int:
        return sum(not own for own in self._kinds)

    def _weighted(self, key: int | None) -> float:
        share = _OVERALL if key is None else (1 - _OVERALL) / len(self._known)
        return math.log(share) + self._change(key).log_evidence

    def _change(self, key: int | None) -> Change:
        if key not in self._changes:
            self._changes[key] = (
                change_in_ranks(self._ranks)
                if key is None
                else change_in_kinds(self._known[key], self._kinds[key], _BEFORE, _AFTER)
            )
        return self._changes[key]
