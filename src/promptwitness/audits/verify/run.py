"""`promptwitness.verify`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptwitness.audits.approve.run import ApprovedReplies
from promptwitness.audits.verify import design as verify_inputs
from promptwitness.audits.verify import planning
from promptwitness.audits.verify.access import first_trials
from promptwitness.audits.verify.audit import audit, most_requests, size_up
from promptwitness.audits.verify.comparisons import Test, map_name, setup_for, store
from promptwitness.audits.verify.result import Comparison, Sizing
from promptwitness.audits.verify.setup import Setup
from promptwitness.chat import Model
from promptwitness.errors import InputError
from promptwitness.framework import checks, reruns
from promptwitness.framework.plan import Plan, plan_left
from promptwitness.framework.roles import HELPER, REFERENCE, TARGET
from promptwitness.framework.runner import Run
from promptwitness.inputs.replies import Probes, read_probes
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.folder import RunFolder, started_with
from promptwitness.runs.policy import Limits
from promptwitness.runs.settling import settling
from promptwitness.targets.opening import ModelSpec, open_model


@reruns.retiring_stale_reports
def verify(
    *,
    target: ModelSpec | None = None,
    reference: ModelSpec | Sequence[ModelSpec] | None = None,
    approved: checks.Folder | None = None,
    prompt: str | Path | None = None,
    target_prompt: str | Path | None = None,
    var: Mapping[str, str] | None = None,
    probes: Probes | None = None,
    probe_column: str | None = None,
    write_probes: int | None = None,
    choose_probes: int | None = None,
    helper_model: ModelSpec | None = None,
    max_replies: int | None = None,
    samples: int | None = None,
    reference_samples: int | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    evidence: str | None = None,
    tolerance: float | None = None,
    decoys: int | None = None,
    decoy_level: int | None = None,
    rehearsals: int | None = None,
    plan: str | None = None,
    method: str | None = None,
    encoder: str | Path | None = None,
    alpha: float | None = None,
    fail_if_different: bool = False,
    map: str | None = None,
    reuse: checks.Folder | None = None,
    seed: int = 0,
    run: checks.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> Comparison | Sizing | Plan:
    """Test whether `target`'s replies differ from those that `reference` gives under `prompt`.

    The keywords are the flags of `promptwitness verify`. A dry run returns its plan, and `plan` a sizing.
    """
    given, path = dict(locals()), checks.folder(run)
    limits = checks.limits(max_requests, concurrency, retries, timeout, ray, max_tokens)
    test = Test.of(method, encoder, alpha, fail_if_different, seed, limits)
    models = _models(given, limits)
    inputs = _inputs(given, models, test, started_with(path, "verify"))
    if verify_inputs.needs_helper(inputs):
        models[HELPER] = open_model(helper_model, limits) if helper_model else models[REFERENCE]
        inputs |= verify_inputs.helper(inputs, models[HELPER])
    elif helper_model:
        raise InputError("--helper-model is for --write-probes, --decoys and --plan level-N.")
    elsewhere = RunFolder(Path(reuse)) if reuse else None
    ready = Run("verify", path, inputs, planning.with_further_roles(models) | test.hosted, limits)
    unsent = Setup(inputs, settling(ready.collector(Evidence())), None)
    verify_inputs.refuse_hopeless(unsent)
    if dry_run:
        return _dry_run(unsent, test, ready.peek())
    with ready.start() as (folder, collector):
        ask = settling(collector, elsewhere, fresh=TARGET)
        if isinstance(saved := models[REFERENCE], ApprovedReplies):
            ask = saved.answering(collector, ask)
        setup = setup_for(inputs, ask, test.encoder(collector))
        if plan:
            return replace(size_up(setup), run=folder.path)
        return store(folder, inputs, *audit(setup))


def _models(given: verify_inputs.Given, limits: Limits) -> dict[str, Model]:
    """By role. `--plan` never contacts the target."""
    specs = given["reference"]
    specs = [] if specs is None else specs if isinstance(specs, list | tuple) else [specs]
    if bool(specs) == bool(given["approved"]):
        raise InputError(
            "Give either a --reference that runs your prompt, or the --approved replies of an app."
        )
    if given["target"] is None and not given["plan"]:
        raise InputError("Name the app to test with --target.")
    models = {} if given["plan"] else {TARGET: open_model(given["target"], limits)}
    if given["approved"]:
        return models | {REFERENCE: ApprovedReplies(Path(given["approved"]))}
    opened = [open_model(spec, limits) for spec in specs]
    return models | dict(zip(planning.reference_roles(len(specs)), opened, strict=True))


def _inputs(
    given: verify_inputs.Given, models: Mapping[str, Model], test: Test, earlier: Mapping[str, Any]
) -> dict[str, Any]:
    references = [model for role, model in models.items() if role != TARGET]
    flags = checks.sampling(given["max_tokens"], given["temperature"], given["top_p"])
    probes = given["probes"]
    names = {role: model.name for role, model in models.items()}
    inputs: dict[str, Any] = {
        "names": names | {"encoder": test.encoder_name} | map_name(given["map"]),
        TARGET: None,
        **{role: dict(model.identity) for role, model in models.items()},
        **verify_inputs.prompts(given, references),
        "probes": planning.built_in_probes()
        if probes is None
        else read_probes(probes, given["probe_column"]),
        "sampling": {
            role: settings and settings.chosen()
            for role, settings in planning.sampling_by_role(models, flags).items()
        },
        **test.inputs,
    }
    if isinstance(saved := references[0], ApprovedReplies):
        inputs |= saved.inputs(given, models[TARGET])
        given = {**given, "reference_samples": saved.samples}
    inputs |= verify_inputs.design(given, inputs, earlier)
    if earlier and "evidence" not in earlier:
        return inputs  # It was started when text was the only evidence.
    return inputs | verify_inputs.evidence(given, inputs, models)


def _dry_run(setup: Setup, test: Test, collector: Collector) -> Plan:
    setup.probes = setup.inputs["probes"]
    collector.missing(first_trials(setup))  # It refuses what a model can't do.
    wanted, inputs = most_requests(setup), setup.inputs
    settings = inputs["sampling"] | {HELPER: inputs.get("helper_sampling")}
    caps = {role: (settings.get(role, settings[REFERENCE]) or {}).get("max_tokens", 0) for role in wanted}
    return plan_left(wanted, caps, collector.evidence) + test.plan(wanted.total(), collector)
