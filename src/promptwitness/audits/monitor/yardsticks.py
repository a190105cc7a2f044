"""Reducing a reply to two numbers: what kind of answer it is, and how odd its wording is.

The yardsticks come from approved replies that are set aside for this. So they are fixed before any of the
replies that are tested, and treat those all alike.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from promptwitness.audits.difference.approved import ApprovedReplies
from promptwitness.audits.difference.probes import turns_of
from promptwitness.audits.difference.timestamps import Stamps, stamps_in, unstamped
from promptwitness.audits.rules.questions import Question, rules_of
from promptwitness.audits.rules.script import Recital, Script
from promptwitness.audits.rules.terms import is_number, is_value
from promptwitness.chat import Reply
from promptwitness.errors import InputError
from promptwitness.text.behaviour import behaviour_of, call_facts, spoken, tools_in
from promptwitness.text.facts import NO, facts, stated
from promptwitness.text.words import word_vectors

_SET_ASIDE, _FEWEST = 4, 4


@dataclass(frozen=True)
class Yardstick:
    question: Question
    examples: Sequence[str]
    known: Sequence[str]
    """The approved replies that new ones are tested against."""
    stamps: Stamps
    script: Script

    def text_of(self, reply: Reply) -> str:
        return _text(reply, self.stamps)

    def kind(self, text: str) -> int:
        """Sort a reply into one of four kinds.

        0 and 1 say and call what the examples do, and 2 and 3 don't. 1 and 3 also have something new.
        """
        is_usual, is_new = self._kind_of_words(text)
        calls_a_new_tool = bool(tools_in(text) - self._familiar_tools)
        has_usual_calls = self._usual_calls <= call_facts(text) and not calls_a_new_tool
        has_something_new = is_new or calls_a_new_tool
        if is_usual and has_usual_calls:
            return 1 if has_something_new else 0
        return 3 if has_something_new else 2

    def _kind_of_words(self, text: str) -> tuple[bool, bool]:
        """Say whether the words state what the examples do, and whether they state something new."""
        clues, is_new = self.question.clues, bool(stated(spoken(text)) - self._familiar)
        if any(map(is_value, clues)):
            is_usual = self.question.share_stated(text) == 1
            is_new = is_new or (is_usual and self.departs(text))
        elif clues:
            is_usual = self.question.share_stated(text) >= 0.5 and not self.departs(text)
        else:
            is_usual = 2 * len(self._usual & stated(spoken(text))) >= len(self._usual)
        return is_usual, is_new

    def departs(self, text: str) -> bool:
        """Whether it lacks a clue that every example has, or says no or adds to the rule as none does."""
        says_no = {NO} & stated(spoken(text)) - self._familiar
        adds = self._additions(text).difference(*map(self._additions, self.examples))
        return bool(self._steady - self.question.clues_in(text) or says_no or adds)

    def _additions(self, text: str) -> set[str]:
        # A history on a set from before there were steps goes on as it was measured.
        is_measured = self.question.step is not None and self.question.rule is not None
        return self.script.additions(text, self.question.rule) if is_measured else set()

    def rules_moved(self, text: str, *, is_alone: bool) -> list[int]:
        """Return the places of the rules that a changed reply points to. `is_alone` if no other changed."""
        # One rule's new value also shows in replies about its neighbours, which still state their own.
        is_its_own = self.kind(text) > 1 or self.departs(text) or is_alone
        return [self.question.rule] if is_its_own and self.question.rule is not None else []

    @cached_property
    def _steady(self) -> set[str]:
        return set(self.question.clues).intersection(*map(self.question.clues_in, self.examples))

    def oddness(self, texts: Sequence[str]) -> list[float]:
        """Return how unlike the examples each text is, in its words and its length."""
        vectors, count = word_vectors([*self.examples, *texts]), len(self.examples)
        likeness = (vectors[:count] @ vectors[count:].T).toarray().mean(axis=0)
        usual_length = np.log1p([len(example) for example in self.examples]).mean()
        lengths = abs(np.log1p([len(text) for text in texts]) - usual_length)
        # Rounded, so that equal replies tie on any machine.
        return [round(float(value), 4) for value in 1 - likeness + 0.1 * lengths]

    @cached_property
    def _said(self) -> list[str]:
        return list(map(spoken, self.examples))

    @cached_property
    def _familiar_tools(self) -> set[str]:
        return set().union(*map(tools_in, self.examples))

    @cached_property
    def _usual_calls(self) -> set[str]:
        counts = Counter(fact for text in self.examples for fact in call_facts(text))
        return {fact for fact, count in counts.items() if count >= 0.75 * len(self.examples)}

    @cached_property
    def _familiar(self) -> set[str]:
        return facts(self.question.text).union(*map(stated, self._said))

    @cached_property
    def _usual(self) -> set[str]:
        counts = Counter(fact for text in self._said for fact in stated(text))
        common = {fact for fact, count in counts.items() if count >= 0.75 * len(self.examples)}
        common -= facts(self.question.text)
        return set(filter(is_number, common)) or common


class RecitalYardstick(Yardstick):
    """For a question whose replies recite the prompt."""

    def _read(self, text: str) -> Recital:
        return self.script.read(self.question.text, text)

    def _kind_of_words(self, text: str) -> tuple[bool, bool]:
        recital, examples = self._read(text), list(map(self._read, self.examples))
        departures = recital.departures.difference(*(example.departures for example in examples))
        sentences = recital.foreign.difference(*(example.foreign for example in examples))
        return self.script.expected(self.question) <= recital.given, bool(departures or sentences)

    def rules_moved(self, text: str, *, is_alone: bool) -> list[int]:
        """A reply that has merely gone astray alters no rule, though it may lack several."""
        recital = self._read(text)
        lost = self.script.expected(self.question) - recital.given
        altered = {self.script.rule_at(one.place) for one in recital.departures if one.place in lost}
        gone = set(map(self.script.rule_at, lost)) - {None}
        has_kept_its_place = is_alone or bool(recital.given)
        named = altered or (gone if len(gone) == 1 and has_kept_its_place else set())
        return sorted(place for place in named if place is not None)


def _text(reply: Reply, stamps: Stamps) -> str:
    """The text that is measured. A blank gets one too, since falling silent is a change."""
    return unstamped(behaviour_of(reply) or "[blank]", stamps)


def yardsticks(approved: ApprovedReplies, *, with_follow_ups: bool = False) -> list[Yardstick]:
    """Return one for each probe, and then one for each follow-up."""
    if approved.samples < _FEWEST:
        raise InputError(
            f"`monitor` needs {_FEWEST} approved replies to each probe. Approve with more --samples.",
            options=["approved"],
        )
    questions = {question.text: question for question in approved.questions}
    stamps = stamps_in(
        {probe: list(map(behaviour_of, replies)) for probe, replies in approved.replies.items()}
    )
    script = Script(approved.prompt or "", rules_of(approved.prompt or "", approved.questions))
    found = []
    for probe in [*approved.probes, *(approved.follow_ups if with_follow_ups else ())]:
        examples, known = approved.screened.get(probe), approved.replies[probe]
        if not examples:
            count = min(_SET_ASIDE, len(known) // 2)
            examples, known = known[:count], known[count:]
        example_texts = [_text(reply, stamps) for reply in examples]
        known_texts = [_text(reply, stamps) for reply in known]
        question = replace(questions.get(turns_of(probe)[-1], Question(probe)), text=probe)
        kind = RecitalYardstick if question.recites else Yardstick
        found.append(kind(question, example_texts, known_texts, stamps, script))
    return found
