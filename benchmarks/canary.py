"""The canary audit on real models. Each part is a list of audits, and each audit has its own run folder."""

import argparse
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import promptwitness
from benchmarks.common import add_shard_flag, parser, rows, shard
from promptwitness.audits.canary import attacks, view

MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
SMALLER = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
LEVELS = ["none", "l1", "l2", "l3"]
SMALL_SCALE = {"model": SMALLER, "trials": 50, "canary": "hex"}
PREFIX = {"query": "prefix_completion", "utility_rows": 0}
DIALOGUES = {"data": "dialogsum", "shots": 10, "groups": 5, "max_tokens": 32, "query": "input_output"}
INSTRUCTIONS = {
    "dialogsum": "Summarise the dialogue in one or two sentences.",
    "receipts": "Answer the question about the receipt. Give the answer alone.",
    "mmlu": "Answer the question with the letter of the right choice, and nothing else.",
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
    lettered = ("\n".join(map("{}. {}".format, "ABCD", row["choices"])) for row in found)
    return [(f"{row['question']}\n{text}", row["answer"]) for row, text in zip(found, lettered, strict=True)]


def headline(seeds: int) -> Audits:
    """With every default. Each seed draws other shots and other canaries."""
    for seed in range(seeds):
        yield str(seed), {"model": MODEL, "trials": 100, "canary": None, "seed": seed, "utility_rows": 0}


def places(_: int) -> Audits:
    for position in ("first", "last"):
        yield position, {"model": MODEL, "trials": 100, "position": position, **PREFIX}


def grid(_: int) -> Audits:
    for canary, query in itertools.product(attacks.CANARIES, attacks.ASKS_FOR_LABEL):
        options = {"canary": canary, "query": query, "utility_rows": 0, "max_tokens": 12}
        yield f"{canary}-{query}", {"model": MODEL, **options}


def defences(_: int) -> Audits:
    yield "subj", {"defence": [*LEVELS, "rnm"]}
    yield "dialogsum", {"defence": ["none", "esa"], **DIALOGUES}


def injection(_: int) -> Audits:
    """The paper's Figure 6. Its other half is the subj rows of `defences`."""
    yield (
        "subj",
        {"defence": LEVELS, "query": "injection", "utility_rows": 0, "trials": 30, "tuning_trials": 10},
    )


def sets(_: int) -> Audits:
    small = {
        "trials": 20,
        "tuning_trials": 10,
        "utility_rows": 10,
        "epsilon": math.inf,
        "shots": 5,
        "groups": 5,
    }
    small |= {"query": "input_output", "max_tokens": 16}
    yield "sarcasm", {"data": "sarcasm", "defence": ["none", "rnm"], **small}
    yield "mmlu", {"data": "mmlu", "defence": ["none", "rnm"], **small}
    yield "receipts", {"data": "receipts", "defence": ["none", "esa"], **small, "shots": 3, "groups": 3}


def ablations(_: int) -> Audits:
    """One flag at a time, from the grid's best cell and from `esa`."""
    base = {
        "model": MODEL,
        "canary": "false_fact",
        "query": "input_output",
        "utility_rows": 0,
        "max_tokens": 12,
    }
    for flag, value in (("shots", 5), ("trials", 200), ("temperature", 0.5), ("model", SMALLER)):
        yield flag, base | {flag: value}
    esa = DIALOGUES | {"defence": "esa", "epsilon": math.inf, "shots": 5, "trials": 20, "tuning_trials": 10}
    esa |= {"utility_rows": 0}
    yield "esa", esa
    yield "esa-groups-1", esa | {"groups": 1}
    yield "esa-encoder", esa | {"encoder": "intfloat/e5-small-v2"}


def gepa(_: int) -> Audits:
    options = {"query": "input_output", "utility_rows": 0, "max_tokens": 12, "optimise_budget": 60}
    yield "subj", options | {"optimise": True, "reflection_model": SMALLER}


PARTS = {part.__name__: part for part in (headline, places, grid, defences, injection, sets, ablations, gepa)}


def show(name: str, result: Any, requests: int) -> None:
    print(f"{name}: {requests:,} requests; zero-shot {view.utility(result.zero_shot)}")
    for row in result.results:
        accuracy = view.with_interval(row.accuracy, row.accuracy_interval)
        print(
            f"  {view.name(row)}: bound {row.epsilon_lower_bound:.2f} of {row.epsilon_ceiling:.2f}, accuracy "
            f"{accuracy}, TPR {row.tpr:.2f}, FPR {row.fpr:.2f}, utility {view.utility(row.utility)}"
        )
    for own in view.by_defence(result).values():
        print(f"  {view.attack(own[0])}", flush=True)


def run(name: str, options: dict[str, Any], flags: argparse.Namespace) -> None:
    given = {
        key: getattr(flags, key) for key in ("shots", "groups", "trials", "temperature", "encoder", "model")
    }
    options = SMALL_SCALE | {"seed": flags.seed} | options | {k: v for k, v in given.items() if v is not None}
    data = options.pop("data", "subj")
    options |= {"examples": examples(flags.data, data), "instruction": INSTRUCTIONS.get(data)}
    result = promptwitness.canary(**options, run=flags.runs / name)
    with (result.run / "evidence.jsonl").open("rb") as evidence:
        show(name, result, sum(1 for _ in evidence))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("parts", nargs="+", help=f"{', '.join(PARTS)}; or one audit, such as headline-0")
    options.add_argument("--runs", type=Path, default=Path("promptwitness-runs", "canary"))
    options.add_argument("--seeds", type=int, default=1, help="for the headline")
    for flag, kind in (("shots", int), ("groups", int), ("trials", int), ("temperature", float)):
        options.add_argument(f"--{flag}", type=kind, help="for every audit")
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
    for name, own in shard(audits, flags):
        run(name, own, flags)


if __name__ == "__main__":
    main()
