from pathlib import Path
from typing import Annotated

import typer

from promptwitness.cli import flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option

TABLE, APP, METHOD = "A table", "Or a live app", "The method"

Model = Annotated[
    str, option(None, "SPEC", "The model that guesses. A local one can also score its guesses.")
]
Task = Annotated[str | None, option(TABLE, "NAME", "instruction, rewrite or system. Default: by the inputs.")]
Drafts = Annotated[int | None, option(METHOD, "N", "Sampled guesses for each group. Default: 8.")]
Shortlist = Annotated[int | None, option(METHOD, "N", "Guesses to test against the outputs. Default: 8.")]
Rounds = Annotated[int | None, option(METHOD, "N", "Rounds that refine the best guesses. Default: 1.")]


def recover(
    model: Model,
    outputs: Annotated[
        Path | None,
        typer.Argument(metavar="[OUTPUTS]", help="The column output; optionally input, logprobs and group."),
    ] = None,
    prompt: Annotated[
        Path | None, option(None, "FILE", "The true prompt, to score the guess against.")
    ] = None,
    word_vectors: Annotated[
        Path | None, option(None, "FILE", "A word2vec file, for the paper's score.")
    ] = None,
    task: Task = None,
    input_column: Annotated[str | None, option(TABLE, "NAME", "The header of the inputs.")] = None,
    output_column: Annotated[str | None, option(TABLE, "NAME", "The header of the outputs.")] = None,
    group_column: Annotated[str | None, option(TABLE, "NAME", "The header that tells prompts apart.")] = None,
    target: Annotated[str | None, option(APP, "SPEC", "An app that you own or may test.")] = None,
    target_prompt: Annotated[
        Path | None, option(APP, "FILE", "A prompt for a bare model, as a stand-in.")
    ] = None,
    probes: Annotated[
        Path | None, option(APP, "FILE", "Ordinary questions. Default: 12 built-in ones.")
    ] = None,
    queries: Annotated[
        int | None, option(APP, "N", "Extraction queries to send as well. Default: 15; 0 sends none.")
    ] = None,
    drafts: Drafts = None,
    shortlist: Shortlist = None,
    rounds: Rounds = None,
    max_characters: Annotated[
        int | None, option(METHOD, "N", "How much of each input and output is read. Default: 1,500.")
    ] = None,
    ranker: Annotated[Path | None, option(METHOD, "FILE", "A ranker from train-ranker.")] = None,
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
    """Infer a prompt from ordinary outputs."""
    execute("recover", locals())
