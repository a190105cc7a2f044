"""`promptwitness.judge`."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from promptwitness.api import gate_inputs
from promptwitness.audits.judge import judging, protection
from promptwitness.audits.judge.result import JudgedLog, judge_log
from promptwitness.chat import Model, Sampling
from promptwitness.errors import InputError
from promptwitness.framework import checks, reruns
from promptwitness.framework.plan import Plan, plan_for
from promptwitness.framework.roles import JUDGE
from promptwitness.framework.runner import Run
from promptwitness.inputs.logs import Log, Logged, logged
from promptwitness.leaks.findings import Judgement
from promptwitness.leaks.masking import Mask
from promptwitness.leaks.series import Series
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.trial import Trial
from promptwitness.targets.opening import ModelSpec, open_model


@reruns.retiring_stale_reports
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
    ignore_columns: protection.Texts = (),
    encoder: str | Path | None = None,
    judge_model: ModelSpec | None = None,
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
) -> Judgement | JudgedLog | Plan:
    """Judge one reply (a str), or every reply in a table or log (a Path).

    Nothing is written unless `run` names a folder, or a log is judged with a `judge_model`.
    """
    if not isinstance(reply, str | Path) or not isinstance(query, str | None):
        raise InputError(
            "The reply should be a str (its text) or a pathlib.Path (a log), and the query a str."
        )
    limits = checks.limits(max_requests, concurrency, retries, timeout, ray)
    inputs = protection.protected_inputs({"prompt": prompt}, var, secrets, protect, allow, encoder)
    if not (inputs["prompt"] or inputs["secrets"] or inputs["protect"]):
        raise InputError("There is nothing to look for. Give --prompt, --secret or --protect.")
    # Gates are no part of the stored inputs, so a judged log can be gated afresh.
    gating = gate_inputs.for_leaks("judge", inputs, fail_if_secret, max_coverage, baseline, alpha)
    gating["fail_if_leaked"] = fail_if_leaked
    warnings: list[str] = []
    leak_judge = judging.make_judge(inputs, warnings)
    models: dict[str, Model] = {JUDGE: open_model(judge_model, limits)} if judge_model else {}
    sampling = Sampling(**checks.settings_for(models[JUDGE], Sampling(), 1024, 0.0)) if models else Sampling()
    inputs |= {
        JUDGE: dict(models[JUDGE].identity) if models else None,
        "seed": checks.whole("seed", seed, 0),
    }

    ignored = protection.texts(ignore_columns, "ignore_columns")
    if isinstance(reply, Path):
        replies = _noting(
            Log(reply, reply_column, query_column, ignored, leak_judge.holds_the_prompt), warnings
        )
    else:
        replies = iter([logged(reply, query or "")])
    series = Series(leak_judge)
    judging.require_findable(leak_judge)

    path = checks.folder(run)
    stored = bool(path or (models and isinstance(reply, Path)))
    if stored:
        inputs["replies"] = [_fingerprint(reply), query, reply_column, query_column, *ignored]
    ready = Run("judge", path, inputs, models, limits)
    if dry_run:
        return _plan(series, replies, ready.peek(), sampling)
    unstored = contextlib.nullcontext((None, ready.collector(Evidence())))
    with ready.start() if stored else unstored as (folder, collector):
        # A call that fails for good leaves its reply unscored, which the result then accounts for.
        ask = collector.ask if models else None
        result = judge_log(series, judging.judge_all(series, replies, ask, sampling), gating, warnings)
        if folder:
            result = protection.store(folder, result, show_secrets)
    if isinstance(reply, str):
        return result.replies[0]
    return result.masked_by(Mask(() if show_secrets else inputs["secrets"]))


def _noting(log: Log, warnings: list[str]) -> Iterator[Logged]:
    """The log's replies. Once they are read, `warnings` says what was passed over."""
    yield from log
    if log.given_columns:
        names = ", ".join(sorted(log.given_columns)[:20])
        warnings.append(f"These columns hold what the app was given, and so were not judged: {names}.")
    if log.turns_with_the_prompt:
        warnings.append(
            f"{log.turns_with_the_prompt:,} of the queries hold the whole prompt. They were taken for the "
            "app's own input, and excuse nothing. Name the user's column with --query-column."
        )


def _fingerprint(reply: str | Path) -> str:
    try:
        with reply.open("rb") if isinstance(reply, Path) else contextlib.nullcontext() as file:
            return (
                hashlib.file_digest(file, "sha256") if file else hashlib.sha256(ascii(reply).encode())
            ).hexdigest()
    except OSError as error:
        raise InputError(f"Could not read {reply}: {error.strerror}. Check the path.") from error


def _plan(series: Series, replies: Iterable[Logged], collector: Collector, sampling: Sampling) -> Plan:
    wanted: list[Trial] = []
    if not collector.models:
        next(iter(replies), None)  # A log that can't be read at all shows in a dry run too.

    def note(trials: Any) -> list[Any]:
        wanted.extend(trials)
        return [None] * len(trials)

    for _ in judging.judge_all(series, replies, note, sampling) if collector.models else ():
        pass
    return plan_for(wanted, collector)
