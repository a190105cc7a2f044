from pathlib import Path
from typing import Annotated

import typer

from promptwitness.cli import flags
from promptwitness.cli.execute import execute


def init(
    config: Annotated[Path, typer.Argument(metavar="[CONFIG]", help="A new file.")] = Path(
        "promptwitness.yaml"
    ),
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Write a short, commented config for scan."""
    execute("init", locals())
