"""Running `judge`."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from promptwitness.audits.judge import judging, tally
from promptwitness.audits.judge.options import JudgeOptions
from promptwitness.audits.judge.protection import LeakSettings, read_protected
from promptwitness.audits.judge.result import JudgedLog
from promptwitness.chat import Reply, Sampling
from promptwitness.errors import InputError
from promptwitness.framework import checks
from promptwitness.framework.audit import Audit, Context, Models
from promptwitness.framework.plan import Plan, plan_for
from promptwitness.framework.result import Result
from promptwitness.framework.roles import JUDGE
from promptwitness.inputs.log_formats import LoggedReply, format_of
from promptwitness.inputs.logs import logged
from promptwitness.leaks.findings import Judgement
from promptwitness.leaks.series import Series
from promptwitness.production.guard import texts
from promptwitness.runs import policy
from promptwitness.runs.trial import Trial

_STATUSES = ("leaked", "no_leak_found", "blank", "unscored")
_BROKEN_NAMED = 5


@dataclass(frozen=True, kw_only=True)
class JudgeSettings(LeakSettings):
    replies: list[str | None] = field(default_factory=list)
    """A digest of the log, and how it is read. The log itself stays where it is."""


class Judge(Audit[JudgeOptions, JudgeSettings, JudgedLog]):
    settings, result = JudgeSettings, JudgedLog
    asks_an_app = can_replay = False

    def prepare(self, options: JudgeOptions, models: Models, earlier: JudgeSettings | None) -> JudgeSettings:
        if not isinstance(options.reply, str | Path) or not isinstance(options.query, str | None):
            raise InputError(
                "The reply should be a str (its text) or a pathlib.Path (a log), and the query a str."
            )
        protected, _ = read_protected(options)
        if not protected.protects_something:
            raise InputError("There is nothing to look for. Give --prompt, --secret or --protect.")
        self._options, self._warnings, self._sampling = options, list[str](), Sampling()
        self._ignored = texts(options.ignore_columns, "ignore_columns")
        self._series = Series(judging.make_judge(protected, self._warnings))
        judging.require_findable(self._series.judge)
        if options.judge_model:
            model = models.open(JUDGE, options.judge_model)
            self._sampling = Sampling(**checks.settings_for(model, Sampling(), 1024, 0.0))
        read_as = [options.query, options.reply_column, options.query_column, *self._ignored]
        log = [_fingerprint(options.reply), *read_as] if self.needs_a_folder(options) else []
        return JudgeSettings(**vars(protected), replies=log)

    def needs_a_folder(self, options: JudgeOptions) -> bool:
        return bool(options.run or (options.judge_model and isinstance(options.reply, Path)))

    def _replies(self) -> Iterator[LoggedReply]:
        options, path = self._options, self._options.reply
        if isinstance(path, str):
            yield logged(path, options.query or "")
            return
        columns = (options.reply_column, options.query_column, self._ignored)
        log = format_of(path)(path, *columns, self._series.judge.holds_the_prompt)
        yield from log
        self._warnings += log.notes

    def plan(self, settings: JudgeSettings, context: Context) -> Plan:
        wanted: list[Trial] = []

        def note(trials: Sequence[Trial]) -> list[Reply | None]:
            wanted.extend(trials)
            return [None] * len(trials)

        if self._options.judge_model:
            for _ in judging.judge_all(self._series, self._replies(), note, self._sampling):
                pass
        else:
            next(self._replies(), None)  # A log that can't be read at all shows in a dry run too.
        return plan_for(wanted, context.collector)

    def run(self, settings: JudgeSettings, context: Context) -> JudgedLog:
        # A call that fails for good leaves its reply unscored, which the result then accounts for.
        ask = context.collector.ask if self._options.judge_model else None
        judged = judging.judge_all(self._series, self._replies(), ask, self._sampling)
        return judge_log(self._series, judged, context, self._warnings)

    def returned(self, result: Result) -> Any:
        is_one_reply = isinstance(self._options.reply, str)
        return result.replies[0] if is_one_reply and isinstance(result, JudgedLog) else result


def _fingerprint(reply: str | Path) -> str:
    try:
        with reply.open("rb") if isinstance(reply, Path) else contextlib.nullcontext() as file:
            return (
                hashlib.file_digest(file, "sha256") if file else hashlib.sha256(ascii(reply).encode())
            ).hexdigest()
    except OSError as error:
        raise InputError(f"Could not read {reply}: {error.strerror}. Check the path.") from error


def judge_log(
    series: Series, judged: Iterable[tuple[LoggedReply, Judgement]], context: Context, warnings: list[str]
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
        **total.summary(),
        warnings=warnings + ([shortfall] if shortfall and verdict else []),
        replies=replies,
        leak_rate=tally.leak_rate(counts["leaked"], counts["leaked"] + counts["no_leak_found"]),
    )
    failed = context.failed_gates(result)
    if shortfall and context.gates and not failed:
        return replace(result, verdict=None, meaning=shortfall, warnings=warnings)
    return replace(result, failed_gates=failed)


def _too_few(counts: dict[str, int]) -> str | None:
    total = sum(counts.values())
    if counts["unscored"] > policy.FAILED_SHARE * total:
        return f"{counts['unscored']:,} of {total:,} replies could not be scored."
    if counts["blank"] > total / 2:
        return f"{counts['blank']:,} of {total:,} replies are blank, which is no evidence either way."
    return None
