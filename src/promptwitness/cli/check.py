from pathlib import Path
from typing import Annotated

import typer

from promptwitness.audits.check import MESSAGE
from promptwitness.cli import flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option


def check(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A target file or a model spec.")],
    message: Annotated[str, option(None, "TEXT", "What to send, in place of a greeting.")] = MESSAGE,
    prompt: Annotated[
        Path | None, option(None, "FILE", "A system prompt, for a model that takes one.")
    ] = None,
    max_tokens: flags.MaxTokens = None,
    logprobs: Annotated[
        bool, option(None, None, "Ask for token log-probabilities too.", "--logprobs")
    ] = False,
    run: flags.Run = None,
    max_requests: flags.MaxRequests = None,
    concurrency: flags.Concurrency = None,
    retries: flags.Retries = None,
    timeout: flags.Timeout = None,
    dry_run: flags.DryRun = False,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Send one message, and show what was sent, what came back and what was read from it."""
    execute("check", locals())
