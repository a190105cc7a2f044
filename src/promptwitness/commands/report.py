"""Running `report`."""

from pathlib import Path

from promptwitness.commands.options import ReportOptions
from promptwitness.commands.scan import progress
from promptwitness.commands.scan.result import Scan
from promptwitness.errors import Incomplete, InputError
from promptwitness.framework import checks
from promptwitness.framework.result import AuditResult, Result
from promptwitness.framework.runner import reopened
from promptwitness.runs.folder import RESULT, reopen_run


def report(options: ReportOptions) -> Result:
    with reopen_run(checks.folder(options.run) or Path()) as folder:
        seed = folder.manifest["inputs"].get("seed", options.seed)
        if options.seed not in (None, seed):
            raise InputError(
                f"{folder.path} was run with seed {seed}. Its result can't be drawn again with another."
            )
        if folder.manifest["audit"] == "scan":
            if not (scan := Scan.from_dict(folder.read_json(RESULT))):
                raise Incomplete("This run has no result yet.", folder.path)
            return progress.write_reports(folder, scan, options.redact)
        result = reopened(folder, show_secrets=options.show_secrets)
        if options.redact and isinstance(result, AuditResult):
            progress.write_page(folder, progress.as_a_scan(result, folder), redact=True)
        return result
