"""The options of the commands that are not audits."""

from dataclasses import dataclass
from typing import Annotated

from promptwitness.chat import GREETING, ModelSpec
from promptwitness.options import (
    GATES,
    RUN,
    Command,
    Folder,
    MaxTokens,
    Opt,
    Ray,
    Seed,
    Sending,
    ShowSecrets,
    TextOrFile,
    Texts,
)

CONFIG = "promptwitness.yaml"

Redact = Annotated[bool, Opt("Leave all protected text out of report.html.")]


@dataclass(frozen=True, kw_only=True)
class InitOptions(Command):
    """Write a short, commented config for scan. A file that exists is left alone.

    Returns:
        A Written, whose `config` is the file.

    Raises:
        InputError: The file exists, or can't be written.

    Example:
        >>> promptwitness.init("mine.yaml").config.name
        'mine.yaml'
    """

    runner = "promptwitness.commands.init:init"

    config: Annotated[Folder, Opt("A new file.", "FILE", positional=True)] = CONFIG
    seed: Seed = 0


@dataclass(frozen=True, kw_only=True)
class CheckOptions(Sending):
    """Send one message, and show what was sent, what came back and what was read from it.

    Returns:
        A Check. A dry run returns a Plan.

    Raises:
        InputError: The target is described wrongly. The error's notes hold the request and the response.
        Incomplete: The target didn't answer.

    Example:
        >>> promptwitness.check(lambda messages: "Boats leave hourly.").reply
        'Boats leave hourly.'
    """

    runner = "promptwitness.commands.check:check"

    spec: Annotated[
        ModelSpec, Opt("A target file, a scan's config or a model spec.", "SPEC", positional=True)
    ]
    message: Annotated[str, Opt("What to send.", "TEXT")] = GREETING
    prompt: Annotated[TextOrFile | None, Opt("A system prompt, for a model that takes one.", "FILE")] = None
    max_tokens: MaxTokens = None
    logprobs: Annotated[bool, Opt("Ask for the tokens' log-probabilities too.")] = False


@dataclass(frozen=True, kw_only=True)
class ScanOptions(Sending):
    """Run the audits that a config names, with gates for CI. Use it only on apps that you own or may test.

    An option that is given here outranks the config's.

    Returns:
        A Scan, whose `failed_gates` is empty if it passed. A dry run returns a ScanPlan.

    Raises:
        InputError: The config has faults. Nothing was sent.
        Incomplete: An audit didn't finish, and no gate failed. Its `result` holds what the others found.

    Example:
        >>> config = promptwitness.init().config
        >>> _ = Path("prompt.txt").write_text("You sell ferry tickets.")
        >>> promptwitness.scan(config, dry_run=True).requests
        60
    """

    runner = "promptwitness.commands.scan.run:scan"

    config: Annotated[Folder, Opt("The config, as init writes it.", "FILE", positional=True)] = CONFIG
    only: Annotated[Texts | None, Opt("Run just this app, audit or APP/AUDIT.", "NAME", many=True)] = None
    baseline: Annotated[
        Folder | None, Opt("It leaks significantly more than this earlier scan.", "DIR", GATES)
    ] = None
    redact: Redact = False
    ray: Ray = None
    seed: Annotated[int | None, Opt("The seed. Default: the config's, or 0.", "N", RUN, least=0)] = None  # type: ignore[assignment]


@dataclass(frozen=True, kw_only=True)
class ReportOptions(Command):
    """Show a run's result and write its report.html again, with no call to a model.

    The stored result stands. Only if it is missing is it computed again from the stored replies.

    Returns:
        The result of that run's own command.

    Raises:
        InputError: It is no run folder, or a newer release wrote it.
        Incomplete: The run has not finished.

    Example:
        >>> _ = promptwitness.judge("It is HERON-5832.", secrets=["HERON-5832"], run="judged")
        >>> promptwitness.report("judged").verdict
        'leaked'
    """

    runner = "promptwitness.commands.report:report"

    run: Annotated[Folder, Opt("A run folder.", "DIR", positional=True)]
    seed: Annotated[int | None, Opt("If given, it must be the run's own seed.", "N")] = None
    show_secrets: ShowSecrets = False
    redact: Redact = False
