"""Joining the reply out of an app's stream, and telling a finished stream from a broken one."""

import re
from itertools import pairwise
from typing import Any

from promptwitness.chat import MAX_REPLY_CHARACTERS, NO_END_MARKER, Failure, Fault, Outcome, Reply
from promptwitness.models.config import AppConfig, Stream
from promptwitness.models.web import completions, faults
from promptwitness.models.web.paths import WHOLE_BODY, finder, keys_found, text_at
from promptwitness.models.web.streams import Event

_END_NAMES = {"[done]", "done", "end", "message_end", "message_stop", "response.completed"}
_BARE_ERROR = re.compile(r"\W*(error|failed)", re.IGNORECASE)
_FINISH_PATHS = (
    "choices[0].finish_reason",
    "delta.stop_reason",
    "stop_reason",
    "finish_reason",
    "done_reason",
)


def finish_reason(data: Any) -> str | None:
    """Apps often pass their model's own finish reason through."""
    return next(filter(None, (text_at(data, path) for path in _FINISH_PATHS)), None)


def reasoning_of(data: Any, config: AppConfig) -> str:
    if config.reasoning:
        return text_at(data, config.reasoning) or ""
    messages = finder("choices[0].message")(data) + finder("choices[0].delta")(data)
    return "".join(map(completions.reasoning_in, messages))


class StreamedReply:
    def __init__(self, config: AppConfig) -> None:
        self._config = config
        self._stream = config.stream or Stream()
        self._raw = config.reply in (None, WHOLE_BODY)
        self._pieces: list[str] = []
        self._reasoning: list[str] = []
        self._finish: str | None = None
        self._keys: dict[str, None] = {}
        self._length = 0
        self.saw_end = False

    @property
    def text(self) -> str:
        """Some apps send the text so far in each event, and some close with all of it again."""
        pieces = self._pieces
        grows = len(set(pieces)) >= 3 and all(
            later.startswith(earlier) for earlier, later in pairwise(pieces)
        )
        if self._stream.cumulative or grows or (len(pieces) >= 3 and pieces[-1] == "".join(pieces[:-1])):
            return "".join(pieces[-1:])
        return "".join(pieces)

    def add(self, event: Event, data: Any) -> bool:
        """Take in one event and its parsed JSON. Return whether more may follow."""
        # With a path, text comes as JSON, so a bare "[ERROR] ..." is the app's own word on the stream.
        bare = not self._raw and data is None and _BARE_ERROR.match(event.data)
        flagged = bare or event.name.endswith(("error", ".failed"))
        error = faults.error_in(data) or (flagged and (data or event.data or event.name))
        if faults.is_filtered(error):
            self._finish, self.saw_end = "content_filter", True
            return False
        if error:
            raise Failure(faults.fault_of(200, {}, error), f"an error in the stream: {error}")
        is_marker = event.data.strip() in ("[DONE]", self._stream.end)
        last = is_marker or self._is_last(event, data)
        if self._stream.event:
            wanted = (event.name or "message") == self._stream.event
        else:  # Without a path, a closing or keep-alive event can't be told from text by its content.
            wanted = not self._raw or not (last or event.name == "ping")
        if wanted and not is_marker:
            self._take_text(event, data, last)
        self._finish = finish_reason(data) or self._finish
        self.saw_end = self.saw_end or last or (self._finish is not None and not self._stream.end)
        return not last

    def _take_text(self, event: Event, data: Any, last: bool) -> None:
        if self._raw:
            if isinstance(data, dict) and data and not self._config.reply:
                raise Failure(
                    Fault.UNREADABLE, f"its events are JSON, so set `reply`. Keys found: {keys_found(data)}"
                )
            self._append(event.data)
        elif data is None and event.data.lstrip().startswith("{"):
            raise Failure(Fault.TRANSIENT, "an event in the stream is broken JSON")
        elif (found := text_at(data, self._config.reply)) is not None:
            repeats_all = last and found == self.text
            if not self._pieces or (found and not repeats_all):
                self._append(found)
        elif len(self._keys) < 5:
            self._keys[keys_found(data)] = None
        self._reasoning.append(reasoning_of(data, self._config))

    def _append(self, piece: str) -> None:
        last = self._pieces[-1] if self._pieces else ""
        extends_last = len(piece) > len(last) and piece.startswith(last)
        self._length += len(piece) - (len(last) if extends_last or self._stream.cumulative else 0)
        if self._length > MAX_REPLY_CHARACTERS:
            raise Failure(
                Fault.REJECTED, f"the stream is over the limit of {MAX_REPLY_CHARACTERS:,} characters"
            )
        self._pieces.append(piece)

    def _is_last(self, event: Event, data: Any) -> bool:
        fields = data if isinstance(data, dict) else {}
        names = {event.name, str(fields.get("type")), str(fields.get("event"))}
        if end := self._stream.end:
            return end in names or fields.get(end) is True
        return bool(_END_NAMES & {name.lower() for name in names}) or fields.get("done") is True

    def reply(self, end_expected: bool) -> Reply:
        """`end_expected` says that this app's streams have been seen to close with an end marker."""
        complete = self.saw_end or self._stream.end == "close"
        if not complete and (end_expected or self._stream.end):
            raise Failure(Fault.TRANSIENT, "the stream closed before its end marker")
        outcome = completions.outcome_of(self._finish)
        if not self._pieces and outcome is Outcome.OK:
            found = "; ".join(self._keys) or "none"
            raise Failure(
                Fault.UNREADABLE, f"no event has text at `{self._config.reply}`. Keys found: {found}"
            )
        meta = {"finish_reason": self._finish} if self._finish else {}
        if not complete:
            outcome, meta = Outcome.TRUNCATED, {"finish_reason": NO_END_MARKER}
        return Reply(self.text, outcome, "".join(self._reasoning), meta=meta)
