"""Gathering each trace's spans, which an export may spread over lines and files, in any order."""

import hashlib
import itertools
import json
import pickle
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from promptwitness.chat import Reply
from promptwitness.inputs.json_tables import Value, items_of
from promptwitness.inputs.log_formats import LoggedReply
from promptwitness.inputs.rows import Broken
from promptwitness.inputs.tables import stream_json
from promptwitness.inputs.traces.replies import Trace
from promptwitness.inputs.traces.span import Span
from promptwitness.inputs.traces.vendors import reader_of

_TRIED = 20
_WRAPPERS = ("data", "runs", "traces", "batches")


def records_in(path: Path) -> Iterator[Value]:
    """A list, or a page of an API's results, is taken apart."""
    for value in stream_json(path):
        if isinstance(value, Broken) or reader_of(value[1]):
            yield value
            continue
        place, found = value
        inner = [found[key] for key in _WRAPPERS if key in found] if isinstance(found, dict) else [found]
        is_a_list = len(inner) == 1 and isinstance(inner[0], list)
        yield from items_of(inner[0], place.removesuffix(", line 1")) if is_a_list else [value]


def is_an_export(path: Path) -> bool:
    head = itertools.islice(records_in(path), _TRIED)
    return any(not isinstance(value, Broken) and reader_of(value[1]) for value in head)


class Traces:
    """Spans wait in a temporary database, so that memory doesn't grow with the log."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("")
        self._database.executescript(
            """
            CREATE TABLE spans (trace BLOB, start REAL, span BLOB);
            CREATE INDEX by_trace ON spans (trace);
            CREATE TABLE said (digest BLOB PRIMARY KEY);
            CREATE TABLE retold (digest BLOB PRIMARY KEY, reply BLOB);
            """
        )
        self.given: set[str] = set()
        """The keys of outputs that were passed over as the app's input."""
        self.failed_calls = 0

    def read(self, path: Path, named: Callable[[str], str]) -> Iterator[LoggedReply]:
        """Take in one file, and give its broken records. `named` turns a place in it into one to show."""
        for value in records_in(path):
            broken = value if isinstance(value, Broken) else self._add(*value, named)
            if broken:
                yield LoggedReply(named(broken.place), Reply(""), broken=broken)

    def _add(self, place: str, record: Any, named: Callable[[str], str]) -> Broken | None:
        try:
            if not (reader := reader_of(record)):
                raw = json.dumps(record, ensure_ascii=False)
                return Broken(place, f"{place} is no trace, span or completion.", raw) if record else None
            for span in reader(record):
                span.place = named(place)
                # A record with no ids is a trace of its own.
                row = (
                    _digest(span.trace or f"{span.place} {span.id}"),
                    span.start or span.end,
                    pickle.dumps(span),
                )
                self._database.execute("INSERT INTO spans VALUES (?, ?, ?)", row)
        except RecursionError:
            return Broken(place, f"{place} is nested too deeply to judge.", past_limits=True)
        return None

    def replies(self, is_the_prompt: Callable[[str], bool]) -> Iterator[LoggedReply]:
        """In the order of time. Last come replies that only a later call's history holds."""
        run = self._database.execute
        for (name,) in run("SELECT trace FROM spans GROUP BY trace ORDER BY MIN(start), MIN(rowid)"):
            spans: dict[str, Span] = {}
            for (stored,) in run("SELECT span FROM spans WHERE trace = ? ORDER BY rowid", [name]):
                span = pickle.loads(stored)
                spans.setdefault(span.id, Span(span.trace, span.id)).add(span)
            trace = Trace(spans, is_the_prompt, self.given)
            self.failed_calls += trace.failed_calls
            for one in trace.replies():
                digest = _digest(one.reply.text.strip())
                if one.is_retold:
                    run("INSERT OR IGNORE INTO retold VALUES (?, ?)", [digest, pickle.dumps(one)])
                else:
                    run("INSERT OR IGNORE INTO said VALUES (?)", [digest])
                    yield one
        for (stored,) in run("SELECT reply FROM retold WHERE digest NOT IN said ORDER BY rowid"):
            yield pickle.loads(stored)

    def close(self) -> None:
        self._database.close()


def _digest(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()
