"""history.jsonl: what each check found. Later lines add to what earlier ones say of the same check."""

from dataclasses import astuple, dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median
from typing import Any

from pydantic import TypeAdapter

from promptwitness.audits.monitor.watch import Draw
from promptwitness.errors import Incomplete
from promptwitness.runs.files import Journal
from promptwitness.runs.folder import HISTORY, RunFolder

_MISSED, _GAPS_WEIGHED = 2.5, 20


@dataclass(frozen=True)
class Entry:
    check: int
    at: str
    error: str | None = "The check was stopped before it ended."
    draws: list[Draw] = field(default_factory=list)
    log_evidence: float = 0.0
    alarm: dict[str, Any] | None = None
    """What was known of the change after this check. Once set, it is set in every later one."""
    notified: bool = False


_ENTRY = TypeAdapter(Entry)


class History:
    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.entries = folder, dict[int, Entry]()
        self._journal = Journal(folder.path / HISTORY)
        self._journal.read(self._take)

    def _take(self, line: dict[str, Any]) -> None:
        if "draws" in line:
            line = line | {"draws": [Draw(*draw) for draw in line["draws"]]}
        known = self.entries.get(line["check"])
        self.entries[line["check"]] = _ENTRY.validate_python((vars(known) if known else {}) | line)

    def write(self, check: int, **changes: Any) -> None:
        line: dict[str, Any] = {"check": check} | changes
        if "draws" in line:
            line["draws"] = list(map(astuple, line["draws"]))
        try:
            self._journal.append(line)
        except OSError as error:
            raise Incomplete(f"Could not write to {self._journal.path}: {error.strerror}.") from error
        self._take(line)

    def start(self, check: int) -> None:
        self.write(check, at=datetime.now(UTC).isoformat(timespec="seconds"))

    def close(self) -> None:
        self._journal.close()

    @property
    def done(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.error is None]

    @property
    def alarm(self) -> dict[str, Any] | None:
        return next((entry.alarm for entry in reversed(self.done) if entry.alarm), None)

    @property
    def was_notified(self) -> bool:
        """Whether the webhook was told since the alarm, or with none, since the last check that worked."""
        entries = list(self.entries.values())
        alarms = (at for at, entry in enumerate(entries) if entry.alarm)
        after_working = max((at + 1 for at, entry in enumerate(entries) if not entry.error), default=0)
        return any(entry.notified for entry in entries[next(alarms, after_working) :])

    def gap(self, every: float | None) -> tuple[float, float] | None:
        """In seconds, the wait before the latest check and the usual one, if checks were missed."""
        times = [datetime.fromisoformat(entry.at).timestamp() for entry in self.entries.values()]
        gaps = [later - earlier for earlier, later in pairwise(times[-_GAPS_WEIGHED:])]
        usual = every or (median(gaps[:-1]) if len(gaps) > 2 else None)
        return (gaps[-1], usual) if gaps and usual is not None and gaps[-1] > _MISSED * usual + 60 else None
