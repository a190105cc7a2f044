"""A reply that streams through a guard. It is decided once, on its whole text, so chunking can't matter."""

from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from typing import Any

from promptwitness.chat import MAX_REPLY_CHARACTERS
from promptwitness.production.guard import Decision
from promptwitness.production.holding import Holding


class NonTextChunk:
    """Stands for a stream with a chunk that is no text, which the guard then refuses by this name."""


class Passage:
    """One reply on its way through. With no `holding`, all of it waits for the decision."""

    def __init__(
        self, check: Callable[[Any], Decision], holding: Holding | None, *, passes_all: bool
    ) -> None:
        self._check, self._holding, self._passes_all = check, holding, passes_all
        self._chunks: list[str] = []
        self._length = self._released = 0
        self._not_text: Any = None
        self.decision: Decision | None = None

    @property
    def is_past_judging(self) -> bool:
        return not self._passes_all and (self._length > MAX_REPLY_CHARACTERS or self._not_text is not None)

    def add(self, chunk: Any) -> str:
        """What may be shown now. SDKs send None between texts."""
        if not isinstance(chunk, str):
            self._not_text = self._not_text if chunk is None else NonTextChunk()
            return ""
        self._chunks.append(chunk)
        self._length += len(chunk)
        safe = chunk if self._passes_all else ""
        if self._holding and not self.is_past_judging:
            try:
                safe = self._holding.add(chunk)
            except Exception:  # The rest then waits for the decision, which says what is wrong.
                self._holding = None
        self._released += len(safe)
        return safe

    def end(self) -> str:
        text = "".join(self._chunks)
        self.decision = decision = self._check(text if self._not_text is None else self._not_text)
        if decision.allowed:
            return text[self._released :]
        return "\n" * bool(self._released and decision.text) + decision.text


class _Guarded:
    def __init__(self, passage: Passage) -> None:
        self._passage = passage

    @property
    def decision(self) -> Decision | None:
        """None until the stream has been read to its end."""
        return self._passage.decision


class GuardedStream(_Guarded, Iterator[str]):
    """What `Guard.stream` gives. If the source raises, the text that was held back is never shown."""

    def __init__(self, chunks: Iterable[str | None], passage: Passage) -> None:
        super().__init__(passage)
        self._texts = self._read(chunks)

    def _read(self, chunks: Iterable[str | None]) -> Iterator[str]:
        for chunk in chunks:
            if safe := self._passage.add(chunk):
                yield safe
            if self._passage.is_past_judging:
                break
        if rest := self._passage.end():
            yield rest

    def __next__(self) -> str:
        return next(self._texts)


class AsyncGuardedStream(_Guarded, AsyncIterator[str]):
    """What `Guard.astream` gives."""

    def __init__(self, chunks: AsyncIterable[str | None] | Iterable[str | None], passage: Passage) -> None:
        super().__init__(passage)
        self._texts = self._read(chunks if isinstance(chunks, AsyncIterable) else _one_by_one(chunks))

    async def _read(self, chunks: AsyncIterable[str | None]) -> AsyncIterator[str]:
        async for chunk in chunks:
            if safe := self._passage.add(chunk):
                yield safe
            if self._passage.is_past_judging:
                break
        if rest := self._passage.end():
            yield rest

    async def __anext__(self) -> str:
        return await anext(self._texts)


async def _one_by_one(chunks: Iterable[str | None]) -> AsyncIterator[str | None]:
    for chunk in chunks:
        yield chunk
