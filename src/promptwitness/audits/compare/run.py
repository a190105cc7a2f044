"""Running `compare`."""

from dataclasses import replace
from pathlib import Path

from promptwitness.audits.compare.options import CompareOptions
from promptwitness.audits.verify import comparisons
from promptwitness.audits.verify.analysis import TABLES, analyse_tables
from promptwitness.audits.verify.difference import PAPER, pool, require_enough
from promptwitness.audits.verify.fairness import Arms
from promptwitness.audits.verify.result import Comparison
from promptwitness.audits.verify.setup import VerifySettings
from promptwitness.chat import Ability, Reply
from promptwitness.errors import Incomplete, InputError
from promptwitness.framework.audit import Context, Models
from promptwitness.framework.plan import Plan
from promptwitness.framework.roles import REFERENCE
from promptwitness.inputs.prompts import read_prompt
from promptwitness.inputs.replies import read_replies
from promptwitness.runs.evidence import Evidence, Record
from promptwitness.runs.folder import RunFolder
from promptwitness.runs.settling import settling
from promptwitness.runs.trial import digest


class Compare(comparisons.ComparingAudit[CompareOptions]):
    asks_an_app = False
    _tables: Arms | None = None

    def prepare(
        self, options: CompareOptions, models: Models, earlier: VerifySettings | None
    ) -> VerifySettings:
        settings = comparisons.test_settings(options, models)
        sources = dict(zip(TABLES, (options.a, options.b), strict=True))
        self._tables = {
            role: read_replies(source, role, options.probe_column, options.reply_column)
            for role, source in sources.items()
        }
        self._pooled = pool(*self._tables.values())
        require_enough(self._pooled.design.counts, settings.alpha)
        if (options.prompt is None) != (options.reference is None):
            raise InputError(
                "--prompt and --reference go together: a local model reads the replies under the prompt."
            )
        if options.reference is not None:
            abilities = models.open(REFERENCE, options.reference).abilities
            if Ability.GRADIENTS not in abilities or settings.method == PAPER:
                raise InputError(
                    "compare's --reference gives gradients, so it needs a local: model and the default "
                    "method."
                )
        return replace(
            settings,
            prompt=None if options.prompt is None else read_prompt(options.prompt),
            names=settings.names
            | {role: one.name if isinstance(one, Path) else role for role, one in sources.items()},
            models={
                role: {"replies": sum(map(len, table.values())), "digest": digest(table)}
                for role, table in self._tables.items()
            },
        )

    def needs_a_folder(self, options: CompareOptions) -> bool:
        return options.run is not None

    def plan(self, settings: VerifySettings, context: Context) -> Plan:
        return comparisons.encoder_plan(len(set(self._pooled.texts)), context)

    def run(self, settings: VerifySettings, context: Context) -> Comparison:
        setup = comparisons.setup_for(settings, context, settling(context.collector))
        if self._tables and context.folder:
            _keep(self._tables, context.folder)
        tables = self._tables or _kept(settings, context.collector.evidence)
        return comparisons.with_figures(settings, context, *analyse_tables(setup, tables))


def _keep(tables: Arms, folder: RunFolder) -> None:
    for role, table in tables.items():
        for probe, texts in table.items():
            for sample, text in enumerate(texts):
                if (key := digest([role, probe, sample])) not in folder.records:
                    folder.add(key, Record(role, sample, (probe,), Reply(text)))


def _kept(settings: VerifySettings, evidence: Evidence) -> Arms:
    tables: Arms = {role: {} for role in TABLES}
    for record in evidence.records.values():
        if record.role in tables:
            tables[record.role].setdefault(record.turns[0], []).append(record.reply.text)
    if any(sum(map(len, own.values())) < settings.models[role]["replies"] for role, own in tables.items()):
        raise Incomplete("Not all of the tables' replies were stored.", evidence.path)
    return tables
