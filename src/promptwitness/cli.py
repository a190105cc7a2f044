"""The `promptwitness` command. Nothing heavy is imported until a command runs."""

import io
import sys
from typing import Annotated, Any

import typer

from promptwitness.cli import (
    approve,
    canary,
    check,
    compare,
    demo,
    extract,
    init,
    judge,
    recover,
    report,
    scan,
    train_estimator,
    train_ranker,
    verify,
)
from promptwitness.version import __version__

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode="markdown"
)
for command in (
    demo.demo,
    init.init,
    scan.scan,
    verify.verify,
    compare.compare,
    approve.approve,
    extract.extract,
    judge.judge,
    recover.recover,
    canary.canary,
    check.check,
    report.report,
    train_estimator.train_estimator,
    train_ranker.train_ranker,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"promptwitness {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Audit what is in an LLM app's prompt.

    Exit status: 0 done, 1 a gate failed, 2 bad usage or input, 3 incomplete and resumable, 4 a bug of ours.
    """


class _Pipe(io.FileIO):
    """A reader that has gone, as `| head` does, must not change the exit status."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def main() -> None:
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            if stream is getattr(sys, f"__{name}__") and not stream.isatty():
                pipe = io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False))
                setattr(sys, name, stream := io.TextIOWrapper(pipe, stream.encoding, line_buffering=True))
            # A console that can't show a reply's characters gets escapes, not a crash.
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="promptwitness")
