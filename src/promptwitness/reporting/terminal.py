"""Results as terminal text. Everything is printed as plain Text, so markup in it is never read."""

from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from promptwitness.audits.check import Check
from promptwitness.audits.demo import Demo
from promptwitness.audits.plan import Plan
from promptwitness.audits.verify.result import Comparison
from promptwitness.reporting import wording
from promptwitness.reporting.visible import visible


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

    def path(self, label: str, path: Any) -> None:
        self._console.print(Text.assemble((f"{label} ", "bold"), visible(str(path))), soft_wrap=True)

    def show(self, result: Any) -> None:
        {Comparison: self._comparison, Plan: self._plan, Check: self._check, Demo: self._demo}[type(result)](
            result
        )  # type: ignore[operator]

    def _warnings(self, warnings: list[str]) -> None:
        for warning in warnings:
            self.say(warning, "bold yellow", "Note:")

    def _comparison(self, result: Comparison) -> None:
        self.say(wording.headline(result), "bold red" if result.verdict == "different" else "bold blue")
        self.say(wording.evidence(result))
        self.say()
        self.say(result.meaning)
        self._warnings(result.warnings)
        self.say()
        if result.failed_gates:
            self.say("--fail-if-different", "bold red", "Gate failed:")
        self.say(wording.next_step(result), label="Next:")
        if result.report:
            self.path("Report:", result.report)

    def _plan(self, plan: Plan) -> None:
        self.say(f"Dry run: {plan.requests:,} requests to send. Nothing was sent or stored.", "bold")
        for role, count in plan.requests_by_role.items():
            self.say(f"  {count:,} to the {role}")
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
