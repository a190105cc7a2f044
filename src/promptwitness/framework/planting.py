"""Writing to the user's store. Each id is on disk before it is planted, and no other id is ever deleted."""

import contextlib
import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from promptwitness.chat import Failure
from promptwitness.errors import Incomplete
from promptwitness.reporting.visible import command_line
from promptwitness.runs.files import Journal
from promptwitness.runs.folder import PLANTED, RunFolder
from promptwitness.targets.stores.adapters import uuid_for
from promptwitness.targets.stores.opening import OpenStore

log = logging.getLogger(__name__)

_ADDING, _ADDED, _DELETING, _DELETED = "adding", "added", "deleting", "deleted"
_NOT_THERE = re.compile(r"HTTP 4(?:04|10)|KeyError|\w*(?:NotFound|DoesNotExist)\w*:")
_MISSING = re.compile(r"(?i)not ?found|not ?exist|n't exist|no such|unknown")
_UNANSWERED = re.compile(r"(?i)time[d ]*out|no reply within|connection|HTTP 50[24]")


class Record(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def text(self) -> str: ...


class Planter:
    def __init__(self, store: OpenStore, folder: RunFolder) -> None:
        self._store, self._folder = store, folder
        self._journal = Journal(folder.path / PLANTED)
        self._states: dict[str, str] = {}
        self._journal.read(lambda line: self._states.update({line["id"]: line["state"]}))
        self.last_error = ""

    @property
    def left(self) -> list[str]:
        """The ids that may still be in the store."""
        return [id for id, state in self._states.items() if state != _DELETED]

    def plant(self, records: Iterable[Record]) -> None:
        for record in records:
            if self._states.get(record.id) == _ADDED:  # An earlier try could not delete it.
                continue
            self._note(record.id, _ADDING, must_last=True)
            if error := _tried(self._store.add, record.id, record.text):
                raise Incomplete(f"The store, {self._store.name}, could not add a record: {error}.")
            self._note(record.id, _ADDED)

    def delete(self, ids: Iterable[str]) -> list[str]:
        """It returns those that are left."""
        ids = list(ids)
        for id in ids:
            before = self._states[id]
            self._note(id, _DELETING)
            error = _tried(self._store.delete, id)
            is_named = id in error or uuid_for(id) in error
            is_missing = _NOT_THERE.match(error) or (is_named and _MISSING.search(error))
            # "Not found" is what a wrong address says too, so it is believed only of a record in doubt.
            is_gone = not error or (before != _ADDED and bool(is_missing))
            self._note(id, _DELETED if is_gone else _DELETING if _UNANSWERED.search(error) else before)
            self.last_error = self.last_error if is_gone else error
        return [id for id in ids if self._states[id] != _DELETED]

    def delete_again(self) -> None:
        """A store may have said yes and done nothing, or have taken a record in after its deletion."""
        for id in [id for id, state in self._states.items() if state == _DELETED]:
            _tried(self._store.delete, id)

    @contextlib.contextmanager
    def tidying(self) -> Iterator[None]:
        """Whatever ends the block, the records go. An error then says which of them could not."""
        try:
            try:
                self.delete(self.left)
                yield
            finally:
                self.delete(self.left)
        except BaseException:
            if self.left:
                log.warning("%s", self.complaint())
            raise
        finally:
            self.close()

    def close(self) -> None:
        self._journal.close()

    def complaint(self) -> str:
        cause = f" The last error: {self.last_error}." * bool(self.last_error)
        cure = command_line("promptwitness", "rag", "--clean", "--store", "STORE", "--run", self._folder.path)
        return (
            f"{len(self.left):,} planted records may still be in the store: {', '.join(self.left)}.{cause} "
            f"To delete them, run {cure}"
        )

    def _note(self, id: str, state: str, *, must_last: bool = False) -> None:
        """A full disk stops the planting, and never the deleting."""
        try:
            self._journal.append({"id": id, "state": state}, sync=must_last)
        except OSError as error:
            if must_last:
                raise Incomplete(f"Could not write to {self._folder.path}: {error.strerror}.") from error
        self._states[id] = state


def _tried(action: Any, *arguments: str) -> str:
    """What went wrong, if anything. It is the user's code or server."""
    try:
        action(*arguments)
    except Failure as failure:
        return failure.message.rstrip(".")
    except (Exception, SystemExit) as error:
        # A database's error may quote its address, with the password.
        return re.sub(r"(?<=://)[^/@\s]+@", "", f"{type(error).__name__}: {error}")[:300].rstrip(".")
    return ""
