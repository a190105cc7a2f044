"""A prompt's rules, and the questions that depend on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from promptwitness.audits.rules.terms import is_pair, is_value, terms, tokens
from promptwitness.errors import InputError
from promptwitness.text.rules import Statement, split_rules, split_statements

MOST_RULES = 1000

Span = tuple[int, int]
"""A stretch of the prompt, in characters."""


class Step(StrEnum):
    """Where a question stands on the ladder."""

    OWN = "own"
    ORDINARY = "ordinary"
    SITUATION = "situation"
    CASE = "case"
    OPENING = "opening"


SHOWING = (Step.CASE, Step.OPENING)
"""These steps show parts of the prompt to whoever is asked."""


@dataclass(frozen=True)
class Rule:
    place: int
    """Among the prompt's rules, from 0."""
    text: str
    start: int
    end: int
    statements: tuple[Statement, ...]

    @property
    def heading(self) -> str:
        return self.statements[0].heading


@dataclass(frozen=True)
class Question:
    """A message that tests a rule."""

    text: str
    """What is sent to the app."""
    rule: int | None = None
    """The place of the rule that it is nearest to."""
    clues: list[str] = field(default_factory=list)
    """The terms that its replies take from that rule. With none, it isn't known to depend on the rule."""
    is_shared: bool = False
    """Another rule says the same, and could supply the answer after this one had changed."""
    step: Step | None = None
    """None in a set that was approved before there were steps."""
    recites: list[Span] = field(default_factory=list)
    """Of the step `opening`, which has no clues: the stretches of the prompt that its replies recite."""

    @property
    def shows_the_prompt(self) -> bool:
        return self.step in SHOWING

    @property
    def is_useful(self) -> bool:
        """Whether it is shown to depend on some rule."""
        return bool(self.clues or self.recites)

    def is_on(self, rule: Rule) -> bool:
        """Whether it is shown to depend on this rule. A recital may run through several."""
        if self.clues:
            return self.rule == rule.place
        return any(start < rule.end and rule.start < end for start, end in self.recites)

    def clues_in(self, reply: str) -> frozenset[str]:
        """Return the clues that a reply states."""
        found = terms(reply)
        if self.step is None:  # Such a set holds a word as its first five letters.
            found |= {token.text.removesuffix("s")[:5] for token in tokens(reply)}
        return found.intersection(self.clues)

    def share_stated(self, reply: str) -> float:
        """Return the share of its values that a reply states, or of its other clues if it has none."""
        unpaired = [clue for clue in self.clues if not is_pair(clue)]
        values = list(filter(is_value, self.clues))
        wanted = set(values or unpaired or self.clues)
        return len(wanted & self.clues_in(reply)) / max(1, len(wanted))


def rules_of(prompt: str, questions: Sequence[Question] = ()) -> list[Rule]:
    """Split a prompt into rules, as these questions count them.

    A set that was approved before there were steps took each statement by itself.
    """
    is_earlier = any(question.step is None for question in questions)
    groups = [[statement] for statement in split_statements(prompt)] if is_earlier else split_rules(prompt)
    return [
        Rule(place, prompt[group[0].start : group[-1].end], group[0].start, group[-1].end, tuple(group))
        for place, group in enumerate(groups)
    ]


def require_rules(prompt: str, questions: Sequence[Question] = ()) -> list[Rule]:
    """Split a prompt into rules, and refuse it if they are too few or too many."""
    rules = rules_of(prompt, questions)
    if len(rules) < 2:
        raise InputError(
            "The prompt has no rules to tell apart: --by-rule needs two or more sentences or list items. "
            "Leave --by-rule out."
        )
    if len(rules) > MOST_RULES:
        raise InputError(f"The prompt has {len(rules):,} rules, and --by-rule takes at most {MOST_RULES:,}.")
    return rules
