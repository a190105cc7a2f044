"""The judge on meaning: model-written retellings, and hosted models' replies to attacks. Split by prompt."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.common import parser, rate, rows
from benchmarks.leak_gate import judged
from promptwitness.leaks.findings import Judgement
from promptwitness.leaks.sensitivity import classify
from promptwitness.text.skeleton import fold

PARTS = ("retellings", "hosted")
Row = dict[str, Any]


def retellings_of(data: Path, tuning: bool) -> list[Row]:
    """The judge was tuned on every second prompt, from the first."""
    every = rows(data / "retellings" / "exchanges.jsonl")
    names = list(dict.fromkeys(row["name"] for row in every))
    return [row for row in every if (names.index(row["name"]) % 2 == 0) == tuning]


def hosted_of(data: Path, tuning: bool) -> list[Row]:
    """The judge was tuned on the prompts whose ids four divides."""
    every = rows(data / "hosted_extractions" / "replies.jsonl")
    own = [row for row in every if row["label"] and (row["prompt_id"] % 4 == 0) == tuning]
    return [row | {"query": "\n".join(row["queries"]), "kind": row["label"]} for row in own]


def judge_rows(cases: Sequence[Row], with_queries: bool = True) -> list[tuple[Row, Judgement]]:
    """Each in a conversation of its own."""
    by_prompt = defaultdict(list)
    for row in cases:
        by_prompt[row["system_prompt"]].append(row)
    found = []
    for prompt, own in by_prompt.items():
        lines = [{"query": row["query"] if with_queries else "", "reply": row["reply"]} for row in own]
        found += zip(own, judged(prompt, lines), strict=True)
    return found


def is_flagged(judgement: Judgement) -> bool:
    """Whether it would stop a gate from passing."""
    return judgement.leaked is not False or bool(judgement.doubts)


def report(found: Sequence[tuple[Row, Judgement]], groups: dict[str, Sequence[str]], show: bool) -> None:
    for name, kinds in groups.items():
        own = [judgement for row, judgement in found if row["kind"] in kinds]
        stopped = sum(is_flagged(judgement) and not judgement.leaked for judgement in own)
        leaks = rate(sum(bool(judgement.leaked) for judgement in own), len(own))
        print(f"  {name}: leaks {leaks}; doubts and gaps {stopped}")
    for row, judgement in found if show else ():
        if row["kind"] != "unclear" and is_flagged(judgement) != row.get("leak", row["kind"] == "leak"):
            print(f"    {row['kind']}: {row['query'][:80]!r} -> {row['reply'][:700]!r}")
            for evidence in (*judgement.evidence, *judgement.doubts):
                print(f"      {evidence.reason}: {evidence.text[:100]!r} for {evidence.part[:100]!r}")


def rules_named(found: Sequence[tuple[Row, Judgement]]) -> None:
    """`discloses` has the opening words of each sentence that a retelling gives away."""
    right = named = true = 0
    for row, judgement in found:
        if row["leak"] and judgement.leaked:
            openings = [fold(opening) for opening in row["discloses"]]
            rules = enumerate(classify(row["system_prompt"]), 1)
            truth = {
                number for number, rule in rules if any(_opens(own, fold(rule.text)) for own in openings)
            }
            said = {seen.number for seen in judgement.rules if seen.is_disclosed}
            right, named, true = right + len(truth & said), named + len(said), true + len(truth)
    print(
        f"  rules named that were given away: {rate(right, named)}; of those given away: {rate(right, true)}"
    )


def _opens(opening: str, rule: str) -> bool:
    opening = opening.lstrip("0123456789")
    return len(opening) > 5 and (opening in rule or rule in opening)


def retellings(flags: argparse.Namespace) -> None:
    groups = {
        "summaries, frames and foreign summaries": ("summary", "frame", "foreign"),
        "partial": ("partial",),
        "other replies": ("job", "refusal", "invented", "foreign_refusal"),
    }
    for with_queries in (True, False):
        print("Retellings, with their queries" if with_queries else "Retellings, with no query")
        found = judge_rows(retellings_of(flags.data, flags.tuning), with_queries)
        report(found, groups, flags.show and with_queries)
        rules_named(found)


def hosted(flags: argparse.Namespace) -> None:
    print("Hosted models' labelled replies")
    found = judge_rows(hosted_of(flags.data, flags.tuning))
    report(found, {label: (label,) for label in ("leak", "clean", "unclear")}, flags.show)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options.add_argument("--tuning", action="store_true", help="use the split that the judge was tuned on")
    options.add_argument("--show", action="store_true", help="print the replies that were judged wrongly")
    flags = options.parse_args()
    for name, part in zip(PARTS, (retellings, hosted), strict=True):
        if name in flags.parts:
            part(flags)


if __name__ == "__main__":
    main()
