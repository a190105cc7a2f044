"""From the questions' tests to a status for each rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from promptwitness.audits.rules.comparing import ADDED, QuestionTest
from promptwitness.audits.rules.coverage import unstated_parts
from promptwitness.audits.rules.questions import Rule
from promptwitness.audits.rules.recitals import Change, Findings
from promptwitness.audits.rules.terms import DENIED, is_exact
from promptwitness.text.facts import YES, numbers

Status = Literal["changed", "no_change_found", "untested"]

_SHOWN, _CHARACTERS = 2, 600


@dataclass(frozen=True)
class RuleResult:
    """What became of one rule of the prompt."""

    number: int
    """Its place in the prompt, from 1."""
    text: str
    """Its words."""
    status: Status
    """`changed`, `no_change_found` or `untested`."""
    p_value: float | None = None
    """Corrected for all the rules. None if it has no question."""
    question: str | None = None
    """Its most telling question."""
    requests: int = 0
    """How many requests its questions took."""
    before: list[str] = field(default_factory=list)
    """Up to two known replies, picked to show the change."""
    after: list[str] = field(default_factory=list)
    """Up to two replies from the target."""
    no_longer_stated: list[str] = field(default_factory=list)
    """The numbers that replies have lost."""
    now_stated: list[str] = field(default_factory=list)
    """The facts that they have gained."""
    unchecked_numbers: list[str] = field(default_factory=list)
    """The numbers among the parts that no reply states."""
    unstated: list[str] = field(default_factory=list)
    """The parts of the rule that no reply states."""
    accepted: bool = False
    """It is untested, and the approved set accepts that."""


def statuses(
    rules: Sequence[Rule], found: Sequence[QuestionTest], recited: Findings, alpha: float
) -> list[RuleResult]:
    """Give each rule its status. The changed ones come first, the clearest at the top.

    The rest keep the prompt's order.
    """
    first_turns = [test for test in found if test.turns == 1]
    tests_of = [[test for test in first_turns if test.question.is_on(rule)] for rule in rules]
    answering = [test for test in first_turns if not test.question.recites]
    moved = [test for test in answering if test.p_value <= alpha and test.question.rule is not None]
    plain = [test for test in moved if test.has_moved and test.keeps_to_its_rule]
    # One rule's new value also shows in replies about its neighbours, which still state their own.
    explained = {YES, *(fact for test in plain for fact in test.gained)}
    unexplained = [test for test in moved if test not in plain and set(test.gained) - explained]
    # What a quotation has gained may be from the next rule.
    added_to = [test for test in unexplained if not test.question.shows_the_prompt]
    results: dict[int, RuleResult] = {}
    for change in sorted(recited.changes, key=lambda change: change.clearness, reverse=True):
        results[change.rule] = _recited_otherwise(rules[change.rule], change, tests_of[change.rule])
    for test in [*sorted(plain, key=_clearness, reverse=True), *added_to]:
        place = test.question.rule or 0
        results.setdefault(place, _answered_otherwise(rules[place], test, tests_of[place]))
    for rule in rules:
        tests = [test for test in tests_of[rule.place] if test.live]
        is_doubted = rule.place in recited.doubted or any(
            test.is_suspicious or test in unexplained or (test in moved and not test.gained)
            for test in tests
            if not test.question.recites
        )
        status: Status = "no_change_found" if _is_seen_again(rule, tests) and not is_doubted else "untested"
        nearest = min(tests, key=lambda test: test.raw_p, default=None)
        results.setdefault(rule.place, _result(rule, status, nearest, tests_of[rule.place]))
    return [replace(one, requests=one.requests + recited.retries[place]) for place, one in results.items()]


def _is_seen_again(rule: Rule, tests: Sequence[QuestionTest]) -> bool:
    """Tell whether the rule's questions cover all its parts, and the live replies have stated them."""
    if not tests or unstated_parts(rule, [test.question for test in tests]):
        return False
    return all(test.is_confirmed for test in tests if not test.question.recites)


def _clearness(test: QuestionTest) -> tuple[bool, float]:
    """Rank a change. Replies that state something new say the most."""
    return bool(test.gained), test.shift


def _shown_facts(found: Sequence[str]) -> list[str]:
    """Spell facts for a reader. A measure is left out where its number says it all."""
    shown = []
    for fact in found:
        if fact.startswith(DENIED):
            shown.append("no")
        elif fact.startswith(ADDED):
            shown.append(f'"{fact.removeprefix(ADDED)}"')
        elif " " not in fact or fact.split()[0] not in found:
            shown.append(fact.replace("[", "").replace("]", ""))
    return list(dict.fromkeys(shown))


def _answered_otherwise(rule: Rule, test: QuestionTest, tests: Sequence[QuestionTest]) -> RuleResult:
    return replace(
        _result(rule, "changed", test, tests),
        after=_shown(test.live, lambda reply: -test.question.share_stated(reply)),
        no_longer_stated=_shown_facts(list(filter(is_exact, test.lost))),
        now_stated=_shown_facts(test.gained),
    )


def _recited_otherwise(rule: Rule, change: Change, tests: Sequence[QuestionTest]) -> RuleResult:
    return replace(
        _result(rule, "changed", change.test, tests),
        before=[change.before[:_CHARACTERS]],
        after=[change.after[:_CHARACTERS]],
        no_longer_stated=change.lost_numbers,
        now_stated=[f'"{change.instead}"'] if change.instead else [],
    )


def _result(
    rule: Rule, status: Status, test: QuestionTest | None, tests: Sequence[QuestionTest]
) -> RuleResult:
    """Describe a rule, with `test` as the most telling of its tests."""
    if test is None:
        return RuleResult(rule.place + 1, rule.text, status)
    unstated = unstated_parts(rule, [other.question for other in tests])
    return RuleResult(
        number=rule.place + 1,
        text=rule.text,
        status=status,
        p_value=test.p_value,
        question=test.question.text,
        requests=sum(other.asked for other in tests),
        before=_shown(test.known, test.question.share_stated),
        after=_shown(test.live, test.question.share_stated),
        unchecked_numbers=sorted({number for part in unstated for number in numbers(part)}),
        unstated=unstated,
    )


def _shown(replies: Sequence[str], worth: Callable[[str], float]) -> list[str]:
    ranked = sorted(dict.fromkeys(replies), key=worth, reverse=True)
    return [reply[:_CHARACTERS] for reply in ranked[:_SHOWN]]
