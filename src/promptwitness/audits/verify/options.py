"""The options of `verify` and `demo`, and those that `compare` and `approve` share."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from promptwitness import options as shared
from promptwitness.chat import ModelSpec
from promptwitness.options import (
    GATES,
    RUN,
    AuditOptions,
    Budgeted,
    Folder,
    Gate,
    Questions,
    TextOrFile,
    option,
)

_TEST, _PROBES, _COUNTS, _MORE = "The test", "Probes", "How many replies", "Beyond a difference"
_DIFFERENT = Gate("different", lambda result, _: result.verdict == "different", error_rate="alpha")

PROBE_COLUMN = option("The header of the column that holds the probes.", "NAME")


class TestOptions(AuditOptions):
    method: str | None = option("kernel (the default), or paper for Prompt Detective's test.", "NAME", _TEST)
    encoder: str | Path | None = option(
        "The model that embeds replies: minilm (the default), bert, none, a hub id, a folder or "
        "openai:MODEL.",
        "PATH",
        _TEST,
    )
    alpha: float | None = option(
        "The false-alarm rate. Default: 0.05; 0.01 with a gate, and 1e-6 with --key.", "P", _TEST
    )
    map: str | None = option("The report's map of the replies: pca (the default) or umap.", "NAME", _TEST)
    fail_if_different: bool = option("A difference is found.", section=GATES, gate=_DIFFERENT)


class ProbingOptions(AuditOptions):
    target_prompt: TextOrFile | None = shared.TARGET_PROMPT
    probes: Questions | None = option("Questions to ask, in place of the fifty built in.", "FILE", _PROBES)
    probe_column: str | None = PROBE_COLUMN
    max_tokens: int | None = shared.MAX_TOKENS
    temperature: float | None = shared.TEMPERATURE
    top_p: float | None = option("The top-p, for models that take one.", "P")


class VerifyOptions(ProbingOptions, TestOptions):
    """Test whether an app's replies differ from those that your prompt gives.

    It sends only ordinary questions. A SPEC is local:HUB_ID_OR_FOLDER, openai:MODEL, openai:MODEL@BASE_URL,
    anthropic:MODEL, python:MODULE:FUNCTION, or the path of a target file.

    Returns:
        A Comparison. A small `p_value` means that chance would seldom set the sides so far apart. A large one
        doesn't show that the prompts are the same. With `key` it returns a Proof, with `plan` a Sizing,
        and a dry run a Plan.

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

    target: ModelSpec | None = option("The app under test.", "SPEC")
    reference: ModelSpec | Sequence[ModelSpec] | None = option(
        "The model that runs your prompt, or an app that is known to.", "SPEC", many=True
    )
    approved: Folder | None = option("A run of approve, in place of a reference.", "DIR")
    prompt: TextOrFile | None = option("Your system prompt. It never goes to the target.", "FILE")
    var: Mapping[str, str] | None = shared.VAR
    by_rule: bool = option("Ask about each rule of the prompt, and say which have changed.")
    key: str | Path | None = option(
        "Look for the marks of this key, in place of any reference.", "FILE", _MORE
    )
    key_hash: str | None = option("Refuse a --key that doesn't have this hash.", "HASH", _MORE)
    write_probes: int | None = option(
        "Have the helper write this many more probes.", "N", _PROBES, least=0, most=1000
    )
    choose_probes: int | None = option(
        "Keep the probes that edits change most; 0 keeps all. Default: 8 of the built-in.",
        "N",
        _PROBES,
        least=0,
    )
    helper_model: ModelSpec | None = option(
        "The model that writes probes, questions and decoys. Default: the reference.", "SPEC", _PROBES
    )
    max_replies: int | None = option(
        "The most replies to ask of the target. Default: 128 or more, or 4 a rule.", "N", _COUNTS
    )
    samples: int | None = option("Ask each probe exactly this often, and never stop early.", "K", _COUNTS)
    reference_samples: int | None = option(
        "The reference's replies to each probe. Default: --samples, or several times the target's.",
        "K",
        _COUNTS,
    )
    evidence: str | None = option(
        "logprobs, greedy, gradients or text. Default: the best available.", "KIND", _TEST
    )
    tolerance: float | None = option(
        "The distance in log-probabilities that counts as rounding. Default: 0.07 or more.", "NATS", _TEST
    )
    decoys: int | None = option(
        "Test for a match against this many rewrites of the prompt; 19 or more.",
        "N",
        _MORE,
        least=0,
        most=10_000,
    )
    decoy_level: int | None = option(
        "How freely the decoys are reworded, from 1 to 3. Default: 2.", "N", _MORE, least=1, most=3
    )
    rehearsals: int | None = option(
        "After no difference, try the test on this many edits of each size. Default: 3; 5 with "
        "--plan; 0 with --samples or --decoys.",
        "N",
        _MORE,
    )
    plan: str | None = option(
        "Only find how many requests an edit needs: typo, word, sentence, or level-1 to level-5.",
        "EDIT",
        _MORE,
        in_scans=False,
    )
    reuse: Folder | None = option("An earlier run, whose work on the reference is copied.", "DIR", RUN)


class DemoOptions(Budgeted):
    """Verify a sample prompt against two stand-in apps on a small local model. It needs no key.

    The run folder gets a folder for each app, and each app gets half of the budget.

    Returns:
        A Demo, with a Comparison for each app. A dry run returns a Plan.

    Example:
        >>> promptwitness.demo(dry_run=True).requests
        400
    """

    runner = "promptwitness.audits.verify.demo:demo"
