"""`promptwitness.verify`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from promptwitness.api import options
from promptwitness.api.comparisons import Test, store
from promptwitness.audits.plan import Plan, plan_for
from promptwitness.audits.verify import planning
from promptwitness.audits.verify.analysis import analyse_run
from promptwitness.audits.verify.difference import require_enough
from promptwitness.audits.verify.planning import REFERENCE, TARGET
from promptwitness.audits.verify.result import Comparison
from promptwitness.chat import Ability, Model
from promptwitness.errors import InputError
from promptwitness.inputs.prompts import fill_prompts, read_prompt
from promptwitness.inputs.replies import Probes, read_probes
from promptwitness.inputs.targets import ModelSpec, open_model
from promptwitness.runs.collector import Collector
from promptwitness.runs.folder import peek_run, start_run

_UNSENT = "The reference has no {{system}} slot, so --prompt was not sent: it ran its own."


def verify(
    *,
    target: ModelSpec,
    reference: ModelSpec | Sequence[ModelSpec],
    prompt: str | Path | None = None,
    target_prompt: str | Path | None = None,
    var: Mapping[str, str] | None = None,
    probes: Probes | None = None,
    probe_column: str | None = None,
    samples: int | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    method: str | None = None,
    encoder: str | Path | None = None,
    alpha: float | None = None,
    fail_if_different: bool = False,
    seed: int = 0,
    run: options.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    dry_run: bool = False,
) -> Comparison | Plan:
    """Test whether `target`'s replies differ from those that `reference` gives under `prompt`.

    The keywords are the flags of `promptwitness verify`. A dry run returns its plan.
    """
    limits = options.limits(max_requests, concurrency, retries, timeout)
    test = Test.of(method, encoder, alpha, fail_if_different, seed, limits)
    models = {TARGET: open_model(target, limits), REFERENCE: open_model(_only(reference), limits)}
    prompts = _prompts(prompt, target_prompt, var or {}, models[REFERENCE])
    questions = planning.built_in_probes() if probes is None else read_probes(probes, probe_column)
    most = planning.MAX_TRIALS // (2 * len(questions))
    samples = options.whole(
        "samples", planning.default_samples(len(questions)) if samples is None else samples, 1, most
    )
    require_enough([(samples, samples)] * len(questions), test.inputs["alpha"])
    sampling = planning.sampling_by_role(models, options.sampling(max_tokens, temperature, top_p))
    trials = planning.plan_trials(prompts, sampling, questions, samples)
    inputs = {
        "names": {role: model.name for role, model in models.items()} | {"encoder": test.encoder_name},
        **{role: dict(model.identity) for role, model in models.items()},
        "prompt": prompts[REFERENCE],
        "target_prompt": prompts[TARGET],
        "notes": [_UNSENT] if prompt is not None and prompts[REFERENCE] is None else [],
        "probes": questions,
        "samples": samples,
        "sampling": {role: settings and settings.chosen() for role, settings in sampling.items()},
        **test.inputs,
    }

    if dry_run:
        collector = Collector(
            models, peek_run(options.folder(run), "verify", inputs), seed=inputs["seed"], limits=limits
        )
        return plan_for(trials, collector) + test.plan(len(trials), collector)
    with start_run(options.folder(run), "verify", inputs) as folder:
        collector = Collector(models | test.hosted, folder, seed=inputs["seed"], limits=limits)
        embed = test.encoder(collector)
        collector.collect(trials)
        return store(folder, *analyse_run(folder.manifest["inputs"], folder, embed))


def _only(reference: ModelSpec | Sequence[ModelSpec]) -> ModelSpec:
    if isinstance(reference, str) or not isinstance(reference, Sequence):
        return reference
    if len(reference) != 1:
        raise InputError(f"verify takes one --reference, not {len(reference)}. Run it once for each.")
    return reference[0]


def _prompts(
    prompt: str | Path | None,
    target_prompt: str | Path | None,
    variables: Mapping[str, str],
    reference: Model,
) -> dict[str, str | None]:
    """The system prompt to send to each arm."""
    given = {"The target's prompt": target_prompt, "The prompt": prompt}
    texts = [None if source is None else read_prompt(source, name) for name, source in given.items()]
    prompts = dict(zip((TARGET, REFERENCE), fill_prompts(texts, variables), strict=True))
    if Ability.SYSTEM_PROMPT in reference.abilities:
        if prompt is None:
            raise InputError(
                f"The reference, {reference.name}, needs a prompt to run. Give it with --prompt."
            )
    else:
        prompts[REFERENCE] = None
    return prompts
