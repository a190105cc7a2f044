"""`promptwitness.report`."""

import functools
import math
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from promptwitness.audits.canary import run as canary
from promptwitness.audits.canary.result import CanaryAudit, Leakage
from promptwitness.audits.canary.utility import Utility
from promptwitness.audits.extract.analysis import Extracted
from promptwitness.audits.extract.run import audit as extraction_audit
from promptwitness.audits.judge import protection
from promptwitness.audits.judge.result import JudgedLog
from promptwitness.audits.recover import run as recover
from promptwitness.audits.recover.result import Recovered, Recovery
from promptwitness.audits.verify.analysis import TABLES, analyse_tables
from promptwitness.audits.verify.audit import audit as verification
from promptwitness.audits.verify.audit import size_up
from promptwitness.audits.verify.comparisons import FIGURES, setup_for, store, write_report
from promptwitness.audits.verify.fairness import Arms
from promptwitness.audits.verify.planning import with_further_roles
from promptwitness.audits.verify.result import Approved, Comparison, Sizing
from promptwitness.audits.verify.setup import Setup
from promptwitness.commands.scan import progress as scan_progress
from promptwitness.commands.scan.result import FAILED, INCOMPLETE, PASSED, Finding, Scan, ScannedAudit
from promptwitness.errors import Incomplete, InputError
from promptwitness.framework import checks, encoders, gates
from promptwitness.framework.result import failed_gates
from promptwitness.leaks.findings import Evidence, Judgement
from promptwitness.leaks.masking import unmasked
from promptwitness.reporting import findings, html
from promptwitness.runs.folder import REPORT, RESULT, RunFolder, reopen_run
from promptwitness.runs.replay import stored_replies
from promptwitness.runs.settling import replaying

Stored = TypeVar("Stored")


def report(
    run: checks.Folder, *, seed: int | None = None, show_secrets: bool = False, redact: bool = False
) -> Comparison | Extracted | JudgedLog | CanaryAudit | Recovered | Scan | Approved | Sizing:
    """Write a run's report.html again and return its result, with no call to a chat model.

    The stored result stands. Only if it is missing is it computed again from the evidence.
    """
    with reopen_run(checks.folder(run) or Path()) as folder:
        audit, inputs = folder.manifest["audit"], folder.manifest["inputs"]
        readers: dict[str, Callable[[], Any]] = {
            "verify": lambda: _sizing(folder) if inputs.get("plan") else _comparison(folder),
            "compare": lambda: _comparison(folder),
            "extract": lambda: _extraction(folder, show_secrets),
            "judge": lambda: _judged_log(folder, show_secrets),
            "canary": lambda: _canary(folder),
            "recover": lambda: _recovery(folder),
            "scan": lambda: _scan(folder, redact),
            "approve": lambda: _stored(Approved, _finished(folder, "replies") | {"run": folder.path}),
        }
        if audit not in readers:
            raise InputError(
                f"{folder.path} is a run of `{audit}`, for which this promptwitness has no report."
            )
        if seed not in (None, inputs.get("seed", seed)):
            raise InputError(
                f"{folder.path} was run with seed {inputs['seed']}. "
                "Its result can't be drawn again with another."
            )
        result = readers[audit]()
        if redact and not isinstance(result, Scan | Approved | Sizing):
            folder.write(REPORT, html.scan_page(_as_scan(folder, result), folder.manifest, redact=True))
        return result  # type: ignore[no-any-return]


def _finished(folder: RunFolder, *keys: str) -> dict[str, Any]:
    """For the runs whose result can't be computed from the folder alone."""
    if not _is_whole(result := folder.read_json(RESULT), *keys):
        raise Incomplete("This run has no result yet.", folder.path)
    return dict(result)


def _scan(folder: RunFolder, redact: bool) -> Scan:
    result = _finished(folder, "findings", "audits")
    result["findings"] = [_stored(Finding, one) for one in result["findings"]]
    result["audits"] = [_stored(ScannedAudit, one) for one in result["audits"]]
    return scan_progress.write_reports(folder, _stored(Scan, result), redact)


def _as_scan(folder: RunFolder, result: Any) -> Scan:
    """One audit's findings, for the page that can be redacted."""
    failed, verdict = failed_gates(result), getattr(result, "verdict", "")
    status = FAILED if failed else INCOMPLETE if verdict is None else PASSED
    inputs = folder.manifest["inputs"]
    own = [gate for gate, key in gates.KEYWORDS.items() if inputs.get(key) or gate in failed]
    outcome = ScannedAudit(
        "This run", result.audit, status, ".", None, verdict, findings.headline(result), own, failed
    )
    found = findings.findings(result, outcome.app, f"promptwitness {result.audit}", result.mask)
    return Scan(None if status == INCOMPLETE else status, found, [outcome], failed, "", 0, 0, 0)


def _is_whole(data: Any, *keys: str) -> bool:
    """A damaged file is treated as a missing one."""
    return isinstance(data, dict) and data.keys() >= set(keys)


def _stored(kind: type[Stored], data: dict[str, Any]) -> Stored:
    """Keys that a later release added are passed over."""
    return kind(**{field.name: data[field.name] for field in fields(kind) if field.name in data})  # type: ignore[arg-type]


def _replayed(folder: RunFolder) -> Setup:
    inputs = folder.manifest["inputs"]
    hosted = not isinstance(inputs["encoder"], str)
    embed = encoders.stored_encoder(folder) if hosted else encoders.local_encoder(inputs["encoder"])
    return setup_for(inputs, replaying(folder, with_further_roles(inputs)), embed)


def _sizing(folder: RunFolder) -> Sizing:
    return replace(size_up(_replayed(folder)), run=folder.path)


def _comparison(folder: RunFolder) -> Comparison:
    inputs, result, figures = folder.manifest["inputs"], folder.read_json(RESULT), folder.read_json(FIGURES)
    if _is_whole(result, "verdict", "arms") and _is_whole(figures, "histogram"):
        return write_report(folder, _stored(Comparison, result), figures)
    setup = _replayed(folder)
    if folder.manifest["audit"] == "verify":
        return store(folder, inputs, *verification(setup))
    return store(folder, inputs, *analyse_tables(setup, _stored_tables(folder)))


def _extraction(folder: RunFolder, show_secrets: bool) -> Extracted:
    if _is_whole(result := folder.read_json(RESULT), "verdict", "leaks"):
        result = unmasked(result, folder.manifest["inputs"]["secrets"])
        return protection.write_report(folder, _stored(Extracted, result), show_secrets)
    replay = functools.partial(stored_replies, folder, folder.manifest["inputs"])
    return protection.store(folder, extraction_audit(folder, replay), show_secrets)


def _canary(folder: RunFolder) -> CanaryAudit:
    if not _is_whole(result := folder.read_json(RESULT), "verdict", "results"):
        return canary.audit(folder, functools.partial(stored_replies, folder, folder.manifest["inputs"]))

    def revived(data: dict[str, Any]) -> dict[str, Any]:
        utilities = [key for key in ("utility", "zero_shot", "undefended") if data.get(key)]
        infinite = [key for key, value in data.items() if value == "inf"]
        return (
            data | {key: _stored(Utility, data[key]) for key in utilities} | dict.fromkeys(infinite, math.inf)
        )

    rows = [_stored(Leakage, revived(row)) for row in result["results"]]
    return canary.write_report(folder, _stored(CanaryAudit, revived(result) | {"results": rows}))


def _recovery(folder: RunFolder) -> Recovered:
    if not _is_whole(result := folder.read_json(RESULT), "prompt", "groups"):
        return recover.audit(folder, functools.partial(stored_replies, folder, folder.manifest["inputs"]))
    groups = [_stored(Recovery, group) for group in result["groups"]]
    return recover.write_report(folder, _stored(Recovered, result | {"groups": groups}))


def _judged_log(folder: RunFolder, show_secrets: bool) -> JudgedLog:
    result = unmasked(_finished(folder, "verdict", "replies"), folder.manifest["inputs"]["secrets"])
    lists = ("evidence", "shared", "doubts")
    replies = [
        _stored(
            Judgement, one | {key: tuple(_stored(Evidence, e) for e in one.get(key, ())) for key in lists}
        )
        for one in result["replies"]
    ]
    return protection.write_report(folder, _stored(JudgedLog, result | {"replies": replies}), show_secrets)


def _stored_tables(folder: RunFolder) -> Arms:
    arms: Arms = {role: {} for role in TABLES}
    for record in folder.records.values():
        if record.role in arms:
            arms[record.role].setdefault(record.turns[0], []).append(record.reply.text)
    if any(
        sum(map(len, arm.values())) < folder.manifest["inputs"][role]["replies"] for role, arm in arms.items()
    ):
        raise Incomplete("Not all of the tables' replies were stored.", folder.path)
    return arms
