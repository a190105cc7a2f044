from pathlib import Path
from typing import Annotated

import typer

from promptwitness.cli import flags, leak_flags
from promptwitness.cli.execute import execute


def report(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    seed: Annotated[
        int | None, flags.option(flags.RUN, "N", "If given, it must be the run's own seed.")
    ] = None,
    show_secrets: leak_flags.ShowSecrets = False,
    redact: flags.Redact = False,
    as_json: flags.Json = False,
) -> None:
    """Show a run's result and write its report.html again, with no model call."""
    execute("report", locals())
