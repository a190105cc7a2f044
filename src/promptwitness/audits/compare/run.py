"""`promptwitness.compare`."""

from pathlib import Path
from typing import Any

from promptwitness.audits.verify.analysis import TABLES, analyse_tables
from promptwitness.audits.verify.comparisons import Test, map_name, setup_for, store
from promptwitness.audits.verify.difference import PAPER, pool, require_enough
from promptwitness.audits.verify.planning import with_further_roles
from promptwitness.audits.verify.result import Comparison
from promptwitness.audits.verify.setup import Setup
from promptwitness.chat import Ability, Model, Reply
from promptwitness.errors import InputError
from promptwitness.framework import checks, reruns
from promptwitness.framework.plan import Plan
from promptwitness.framework.roles import REFERENCE
from promptwitness.framework.runner import Run
from promptwitness.inputs.prompts import read_prompt
from promptwitness.inputs.replies import Replies, read_replies
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence, Record
from promptwitness.runs.policy import Limits
from promptwitness.runs.settling import settling
from promptwitness.runs.trial import digest
from promptwitness.targets.opening import ModelSpec, open_model


@reruns.retiring_stale_reports
def compare(
    a: Replies,
    b: Replies,
    *,
    prompt: str | Path | None = None,
    reference: ModelSpec | None = None,
    method: str | None = None,
    encoder: str | Path | None = None,
    alpha: float | None = None,
    fail_if_different: bool = False,
    map: str | None = None,
    probe_column: str | None = None,
    reply_column: str | None = None,
    seed: int = 0,
    run: checks.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    retries: int | None = None,
    timeout: float | None = None,
    ray: str | None = None,
    dry_run: bool = False,
) -> Comparison | Plan:
    """Test whether two sets of replies differ. Each is `{probe: [reply, ...]}`, or the Path of a table.

    With the `prompt` behind either set and a local `reference`, it sees far smaller edits, and names them.
    Nothing is written unless `run` names a folder, which then gets the replies and the report.
    """
    limits = checks.limits(max_requests, concurrency, retries, timeout, ray)
    test = Test.of(method, encoder, alpha, fail_if_different, seed, limits)
    sources = dict(zip(TABLES, (a, b), strict=True))
    arms = {role: read_replies(source, role, probe_column, reply_column) for role, source in sources.items()}
    pooled = pool(*arms.values())
    require_enough(pooled.design.counts, test.inputs["alpha"])
    names = {role: source.name if isinstance(source, Path) else role for role, source in sources.items()}
    inputs: dict[str, Any] = {
        "names": names | {"encoder": test.encoder_name} | map_name(map),
        **{
            role: {"replies": sum(len(own) for own in arm.values()), "digest": digest(arm)}
            for role, arm in arms.items()
        },
        **test.inputs,
    }
    models = _reference(prompt, reference, test.inputs["method"], limits)
    if prompt is not None:
        inputs["names"][REFERENCE] = models[REFERENCE].name
        inputs |= {REFERENCE: dict(models[REFERENCE].identity), "prompt": read_prompt(prompt)}

    ready = Run("compare", checks.folder(run), inputs, test.hosted | models, limits)

    def setup(collector: Collector) -> Setup:
        return setup_for(inputs, settling(collector), test.encoder(collector))

    if dry_run:
        return test.plan(len(set(pooled.texts)), ready.peek())
    if run is None:
        return analyse_tables(setup(ready.collector(Evidence())), arms)[0]
    with ready.start() as (folder, collector):
        own = setup(collector)
        for role, arm in arms.items():
            for probe, texts in arm.items():
                for sample, text in enumerate(texts):
                    if (key := digest([role, probe, sample])) not in folder.records:
                        folder.add(key, Record(role, sample, (probe,), Reply(text)))
        return store(folder, inputs, *analyse_tables(own, arms))


def _reference(
    prompt: str | Path | None, spec: ModelSpec | None, method: str, limits: Limits
) -> dict[str, Model]:
    if (prompt is None) != (spec is None):
        raise InputError(
            "--prompt and --reference go together: a local model reads the replies under the prompt."
        )
    if spec is None:
        return {}
    model = open_model(spec, limits)
    if Ability.GRADIENTS not in model.abilities or method == PAPER:
        raise InputError(
            "compare's --reference gives gradients, so it needs a local: model and the default method."
        )
    return with_further_roles({REFERENCE: model})
