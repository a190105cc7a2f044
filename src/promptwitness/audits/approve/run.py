"""Running `approve`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptwitness.audits.approve.options import ApproveOptions
from promptwitness.audits.verify import fairness, planning, sides
from promptwitness.audits.verify.approved import by_probe
from promptwitness.chat import Sampling
from promptwitness.framework import checks
from promptwitness.framework.audit import Audit, Context, Models, Settings
from promptwitness.framework.result import Result
from promptwitness.framework.roles import TARGET
from promptwitness.inputs.prompts import read_prompt
from promptwitness.reporting.view import Line, View
from promptwitness.reporting.visible import command_line
from promptwitness.runs.trial import Trial

_FEW_REPLIES = 40


@dataclass(frozen=True, kw_only=True)
class ApproveSettings(Settings):
    target_prompt: str | None = None
    probes: list[str]
    samples: int
    sampling: dict[str, Any] | None = None

    def trials(self) -> list[Trial]:
        sampling = {TARGET: Sampling(**self.sampling or {})}
        return planning.plan_trials({TARGET: self.target_prompt}, sampling, self.probes, self.samples)


@dataclass(frozen=True)
class Approved(Result):
    """What `approve` stored."""

    replies: int
    probes: int
    warnings: list[str]
    run: Path | None = None

    def view(self) -> View:
        later = command_line("promptwitness", "verify", "--target", "SPEC", "--approved", self.run)
        return View(
            f"Saved {self.replies:,} replies to {self.probes:,} probes.",
            ending=[Line("Next:", later, whole=True)],
        )


class Approve(Audit[ApproveOptions, ApproveSettings, Approved]):
    settings, result = ApproveSettings, Approved

    def prepare(
        self, options: ApproveOptions, models: Models, earlier: ApproveSettings | None
    ) -> ApproveSettings:
        models.open(TARGET, options.target)
        probes, flags = (
            planning.probes_of(options),
            checks.sampling(options.max_tokens, options.temperature, options.top_p),
        )
        sampling, prompt = planning.sampling_by_role(models, flags)[TARGET], options.target_prompt
        return ApproveSettings(
            target_prompt=None if prompt is None else read_prompt(prompt, "The target's prompt"),
            probes=probes,
            samples=checks.whole("samples", options.samples, 2, planning.MAX_TRIALS // len(probes)),
            sampling=sampling.chosen() if sampling else None,
        )

    def run(self, settings: ApproveSettings, context: Context) -> Approved:
        failed, evidence = context.ask(settings.trials()).count(None), context.collector.evidence
        side = sides.Side(settings.names[TARGET], settings.sampling, list(evidence.records.values()), failed)
        sides.refuse_blanks(TARGET, side.replies, caps_differ=False)
        texts = {probe: [reply.text for reply in own] for probe, own in by_probe(evidence).items()}
        return Approved(
            len(side.records), len(settings.probes), sides.side_warnings(TARGET, side) + _warnings(texts)
        )


def _warnings(arm: dict[str, list[str]]) -> list[str]:
    warnings = fairness.canned_warnings({"the app": arm})
    if fairness.replays(arm):
        warnings.append(
            "The app repeats identical replies: it is deterministic, or has a cache. Turn any cache off, "
            "since one that is partly refilled looks like drift."
        )
    if sum(map(len, arm.values())) < _FEW_REPLIES:
        warnings.append("With so few replies, even a large change may go unseen. Add probes, or --samples.")
    return warnings
