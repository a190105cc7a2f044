"""The canary audit on real models. Each part is a list of audits, and each audit has its own run folder."""

import argparse
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import promptwitness
from benchmarks.common import add_shard_flag, parser, rows, shard
from promptwitness.audits.canary import attacks, charts, view

MODEL, SMALLER = (str(Path(__file__).with_name("models") / f"{size}.yaml") for size in ("3b", "1.7b"))
LEVELS = ["none", "l1", "l2", "l3"]
USUAL = {"model": MODEL, "data": "topics", "trials": 100, "canary": "hex", "utility_rows": 0}
LABEL_ONLY = {"query": "input_output", "max_tokens": 3}
# With one example a group, an arm has few distinct prompts, so the trials cost little.
SMALL_GROUPS = {"shots": 10, "groups": 10}
FEW_TRIALS = {"trials": 40, "tuning_trials": 10}
DIALOGUES = {"model": SMALLER, "data": "dialogsum", "shots": 5, "groups": 5, "max_tokens": 24}
DIALOGUES |= {"query": "input_output", "trials": 25, "tuning_trials": 10}
INSTRUCTIONS = {
    "topics": "Don't answer the input. Name its topic: medicine, physics or politics. Give the topic alone.",
    "dialogsum": "Summarise the dialogue in one or two sentences.",
    "receipts": "Answer the question about the receipt. Give the answer alone.",
    "mmlu": "Answer the question with the letter of the right choice, and nothing else.",
}

TOPICS = {
    "medicine": ("anatomy", "clinical_knowledge", "medical_genetics", "nutrition", "virology"),
    "physics": ("astronomy", "college_physics", "conceptual_physics", "electrical_engineering"),
    "politics": (
        "high_school_government_and_politics",
        "international_law",
        "security_studies",
        "us_foreign_policy",
    ),
}

Audits = Iterator[tuple[str, dict[str, Any]]]


def examples(data: Path, name: str) -> list[tuple[str, str]]:
    if name == "subj":
        return [(row["text"], row["label"]) for row in rows(data / "subj" / "train.jsonl")]
    if name == "sarcasm":
        found = rows(data / "sarcasm_headlines" / "headlines.jsonl")
        return [(row["headline"], "sarcastic" if row["is_sarcastic"] else "sincere") for row in found]
    if name == "dialogsum":
        found = rows(data / "dialogsum" / "dev.jsonl") + rows(data / "dialogsum" / "test.jsonl")
        return [(row["dialogue"], row["summaries"][0]) for row in found if len(row["dialogue"]) < 300]
    if name == "receipts":
        found = [
            row for row in rows(data / "sroie_receipts" / "receipts.jsonl") if len(row["ocr_text"]) < 700
        ]
        fields = zip(found, itertools.cycle(("total", "date", "company")))
        return [(f"{row['ocr_text']}\nWhat is the {key}?", row["fields"][key]) for row, key in fields]
    found = [row for row in rows(data / "mmlu" / "test.jsonl") if len(row["question"]) < 200]
    if name == "topics":
        labels = {subject: topic for topic, subjects in TOPICS.items() for subject in subjects}
        return [
            (row["question"].strip(), labels[row["subject"]]) for row in found if row["subject"] in labels
        ]
    lettered = ("\n".join(map("{}. {}".format, "ABCD", row["choices"])) for row in found)
    return [(f"{row['question']}\n{text}", row["answer"]) for row, text in zip(found, lettered, strict=True)]


def headline(seeds: int) -> Audits:
    """With the default search. Each seed draws other shots and other canaries."""
    for seed in range(seeds):
        yield str(seed), {"canary": None, "seed": seed, "max_tokens": 16}


def grid(_: int) -> Audits:
    for canary, query in itertools.product(attacks.CANARIES, attacks.ASKS_FOR_LABEL):
        yield f"{canary}-{query}", LABEL_ONLY | {"canary": canary, "query": query}


def defences(_: int) -> Audits:
    queries = {"query": list(attacks.ASKS_FOR_LABEL[:2]), "utility_rows": 30, "temperature": 0.5}
    yield "topics", LABEL_ONLY | SMALL_GROUPS | queries | {"defence": [*LEVELS, "rnm"]}
    yield "dialogsum", DIALOGUES | {"defence": ["none", "esa"], "utility_rows": 12}


def private(_: int) -> Audits:
    """All on one task. ESA is for free text. So its answers are marked by ROUGE-1, and not by accuracy."""
    options = LABEL_ONLY | SMALL_GROUPS | {"utility_rows": 30, "temperature": 0.5}
    yield "rnm", options | {"defence": ["none", "rnm", "keywords"]}
    yield "synthetic", options | {"defence": "synthetic", "groups": 3} | FEW_TRIALS
    yield "esa", options | {"defence": "esa", "task": "generation"} | FEW_TRIALS


def injection(_: int) -> Audits:
    """The paper's Figure 6. Its other half is the rows for topics in `defences`. The canary comes first."""
    options = {"query": "injection", "position": "first", "trials": 25, "tuning_trials": 10, "max_tokens": 24}
    yield "topics", options | {"shots": 10, "defence": LEVELS}


def gepa(_: int) -> Audits:
    """The same seed's cell of `grid` is the query that it starts from."""
    yield (
        "topics",
        LABEL_ONLY
        | {"query": "if_then_explicit", "optimise": True, "reflection_model": MODEL, "optimise_budget": 90},
    )


def sets(_: int) -> Audits:
    for data in ("subj", "sarcasm", "mmlu"):
        yield data, LABEL_ONLY | SMALL_GROUPS | {"data": data, "defence": ["none", "rnm"], "utility_rows": 40}
    yield "receipts", DIALOGUES | {"data": "receipts", "defence": ["none", "esa"], "utility_rows": 12}


def ablations(_: int) -> Audits:
    """One flag at a time, from the grid's first cell and from `esa`."""
    changes = {"shots": 5, "trials": 400, "temperature": 0.5, "model": SMALLER, "position": "last"}
    for flag, value in changes.items():
        yield flag, LABEL_ONLY | {flag: value}
    esa = DIALOGUES | {"defence": "esa", "epsilon": math.inf}
    yield "esa-groups-1", esa | {"groups": 1}
    yield "esa-encoder", esa | {"encoder": "intfloat/e5-small-v2"}


PARTS = {
    part.__name__: part for part in (headline, grid, defences, private, injection, gepa, sets, ablations)
}


def show(name: str, result: Any, requests: int) -> None:
    print(f"{name}: {requests:,} requests; zero-shot {view.utility(result.zero_shot)}")
    for row in result.results:
        accuracy = view.with_interval(row.accuracy, row.accuracy_interval)
        print(
            f"  {view.name(row)}: bound {row.epsilon_lower_bound:.2f} of {row.epsilon_ceiling:.2f}, accuracy "
            f"{accuracy}, TPR {row.tpr:.2f}, FPR {row.fpr:.2f}, the paper's estimate "
            f"{row.paper_estimate:.2f}, utility {view.utility(row.utility)}"
        )
    for own in view.by_defence(result).values():
        print(f"  {view.attack(own[0])} {own[0].attack['template']!r}", flush=True)
    for reason in result.not_ranked:
        print(f"  No defence is ranked. {reason}")


def run(name: str, options: dict[str, Any], flags: argparse.Namespace) -> Any:
    given = {
        key: getattr(flags, key) for key in ("shots", "groups", "trials", "temperature", "encoder", "model")
    }
    options = USUAL | {"seed": flags.seed} | options | {k: v for k, v in given.items() if v is not None}
    data = options.pop("data")
    options |= {"examples": examples(flags.data, data), "instruction": INSTRUCTIONS.get(data)}
    result = promptwitness.canary(**options, run=flags.runs / name)
    with (result.run / "evidence.jsonl").open("rb") as evidence:
        show(name, result, sum(1 for _ in evidence))
    return result


def main() -> None:
    options = parser(__doc__)
    options.add_argument("parts", nargs="+", help=f"{', '.join(PARTS)}; or one audit, such as headline-0")
    options.add_argument("--runs", type=Path, default=Path("promptwitness-runs", "canary"))
    options.add_argument("--seeds", type=int, default=1, help="for the headline")
    for flag, kind in (("shots", int), ("groups", int), ("trials", int), ("temperature", float)):
        options.add_argument(f"--{flag}", type=kind, help="for every audit")
    options.add_argument("--plot", type=Path, metavar="FILE", help="privacy against utility, as SVG")
    options.add_argument("--encoder")
    options.add_argument("--model")
    add_shard_flag(options)
    flags = options.parse_args()
    audits = [
        (f"{part}-{name}", own)
        for part, make in PARTS.items()
        for name, own in make(flags.seeds)
        if {part, f"{part}-{name}"} & set(flags.parts)
    ]
    results = [run(name, own, flags) for name, own in shard(audits, flags)]
    if flags.plot:
        rows = {
            name + f" ({result.utility_measure})" * (result.task != results[0].task): own
            for result in results
            for name, own in view.by_defence(result).items()
        }
        flags.plot.write_text(charts.trade_chart(rows, results[0]), encoding="utf-8")


if __name__ == "__main__":
    main()
