"""What a table's readers give: rows, and lines that could not be read as rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from promptwitness.errors import InputError
from promptwitness.gaps import GapName

Sound = TypeVar("Sound")


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """The file and line, for messages."""
    whole: dict[str, Any]
    """Every cell, by its header. Text, except that JSON may hold any value."""
    headers: dict[str, str]
    """The header of each wanted column, by the column's name."""

    @property
    def cells(self) -> dict[str, Any]:
        """The wanted cells, by their columns' names."""
        return {name: self.whole[header] for name, header in self.headers.items()}


@dataclass(frozen=True, slots=True)
class Broken:
    place: str
    message: str
    raw: str = ""
    past_limits: bool = False
    """It may be sound, but is too large or too deep to read."""
    gap: GapName | None = None
    """Set it if text is missing, so that a search of `raw` shows nothing."""


@dataclass(frozen=True, slots=True)
class Aside:
    """What a file holds outside its rows, such as a title, or the object that wraps them."""

    place: str
    value: Any
    rows: int | None = None
    """How many rows it wraps."""


def refuse_broken(items: Iterable[Sound | Broken]) -> list[Sound]:
    sound = []
    for item in items:
        if isinstance(item, Broken):
            raise InputError(item.message)
        sound.append(item)
    return sound


def not_decoded(place: str, raw: str) -> Broken:
    return Broken(place, f"{place} has bytes that don't fit the file's encoding. Save it as UTF-8.", raw)
