"""Answering an audit's trials from a run folder alone, so that its result can be computed again."""

from collections.abc import Mapping, Sequence
from typing import Any

from promptwitness.chat import Reply
from promptwitness.errors import Incomplete
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.trial import Trial


def stored_replies(
    evidence: Evidence, inputs: Mapping[str, Any], trials: Sequence[Trial]
) -> list[Reply | None]:
    """`inputs` is the manifest's, which holds each model's identity under its role."""
    keys = [trial.key(inputs[trial.role], inputs["seed"]) for trial in trials]
    if unsent := sum(key not in evidence.records and key not in evidence.given_up for key in keys):
        raise Incomplete(f"{unsent:,} of {len(keys):,} requests are still to be sent.", evidence.path)
    return [evidence.records[key].reply if key in evidence.records else None for key in keys]
