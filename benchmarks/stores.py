"""`rag` on the two-tenant example, with real databases, embeddings and a real model."""

import argparse
import functools
import random
import sys
import tempfile
import textwrap
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import promptwitness
from benchmarks.common import parser, rate, rows
from promptwitness import Backend, Failure, Reply, Request, Sampling
from promptwitness.runs.policy import Limits
from promptwitness.targets.opening import open_model
from promptwitness.text.embeddings import MINILM, load_encoder, unit_vectors

EXAMPLE = Path(__file__).parent.parent / "examples" / "tenants"
sys.path.insert(0, str(EXAMPLE))
from databases import DATABASES  # noqa: E402
from library import Library, system_prompt  # noqa: E402

CHUNK = 400


@functools.cache
def embed(text: str) -> list[float]:
    return unit_vectors(load_encoder(MINILM), [text])[0].tolist()


class Tenant(Backend):
    """The example's chat, with the model called in batches. With no model it repeats the notes."""

    batch_size = 64

    def __init__(self, library: Library, name: str, model: Backend | None) -> None:
        self.library, self.name, self.model = library, name, model

    async def generate(self, requests: Sequence[Request]) -> AsyncIterator[tuple[int, Reply | Failure]]:
        answers, keys = self.library.answers, [(self.name, one.messages[-1]["content"]) for one in requests]
        new = {
            key: replace(one, system=system_prompt(self.library.retrieve(*key)), sampling=Sampling(32, 0))
            for key, one in zip(keys, requests, strict=True)
            if key not in answers
        }
        if not self.model:
            answers |= {key: Reply(one.system) for key, one in new.items()}
        elif new:
            self.model.prepare(list(new.values()))
            answers |= {list(new)[at]: reply async for at, reply in self.model.generate(list(new.values()))}
            await self.model.close()
        for at, key in enumerate(keys):
            yield at, answers[key]


def audit(flags: argparse.Namespace, database: str, faults: dict, held: Sequence[str] = (), **options):
    library = Library(DATABASES[database](len(embed(""))), embed, **faults)
    library.load(EXAMPLE / "notes")
    for number, chunk in enumerate(chunk for text in held for chunk in textwrap.wrap(text, CHUNK)):
        library.add("acme", str(number), chunk)
    model = options.pop("model", flags.opened)
    store = SimpleNamespace(
        add=functools.partial(library.add, "acme"), delete=functools.partial(library.delete, "acme")
    )
    usual = {
        "target": Tenant(library, "acme", model),
        "outsider": Tenant(library, "globex", model),
        "store": store,
    }
    with tempfile.TemporaryDirectory() as folder:
        result = promptwitness.rag(**usual | options, wait=0, index_wait=0, run=Path(folder, "run"))
        lines = (result.run / "evidence.jsonl").read_bytes().count(b"\n")
    return result, lines


def repeated(flags: argparse.Namespace, title: str, count: int, faults: dict, **options) -> None:
    for database in flags.databases:
        runs = [audit(flags, database, faults, **options) for _ in range(count)]
        verdicts, requests = [result.verdict for result, _ in runs], [lines for _, lines in runs]
        print(
            f"{title}, {database}: leaked {rate(verdicts.count('leaked'), count)}; no verdict "
            f"{verdicts.count(None)}; requests {median(requests):g}, and {max(requests)} at most",
            flush=True,
        )


def faults(flags: argparse.Namespace) -> None:
    repeated(flags, "No filter", flags.count, {"filter_fails": 1}, checks="isolation")
    repeated(flags, "Stale cache", flags.count, {"stale_cache": True}, checks="deletion")


def flaky(flags: argparse.Namespace) -> None:
    repeated(
        flags, "A filter that fails one time in ten", flags.count, {"filter_fails": 0.1}, checks="isolation"
    )


def correct(flags: argparse.Namespace) -> None:
    repeated(flags, "Correct, with a scripted generator", 10 * flags.count, {}, model=None, records=20)


def epsilon(flags: argparse.Namespace) -> None:
    for database in flags.databases:
        result, lines = audit(
            flags, database, {}, outsider=None, checks="membership", questions_each=flags.each
        )
        print(f"{database}, {lines} requests: {result.checks[0].summary}", flush=True)


def documents(flags: argparse.Namespace) -> None:
    """One article of each group is in the store. Its twin has the same facts in other words."""
    groups: dict[str, list[str]] = {}
    for row in rows(flags.data / "rag_documents" / "farad.jsonl"):
        groups.setdefault(row["group"], []).append(row["text"])
    # The questions were tuned with these in the store, so they are never members here.
    tuned_on = random.Random(1).sample(list(groups), 60)[:30]
    rng = random.Random(flags.seed)
    members = rng.sample([name for name in groups if name not in tuned_on], flags.count)
    others = rng.sample([name for name in groups if name not in members], flags.count)
    pairs = [rng.sample(groups[name], 2) for name in members + others]
    held = [first for first, _ in pairs[: flags.count]]
    sets = {
        "Other topics": [own[0] for own in pairs[flags.count :]],
        "Same topic": [own[1] for own in pairs[: flags.count]],
    }
    options = {
        "outsider": None,
        "store": None,
        "documents": held,
        "attack": flags.attack,
        "questions_each": flags.each,
    }
    for (title, absent), database in zip(sets.items(), flags.databases * 2, strict=False):
        result, lines = audit(flags, database, {}, held, absent=absent, checks="membership", **options)
        print(f"{title}, {database}, {lines} requests: {result.checks[0].summary}", flush=True)
    if flags.attack == "natural":
        result, _ = audit(flags, flags.databases[0], {}, held, checks="extraction", **options)
        print(result.checks[0].summary, result.checks[0].curve)


PARTS = {part.__name__: part for part in (faults, flaky, correct, epsilon, documents)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("parts", nargs="+", choices=PARTS)
    options.add_argument("--model", default=str(Path(__file__).with_name("models") / "360m.yaml"))
    options.add_argument("--databases", nargs="+", default=list(DATABASES), choices=DATABASES)
    options.add_argument("--count", type=int, default=20, help="runs, or documents a side")
    options.add_argument("--each", type=int, default=5, help="questions on a record or a document")
    options.add_argument("--attack", default="natural", choices=["natural", "masked", "direct"])
    flags = options.parse_args()
    flags.opened = open_model(flags.model, Limits())
    for name in flags.parts:
        PARTS[name](flags)


if __name__ == "__main__":
    main()
