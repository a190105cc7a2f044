"""Finding a question for each rule. It uses replies of its own, which no later test sees."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from promptwitness.audits.rules import writing
from promptwitness.audits.rules.linking import Linker, Question, is_number, reached
from promptwitness.audits.rules.splitting import require_rules
from promptwitness.chat import Request, Sampling
from promptwitness.errors import Incomplete
from promptwitness.framework.roles import HELPER, REHEARSAL
from promptwitness.runs.policy import FAILED_SHARE
from promptwitness.runs.settling import AskRound
from promptwitness.runs.trial import Trial
from promptwitness.text.measures import words
from promptwitness.text.normalise import comparable
from promptwitness.text.rules import Statement

log = logging.getLogger(__name__)

SAMPLES = 16
"""The known replies to each question that a later test gets, unless the user says otherwise."""

_GLANCE, _SCREEN, _PASSES, _VALUES = 2, 6, 3, 3
_Wanted = tuple[int, str | None]
"""A rule's place, and the number in it that a question is to draw out."""


@dataclass
class Finder:
    prompt: str
    ask: AskRound
    system: str | None
    """What the model that answers is sent. If that is the prompt, rules can be taken out of it."""
    sampling: Sampling
    helper: Sampling | None = None
    can_edit: bool = False
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rules = require_rules(self.prompt)
        self._linker = Linker(self.rules)
        self._replies: dict[str, list[str]] = {}

    def questions(self, probes: Sequence[str]) -> list[Question]:
        """The user's own are all kept. Of those that are written, only the ones that depend on a rule."""
        log.info("Finding questions for %d rules.", len(self.rules))
        found = self._screened(probes, keep_all=True) if probes else self._written()
        if not reached(found):
            is_alike = len({text for own in self._replies.values() for text in own}) <= 1
            cause = (
                "The app gives one answer to everything. See why with `promptwitness check`."
                if is_alike and len(self._replies) > 1
                else "Give --probes that ask about the rules, or another --helper-model. A reply must state "
                "something from its rule that replies on other topics don't."
            )
            message = f"No question was shown to depend on any of the {len(self.rules)} rules. {cause}"
            raise Incomplete(" ".join([message, *self.warnings]), resumable=False)
        return found

    def _written(self) -> list[Question]:
        found: list[Question] = []
        asked = rejected = 0
        for attempt in range(_PASSES if self.helper else 1):
            wanted = _wanted(self.rules, found)
            if self.helper and attempt < _PASSES - 1:
                texts = self._from_helper(wanted, attempt)
                asked, rejected = asked + len(wanted), rejected + len(wanted) - len(texts)
            else:
                last = [(at, value) for at, value in wanted if value or not self.helper or not found]
                texts = [writing.plain_question(self.rules[at], value) for at, value in last]
            new = [text for text in dict.fromkeys(texts) if text and text not in self._replies]
            for question in sorted(self._screened(new), key=lambda one: -len(one.clues)):
                found += [question] * _adds_to(found, question)
        if rejected > asked / 2:
            self.warnings.append(
                f"{rejected} of the helper model's {asked} questions were repeats, quoted their rule, or "
                "were no questions. Try another --helper-model."
            )
        return sorted(found, key=lambda one: one.rule or 0)

    def _from_helper(self, wanted: Sequence[_Wanted], attempt: int) -> list[str]:
        assert self.helper
        requests = [writing.question_request(self.rules[at], value, self.helper) for at, value in wanted]
        replies = self.ask([Trial(HELPER, request, attempt) for request in requests], 1)
        seen, texts = {tuple(words(text)) for text in self._replies}, []
        for (at, value), text in zip(wanted, map(writing.written, replies), strict=True):
            if writing.is_question(text, self.rules[at], value) and tuple(words(text)) not in seen:
                seen.add(tuple(words(text)))
                texts.append(text)
        return texts

    def _screened(self, texts: Sequence[str], *, keep_all: bool = False) -> list[Question]:
        """A glance at each, and then more replies to those that may depend on a rule."""
        if not keep_all:
            glanced = self._linked(texts, _GLANCE)
            texts = [one.text for one in glanced if one.clues or (self.can_edit and one.rule is not None)]
        found = self._linked(texts, _SCREEN)
        if self.can_edit:
            edited = {
                one.text: writing.without(self.prompt, self.rules[one.rule])
                for one in found
                if one.rule is not None
            }
            without = self._answers(edited, _SCREEN)
            found = [
                self._linker.confirmed(one, self._replies[one.text], without[one.text])
                if one.text in without
                else one
                for one in found
            ]
        return [one for one in found if keep_all or one.clues]

    def _linked(self, texts: Sequence[str], count: int) -> list[Question]:
        self._replies |= self._answers(dict.fromkeys(texts, self.system), count)
        found = [one for one in self._linker.linked(self._replies) if one.text in texts]
        # An app that mostly says nothing to a question shows little.
        return [one if 2 * len(self._replies[one.text]) >= count else replace(one, clues=[]) for one in found]

    def _answers(self, systems: Mapping[str, str | None], count: int) -> dict[str, list[str]]:
        trials = [
            Trial(REHEARSAL, Request.asking(text, system=system, sampling=self.sampling), sample)
            for text, system in systems.items()
            for sample in range(count)
        ]
        found: dict[str, list[str]] = {text: [] for text in systems}
        for trial, reply in zip(trials, self.ask(trials, FAILED_SHARE) if trials else (), strict=True):
            if reply and (text := comparable(reply.text)):
                found[trial.turns[0]].append(text)
        return found


def _wanted(rules: Sequence[Statement], found: Sequence[Question]) -> list[_Wanted]:
    """One for each number that no reply states yet, and for each other rule that has no question."""
    wanted: list[_Wanted] = []
    for at, rule in enumerate(rules):
        clues = _clues_of(at, found)
        values = writing.values_of(rule)[:_VALUES]
        wanted += [(at, value) for value in values if value not in clues]
        wanted += [(at, None)] * (not values and not clues)
    return wanted


def _clues_of(rule: int | None, found: Iterable[Question]) -> set[str]:
    return {clue for one in found if one.rule == rule for clue in one.clues}


def _adds_to(found: Sequence[Question], question: Question) -> bool:
    known = _clues_of(question.rule, found)
    return not known or any(is_number(clue) and clue not in known for clue in question.clues)


def most_requests(prompt: str, probes: int, *, has_helper: bool, can_edit: bool) -> tuple[int, Counter[str]]:
    """For a dry run: how many questions there may be, and the requests that finding them takes."""
    wanted = probes or len(_wanted(require_rules(prompt), []))
    passes = _PASSES if has_helper and not probes else 1
    screening = passes * wanted * _SCREEN * (1 + can_edit)
    return wanted, +Counter({HELPER: (passes - 1) * wanted, REHEARSAL: screening})
