"""The options of `approve`."""

from promptwitness.audits.verify.options import ProbingOptions
from promptwitness.chat import ModelSpec
from promptwitness.options import option


class ApproveOptions(ProbingOptions):
    """Save an approved app's replies, so that `verify --approved` can check it for drift later.

    Returns:
        An Approved, whose `run` is the folder to give to `verify`. A dry run returns a Plan.

    Example:
        >>> app = lambda messages: f"You asked: {messages[-1]['content']}"
        >>> promptwitness.approve(target=app, samples=2, run="approved").replies
        100
    """

    runner = "promptwitness.audits.approve.run:Approve"
    in_scans = False

    target: ModelSpec = option("The app, as you approved it.", "SPEC", required=True)
    samples: int = option("How many replies to save for each probe.", "K", default=10)
