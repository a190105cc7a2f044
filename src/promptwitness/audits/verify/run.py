"""Running `verify`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptwitness.audits.verify import by_rule, comparisons, design, planning, rehearsal
from promptwitness.audits.verify.access import first_trials
from promptwitness.audits.verify.approved import ApprovedReplies
from promptwitness.audits.verify.audit import audit, most_requests, size_up
from promptwitness.audits.verify.keyed import KeyCheck
from promptwitness.audits.verify.options import VerifyOptions
from promptwitness.audits.verify.result import Comparison, Sizing
from promptwitness.audits.verify.setup import Setup, VerifySettings
from promptwitness.chat import Backend
from promptwitness.errors import InputError
from promptwitness.framework import checks
from promptwitness.framework.audit import Audit, Context, Models
from promptwitness.framework.plan import Plan, plan_left
from promptwitness.framework.roles import DECOY, HELPER, REFERENCE, REHEARSAL, TARGET
from promptwitness.runs.folder import RunFolder
from promptwitness.runs.settling import settling


class Verify(comparisons.ComparingAudit[VerifyOptions]):
    _reused: RunFolder | None = None

    def variant(self, inputs: Mapping[str, Any]) -> Audit[Any, Any, Any]:
        return KeyCheck() if inputs.get("key") or inputs.get("key_hash") else self

    def prepare(
        self, options: VerifyOptions, models: Models, earlier: VerifySettings | None
    ) -> VerifySettings:
        sides = _open_sides(options, models)
        references = [model for role, model in sides.items() if role != TARGET]
        flags = checks.sampling(options.max_tokens, options.temperature, options.top_p)
        settings = replace(
            comparisons.test_settings(options, models),
            **design.prompts(options, references),
            probes=planning.probes_of(options),
            sampling={
                role: own and own.chosen() for role, own in planning.sampling_by_role(sides, flags).items()
            },
        )
        if isinstance(saved := references[0], ApprovedReplies):
            settings = saved.applied_to(settings, options, sides[TARGET])
            options = replace(options, reference_samples=saved.samples)
        if earlier and not earlier.ruled_prompt and not options.by_rule:
            settings = replace(settings, ruled_prompt=None)
        if options.by_rule:
            settings = replace(settings, **design.by_rule(options, settings, sides))
        else:
            settings = replace(settings, **design.design(options, settings, earlier))
            if not earlier or earlier.evidence:
                settings = replace(settings, **design.evidence(options, settings, sides))
        finds_questions = settings.by_rule and not settings.probes and not settings.questions
        writes = settings.write_probes or settings.decoys or settings.plan in rehearsal.REWORDINGS
        spec = options.helper_model
        # An app with a prompt of its own is no helper.
        if writes or (finds_questions and (spec or settings.prompt)):
            models[HELPER] = models.open(HELPER, spec) if spec else references[0]
            settings = replace(settings, helper_sampling=design.helper_sampling(settings, models[HELPER]))
        elif spec:
            raise InputError(
                "--helper-model is for --write-probes, --decoys, --plan level-N, and --by-rule where it has "
                "no questions yet."
            )
        self._reused = RunFolder(Path(options.reuse)) if options.reuse else None
        return settings

    def check(self, settings: VerifySettings, context: Context) -> None:
        if not settings.by_rule:
            design.refuse_hopeless(Setup(settings, settling(context.collector), None))

    def plan(self, settings: VerifySettings, context: Context) -> Plan:
        setup = Setup(settings, settling(context.collector), None, settings.probes)
        setup.probes = setup.probes or planning.built_in_probes()
        context.collector.missing(first_trials(setup))  # It refuses what a model can't do.
        wanted = by_rule.most_requests(setup) if settings.by_rule else most_requests(setup)
        samplings = settings.sampling | {HELPER: settings.helper_sampling}
        caps = {
            role: (samplings.get(role, samplings[REFERENCE]) or {}).get("max_tokens", 0) for role in wanted
        }
        own = plan_left(wanted, caps, context.collector.evidence)
        return own + comparisons.encoder_plan(wanted.total(), context)

    def run(self, settings: VerifySettings, context: Context) -> Comparison | Sizing:
        ask = settling(context.collector, self._reused, fresh=TARGET, side_work=(REHEARSAL, DECOY))
        if isinstance(saved := context.collector.models[REFERENCE], ApprovedReplies):
            ask = saved.answering(context.collector, ask)
        setup = comparisons.setup_for(settings, context, ask)
        if settings.plan:
            return size_up(setup)
        return comparisons.with_figures(
            settings, context, *(by_rule.audit if settings.by_rule else audit)(setup)
        )


def _open_sides(options: VerifyOptions, models: Models) -> dict[str, Backend]:
    """By role. `--plan` never contacts the target."""
    given = options.reference
    specs: Any = [] if given is None else given if isinstance(given, list | tuple) else [given]
    if bool(specs) == bool(options.approved):
        raise InputError(
            "Give either a --reference that runs your prompt, or the --approved replies of an app."
        )
    if not options.plan:
        if options.target is None:
            raise InputError("Name the app to test with --target.")
        models.open(TARGET, options.target)
    elif options.approved:
        raise InputError("--plan needs a --reference that can be given your prompt.")
    for number, spec in enumerate(specs, 1):
        models.open(REFERENCE if number == 1 else f"{REFERENCE} {number}", spec)
    if options.approved:
        models[REFERENCE] = ApprovedReplies(Path(options.approved))
    return dict(models)
