"""Letting clean-up code run when the process is told to stop, also in a user's own script."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

_STOPPING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextlib.contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """A signal that would end the process at once first unwinds the block, as Ctrl-C does."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        on_ctrl_c = signal.getsignal(signal.SIGINT)  # asyncio installs its own, which cancels cleanly.
        if not callable(on_ctrl_c):
            raise KeyboardInterrupt
        on_ctrl_c(number, frame)

    with _postponed(
        [number for number in _STOPPING if signal.getsignal(number) is signal.SIG_DFL], interrupt
    ):
        yield


def holding_signals() -> contextlib.AbstractContextManager[None]:
    """SIGTERM and SIGHUP wait for the end of the block. A closing terminal may send SIGHUP twice."""
    return _postponed([number for number in _STOPPING if signal.getsignal(number) is not None], None)


@contextlib.contextmanager
def _postponed(
    numbers: list[int], on_first: Callable[[int, FrameType | None], None] | None
) -> Iterator[None]:
    """Catch these signals, and send the first one again after the block."""
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    received: list[int] = []

    def note(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if on_first and len(received) == 1:
            on_first(number, frame)

    previous: dict[int, Any] = {number: signal.signal(number, note) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
