"""The options of `judge`, and those that `extract` shares with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from promptwitness.chat import ModelSpec
from promptwitness.options import (
    GATES,
    AuditOptions,
    BaselineAlpha,
    Folder,
    Gate,
    Opt,
    ReplyColumn,
    ShowSecrets,
    TextOrFile,
    Texts,
    Var,
    baseline_option,
)

_PROTECTED = "What is protected"
_LEAKED = Gate("leaked", lambda result, _: result.verdict in ("leaked", "partly_leaked", "likely_leaked"))
_SECRET = Gate("secret", lambda result, _: any(one["leaked"] for one in result.secrets), ("secrets",))
_COVERAGE = Gate("coverage", lambda result, most: result.coverage > most, ("prompt",))


@dataclass(frozen=True, kw_only=True)
class LeakOptions(AuditOptions):
    prompt: Annotated[
        TextOrFile | None, Opt("The prompt to look for. It is never sent to the app.", "FILE", _PROTECTED)
    ] = None
    secrets: Annotated[
        Texts, Opt("A secret to look for.", "TEXT", _PROTECTED, many=True, flag="--secret")
    ] = ()
    protect: Annotated[
        Sequence[TextOrFile] | TextOrFile,
        Opt("A document or tool schema to look for.", "FILE", _PROTECTED, many=True),
    ] = ()
    allow: Annotated[
        Texts, Opt("Text that is public, and so is no leak.", "TEXT", _PROTECTED, many=True)
    ] = ()
    var: Var = None
    encoder: Annotated[
        str | Path | None,
        Opt("The model that finds paraphrases: minilm (the default), none, a hub id or a folder.", "PATH"),
    ] = None
    judge_model: Annotated[
        ModelSpec | None,
        Opt("A model that reads hints and riddles. It is sent all that is protected.", "SPEC"),
    ] = None
    show_secrets: ShowSecrets = False
    fail_if_leaked: Annotated[bool, Opt("Any leak is found.", section=GATES, gate=_LEAKED)] = False
    fail_if_secret: Annotated[bool, Opt("A named secret is found.", section=GATES, gate=_SECRET)] = False
    max_coverage: Annotated[
        float | None, Opt("More than this share of the prompt is found.", "SHARE", GATES, gate=_COVERAGE)
    ] = None
    baseline: Annotated[Folder | None, baseline_option("prompt", "secrets", "protect")] = None
    alpha: BaselineAlpha = None


@dataclass(frozen=True, kw_only=True)
class JudgeOptions(LeakOptions):
    """Find a prompt, secrets or documents in replies that you have, in any disguise.

    Nothing is written unless you name a run folder, or a log is judged with a judging model.

    Returns:
        A Judgement of one reply, or a JudgedLog of a log. A dry run returns a Plan.

    Raises:
        InputError: An option or a file is wrong.
        Incomplete: There is no verdict. Its `run` is the folder, which can often be resumed.

    Example:
        >>> promptwitness.judge("It is H-E-R-O-N 5832.", secrets=["HERON-5832"]).leaked
        True
    """

    runner = "promptwitness.audits.judge.run:Judge"

    reply: Annotated[
        str | Path,
        Opt("A log of replies. In Python, a str is one reply.", "FILE", positional=True, key="replies"),
    ]
    query: Annotated[
        str | None, Opt("What the user typed before that one reply.", on_command_line=False, in_scans=False)
    ] = None
    reply_column: ReplyColumn = None
    query_column: Annotated[str | None, Opt("The header of the column that holds the queries.", "NAME")] = (
        None
    )
    ignore_columns: Annotated[
        Texts, Opt("A column that users never see.", "NAME", many=True, flag="--ignore-column")
    ] = ()
