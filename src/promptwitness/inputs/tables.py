"""Tables in CSV, TSV, JSON, JSONL or xlsx. The content decides which, not the file's name."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptwitness.errors import InputError
from promptwitness.inputs import grids
from promptwitness.inputs.columns import Column, is_header, locate
from promptwitness.inputs.files import MEGABYTE, decode, read_bytes

MAX_TABLE_BYTES = 200 * MEGABYTE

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
        return _from_grid(grids.spreadsheet(data, path, columns), path, columns, ragged=True)
    text = decode(data, path)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if is_json(text, path):
        return list(_from_json(json_values(text, path), path, columns))
    return _from_grid(grids.delimited(text, path, columns), path, columns, ragged=False)


def is_json(text: str, path: Path) -> bool:
    return bool(_STARTS_AS_JSON.match(text)) or path.suffix.lower() in (".json", ".jsonl", ".ndjson")


def _from_grid(lines: list[grids.Line], path: Path, columns: Sequence[Column], ragged: bool) -> list[Row]:
    if not lines:
        raise InputError(f"{path} is empty.")
    (_, header), *body = lines
    positions = locate(header, columns, str(path))
    rows = []
    for number, cells in body:
        place = f"{path}, line {number}"
        if not any(cell.strip() for cell in cells) or cells == header:
            continue
        if not ragged and len(header) == 1:
            cells = [",".join(cells)]  # With one column, a comma can only be part of the text.
        if not ragged and any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{place} has more cells than the header. Put text that holds the separator in quotes."
            )
        if not ragged and len(cells) <= max(positions.values()):
            raise InputError(
                f"{place} has fewer cells than the header. "
                "Put text that spans lines in quotes, or remove the line."
            )
        rows.append(
            Row(place, {name: cells[at] if at < len(cells) else "" for name, at in positions.items()})
        )
    return rows


def json_values(text: str, path: Path) -> list[tuple[str, Any]]:
    """The values of a JSON Lines file, or the items of a JSON list, each with its place."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
    values, line, at = [], 1, 0
    while (start := _BETWEEN_VALUES.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}, is not valid JSON: {error.msg}.") from error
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
        if found.setdefault(key, value) != value:
            raise ValueError(f"the key {key[:60]!r} comes twice in one object; keep one, or use a list")
    return found


def _items(items: list[Any], path: Path) -> list[tuple[str, Any]]:
    return [(f"{path}, item {number}", item) for number, item in enumerate(items, 1)]


def _from_json(values: list[tuple[str, Any]], path: Path, columns: Sequence[Column]) -> Iterator[Row]:
    if len(values) == 1 and isinstance(values[0][1], dict):
        values = _unwrap(values[0], path, columns)
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for place, value in values:
        if value in ({}, None):
            continue
        if isinstance(value, str) and len(columns) == 1:
            value = {columns[0].chosen or columns[0].name: value}
        if not isinstance(value, dict):
            raise InputError(
                f"{place} should be an object with {' and '.join(column.name for column in columns)}."
            )
        keys = tuple(value)
        if keys not in layouts:
            layouts[keys] = locate(keys, columns, place)
        yield Row(place, {name: value[keys[at]] for name, at in layouts[keys].items()})


def _unwrap(only: tuple[str, dict[str, Any]], path: Path, columns: Sequence[Column]) -> list[tuple[str, Any]]:
    """A lone object is one row, or holds columns as lists, or wraps the rows, or maps probes to replies."""
    place, value = only
    if is_header(tuple(value), columns):
        keys = [tuple(value)[at] for at in locate(tuple(value), columns, place).values()]
        if all(isinstance(value[key], list) and len(value[key]) == len(value[keys[0]]) for key in keys):
            rows = zip(*(value[key] for key in keys), strict=True)
            return _items([dict(zip(keys, row, strict=True)) for row in rows], path)
        return [only]
    wrapped = [
        part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], dict)
    ]
    if len(wrapped) == 1:
        return _items(wrapped[0], path)
    if len(columns) == 2 and not any(column.matches(tuple(value)) for column in columns) and not wrapped:
        first, second = (column.chosen or column.name for column in columns)
        return _items([{first: key, second: part} for key, part in value.items()], path)
    return [only]


def cell_text(value: Any, place: str, name: str) -> str:
    if isinstance(value, dict | list):
        raise InputError(f"{place}: the {name} should be text, not {type(value).__name__}.")
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)
