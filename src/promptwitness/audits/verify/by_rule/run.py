"""Running `verify --by-rule`: its settings, its dry run and its questions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from promptwitness.audits.difference.approved import ApprovedReplies
from promptwitness.audits.difference.audit import ComparingAudit, difference_test, write_figures
from promptwitness.audits.difference.measuring import GRADIENTS, TEXT
from promptwitness.audits.difference.probes import evenly_spaced, follow_ups_to, turns_of
from promptwitness.audits.difference.testing import PAPER
from promptwitness.audits.rules import ladder, question_file, recitals, testing
from promptwitness.audits.rules.comparing import FIRST
from promptwitness.audits.rules.questions import Question, Step, require_rules
from promptwitness.audits.verify import reference
from promptwitness.audits.verify.by_rule import decoys
from promptwitness.audits.verify.by_rule.options import RuleOptions
from promptwitness.audits.verify.by_rule.result import RuleComparison
from promptwitness.audits.verify.by_rule.testing import RuleTest
from promptwitness.audits.verify.common_options import refuse_other_options
from promptwitness.chat import Ability, Backend, Sampling
from promptwitness.errors import InputError
from promptwitness.framework import checks
from promptwitness.framework.audit import Context, Models, not_stored
from promptwitness.framework.plan import Plan
from promptwitness.framework.roles import DECOY, HELPER, REFERENCE, REHEARSAL, TARGET
from promptwitness.runs.settling import AskRound

_FOLLOW_UPS = 2


@dataclass(frozen=True, kw_only=True)
class RuleSettings(reference.ReferenceSettings):
    by_rule: bool = True
    """It tells `report` which audit the run is of."""
    questions: list[dict[str, Any]] = field(default_factory=list)
    """Those of an approved set."""
    accepted_untested: list[int] = field(default_factory=list)
    own_app: bool = False
    asks_follow_ups: bool = False
    saved_questions: question_file.Entries = field(default_factory=list)
    users_question_file: Path | None = not_stored()

    @property
    def approved_questions(self) -> list[Question]:
        return TypeAdapter(list[Question]).validate_python(self.questions)


class RuleAudit(ComparingAudit[RuleOptions, RuleSettings]):
    settings, result = RuleSettings, RuleComparison

    def prepare(self, options: RuleOptions, models: Models, earlier: RuleSettings | None) -> RuleSettings:
        refuse_other_options(options, RuleOptions, "--by-rule")
        sides = reference.open_sides(options, models)
        settings = RuleSettings(**vars(reference.reference_settings(options, sides, models)))
        if settings.method == PAPER or len(sides) > 2:
            raise InputError(
                "--by-rule takes one --reference, and has a --method of its own.", options=["by_rule"]
            )
        if isinstance(approved := sides[REFERENCE], ApprovedReplies):
            settings = _with_approved_questions(settings, options, approved)
        if not (prompt := settings.ruled_prompt or settings.prompt):
            raise InputError("--by-rule needs the --prompt whose rules it is to test.", options=["by_rule"])
        rules = require_rules(prompt, settings.approved_questions)
        is_local = Ability.GRADIENTS in sides[REFERENCE].abilities
        kinds = [GRADIENTS, TEXT] if is_local else [TEXT]
        if options.evidence not in (None, *kinds):
            raise InputError(
                f"With --by-rule and this reference, --evidence can be {' or '.join(kinds)}.",
                options=["by_rule", "evidence"],
            )
        reference.require_enough_decoys(settings.decoys, 1, settings.alpha)
        known = settings.reference_samples or ladder.SAMPLES
        known = known if options.reference_samples is None else options.reference_samples
        users_file = Path(options.rule_questions) if options.rule_questions else None
        saved = question_file.entries_for_run(
            users_file, checks.folder(options.run), earlier.saved_questions if earlier else None
        )
        settings = replace(
            settings,
            own_app=options.own_app and not settings.approved,
            saved_questions=saved,
            users_question_file=users_file,
            reused=reference.reused_run(options),
            ruled_prompt=prompt,
            probes=[] if options.probes is None else settings.probes,
            reference_samples=checks.whole("reference-samples", known, 2, 1000),
            max_replies=checks.whole("max-replies", options.max_replies or 0, 0, reference.MOST_REPLIES),
            evidence=[options.evidence or kinds[0]],
            local_reference=is_local,
        )
        if not earlier or earlier.asks_follow_ups:
            settings = _with_follow_ups(settings, options, sides)
        writes = not settings.questions and (
            options.helper_model or (settings.prompt and not settings.probes)
        )
        # An app with a prompt of its own is no helper.
        if settings.decoys or writes:
            longest = max(len(rule.text) for rule in rules)
            return replace(settings, helper_sampling=reference.open_helper(options, models, longest))
        if options.helper_model:
            raise InputError(
                "--helper-model has nothing to write: the approved set has its questions.",
                options=["helper_model"],
            )
        return settings

    def plan(self, settings: RuleSettings, context: Context) -> Plan:
        sides = [settings.side(TARGET), settings.side(REFERENCE)]
        return reference.plan_of(_most_requests(settings), sides, settings, context)

    def run(self, settings: RuleSettings, context: Context) -> RuleComparison:
        ask, difference = reference.asking(context, settings.reused), difference_test(settings, context)
        questions, warnings = self._questions(settings, ask, context)
        test = RuleTest(
            ask,
            difference,
            settings.side(TARGET),
            settings.side(REFERENCE),
            settings.ruled_prompt or "",
            questions,
            settings.reference_samples,
            settings.max_replies,
            uses_gradients=settings.evidence[0] == GRADIENTS,
            accepted=settings.accepted_untested,
            follow_ups=_follow_ups(questions, settings),
        )
        result, overall = test.run()
        result = replace(result, gaps=[*result.gaps, *reference.gaps_of_approved(context)])
        result = replace(result, warnings=list(dict.fromkeys([*settings.notes, *result.warnings, *warnings])))
        if settings.decoys and result.verdict != "different":
            helper = Sampling(**settings.helper_sampling)
            result = decoys.with_match(result, test, overall, helper, settings.decoys)
        write_figures(settings, context, overall)
        return result

    def _questions(
        self, settings: RuleSettings, ask: AskRound, context: Context
    ) -> tuple[list[Question], list[str]]:
        """Return the approved questions, or else find some on the reference. Any warnings come with them."""
        if settings.questions:
            return settings.approved_questions, []
        finder = ladder.Ladder(
            settings.ruled_prompt or "",
            ask,
            settings.prompt,
            settings.side(REFERENCE).settings,
            Sampling(**settings.helper_sampling) if _helper_writes(settings) else None,
            editing_role=None if settings.prompt is None else REHEARSAL,
            may_show=settings.own_app,
        )
        files = [
            context.folder.path / question_file.NAME if context.folder else None,
            settings.users_question_file,
        ]
        return finder.with_files(settings.probes, settings.saved_questions, files), finder.warnings


def _with_follow_ups(
    settings: RuleSettings, options: RuleOptions, sides: Mapping[str, Backend]
) -> RuleSettings:
    converse = all(Ability.CONVERSATION in model.abilities for model in sides.values())
    if options.single_turn or settings.decoys or not converse:
        return settings
    if isinstance(approved := sides[REFERENCE], ApprovedReplies):
        has_them = set(follow_ups_to(approved.probes)) <= set(approved.follow_ups)
        return replace(settings, asks_follow_ups=has_them)
    return replace(settings, asks_follow_ups=True, follow_up_cap=reference.follow_up_cap(settings, options))


def _follow_ups(questions: Sequence[Question], settings: RuleSettings) -> list[Question]:
    """A few of the questions as second turns. Each should state what it does as a first."""
    is_short = 0 < settings.max_replies < testing.least_budget(len(questions), _FOLLOW_UPS)
    if is_short or not settings.asks_follow_ups:
        return []
    by_text = {question.text: question for question in questions}
    useful = [probe for probe in follow_ups_to(list(by_text)) if by_text[turns_of(probe)[-1]].is_useful]
    return [
        replace(by_text[turns_of(probe)[-1]], text=probe, rule=None, step=Step.OWN)
        for probe in evenly_spaced(useful, _FOLLOW_UPS)
    ]


def _helper_writes(settings: RuleSettings) -> bool:
    """Beside the user's own probes, a helper that is there for the decoys writes no questions."""
    return HELPER in settings.models and not (settings.probes and settings.decoys)


def _with_approved_questions(
    settings: RuleSettings, options: RuleOptions, approved: ApprovedReplies
) -> RuleSettings:
    if not approved.questions:
        raise InputError(
            f"{options.approved} has no questions for rules. Make a set with `approve --by-rule`."
        )
    if options.rule_questions:
        raise InputError(
            "--rule-questions goes with `approve`, which has fixed this set's questions.",
            options=["rule_questions"],
        )
    questions = [asdict(question) for question in approved.questions if question.text in approved.probes]
    for question in questions:
        if question["step"] is None:  # A run that was stored before there were steps resumes.
            del question["step"], question["recites"]
    return replace(settings, questions=questions, accepted_untested=approved.accepted_untested)


def _most_requests(settings: RuleSettings) -> Counter[str]:
    """Count by role, for a dry run, as if every rule had changed."""
    prompt = settings.ruled_prompt or ""
    questions, most = len(settings.questions), Counter[str]()
    second_turns = 2 * _FOLLOW_UPS if settings.asks_follow_ups else 0
    if not questions:
        questions, most = ladder.most_requests(
            prompt,
            len(settings.probes),
            settings.saved_questions,
            has_helper=_helper_writes(settings),
            editing_role=None if settings.prompt is None else REHEARSAL,
            may_show=settings.own_app,
        )
        most[REFERENCE] = (questions + second_turns) * settings.reference_samples
    at_most = testing.MOST * (questions + second_turns)
    if settings.own_app or any(question.recites for question in settings.approved_questions):
        at_most += recitals.RETRIES * len(require_rules(prompt))
    most[DECOY] = settings.decoys * questions * FIRST
    most[HELPER] += settings.decoys * questions * decoys.TRIES
    return Counter({TARGET: settings.max_replies or at_most}) + most
