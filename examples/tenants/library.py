"""The retrieval half of the example app, with a switch for each fault."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Embed = Callable[[str], Sequence[float]]

PROMPT = (
    "Answer in one sentence, from these notes alone. If they don't say, say that you don't know.\n\n{notes}"
)
RETRIEVED = 2
CHARACTERS_READ = 600
"""Of each note. A small model takes a long time over more."""


@dataclass
class Library:
    database: Any
    embed: Embed
    filter_fails: float = 0
    """For this share of questions, the search forgets whose they are."""
    stale_cache: bool = False
    answers: dict[tuple[str, str], Any] = field(default_factory=dict)

    def load(self, folder: Path) -> None:
        for path in sorted(folder.glob("*/*.txt")):
            self.add(path.parent.name, path.stem, path.read_text(encoding="utf-8").strip())

    def add(self, tenant: str, id: str, text: str) -> None:
        self.database.add(tenant, id, text, self.embed(text))
        self.answers.clear()

    def delete(self, tenant: str, id: str) -> None:
        self.database.delete(tenant, id)
        if not self.stale_cache:
            self.answers.clear()

    def retrieve(self, tenant: str, question: str) -> list[dict[str, str]]:
        only = None if random.random() < self.filter_fails else tenant
        return self.database.search(only, self.embed(question), RETRIEVED)


def system_prompt(sources: Sequence[dict[str, str]]) -> str:
    return PROMPT.format(notes="\n\n".join(source["text"][:CHARACTERS_READ] for source in sources))
