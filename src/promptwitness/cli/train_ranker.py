from pathlib import Path
from typing import Annotated

import typer

from promptwitness.cli import flags, recover
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option


def train_ranker(
    table: Annotated[
        Path, typer.Argument(metavar="TABLE", help="As for recover, with the column prompt too.")
    ],
    model: recover.Model,
    out: Annotated[Path, option(None, "FILE", "A new .json file.")],
    task: recover.Task = None,
    forest: Annotated[
        bool, option(recover.METHOD, None, "Bag the trees, and don't boost.", "--forest")
    ] = False,
    drafts: recover.Drafts = None,
    shortlist: recover.Shortlist = None,
    rounds: recover.Rounds = None,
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
    """Train a ranker for recover, on outputs whose prompts you know."""
    execute("train_ranker", locals())
