"""`promptwitness.compare`."""

from pathlib import Path

from promptwitness.api import options
from promptwitness.api.comparisons import Test, store
from promptwitness.audits.plan import Plan
from promptwitness.audits.verify.analysis import TABLES, analyse_tables
from promptwitness.audits.verify.difference import pool, require_enough
from promptwitness.audits.verify.result import Comparison
from promptwitness.chat import Reply
from promptwitness.inputs.replies import Replies, read_replies
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence, Record
from promptwitness.runs.folder import peek_run, start_run
from promptwitness.runs.trial import digest


def compare(
    a: Replies,
    b: Replies,
    *,
    method: str | None = None,
    encoder: str | Path | None = None,
    alpha: float | None = None,
    fail_if_different: bool = False,
    probe_column: str | None = None,
    reply_column: str | None = None,
    seed: int = 0,
    run: options.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    dry_run: bool = False,
) -> Comparison | Plan:
    """Test whether two sets of replies differ. Each is `{probe: [reply, ...]}`, or the Path of a table.

    Nothing is written unless `run` names a folder, which then gets the replies and the report.
    """
    limits = options.limits(max_requests, concurrency, retries, timeout)
    test = Test.of(method, encoder, alpha, fail_if_different, seed, limits)
    sources = dict(zip(TABLES, (a, b), strict=True))
    arms = {role: read_replies(source, role, probe_column, reply_column) for role, source in sources.items()}
    pooled = pool(*arms.values())
    require_enough(pooled.design.counts, test.inputs["alpha"])
    names = {role: source.name if isinstance(source, Path) else role for role, source in sources.items()}
    inputs = {
        "names": names | {"encoder": test.encoder_name},
        **{
            role: {"replies": sum(map(len, arm.values())), "digest": digest(arm)}
            for role, arm in arms.items()
        },
        **test.inputs,
    }

    def collector(evidence: Evidence) -> Collector:
        return Collector(test.hosted, evidence, seed=test.inputs["seed"], limits=limits)

    path = options.folder(run)
    if dry_run:
        return test.plan(len(set(pooled.texts)), collector(peek_run(path, "compare", inputs)))
    if path is None:
        return analyse_tables(inputs, arms, test.encoder(collector(Evidence())))[0]
    with start_run(path, "compare", inputs) as folder:
        embed = test.encoder(collector(folder))
        for role, arm in arms.items():
            for probe, texts in arm.items():
                for sample, text in enumerate(texts):
                    if (key := digest([role, probe, sample])) not in folder.records:
                        folder.add(key, Record(role, sample, (probe,), Reply(text)))
        return store(folder, *analyse_tables(inputs, arms, embed))
