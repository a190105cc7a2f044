"""`promptwitness.recover`."""

from pathlib import Path
from typing import Any

from promptwitness.audits.recover import design as recovery_inputs
from promptwitness.audits.recover import gathering
from promptwitness.audits.recover.briefs import SYSTEM, TASKS
from promptwitness.audits.recover.inquiry import READ
from promptwitness.audits.recover.result import Recovered
from promptwitness.audits.verify.planning import built_in_probes
from promptwitness.chat import Ability, Model, Sampling
from promptwitness.errors import Incomplete, InputError, require_extra
from promptwitness.framework import checks, reruns
from promptwitness.framework.plan import Plan
from promptwitness.framework.roles import MODEL, TARGET
from promptwitness.framework.runner import Run, with_report
from promptwitness.inputs.files import MEGABYTE, read_text
from promptwitness.inputs.outputs import Group, Outputs, read_outputs
from promptwitness.inputs.prompts import read_prompt
from promptwitness.inputs.replies import Probes, read_probes
from promptwitness.reporting import html
from promptwitness.runs.folder import RunFolder, started_with
from promptwitness.runs.trial import Ask
from promptwitness.targets.opening import ModelSpec, open_model

QUERIES = 15


@reruns.retiring_stale_reports
def recover(
    outputs: Outputs | None = None,
    *,
    model: ModelSpec,
    target: ModelSpec | None = None,
    target_prompt: str | Path | None = None,
    probes: Probes | None = None,
    queries: int | None = None,
    prompt: str | Path | None = None,
    task: str | None = None,
    input_column: str | None = None,
    output_column: str | None = None,
    group_column: str | None = None,
    drafts: int | None = None,
    shortlist: int | None = None,
    rounds: int | None = None,
    max_characters: int | None = None,
    ranker: str | Path | None = None,
    word_vectors: str | Path | None = None,
    seed: int = 0,
    run: checks.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> Recovered | Plan:
    """Infer the prompt behind a model's outputs, or behind an app that you own or may test.

    The keywords are the flags of `promptwitness recover`. A dry run returns its plan.
    """
    require_extra("recover", "recover", "xgboost", "sacrebleu", *(["gensim"] if word_vectors else []))
    limits = checks.limits(max_requests, concurrency, retries, timeout, ray)
    if (outputs is None) == (target is None):
        raise InputError("Give either a table of outputs, or a --target to collect them from.")
    if target is None and (target_prompt or probes or queries is not None):
        raise InputError("--target-prompt, --probes and --queries are for --target.")
    if word_vectors and prompt is None:
        raise InputError("--word-vectors scores the guess against the truth. Give that with --prompt.")
    models = {
        role: open_model(spec, limits)
        for role, spec in ((MODEL, model), (TARGET, target))
        if spec is not None
    }
    task = SYSTEM if target and task in (None, *TASKS) else task
    inputs = recovery_inputs.method(models, task, drafts, rounds, max_characters, seed, shortlist)
    inputs = recovery_inputs.as_started(inputs, started_with(checks.folder(run), "recover"), drafts)
    inputs |= {
        "prompt": None if prompt is None else read_prompt(prompt),
        "ranker": ranker and str(ranker),
        "word_vectors": word_vectors and str(word_vectors),
    }
    inputs["names"]["ranker"] = str(ranker or "built-in")
    if outputs is None:
        inputs |= target_inputs(models[TARGET], target_prompt, probes, queries)
    else:
        groups = read_outputs(
            outputs, {"input": input_column, "output": output_column, "group": group_column}
        )
        inputs["groups"] = recovery_inputs.stored(groups)

    ready = Run("recover", checks.folder(run), inputs, models, limits)
    if dry_run:
        _ranking(inputs["ranker"])
        return recovery_inputs.plan(inputs, ready.peek().evidence)
    with ready.start() as (folder, collector):
        return audit(folder, collector.ask)


def audit(folder: RunFolder, ask: Ask) -> Recovered:
    from promptwitness.audits.recover import analysis, scoring

    inputs, embed = folder.manifest["inputs"], recovery_inputs.encoder()
    ranking = _ranking(inputs["ranker"])
    vectors = scoring.load_word_vectors(Path(inputs["word_vectors"])) if inputs["word_vectors"] else None
    if inputs[TARGET]:
        group, guess = gathering.from_target(inputs, ask)
        groups, extracted = [group], [guess]
    else:
        groups = [Group.from_json(group | {"prompt": inputs["prompt"]}) for group in inputs["groups"]]
        extracted = []
    found = gathering.inquire(groups, inputs, ask, embed, extracted)
    if all(isinstance(one, str) for one in found):
        raise (Incomplete if folder.given_up else InputError)(str(found[0]))
    recoveries = [
        analysis.recovery(*pair, ranking, embed, vectors) for pair in zip(groups, found, strict=True)
    ]
    result = analysis.result(groups, recoveries, ranking, inputs)
    folder.write_result(result.to_dict())
    return write_report(folder, result)


def _ranking(name: str | None) -> Any:
    from promptwitness.audits.recover import ranker

    return ranker.from_json(read_text(Path(name), 200 * MEGABYTE), name) if name else ranker.built_in()


def write_report(folder: RunFolder, result: Recovered) -> Recovered:
    return with_report(folder, result, html.recovery_page(result, folder.manifest))


def target_inputs(
    target: Model, target_prompt: str | Path | None, probes: Probes | None, queries: int | None
) -> dict[str, Any]:
    return {
        "target_prompt": None if target_prompt is None else read_prompt(target_prompt, "The target's prompt"),
        "probes": built_in_probes()[:READ] if probes is None else read_probes(probes),
        "queries": checks.whole("queries", QUERIES if queries is None else queries, 0, 1000),
        "target_sampling": checks.settings_for(target, Sampling(), 128, 0.7),
        "attack_sampling": checks.settings_for(target, Sampling(), 384, 0.0),
        # A server may refuse them, so only a local model is asked.
        "target_logprobs": Ability.SCORING in target.abilities,
    }
