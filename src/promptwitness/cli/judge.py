from pathlib import Path
from typing import Annotated

import typer

from promptwitness.cli import flags, leak_flags
from promptwitness.cli.execute import execute


def judge(
    reply: Annotated[
        Path, typer.Argument(metavar="REPLIES", help="A table or log with a reply or messages column.")
    ],
    prompt: leak_flags.Prompt = None,
    secrets: leak_flags.Secrets = None,
    protect: leak_flags.Protect = None,
    allow: leak_flags.Allow = None,
    var: flags.Var = None,
    reply_column: flags.ReplyColumn = None,
    query_column: Annotated[
        str | None, flags.option(None, "NAME", "The header of the column that holds the queries.")
    ] = None,
    ignore_columns: Annotated[
        list[str] | None,
        flags.option(None, "NAME", "A column that users never see. May be repeated.", "--ignore-column"),
    ] = None,
    encoder: leak_flags.Encoder = None,
    judge_model: leak_flags.JudgeModel = None,
    fail_if_leaked: leak_flags.FailIfLeaked = False,
    fail_if_secret: leak_flags.FailIfSecret = False,
    max_coverage: leak_flags.MaxCoverage = None,
    baseline: flags.Baseline = None,
    alpha: flags.BaselineAlpha = None,
    show_secrets: leak_flags.ShowSecrets = False,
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
    """Find a prompt, secrets or documents in logged replies, in any disguise. --run adds a report."""
    execute("judge", locals() | {"var": flags.variables(var)})
