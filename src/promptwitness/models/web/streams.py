"""Splitting server-sent events and newline-delimited JSON, however the bytes are chunked."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass

_LINE_END = re.compile(rb"\r\n|\r|\n")
_FORMATS = {
    "text/event-stream": "sse",
    "application/x-ndjson": "ndjson",
    "application/ndjson": "ndjson",
    "application/jsonl": "ndjson",
    "application/x-jsonlines": "ndjson",
}


@dataclass(frozen=True)
class Event:
    data: str
    name: str = ""


def stream_format(content_type: str) -> str | None:
    return _FORMATS.get(content_type)


async def events(chunks: AsyncIterator[bytes], kind: str) -> AsyncIterator[Event]:
    data: list[str] = []
    name = ""
    async for line in _lines(chunks):
        if kind == "ndjson":
            if line.strip():
                yield Event(line)
        elif line:
            field, _, value = line.partition(":")
            if field == "data":
                data.append(value.removeprefix(" "))
            elif field == "event":
                name = value.strip()
        else:
            if data or name:
                yield Event("\n".join(data), name)
            data, name = [], ""
    if data or name:
        yield Event("\n".join(data), name)


async def _lines(chunks: AsyncIterator[bytes]) -> AsyncIterator[str]:
    """Split bytes, not text: str.splitlines would also break at U+2028 inside a reply."""
    pending = bytearray()
    after_cr = False
    encoding = "utf-8-sig"
    async for chunk in chunks:
        *ended, rest = _LINE_END.split(chunk.removeprefix(b"\n") if after_cr else chunk)
        after_cr = chunk.endswith(b"\r")
        for part in ended:
            yield (pending + part).decode(encoding, "replace")
            pending.clear()
            encoding = "utf-8"
        pending += rest
    if pending:
        yield pending.decode(encoding, "replace")
