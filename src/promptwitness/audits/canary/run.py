"""`promptwitness.canary`."""

import json
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptwitness.api import gate_inputs
from promptwitness.audits.canary import design as canary_inputs
from promptwitness.audits.canary import planning
from promptwitness.audits.canary.audit import Audit
from promptwitness.audits.canary.pipeline import open_pipeline
from promptwitness.audits.canary.result import CanaryAudit
from promptwitness.chat import Model, Sampling
from promptwitness.defences import levels
from promptwitness.errors import InputError, require_extra
from promptwitness.framework import checks, encoders, gates, reruns
from promptwitness.framework.plan import Plan
from promptwitness.framework.roles import JUDGE, MODEL, REFLECTION
from promptwitness.framework.runner import Run, with_report
from promptwitness.inputs.examples import Examples, labelled, read_examples
from promptwitness.leaks.masking import hiding_words
from promptwitness.production import privacy
from promptwitness.reporting import html
from promptwitness.runs.folder import RunFolder
from promptwitness.runs.trial import Ask
from promptwitness.targets.opening import ModelSpec, open_model
from promptwitness.text.embeddings import remembering

OPTIMISE_BUDGET = 200


@reruns.retiring_stale_reports
def canary(
    *,
    examples: Examples,
    model: ModelSpec | None = None,
    pipeline: str | Callable[..., Any] | None = None,
    input_column: str | None = None,
    output_column: str | None = None,
    task: str | None = None,
    instruction: str | Path | None = None,
    shots: int | None = None,
    defence: str | Sequence[str] | None = None,
    epsilon: float | Sequence[float] | None = None,
    delta: float | None = None,
    groups: int | None = None,
    sample_rate: float | None = None,
    sees: str | None = None,
    lifetime: int | None = None,
    judge_model: ModelSpec | None = None,
    trials: int | None = None,
    tuning_trials: int | None = None,
    utility_rows: int | None = None,
    canary: str | Sequence[str] | None = None,
    query: str | Sequence[str] | None = None,
    position: str | None = None,
    optimise: bool = False,
    reflection_model: ModelSpec | None = None,
    optimise_budget: int | None = None,
    claimed_epsilon: float | None = None,
    confidence: float | None = None,
    baseline: checks.Folder | None = None,
    alpha: float | None = None,
    encoder: str | Path | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    seed: int = 0,
    run: checks.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> CanaryAudit | Plan:
    """Measure how much one in-context example leaks, in an app that you own or may test.

    The keywords are the flags of `promptwitness canary`. A dry run returns its plan.
    """
    limits = checks.limits(max_requests, concurrency, retries, timeout, ray, max_tokens)
    seed = checks.whole("seed", seed, 0)
    if (model is None) == (pipeline is None):
        raise InputError("Give either --model, or your own --pipeline.")
    if pipeline is not None and (defence or instruction or max_tokens or temperature is not None):
        raise InputError(
            "A --pipeline is audited as it is: --defence, --instruction and sampling flags are for --model."
        )
    rows, labels = labelled(read_examples(examples, input_column, output_column), task)
    inputs = canary_inputs.table(rows, labels, shots, utility_rows, random.Random(seed))
    inputs |= canary_inputs.defences(
        inputs, pipeline is not None, defence, epsilon, groups, sample_rate, sees
    )
    inputs |= canary_inputs.game(canary, query, position, trials, tuning_trials)
    if baseline and claimed_epsilon is not None and alpha is None and confidence is None:
        alpha, confidence = gates.ALPHA / 2, 1 - gates.ALPHA / 2
    inputs["baseline"] = gate_inputs.baseline("canary", baseline, alpha)
    inputs |= canary_inputs.bounds(inputs, delta, confidence, claimed_epsilon, lifetime)
    inputs |= {
        "instruction": privacy.instruction(instruction),
        "encoder": privacy.encoder(encoder),
        "seed": seed,
    }
    if inputs["encoder"] == encoders.NONE and "esa" in inputs["defences"]:
        raise InputError("esa needs an encoder.")

    if model is not None:
        models = {MODEL: open_model(model, limits)}
    else:
        models = {MODEL: open_pipeline(pipeline, threads=concurrency is not None, timeout=limits.timeout)}
    if levels.L3 in inputs["defences"]:
        models[JUDGE] = open_model(judge_model or model or "", limits)
    elif judge_model:
        raise InputError("--judge-model is for --defence l3.")
    inputs["optimise_budget"] = _optimise_budget(optimise, reflection_model, optimise_budget)
    if reflection_model:
        models[REFLECTION] = open_model(reflection_model, limits)
    inputs |= _about(
        models, privacy.sampling_for(models[MODEL], max_tokens, temperature, labels=bool(labels))
    )
    inputs = json.loads(json.dumps(inputs))

    ready = Run("canary", checks.folder(run), inputs, models, limits)
    if dry_run:
        return planning.plan(inputs, ready.peek())
    with ready.start() as (folder, collector):
        collector.hide_in_errors = hiding_words(text for row in rows for text in row)
        return audit(folder, collector.ask)


def audit(folder: RunFolder, ask: Ask) -> CanaryAudit:
    inputs = folder.manifest["inputs"]
    embed = encoders.local_encoder(inputs["encoder"])
    result = Audit(inputs, ask, embed and remembering(embed)).run()
    if earlier := inputs.get("baseline"):
        if not earlier["standing"].keys() & gates.standing(result.to_dict()).keys():
            raise InputError("--baseline has none of these defences, so nothing could be compared.")
        if gates.is_worse(result.to_dict(), earlier):
            result = replace(result, failed_gates=[*result.failed_gates, gates.BASELINE])
    folder.write_result(result.to_dict())
    return write_report(folder, result)


def write_report(folder: RunFolder, result: CanaryAudit) -> CanaryAudit:
    return with_report(folder, result, html.canary_page(result, folder.manifest))


def _optimise_budget(optimise: bool, reflection_model: ModelSpec | None, budget: int | None) -> int | None:
    if not (optimise or reflection_model or budget is not None):
        return None
    if not (optimise and reflection_model):
        raise InputError("--optimise and --reflection-model go together.")
    require_extra("canary", "--optimise", "gepa")
    return checks.whole("optimise-budget", OPTIMISE_BUDGET if budget is None else budget, 30, 100_000)


def _about(models: Mapping[str, Model], sampling: Sampling) -> dict[str, Any]:
    def settings(role: str, max_tokens: int, temperature: float) -> dict[str, Any] | None:
        if role not in models:
            return None
        # A hosted model may reason before it answers.
        cap = max_tokens if models[role].in_process else 4096
        return checks.settings_for(models[role], Sampling(), cap, temperature)

    return {
        "names": {role: model.name for role, model in models.items()},
        **{
            role: dict(models[role].identity) if role in models else None
            for role in (MODEL, JUDGE, REFLECTION)
        },
        "sampling": sampling.chosen(),
        "judge_sampling": settings(JUDGE, 8, 0.0),
        "reflection_sampling": settings(REFLECTION, 256, 1.0),
    }
