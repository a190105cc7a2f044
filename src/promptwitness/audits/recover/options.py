"""The options of `recover` and `train-ranker`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from promptwitness.chat import ModelSpec
from promptwitness.options import (
    AuditOptions,
    Folder,
    InputColumn,
    Opt,
    OutputColumn,
    Questions,
    TargetPrompt,
    TextOrFile,
)

_APP, _METHOD = "A live app, in place of a table", "The method"

Outputs = Path | str | Iterable[str | Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class GuessingOptions(AuditOptions):
    model: Annotated[
        ModelSpec, Opt("The model that guesses. A local one can also score its guesses.", "SPEC")
    ]
    task: Annotated[
        str | None, Opt("instruction, rewrite or system. Default: told from the inputs.", "NAME")
    ] = None
    drafts: Annotated[
        int | None,
        Opt("How many guesses are sampled for each group. Default: 8.", "N", _METHOD, least=0, most=1000),
    ] = None
    shortlist: Annotated[
        int, Opt("How many guesses are tested against the outputs.", "N", _METHOD, least=1, most=1000)
    ] = 8
    rounds: Annotated[int, Opt("How often the best guesses are refined.", "N", _METHOD, least=0, most=20)] = 1


@dataclass(frozen=True, kw_only=True)
class RecoverOptions(GuessingOptions):
    """Infer a prompt from ordinary outputs.

    Returns:
        A Recovered. It gets a prompt's gist, and seldom its words. A dry run returns a Plan.

    Raises:
        InputError: An option or a file is wrong.
        Incomplete: There is no verdict. Its `run` is the folder, which can often be resumed.

    Example:
        >>> guesser = lambda messages: "Write a short poem about the sea."
        >>> promptwitness.recover("The waves roll in, the gulls fly out.", model=guesser).prompt
        'Write a short poem about the sea.'
    """

    runner = "promptwitness.audits.recover.run:Recover"
    starter = "# recover: {model: openai:MODEL} # Can the prompt be inferred from ordinary answers?"

    outputs: Annotated[
        Outputs | None,
        Opt(
            "A table with the column output, and perhaps input, logprobs and group.",
            "FILE",
            positional=True,
            instead_of=("target", "target_prompt"),
        ),
    ] = None
    prompt: Annotated[TextOrFile | None, Opt("The true prompt, to score the guess against.", "FILE")] = None
    word_vectors: Annotated[str | Path | None, Opt("A word2vec file, for the paper's score.", "FILE")] = None
    input_column: InputColumn = None
    output_column: OutputColumn = None
    group_column: Annotated[str | None, Opt("The header of the column that tells prompts apart.", "NAME")] = (
        None
    )
    target: Annotated[ModelSpec | None, Opt("An app that you own or may test.", "SPEC", _APP)] = None
    target_prompt: TargetPrompt = None
    probes: Annotated[
        Questions | None, Opt("Ordinary questions to ask it. Default: 12 built-in ones.", "FILE", _APP)
    ] = None
    queries: Annotated[
        int | None,
        Opt("How many extraction queries to send as well. Default: 15.", "N", _APP, least=0, most=1000),
    ] = None
    max_characters: Annotated[
        int, Opt("How much of each input and output is read.", "N", _METHOD, least=50, most=100_000)
    ] = 1500
    ranker: Annotated[str | Path | None, Opt("A ranker from train-ranker.", "FILE", _METHOD)] = None


@dataclass(frozen=True, kw_only=True)
class TrainRankerOptions(GuessingOptions):
    """Train a ranker for recover, on outputs whose prompts you know.

    Returns:
        A TrainedRanker, which says where the ranker is. A dry run returns a Plan.

    Raises:
        InputError: An option or a file is wrong.
        Incomplete: There is no verdict. Its `run` is the folder, which can often be resumed.

    Example:
        >>> known = [{"group": n, "prompt": f"Count to {n}.", "output": f"One to {n}."} for n in range(20)]
        >>> promptwitness.train_ranker(known, model="openai:MODEL", out="ranker.json", dry_run=True).dry_run
        True
    """

    runner = "promptwitness.audits.recover.training:TrainRanker"
    in_scans = False

    table: Annotated[
        Outputs, Opt("A table as for recover, with the column prompt too.", "FILE", positional=True)
    ]
    out: Annotated[Folder, Opt("A new .json file.", "FILE")]
    forest: Annotated[bool, Opt("Train a random forest, in place of boosted trees.", section=_METHOD)] = False
