"""What a page sends and receives, whether or not it shows that."""

import asyncio
import contextlib
import itertools
import json
import re
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote_plus

from yarl import URL

from promptwitness.chat import Failure, Fault, Part
from promptwitness.targets.web import faults
from promptwitness.targets.web.credentials import JWT, names_credential
from promptwitness.targets.web.stream_parts import StreamedParts
from promptwitness.targets.web.transport import EXPIRED, MAX_BODY_BYTES
from promptwitness.text.packaged import packaged_text

_OF_SCRIPTS = ("fetch", "xhr", "eventsource")
_KEEP_ALIVE = 24
"""A frame or chunk that only repeats itself, and is this short, is no sign that a reply is under way."""
_TEXT_IN_BYTES = re.compile(r"[^\x00-\x08\x0b-\x1f\x7f\ufffd]{4,}")


class Traffic:
    def __init__(self) -> None:
        self.last_arrival = time.monotonic()
        self.blocked_hosts: set[str] = set()
        self.failure: Failure | None = None
        self.under_way: set[Any] = set()
        """Requests that carry the message, and have not finished."""
        self._word: str | None = None
        self._carriers: set[Any] = set()
        self._bodies: dict[tuple[str, str], list[str]] = {}
        self._frames: dict[str, list[str]] = {}
        self._size, self._short = 0, set[str]()
        self._reading: list[asyncio.Task[None]] = []

    async def listen(self, context: Any, page: Any) -> None:
        await context.expose_function("__promptwitness", self._chunk)
        await context.add_init_script(packaged_text("targets/browser/listen.js"))
        context.on("request", self._request)
        context.on("response", self._response)
        context.on("requestfinished", self.under_way.discard)
        context.on("requestfailed", self._failed)
        page.on("websocket", self._socket)
        # An EventSource's events go only to listeners of their own name, so a script can't hear them all.
        session = await context.new_cdp_session(page)
        session.on(
            "Network.eventSourceMessageReceived", lambda event: self._frame("event stream", event["data"])
        )
        await session.send("Network.enable")

    def expect(self, message: str) -> None:
        """The message is known by its longest word, which escaping leaves alone."""
        self._word = max(
            re.findall(r"[^\W_]+", message), key=lambda word: (word.isascii(), len(word)), default=""
        )
        self.failure, self.last_arrival = None, time.monotonic()

    def _carries(self, data: str | bytes | None) -> bool:
        text = data.decode(errors="replace") if isinstance(data, bytes) else data or ""
        word = self._word
        return word is not None and (word in unquote_plus(text) or json.dumps(word)[1:-1] in text)

    @property
    def has_sent(self) -> bool:
        return bool(self._carriers)

    def _request(self, request: Any) -> None:
        if request.resource_type in (*_OF_SCRIPTS, "document") and (
            self._carries(request.post_data_buffer) or self._carries(URL(request.url).raw_query_string)
        ):
            self.under_way.add(request)
            self._carriers.add(request)

    def _response(self, response: Any) -> None:
        if response.request in self.under_way and response.status >= 400:
            hint = f". {EXPIRED}" * (response.status in (401, 403))
            message = f"the page's own request got HTTP {response.status}{hint}"
            self.failure = Failure(faults.fault_of(response.status, response.headers, None), message)
        if response.request.resource_type == "document":
            self._reading.append(asyncio.create_task(self._document(response)))

    async def _document(self, response: Any) -> None:
        from playwright.async_api import Error

        with contextlib.suppress(Error):  # A redirect has no body.
            self._chunk("page", response.url, (await response.body()).decode(errors="replace"))

    def _failed(self, request: Any) -> None:
        is_blocked = "NAME_NOT_RESOLVED" in str(request.failure)
        self.blocked_hosts.update([str(URL(request.url).host)] * is_blocked)
        # A page may hang up on a stream once it has read the end. Analytics may be sent the message too.
        if request in self.under_way and not is_blocked and "ABORTED" not in str(request.failure):
            self.failure = Failure(Fault.TRANSIENT, f"the page's own request broke off ({request.failure})")
        self._carriers -= {request} if is_blocked else set()
        self.under_way.discard(request)

    def _socket(self, socket: Any) -> None:
        def sent(frame: str | bytes) -> None:
            self._carriers.update([socket] * self._carries(frame))

        def closed(*_: Any) -> None:
            if socket in self._carriers and not self.failure:
                self.failure = Failure(Fault.TRANSIENT, "the page's socket closed in the middle of a reply")

        def broken(error: str) -> None:
            self.blocked_hosts.update([str(URL(socket.url).host)] * ("NAME_NOT_RESOLVED" in error))

        socket.on("framesent", sent)
        socket.on("framereceived", lambda frame: self._frame(f"socket {URL(socket.url).path}", frame))
        socket.on("close", closed)
        socket.on("socketerror", broken)

    def _arrived(self, text: str) -> bool:
        if text not in self._short:
            self.last_arrival = time.monotonic()
        self._short.update(
            [text] * (len(text) < _KEEP_ALIVE and bool(re.search(r"(?i)ping|heartbeat|^\W*\d?\W*$", text)))
        )
        self._size += len(text)
        if self._size > MAX_BODY_BYTES:
            self.failure = faults.too_large(f"the page received over the limit of {MAX_BODY_BYTES >> 20} MB")
        return self._size <= MAX_BODY_BYTES

    def _chunk(self, request: str, url: str, text: str) -> None:
        if self._arrived(text):
            self._bodies.setdefault((request, URL(url).path), []).append(text)

    def _frame(self, source: str, frame: str | bytes) -> None:
        texts = [frame] if isinstance(frame, str) else _TEXT_IN_BYTES.findall(frame.decode(errors="replace"))
        self._frames.setdefault(source, []).extend(filter(self._arrived, texts))

    async def take(self, redact: Callable[[str], str]) -> list[Part]:
        """All that has arrived since the last time."""
        await asyncio.gather(*self._reading)
        sources = [(f"response of {path}", _records("".join(own))) for (_, path), own in self._bodies.items()]
        sources += [(source, _longest(frames)) for source, frames in self._frames.items()]
        self._bodies, self._frames, self._size, self._reading, self._word = {}, {}, 0, [], None
        self._carriers.clear()
        parts = []
        for source, records in sources:
            joined = StreamedParts(redact)
            for record in records:
                data = faults.parse_json(re.sub(r"^(data: ?|[0-9a-z]{1,2}:|\d+)(?=[\[{\"])", "", record))
                joined.add("", record.removeprefix("data:") if data is None else data)
            parts += [
                Part(one.channel, f"{source}, {one.path}".removesuffix(", event"), one.text)
                for one in joined.joined()
            ]
        return parts


def _records(body: str) -> list[str]:
    """A stream's lines, or else the whole body."""
    is_a_stream = faults.parse_json(body) is None and re.match(
        r"\s*(data:|event:|id:|:|\w:[\[{\"]|\{\")", body
    )
    return (
        [line.replace("data: ", "data:", 1) for line in body.split("\n") if line.strip()]
        if is_a_stream
        else [body]
    )


def _longest(frames: list[str]) -> list[str]:
    """Some apps send all the text so far with each new word."""
    latest = sorted({frame for frame in frames if len(frame) > 40})
    outgrown = {one for one, after in itertools.pairwise(latest) if one in after}
    return [frame for frame in frames if frame not in outgrown]


def credentials_in(parts: list[Part]) -> Iterator[str]:
    """A page is handed tokens that no target file names."""
    for part in parts:
        yield from JWT.findall(part.text)
        yield from re.findall(
            r"""(?i)(?:token|csrf|xsrf)[\w-]*["']?\s*(?:[:=]|content=|value=)\s*["']([\w.=+/-]{16,})""",
            part.text,
        )
        if names_credential(re.split(r"[ .]", part.path)[-1]) and re.fullmatch(r"\S{16,}", part.text):
            yield part.text
