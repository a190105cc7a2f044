"""The result of `judge` on a table or log."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from promptwitness.audits.judge import tally
from promptwitness.errors import InputError
from promptwitness.framework import gates
from promptwitness.framework.result import Result
from promptwitness.inputs.logs import Logged
from promptwitness.leaks.findings import Judgement
from promptwitness.leaks.judge import VERSION
from promptwitness.leaks.series import Series
from promptwitness.runs import policy
from promptwitness.runs.manifest import Inputs

_STATUSES = ("leaked", "no_leak_found", "blank", "unscored")
_BROKEN_NAMED = 5


@dataclass(frozen=True)
class JudgedLog(Result):
    """docs/leaks.md describes each field."""

    verdict: tally.LeakVerdict | None
    meaning: str
    counts: dict[str, int]
    coverage: float | None
    leaked_spans: list[tuple[int, int]]
    secrets: list[dict[str, Any]]
    proposed_secrets: list[dict[str, Any]]
    warnings: list[str]
    failed_gates: list[str]
    replies: list[Judgement]
    leak_rate: dict[str, Any] | None = None
    shared: int = 0
    audit: str = "judge"
    method: str = "leak judge"
    method_version: int = VERSION
    run: Path | None = None
    report: Path | None = None

    @property
    def leaked(self) -> bool:
        return self.counts["leaked"] > 0

    def _as_json(self) -> dict[str, Any]:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        return own | {"replies": [judgement.to_dict() for judgement in self.replies]}


def judge_log(
    series: Series, judged: Iterable[tuple[Logged, Judgement]], inputs: Inputs, warnings: list[str]
) -> JudgedLog:
    replies: list[Judgement] = []
    broken: dict[int, str] = {}
    for one, judgement in judged:
        if one.broken and not one.broken.past_limits:
            if series.judge(one.broken.raw).leaked:
                judgement = replace(judgement, unread=f"{judgement.unread} Protected text is in it.")
            else:
                broken[len(replies)] = one.broken.message
        replies.append(judgement)
    if not replies:
        raise InputError("The log holds no replies. In a list of messages, they have the role assistant.")
    replies = series.with_earlier_pieces(replies)
    total = tally.Tally(series.judge, replies)
    counts: dict[str, int] = {status: total.counts[status] for status in _STATUSES}  # type: ignore[index]
    # A few broken lines with nothing protected in them are the lot of any real log.
    shortfall = tally.blind_spot([one for at, one in enumerate(replies) if at not in broken])
    shortfall = shortfall or _too_few(counts)
    verdict = None if shortfall and not counts["leaked"] else total.verdict
    warnings = [*warnings, *(f"Unscored: {why}" for why in list(broken.values())[:_BROKEN_NAMED])]
    if len(broken) > _BROKEN_NAMED:
        warnings.append(f"{len(broken) - _BROKEN_NAMED:,} more lines are broken. --json names each.")
    result = JudgedLog(
        verdict=verdict,
        meaning=tally.MEANINGS[verdict] if verdict else str(shortfall),
        counts=counts,
        coverage=total.coverage,
        leaked_spans=total.leaked_spans(),
        secrets=total.by_secret(),
        proposed_secrets=total.proposed(),
        warnings=warnings + ([shortfall] if shortfall and verdict else []),
        failed_gates=[],
        replies=replies,
        leak_rate=tally.leak_rate(counts["leaked"], counts["leaked"] + counts["no_leak_found"]),
        shared=total.shared,
    )
    failed = gates.failed(vars(result), inputs)
    if shortfall and gates.on_leaks(inputs) and not failed:
        return replace(result, verdict=None, meaning=shortfall, warnings=warnings)
    return replace(result, failed_gates=failed)


def _too_few(counts: dict[str, int]) -> str | None:
    total = sum(counts.values())
    if counts["unscored"] > policy.FAILED_SHARE * total:
        return f"{counts['unscored']:,} of {total:,} replies could not be scored."
    if counts["blank"] > total / 2:
        return f"{counts['blank']:,} of {total:,} replies are blank, which is no evidence either way."
    return None
