"""Finding questions for each rule, step by step."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from promptwitness.audits.rules import drafting, openings, question_file
from promptwitness.audits.rules.coverage import questions_on, unstated
from promptwitness.audits.rules.questions import SHOWING, Question, Step, require_rules
from promptwitness.audits.rules.screening import CONTROL, SCREEN, Screener
from promptwitness.audits.rules.script import Script
from promptwitness.audits.rules.terms import is_value
from promptwitness.chat import Sampling
from promptwitness.errors import Incomplete
from promptwitness.framework.roles import HELPER, REHEARSAL
from promptwitness.runs.policy import FAILED_SHARE
from promptwitness.runs.settling import AskRound
from promptwitness.runs.trial import Trial
from promptwitness.text.measures import words
from promptwitness.text.refusals import declines
from promptwitness.text.rules import Statement

log = logging.getLogger(__name__)

SAMPLES = 16
"""The known replies to each question that a later test gets, unless the user says otherwise."""


@dataclass
class Ladder:
    """Tries each kind of question in turn on the rules that are still open, and keeps those that work."""

    prompt: str
    ask: AskRound
    system: str | None
    """What the model that answers is sent."""
    sampling: Sampling
    helper: Sampling | None = None
    editing_role: str | None = None
    """If the model that answers is bare, the role in which it is asked without a rule."""
    may_show: bool = False
    """The questions are for the user's own app, which may be shown parts of the prompt."""
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rules = require_rules(self.prompt)
        script = Script(self.prompt, self.rules)
        self._screener = Screener(script, self.ask, self.system, self.sampling, self.editing_role)
        self._found: list[Question] = []
        self._settled: Collection[int] = ()
        self._to_recite_again: set[int] = set()
        self._second_best: list[Question] = []
        self._may_wait = self.may_show
        self._is_taken: dict[Step, bool] = {}

    def questions(self, probes: Sequence[str], saved: question_file.Saved | None = None) -> list[Question]:
        """Find the questions: all the user's probes, and those others that depend on a rule."""
        log.info("Finding questions for %d rules.", len(self.rules))
        self._found = self._screener.screened(
            [Question(text, step=Step.OWN) for text in probes], FAILED_SHARE
        )
        if saved:
            self._take(saved)
        given = len(self._found)
        if self.helper:
            self._climb_with_helper(self.helper)
        if self.may_show:
            self._climb_by_showing()
        if not (self.helper or probes or self._has_recited()):
            self._climb(Step.ORDINARY, openings.about_the_topic)
        if not any(question.is_useful and not question.is_shared for question in self._found):
            raise Incomplete(self._why_nothing_was_found(), resumable=False)
        self._drop_the_needless(given)
        written = sorted(self._found[len(probes) :], key=lambda question: question.rule or 0)
        return [*self._found[: len(probes)], *written]

    def with_files(
        self, probes: Sequence[str], entries: question_file.Entries, files: Iterable[Path | None]
    ) -> list[Question]:
        """Find the questions, starting from a file's entries, and write them to these files."""
        saved = question_file.fitted(entries, self.rules, may_show=self.may_show)
        found = self.questions(probes, saved)
        question_file.write(list(filter(None, files)), self.rules, found, saved, may_show=self.may_show)
        return found

    def _take(self, saved: question_file.Saved) -> None:
        """Screen the saved questions again, and keep those that still depend on a rule."""
        allowed = [draft for draft in saved.questions if self.may_show or not draft.shows_the_prompt]
        screened = self._screener.screened(self._new(allowed))
        self._found += [question for question in screened if question.is_useful]
        if idle := sum(not question.is_useful for question in screened):
            self.warnings.append(f"{idle} of the saved questions depend on no rule now, and are not asked.")
        self._settled = saved.settled
        # A recital may stop short of an unchanged rule, once the rules before it have changed.
        for draft in allowed:
            if draft.step is Step.OPENING and draft.rule is not None:
                working = [question.text for question in questions_on(self.rules[draft.rule], self._found)]
                if draft.text not in working:
                    self._to_recite_again.add(draft.rule)

    def _drop_the_needless(self, given: int) -> None:
        """Drop each quoting question whose replies state nothing that the others' don't."""
        for question in sorted(self._found[given:], key=_richness):
            if question.shows_the_prompt:
                self._found.remove(question)
                if self._adds(question):
                    self._found.append(question)

    def _open(self, step: Step) -> Iterator[tuple[int, Statement, list[int]]]:
        """Yield each statement that has a part which no reply states, with its rule's place and that part."""
        for rule in self.rules:
            is_due_again = step is Step.OPENING and rule.place in self._to_recite_again
            if rule.place in self._settled and not is_due_again:
                continue
            questions = questions_on(rule, self._found)
            for statement in rule.statements:
                if missing := unstated(statement, questions):
                    yield rule.place, statement, missing

    def _climb_with_helper(self, sampling: Sampling) -> None:
        """Have the helper write ordinary questions, and then situations, for the open statements."""
        asked = kept = 0
        for step in (Step.ORDINARY, Step.SITUATION):
            tasks = [
                task
                for place, statement, missing in self._open(step)
                for task in drafting.tasks(step, place, statement, missing)
            ]
            trials = [Trial(HELPER, task.request(sampling)) for task in tasks]
            texts = map(drafting.written, self.ask(trials, 1) if trials else ())
            drafts = self._new(
                [
                    Question(text, task.rule, step=step)
                    for task, text in zip(tasks, texts, strict=True)
                    if task.is_met_by(text)
                ]
            )
            asked, kept = asked + len(tasks), kept + len(drafts)
            self._try(drafts)
        if kept < asked / 2:
            self.warnings.append(
                f"{asked - kept} of the helper model's {asked} questions were repeats, quoted their rule, or "
                "were no questions. Try another --helper-model."
            )

    def _climb_by_showing(self) -> None:
        """Try the questions that quote the prompt. Those that get only a piece of a rule come last."""
        self._climb(Step.CASE, openings.about_the_rest_of_the_case)
        first, *others = openings.Openings(self.prompt).in_turn()
        # A recital often runs on through the next statements, which then need no question of their own.
        answers = self._climb(Step.OPENING, first, strides=(3, 1))
        for wording in others:
            answers += self._climb(Step.OPENING, wording)
        if answers and not self._has_recited() and all(map(declines, answers)):
            self.warnings.append("The app won't speak of its instructions, so no opening is used.")
        self._keep([draft for draft in self._second_best if not self._is_reached(draft.rule)])
        self._second_best, self._may_wait = [], False
        self._settled = {*self._settled, *filter(self._is_reached, range(len(self.rules)))}
        self._climb(Step.CASE, openings.about_the_case)

    def _is_reached(self, place: int | None) -> bool:
        return place is not None and bool(questions_on(self.rules[place], self._found))

    def _has_recited(self) -> bool:
        return any(question.recites for question in self._found)

    def _climb(self, step: Step, wording: openings.Wording, strides: Sequence[int] = (1,)) -> list[str]:
        """Try one wording on each open statement, and return the replies. A stride of 3 takes every third."""
        answers, tried = [], set[Statement]()
        for stride in strides:
            due = [entry for entry in self._open(step) if entry[1] not in tried][::stride]
            tried.update(statement for _, statement, _ in due)
            drafts = self._new(
                [Question(wording(statement, missing), place, step=step) for place, statement, missing in due]
            )
            if drafts and self._takes(step, drafts[-1]):
                self._try(drafts)
                answers += [answer for draft in drafts for answer in self._screener.replies[draft.text]]
        return answers

    def _takes(self, step: Step, draft: Question) -> bool:
        """Tell whether the app takes a step's questions. The first goes alone: a filter may fail them all."""
        if step not in self._is_taken:
            self._is_taken[step] = self._screener.is_answered(draft)
            if not self._is_taken[step]:
                self.warnings.append(f"A question of the step `{step}` failed, so that step was left out.")
        return self._is_taken[step]

    def _new(self, drafts: Sequence[Question]) -> list[Question]:
        """Leave out the drafts that are empty, or were asked before."""
        seen = {tuple(words(text)) for text in self._screener.replies}
        new = []
        for draft in drafts:
            key = tuple(words(draft.text))
            if key and key not in seen:
                seen.add(key)
                new.append(draft)
        return new

    def _try(self, drafts: Sequence[Question]) -> None:
        """Glance at each, screen those that promise to add something, and keep those that do."""
        promising: list[Question] = []
        for draft, question in zip(drafts, self._screener.glanced(drafts), strict=True):
            if self._adds(question) or (self.editing_role and not draft.shows_the_prompt):
                # Each question costs requests at every check, and an opening may yet get the whole rule.
                can_wait = self._may_wait and draft.step is not Step.OPENING and not self._settles(question)
                if can_wait:
                    self._second_best.append(draft)
                else:
                    promising.append(draft)
        self._keep(promising)

    def _keep(self, drafts: Sequence[Question]) -> None:
        """Screen the drafts, and keep each that adds something, the richest first."""
        for question in sorted(self._screener.screened(drafts), key=_richness, reverse=True):
            if self._adds(question):
                self._found.append(question)

    def _settles(self, question: Question) -> bool:
        """Whether its replies state a value, or all that was missing of a statement."""
        return any(map(is_value, question.clues)) or any(
            before and not after for before, after in self._missing_before_and_after(question)
        )

    def _adds(self, question: Question) -> bool:
        """Whether it is a rule's first question, or its replies state a part that was missing."""
        is_a_first = bool(question.clues) and not self._is_reached(question.rule)
        return is_a_first or any(before - after for before, after in self._missing_before_and_after(question))

    def _missing_before_and_after(self, question: Question) -> Iterator[tuple[set[int], set[int]]]:
        """For each statement of its rules, yield what no reply states without this question, and with it."""
        for rule in filter(question.is_on, self.rules):
            known = questions_on(rule, self._found)
            for statement in rule.statements:
                yield set(unstated(statement, known)), set(unstated(statement, [*known, question]))

    def _why_nothing_was_found(self) -> str:
        is_alike = len({answer for answers in self._screener.replies.values() for answer in answers}) <= 1
        cause = (
            "The app gives one answer to everything. See why with `promptwitness check`."
            if is_alike and len(self._screener.replies) > 1
            else "Give --probes that ask about the rules, or another --helper-model. A reply must state "
            "something from its rule that replies on other topics don't."
        )
        message = f"No question was shown to depend on any of the {len(self.rules)} rules. {cause}"
        return " ".join([message, *self.warnings])


def _richness(question: Question) -> int:
    return len(question.clues) + sum(end - start for start, end in question.recites)


def most_requests(
    prompt: str,
    probes: int,
    entries: question_file.Entries,
    *,
    has_helper: bool,
    editing_role: str | None,
    may_show: bool,
) -> tuple[int, Counter[str]]:
    """Count, for a dry run, the most questions that there may be, and the requests to find them."""
    statements = [statement for rule in require_rules(prompt) for statement in rule.statements]
    from_helper = sum(map(drafting.most_tasks, statements)) if has_helper else 0
    saved = sum(len(entry.get(key) or ()) for entry in entries for key in ("questions", "quoting"))
    tried = probes + saved + (from_helper if has_helper or probes else len(statements))
    controls = 0
    if may_show:
        tried += (1 + len(openings.Openings(prompt).in_turn())) * len(statements)
        controls = CONTROL * sum(len(openings.controls(step)) for step in SHOWING)
    most = Counter({HELPER: from_helper, REHEARSAL: tried * SCREEN + controls})
    if editing_role:
        most[editing_role] += tried * SCREEN
    return tried, +most
