"""All the replies in a log, whatever its files and their formats."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from promptwitness.chat import Reply
from promptwitness.errors import InputError
from promptwitness.inputs import log_files
from promptwitness.inputs.log_files import LogFile
from promptwitness.inputs.log_formats import LoggedReply, format_of
from promptwitness.inputs.logs import TableLog, within_limits
from promptwitness.inputs.rows import Broken
from promptwitness.inputs.traces.gathering import Traces, is_an_export

_NAMED = 20


@dataclass
class Log:
    paths: Sequence[Path]
    reply_column: str | None = None
    query_column: str | None = None
    ignored_columns: Sequence[str] = ()
    holds_the_prompt: Callable[[str], bool] = lambda _: False
    notes: list[str] = field(default_factory=list, init=False)

    def __iter__(self) -> Iterator[LoggedReply]:
        files, passed_over = log_files.listed(self.paths)
        if passed_over:
            self.notes.append(
                f"These are no logs, and were not read: {', '.join(map(str, passed_over[:_NAMED]))}."
            )
        with contextlib.closing(Traces()) as traces:
            for path in files:
                try:
                    yield from self._read(path, traces, is_alone=files == list(self.paths[:1]))
                except InputError as error:
                    if len(files) == 1 or (path in self.paths and not path.exists()):
                        raise
                    yield _unread(log_files.name_of(path), str(error))
            yield from map(within_limits, traces.replies(self.holds_the_prompt))
        if traces.given:
            names = ", ".join(sorted(traces.given)[:_NAMED])
            self.notes.append(
                f"These keys of outputs hold what the app was given, and so were not judged: {names}."
            )
        if traces.failed_calls:
            self.notes.append(f"{traces.failed_calls:,} model calls failed, and have no reply to judge.")

    def _read(self, path: Path, traces: Traces, *, is_alone: bool) -> Iterator[LoggedReply]:
        name = log_files.name_of(path)
        lead = "" if is_alone else f"{name}, "
        with log_files.opened(path) as file:
            try:
                for one in self._replies(
                    file, traces, lambda place: lead + place.removeprefix(f"{file.path}, ")
                ):
                    if one.broken:
                        message = one.broken.message.replace(str(file.path), name)
                        one = replace(one, broken=replace(one.broken, message=message))
                    yield one
            except InputError as error:
                raise InputError(file.cut or str(error).replace(str(file.path), name)) from None
            if file.cut:
                yield _unread(name, file.cut)

    def _replies(self, file: LogFile, traces: Traces, named: Callable[[str], str]) -> Iterator[LoggedReply]:
        kind = format_of(file.path)
        if kind is TableLog and not (self.reply_column or self.query_column) and is_an_export(file.path):
            yield from traces.read(file.path, named)
            return
        log = kind(
            file.path, self.reply_column, self.query_column, self.ignored_columns, self.holds_the_prompt
        )
        lead = named("")
        for one in log:
            is_unnamed = one.conversation is None or str(one.place).startswith(str(one.conversation))
            own = (lead, one.conversation) if is_unnamed else one.conversation
            yield replace(one, place=f"{lead}{one.place}", conversation=own) if lead else one
        self.notes += [note for note in log.notes if note not in self.notes]

    def fingerprint(self) -> str:
        """Of the bytes. What comes through a pipe can't be read twice, so it has none."""
        digests = []
        for path in log_files.listed(self.paths)[0]:
            if not path.is_file():
                digests.append("piped")
                continue
            try:
                with path.open("rb") as file:
                    digests.append(hashlib.file_digest(file, "sha256").hexdigest())
            except OSError as error:
                raise InputError(f"Could not read {path}: {error.strerror}. Check the path.") from error
        return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()


def _unread(name: str, why: str) -> LoggedReply:
    return LoggedReply(name, Reply(""), broken=Broken(name, why, past_limits=True))
