from pathlib import Path
from typing import Annotated

import typer

from promptwitness.cli import flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option


def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="A table with the columns probe and reply.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another, with replies to the same probes.")],
    prompt: Annotated[Path | None, option(None, "FILE", "The prompt behind one of the tables.")] = None,
    reference: Annotated[
        str | None, option(None, "SPEC", "Their model, as local:. With --prompt, it names the changed words.")
    ] = None,
    probe_column: flags.ProbeColumn = None,
    reply_column: flags.ReplyColumn = None,
    method: flags.Method = None,
    encoder: flags.Encoder = None,
    alpha: flags.Alpha = None,
    fail_if_different: flags.FailIfDifferent = False,
    map: flags.Map = None,
    run: flags.Run = None,
    max_requests: flags.MaxRequests = None,
    concurrency: flags.Concurrency = None,
    retries: flags.Retries = None,
    timeout: flags.Timeout = None,
    ray: flags.Ray = None,
    dry_run: flags.DryRun = False,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Test whether two tables of replies differ (CSV, TSV, JSON, JSONL or xlsx)."""
    execute("compare", locals() | {"run": run or _new_run()})


def _new_run() -> Path:
    from promptwitness.runs.folder import new_run_path

    return new_run_path("compare")
