"""From the questions' tests to a status for each rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from promptwitness.audits.rules.linking import is_value, share_stated
from promptwitness.audits.rules.testing import Tested
from promptwitness.audits.rules.writing import values_of
from promptwitness.text.facts import YES
from promptwitness.text.rules import Statement

Status = Literal["changed", "no_change_found", "untested"]

_SHOWN, _CHARACTERS = 2, 600


@dataclass(frozen=True)
class RuleResult:
    """One rule of the prompt. docs/results/verify.md describes each field."""

    number: int
    text: str
    status: Status
    p_value: float | None = None
    question: str | None = None
    requests: int = 0
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    no_longer_stated: list[str] = field(default_factory=list)
    now_stated: list[str] = field(default_factory=list)
    unchecked_numbers: list[str] = field(default_factory=list)


def statuses(rules: Sequence[Statement], found: Sequence[Tested], alpha: float) -> list[RuleResult]:
    """The changed rules come first, the clearest at the top. The rest keep the prompt's order."""
    moved = [one for one in found if one.p_value <= alpha and one.question.rule is not None]
    plain = [one for one in moved if one.lost or one.has_turned]
    # One rule's new value also shows in replies about its neighbours, which still state their own.
    explained = {YES, *(fact for one in plain for fact in one.gained)}
    added_to = [one for one in moved if one not in plain and set(one.gained) - explained]
    named = [*sorted(plain, key=lambda one: -one.shift), *added_to]
    results: dict[int, RuleResult] = {}
    for one in named:
        at = one.question.rule or 0
        results.setdefault(at, _result(at, rules[at], "changed", one, found))
    for at, rule in enumerate(rules):
        own = [one for one in found if one.question.rule == at and one.question.clues and one.live]
        # A rule stands only if its clues were seen again, and nothing unexplained has moved.
        doubted = [one for one in own if one.is_suspicious or (one in moved and not one.gained)]
        is_clear = own and not doubted and all(one.is_confirmed for one in own)
        is_alone = not any(one.question.is_shared for one in own)
        status: Status = "no_change_found" if is_clear and is_alone else "untested"
        nearest = min(own, key=lambda one: one.own_p, default=None)
        results.setdefault(at, _result(at, rule, status, nearest, found))
    return list(results.values())


def _shown_facts(found: Sequence[str]) -> list[str]:
    """A measure is left out where its number says it all."""
    return [one.strip("[]") for one in found if " " not in one or one.split()[0] not in found]


def _result(
    at: int, rule: Statement, status: Status, one: Tested | None, found: Sequence[Tested]
) -> RuleResult:
    if one is None:
        return RuleResult(at + 1, rule.text, status)
    own = [other for other in found if other.question.rule == at]
    clues = {clue for other in own for clue in other.question.clues}
    is_changed = status == "changed"

    def shown(texts: Sequence[str], sign: int) -> list[str]:
        ranked = sorted(dict.fromkeys(texts), key=lambda text: -sign * share_stated(one.question.clues, text))
        return [text[:_CHARACTERS] for text in ranked[:_SHOWN]]

    return RuleResult(
        number=at + 1,
        text=rule.text,
        status=status,
        p_value=one.p_value,
        question=one.question.text,
        requests=sum(other.asked for other in own),
        before=shown(one.known, 1),
        after=shown(one.live, -1 if is_changed else 1),
        no_longer_stated=_shown_facts([c for c in one.lost if is_value(c) or " " in c]) * is_changed,
        now_stated=_shown_facts(one.gained) * is_changed,
        unchecked_numbers=[value for value in values_of(rule) if value not in clues],
    )
