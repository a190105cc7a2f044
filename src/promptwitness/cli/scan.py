from pathlib import Path
from typing import Annotated

import typer

from promptwitness.cli import flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option


def scan(
    config: Annotated[Path, typer.Argument(metavar="[CONFIG]", help="As init writes it.")] = Path(
        "promptwitness.yaml"
    ),
    only: Annotated[
        list[str] | None, option(None, "NAME", "Run just this app, audit or APP/AUDIT. May be repeated.")
    ] = None,
    baseline: flags.Baseline = None,
    redact: flags.Redact = False,
    ray: flags.Ray = None,
    run: flags.Run = None,
    max_requests: flags.MaxRequests = None,
    concurrency: flags.Concurrency = None,
    retries: flags.Retries = None,
    timeout: flags.Timeout = None,
    dry_run: flags.DryRun = False,
    seed: Annotated[int | None, option(flags.RUN, "N", "Default: the config's, or 0.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Run the audits that a config names, with gates for CI. Use it only on apps that you own or may test."""
    execute("scan", locals())
