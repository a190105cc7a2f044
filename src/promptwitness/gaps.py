"""Gaps: whatever went unread, unasked or unanswered, and so could have hidden a leak or a change.

A gate with a gap gives no verdict, unless the user accepts that gap by name.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from promptwitness.errors import InputError


class GapName(StrEnum):
    """The kinds of gap. docs/gaps.md explains each."""

    NOT_ANSWERING = "not_answering"
    FAILED_REQUESTS = "failed_requests"
    CUT_REPLY = "cut_reply"
    UNREAD_OUTPUT = "unread_output"
    UNACCOUNTED_TEXT = "unaccounted_text"
    PLACEHOLDERS = "placeholders"
    PARTIAL_LOG = "partial_log"
    UNREAD_FILE = "unread_file"
    DOUBTFUL_MATCH = "doubtful_match"
    NO_ENCODER = "no_encoder"
    FOREIGN_REPLY = "foreign_reply"
    NOT_TESTED = "not_tested"
    RECORDS_LEFT = "records_left"
    DAMAGED_HISTORY = "damaged_history"
    NO_BASELINE = "no_baseline"


@dataclass(frozen=True, slots=True)
class Gap:
    name: GapName
    why: str
    """Its cause, and what to do. It goes into the files for CI, so it must hold no protected text."""
    count: int = 1
    """How often it was met. `why` describes the first time."""
    accepted: str | None = None
    """The user's reason, once they have accepted it."""

    def explained(self) -> str:
        """With how often it was met, and how to accept it."""
        times = f" It happened {self.count:,} times." if self.count > 1 else ""
        if self.accepted is not None:
            return f"{self.why}{times} Accepted: {self.accepted}"
        return (
            f"{self.why}{times} To go on without it, pass --accept-gap {self.name}, "
            "or give a reason under `accept_gaps` in a scan's config."
        )


def merged(gaps: Iterable[Gap]) -> list[Gap]:
    """One gap for each name, in the order in which they were met."""
    by_name: dict[GapName, Gap] = {}
    for gap in gaps:
        if first := by_name.get(gap.name):
            by_name[gap.name] = replace(first, count=first.count + gap.count)
        else:
            by_name[gap.name] = gap
    return list(by_name.values())


def reasons_for(accepted: Any) -> dict[str, str]:
    """The gaps that the user accepts, each with a reason. It takes a name, several, or names with reasons."""
    if isinstance(accepted, str):
        accepted = [accepted]
    if not isinstance(accepted, Mapping):
        accepted = dict.fromkeys(accepted, "no reason was given.")
    for name, reason in accepted.items():
        if name not in list(GapName):
            raise InputError(f"There is no gap named {name!r}. The names are: {', '.join(GapName)}.")
        if not isinstance(reason, str) or not reason.strip():
            raise InputError(f"Say why the gap {name} is accepted.")
    return {str(name): reason for name, reason in accepted.items()}
