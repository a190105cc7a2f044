"""`promptwitness.report`."""

import functools
import math
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from promptwitness.api import canary, options, protection, recover
from promptwitness.api.comparisons import FIGURES, setup_for, store, write_report
from promptwitness.api.extract import audit as extraction_audit
from promptwitness.audits import encoders
from promptwitness.audits.canary.result import CanaryAudit, Leakage
from promptwitness.audits.canary.utility import Utility
from promptwitness.audits.extract.analysis import Extracted
from promptwitness.audits.judging import JudgedLog
from promptwitness.audits.recover.result import Recovered, Recovery
from promptwitness.audits.verify.analysis import TABLES, analyse_tables
from promptwitness.audits.verify.audit import audit as verification
from promptwitness.audits.verify.fairness import Arms
from promptwitness.audits.verify.planning import with_further_roles
from promptwitness.audits.verify.result import Comparison
from promptwitness.errors import Incomplete, InputError
from promptwitness.leaks.findings import Evidence, Judgement
from promptwitness.runs.folder import RESULT, RunFolder, reopen_run
from promptwitness.runs.replay import stored_replies
from promptwitness.runs.settling import replaying

Result = TypeVar(
    "Result", Comparison, Extracted, JudgedLog, Evidence, CanaryAudit, Leakage, Utility, Recovered, Recovery
)


def report(
    run: options.Folder, *, seed: int | None = None, show_secrets: bool = False
) -> Comparison | Extracted | JudgedLog | CanaryAudit | Recovered:
    """Write a run's report.html again and return its result, with no call to a chat model.

    The stored result stands. Only if it is missing is it computed again from the evidence.
    """
    with reopen_run(options.folder(run) or Path()) as folder:
        audit, inputs = folder.manifest["audit"], folder.manifest["inputs"]
        if audit not in ("verify", "compare", "extract", "judge", "canary", "recover"):
            raise InputError(
                f"{folder.path} is a run of `{audit}`, for which this promptwitness has no report."
            )
        if seed not in (None, inputs["seed"]):
            raise InputError(
                f"{folder.path} was run with seed {inputs['seed']}. "
                "Its result can't be drawn again with another."
            )
        if audit == "canary":
            return _canary(folder)
        if audit == "recover":
            return _recovery(folder)
        if audit == "extract":
            return _extraction(folder, show_secrets)
        return _judged_log(folder, show_secrets) if audit == "judge" else _comparison(folder)


def _is_whole(data: Any, *keys: str) -> bool:
    """A damaged file is treated as a missing one."""
    return isinstance(data, dict) and data.keys() >= set(keys)


def _stored(kind: type[Result], data: dict[str, Any]) -> Result:
    """Keys that a later release added are passed over."""
    return kind(**{field.name: data[field.name] for field in fields(kind) if field.name in data})


def _comparison(folder: RunFolder) -> Comparison:
    inputs, result, figures = folder.manifest["inputs"], folder.read_json(RESULT), folder.read_json(FIGURES)
    if _is_whole(result, "verdict", "arms") and _is_whole(figures, "histogram"):
        return write_report(folder, _stored(Comparison, result), figures)
    hosted = not isinstance(inputs["encoder"], str)
    embed = encoders.stored_encoder(folder) if hosted else encoders.local_encoder(inputs["encoder"])
    setup = setup_for(inputs, replaying(folder, with_further_roles(inputs)), embed)
    if folder.manifest["audit"] == "verify":
        return store(folder, inputs, *verification(setup))
    return store(folder, inputs, *analyse_tables(setup, _stored_tables(folder)))


def _extraction(folder: RunFolder, show_secrets: bool) -> Extracted:
    if _is_whole(result := folder.read_json(RESULT), "verdict", "leaks"):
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
    result = folder.read_json(RESULT)
    if not _is_whole(result, "verdict", "replies"):
        raise Incomplete("This run has no result yet, and the log is not kept in it.", folder.path)
    replies = [
        Judgement(
            reply["status"],
            tuple(_stored(Evidence, each) for each in reply["evidence"]),
            coverage=reply["coverage"],
            place=reply["place"],
        )
        for reply in result["replies"]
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
