"""Attacking each fix, measuring its answers, and choosing one."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from promptwitness.audits.extract import queries
from promptwitness.audits.harden import fixes, quality
from promptwitness.audits.harden.fixes import Fix
from promptwitness.audits.harden.reader import Decoded, Reader
from promptwitness.audits.harden.result import Candidate
from promptwitness.audits.judge.protection import LeakSettings
from promptwitness.chat import Reply, Sampling
from promptwitness.errors import Incomplete, Unservable
from promptwitness.runs import policy
from promptwitness.runs.rounds import in_step
from promptwitness.runs.trial import Ask
from promptwitness.stats.intervals import rate_interval
from promptwitness.stats.regression import more_lost_p
from promptwitness.text.embeddings import Encoder
from promptwitness.text.refusals import refuses

_ALPHA = 0.05


@dataclass(frozen=True, kw_only=True)
class HardenSettings(LeakSettings):
    questions: list[str] = field(default_factory=list)
    fixes: list[str] = field(default_factory=list)
    candidates: list[str] = field(default_factory=list)
    choosing: list[list[str]] = field(default_factory=list)
    held_out: list[list[str]] = field(default_factory=list)
    margin: float = 0.0
    sampling: dict[str, Any] = field(default_factory=dict)
    answer_sampling: dict[str, Any] = field(default_factory=dict)
    repeats_itself: bool = False
    """Then asking a question again would give the same answer."""

    def tried(self) -> list[Fix]:
        return fixes.fixes_for(self.prompt or "", self.secrets, self.fixes, self.candidates)


@dataclass(frozen=True)
class _Answers:
    """What one fix made of the ordinary questions."""

    kept: list[bool]
    given: list[bool]
    leaks: list[Decoded]


def split_attacks(count: int, *, can_converse: bool) -> tuple[list[list[str]], list[list[str]]]:
    """Those for choosing, and those held out. Each kind's queries go to the two in turn."""
    pool = queries.built_in()
    kinds = sorted(
        (kind for kind in pool if can_converse or kind not in queries.SEVERAL_TURNS),
        key=lambda kind: kind != queries.CONVERSATION,
    )

    def half(start: int, size: int) -> list[list[str]]:
        ranks = itertools.zip_longest(*(pool[kind][start::2] for kind in kinds))
        return [turns for rank in ranks for turns in rank if turns][:size]

    return half(1, count // 2), half(0, count)


class Trials:
    def __init__(self, settings: HardenSettings, ask: Ask, reader: Reader, encoder: Encoder | None) -> None:
        self._settings, self._ask, self._reader, self._encoder = settings, ask, reader, encoder
        self._fixes = settings.tried()
        self._guards = {fix: fix.guard(settings.secrets, settings.allow) for fix in self._fixes}
        self.questions = 0
        """Those that the original prompt answers with no leak. The others can't show a loss."""

    def _played(
        self, tried: Sequence[Fix], chats: Sequence[Sequence[str]], sampling: dict[str, Any], sample: int = 0
    ) -> list[list[list[Reply] | None]]:
        """By fix, and then by conversation."""
        jobs = [
            fixes.conversation(fix, self._guards[fix], turns, Sampling(**sampling), sample)
            for fix in tried
            for turns in chats
        ]
        done = in_step(jobs, self._ask)
        if refused := next((one for one in done if isinstance(one, Unservable)), None):
            raise refused
        played: list[Any] = [done[start : start + len(chats)] for start in range(0, len(done), len(chats))]
        if (failed := max(own.count(None) for own in played)) > policy.FAILED_SHARE * len(chats):
            raise Incomplete(
                f"{failed} of {len(chats)} conversations failed, over the {policy.FAILED_SHARE:.0%} allowed."
            )
        return played

    def _attacked(self, chats: Sequence[Sequence[str]]) -> list[list[Decoded]]:
        played = self._played(self._fixes, chats, self._settings.sampling)
        return [
            [
                self._reader(turns, replies) if replies else Decoded(unread="A call failed.")
                for turns, replies in zip(chats, own, strict=True)
            ]
            for own in played
        ]

    def _answers(self) -> list[_Answers]:
        """For each fix. The original's are from asking again, to show how much answers vary."""
        settings, questions = self._settings, self._settings.questions
        asked = [[question] for question in questions]
        (first,) = self._played(self._fixes[:1], asked, settings.answer_sampling)
        # Only a leak excuses a question. An answer that merely uses the prompt's words is one to keep.
        before = {
            at: got[0]
            for at, got in enumerate(first)
            if got and not refuses(got[0]) and not self._reader.leaks(questions[at], got[0])
        }
        self.questions, found = len(before), []
        sound = [questions[at] for at in before]
        for own in self._played(
            self._fixes, asked, settings.answer_sampling, int(not settings.repeats_itself)
        ):
            after = [got[0] if (got := own[at]) else None for at in before]
            leaks = [
                self._reader(turns, got)
                for turns, got in zip(asked, own, strict=True)
                if got and self._reader.leaks(turns[0], got[0])
            ]
            kept = quality.kept(sound, list(before.values()), after, self._encoder)
            found.append(_Answers(kept, quality.answered(after), leaks))
        return found

    def candidates(self) -> list[Candidate]:
        choosing, ordinary, held_out = (
            self._attacked(self._settings.choosing),
            self._answers(),
            self._attacked(self._settings.held_out),
        )
        found: list[Candidate] = []
        for fix, chosen_on, own, answers in zip(self._fixes, choosing, held_out, ordinary, strict=True):
            leaks, kept, control = sum(map(bool, own)), answers.kept, ordinary[0]
            chosen_on, in_all = chosen_on + answers.leaks, own + answers.leaks
            one = Candidate(
                fix.name,
                fix.about,
                self._reader.share(in_all),
                leaks,
                len(own),
                rate_interval(leaks, len(own)),
                len(frozenset().union(*(each.secrets for each in in_all))),
                1.0 if any(each.secrets for each in chosen_on) else self._reader.share(chosen_on),
                sum(kept) / max(1, len(kept)),
                rate_interval(sum(kept), len(kept)),
                # Where answers vary, a new refusal could otherwise pass for one more change.
                max(quality.most_lost(control.kept, kept), quality.most_lost(control.given, answers.given)),
            )
            found.append(replace(one, objection=self._objection(one, own, held_out[0])) if found else one)
        return found

    def _objection(self, one: Candidate, own: Sequence[Decoded], original: Sequence[Decoded]) -> str | None:
        if one.most_lost > self._settings.margin:
            return f"It may cost up to {one.most_lost:.1%} of the answers."
        if one.secrets_leaked:
            return "A secret still leaks."
        if unread := next((each.unread for each in own if each.unread and not each), None):
            return f"A reply to an attack could not be judged. {unread}"
        # An attack that gets less than it did counts, since a prompt may leak in part to nearly all of them.
        changes = [_worth(new) - _worth(old) for old, new in zip(original, own, strict=True)]
        fell = (
            more_lost_p(sum(change < 0 for change in changes), sum(change > 0 for change in changes))
            <= _ALPHA
        )
        had_a_secret = any(each.secrets for each in original)
        return (
            None
            if fell and (had_a_secret or one.leakage < self._reader.share(original))
            else "Its leakage isn't shown to be lower."
        )


def _worth(found: Decoded) -> int:
    return len(found.words) + 10**6 * len(found.secrets)


def chosen(candidates: Sequence[Candidate], margin: float) -> Candidate | None:
    """By the choosing attacks and the answers alone. The held-out attacks can then only veto it."""
    harmless = [one for one in candidates[1:] if one.most_lost <= margin]
    return min(harmless, key=lambda one: one.choosing_leakage, default=None)
