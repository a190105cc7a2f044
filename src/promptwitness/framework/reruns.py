"""Running into a folder that holds a finished run. Old replies must never pass for a fresh check."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, ParamSpec, TypeVar

from promptwitness.errors import Incomplete, InputError
from promptwitness.reporting import html
from promptwitness.runs.folder import EXPORTS, REPORT, reopen_run

Stored = Literal["no result", "same gates", "other gates"]
Keywords = ParamSpec("Keywords")
Returned = TypeVar("Returned")

in_a_scan: ContextVar[list[Stored] | None] = ContextVar("in_a_scan", default=None)
"""A scan resumes with some audits finished, so it decides for them all. Each notes here what it found."""


@contextlib.contextmanager
def deciding_for_all() -> Iterator[list[Stored]]:
    repeats: list[Stored] = []
    token = in_a_scan.set(repeats)
    try:
        yield repeats
    finally:
        in_a_scan.reset(token)


def refusal(path: Path, created: str) -> Incomplete:
    return Incomplete(
        f"{path} holds a finished run of {created[:10]}, which says nothing of the app as it is now. For a "
        "fresh check, leave --run out or name a new folder. `promptwitness report` shows the stored result.",
        path,
        resumable=False,
    )


def retiring_stale_reports(audit: Callable[Keywords, Returned]) -> Callable[Keywords, Returned]:
    """If the audit ends with no result, the reports of an earlier run stop looking like its own."""

    @functools.wraps(audit)
    def run(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Returned:
        path, baseline = keywords.get("run"), keywords.get("baseline")
        is_its_own = path and baseline and os.path.realpath(str(path)) == os.path.realpath(str(baseline))
        if is_its_own and audit.__name__ != "judge":  # `judge` reads its log afresh.
            raise InputError("A run can't be its own --baseline. Give --run a new folder.")
        try:
            return audit(*arguments, **keywords)
        except (InputError, Incomplete) as error:
            if isinstance(path, str | Path) and not (
                keywords.get("dry_run") or getattr(error, "result", None)
            ):
                _retire(Path(path), audit.__name__)
            raise

    return run


def _retire(path: Path, audit: str) -> None:
    # A folder that is in use, or that this release can't open, is left alone.
    with contextlib.suppress(InputError, Incomplete, OSError):
        if (path / REPORT).exists():
            with reopen_run(path) as folder:
                if folder.manifest["audit"] == audit:
                    folder.write(REPORT, html.retired_page(folder.manifest))
                    for name in EXPORTS:
                        (path / name).unlink(missing_ok=True)
