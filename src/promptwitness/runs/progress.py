"""Progress on stderr: a bar at a terminal, and otherwise a line in the log now and then."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

log = logging.getLogger(__name__)

_LOG_SECONDS = 15


@contextlib.contextmanager
def progress(done: int, total: int, quiet: bool = False) -> Iterator[Callable[[], None]]:
    """Yield a function to call once for each reply."""
    if quiet:
        yield lambda: None
        return
    console = Console(stderr=True)
    logged = time.monotonic()
    columns = ("Collecting replies", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(
        *columns, console=console, transient=True, redirect_stdout=False, speed_estimate_period=300
    )
    task = bar.add_task("", total=total, completed=done)
    visible = total > 1 and (console.is_terminal or console.is_jupyter)

    def advance() -> None:
        nonlocal done, logged
        done += 1
        if visible:
            bar.advance(task)
        elif time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            log.info("Collected %d of %d replies.", done, total)

    with bar if visible else contextlib.nullcontext():
        yield advance
