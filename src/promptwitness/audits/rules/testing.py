"""Testing each question by itself, with further requests spent where the evidence is.

A question is tested only at a few fixed numbers of replies, and all those tests share alpha. So the choice
of what to ask next can't raise the false-alarm rate.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mean

import numpy as np

from promptwitness.audits.rules.linking import Question, is_number, rates, terms
from promptwitness.errors import InputError
from promptwitness.stats.kernels import linear_kernel
from promptwitness.stats.mmd import mmd_test
from promptwitness.stats.permutation import MOST_SHUFFLES, Design, shuffles_for, smallest_p
from promptwitness.text import facts
from promptwitness.text.words import term_vectors, word_vectors

FIRST, MOST, REQUESTS_A_RULE = 2, 32, 4

_SHARES = {8: 0.4, 16: 0.4, 32: 0.2}
"""By the number of replies, a test's share of its question's alpha."""
_WORTH_MORE = {2: 0.2, 4: 0.15, 8: 0.08, 16: 0.02}
"""By the number of replies, the p-value up to which it is doubled."""
_AT_A_TIME, _QUICK_SHUFFLES, _SUSPICIOUS = 3, 499, 0.02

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
    """The clues that replies now state half as often, or less."""
    gained: list[str] = field(default_factory=list)
    """The facts that replies now often state, and didn't."""
    shift: float = 0.0

    @property
    def is_suspicious(self) -> bool:
        return self.own_p <= _SUSPICIOUS and bool(self.lost)


def usual_budget(rules: int, questions: int) -> int:
    return max(REQUESTS_A_RULE * max(rules, questions), FIRST * questions + min(_SHARES))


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
    questions: Sequence[Question], ask: AskMore, budget: int, alpha: float, seed: int, *, refunds: bool
) -> list[Tested]:
    """With `refunds`, a question that has changed gives its requests back, so that others can be followed."""
    found = due = [Tested(question) for question in questions]
    while due:
        live, known = ask({one.question.text: one.asked for one in found})
        for one in due:
            one.live, one.known = live.get(one.question.text, ()), known.get(one.question.text, ())
            _weigh(one, alpha, len(found), seed)
        undecided = [one for one in found if one.p_value > alpha]
        left, due = budget - sum(one.asked for one in (undecided if refunds else found)), []
        for one in sorted(undecided, key=lambda one: (one.own_p, -one.shift)):
            # Until something is found, spare requests go to questions that show nothing yet.
            is_spare = one.asked == FIRST and len(undecided) == len(found)
            is_wanted = is_spare or one.own_p <= _WORTH_MORE.get(one.asked, -1)
            if is_wanted and one.asked <= left and len(due) < max(_AT_A_TIME, len(found) // 4):
                left, one.asked = left - one.asked, 2 * one.asked
                due.append(one)
                if one.own_p <= _SUSPICIOUS:  # What it needs next comes before any lesser lead.
                    break
    return found


def _weigh(one: Tested, alpha: float, questions: int, seed: int) -> None:
    if not (one.live and one.known):
        return
    before, after, clues = rates(one.known), rates(one.live), one.question.clues
    falls = {clue: 1 - after.get(clue, 0) / before[clue] for clue in clues if clue in before}
    stated = [facts.facts(text) | facts.stance(text) for text in (*one.live, *one.known)]
    rises = {
        fact: mean(fact in own for own in stated[: len(one.live)])
        - mean(fact in own for own in stated[len(one.live) :])
        for fact in set().union(*stated[: len(one.live)])
    }
    one.lost = [clue for clue, fall in falls.items() if fall >= 0.5]
    one.gained = sorted(fact for fact, rise in rises.items() if rise >= 0.4)
    of_numbers = [fall for clue, fall in falls.items() if is_number(clue)]
    one.shift = max(of_numbers or [mean(list(falls.values()) or [0])]) + max(rises.values(), default=0)
    one.own_p = _p_value(one, _QUICK_SHUFFLES, seed)
    if one.asked in _SHARES and one.own_p <= _SUSPICIOUS:
        share = _SHARES[one.asked] / questions
        one.own_p = _p_value(one, shuffles_for(alpha * share), seed)
        one.p_value = min(one.p_value, one.own_p / share)


def _p_value(one: Tested, shuffles: int, seed: int) -> float:
    """On what the replies state. Their manner is left out, since any rule's change may alter that."""
    texts, clues = [*one.live, *one.known], set(one.question.clues)
    parts: dict[str, Callable[[str], frozenset[str] | set[str]]] = {
        "values": lambda text: set(filter(is_number, clues)) & terms(text),
        "clues": lambda text: clues & terms(text),
        "numbers": facts.numbers,
        "names": facts.names,
        "stance": facts.stance,
    }
    rows = {name: term_vectors(sorted(part(text)) for text in texts) for name, part in parts.items()}
    rows |= {} if clues else {"words": word_vectors(texts)}
    design = Design([len(texts)], np.arange(len(texts)) < len(one.live))
    kernels = {name: linear_kernel(own) for name, own in rows.items()}
    return mmd_test(kernels, design, seed=seed, shuffles=shuffles).p_value
