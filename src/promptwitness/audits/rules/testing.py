"""Testing each question by itself, with further requests spent where the evidence is.

A question is tested only at a few fixed numbers of replies, and all those tests share alpha. So the choice
of what to ask next can't raise the false-alarm rate.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from promptwitness.audits.rules import recitals
from promptwitness.audits.rules.comparing import (
    FIRST,
    SHARES,
    Answers,
    QuestionTest,
    compare,
    moved_elsewhere,
)
from promptwitness.audits.rules.coverage import unstated
from promptwitness.audits.rules.questions import Question, Rule
from promptwitness.audits.rules.recitals import RecitalTest
from promptwitness.audits.rules.script import Script
from promptwitness.errors import InputError
from promptwitness.stats.permutation import MOST_SHUFFLES, smallest_p

MOST = 32
"""The replies that one question may get."""
REQUESTS_A_RULE = 4

_WORTH_MORE = {2: 0.2, 4: 0.15, 8: 0.08, 16: 0.02}
"""By the number of replies, the p-value up to which it is doubled."""
_RESERVE = 14
"""Enough to take one question from 2 replies to 16."""
_AT_A_TIME = 3
"""A round follows up so many questions, or a quarter of them all."""

AskMore = Callable[[Mapping[str, int]], tuple[Answers, Answers]]
"""Given how often each question is to have been asked, all the live replies and all the known ones."""


def least_budget(questions: int, follow_ups: int) -> int:
    """Count the requests that it takes to ask every question, and to follow one lead."""
    return FIRST * (questions + 2 * follow_ups) + _RESERVE


def usual_budget(rules: int, questions: Sequence[Question], follow_ups: int) -> int:
    """Count the requests that the target may get when the user sets no limit."""
    ordinary = sum(not question.shows_the_prompt for question in questions)
    return max(REQUESTS_A_RULE * max(rules, ordinary), least_budget(len(questions), follow_ups))


def require_enough(questions: int, known: int, budget: int, alpha: float) -> None:
    """Refuse a design in which no rule could ever be called changed."""
    affordable = [size for size in SHARES if FIRST * (questions - 1) + size <= budget]
    if not affordable:
        least = FIRST * (questions - 1) + min(SHARES)
        raise InputError(f"{questions} questions need --max-replies {least} or more.")
    if all(smallest_p([(n, known)], MOST_SHUFFLES) > alpha * SHARES[n] / questions for n in affordable):
        raise InputError(
            f"With {known} known replies to each of {questions} questions, no rule could be called changed "
            "at this alpha. Approve with more --samples, or raise --reference-samples or --alpha."
        )


def run_tests(
    script: Script,
    questions: Sequence[Question],
    ask: AskMore,
    budget: int,
    alpha: float,
    seed: int,
    *,
    is_firm: bool,
    follow_ups: Sequence[Question] = (),
) -> list[QuestionTest]:
    """Ask and test every question, and then double the replies to those that look changed, round by round.

    Unless the budget is firm, a lead is followed even past it, so that no change hides another.
    """
    found = [_new_test(question, turns=1) for question in questions]
    found += [_new_test(question, turns=2) for question in follow_ups]
    due, reciting = found, [test for test in found if isinstance(test, RecitalTest)]
    ignored: dict[str, set[str]] = {}
    while due:
        live, known = ask({test.question.text: test.asked for test in found})
        if not ignored:
            ignored = moved_elsewhere(live, known, script)
        for test in due:
            text = test.question.text
            test.live, test.known = live.get(text, ()), known.get(text, ())
            if not (test.live and test.known):
                continue
            if isinstance(test, RecitalTest):
                recitals.compare(test, script, alpha, len(found), seed)
            else:
                compare(test, script, ignored.get(text, set()), alpha, len(found), seed)
        recitals.confirm(reciting, script)
        for place in {test.question.rule for test in due if test.question.rule is not None}:
            _require_every_part(script.rules[place], found)
        due = _worth_more_replies(found, budget - sum(test.requests for test in found), alpha, is_firm)
        for test in due:
            test.asked *= 2
    return found


def _new_test(question: Question, turns: int) -> QuestionTest:
    return RecitalTest(question, turns) if question.recites else QuestionTest(question, turns)


def _require_every_part(rule: Rule, found: Sequence[QuestionTest]) -> None:
    """Take back the confirmation of a rule's tests if some part of it has not been seen again.

    That is a part which the known replies state only now and then.
    """
    tests = [test for test in found if test.turns == 1 and test.question.is_on(rule)]
    approved = [test.question for test in tests]
    seen = [replace(test.question, clues=test.seen) for test in tests]
    if any(not unstated(statement, approved) and unstated(statement, seen) for statement in rule.statements):
        for test in tests:
            test.is_confirmed = test.is_confirmed and len(test.seen) == len(test.question.clues)


def _is_a_lead(test: QuestionTest) -> bool:
    return test.asked < MOST and (test.is_missing or test.raw_p <= _WORTH_MORE[test.asked])


def _worth_more_replies(
    found: Sequence[QuestionTest], left: int, alpha: float, is_firm: bool
) -> list[QuestionTest]:
    """Choose the questions for the next round. `left` is what remains of the budget."""
    undecided = [test for test in found if test.p_value > alpha]
    undecided.sort(key=lambda test: (test.raw_p, -test.shift))
    leads = [test for test in undecided if _is_a_lead(test)]
    # Until something is found, requests that are to spare go to questions that show nothing yet.
    spare = [test for test in undecided if test.asked == FIRST] if len(undecided) == len(found) else []
    due = []
    for test in leads or spare:
        may_overrun = not is_firm and (test.is_suspicious or test.is_missing)
        if may_overrun or test.requests <= left - (0 if leads else _RESERVE):
            due.append(test)
            left -= test.requests
            # What a strong lead needs next comes before any lesser one.
            if (is_firm and test.is_suspicious) or len(due) >= max(_AT_A_TIME, len(found) // 4):
                break
    return due
