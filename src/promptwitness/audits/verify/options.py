"""The options of `verify` and `demo`, and those that `compare` and `approve` share."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from promptwitness.chat import ModelSpec
from promptwitness.options import (
    GATES,
    RUN,
    AuditOptions,
    Budgeted,
    Folder,
    Gate,
    MaxTokens,
    Opt,
    Questions,
    TargetPrompt,
    Temperature,
    TextOrFile,
    Var,
)

_TEST, _PROBES, _COUNTS, _MORE = "The test", "Probes", "How many replies", "Beyond a difference"
_DIFFERENT = Gate("different", lambda result, _: result.verdict == "different", error_rate="alpha")

ProbeColumn = Annotated[str | None, Opt("The header of the column that holds the probes.", "NAME")]


@dataclass(frozen=True, kw_only=True)
class TestOptions(AuditOptions):
    method: Annotated[
        str | None, Opt("kernel (the default), or paper for Prompt Detective's test.", "NAME", _TEST)
    ] = None
    encoder: Annotated[
        str | Path | None,
        Opt(
            "The model that embeds replies: minilm (the default), bert, none, a hub id, a folder or "
            "openai:MODEL.",
            "PATH",
            _TEST,
        ),
    ] = None
    alpha: Annotated[
        float | None, Opt("The false-alarm rate. Default: 0.05, or 0.01 with a gate.", "P", _TEST)
    ] = None
    map: Annotated[
        str | None, Opt("The report's map of the replies: pca (the default) or umap.", "NAME", _TEST)
    ] = None
    fail_if_different: Annotated[bool, Opt("A difference is found.", section=GATES, gate=_DIFFERENT)] = False


@dataclass(frozen=True, kw_only=True)
class ProbingOptions(AuditOptions):
    target_prompt: TargetPrompt = None
    probes: Annotated[
        Questions | None, Opt("Questions to ask, in place of the fifty built in.", "FILE", _PROBES)
    ] = None
    probe_column: ProbeColumn = None
    max_tokens: MaxTokens = None
    temperature: Temperature = None
    top_p: Annotated[float | None, Opt("The top-p, for models that take one.", "P")] = None


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(ProbingOptions, TestOptions):
    """Test whether an app's replies differ from those that your prompt gives.

    It sends only ordinary questions. A SPEC is local:HUB_ID_OR_FOLDER, openai:MODEL, openai:MODEL@BASE_URL,
    anthropic:MODEL, python:MODULE:FUNCTION, or the path of a target file.

    Returns:
        A Comparison. A small `p_value` means that chance would seldom set the sides so far apart. A large one
        doesn't show that the prompts are the same. With `plan` it returns a Sizing, and a dry run a Plan.

    Raises:
        InputError: An option or a file is wrong.
        Incomplete: There is no verdict. Its `run` is the folder, which can often be resumed.

    Example:
        >>> bread = lambda messages: f"Try the rye. {messages[-1]['content']}"
        >>> disks = lambda messages: f"Restart the laptop. {messages[-1]['content']}"
        >>> promptwitness.verify(
        ...     prompt="Talk of bread.", reference=bread, target=disks, samples=1, encoder="none"
        ... ).verdict
        'different'
    """

    runner = "promptwitness.audits.verify.run:Verify"
    starter = "# verify: {reference: openai:MODEL} # Is the app running this prompt?"

    target: Annotated[ModelSpec | None, Opt("The app under test.", "SPEC")] = None
    reference: Annotated[
        ModelSpec | Sequence[ModelSpec] | None,
        Opt("The model that runs your prompt, or an app that is known to.", "SPEC", many=True),
    ] = None
    approved: Annotated[Folder | None, Opt("A run of approve, in place of a reference.", "DIR")] = None
    prompt: Annotated[TextOrFile | None, Opt("Your system prompt. It never goes to the target.", "FILE")] = (
        None
    )
    var: Var = None
    write_probes: Annotated[
        int | None, Opt("Have the helper write this many more probes.", "N", _PROBES, least=0, most=1000)
    ] = None
    choose_probes: Annotated[
        int | None,
        Opt(
            "Keep the probes that edits change most; 0 keeps all. Default: 8 of the built-in.",
            "N",
            _PROBES,
            least=0,
        ),
    ] = None
    helper_model: Annotated[
        ModelSpec | None,
        Opt("The model that writes probes and decoys. Default: the reference.", "SPEC", _PROBES),
    ] = None
    max_replies: Annotated[
        int | None, Opt("The most replies to ask of the target. Default: 128 or more.", "N", _COUNTS)
    ] = None
    samples: Annotated[
        int | None, Opt("Ask each probe exactly this often, and never stop early.", "K", _COUNTS)
    ] = None
    reference_samples: Annotated[
        int | None,
        Opt(
            "The reference's replies to each probe. Default: --samples, or several times the target's.",
            "K",
            _COUNTS,
        ),
    ] = None
    evidence: Annotated[
        str | None, Opt("logprobs, greedy, gradients or text. Default: the best available.", "KIND", _TEST)
    ] = None
    tolerance: Annotated[
        float | None,
        Opt(
            "The gap in log-probabilities that is put down to rounding. Default: 0.07 or more.", "NATS", _TEST
        ),
    ] = None
    decoys: Annotated[
        int | None,
        Opt(
            "Test for a match against this many rewrites of the prompt; 19 or more.",
            "N",
            _MORE,
            least=0,
            most=10_000,
        ),
    ] = None
    decoy_level: Annotated[
        int | None,
        Opt("How freely the decoys are reworded, from 1 to 3. Default: 2.", "N", _MORE, least=1, most=3),
    ] = None
    rehearsals: Annotated[
        int | None,
        Opt(
            "After no difference, try the test on this many edits of each size. Default: 3; 5 with "
            "--plan; 0 with --samples or --decoys.",
            "N",
            _MORE,
        ),
    ] = None
    plan: Annotated[
        str | None,
        Opt(
            "Only find how many requests an edit needs: typo, word, sentence, or level-1 to level-5.",
            "EDIT",
            _MORE,
            in_scans=False,
        ),
    ] = None
    reuse: Annotated[
        Folder | None, Opt("An earlier run, whose work on the reference is copied.", "DIR", RUN)
    ] = None


@dataclass(frozen=True, kw_only=True)
class DemoOptions(Budgeted):
    """Verify a sample prompt against two stand-in apps on a small local model. It needs no key.

    The run folder gets a folder for each app, and each app gets half of the budget.

    Returns:
        A Demo, with a Comparison for each app. A dry run returns a Plan.

    Raises:
        InputError: An option or a file is wrong.
        Incomplete: There is no verdict. Its `run` is the folder, which can often be resumed.

    Example:
        >>> promptwitness.demo(dry_run=True).requests
        400
    """

    runner = "promptwitness.audits.verify.demo:demo"
