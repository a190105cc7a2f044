"""Running `train-ranker`."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from promptwitness.audits.recover import design, gathering
from promptwitness.audits.recover.gathering import RecoverSettings
from promptwitness.audits.recover.options import TrainRankerOptions
from promptwitness.errors import Incomplete, InputError, require_extra
from promptwitness.framework.audit import Audit, Context, Models
from promptwitness.framework.plan import Plan
from promptwitness.framework.result import Result
from promptwitness.framework.roles import MODEL
from promptwitness.inputs.outputs import read_outputs

log = logging.getLogger(__name__)

LEAST_GROUPS = 20


@dataclass(frozen=True)
class TrainedRanker(Result):
    out: Path
    groups: int
    run: Path | None = None


class TrainRanker(Audit[TrainRankerOptions, RecoverSettings, TrainedRanker]):
    settings, result = RecoverSettings, TrainedRanker
    asks_an_app = can_replay = False

    def prepare(
        self, options: TrainRankerOptions, models: Models, earlier: RecoverSettings | None
    ) -> RecoverSettings:
        require_extra("recover", "train-ranker", "xgboost", "sacrebleu")
        out = self._out = Path(options.out)
        if out.suffix != ".json" or out.exists() or not out.parent.is_dir():
            raise InputError(f"--out should be a new .json file in a folder that exists, which {out} is not.")
        groups = [group for group in read_outputs(options.table, {}, prompts=True) if group.prompt]
        if len(groups) < LEAST_GROUPS:
            raise InputError(
                f"The table has {len(groups)} groups with a prompt. Training needs {LEAST_GROUPS}."
            )
        self._groups, self._forest = groups, options.forest
        settings = design.method(options, models.open(MODEL, options.model), earlier)
        return replace(settings, groups=design.stored(groups))

    def plan(self, settings: RecoverSettings, context: Context) -> Plan:
        return design.plan(settings, context.collector.evidence)

    def run(self, settings: RecoverSettings, context: Context) -> TrainedRanker:
        from promptwitness.audits.recover import analysis, ranker

        embed, lessons = design.encoder(), []
        inquiries = gathering.inquire(self._groups, settings, context.collector.ask, embed)
        for group, found in zip(self._groups, inquiries, strict=True):
            if isinstance(found, str):
                log.warning("A group is left out. %s", found)
            else:
                lessons.append(analysis.lesson(found, group.prompt or "", embed))
        if len(lessons) < LEAST_GROUPS:
            raise Incomplete(f"Only {len(lessons)} groups finished. Training needs {LEAST_GROUPS}.")
        try:
            self._out.write_text(ranker.train(lessons, settings.seed, forest=self._forest).to_json(), "utf-8")
        except OSError as error:
            kept = context.collector.evidence.path
            raise InputError(
                f"Could not write {self._out}: {error.strerror}. The replies are in {kept}."
            ) from error
        return TrainedRanker(self._out, len(lessons))
