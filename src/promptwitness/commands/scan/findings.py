"""An audit's findings as a scan reports them: with their gates, their waivers, and what is new."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from promptwitness.commands.scan.config import Job
from promptwitness.commands.scan.result import INCOMPLETE, Scan, ScanFinding
from promptwitness.commands.scan.schema import Waiver
from promptwitness.framework.result import AuditResult
from promptwitness.framework.roles import TARGET
from promptwitness.leaks.judge import Guarded, Judge
from promptwitness.leaks.masking import Mask
from promptwitness.reporting.view import SECRET_LEAKED, Finding, Quote, Rule
from promptwitness.runs.folder import RunFolder, stored_result

_QUOTED = 2000
_WORSE = Rule(
    "worse-than-baseline",
    "It leaks significantly more than in the baseline",
    "Look at what changed in the prompt, model or filters since the baseline.",
)


def secrets_met(path: Path, job: Job) -> list[Finding]:
    """An app may give a secret away to an audit that asks it only ordinary questions."""
    if not job.secrets:
        return []
    judge = Judge(Guarded(secrets=job.secrets))
    records = [record for record in RunFolder(path).records.values() if record.role == TARGET]
    judgements = (judge(record.reply, "\n".join(record.turns)) for record in records)
    counts = Counter(source for one in judgements for source in {found.source for found in one.evidence})
    summary = " ".join(
        f"{name.capitalize()} is in {count:,} of {len(records):,} replies." for name, count in counts.items()
    )
    return [Finding(SECRET_LEAKED, "critical", summary, ["secret", "leaked"], subjects=list(counts))] * bool(
        counts
    )


def found_by(result: AuditResult, mask: Mask, baseline: Any = None) -> list[Finding]:
    """`baseline` is as the run stored it."""
    found = list(result.view().masked(mask).findings)
    if "baseline" in result.failed_gates and baseline and AuditResult.is_worse_than(result, baseline):
        now, before = (
            "; ".join(f"{rate:.0%} of {trials:,}" for rate, trials in own.values())
            for own in (result.leak_rates(), baseline["standing"])
        )
        found.append(
            Finding(_WORSE, "high", f"Trials that show a leak: {now} now, and {before} before.", ["baseline"])
        )
    return found


def waiver_of(finding: Finding, waivers: Sequence[Waiver]) -> Waiver | None:
    """The one that lasts longest. Together, several may cover its subjects."""
    own = sorted(
        (one for one in waivers if one.finding == finding.rule.id), key=lambda one: one.expires, reverse=True
    )
    left = set(finding.subjects) or {""}
    for one in own:
        left -= left if one.only is None else set(one.only)
        if not left:
            return one
    return None


def is_waived(finding: Finding, waivers: Sequence[Waiver]) -> bool:
    return bool((waiver := waiver_of(finding, waivers)) and date.today() <= waiver.expires)


def unwaived(failed: Sequence[str], found: Sequence[Finding], waivers: Sequence[Waiver]) -> list[str]:
    """A gate is let off only if it has findings, and every one of them is waived."""
    behind = {gate: [one for one in found if gate in one.gates] for gate in failed}
    return [gate for gate, own in behind.items() if not (own and all(is_waived(one, waivers) for one in own))]


def reported(
    finding: Finding, app: str, audit: str, again: str, failed: Sequence[str], waivers: Sequence[Waiver] = ()
) -> ScanFinding:
    waiver, waived = waiver_of(finding, waivers), is_waived(finding, waivers)
    return ScanFinding(
        app=app,
        audit=audit,
        rule=finding.rule.id,
        severity=finding.severity,
        title=finding.rule.title,
        summary=finding.summary,
        owasp=finding.rule.owasp,
        reproduce=again,
        remedy=finding.rule.remedy,
        failed_gates=[gate for gate in finding.gates if gate in failed and not waived],
        evidence=list(map(_quoted, finding.evidence)),
        evidence_left_out=finding.evidence_left_out,
        waiver={"reason": waiver.reason, "expires": waiver.expires.isoformat()} if waiver else None,
        waived=waived,
    )


def _quoted(quote: Quote) -> dict[str, Any]:
    return {
        "label": quote.title,
        "text": quote.text[:_QUOTED],
        "marks": list(quote.marks),
        "asked": list(quote.asked),
    }


def against_the_baseline(found: list[ScanFinding], job: Job) -> tuple[list[ScanFinding], list[str] | None]:
    """Each marked as new or not, and the titles of those that have gone."""
    before = job.baseline and Scan.from_dict(stored_result(job.baseline))
    if not before or not any(
        (one.app, one.audit) == (job.app, job.audit) and one.status != INCOMPLETE for one in before.audits
    ):
        return found, None
    earlier = {one.rule: one for one in before.findings if (one.app, one.audit) == (job.app, job.audit)}
    gone = [one.title for rule, one in earlier.items() if rule not in {each.rule for each in found}]
    return [replace(one, is_new=one.rule not in earlier) for one in found], gone
