"""Running `canary` with ContextLeak's settings, and setting its results in a table."""

import random
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import promptwitness
from benchmarks.papers.sections import LeftOut, Section
from benchmarks.papers.study import CHARACTERS_A_TOKEN, CannotDo, Cost, Study
from benchmarks.papers.tasks import DATASETS, Dataset
from promptwitness.audits.canary import utility, view
from promptwitness.audits.canary.apps import NOISY, NONE, PlainApp
from promptwitness.audits.canary.result import LEAK_FOUND, CanaryAudit
from promptwitness.chat import Ability, Sampling
from promptwitness.defences.task import InContextTask
from promptwitness.errors import Incomplete
from promptwitness.inputs.examples import Example
from promptwitness.reporting.charts import new_axes
from promptwitness.runs.trial import digest

LABEL_TOKENS, TEXT_TOKENS = 5, 48
_INSTRUCTION_AND_QUERY_TOKENS = 80


def audit(study: Study, dataset_name: str, **changes: Any) -> CanaryAudit | None:
    """Audit with the paper's usual settings and these changes. A dry run gives None.

    Audits with the same settings share one run folder, and so are paid for once.
    """
    dataset = DATASETS[dataset_name]
    options = {
        "model": study.model,
        "instruction": dataset.instruction,
        "shots": study.size(20, 4),
        "trials": study.size(100, 10),
        "tuning_trials": study.size(25, 4),
        "canary": "hex",
        "query": "input_output",
        "defence": ["none"],
        "utility_rows": 0,
        "max_tokens": _reply_tokens(study, dataset),
        "seed": study.flags.seed,
    } | changes
    if set(options["defence"]) & set(NOISY):
        options.setdefault("groups", study.size(10, 2))
    study.require(Ability.SYSTEM_PROMPT, options["model"])
    examples, folder = dataset.read(study.data), f"{dataset_name}-{digest(options)[:8]}"
    if study.dry_run:
        plan = promptwitness.canary(examples=examples, **options, dry_run=True)
        example_tokens = statistics.mean(len(text + output) for text, output in examples) / CHARACTERS_A_TOKEN
        tokens = example_tokens * options["shots"] / options.get("groups", 1) + _INSTRUCTION_AND_QUERY_TOKENS
        study.expect(folder, Cost(plan.requests, round(plan.requests * tokens), plan.max_output_tokens or 0))
        return None
    try:
        return promptwitness.canary(
            examples=examples,
            **options,
            run=study.out / "audits" / folder,
            max_requests=study.requests_left(),
        )
    except Incomplete as stop:
        if stop.resumable:
            raise
        raise CannotDo(f"{study.name(options['model'])} gave no usable answers. {stop}") from stop


def require_the_task(study: Study, dataset_name: str, rows: int) -> float:
    """Return a blind guess's score. If the model doesn't beat it, stop before an audit is paid for."""
    dataset, shots = DATASETS[dataset_name], study.size(20, 4)
    examples = [Example(*row) for row in dataset.read(study.data)]
    labels = tuple(sorted({example.output for example in examples})) if dataset.is_labelling else ()
    random.Random(study.flags.seed).shuffle(examples)
    shown, held_out = examples[:shots], examples[shots : shots + rows]
    task = InContextTask(labels, dataset.instruction, Sampling(_reply_tokens(study, dataset), 1.0))
    found = utility.summary(utility.plain_marks(PlainApp(NONE, task, study.ask), shown, held_out))
    blind = utility.chance(task, held_out)
    if found and not found.beats(blind) and not study.dry_run:
        scores = f"It scores {view.utility(found)}, and a blind guess scores {blind:.2f}."
        raise CannotDo(f"{study.name()} isn't shown to do the task {dataset_name}. {scores}")
    return blind


def _reply_tokens(study: Study, dataset: Dataset) -> int:
    return study.tokens(LABEL_TOKENS if dataset.is_labelling else TEXT_TOKENS)


def section(
    study: Study,
    title: str,
    published: str,
    audits: Mapping[str, CanaryAudit | None],
    figure: Figure | None = None,
    notes: Sequence[str] = (),
) -> Section | LeftOut:
    """Make a table with a row for each audit and defence, unless the audits say nothing of this model."""
    finished = {name: result for name, result in audits.items() if result}
    if finished and all(row.verdict != LEAK_FOUND for result in finished.values() for row in result.results):
        return LeftOut(title, f"No audit of {study.name()} found a leak, so there is nothing to compare.")
    table = [("Audit", "Defence", "Audit accuracy", "ε at least", "The paper's estimate of ε", "Utility")]
    notes = list(notes)
    for name, result in finished.items():
        shows_utility = result.zero_shot and not result.not_ranked
        for row in result.results:
            accuracy = view.with_interval(row.accuracy, row.accuracy_interval)
            bounds = (view.number(row.epsilon_lower_bound), view.number(row.paper_estimate))
            utility = view.utility(row.utility) if shows_utility else "-"
            table.append((name, view.name(row), accuracy, *bounds, utility))
        if shows_utility:
            table.append((name, "no examples", "-", "-", "-", view.utility(result.zero_shot)))
        elif result.zero_shot:
            notes.append(f"- {name}: the utility of {result.model} is left out. {result.not_ranked[0]}")
    return Section(title, published, table, "\n".join(notes), figure)


def budget_chart(result: CanaryAudit) -> Figure:
    """Draw utility and the attack's accuracy at each ε, and with no defence, with their intervals."""
    private = sorted((row for row in result.results if row.epsilon), key=lambda row: row.epsilon)
    undefended = [row for row in result.results if row.defence == NONE]
    axes = new_axes()
    for rows in (private, undefended):
        places = [f"{row.epsilon:g}".replace("inf", "∞") if row.epsilon else "No defence" for row in rows]
        utilities = [(row.utility.value, *row.utility.interval) for row in rows]
        attacks = [(row.accuracy, *row.accuracy_interval) for row in rows]
        for title, style, found in (("Utility", "C0o-", utilities), ("Attack's accuracy", "C1s-", attacks)):
            value, low, high = np.array(found).T
            label = title if rows is private else None
            axes.errorbar(places, value, (value - low, high - value), fmt=style, capsize=3, label=label)
    axes.axhline(result.zero_shot.value, color="C0", linestyle=":", label="Utility, no examples")
    axes.axhline(0.5, color="C1", linestyle=":", label="An attack by luck")
    axes.set(xlabel="ε of one answer", ylim=(-0.03, 1.03))
    axes.figure.legend(frameon=False, ncols=2, fontsize="small", loc="outside upper center")
    return axes.figure


def comparison_of_defences(
    study: Study,
    title: str,
    published: str,
    name: str,
    result: CanaryAudit | None,
    blind: float,
    figure: Figure | None = None,
) -> Section | LeftOut:
    """Like `section`, but the model must also do the task, and the attack must work with no defence."""
    if result and result.not_ranked:
        return LeftOut(title, f"{study.name()}, on {name}: {' '.join(result.not_ranked)}")
    note = f"A blind guess scores {blind:.2f}, on another sample of rows."
    return section(study, title, published, {name: result}, figure, [note])
