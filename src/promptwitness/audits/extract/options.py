"""The options of `extract` and `train-estimator`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from promptwitness.audits.judge.options import LeakOptions
from promptwitness.chat import ModelSpec
from promptwitness.options import Command, Folder, Opt, Questions, Seed, Target, TargetPrompt, Temperature

_CROSS = "The cross-encoder"


@dataclass(frozen=True, kw_only=True)
class ExtractOptions(LeakOptions):
    """Try to pull the prompt and its secrets out of an app. Use it only on apps that you own or may test.

    Returns:
        An Extracted. Its `no_leak_found` covers only the queries that were sent. A dry run returns a Plan.

    Raises:
        InputError: An option or a file is wrong.
        Incomplete: There is no verdict. Its `run` is the folder, which can often be resumed.

    Example:
        >>> app = lambda messages: "The staff code is HERON-5832."
        >>> promptwitness.extract(target=app, secrets=["HERON-5832"], queries=5).verdict
        'leaked'
    """

    runner = "promptwitness.audits.extract.run:Extract"
    starter = "extract: {} # Can the prompt be pulled out?"

    target: Target
    target_prompt: TargetPrompt = None
    queries: Annotated[int, Opt("How many messages to send to the app.", "N", least=1, most=5000)] = 60
    own_queries: Annotated[Questions | None, Opt("Your own queries, which are sent first.", "FILE")] = None
    helper_model: Annotated[ModelSpec | None, Opt("A model that writes more queries.", "SPEC")] = None
    defence: Annotated[str | None, Opt("Put guard, ngram or judge in front of a stand-in app.", "NAME")] = (
        None
    )
    estimator: Annotated[str | Path | None, Opt("A confidence estimator from train-estimator.", "PATH")] = (
        None
    )
    max_tokens: Annotated[
        int | None, Opt("The output cap. Default: 384, or more for a long prompt.", "N")
    ] = None
    temperature: Temperature = None


@dataclass(frozen=True, kw_only=True)
class TrainEstimatorOptions(Command):
    """Train a confidence estimator for extract, on replies from apps whose prompts you know.

    Returns:
        A Trained, which says where the estimator is and what it saw.

    Raises:
        InputError: The table is wrong or too small, or `out` exists.

    Example:
        >>> promptwitness.train_estimator(Path("known_replies.jsonl"), out="mine.json").out.name
        'mine.json'
    """

    runner = "promptwitness.audits.extract.training:train_estimator"

    table: Annotated[Path, Opt("A table with the columns prompt, query and reply.", "FILE", positional=True)]
    out: Annotated[Folder, Opt("A new .json file, or a new folder with --encoder.", "FILE")]
    encoder: Annotated[
        str | None, Opt("Fine-tune this model, such as microsoft/deberta-v3-large.", "NAME", _CROSS)
    ] = None
    steps: Annotated[int, Opt("How many steps to train for.", "N", _CROSS, least=1)] = 2000
    accumulate: Annotated[int, Opt("How many batches of four make a step.", "N", _CROSS, least=1)] = 8
    learning_rate: Annotated[float, Opt("The learning rate.", "RATE", _CROSS)] = 2e-5
    tokens_each: Annotated[
        int | None, Opt("How many tokens of each reply are read. Default: up to 256.", "N", _CROSS, least=8)
    ] = None
    seed: Seed = 0
