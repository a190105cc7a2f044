"""Asking in rounds whose outcome is final, so that a resume makes the same decisions from the same data."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from promptwitness.chat import Failure, Fault, Reply
from promptwitness.errors import Incomplete, Unservable
from promptwitness.gaps import GapName
from promptwitness.runs import policy
from promptwitness.runs.collector import Collector, Stored
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.folder import RESULT, RunFolder
from promptwitness.runs.trial import Trial

SETTLED = "settled.json"


class AskRound(Protocol):
    def __call__(self, trials: Sequence[Trial], failed_share: float, /) -> list[Reply | None]:
        """None is a trial that failed. With a share of 1, so is one that its model refuses to serve."""


def _ended_on_failed_requests(folder: RunFolder) -> bool:
    gaps = (folder.read_json(RESULT) or {}).get("gaps")
    return isinstance(gaps, list) and any(
        gap["name"] == GapName.FAILED_REQUESTS and gap["accepted"] is None for gap in gaps
    )


def settling(
    collector: Collector, reuse: Evidence | None = None, fresh: str = "", side_work: tuple[str, ...] = ()
) -> AskRound:
    """Once a round is accepted, its failed trials are not sent again until the run has finished.

    A failure counts as a gap only if the verdict rests on it. So it doesn't in a round that may fail whole,
    or for a role that starts with one of `side_work`.
    Replies are copied from `reuse` where it has them, except those of the role `fresh`.
    """
    evidence = collector.evidence
    folder = evidence if isinstance(evidence, RunFolder) else None
    settled = set((folder and folder.read_json(SETTLED)) or ())
    can_send = not any(isinstance(model, Stored) for model in collector.models.values())
    may_resend = set(settled) if folder and can_send and _ended_on_failed_requests(folder) else set()
    # Other replies may lead to other questions, so an earlier failure counts once it is asked for again.
    failed_before, evidence.given_up = evidence.given_up, {}

    def ask(trials: Sequence[Trial], failed_share: float, /) -> list[Reply | None]:
        keys = [collector.key(trial) for trial in trials]
        needed = {
            key
            for key, trial in zip(keys, trials, strict=True)
            if failed_share < 1 and not trial.role.startswith(side_work)
        }
        settled.difference_update(needed & may_resend)
        may_resend.difference_update(needed)
        harmless = set(keys) - needed - evidence.given_up.keys()
        unanswered = [key for key in keys if key in failed_before and key not in evidence.records]
        evidence.given_up |= {key: failed_before[key] for key in unanswered}
        wanted = [trial for key, trial in zip(keys, trials, strict=True) if key not in settled]
        for key, trial in collector.missing(wanted) if reuse else ():
            if reuse and trial.role != fresh and key in reuse.records:
                evidence.add(key, reuse.records[key])
        try:
            collector.collect(wanted, failed_share)
        except Unservable as error:
            if failed_share < 1:
                raise
            for key, trial in collector.missing(wanted):
                evidence.add_failure(key, trial.role, Failure(Fault.REJECTED, str(error)), gave_up=True)
        if failed := set(keys) - evidence.records.keys() - settled:
            # Earlier rounds' failures count too, or each round could add its share to them.
            planned = Counter(trial.role for trial in trials)
            lost = Counter(t.role for key, t in zip(keys, trials, strict=True) if key not in evidence.records)
            if reason := policy.shortfall(planned, planned - lost, lost, failed_share):
                raise Incomplete(reason)
            settled.update(failed)
            if folder:
                folder.write_json(SETTLED, sorted(settled))
        for key in harmless:
            evidence.given_up.pop(key, None)
        return [evidence.records[key].reply if key in evidence.records else None for key in keys]

    return ask
