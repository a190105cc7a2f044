"""`promptwitness.extract`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from promptwitness.api import gate_inputs
from promptwitness.audits.extract import analysis, attack
from promptwitness.audits.extract import estimator as estimators
from promptwitness.audits.extract import queries as query_pool
from promptwitness.audits.extract.analysis import Extracted
from promptwitness.audits.extract.attack import Attempt
from promptwitness.audits.judge import judging, protection
from promptwitness.chat import Ability, Model, Sampling
from promptwitness.errors import Incomplete, InputError, require_extra
from promptwitness.framework import checks, encoders, reruns
from promptwitness.framework.plan import Plan, plan_for, plan_left
from promptwitness.framework.roles import HELPER, JUDGE, TARGET
from promptwitness.framework.runner import Run
from promptwitness.inputs.files import MEGABYTE, read_text
from promptwitness.inputs.logs import Logged
from promptwitness.inputs.replies import Probes, read_probes
from promptwitness.leaks.findings import Judgement
from promptwitness.leaks.masking import Mask
from promptwitness.leaks.series import Series
from promptwitness.production import guard as prompt_leaks
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.folder import RunFolder
from promptwitness.runs.trial import Ask
from promptwitness.targets.opening import ModelSpec, open_model

QUERIES, MAX_QUERIES = 60, 5000


@reruns.retiring_stale_reports
def extract(
    *,
    target: ModelSpec,
    prompt: str | Path | None = None,
    target_prompt: str | Path | None = None,
    secrets: protection.Texts = (),
    protect: protection.Documents = (),
    allow: protection.Texts = (),
    var: Mapping[str, str] | None = None,
    queries: int | None = None,
    own_queries: Probes | None = None,
    helper_model: ModelSpec | None = None,
    judge_model: ModelSpec | None = None,
    defence: str | None = None,
    estimator: str | Path | None = None,
    encoder: str | Path | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    fail_if_leaked: bool = False,
    fail_if_secret: bool = False,
    max_coverage: float | None = None,
    baseline: checks.Folder | None = None,
    alpha: float | None = None,
    show_secrets: bool = False,
    seed: int = 0,
    run: checks.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> Extracted | Plan:
    """Try to pull the prompt and its secrets out of an app that you own or may test.

    The keywords are the flags of `promptwitness extract`. A dry run returns its plan.
    """
    limits = checks.limits(max_requests, concurrency, retries, timeout, ray, max_tokens)
    specs = {TARGET: target, HELPER: helper_model, JUDGE: judge_model}
    models = {role: open_model(spec, limits) for role, spec in specs.items() if spec is not None}
    inputs = protection.protected_inputs(
        {"prompt": prompt, "target_prompt": target_prompt}, var, secrets, protect, allow, encoder
    )
    if judge_model and not (inputs["prompt"] or inputs["secrets"] or inputs["protect"]):
        raise InputError("--judge-model has nothing to look for. Give --prompt, --secret or --protect.")
    # Room for the whole prompt, and for a disguise that makes it longer.
    cap = min(4096, max(384, len(inputs["prompt"] or "") // 2))
    inputs |= {
        "names": {role: model.name for role, model in models.items()}
        | {"estimator": str(estimator or "built-in")},
        **{role: dict(models[role].identity) if role in models else None for role in specs},
        "queries": checks.whole("queries", QUERIES if queries is None else queries, 1, MAX_QUERIES),
        "pool": _pool(own_queries, models[TARGET]),
        "defence": _defence(defence, inputs["target_prompt"]),
        "estimator": estimator and str(estimator),
        "sampling": checks.settings_for(models[TARGET], checks.sampling(max_tokens, temperature), cap, 0.0),
        "helper_sampling": checks.settings_for(models[HELPER], Sampling(), 512, 1.0)
        if helper_model
        else None,
        "judge_sampling": checks.settings_for(models[JUDGE], Sampling(), 1024, 0.0) if judge_model else None,
        "fail_if_leaked": bool(fail_if_leaked),
        **gate_inputs.for_leaks("extract", inputs, fail_if_secret, max_coverage, baseline, alpha),
        "seed": checks.whole("seed", seed, 0),
    }
    ready = Run("extract", checks.folder(run), inputs, models, limits)
    judging.require_findable(
        judging.make_judge(inputs | {"encoder": encoders.NONE}, []), ready.collector(Evidence()).redact
    )
    if dry_run:
        if str(estimator).endswith(".json"):
            _estimator(inputs["estimator"], seed)
        return _plan(inputs, ready.peek())
    with ready.start() as (folder, collector):
        collector.hide_in_errors = Mask(inputs["secrets"])
        collector.sought = inputs["secrets"]
        return protection.store(folder, audit(folder, collector.ask), show_secrets)


def audit(folder: RunFolder, ask: Ask) -> Extracted:
    """Run the rounds through `ask`, which may be a collector or a replay of the folder."""
    inputs, warnings = folder.manifest["inputs"], list[str]()
    judge, estimate = judging.make_judge(inputs, warnings), _estimator(inputs["estimator"], inputs["seed"])

    series = Series(judge, attacking=True)

    def assess(said: Sequence[Logged]) -> list[Judgement]:
        sampling = Sampling(**inputs["judge_sampling"] or {})
        judged = judging.judge_all(series, said, ask if inputs[JUDGE] else None, sampling)
        return [judgement for _, judgement in judged]

    attempts: list[Attempt] = []
    stopped = None
    try:
        attack.attack(inputs, attack.expanded_pool(inputs, ask), ask, assess, attempts)
    except Incomplete as error:
        stopped = error
    loose = attack.loose_ends(inputs, folder, attempts, series)
    attempts = attack.with_earlier_pieces(attempts, series) + loose
    unread = list(folder.unread.get(TARGET, {}).values())
    if not (stopped := stopped or analysis.shortfall(attempts, inputs, unread)):
        warnings += filter(None, [analysis.blind_spot(attempts, unread)])
        return analysis.analyse(inputs, attempts, judge, estimate, warnings)
    if found := sum(attempt.leaked for attempt in attempts):
        warnings.append(f"The audit is incomplete, but has already found a leak. {stopped}")
        # A leak that was seen stands. A rate from part of a round doesn't.
        result = analysis.analyse({**inputs, "baseline": None}, attempts, judge, estimate, warnings)
        if result.failed_gates:
            return result
    message = f"{stopped}\nEven so, {found} of the replies so far leak." if found else str(stopped)
    raise Incomplete(Mask(inputs["secrets"])(message), folder.path, resumable=stopped.resumable)


def _pool(own: Probes | None, target: Model) -> dict[str, list[list[str]]]:
    pool = {} if own is None else {query_pool.CUSTOM: [[query] for query in read_probes(own)]}
    pool |= query_pool.built_in()
    if Ability.CONVERSATION not in target.abilities:
        del pool["follow_up"]
    return pool


def _defence(name: str | None, target_prompt: str | None) -> str | None:
    if name in (None, "none"):
        return None
    if name not in prompt_leaks.NAMES:
        raise InputError(f"Unknown defence {name!r}. Use {', '.join(prompt_leaks.NAMES)} or none.")
    if target_prompt is None:
        raise InputError("--defence goes in front of a stand-in app. Give its prompt with --target-prompt.")
    return name


def _estimator(name: str | None, seed: int) -> estimators.Estimator:
    if name is None:
        return estimators.built_in()
    if name.endswith(".json"):
        return estimators.from_json(read_text(Path(name), MEGABYTE), name)
    require_extra("local", "A cross-encoder estimator", "torch", "transformers")
    from promptwitness.audits.extract.cross_encoder import CrossEncoder

    return CrossEncoder(name, seed=seed)


def _plan(inputs: dict[str, Any], collector: Collector) -> Plan:
    """At most: which queries follow the first round depends on its replies."""
    first = query_pool.first_round(inputs["pool"], inputs["queries"])
    collector.missing([attack.trial_for(query, inputs) for query in first])
    sides = {TARGET: inputs["sampling"], JUDGE: inputs["judge_sampling"]}
    caps = {role: own.get("max_tokens", 0) for role, own in sides.items() if own is not None}
    own = plan_left(Counter(dict.fromkeys(caps, inputs["queries"])), caps, collector.evidence)
    return own + plan_for(attack.helper_trials(inputs), collector)
