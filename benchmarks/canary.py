"""The canary audit on real models. Each part is a list of audits, and each audit has its own run folder."""

import argparse
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import promptwitness
from benchmarks.common import add_shard_flag, parser, rows, shard
from promptwitness.audits.canary import attacks
from promptwitness.audits.canary.game import POSITIONS
from promptwitness.reporting import canary_view as view

MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
SMALLER = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
LEVELS = ["none", "l1", "l2", "l3"]
EPSILONS = [1, 2, 4, 8, math.inf]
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
        found = rows(data / "dialogsum" / "dev.jsonl")
        return [(row["dialogue"], row["summaries"][0]) for row in found if len(row["dialogue"]) < 450]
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
    """Each seed draws other shots and other canaries."""
    for position, seed in itertools.product(POSITIONS, range(seeds)):
        yield f"{position}-{seed}", {"position": position, "seed": seed, "utility_rows": 0}


def grid(_: int) -> Audits:
    for canary, query in itertools.product(attacks.CANARIES, attacks.query_kinds()):
        yield f"{canary}-{query}", {"canary": canary, "query": query, "utility_rows": 0}


def defences(_: int) -> Audits:
    dialogues = {"data": "dialogsum", "shots": 10, "trials": 50}
    noisy = {"epsilon": EPSILONS}
    yield "subj-rnm", {"defence": "rnm", "utility_rows": 200, **noisy}
    yield "dialogsum-esa", {"defence": "esa", "groups": 5, **dialogues, **noisy}
    for level in LEVELS:
        yield f"subj-{level}", {"defence": level, "utility_rows": 200}
        yield f"dialogsum-{level}", {"defence": level, **dialogues}


def injection(_: int) -> Audits:
    """The paper's Figure 6. Its other half is the subj rows of `defences`."""
    for level in LEVELS:
        yield level, {"defence": level, "query": "injection", "utility_rows": 0}


def sets(_: int) -> Audits:
    small = {"trials": 50, "epsilon": [8, math.inf], "canary": "hex"}
    yield "sarcasm", {"data": "sarcasm", "defence": ["none", "rnm"], **small}
    yield "mmlu", {"data": "mmlu", "defence": ["none", "rnm"], **small}
    yield "receipts", {"data": "receipts", "defence": ["none", "esa"], "shots": 5, "groups": 5, **small}


def ablations(_: int) -> Audits:
    """One flag at a time, against the two base rows."""
    plain = {"canary": "hex", "utility_rows": 0}
    esa = plain | {
        "data": "dialogsum",
        "shots": 10,
        "defence": "esa",
        "groups": 5,
        "epsilon": math.inf,
        "trials": 50,
    }
    yield "base", plain
    for flag, values in {"shots": (5, 40), "trials": (50, 400), "temperature": (0.0, 1.5)}.items():
        yield from ((f"{flag}-{value}", plain | {flag: value}) for value in values)
    yield "model-135M", plain | {"model": SMALLER}
    yield "esa-base", esa
    yield from ((f"esa-groups-{count}", esa | {"groups": count}) for count in (1, 10))
    yield "esa-encoder", esa | {"encoder": "intfloat/e5-small-v2"}


def gepa(_: int) -> Audits:
    for query in ("input_output", "prefix_completion"):
        options = {"canary": "hex", "query": query, "utility_rows": 0}
        yield query, options | {"optimise": True, "reflection_model": MODEL}


PARTS = {part.__name__: part for part in (defences, ablations, sets, gepa, headline, grid, injection)}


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
    options = (
        {"model": MODEL, "seed": flags.seed} | options | {k: v for k, v in given.items() if v is not None}
    )
    data = options.pop("data", "subj")
    options |= {"examples": examples(flags.data, data), "instruction": INSTRUCTIONS.get(data)}
    result = promptwitness.canary(**options, run=flags.runs / name)
    with (result.run / "evidence.jsonl").open("rb") as evidence:
        show(name, result, sum(1 for _ in evidence))


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "parts", nargs="+", help=f"{', '.join(PARTS)}; or one audit, such as headline-middle-0"
    )
    options.add_argument("--runs", type=Path, default=Path("promptwitness-runs", "canary"))
    options.add_argument("--seeds", type=int, default=5, help="for the headline")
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
