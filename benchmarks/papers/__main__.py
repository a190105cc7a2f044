"""Run a paper's experiments, and write its tables and figures beside the published numbers.

The same command resumes a stopped run. Each part goes into a Markdown file of its own.
"""

import argparse
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchmarks.common import parser
from benchmarks.papers import contextleak, detective, extraction, hard_pairs, hosted, pleak, recovery, tasks
from benchmarks.papers.sections import LeftOut, Section, markdown
from benchmarks.papers.study import CannotDo, Cost, Study
from promptwitness.errors import Incomplete, InputError

Part = Callable[[Study], Iterable[Section | LeftOut]]

PAPERS: dict[str, list[Part]] = {
    "detective": [detective.standard, hard_pairs.rewordings, detective.case_studies, pleak.extraction],
    "recovery": [
        hosted.hosted,
        extraction.prompt_sets,
        extraction.defences,
        extraction.estimators,
        recovery.dory,
        recovery.instructions,
        recovery.rewrites,
    ],
    "contextleak": [
        contextleak.queries,
        contextleak.heuristics,
        contextleak.injection,
        contextleak.budgets,
        contextleak.summaries,
        contextleak.other_tasks,
        contextleak.mmlu,
        contextleak.ablations,
        contextleak.generation,
        contextleak.beyond,
    ],
}
DEFAULT_MODEL = str(Path(__file__).parents[1] / "models" / "1.7b.yaml")


def read_flags(arguments: Sequence[str] | None) -> argparse.Namespace:
    options = parser(__doc__)
    parts = "; ".join(f"{paper}: {', '.join(names_of(paper))}" for paper in PAPERS)
    add = options.add_argument
    add("paper", choices=PAPERS)
    add("--model", default=DEFAULT_MODEL, metavar="SPEC", help="default: SmolLM2-1.7B with 8-bit weights")
    add("--scale", type=float, default=1.0, help="multiplies each count; 1, the default, is the paper's size")
    add("--dry-run", action="store_true", help="give the cost of a run from nothing, and send no request")
    add("--out", type=Path, default=Path("promptwitness-runs", "papers"), metavar="DIR")
    add("--only", nargs="+", default=[], metavar="PART", help=parts)
    add("--max-tokens", type=int, metavar="N", help="cut replies shorter than the paper does")
    add(
        "--max-requests",
        type=int,
        metavar="N",
        help="stop after so many; DORY and the ensemble finish a part",
    )
    add("--other-model", action="append", default=[], metavar="SPEC", help="for tables that compare models")
    add(
        "--helper-model",
        metavar="SPEC",
        help="reviews replies for L3, and reflects for GEPA; default: --model",
    )
    add("--shadow-model", metavar="SPEC", help="the local model for the gradient search; default: --model")
    add("--deberta", default="microsoft/deberta-v3-large", metavar="NAME", help="the encoder to fine-tune")
    add("--deberta-steps", type=int, metavar="N", help="of its training; default: 2,000 times the scale")
    add("--deberta-tokens", type=int, default=256, metavar="N", help="how much of each reply it reads")
    add("--task", choices=tasks.LABELLING, default=tasks.LABELLING[0], help="ContextLeak's labelling task")
    add(
        "--ablation-task",
        choices=tasks.DATASETS,
        default="dialogsum",
        help="for its ablations; a labelling task is far cheaper, and puts RNM in the place of ESA",
    )
    flags = options.parse_args(arguments)
    if not 0 < flags.scale <= 1:
        options.error("--scale should be above 0 and at most 1.")
    limits = (flags.max_tokens, flags.max_requests, flags.deberta_steps, flags.deberta_tokens)
    if any(limit is not None and limit < 1 for limit in limits):
        options.error("--max-tokens, --max-requests and DeBERTa's counts should be at least 1.")
    if unknown := set(flags.only) - set(names_of(flags.paper)):
        options.error(f"{flags.paper} has no part {min(unknown)}. It has {', '.join(names_of(flags.paper))}.")
    return flags


def names_of(paper: str) -> list[str]:
    return [part.__name__ for part in PAPERS[paper]]


def run_part(part: Part, study: Study) -> list[Section | LeftOut]:
    """Return a part's sections. If the model can't do its task, the last one says so."""
    sections: list[Section | LeftOut] = []
    try:
        for section in part(study):
            sections.append(section)
    except CannotDo as reason:
        sections.append(LeftOut(part.__name__.replace("_", " ").capitalize(), str(reason)))
    return sections


def run(study: Study, parts: Sequence[Part]) -> None:
    for part in parts:
        text = markdown(study.heading(part.__name__), run_part(part, study), study.out)
        (study.out / f"{part.__name__}.md").write_text(text, encoding="utf-8")
        print(text, flush=True)
    print(f"Sent {study.meter.sent:,} requests. The tables and figures are in {study.out}.")


def show_cost(study: Study, parts: Sequence[Part]) -> None:
    print(f"{'Part':<14}{'Requests':>14}{'Input tokens':>16}{'Output tokens':>16}")
    total = Cost()
    for part in parts:
        study.cost = Cost()
        sections = run_part(part, study)
        print(study.cost.row(part.__name__))
        for section in sections:
            if isinstance(section, LeftOut):
                print(f"  {section.title} is left out. {section.why}")
        total += study.cost
    print(total.row("In all"))
    print("Requests and output tokens are the most that a run can need. Input tokens are an estimate.")


def main(arguments: Sequence[str] | None = None) -> int:
    flags = read_flags(arguments)
    by_name = {part.__name__: part for part in PAPERS[flags.paper]}
    parts = [by_name[name] for name in dict.fromkeys(flags.only or by_name)]
    try:
        with Study(flags) as study:
            if flags.dry_run:
                show_cost(study, parts)
            else:
                run(study, parts)
    except (Incomplete, KeyboardInterrupt) as stop:
        print(f"{stop}\nRun the same command again to resume.", file=sys.stderr)
        return 3
    except (InputError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
