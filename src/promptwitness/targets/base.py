"""Defaults and helpers that the back ends share."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from promptwitness.chat import Ability, Failure, Reply, Request, Sampling


class Backend:
    """A Model that answers each request by itself. Subclasses write `answer`, or replace `generate`."""

    name: str
    identity: Mapping[str, Any]
    code: str | None = None
    abilities: frozenset[Ability] = frozenset()
    sampling = Sampling()
    batch_size = 1
    in_process = False
    retries: int | None = None

    def prepare(self, requests: Sequence[Request]) -> None:
        pass

    async def answer(self, request: Request) -> Reply:
        """Return the reply, or raise Failure."""
        raise NotImplementedError

    async def generate(self, requests: Sequence[Request]) -> AsyncIterator[tuple[int, Reply | Failure]]:
        for position, request in enumerate(requests):
            try:
                yield position, await self.answer(request)
            except Failure as failure:
                yield position, failure

    def redact(self, text: str) -> str:
        return text

    async def close(self) -> None:
        pass


def call_in_loop(loop: asyncio.AbstractEventLoop, function: Any, *arguments: Any) -> None:
    """Hand a result from a worker thread to a loop that may have been interrupted and closed since."""
    try:
        loop.call_soon_threadsafe(function, *arguments)
    except RuntimeError:
        return
