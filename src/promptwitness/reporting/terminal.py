"""Results as terminal text. Everything is printed as plain Text, so markup in it is never read."""

from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from promptwitness.audits.canary import view as canary_view
from promptwitness.audits.canary.result import CanaryAudit
from promptwitness.audits.check import Check
from promptwitness.audits.extract.analysis import Extracted
from promptwitness.audits.judge import view as leak_view
from promptwitness.audits.judge.result import JudgedLog
from promptwitness.audits.recover import view as recovery_view
from promptwitness.audits.recover.result import Recovered
from promptwitness.audits.verify import view as comparison_view
from promptwitness.audits.verify.demo import Demo
from promptwitness.audits.verify.result import Approved, Comparison, Sizing
from promptwitness.commands.scan import view as scan_view
from promptwitness.commands.scan.result import PASSED, Scan, ScanPlan, Written
from promptwitness.framework import gates
from promptwitness.framework.plan import Plan
from promptwitness.framework.result import failed_gates
from promptwitness.leaks.masking import Mask
from promptwitness.reporting.visible import command_line, visible

_ROWS = 30


class Terminal:
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._console.width = min(self._console.width, 110)

    def say(self, text: str = "", style: str = "", label: str = "") -> None:
        self._console.print(
            Text.assemble(
                (f"{label} " if label else "", style or "bold"), (visible(text), "" if label else style)
            )
        )

    def block(self, title: str, text: str) -> None:
        """Indented, so that a reply can't pass for a line of ours."""
        self.say(title, "bold")
        self._console.print(
            Padding(Text(visible(text) or "(nothing)", overflow="fold"), (0, 0, 1, 2), expand=False)
        )

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """The first row is the header."""
        table = Table(*rows[0], box=None, pad_edge=False)
        for row in rows[1:]:
            table.add_row(*(Text(visible(cell)) for cell in row))
        self._console.print(table)
        self.say()

    def path(self, label: str, path: Any) -> None:
        self._console.print(Text.assemble((f"{label} ", "bold"), visible(str(path))), soft_wrap=True)

    def show(self, result: Any) -> None:
        if isinstance(result, Extracted | JudgedLog):
            self._leaks(result, result.mask)
        elif isinstance(result, Comparison):
            self._comparison(result)
        elif isinstance(result, CanaryAudit):
            self._canary(result)
        elif isinstance(result, Recovered):
            self._recovery(result)
        elif isinstance(result, Scan):
            self._scan(result)
        elif isinstance(result, ScanPlan):
            self.say(
                f"Dry run: at most {result.requests:,} requests to send. Nothing was sent or stored.", "bold"
            )
            self.table(scan_view.plan_table(result))
        elif isinstance(result, Written):
            self.path("Wrote", result.config)
            self.path(
                "Next:",
                f"describe your app in it, and run: {command_line('promptwitness', 'check', result.config)}",
            )
            self.path("Then:", command_line("promptwitness", "scan", result.config))
        elif isinstance(result, Sizing):
            self.say(comparison_view.sizing(result), "bold")
            self._warnings(result.warnings)
        elif isinstance(result, Approved):
            self.say(f"Saved {result.replies:,} replies to {result.probes:,} probes.", "bold")
            self._warnings(result.warnings)
            self.path(
                "Next:", command_line("promptwitness", "verify", "--target", "SPEC", "--approved", result.run)
            )
        elif isinstance(result, Plan):
            self._plan(result)
        elif isinstance(result, Check):
            self._check(Check(**result.to_dict()))
        elif isinstance(result, Demo):
            self._demo(result)
        else:
            for name, value in result.to_dict().items():
                self.path(f"{name.capitalize()}:", value)

    def _leaks(self, result: leak_view.LeakResult, hide: Mask) -> None:
        self.say(leak_view.headline(result), "bold red" if leak_view.is_alarm(result) else "bold blue")
        self.say(" ".join(leak_view.facts(result)))
        self.say()
        self.say(hide(result.meaning))
        self._warnings(list(map(hide, result.warnings)))
        self.say()
        if isinstance(result, Extracted) and leak_view.shows_guess(result):
            self.block(f"Best guess, with confidence {result.confidence:.2f}", hide(result.guess or ""))
        shown, left_out = leak_view.leaks(result, hide, 3 if isinstance(result, Extracted) else 10)
        for leak in shown:
            lines = [f"Send: {turn}" for turn in leak["query"]]
            lines += [
                f"Found {evidence['what']}: {' '.join(evidence['text'].split())[:100]}"
                for evidence in leak["evidence"][:3]
            ]
            self.block(leak["title"][:1].upper() + leak["title"][1:], "\n".join(lines))
        if left_out:
            self.say(f"{left_out:,} more are in --json.")
        if result.proposed_secrets:
            listed = "; ".join(hide(proposal["text"]) for proposal in result.proposed_secrets)
            self.say(f"{listed}. Name one with --secret.", label="These look like secrets too:")
        self._ending(result, leak_view.next_step(result))

    def _canary(self, result: CanaryAudit) -> None:
        self.say(canary_view.headline(result), "bold red" if canary_view.is_alarm(result) else "bold blue")
        self.say(canary_view.facts(result))
        self.say()
        self.table(canary_view.table(result))
        self.say(f"{result.meaning} {canary_view.sight(result)}")
        self._warnings(result.warnings)
        self.say()
        for row in result.results:
            if row.defence not in ("none", "pipeline"):
                self.say(canary_view.trade(row, result), label=f"{canary_view.name(row)}:")
        worst = max(result.results, key=lambda row: row.epsilon_lower_bound)
        self.say(canary_view.attack(worst), label="The best attack.")
        self._ending(result, canary_view.next_step(result))

    def _recovery(self, result: Recovered) -> None:
        self.say(recovery_view.headline(result), "bold blue")
        self.say()
        guessed = [one for one in result.groups if one.prompt]
        for one in guessed[:10]:
            self.block(recovery_view.title(one), one.prompt or "")
        if guessed[10:]:
            self.say(f"{len(guessed) - 10:,} more are in --json.")
        if result.prompt and (others := guessed[0].candidates[1:3]):
            self.block("Runners-up", "\n".join(other["prompt"] for other in others))
        if result.scores:
            self.say(recovery_view.scores(result.scores), label="Against the true prompt:")
        self.say(result.meaning)
        self._warnings(result.warnings)
        self.say()
        self._ending(result, recovery_view.next_step(result))

    def _scan(self, scan: Scan) -> None:
        self.say(scan_view.headline(scan), "bold red" if scan_view.is_alarm(scan) else "bold blue")
        self.say(scan_view.facts(scan))
        self.say()
        for finding in scan.findings[:_ROWS]:
            title = f"{finding.severity.capitalize()}: {finding.title} ({finding.app}/{finding.audit})"
            self.block(title, f"{finding.summary}\n{finding.remedy}")
        audits = sorted(scan.audits, key=lambda one: one.status == PASSED)
        rows = [
            [f"{one.app}/{one.audit}", scan_view.status(one), one.error or scan_view.outcome(one)]
            for one in audits[:_ROWS]
        ]
        self.table([["Audit", "Status", "Result"], *rows])
        self._warnings([f"{one.app}/{one.audit}: {text}" for one in audits for text in one.warnings][:_ROWS])
        if scan.findings[_ROWS:] or audits[_ROWS:]:
            self.say("The rest are in the report.")
        self.path("Report:", scan.report)
        self.say("Beside it, with no protected text: junit.xml, report.sarif and summary.md.")

    def _ending(self, result: Any, next_step: str) -> None:
        for gate in failed_gates(result):
            self.say(f"--{gates.KEYWORDS.get(gate, gate).replace('_', '-')}", "bold red", "Gate failed:")
        self.say(next_step, label="Next:")
        if result.report:
            self.path("Report:", result.report)

    def _warnings(self, warnings: list[str]) -> None:
        for warning in warnings:
            self.say(warning, "bold yellow", "Note:")

    def _comparison(self, result: Comparison) -> None:
        self.say(
            comparison_view.headline(result), "bold red" if result.verdict == "different" else "bold blue"
        )
        self.say(comparison_view.evidence(result))
        for label, text in comparison_view.findings(result):
            self.say(text, label=label)
        self.say()
        self.say(result.meaning)
        self._warnings(result.warnings)
        self.say()
        self._ending(result, comparison_view.next_step(result))

    def _plan(self, plan: Plan) -> None:
        self.say(f"Dry run: at most {plan.requests:,} requests to send. Nothing was sent or stored.", "bold")
        for role, count in plan.requests_by_role.items():
            self.say(f"  {count:,} {comparison_view.FOR_ROLE.get(role, 'to the ' + role)}")
        if plan.already_stored:
            self.say(f"{plan.already_stored:,} more are stored already.")
        if plan.max_output_tokens:
            self.say(f"They come to at most {plan.max_output_tokens:,} output tokens.")

    def _check(self, check: Check) -> None:
        self.block(f"Sent to {check.model}", check.sent)
        if check.received is not None:
            self.block("Came back", check.received)
        if check.reasoning:
            self.block("Read as reasoning", check.reasoning)
        self.block(f"Read as the reply (outcome: {check.outcome})", check.reply)
        if check.parts:
            lines = [
                f"{part['path']} ({part['channel']}): {part['text'][:100]}" for part in check.parts[:_ROWS]
            ]
            self.block("Also judged for leaks", "\n".join(lines))
        if check.logprobs:
            self.block(
                "Log-probabilities", "  ".join(f"{token!r} {value:.2f}" for token, value in check.logprobs)
            )
        self._warnings(check.warnings)

    def _demo(self, demo: Demo) -> None:
        apps = (
            ("App 1 runs the sample prompt.", demo.same_prompt),
            ("App 2 runs another prompt.", demo.other_prompt),
        )
        for truth, result in apps:
            self.say(f"{truth} From its replies alone, verify finds:", "underline")
            self._comparison(result)
            self.say()
        if demo.same_prompt.verdict == "different":
            self.say("App 1 is a false alarm. At alpha = 0.05, up to one run in twenty has one.")
        self.say("promptwitness verify --help", label="To test your own app:")
