"""The options of `approve`."""

from dataclasses import dataclass
from typing import Annotated

from promptwitness.audits.verify.options import ProbingOptions
from promptwitness.chat import ModelSpec
from promptwitness.options import Opt


@dataclass(frozen=True, kw_only=True)
class ApproveOptions(ProbingOptions):
    """Save an approved app's replies, so that `verify --approved` can check it for drift later.

    Returns:
        An Approved, whose `run` is the folder to give to `verify`. A dry run returns a Plan.

    Raises:
        InputError: An option or a file is wrong.
        Incomplete: There is no verdict. Its `run` is the folder, which can often be resumed.

    Example:
        >>> app = lambda messages: f"You asked: {messages[-1]['content']}"
        >>> promptwitness.approve(target=app, samples=2, run="approved").replies
        100
    """

    runner = "promptwitness.audits.approve.run:Approve"
    in_scans = False

    target: Annotated[ModelSpec, Opt("The app, as you approved it.", "SPEC")]
    samples: Annotated[int, Opt("How many replies to save for each probe.", "K")] = 10
