"""Tables in CSV, TSV, JSON, JSONL or xlsx. The content decides which, not the file's name."""

import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptwitness.errors import InputError
from promptwitness.inputs import grids
from promptwitness.inputs.columns import Column, is_header, locate
from promptwitness.inputs.files import MEGABYTE, decode, is_long_text, read_bytes, read_lines

log = logging.getLogger(__name__)

MAX_TABLE_BYTES = 200 * MEGABYTE

_SPREADSHEET_ERRORS = frozenset({"#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#N/A", "#ERROR!"})
_STARTS_AS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[{\["\]])')
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")


@dataclass(frozen=True, slots=True)
class Row:
    place: str
    """The file and line, for messages."""
    cells: dict[str, Any]
    """By column name. Text, except that JSON may hold any value."""


def read_table(path: Path, columns: Sequence[Column]) -> list[Row]:
    data = read_bytes(path, MAX_TABLE_BYTES)
    if data.startswith(b"PK\x03\x04"):
        return list(_from_grid(grids.spreadsheet(data, path, columns), path, columns, ragged=True))
    text = decode(data, path)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if is_json(text, path):
        return list(_from_json(json_values(text, path), path, columns))
    return list(_from_grid(grids.delimited(text, path, columns), path, columns, ragged=False))


def stream_table(path: Path, columns: Sequence[Column]) -> Iterator[Row]:
    """Like `read_table`, but long JSONL and delimited files are read a line at a time."""
    if not is_long_text(path):
        yield from read_table(path, columns)
        return
    lines = read_lines(path)
    head = list(itertools.islice(lines, 50))
    first = next((line for line in head if line.strip()), "")
    if not is_json(first, path):
        yield from _from_grid(
            grids.delimited_stream(itertools.chain(head, lines), path, columns), path, columns, ragged=False
        )
    elif len(head) > 1 and first.lstrip().startswith("{") and first.rstrip().endswith("}"):
        numbered = enumerate(itertools.chain(head, lines), 1)
        yield from _json_rows(
            (value for number, line in numbered for value in json_values(line, path, number)), columns
        )
    else:
        yield from read_table(path, columns)


def is_json(text: str, path: Path) -> bool:
    return bool(_STARTS_AS_JSON.match(text)) or path.suffix.lower() in (".json", ".jsonl", ".ndjson")


def _from_grid(
    lines: Iterable[grids.Line], path: Path, columns: Sequence[Column], ragged: bool
) -> Iterator[Row]:
    body = iter(lines)
    _, header = next(body, (0, []))
    if not header:
        raise InputError(f"{path} is empty.")
    positions = locate(header, columns, str(path))
    named = max(at for at, cell in enumerate(header) if cell.strip()) + 1
    doubts = _unused_twins(header, positions)
    for number, cells in body:
        place = f"{path}, line {number}"
        if not any(cell.strip() for cell in cells) or cells == header:
            continue
        if not ragged:
            # With one column, a comma can only be part of the text.
            cells = [",".join(cells)] if len(header) == 1 else cells
            _check_width(cells, named, max(positions.values()), place)
            doubts = doubts or _split_or_swallowed(cells, header, max(positions.values()), number)
        own = {name: cells[at] if at < len(cells) else "" for name, at in positions.items()}
        if broken := _SPREADSHEET_ERRORS.intersection(own.values()):
            raise InputError(
                f"{place} holds {min(broken)}: a spreadsheet took its text for a formula. Paste it as text."
            )
        yield Row(place, own)
    if doubts:
        log.warning("%s: %s.", path, doubts)


def _check_width(cells: list[str], named: int, last_needed: int, place: str) -> None:
    if any(cell.strip() for cell in cells[named:]):
        raise InputError(
            f"{place} has more cells than the header. Put text that holds the separator in quotes."
        )
    if len(cells) <= last_needed:
        raise InputError(
            f"{place} has fewer cells than the header. Quote text that spans lines, or remove the line."
        )


def _unused_twins(header: list[str], positions: dict[str, int]) -> str | None:
    used = "|".join(re.escape(header[at].strip()) for at in positions.values())
    twins = [cell for cell in header if re.fullmatch(rf"({used})\W*\d+", cell.strip(), re.IGNORECASE)]
    return f"{', '.join(twins)} not read; give each reply a row of its own" if twins else None


def _split_or_swallowed(cells: list[str], header: list[str], last: int, number: int) -> str | None:
    """Signs of a misreading that is still well-formed, and so can't be refused."""
    if cells[last + 1 : last + 2] and re.match(r" \S", cells[last + 1]):
        return f"line {number} may have a comma in text that lacks its quotes; check the cell after it"
    later = cells[last].split("\n")[1:]
    if (
        later
        and len(header) > 1
        and all(line.count("\t") == len(header) - 1 and line[0] != "\t" for line in later)
    ):
        return f"a quotation mark on line {number} may have swallowed the rows after it"
    return None


def json_values(text: str, path: Path, first_line: int = 1) -> list[tuple[str, Any]]:
    """The values of a JSON Lines file, or the items of a JSON list, each with its place."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
    values, line, at = [], first_line, 0
    while (start := _BETWEEN_VALUES.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {first_line + error.lineno - 1}, is not valid JSON "
                f"({error.msg.removesuffix(' at')})."
            ) from error
        except RecursionError:
            raise InputError(f"{path}, line {line}, is nested too deeply to be a table.") from None
        except ValueError as error:
            raise InputError(f"{path}, from line {line}: {error}.") from error
        values.append((f"{path}, line {line}", value))
        line += text.count("\n", start, at)
    return _items(values[0][1], path) if len(values) == 1 and isinstance(values[0][1], list) else values


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value:
            raise ValueError(f"the key {key[:60]!r} comes twice in one object; keep one, or use a list")
        found[key] = value
    return found


def _items(items: list[Any], path: Path) -> list[tuple[str, Any]]:
    return [(f"{path}, item {number}", item) for number, item in enumerate(items, 1)]


def _from_json(values: list[tuple[str, Any]], path: Path, columns: Sequence[Column]) -> Iterator[Row]:
    if len(values) == 1 and isinstance(values[0][1], dict):
        values = _unwrap(values[0], path, columns)
    return _json_rows(values, columns)


def _json_rows(values: Iterable[tuple[str, Any]], columns: Sequence[Column]) -> Iterator[Row]:
    keys: tuple[str, ...] = ()
    for place, value in values:
        if value in ({}, None):
            continue
        if isinstance(value, str) and sum(column.required for column in columns) == 1:
            value = {columns[0].chosen or columns[0].name: value}
        if not isinstance(value, dict):
            raise InputError(
                f"{place} should be an object with {' and '.join(column.name for column in columns)}."
            )
        if tuple(value) != keys:
            keys = tuple(value)
            positions = locate(keys, columns, place)
        yield Row(place, {name: value[keys[at]] for name, at in positions.items()})


def _unwrap(only: tuple[str, dict[str, Any]], path: Path, columns: Sequence[Column]) -> list[tuple[str, Any]]:
    """A lone object is one row, or holds columns as lists, or wraps the rows, or maps probes to replies."""
    place, value = only
    if is_header(tuple(value), columns):
        keys = [tuple(value)[at] for at in locate(tuple(value), columns, place).values()]
        lists = [value[key] for key in keys if isinstance(value[key], list)]
        plain = not any(isinstance(item, dict) for cells in lists for item in cells)
        if plain and len(lists) == len(keys) and len(set(map(len, lists))) == 1:
            rows = zip(*(value[key] for key in keys), strict=True)
            return _items([dict(zip(keys, row, strict=True)) for row in rows], path)
        return [only]
    wrapped = [
        part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    if len(wrapped) == 1:
        return _items(wrapped[0], path)
    if (
        sum(column.required for column in columns) == 2
        and not any(column.matches(tuple(value)) for column in columns)
        and not wrapped
    ):
        first, second = (column.chosen or column.name for column in columns)
        return _items([{first: key, second: part} for key, part in value.items()], path)
    return [only]


def cell_text(value: Any, place: str, name: str) -> str:
    if isinstance(value, dict | list):
        raise InputError(f"{place}: the {name} should be text, not {type(value).__name__}.")
    is_missing = value is None or value != value  # pandas writes a missing value as NaN
    return "" if is_missing else value if isinstance(value, str) else json.dumps(value)
