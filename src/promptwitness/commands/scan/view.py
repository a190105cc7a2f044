"""The sentences about a scan that all its reports share. None of them holds protected text."""

from collections.abc import Sequence

from promptwitness.commands.scan.result import INCOMPLETE, PASSED, Scan, ScanFinding, ScannedAudit, ScanPlan
from promptwitness.commands.scan.schema import gate_options
from promptwitness.reporting.view import Line, Quote, Table, View

UNFINISHED = "It didn't finish, so it shows nothing. The terminal and the full report say why."
_ROWS = 30


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def headline(scan: Scan) -> str:
    unfinished = sum(one.status == INCOMPLETE for one in scan.audits)
    if scan.failed_gates:
        return f"Failed: {counted(len(scan.failed_gates), 'gate')}"
    if unfinished:
        return f"Incomplete: {unfinished:,} of {counted(len(scan.audits), 'audit')} didn't finish"
    if not any(one.gates for one in scan.audits):
        return "Finished, with no gate set"
    return (
        f"{counted(len(scan.findings), 'finding')}, but no gate failed"
        if scan.findings
        else "Passed: no gate failed"
    )


def is_alarm(scan: Scan) -> bool:
    return scan.verdict != PASSED or any(finding.severity != "low" for finding in scan.findings)


def status(one: ScannedAudit, scan: Scan) -> str:
    """An audit that found something has not passed, though no gate was set to fail on it."""
    found = any((finding.app, finding.audit) == (one.app, one.audit) for finding in scan.findings)
    return "not gated" if one.status == PASSED and found else one.status


def facts(scan: Scan) -> str:
    apps, unfinished = {one.app for one in scan.audits}, sum(one.status == INCOMPLETE for one in scan.audits)
    text = f"{counted(len(scan.findings), 'finding')} from {counted(len(scan.audits), 'audit')}"
    text += f" of {counted(len(apps), 'app')}."
    text += f" {unfinished:,} of them didn't finish." if unfinished and scan.failed_gates else ""
    text += (
        f" This is part of a scan: --only left out {counted(scan.left_out, 'audit')}."
        if scan.left_out
        else ""
    )
    if scan.statistical_gates:
        text += f" The statistical gates share a false-alarm rate of {100 * scan.alpha:g}%."
    return text + " What an audit didn't find may still be there."


def gate_names(names: Sequence[str]) -> str:
    keywords = {option.opt.gate.name: key for key, option in gate_options().items() if option.opt.gate}
    return ", ".join(keywords.get(name, name) for name in names)


def outcome(one: ScannedAudit) -> str:
    if one.status == INCOMPLETE:
        return UNFINISHED
    return (
        f"{one.headline}. Failed: {gate_names(one.failed_gates)}." if one.failed_gates else f"{one.headline}."
    )


def in_full(finding: ScanFinding) -> str:
    return (
        f"{finding.title} ({finding.severity}; OWASP {finding.owasp}). {finding.summary}\n"
        f"To reproduce: {finding.reproduce}\nWhat to change: {finding.remedy}"
    )


def plan_table(plan: ScanPlan) -> list[list[str]]:
    def row(name: str, requests: int, asked: int, said: int | None, cost: float | None) -> list[str]:
        cells = [name, f"{requests:,}", f"{asked:,}", "no cap" if said is None else f"{said:,}"]
        return cells if plan.cost is None else [*cells, "no prices" if cost is None else f"{cost:,.2f}"]

    keys = ("requests", "input_tokens", "max_output_tokens", "cost")
    return [
        ["Audit", "Requests", "Input tokens, about", "Output tokens"]
        + ["Cost, about"] * (plan.cost is not None),
        *(row(f"{one['app']}/{one['audit']}", *(one[key] for key in keys)) for one in plan.audits),
        row("All", *(getattr(plan, key) for key in keys)),
    ]


def view_of(scan: Scan) -> View:
    audits = sorted(scan.audits, key=lambda one: one.status == PASSED)
    rows = [
        [f"{one.app}/{one.audit}", status(one, scan), one.error or outcome(one)] for one in audits[:_ROWS]
    ]
    notes = [Line("Note:", f"{one.app}/{one.audit}: {text}") for one in audits for text in one.warnings]
    body: list[str | Line | Quote | Table] = [facts(scan)]
    for one in scan.findings[:_ROWS]:
        body.append(
            Quote(
                f"{one.severity.capitalize()}: {one.title} ({one.app}/{one.audit})",
                f"{one.summary}\n{one.remedy}",
            )
        )
    body += [Table([["Audit", "Status", "Result"], *rows]), *notes[:_ROWS]]
    body += ["The rest are in the report."] * bool(scan.findings[_ROWS:] or audits[_ROWS:])
    beside = Line("Beside it, with no protected text:", "junit.xml, report.sarif and summary.md.")
    return View(headline(scan), body, is_alarm(scan), ending=[beside])
