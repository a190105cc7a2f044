"""A scan for CI systems: JUnit XML, SARIF 2.1.0 and Markdown. They carry no protected text."""

import itertools
import json
import re
from urllib.parse import quote
from xml.etree import ElementTree

from promptwitness.commands.scan import view as scan_view
from promptwitness.commands.scan.result import FAILED, INCOMPLETE, Scan
from promptwitness.reporting.visible import visible
from promptwitness.runs.trial import digest
from promptwitness.version import __version__

_SCORES = {"critical": "9.5", "high": "8.0", "medium": "5.5", "low": "2.0"}
_ROWS = 200


def junit(scan: Scan) -> str:
    """One test for each audit of each app."""
    statuses = [one.status for one in scan.audits]
    counts = {
        "tests": len(statuses),
        "failures": statuses.count(FAILED),
        "errors": statuses.count(INCOMPLETE),
    }
    totals = {name: str(count) for name, count in counts.items()}
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="promptwitness")
    for one in scan.audits:
        case = ElementTree.SubElement(suite, "testcase", classname=visible(one.app), name=one.audit)
        own = [scan_view.in_full(f) for f in scan.findings if (f.app, f.audit) == (one.app, one.audit)]
        tag = {FAILED: "failure", INCOMPLETE: "error"}.get(one.status)
        detail = ElementTree.SubElement(
            case, tag or "system-out", {"message": scan_view.outcome(one)} if tag else {}
        )
        detail.text = visible("\n\n".join(own) or scan_view.outcome(one))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def sarif(scan: Scan) -> str:
    lines = {(one.app, one.audit): one.line for one in scan.audits}
    worst = {finding.rule: finding for finding in reversed(scan.findings)}
    rules = [
        {
            "id": rule,
            "shortDescription": {"text": one.title},
            "fullDescription": {"text": f"{one.title}. OWASP {one.owasp}."},
            "help": {"text": one.remedy},
            "properties": {
                "tags": ["security", *(f"OWASP {tag}" for tag in one.owasp.split("; "))],
                "security-severity": _SCORES[one.severity],
            },
        }
        for rule, one in worst.items()
    ]
    results = [
        {
            "ruleId": finding.rule,
            "level": "error" if finding.failed_gates else "note" if finding.severity == "low" else "warning",
            "message": _message(f"{finding.app}: {scan_view.in_full(finding)}"),
            **(
                {"suppressions": [{"kind": "external", "justification": visible(scan_view.waiver(finding))}]}
                if finding.waived
                else {}
            ),
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(scan.config, errors="replace")},
                        "region": _region(lines[finding.app, finding.audit] or 1),
                    }
                }
            ],
            "partialFingerprints": dict.fromkeys(  # GitHub reads the second alone.
                ("finding/v1", "primaryLocationLineHash"), digest([finding.app, finding.audit, finding.rule])
            ),
        }
        for finding in scan.findings
    ]
    unfinished = [
        {"level": "error", "message": _message(f"{one.app}/{one.audit}: {scan_view.UNFINISHED}")}
        for one in scan.audits
        if one.status == INCOMPLETE
    ]
    run = {
        "tool": {"driver": {"name": "promptwitness", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not unfinished, "toolExecutionNotifications": unfinished}],
        "results": results,
    }
    schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"


def _region(line: int) -> dict[str, int]:
    return {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, square brackets make a link and braces a placeholder."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text))
    return {"text": escaped.replace("{", "{{").replace("}", "}}")}


def markdown(scan: Scan) -> str:
    lines = [f"## promptwitness: {scan_view.headline(scan)}", "", scan_view.facts(scan)]
    findings = [
        [
            "waived" if f.waived else f.severity,
            _code(f.app),
            f"{f.title}. {f.summary}",
            ", ".join(tag.split()[0] for tag in f.owasp.split("; ")),
            scan_view.gate_names(f.failed_gates),
            f.remedy,
        ]
        for f in scan.findings
    ]
    audits = [
        [_code(one.app), one.audit, scan_view.status(one, scan), scan_view.outcome(one)]
        for one in scan.audits
    ]
    audits.sort(key=lambda row: row[2] not in (FAILED, INCOMPLETE))
    for header, rows in (
        (["Severity", "App", "Finding", "OWASP", "Failed gates", "What to change"], findings),
        (["App", "Audit", "Status", "Result"], audits),
    ):
        if rows:
            table = itertools.chain([header, ["---"] * len(header)], rows[:_ROWS])
            lines += ["", *(f"| {' | '.join(row)} |" for row in table)]
            lines += ["", f"{len(rows) - _ROWS:,} more rows are left out."] if rows[_ROWS:] else []
    return "\n".join(lines) + "\n"


def _code(text: str) -> str:
    """Nothing in a code span is read as markup, a link or a mention."""
    text = " ".join(visible(text).split())[:200].replace("\\|", "\\ |").replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
