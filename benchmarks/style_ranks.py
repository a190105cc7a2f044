"""Where `recover --candidates` ranks the true instruction among StyleRec's 33."""

import random
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import recovery_sets as sets
from benchmarks.common import parser, rate, rows
from benchmarks.extraction_apps import MODEL
from benchmarks.recovery import interval
from promptwitness.audits.recover import likeliest
from promptwitness.audits.recover.briefs import REWRITE, Briefs
from promptwitness.inputs.outputs import Output
from promptwitness.runs.rounds import in_step


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", default=MODEL)
    options.add_argument("--split", default="test", help="the method was chosen on val")
    options.add_argument("--styles", type=int, default=33)
    options.add_argument("--outputs", type=int, default=1, help="for each style")
    options.add_argument("--runs", type=Path, default=Path("promptwitness-runs", "recovery"))
    flags = options.parse_args()
    by_style, rng = defaultdict(list), random.Random(flags.seed)
    for row in sets.shuffled(rows(flags.data / "rewrite_stylerec" / "triples.jsonl")):
        if row["split"] == flags.split:
            by_style[row["rewrite_prompt"]].append(Output("", row["rewritten_text"], row["original_text"]))
    known = sorted(by_style)
    truths = rng.sample(known, len(known))[: flags.styles]
    with sets.collector("styles", flags) as collector:
        groups = [by_style[truth][: flags.outputs] for truth in truths]
        jobs = [likeliest.ranked(Briefs(REWRITE, 1500), known, own, 200) for own in groups]
        found = in_step(jobs, collector.ask)
    ranks = np.array([1 + list(dict(own)).index(truth) for own, truth in zip(found, truths, strict=True)])
    print(f"Median rank of {len(known)}: {interval(np.median, ranks, form='g')}")
    print(
        f"First {rate(sum(ranks == 1), len(ranks))}; in the first three {rate(sum(ranks <= 3), len(ranks))}"
    )


if __name__ == "__main__":
    main()
