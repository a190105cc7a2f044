"""The options of `monitor`."""

from promptwitness import options as shared
from promptwitness.chat import ModelSpec
from promptwitness.options import GATES, RUN, AuditOptions, Folder, Gate, TextOrFile, option

_DIFFERENT = Gate("different", lambda result, _: result.verdict == "different", error_rate="alpha")


class MonitorOptions(AuditOptions):
    """Make one cheap check of an app against its approved replies, and add it to a history.

    It exits with status 1 on an alarm. The false-alarm rate holds over the whole history, however long.

    Returns:
        A Monitored, for the history so far. A dry run returns a Plan.

    Example:
        >>> app = lambda messages: messages[-1]["content"][::-1]
        >>> _ = promptwitness.approve(target=app, run="known")
        >>> promptwitness.monitor(target=app, approved="known", run="history").checks
        1
    """

    runner = "promptwitness.audits.monitor.run:Monitor"
    starter = "# monitor: {approved: approved, history: history} # Has the app changed since it was approved?"

    target: ModelSpec = shared.TARGET
    approved: Folder = option("A run of approve. With --by-rule, an alarm names rules.", "DIR", required=True)
    target_prompt: TextOrFile | None = shared.TARGET_PROMPT
    requests: int | None = option(
        "How many requests a check sends. Default: 16, or in a scan, enough to ask every question.",
        "N",
        least=4,
        most=1000,
    )
    every: str | None = option(
        "Keep checking, this often, until an alarm: such as 90s, 15m, 6h or 1d.", "DURATION", in_scans=False
    )
    webhook: str | None = option(
        "An address that gets a POST on an alarm, or when checks start failing.", "URL"
    )
    alpha: float | None = option("The chance of ever raising a false alarm. Default: 0.01.", "P")
    run: Folder | None = option("The folder that holds the history.", "DIR", RUN, in_scans=False)
    history: Folder | None = option(
        "In a scan, the folder that holds the history.", "NEW_DIR", on_command_line=False
    )
    fail_if_different: bool = option(
        "A difference is found.", section=GATES, gate=_DIFFERENT, on_command_line=False
    )
