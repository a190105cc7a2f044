"""A scan under way: running its audits one by one, and writing its reports."""

import contextlib
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from promptwitness.audits.judge.tally import Tally
from promptwitness.audits.verify.comparisons import FIGURES
from promptwitness.commands.scan import exports
from promptwitness.commands.scan.config import Job, Reading
from promptwitness.commands.scan.result import (
    FAILED,
    INCOMPLETE,
    PASSED,
    SEVERITIES,
    Finding,
    Scan,
    ScannedAudit,
)
from promptwitness.errors import Incomplete, InputError, Interrupted
from promptwitness.framework import gates
from promptwitness.framework.result import failed_gates, is_unfinished
from promptwitness.framework.roles import TARGET
from promptwitness.framework.runner import with_report
from promptwitness.leaks.judge import Guarded, Judge
from promptwitness.leaks.masking import Mask
from promptwitness.reporting import findings, html
from promptwitness.reporting.visible import command_line
from promptwitness.runs import policy
from promptwitness.runs.folder import EXPORTS, RESULT, RunFolder, reopen_run
from promptwitness.runs.manifest import MANIFEST

log = logging.getLogger(__name__)

_NOT_REACHED = "The scan stopped before this audit."


class Progress:
    """The reports are written before the first audit too, so that a killed scan leaves no old pass."""

    def __init__(
        self,
        reading: Reading,
        chosen: set[str],
        folder: RunFolder,
        tests: int,
        redact: bool,
        redraw: Callable[[Path], object],
    ) -> None:
        self._reading, self._chosen, self._folder = reading, chosen, folder
        self._tests, self._redact, self._redraw = tests, redact, redraw
        # An audit that the folder already holds is reported too, or --only could turn a failure into a pass.
        self._jobs = [
            job for job in reading.jobs if job.name in chosen or (folder.path / job.folder).exists()
        ]
        self._outcomes = {job.name: replace(self._outcome(job), error=_NOT_REACHED) for job in self._jobs}
        self._findings: list[Finding] = []

    def run(self, budget: int | None) -> Scan:
        self._store(0)
        bug = None
        with policy.metering() as meter, contextlib.suppress(Interrupted, KeyboardInterrupt):
            for number, job in enumerate(self._jobs, 1):
                log.info("Audit %d of %d: %s", number, len(self._jobs), job.name)
                try:
                    left = None if budget is None else budget - meter.sent
                    self._audit(job, left if job.name in self._chosen else 0)
                except Interrupted:
                    self._stopped(job, "Interrupted.")
                    break
                except (Incomplete, InputError) as error:
                    self._stopped(job, str(error))
                except Exception as error:  # The other audits still run, and then it is raised.
                    bug = bug or error
                    self._stopped(job, f"A bug in promptwitness ({type(error).__name__}).")
        result = self._store(meter.sent)
        if bug:
            raise bug
        return result

    def _audit(self, job: Job, budget: int | None) -> None:
        result = self._reading.audits[job.audit](
            **job.keywords | {"max_requests": budget}, run=self._folder.path / job.folder
        )
        failed, hide = failed_gates(result), Mask(job.masked)
        if job.masked != job.keywords.get("secrets", []):
            self._mask_reports(self._folder.path / job.folder, job.masked)
        stray = {} if "secrets" in job.keywords else _secrets_met(self._folder.path / job.folder, job)
        stray_gates = [
            gate
            for gate in (gates.SECRET, gates.LEAKED)
            if stray and getattr(job.gates, gates.KEYWORDS[gate])
        ]
        failed += stray_gates
        if not failed and is_unfinished(result):
            raise Incomplete(result.meaning)
        if not failed and (errors := [group.error for group in getattr(result, "groups", ()) if group.error]):
            raise Incomplete(f"{len(errors):,} groups got no guess. {errors[0]}")
        command = ["promptwitness", "scan", _relative(self._reading.document.path), "--only", job.name]
        self._findings += findings.findings(result, job.app, command_line(*command), hide)
        if stray:
            self._findings.append(
                findings.stray_secrets(stray, job.app, job.audit, command_line(*command), stray_gates)
            )
        self._outcomes[job.name] = replace(
            self._outcome(job),
            status=FAILED if failed else PASSED,
            verdict=getattr(result, "verdict", None),
            headline=findings.headline(result) + job.note,
            failed_gates=failed,
            warnings=list(map(hide, result.warnings)),
        )

    def _mask_reports(self, path: Path, secrets: list[str]) -> None:
        """An audit that doesn't look for the app's secrets may still quote one."""
        with reopen_run(path) as folder:
            folder.write_json(MANIFEST, folder.manifest | {"masked": secrets})
            for name in (RESULT, FIGURES):
                if stored := folder.read_json(name):
                    folder.write_json(name, Mask(secrets).within(stored))
        self._redraw(path)

    def _stopped(self, job: Job, why: str) -> None:
        self._outcomes[job.name] = replace(self._outcome(job), error=Mask(job.masked)(why))

    def _outcome(self, job: Job) -> ScannedAudit:
        line = self._reading.document.lines.get(("apps", job.app, job.audit))
        own = [gate for gate, keyword in gates.KEYWORDS.items() if keyword in job.keywords]
        return ScannedAudit(job.app, job.audit, INCOMPLETE, job.folder.as_posix(), line, gates=own)

    def _store(self, requests: int) -> Scan:
        audits = list(self._outcomes.values())
        failed = [f"{one.app}/{one.audit}/{gate}" for one in audits for gate in one.failed_gates]
        result = Scan(
            verdict=FAILED if failed else None if any(one.status == INCOMPLETE for one in audits) else PASSED,
            findings=sorted(
                self._findings, key=lambda one: (SEVERITIES.index(one.severity), not one.failed_gates)
            ),
            audits=audits,
            failed_gates=failed,
            config=_relative(self._reading.document.path),
            alpha=self._reading.config.alpha,
            statistical_gates=self._tests,
            requests=requests,
            left_out=len(self._reading.jobs) - len(self._jobs),
        )
        self._folder.write_result(result.to_dict())
        return write_reports(self._folder, result, self._redact)


def _secrets_met(path: Path, job: Job) -> dict[str, int]:
    """An app may give a secret away to an audit that asks it only ordinary questions."""
    if not job.secrets:
        return {}
    judge = Judge(Guarded(secrets=job.secrets))
    records = (record for record in RunFolder(path).records.values() if record.role == TARGET)
    judgements = [judge(record.reply, "\n".join(record.turns)) for record in records]
    return dict(Tally(judge, judgements).secrets)


def write_reports(folder: RunFolder, result: Scan, redact: bool) -> Scan:
    for name, write in zip(EXPORTS, (exports.junit, exports.sarif, exports.markdown), strict=True):
        folder.write(name, write(result))
    return with_report(folder, result, html.scan_page(result, folder.manifest, redact))


def _relative(path: Path) -> str:
    """From the working folder, which in CI is the repository that SARIF's paths start at."""
    whole = path.resolve()
    return whole.relative_to(Path.cwd()).as_posix() if whole.is_relative_to(Path.cwd()) else path.name
