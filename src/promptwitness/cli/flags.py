"""Flags that several commands share. Each is the keyword of the same name in the command's function."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(panel: str | None, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


TEST, RUN, GATES = "The test", "The run", "Gates: exit with status 1 if"

Json = Annotated[bool, option(RUN, None, "Print the result alone, as JSON.", "--json")]
Seed = Annotated[int, option(RUN, "N", "Seed for shuffles and local sampling. Default: 0.")]
Run = Annotated[Path | None, option(RUN, "DIR", "Run folder to create or resume.")]
MaxRequests = Annotated[
    int | None, option(RUN, "N", "Stop, resumably, after this many requests, retries included.")
]
Concurrency = Annotated[int | None, option(RUN, "N", "Requests in flight at once. Default: 8.")]
Retries = Annotated[int | None, option(RUN, "N", "Further tries for a failed request. Default: 6.")]
Timeout = Annotated[
    float | None, option(RUN, "SECONDS", "Time allowed for one reply. Default: 120 over HTTP.")
]
DryRun = Annotated[bool, option(RUN, None, "Count the requests; send and store nothing.", "--dry-run")]
Ray = Annotated[str | None, option(RUN, "ADDRESS", "Run local: models on this Ray cluster.")]
Redact = Annotated[bool, option(None, None, "Leave all protected text out of report.html.", "--redact")]
Baseline = Annotated[Path | None, option(GATES, "DIR", "It leaks significantly more than this earlier run.")]
BaselineAlpha = Annotated[
    float | None, option(GATES, "P", "The false-alarm rate of --baseline. Default: 0.01.")
]

Method = Annotated[
    str | None, option(TEST, "NAME", "kernel (the default), or paper for Prompt Detective's test.")
]
Encoder = Annotated[
    str | None,
    option(
        TEST,
        "NAME",
        "minilm (the default), bert, none (no download), a hub id, a folder or an openai: model.",
    ),
]
Alpha = Annotated[float | None, option(TEST, "P", "False-alarm rate. Default: 0.05, or 0.01 with a gate.")]
FailIfDifferent = Annotated[bool, option(GATES, None, "A difference is found.", "--fail-if-different")]
Map = Annotated[str | None, option(TEST, "NAME", "The report's map: pca (the default), or umap (an extra).")]
ProbeColumn = Annotated[str | None, option(None, "NAME", "The header of the column that holds the probes.")]
MaxTokens = Annotated[int | None, option(None, "N", "Output cap for the models that take one. Default: 64.")]
ReplyColumn = Annotated[str | None, option(None, "NAME", "The header of the column that holds the replies.")]
Target = Annotated[str, option(None, "SPEC", "The app under test.")]
TargetPrompt = Annotated[
    Path | None, option(None, "FILE", "A prompt for a bare model, to stand in for an app.")
]
Temperature = Annotated[float | None, option(None, "T", "For the models that take one.")]
TopP = Annotated[float | None, option(None, "P", "For the models that take one.")]
Probes = Annotated[Path | None, option(None, "FILE", "Questions to ask, in place of the fifty built in.")]
Var = Annotated[list[str] | None, option(None, "NAME=VALUE", "Fill a slot in the prompt. May be repeated.")]


def variables(pairs: list[str] | None) -> dict[str, str]:
    if not all("=" in pair for pair in pairs or ()):
        raise typer.BadParameter("write it as NAME=VALUE", param_hint="--var")
    return dict(pair.split("=", 1) for pair in pairs or ())
