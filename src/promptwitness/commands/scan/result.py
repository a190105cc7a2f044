"""The results of `scan`. docs/results/scan.md describes each field."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from promptwitness.framework.plan import dry_run_headline
from promptwitness.framework.result import Result
from promptwitness.reporting.view import Table, View

SEVERITIES = ("critical", "high", "medium", "low")
PASSED, FAILED, INCOMPLETE = "passed", "failed", "incomplete"


@dataclass(frozen=True)
class ScanFinding:
    """Only `evidence` holds text from a prompt, an app or its data."""

    app: str
    audit: str
    rule: str
    severity: str
    title: str
    summary: str
    owasp: str
    reproduce: str
    remedy: str
    failed_gates: list[str]
    evidence: list[dict[str, Any]]
    evidence_left_out: int = 0
    is_new: bool | None = None
    """Since the baseline, if there is one."""
    waiver: dict[str, str] | None = None
    """Its `reason` and `expires`. It may have expired."""
    waived: bool = False


@dataclass(frozen=True)
class ScannedAudit:
    """One audit of one app. `error` and `warnings` may quote the app."""

    app: str
    audit: str
    status: str
    folder: str
    """Inside the scan's own."""
    line: int | None
    verdict: str | None = None
    headline: str = ""
    gates: list[str] = field(default_factory=list)
    failed_gates: list[str] = field(default_factory=list)
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    tested: str = ""
    not_covered: list[str] = field(default_factory=list)
    gone: list[str] | None = None
    """With a baseline: the titles of its findings that this audit no longer has."""


@dataclass(frozen=True)
class Scan(Result):
    verdict: str | None
    findings: list[ScanFinding]
    audits: list[ScannedAudit]
    failed_gates: list[str]
    config: str
    alpha: float
    statistical_gates: int
    requests: int
    left_out: int = 0
    """The config's audits that --only passed over."""
    audit: str = "scan"
    run: Path | None = None
    report: Path | None = None

    drawn_by = "promptwitness.commands.scan.view"


@dataclass(frozen=True)
class ScanPlan(Result):
    """At most: audits that stop early, or adapt, send fewer."""

    requests: int
    already_stored: int
    input_tokens: int
    max_output_tokens: int | None
    cost: float | None
    audits: list[dict[str, Any]]
    dry_run: bool = True

    def view(self) -> View:
        from promptwitness.commands.scan.view import plan_table

        return View(dry_run_headline(self.requests), [Table(plan_table(self))])
