"""The options of `compare`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from promptwitness.audits.verify.options import ProbeColumn, TestOptions
from promptwitness.chat import ModelSpec
from promptwitness.options import Opt, ReplyColumn, TextOrFile

Replies = Mapping[str, Sequence[str]] | Path


@dataclass(frozen=True, kw_only=True)
class CompareOptions(TestOptions):
    """Test whether two tables of replies differ (CSV, TSV, JSON, JSONL or xlsx).

    In Python, a table may also be `{probe: [reply, ...]}`. Nothing is then written without a run folder.

    Returns:
        A Comparison. A dry run returns a Plan.

    Raises:
        InputError: An option or a file is wrong.
        Incomplete: There is no verdict. Its `run` is the folder, which can often be resumed.

    Example:
        >>> mine = {f"Question {n}?": ["Try the rye."] for n in range(8)}
        >>> theirs = {probe: ["Restart the laptop."] for probe in mine}
        >>> promptwitness.compare(mine, theirs, encoder="none").verdict
        'different'
    """

    runner = "promptwitness.audits.compare.run:Compare"
    in_scans = False

    a: Annotated[Replies, Opt("A table with the columns probe and reply.", "FILE", positional=True)]
    b: Annotated[Replies, Opt("Another, with replies to the same probes.", "FILE", positional=True)]
    prompt: Annotated[TextOrFile | None, Opt("The prompt behind one of the tables.", "FILE")] = None
    reference: Annotated[
        ModelSpec | None, Opt("Their model, as local:. With --prompt, it names the changed words.", "SPEC")
    ] = None
    probe_column: ProbeColumn = None
    reply_column: ReplyColumn = None

    @classmethod
    def from_command_line(cls, keywords: dict[str, Any]) -> dict[str, Any]:
        from promptwitness.runs.folder import new_run_path

        return keywords | {"run": keywords["run"] or new_run_path("compare")}
