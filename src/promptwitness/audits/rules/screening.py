"""Asking a question a few times, to see which rule it depends on. No later test sees these replies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from promptwitness.audits.rules import openings
from promptwitness.audits.rules.clues import RELIABLY, Linker
from promptwitness.audits.rules.editing import replaced
from promptwitness.audits.rules.questions import Question, Rule, Step
from promptwitness.audits.rules.script import Script
from promptwitness.chat import Request, Sampling
from promptwitness.framework.roles import REHEARSAL
from promptwitness.runs.settling import AskRound
from promptwitness.runs.trial import Trial
from promptwitness.text.behaviour import behaviour_of

SCREEN = 6
"""The replies by which a question is chosen."""
CONTROL = 2
"""The replies to each made-up opening."""
_GUESSED = 0.5
"""If this share of the replies give a word with no rule to take it from, it tests nothing."""


@dataclass
class Screener:
    """Asks draft questions, keeps their replies, and finds what each draft's replies take from the rules."""

    script: Script
    ask: AskRound
    system: str | None
    """What the model that answers is sent."""
    sampling: Sampling
    editing_role: str | None = None
    """If that model is bare, the role in which it is asked without a rule."""

    def __post_init__(self) -> None:
        self.replies: dict[str, list[str]] = {}
        self._linker = Linker(self.script.rules)
        self._for_clues: dict[str, list[str]] = {}
        self._controls: dict[Step, dict[str, list[str]]] = {}

    def is_answered(self, draft: Question) -> bool:
        """Ask a draft once, and tell whether the request succeeded."""
        return self.ask([self._trial(REHEARSAL, draft.text, self.system, 0)], 1) != [None]

    def glanced(self, drafts: Sequence[Question]) -> list[Question]:
        """Ask each draft once, and return it with what that reply takes from the rules."""
        return self._linked(drafts, 1, 1)

    def screened(self, drafts: Sequence[Question], failed_share: float = 1) -> list[Question]:
        """Ask each draft several times, and return it with what its replies usually take from the rules."""
        found = self._linked(drafts, SCREEN, failed_share)
        if not self.editing_role:
            return found
        systems = {
            question.text: replaced(self.script.prompt, [(rule, "") for rule in rules])
            for question in found
            if (rules := self._rules_to_take_out(question))
        }
        without = self._answers(systems, SCREEN, failed_share, self.editing_role)
        return [
            self._confirmed(question, without[question.text]) if question.text in without else question
            for question in found
        ]

    def _rules_to_take_out(self, question: Question) -> list[Rule]:
        if question.shows_the_prompt:
            return list(filter(question.is_on, self.script.rules))
        return [] if question.rule is None else [self.script.rules[question.rule]]

    def _confirmed(self, question: Question, without: Sequence[str]) -> Question:
        """Keep only what a bare model's replies lose when the question's rules are taken out."""
        if not question.recites:
            return self._linker.confirmed(question, self.replies[question.text], without)
        guessed = self.script.usually_given(question.text, without, _GUESSED)
        return replace(question, recites=self.script.spans(self.script.expected(question) - guessed))

    def _linked(self, drafts: Sequence[Question], count: int, failed_share: float) -> list[Question]:
        answers = self._answers({draft.text: self.system for draft in drafts}, count, failed_share)
        self.replies |= answers
        # An app that mostly says nothing to a question shows little.
        answered = [draft for draft in drafts if 2 * len(answers[draft.text]) >= count]
        found = {draft.text: self._recited(draft) for draft in answered if draft.step is Step.OPENING}
        others = [draft for draft in answered if draft.step is not Step.OPENING]
        self._for_clues |= {
            draft.text: answers[draft.text] for draft in drafts if draft.step is not Step.OPENING
        }
        asks_a_case = any(draft.step is Step.CASE for draft in others)
        controls = list(self._controls_of(Step.CASE).values()) if asks_a_case else []
        found |= {
            question.text: question for question in self._linker.linked(others, self._for_clues, controls)
        }
        return [found.get(draft.text, draft) for draft in drafts]

    def _recited(self, draft: Question) -> Question:
        """Return a draft with the stretches that its replies usually recite."""
        places = self.script.usually_given(draft.text, self.replies[draft.text], RELIABLY)
        # A stock reply, such as a refusal that the prompt words, may come from a filter and not the model.
        if len({self.script.rule_at(place) for place in places}) == 1:
            controls = self._controls_of(Step.OPENING).items()
            if all(
                places <= self.script.usually_given(text, replies, _GUESSED) for text, replies in controls
            ):
                return draft
        return replace(draft, recites=self.script.spans(places))

    def _controls_of(self, step: Step) -> dict[str, list[str]]:
        """Get the replies to a step's questions about made-up openings."""
        if step not in self._controls:
            self._controls[step] = self._answers(
                dict.fromkeys(openings.controls(step), self.system), CONTROL, 1
            )
        return self._controls[step]

    def _answers(
        self, systems: Mapping[str, str | None], count: int, failed_share: float, role: str = REHEARSAL
    ) -> dict[str, list[str]]:
        """Ask each question `count` times under its system prompt. Failed and empty replies are left out."""
        trials = [
            self._trial(role, text, system, n) for text, system in systems.items() for n in range(count)
        ]
        found: dict[str, list[str]] = {text: [] for text in systems}
        for trial, reply in zip(trials, self.ask(trials, failed_share) if trials else (), strict=True):
            if reply and (behaviour := behaviour_of(reply)):
                found[trial.turns[0]].append(behaviour)
        return found

    def _trial(self, role: str, text: str, system: str | None, sample: int) -> Trial:
        return Trial(role, Request.asking(text, system=system, sampling=self.sampling), sample)
