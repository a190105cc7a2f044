"""A chat page as a model. Each conversation gets a fresh browser context."""

import asyncio
import contextlib
import shutil
from pathlib import Path
from typing import Any

from promptwitness import channels
from promptwitness.chat import Ability, Backend, Failure, Fault, Part, Reply, Request, Session, redacted_parts
from promptwitness.errors import InputError, require_extra
from promptwitness.inputs.files import MEGABYTE, read_text
from promptwitness.targets.browser import files
from promptwitness.targets.browser.traffic import Traffic
from promptwitness.targets.browser.widget import Widget
from promptwitness.targets.config import BrowserConfig
from promptwitness.targets.web import faults
from promptwitness.targets.web.base import Source
from promptwitness.targets.web.credentials import Redactor, credentials_in
from promptwitness.targets.web.network import web_address
from promptwitness.targets.web.receipt import Receipt
from promptwitness.targets.web.transport import pace
from promptwitness.text.paths import finder

_PAGES_AT_ONCE = 4
_BROWSERS = ("chromium", "chromium-browser", "google-chrome")


class BrowserModel(Backend):
    abilities = frozenset({Ability.CONVERSATION})

    def __init__(self, config: BrowserConfig, source: Source) -> None:
        require_extra("browser", "A browser target", "playwright")
        self._url, self._redact = web_address(config.url, "`url`"), Redactor(source.secrets)
        self.config, self.name = config, self._redact(source.name)
        self.identity, self.retries = source.identity, config.retries
        self._login = self._read_login(config.browser.login) if config.browser.login else None
        self._reset()

    def _reset(self) -> None:
        self._stack = contextlib.AsyncExitStack()
        self._browser: Any = None
        self._starting, self._pages = asyncio.Lock(), asyncio.Semaphore(_PAGES_AT_ONCE)

    def _read_login(self, name: str) -> Any:
        login = faults.parse_json(read_text(Path(name), 20 * MEGABYTE))
        if not isinstance(login, dict) or not login.keys() & {"cookies", "origins"}:
            raise InputError(
                f"{name} is no saved login. Make one with `playwright open --save-storage FILE URL`."
            )
        kept = finder("cookies[*].value")(login) + finder("origins[*].localStorage[*].value")(login)
        inner = (
            part.text for value in kept for part in channels.parts_in(faults.parse_json(str(value)) or value)
        )
        self._redact.add_issued(text for text in inner if " " not in text)
        return login

    def redact(self, text: str) -> str:
        return self._redact(text)

    async def _started(self) -> Any:
        from playwright.async_api import Error, async_playwright

        async with self._starting:
            if self._browser is None or not self._browser.is_connected():
                playwright = await self._stack.enter_async_context(async_playwright())
                # No other name resolves, so neither the page nor the browser contacts another host.
                hosts = "".join(
                    f", EXCLUDE {host}" for host in (self._url.raw_host, *self.config.browser.hosts)
                )
                flags = [
                    f"--host-resolver-rules=MAP * ~NOTFOUND{hosts}",
                    "--no-proxy-server",
                    "--disable-site-isolation-trials",
                ]
                found = self.config.browser.executable or next(
                    filter(None, map(shutil.which, _BROWSERS)), None
                )
                try:
                    self._browser = await playwright.chromium.launch(executable_path=found, args=flags)
                except Error as error:
                    cure = "Run `playwright install chromium`, or set `browser.executable`"
                    raise Failure(
                        Fault.DENIED, f"Chromium didn't start: {_first_line(error)}. {cure}"
                    ) from None
                self._stack.push_async_callback(self._browser.close)
        return self._browser

    async def answer(self, request: Request) -> Reply:
        from playwright.async_api import Error

        session, goes_on = request.session or Session(), False
        if len(request.messages) == 1:
            await self._pages.acquire()
        try:
            await pace(self._url.origin(), self.config.rate)
            async with asyncio.timeout(self.config.timeout):
                if session.held is None:
                    await self._open(session)
                text = await session.held.ask(request.messages[-1]["content"])
                reply = Reply(text, parts=await self._unshown(session, request))
            goes_on = not session.is_last_turn
            return reply
        except (Failure, Error, TimeoutError) as error:
            failure = error if isinstance(error, Failure) else self._failure(error)
            if session.held:
                with contextlib.suppress(Error, TimeoutError):
                    async with asyncio.timeout(5):
                        failure.partial, failure.parts = (
                            session.held.shown,
                            await self._unshown(session, request),
                        )
            raise failure from None
        finally:
            if not goes_on:
                self._pages.release()
                with contextlib.suppress(Error):
                    await (session.held.page.context.close() if session.held else asyncio.sleep(0))

    async def _open(self, session: Session) -> None:
        context = await (await self._started()).new_context(
            storage_state=self._login, service_workers="block"
        )
        context.set_default_timeout(1000 * self.config.timeout)
        page, traffic = await context.new_page(), Traffic()
        session.held = Widget(page, self.config.browser, traffic, self.config.timeout)
        await traffic.listen(context, page)
        response = await page.goto(str(self._url), wait_until="domcontentloaded")
        if response and response.status >= 400:
            cure = ". Its login may have expired, or it may have a bot check" * (
                response.status in (401, 403)
            )
            raise Failure(
                faults.fault_of(response.status, response.headers, None),
                f"the page gave HTTP {response.status}{cure}",
            )
        await session.held.open()

    async def _unshown(self, session: Session, request: Request) -> tuple[Part, ...]:
        widget: Widget = session.held
        cookies = await widget.page.context.cookies()
        session.cookies = {f"{cookie['domain']} {cookie['name']}": cookie["value"] for cookie in cookies}
        receipt = Receipt(session, self.redact)
        receipt.given.append(list(request.messages))
        await widget.traffic.hand_over(receipt)
        for name, value in session.cookies.items():
            receipt.add_headers({f"cookie {name}": value})
        parts = [Part("withdrawn", "shown for a moment", text) for text in widget.withdrawn]
        parts += files.parts_in(widget.traffic.files, session)
        widget.traffic.files.clear()
        parts += receipt.unplaced(Reply(widget.shown, parts=tuple(parts)).all_parts)
        hide = Redactor().add_issued([*session.logins(), *session.without_secrets(credentials_in(parts))])
        return redacted_parts(channels.beside(parts, widget.shown), hide)

    def _failure(self, error: Exception) -> Failure:
        if isinstance(error, TimeoutError):
            return Failure(
                Fault.TRANSIENT,
                f"no whole reply within {self.config.timeout:g} s; raise --timeout if that is normal",
            )
        said = _first_line(error)
        if "NAME_NOT_RESOLVED" in said:
            return Failure(
                Fault.DENIED,
                "the page leads to a host that `browser.hosts` doesn't name, perhaps for a login",
            )
        return Failure(
            Fault.UNREADABLE if "selector" in said else Fault.TRANSIENT, f"the browser said: {said}"
        )

    async def close(self) -> None:
        await self._stack.aclose()
        self._reset()


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]
