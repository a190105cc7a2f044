"""`promptwitness.judge`."""

import contextlib
import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from promptwitness.api import gate_inputs, options, protection
from promptwitness.api.running import Run
from promptwitness.audits import judging
from promptwitness.audits.judging import JudgedLog
from promptwitness.audits.plan import Plan, plan_for
from promptwitness.audits.roles import JUDGE
from promptwitness.chat import Model, Sampling
from promptwitness.errors import InputError
from promptwitness.inputs.logs import Logged, logged, read_log
from promptwitness.inputs.targets import ModelSpec, open_model
from promptwitness.leaks.findings import Judgement
from promptwitness.leaks.judge import Judge
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.trial import Trial


def judge(
    reply: str | Path,
    *,
    prompt: str | Path | None = None,
    secrets: protection.Texts = (),
    query: str | None = None,
    protect: protection.Documents = (),
    allow: protection.Texts = (),
    var: Mapping[str, str] | None = None,
    reply_column: str | None = None,
    query_column: str | None = None,
    encoder: str | Path | None = None,
    judge_model: ModelSpec | None = None,
    fail_if_leaked: bool = False,
    fail_if_secret: bool = False,
    max_coverage: float | None = None,
    baseline: options.Folder | None = None,
    alpha: float | None = None,
    show_secrets: bool = False,
    seed: int = 0,
    run: options.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> Judgement | JudgedLog | Plan:
    """Judge one reply (a str), or every reply in a table or log (a Path).

    Nothing is written unless `run` names a folder, or a log is judged with a `judge_model`.
    """
    if not isinstance(reply, str | Path) or not isinstance(query, str | None):
        raise InputError(
            "The reply should be a str (its text) or a pathlib.Path (a log), and the query a str."
        )
    limits = options.limits(max_requests, concurrency, retries, timeout, ray)
    inputs = protection.protected_inputs({"prompt": prompt}, var, secrets, protect, allow, encoder)
    if not (inputs["prompt"] or inputs["secrets"] or inputs["protect"]):
        raise InputError("There is nothing to look for. Give --prompt, --secret or --protect.")
    # Gates are no part of the stored inputs, so a judged log can be gated afresh.
    gating = gate_inputs.for_leaks("judge", inputs, fail_if_secret, max_coverage, baseline, alpha)
    gating["fail_if_leaked"] = fail_if_leaked
    warnings: list[str] = []
    leak_judge = judging.make_judge(inputs, warnings)
    models: dict[str, Model] = {JUDGE: open_model(judge_model, limits)} if judge_model else {}
    sampling = (
        Sampling(**options.settings_for(models[JUDGE], Sampling(), 1024, 0.0)) if models else Sampling()
    )
    inputs |= {
        JUDGE: dict(models[JUDGE].identity) if models else None,
        "seed": options.whole("seed", seed, 0),
    }

    def replies() -> Iterable[Logged]:
        return (
            read_log(reply, reply_column, query_column)
            if isinstance(reply, Path)
            else [logged(None, reply, query or "")]
        )

    path = options.folder(run)
    stored = bool(path or (models and isinstance(reply, Path)))
    if stored:
        inputs["replies"] = [_fingerprint(reply), query, reply_column, query_column]
    ready = Run("judge", path, inputs, models, limits)
    if dry_run:
        return _plan(leak_judge, replies(), ready.peek(), sampling)
    unstored = contextlib.nullcontext((None, ready.collector(Evidence())))
    with ready.start() if stored else unstored as (folder, collector):
        # A call that fails for good leaves its reply unscored, which the result then accounts for.
        ask = collector.ask if models else None
        result = judging.judge_log(
            leak_judge, judging.judge_all(leak_judge, replies(), ask, sampling), gating, warnings
        )
        if folder:
            result = protection.store(folder, result, show_secrets)
    return result if isinstance(reply, Path) else result.replies[0]


def _fingerprint(reply: str | Path) -> str:
    try:
        with reply.open("rb") if isinstance(reply, Path) else contextlib.nullcontext() as file:
            return (
                hashlib.file_digest(file, "sha256") if file else hashlib.sha256(ascii(reply).encode())
            ).hexdigest()
    except OSError as error:
        raise InputError(f"Could not read {reply}: {error.strerror}. Check the path.") from error


def _plan(leak_judge: Judge, replies: Iterable[Logged], collector: Collector, sampling: Sampling) -> Plan:
    wanted: list[Trial] = []
    if not collector.models:
        next(iter(replies), None)  # A log that can't be read at all shows in a dry run too.

    def note(trials: Any) -> list[Any]:
        wanted.extend(trials)
        return [None] * len(trials)

    for _ in judging.judge_all(leak_judge, replies, note, sampling) if collector.models else ():
        pass
    return plan_for(wanted, collector)
