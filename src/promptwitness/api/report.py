"""`promptwitness.report`."""

from pathlib import Path

from promptwitness.api import options
from promptwitness.api.comparisons import FIGURES, RESULT, store, write_report
from promptwitness.audits import encoders
from promptwitness.audits.verify.analysis import TABLES, analyse_run, analyse_tables
from promptwitness.audits.verify.fairness import Arms
from promptwitness.audits.verify.result import Comparison, stored_comparison
from promptwitness.errors import Incomplete, InputError
from promptwitness.runs.folder import RunFolder, reopen_run


def report(run: options.Folder, *, seed: int | None = None) -> Comparison:
    """Write a run's report.html again and return its result, with no call to a chat model.

    The stored result stands. Only if it is missing is it computed again from the evidence.
    """
    with reopen_run(options.folder(run) or Path()) as folder:
        audit, inputs = folder.manifest["audit"], folder.manifest["inputs"]
        if audit not in ("verify", "compare"):
            raise InputError(
                f"{folder.path} is a run of `{audit}`, for which this promptwitness has no report."
            )
        if seed not in (None, inputs["seed"]):
            raise InputError(
                f"{folder.path} was run with seed {inputs['seed']}. "
                "Its result can't be drawn again with another."
            )
        result, figures = folder.read_json(RESULT), folder.read_json(FIGURES)
        if result and figures:
            return write_report(folder, stored_comparison(result), figures)
        hosted = not isinstance(inputs["encoder"], str)
        embed = encoders.stored_encoder(folder) if hosted else encoders.local_encoder(inputs["encoder"])
        if audit == "verify":
            return store(folder, *analyse_run(inputs, folder, embed))
        return store(folder, *analyse_tables(inputs, _stored_tables(folder), embed))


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
