"""Running a command's function: its output, its messages and its exit status."""

import contextlib
import logging
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

import typer

from promptwitness.errors import Incomplete, InputError
from promptwitness.reporting.visible import command_line, visible

GATE_FAILED, BAD_INPUT, INCOMPLETE, BUG = 1, 2, 3, 4


def execute(command: str, flags: Mapping[str, Any]) -> None:
    """Run a command with the flags as its keywords, and exit accordingly."""
    keywords = dict(flags)
    as_json = keywords.pop("as_json")
    try:
        # Whatever a user's own function prints must not land in the result.
        with logging_to_stderr(), _stopping_on_signals(), contextlib.redirect_stdout(sys.stderr):
            from promptwitness.framework.runner import run_command

            result = run_command(command, keywords)
        _print(result, as_json)
    except InputError as error:
        raise _exit(
            BAD_INPUT, *getattr(error, "__notes__", ()), f"Error: {_masked(error, keywords)}"
        ) from None
    except Incomplete as error:
        if error.result:
            _print(error.result, as_json)
        lines = [*getattr(error, "__notes__", ()), f"Incomplete: {_masked(error, keywords)}"]
        if error.run and error.resumable:
            again = "the audit's own command" if command == "report" else "the same command"
            lines.append(
                f"There is no verdict. What was collected is kept; to resume, run {again} with --run "
                f"{command_line(error.run)}"
            )
        raise _exit(INCOMPLETE, *lines) from None
    except KeyboardInterrupt:
        raise _exit(INCOMPLETE, "Incomplete: interrupted.") from None
    except Exception as error:
        if os.environ.get("PROMPTWITNESS_DEBUG"):
            traceback.print_exc()
        # The exception's own text is left out, since it might hold a credential.
        place = traceback.extract_tb(error.__traceback__)[-1]
        what = f"{type(error).__name__} in {place.name}, line {place.lineno}"
        raise _exit(
            BUG, f"This is a bug in promptwitness ({what}). PROMPTWITNESS_DEBUG=1 shows the traceback."
        ) from None
    if getattr(result, "failed_gates", None):
        raise typer.Exit(GATE_FAILED)
    if getattr(result, "verdict", "") is None or getattr(result, "is_withheld", False):
        raise typer.Exit(INCOMPLETE)


def _print(result: Any, as_json: bool) -> None:
    if as_json:
        for text in result.json_pieces():
            sys.stdout.write(text)
        sys.stdout.flush()
    else:
        from promptwitness.reporting.terminal import show

        show(result)


def _masked(error: Exception, keywords: Mapping[str, Any]) -> str:
    """An error may quote a log, or what an app said."""
    from promptwitness.leaks.masking import Mask

    return Mask(() if keywords.get("show_secrets") else keywords.get("secrets") or ())(str(error))


def _exit(status: int, *lines: str) -> typer.Exit:
    print(visible("\n".join(lines)), file=sys.stderr)
    return typer.Exit(status)


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        lead = "Note: " if record.levelno >= logging.WARNING else ""
        print(lead + visible(record.getMessage()), file=sys.stderr)


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("promptwitness"), _ToStderr()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextlib.contextmanager
def _stopping_on_signals() -> Iterator[None]:
    """Treat a CI runner's stop and a closed terminal as Ctrl-C, so that they too clean up and can resume."""
    is_stopping = False

    def interrupt(*arguments: Any) -> None:
        # These may come twice, as from a terminal and its shell. That must not end the clean-up.
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            handler: Any = signal.getsignal(signal.SIGINT)  # asyncio installs its own, which cancels cleanly.
            handler(*arguments)

    # asyncio does that only in place of Python's default, which a job in the background doesn't have.
    handlers = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: interrupt}
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` ignores it.
        handlers[signal.SIGHUP] = interrupt
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
