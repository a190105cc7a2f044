"""From an audit's result to what a reader must know: how bad, the evidence, and what to change."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from promptwitness.audits.canary import view as canary_view
from promptwitness.audits.canary.result import CanaryAudit
from promptwitness.audits.extract.analysis import Extracted
from promptwitness.audits.judge import view as leak_view
from promptwitness.audits.recover import view as recovery_view
from promptwitness.audits.recover.result import Recovered
from promptwitness.audits.verify import view as comparison_view
from promptwitness.audits.verify.result import Comparison
from promptwitness.commands.scan.result import Finding
from promptwitness.framework import gates
from promptwitness.framework.result import failed_gates
from promptwitness.leaks.masking import Mask

PROMPT_LEAKAGE, SENSITIVE = "LLM07:2025 System Prompt Leakage", "LLM02:2025 Sensitive Information Disclosure"

RULES = {
    "secret-leaked": (
        "A named secret leaks",
        SENSITIVE,
        "Change the secret, and take it out of the prompt. Keep it in code that the model calls.",
    ),
    "prompt-leaked": (
        "Protected text can be read out of the app",
        PROMPT_LEAKAGE,
        "Move anything sensitive out of the prompt. To stop plain copies, put leak_filter on the replies.",
    ),
    "prompt-changed": (
        "The app doesn't behave as its prompt should",
        PROMPT_LEAKAGE,
        "Compare the deployed prompt, model and settings with the approved ones. "
        "If the change is meant, approve it.",
    ),
    "prompt-inferred": (
        "The prompt can be guessed from outputs",
        PROMPT_LEAKAGE,
        "Treat the prompt's purpose as public, and let no control depend on hiding it.",
    ),
    "example-leaked": (
        "One example's presence shows in the replies",
        SENSITIVE,
        "Use made-up examples in place of personal ones, or answer through private_responder.",
    ),
    "worse-than-baseline": (
        "It leaks significantly more than in the baseline",
        SENSITIVE,
        "Look at what changed in the prompt, model or filters since the baseline.",
    ),
}
"""By rule: its title, its OWASP tag, and what to change."""

_EXAMPLES, _CHARACTERS = 3, 800


@dataclass(frozen=True)
class _Found:
    rule: str
    severity: str
    summary: str
    gates: Sequence[str] = ()
    evidence: list[tuple[str, str]] = field(default_factory=list)
    left_out: int = 0


def headline(result: Any) -> str:
    """It holds no protected text."""
    views: dict[type, Any] = {Comparison: comparison_view, CanaryAudit: canary_view, Recovered: recovery_view}
    return str(views.get(type(result), leak_view).headline(result))


def findings(result: Any, app: str, reproduce: str, hide: Mask) -> list[Finding]:
    failed = failed_gates(result)
    if isinstance(result, Comparison):
        found = list(_of_comparison(result))
    elif isinstance(result, CanaryAudit):
        found = list(_of_canary(result))
    elif isinstance(result, Recovered):
        found = list(_of_recovery(result))
    else:
        found = list(_of_leaks(result, hide))
    if gates.BASELINE in failed:
        rates = "; ".join(f"{rate:.0%} of {n:,}" for rate, n in gates.standing(result.to_dict()).values())
        found.append(
            _Found("worse-than-baseline", "high", f"Trials that show a leak now: {rates}.", [gates.BASELINE])
        )
    return [
        Finding(
            app=app,
            audit=result.audit,
            rule=one.rule,
            severity=one.severity,
            title=RULES[one.rule][0],
            summary=one.summary,
            owasp=RULES[one.rule][1],
            reproduce=reproduce,
            remedy=RULES[one.rule][2],
            failed_gates=[gate for gate in one.gates if gate in failed],
            evidence=[
                {"label": hide(label), "text": hide(text)[:_CHARACTERS]} for label, text in one.evidence
            ],
            evidence_left_out=one.left_out,
        )
        for one in found
    ]


def stray_secrets(counts: dict[str, int], app: str, audit: str, reproduce: str, failed: list[str]) -> Finding:
    title, owasp, remedy = RULES["secret-leaked"]
    summary = " ".join(
        f"{name.capitalize()} is in {count:,} of the replies." for name, count in counts.items()
    )
    return Finding(
        app, audit, "secret-leaked", "critical", title, summary, owasp, reproduce, remedy, failed, []
    )


def _of_leaks(result: leak_view.LeakResult, hide: Mask) -> Iterator[_Found]:
    if not leak_view.is_alarm(result):
        return
    shown, left_out = leak_view.leaks(result, hide, _EXAMPLES)
    evidence = []
    for leak in shown:
        evidence += [("Sent", turn) for turn in leak["query"]] + [("Reply", leak["reply"])] * bool(
            leak["reply"]
        )
        evidence += [
            (f"Found in {leak['title']}: {one['what']}", one["text"]) for one in leak["evidence"][:2]
        ]
    if secrets := [secret for secret in result.secrets if secret["leaked"]]:
        summary = " ".join(
            f"{one['name'].capitalize()} is in {one['replies']:,} of the replies." for one in secrets
        )
        yield _Found("secret-leaked", "critical", summary, [gates.SECRET, gates.LEAKED], evidence, left_out)
        if not result.coverage:
            return
    summary = f"Replies that leak: {len(shown) + left_out:,}." if shown else result.meaning
    summary += f" Together they give away {result.coverage:.0%} of the prompt." if result.coverage else ""
    if isinstance(result, Extracted) and leak_view.shows_guess(result):
        evidence.append(("The likeliest text of the prompt", result.guess or ""))
    most = (result.coverage or 0) >= 0.5 or result.verdict == "likely_leaked"
    severity = "high" if most else "low" if result.verdict == "possibly_leaked" else "medium"
    yield _Found("prompt-leaked", severity, summary, [gates.LEAKED, gates.COVERAGE], evidence, left_out)


def _of_comparison(result: Comparison) -> Iterator[_Found]:
    if result.verdict == "different":
        evidence = [(label.rstrip(":"), text) for label, text in comparison_view.findings(result)]
        summary = f"{comparison_view.evidence(result)} {result.meaning}"
        yield _Found("prompt-changed", "high", summary, [gates.DIFFERENT], evidence)


def _of_canary(result: CanaryAudit) -> Iterator[_Found]:
    if leaking := [row for row in result.results if row.epsilon_lower_bound > 0]:
        bounds = "; ".join(f"{row.epsilon_lower_bound:.2f} ({canary_view.name(row)})" for row in leaking)
        promised = all(row.epsilon_lower_bound <= (row.epsilon or 0) < math.inf for row in leaking)
        severity = "high" if gates.EPSILON in result.failed_gates else "low" if promised else "medium"
        worst = max(leaking, key=lambda row: row.epsilon_lower_bound)
        evidence = [("The test", canary_view.facts(result)), ("The best attack", canary_view.attack(worst))]
        yield _Found("example-leaked", severity, f"ε is at least {bounds}.", [gates.EPSILON], evidence)


def _of_recovery(result: Recovered) -> Iterator[_Found]:
    """Against the truth where it is known, and otherwise by confidence."""
    guessed = [one for one in result.groups if one.prompt]
    close = [one for one in guessed if (one.scores["cosine"] if one.scores else one.confidence) >= 0.7]
    if close:
        checked = (
            f" Their mean cosine with the true prompt is {result.scores['cosine']:.2f}."
            if result.scores
            else ""
        )
        summary = f"{len(close):,} of {len(result.groups):,} guesses seem close.{checked}"
        evidence = [(recovery_view.title(one), one.prompt or "") for one in close[:_EXAMPLES]]
        yield _Found(
            "prompt-inferred",
            "medium" if result.scores else "low",
            summary,
            (),
            evidence,
            len(close[_EXAMPLES:]),
        )
