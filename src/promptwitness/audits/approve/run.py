"""`promptwitness.approve`: an app's replies, saved for later drift checks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from promptwitness.audits.verify import fairness, planning, sides
from promptwitness.audits.verify.result import Approved
from promptwitness.chat import Ability, Model, Reply, Sampling
from promptwitness.errors import InputError
from promptwitness.framework import checks
from promptwitness.framework.plan import Plan, plan_for
from promptwitness.framework.roles import REFERENCE, TARGET
from promptwitness.framework.runner import Run
from promptwitness.inputs.prompts import read_prompt
from promptwitness.inputs.replies import Probes, read_probes
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Record
from promptwitness.runs.folder import RESULT, RunFolder
from promptwitness.runs.settling import AskRound
from promptwitness.runs.trial import Trial, digest
from promptwitness.targets.base import Backend
from promptwitness.targets.opening import ModelSpec, open_model

SAMPLES = 10
_FEW_REPLIES = 40


def approve(
    *,
    target: ModelSpec,
    target_prompt: str | Path | None = None,
    probes: Probes | None = None,
    probe_column: str | None = None,
    samples: int | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    seed: int = 0,
    run: checks.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> Approved | Plan:
    """Save the replies of an app that you have approved. `verify(approved=run)` tests against them later."""
    limits = checks.limits(max_requests, concurrency, retries, timeout, ray, max_tokens)
    models = {TARGET: open_model(target, limits)}
    questions = planning.built_in_probes() if probes is None else read_probes(probes, probe_column)
    most = planning.MAX_TRIALS // len(questions)
    sampling = planning.sampling_by_role(models, checks.sampling(max_tokens, temperature, top_p))
    settings = sampling[TARGET]
    inputs: dict[str, Any] = {
        "names": {TARGET: models[TARGET].name},
        TARGET: dict(models[TARGET].identity),
        "target_prompt": None if target_prompt is None else read_prompt(target_prompt, "The target's prompt"),
        "probes": questions,
        "samples": checks.whole("samples", SAMPLES if samples is None else samples, 2, most),
        "sampling": settings and settings.chosen(),
        "seed": checks.whole("seed", seed, 0),
    }
    trials = planning.plan_trials({TARGET: inputs["target_prompt"]}, sampling, questions, inputs["samples"])
    ready = Run("approve", checks.folder(run), inputs, models, limits)
    if dry_run:
        return plan_for(trials, ready.peek())
    with ready.start() as (folder, collector):
        failed = collector.collect(trials).count(None)
        side = sides.Side(models[TARGET].name, inputs["sampling"], list(folder.records.values()), failed)
        sides.refuse_blanks(TARGET, side.replies, caps_differ=False)
        warnings = sides.side_warnings(TARGET, side)
        warnings += _warnings({probe: [r.text for r in own] for probe, own in _by_probe(folder).items()})
        result = Approved(len(side.records), len(questions), warnings, folder.path)
        folder.write_result(result.to_dict())
        return result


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


def _by_probe(folder: RunFolder) -> dict[str, list[Reply]]:
    found: dict[str, list[Reply]] = {}
    for record in sorted(folder.records.values(), key=lambda record: record.sample):
        found.setdefault(record.turns[0], []).append(record.reply)
    return found


class ApprovedReplies(Backend):
    """Stands where a reference would. Its replies are copied into the run, so it is never called."""

    def __init__(self, path: Path) -> None:
        folder = RunFolder(path)
        if folder.manifest["audit"] != "approve" or not isinstance(result := folder.read_json(RESULT), dict):
            raise InputError(
                f"{path} is not a finished run of `approve`. Make one with `promptwitness approve`."
            )
        self._saved, self._replies = folder.manifest["inputs"], _by_probe(folder)
        is_whole = self._saved.keys() >= {"names", "probes", "sampling"} and folder.records
        if not is_whole or len(folder.records) != result.get("replies"):
            raise InputError(f"{path} no longer holds what `approve` saved. Restore it, or approve afresh.")
        self.name = f"{self._saved['names'][TARGET]}, approved on {folder.manifest['created'][:10]}"
        self.began = folder.began
        self.identity = {"approved": digest({p: [r.text for r in own] for p, own in self._replies.items()})}
        self.sampling = Sampling(**self._saved["sampling"] or {})
        # Every probe gets one count. Where some calls failed, it is the one that keeps the most replies.
        counts = sorted(map(len, self._replies.values()), reverse=True)
        self.samples = max(enumerate(counts, 1), key=lambda pair: pair[0] * pair[1])[1]

    def inputs(self, given: Mapping[str, Any], target: Model) -> dict[str, Any]:
        """The probes and settings are those that the replies were saved with."""
        fixed = ("probes", "max_tokens", "temperature", "top_p", "reference_samples")
        if changed := [name for name in fixed if given[name] is not None]:
            raise InputError(
                f"--{changed[0].replace('_', '-')} was fixed by `approve`, and can't be given again."
            )
        saved = self._saved["sampling"]
        settings = (
            target.sampling.over(self.sampling).chosen() if Ability.SAMPLING in target.abilities else None
        )
        probes = [
            probe for probe in self._saved["probes"] if len(self._replies.get(probe, ())) >= self.samples
        ]
        return {"approved": True, "probes": probes, "sampling": {TARGET: settings, REFERENCE: saved}}

    def answering(self, collector: Collector, ask: AskRound) -> AskRound:
        collector.evidence.began = self.began  # A local target's template then reads the same date.

        def with_ours(trials: Sequence[Trial], failed_share: float, /) -> list[Reply | None]:
            # The target goes first, so that a folder with a wrong address in it holds no reply yet.
            ask([trial for trial in trials if trial.role != REFERENCE], failed_share)
            for key, trial in collector.missing([trial for trial in trials if trial.role == REFERENCE]):
                reply = self._replies[trial.turns[0]][trial.sample]
                collector.evidence.add(key, Record(REFERENCE, trial.sample, trial.turns, reply))
            return ask(trials, failed_share)

        return with_ours
