"""`promptwitness.train_ranker`."""

import logging
from dataclasses import dataclass
from pathlib import Path

from promptwitness.audits.recover import design as recovery_inputs
from promptwitness.audits.recover import gathering
from promptwitness.errors import Incomplete, InputError, require_extra
from promptwitness.framework import checks
from promptwitness.framework.plan import Plan
from promptwitness.framework.result import Result
from promptwitness.framework.roles import MODEL
from promptwitness.framework.runner import Run
from promptwitness.inputs.outputs import Outputs, read_outputs
from promptwitness.runs.folder import started_with
from promptwitness.targets.opening import ModelSpec, open_model

log = logging.getLogger(__name__)

LEAST_GROUPS = 20


@dataclass(frozen=True)
class TrainedRanker(Result):
    out: Path
    groups: int
    run: Path


def train_ranker(
    table: Outputs,
    *,
    model: ModelSpec,
    out: checks.Folder,
    task: str | None = None,
    forest: bool = False,
    drafts: int | None = None,
    shortlist: int | None = None,
    rounds: int | None = None,
    seed: int = 0,
    run: checks.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> TrainedRanker | Plan:
    """Train a ranker for `recover`, on a table of outputs that also has each one's `prompt`."""
    require_extra("recover", "train-ranker", "xgboost", "sacrebleu")
    from promptwitness.audits.recover import analysis, ranker

    out, limits = Path(out), checks.limits(max_requests, concurrency, retries, timeout, ray)
    if out.suffix != ".json" or out.exists() or not out.parent.is_dir():
        raise InputError(f"--out should be a new .json file in a folder that exists, which {out} is not.")
    groups = [group for group in read_outputs(table, {}, prompts=True) if group.prompt]
    if len(groups) < LEAST_GROUPS:
        raise InputError(f"The table has {len(groups)} groups with a prompt. Training needs {LEAST_GROUPS}.")
    models = {MODEL: open_model(model, limits)}
    inputs = recovery_inputs.method(models, task, drafts, rounds, None, seed, shortlist)
    inputs = recovery_inputs.as_started(inputs, started_with(checks.folder(run), "train-ranker"), drafts)
    inputs["groups"] = recovery_inputs.stored(groups)
    ready = Run("train-ranker", checks.folder(run), inputs, models, limits)
    if dry_run:
        return recovery_inputs.plan(inputs, ready.peek().evidence)
    embed, lessons = recovery_inputs.encoder(), []
    with ready.start() as (folder, collector):
        for group, found in zip(groups, gathering.inquire(groups, inputs, collector.ask, embed), strict=True):
            if isinstance(found, str):
                log.warning("A group is left out. %s", found)
            else:
                lessons.append(analysis.lesson(found, group.prompt or "", embed))
        if len(lessons) < LEAST_GROUPS:
            raise Incomplete(f"Only {len(lessons)} groups finished. Training needs {LEAST_GROUPS}.")
    try:
        out.write_text(ranker.train(lessons, seed, forest=forest).to_json(), encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"Could not write {out}: {error.strerror}. The replies are in {folder.path}."
        ) from error
    return TrainedRanker(out, len(lessons), folder.path)
