"""Running into a folder that holds a finished run. Old replies must never pass for a fresh check."""

import contextlib
import logging
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal

from promptwitness.errors import Incomplete, InputError
from promptwitness.gaps import GapName
from promptwitness.options import Budgeted, Command
from promptwitness.reporting.pages import render
from promptwitness.runs.folder import EXPORTS, REPORT, RunFolder, reopen_run, stored_result
from promptwitness.runs.manifest import read_manifest, same_gates

log = logging.getLogger(__name__)

Held = Literal["no result", "other gates", "passed", "failed"]
"""What a folder holds. The last two are results under the same gates."""

in_a_scan: ContextVar[list[Held] | None] = ContextVar("in_a_scan", default=None)
"""A scan resumes with some audits finished, so it decides for them all. Each notes here what it found."""


def stored_result_of(path: Path | None, manifest: Mapping[str, Any]) -> Held:
    held: Held = "no result"
    if path and (result := stored_result(path)):
        same = same_gates(read_manifest(path), manifest)
        held = "other gates" if not same else "failed" if result.get("failed_gates") else "passed"
        if result.get("is_withheld") and _has_failed_requests(result):
            held = "no result"  # A resume sends those again.
    if (noted := in_a_scan.get()) is not None:
        noted.append(held)
    return held


def _has_failed_requests(result: Mapping[str, Any]) -> bool:
    return any(gap["name"] == GapName.FAILED_REQUESTS for gap in result["gaps"])


def refuse_stale_pass(folder: RunFolder, held: Held | None, *, is_gated: bool) -> None:
    if held in (None, "no result") or not folder.is_begun:
        return
    if held == "passed" and is_gated and in_a_scan.get() is None:
        raise refusal(folder.path)
    log.warning(
        "%s holds a finished run of %s, whose replies are used again. For the app as it is now, give --run "
        "a new folder.",
        folder.path,
        folder.manifest["created"][:10],
    )


def refusal(path: Path) -> Incomplete:
    return Incomplete(
        f"{path} holds a finished run of {read_manifest(path)['created'][:10]}, which says nothing of the "
        "app as it is now. For a fresh check, leave --run out or name a new folder. "
        "`promptwitness report` shows the stored result.",
        path,
        resumable=False,
    )


@contextlib.contextmanager
def retiring_stale_reports(name: str, options: Command) -> Iterator[None]:
    """If the command ends with no result, the reports of an earlier run stop looking like its own."""
    try:
        yield
    except (InputError, Incomplete) as error:
        writes = isinstance(options, Budgeted) and not options.dry_run and not getattr(error, "result", None)
        if writes and isinstance(path := getattr(options, "run", None), str | Path):
            _retire(Path(path), name)
        raise


def _retire(path: Path, audit: str) -> None:
    # A folder that is in use, or that this release can't open, is left alone.
    with contextlib.suppress(InputError, Incomplete, OSError):
        if (path / REPORT).exists():
            with reopen_run(path) as folder:
                if folder.manifest["audit"] == audit:
                    folder.write(REPORT, render("reporting/retired.html", folder.manifest))
                    for name in EXPORTS:
                        (path / name).unlink(missing_ok=True)
