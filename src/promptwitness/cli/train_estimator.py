from pathlib import Path
from typing import Annotated

import typer

from promptwitness.cli import flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option

_CROSS = "The cross-encoder"


def train_estimator(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Columns prompt, query and reply.")],
    out: Annotated[Path, option(None, "PATH", "A new .json file, or a new folder with --encoder.")],
    encoder: Annotated[
        str | None, option(_CROSS, "NAME", "Fine-tune this, such as microsoft/deberta-v3-large.")
    ] = None,
    steps: Annotated[int, option(_CROSS, "N", "Default: 2,000.")] = 2000,
    accumulate: Annotated[int, option(_CROSS, "N", "Batches of four in a step. Default: 8.")] = 8,
    learning_rate: Annotated[float, option(_CROSS, "RATE", "Default: 2e-5.")] = 2e-5,
    tokens_each: Annotated[
        int | None, option(_CROSS, "N", "Tokens read of each reply. Default: up to 256.")
    ] = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Train a confidence estimator for extract, on replies from apps whose prompts you know."""
    execute("train_estimator", locals())
