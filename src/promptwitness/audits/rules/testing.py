"""Testing each question by itself, with further requests spent where the evidence is.

A question is tested only at a few fixed numbers of replies, and all those tests share alpha. So the choice
of what to ask next can't raise the false-alarm rate.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mean

import numpy as np

from promptwitness.audits.rules.linking import Question, is_value, rates, terms
from promptwitness.errors import InputError
from promptwitness.stats.permutation import MOST_SHUFFLES, Floats, shuffles_for, smallest_p
from promptwitness.stats.swaps import swap_p
from promptwitness.text import facts

FIRST, MOST, REQUESTS_A_RULE = 2, 32, 4

_SHARES = {8: 0.4, 16: 0.4, 32: 0.2}
"""By the number of replies, a test's share of its question's alpha."""
_WORTH_MORE = {2: 0.2, 4: 0.15, 8: 0.08, 16: 0.02}
"""By the number of replies, the p-value up to which it is doubled."""
_MOST_TERMS = 100
_RESERVE = 14
"""Enough to take one question from 2 replies to 16."""
_AT_A_TIME, _QUICK_SHUFFLES, _SUSPICIOUS, _MOVED = 3, 499, 0.02, 0.4

Answers = Mapping[str, Sequence[str]]
AskMore = Callable[[Mapping[str, int]], tuple[Answers, Answers]]
"""Given how often each question is to have been asked, all the live replies and all the known ones."""


@dataclass
class Tested:
    question: Question
    asked: int = FIRST
    live: Sequence[str] = ()
    known: Sequence[str] = ()
    own_p: float = 1.0
    """At the latest number of replies, with no correction. It only steers."""
    p_value: float = 1.0
    """Corrected for all the tests of all the questions."""
    lost: list[str] = field(default_factory=list)
    """The clues that replies now state far less often."""
    gained: list[str] = field(default_factory=list)
    """The facts that replies now often state, and didn't."""
    has_turned: bool = False
    """Replies now say no where they didn't, or the other way round."""
    is_confirmed: bool = False
    """Each clue that the known replies usually state has been seen again."""
    shift: float = 0.0

    @property
    def is_suspicious(self) -> bool:
        return self.own_p <= _SUSPICIOUS and bool(self.lost or self.has_turned)

    @property
    def is_a_lead(self) -> bool:
        is_missing = bool(self.question.clues and self.live and self.lost) and not self.is_confirmed
        return self.asked < MOST and (is_missing or self.own_p <= _WORTH_MORE[self.asked])


def usual_budget(rules: int, questions: int) -> int:
    return max(REQUESTS_A_RULE * max(rules, questions), FIRST * questions + _RESERVE)


def require_enough(questions: int, known: int, budget: int, alpha: float) -> None:
    """Refuse a design in which no rule could ever be called changed."""
    affordable = [size for size in _SHARES if FIRST * (questions - 1) + size <= budget]
    if not affordable:
        least = FIRST * (questions - 1) + min(_SHARES)
        raise InputError(f"{questions} questions need --max-replies {least} or more.")
    if all(smallest_p([(n, known)], MOST_SHUFFLES) > alpha * _SHARES[n] / questions for n in affordable):
        raise InputError(
            f"With {known} known replies to each of {questions} questions, no rule could be called changed "
            "at this alpha. Approve with more --samples, or raise --reference-samples or --alpha."
        )


def tested(
    questions: Sequence[Question], ask: AskMore, budget: int, alpha: float, seed: int, *, is_firm: bool
) -> list[Tested]:
    """Unless the budget is firm, a lead is followed even past it, so that no change hides another."""
    found = due = [Tested(question) for question in questions]
    everywhere: dict[str, set[str]] = {}
    while due:
        live, known = ask({one.question.text: one.asked for one in found})
        everywhere = everywhere or _gained_elsewhere(live, known)
        for one in due:
            text = one.question.text
            one.live, one.known = live.get(text, ()), known.get(text, ())
            if one.live and one.known:
                _describe(one, everywhere.get(text, set()))
                _test(one, everywhere.get(text, set()), alpha, len(found), seed)
        due = _next(found, budget - sum(one.asked for one in found), alpha, is_firm)
        for one in due:
            one.asked *= 2
    return found


def _next(found: Sequence[Tested], left: int, alpha: float, is_firm: bool) -> list[Tested]:
    undecided = sorted((one for one in found if one.p_value > alpha), key=lambda one: (one.own_p, -one.shift))
    leads, due = [one for one in undecided if one.is_a_lead], []
    # Until something is found, requests that are to spare go to questions that show nothing yet.
    spare = [one for one in undecided if one.asked == FIRST] * (not leads and len(undecided) == len(found))
    for one in leads or spare:
        may_overrun = not is_firm and (one.is_suspicious or (bool(one.lost) and not one.is_confirmed))
        if may_overrun or one.asked <= left - (0 if leads else _RESERVE):
            due.append(one)
            left -= one.asked
            # What a strong lead needs next comes before any lesser one.
            if (is_firm and one.is_suspicious) or len(due) >= max(_AT_A_TIME, len(found) // 4):
                break
    return due


def _rises(live: Sequence[str], known: Sequence[str]) -> dict[str, float]:
    after, before = (Counter(fact for text in own for fact in facts.stated(text)) for own in (live, known))
    return {fact: after[fact] / len(live) - before[fact] / len(known) for fact in after | before}


def _gained_elsewhere(live: Answers, known: Answers) -> dict[str, set[str]]:
    """For each question, the facts that most of the others have gained or lost, such as a new sign-off.

    They say nothing of its rule. Its own replies play no part in this, so its test stays exact.
    """
    moved = {
        text: {fact for fact, rise in _rises(own, known[text]).items() if abs(rise) >= _MOVED}
        for text, own in live.items()
        if own and known.get(text)
    }
    counts = Counter(fact for own in moved.values() for fact in own)
    most = max(2, len(moved) / 2)
    return {
        text: {fact for fact, count in counts.items() if count - (fact in own) >= most}
        for text, own in moved.items()
    }


def _describe(one: Tested, ignored: set[str]) -> None:
    before, after = rates(one.known), rates(one.live)
    falls = {clue: 1 - after.get(clue, 0) / before[clue] for clue in one.question.clues if clue in before}
    rises = {fact: rise for fact, rise in _rises(one.live, one.known).items() if fact not in ignored}
    # Words come and go with the phrasing, so more is asked of them than of values and measures.
    exact = {clue for clue in falls if is_value(clue) or clue[0].isdigit()}
    usual = [clue for clue in falls if before[clue] >= (0.3 if clue in exact else 0.7)]
    one.lost = [clue for clue in usual if falls[clue] >= (0.5 if clue in exact else 0.75)]
    one.gained = sorted(fact for fact, rise in rises.items() if rise >= _MOVED)
    one.has_turned = abs(rises.get(facts.NO, 0)) >= _MOVED
    one.is_confirmed = all(clue in after for clue in usual) and any(clue in after for clue in falls)
    of_values = [fall for clue, fall in falls.items() if is_value(clue)]
    one.shift = max(of_values or [mean(list(falls.values()) or [0])]) + max(rises.values(), default=0)


def _test(one: Tested, ignored: set[str], alpha: float, questions: int, seed: int) -> None:
    """On what the replies state. Their manner is left out, since any rule's change may alter that."""
    texts, clues = [*one.live, *one.known], set(one.question.clues)
    stated = [facts.stated(text) - ignored for text in texts]
    may_go = [
        (own & {facts.NO} | clues & terms(text)) if clues else own
        for text, own in zip(texts, stated, strict=True)
    ]
    columns = (_columns(may_go), _columns(stated))
    one.own_p = swap_p(*columns, len(one.live), _QUICK_SHUFFLES, seed)
    if one.asked in _SHARES and one.own_p <= _SUSPICIOUS:
        share = _SHARES[one.asked] / questions
        one.own_p = swap_p(*columns, len(one.live), shuffles_for(alpha * share), seed)
        one.p_value = min(one.p_value, one.own_p / share)


def _columns(rows: Sequence[frozenset[str]]) -> Floats:
    """Of the commonest terms, which is all but for replies that are long lists."""
    counts = Counter(term for own in rows for term in own)
    kept = sorted(counts, key=lambda term: (-counts[term], term))[:_MOST_TERMS]
    return np.array([[term in own for term in kept] for own in rows], dtype=np.float64)
