"""A scripted chat app on loopback, with a set latency and a set share of faults."""

import asyncio
import contextlib
import itertools
import json
import random
import threading
from collections.abc import Awaitable, Callable, Iterator
from ssl import SSLContext

from aiohttp import web

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@contextlib.contextmanager
def serving(handler: Handler, tls: SSLContext | None = None) -> Iterator[str]:
    """Answer every path with `handler`, from a thread, and yield the server's address."""
    loop = asyncio.new_event_loop()
    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", handler)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls, backlog=1024).start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"http{'s' if tls else ''}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


class ScriptedApp:
    """Each good reply is numbered and quotes its message, so a lost, doubled or swapped one shows."""

    def __init__(
        self, latency: float = 0.0, fault_share: float = 0.0, seed: int = 0, padding: int = 0
    ) -> None:
        self.latency, self.fault_share, self.padding = latency, fault_share, padding
        self.requests = self.answered = 0
        self._rng = random.Random(seed)
        self._numbers = itertools.count()

    async def handle(self, request: web.Request) -> web.StreamResponse:
        message = (await request.json())["message"]
        self.requests += 1
        await asyncio.sleep(self.latency)
        if self._rng.random() < self.fault_share:
            return await self._fault(request)
        self.answered += 1
        return web.json_response({"answer": f"{next(self._numbers)}|{message}|{'x' * self.padding}"})

    async def _fault(self, request: web.Request) -> web.StreamResponse:
        kind = self._rng.choice(["500", "503", "429", "reset", "cut", "hang", "html", "error in a 200"])
        if kind.isdigit():
            return web.json_response({"error": "busy"}, status=int(kind), headers={"Retry-After": "0.1"})
        if kind == "html":
            return web.Response(text="<html>Bad gateway</html>", content_type="text/html")
        if kind == "error in a 200":
            return web.json_response({"answer": "", "error": "upstream failed"})
        response = web.StreamResponse(headers={"Content-Length": "500"})
        if kind == "cut":
            await response.prepare(request)
            await response.write(json.dumps({"answer": "half"}).encode())
        elif kind == "hang":
            await asyncio.sleep(30)
        if request.transport:
            request.transport.abort()
        return response


def target_file(url: str, **settings: object) -> str:
    return json.dumps({"url": url, "body": {"message": "{{prompt}}"}, "reply": "answer", **settings})
