"""`promptwitness.scan`."""

import contextlib
import logging
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptwitness.api import options, protection
from promptwitness.api.canary import canary
from promptwitness.api.extract import extract
from promptwitness.api.init import CONFIG
from promptwitness.api.judge import judge
from promptwitness.api.recover import recover
from promptwitness.api.verify import verify
from promptwitness.audits import gates
from promptwitness.audits.plan import Plan
from promptwitness.errors import Incomplete, InputError, Interrupted, require_extra
from promptwitness.leaks.judge import Judge
from promptwitness.models.cluster.workers import connect
from promptwitness.reporting import exports, findings, html
from promptwitness.runs import policy
from promptwitness.runs.folder import RunFolder, peek_run, start_run
from promptwitness.scanning import estimate, schema
from promptwitness.scanning.config import Job, Reading
from promptwitness.scanning.gating import apply_gates
from promptwitness.scanning.result import (
    FAILED,
    INCOMPLETE,
    PASSED,
    SEVERITIES,
    Finding,
    Outcome,
    Scan,
    ScanPlan,
)

log = logging.getLogger(__name__)

AUDITS: schema.Audits = {
    "verify": verify,
    "extract": extract,
    "judge": judge,
    "recover": recover,
    "canary": canary,
}

_NOT_REACHED = "The scan stopped before this audit."


def scan(
    config: options.Folder = CONFIG,
    *,
    only: str | Sequence[str] | None = None,
    baseline: options.Folder | None = None,
    redact: bool = False,
    ray: str | None = None,
    seed: int | None = None,
    run: options.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    dry_run: bool = False,
) -> Scan | ScanPlan:
    """Run the audits that a config names, on apps that you own or may test. A keyword outranks the config.

    If an audit doesn't finish and no gate fails, it raises Incomplete, whose `result` holds the rest.
    """
    reading, path = Reading(Path(config), AUDITS), options.folder(run)
    flags: dict[str, Any] = {
        "max_requests": max_requests,
        "concurrency": concurrency,
        "retries": retries,
        "timeout": timeout,
    }
    flags = {name: getattr(reading.config, name) if value is None else value for name, value in flags.items()}
    budget = options.limits(**flags).max_requests
    flags["seed"] = options.whole("seed", reading.config.seed if seed is None else seed, 0)
    inputs = {"names": {"config": Path(config).name}}
    peek_run(path, "scan", inputs)
    if ray:
        require_extra("ray", "--ray", "ray")
    for job in reading.jobs:
        job.keywords |= flags | ({"ray": ray} if ray else {})
        job.gates = job.gates.model_copy(
            update={"baseline": str(Path(baseline).resolve())} if baseline else {}
        )
    tests = apply_gates(reading)
    with _each_note_once():
        planned = _planned(reading, only, path)
        if dry_run:
            return estimate.totals(planned)
        if ray:
            connect(ray)
        with start_run(path, "scan", inputs) as folder:
            progress = _Progress(reading, [job for job, _ in planned], folder, tests, redact)
            result = progress.run(budget)
    if result.verdict is None:
        first = next(one for one in result.audits if one.status == INCOMPLETE)
        raise Incomplete(f"{first.app}/{first.audit}: {first.error}", folder.path, result=result)
    return result


def _planned(reading: Reading, only: str | Sequence[str] | None, path: Path | None) -> list[tuple[Job, Plan]]:
    """Each audit's own dry run finds the faults that the config's shape doesn't show."""
    wanted, planned = [only] if isinstance(only, str) else list(only or ()), []
    for job in reading.jobs:
        if not wanted or {job.app, job.audit, job.name} & set(wanted):
            try:
                planned.append(
                    (job, AUDITS[job.audit](**job.keywords, run=path and path / job.folder, dry_run=True))
                )
            except InputError as error:
                reading.faults.append(_placed(reading, job, _hide(job).masked(str(error))))
    reading.refuse_faults()
    names = {name for job in reading.jobs for name in (job.app, job.audit, job.name)}
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"--only {unknown[0]} is no app, audit or APP/AUDIT of this config.")
    return planned


def _placed(reading: Reading, job: Job, message: str) -> str:
    """A command's message, with its flags as the config's keys, at the line of the first."""
    keys = [flag.replace("-", "_") for flag in re.findall(r"(?<!\S)--([a-z-]+)", message)]
    place = next((job.places[key] for key in keys if key in job.places), ("apps", job.app, job.audit))
    message = re.sub(r"(?<!\S)--(?!run\b)([a-z-]+)", lambda flag: f"`{flag[1].replace('-', '_')}`", message)
    return f"{reading.document.place(place)}: {job.name}: {message.replace('`secret`', '`secrets`')}"


def _hide(job: Job) -> Judge:
    secrets = job.keywords.get("secrets") or job.app_secrets
    try:
        return protection.masking([secrets] if isinstance(secrets, str) else secrets, show=False)
    except InputError:  # The secret itself is the fault.
        return protection.masking((), show=False)


class _Progress:
    """The reports are written before the first audit too, so that a killed scan leaves no old pass."""

    def __init__(
        self, reading: Reading, jobs: list[Job], folder: RunFolder, tests: int, redact: bool
    ) -> None:
        self._reading, self._jobs, self._folder, self._tests, self._redact = (
            reading,
            jobs,
            folder,
            tests,
            redact,
        )
        self._outcomes = {job.name: replace(self._outcome(job), error=_NOT_REACHED) for job in jobs}
        self._findings: list[Finding] = []

    def run(self, budget: int | None) -> Scan:
        self._store(0)
        bug = None
        with policy.metering() as meter, contextlib.suppress(Interrupted, KeyboardInterrupt):
            for number, job in enumerate(self._jobs, 1):
                log.info("Audit %d of %d: %s", number, len(self._jobs), job.name)
                try:
                    self._audit(job, None if budget is None else budget - meter.sent)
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
        result = AUDITS[job.audit](
            **job.keywords | {"max_requests": budget}, run=self._folder.path / job.folder
        )
        failed, hide = getattr(result, "failed_gates", []), _hide(job)
        if not failed and getattr(result, "verdict", "") is None:
            raise Incomplete(result.meaning)
        if not failed and (errors := [group.error for group in getattr(result, "groups", ()) if group.error]):
            job.warnings.append(f"{len(errors):,} groups got no guess.")
        command = ["promptwitness", "scan", _relative(self._reading.document.path), "--only", job.name]
        self._findings += findings.findings(result, job.app, shlex.join(command), hide)
        self._outcomes[job.name] = replace(
            self._outcome(job),
            status=FAILED if failed else PASSED,
            verdict=getattr(result, "verdict", None),
            headline=findings.headline(result),
            failed_gates=failed,
            warnings=[*job.warnings, *map(hide.masked, result.warnings)],
        )

    def _stopped(self, job: Job, why: str) -> None:
        self._outcomes[job.name] = replace(self._outcome(job), error=_hide(job).masked(why))

    def _outcome(self, job: Job) -> Outcome:
        line = self._reading.document.lines.get(("apps", job.app, job.audit))
        own = [gate for gate, keyword in gates.KEYWORDS.items() if keyword in job.keywords]
        return Outcome(job.app, job.audit, INCOMPLETE, job.folder.as_posix(), line, gates=own)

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
        )
        self._folder.write_result(result.to_dict())
        return write_reports(self._folder, result, self._redact)


def write_reports(folder: RunFolder, result: Scan, redact: bool) -> Scan:
    for name, write in (
        ("junit.xml", exports.junit),
        ("report.sarif", exports.sarif),
        ("summary.md", exports.markdown),
    ):
        folder.write(name, write(result))
    report = folder.write("report.html", html.scan_page(result, folder.manifest, redact))
    return replace(result, run=folder.path, report=report)


def _relative(path: Path) -> str:
    """From the working folder, which in CI is the repository that SARIF's paths start at."""
    whole = path.resolve()
    return whole.relative_to(Path.cwd()).as_posix() if whole.is_relative_to(Path.cwd()) else path.name


@contextlib.contextmanager
def _each_note_once() -> Iterator[None]:
    """A file is read when the config is checked, in the dry run, and in each audit that uses it."""
    seen: set[str] = set()

    def is_new(record: Any) -> bool:
        new = record.levelno < logging.WARNING or record.getMessage() not in seen
        seen.add(record.getMessage())
        return bool(new)

    handlers = list(logging.getLogger("promptwitness").handlers)
    for handler in handlers:
        handler.addFilter(is_new)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_new)
