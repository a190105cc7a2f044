"""Writing files that only their owner can read, and that survive a kill or a full disk."""

import contextlib
import json
import logging
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

log = logging.getLogger(__name__)

_SYNC_SECONDS = 1.0


def _open_private(path: Path, mode: str) -> IO[bytes]:
    return open(path, mode, buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


def _write_all(file: IO[bytes], data: bytes) -> None:
    while data:
        data = data[file.write(data) :]


def replace_file(path: Path, text: str | Iterable[str]) -> None:
    """Readers see the old file or the new one, never a part."""
    draft = path.with_name(f"{path.name}.part")
    try:
        with _open_private(draft, "wb") as file:
            for piece in [text] if isinstance(text, str) else text:
                _write_all(file, piece.encode("utf-8", "backslashreplace"))
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Journal:
    """An append-only file of JSON lines. Each is handed to the operating system before `append` returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damaged_lines = 0
        self._file: IO[bytes] | None = None
        self._whole_bytes = 0
        self._lead = b""
        self._synced = time.monotonic()

    def read(self, take: Callable[[dict[str, Any]], None]) -> None:
        """Pass each intact line to `take`. This must come before the first `append`."""
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                ended = line.endswith(b"\n")
                try:
                    take(json.loads(line))
                except (ValueError, LookupError, TypeError, RecursionError):
                    if not ended:
                        return  # Torn by a kill. The next append writes over it.
                    self.damaged_lines += 1
                    log.warning("Line %d of %s is damaged, and was passed over.", number, self.path)
                self._whole_bytes += len(line)
                self._lead = b"" if ended else b"\n"

    def append(self, line: dict[str, Any], *, sync: bool = False) -> None:
        if self._file is None:
            self._file = _open_private(self.path, "ab")
            self._file.truncate(self._whole_bytes)
        data = self._lead + json.dumps(line).encode() + b"\n"
        try:
            _write_all(self._file, data)
        except OSError:
            # Should room appear, the next line must not be glued to half of this one.
            file, self._file = self._file, None
            with contextlib.suppress(OSError), file:
                file.truncate(self._whole_bytes)
            raise
        self._whole_bytes += len(data)
        self._lead = b""
        if sync or time.monotonic() - self._synced > _SYNC_SECONDS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        if self._file:
            with self._file, contextlib.suppress(OSError):
                os.fsync(self._file.fileno())
        self._file = None
