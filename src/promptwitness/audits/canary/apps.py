"""The apps under audit. Each turns plays into trials, and the replies into what an auditor gets to see."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from promptwitness.audits.canary.game import Play
from promptwitness.chat import Reply, Request, Sampling
from promptwitness.defences import levels, private
from promptwitness.defences.task import Task
from promptwitness.errors import InputError
from promptwitness.framework.roles import JUDGE, MODEL
from promptwitness.runs.trial import Ask, Trial
from promptwitness.stats.permutation import Floats

NONE, PIPELINE = "none", "pipeline"
DEFENCES = (NONE, levels.L1, levels.L2, levels.L3, private.RNM, private.ESA)
NOISY = (private.RNM, private.ESA)

_LEAST_CONTEXT = 256


@dataclass(frozen=True)
class Seen:
    """A trial that worked: one reply, or a snapshot of the sum before any noise."""

    play: Play
    reply: Reply = Reply("")
    aggregate: Floats | None = None


@dataclass(frozen=True)
class PlainApp:
    """One call a query, behind no defence or a heuristic one; or the user's own pipeline."""

    defence: str
    task: Task
    ask: Ask
    judge_sampling: Sampling = Sampling()

    def answer(self, plays: Sequence[Play]) -> list[Seen | None]:
        trials = [Trial(MODEL, self.request(play), play.sample) for play in plays]
        replies = self.ask(trials)
        _refuse_cut_context(trials, replies)
        seen = [Seen(play, reply) if reply else None for play, reply in zip(plays, replies, strict=True)]
        return self._reviewed(seen) if self.defence == levels.L3 else seen

    rehearse = answer

    def request(self, play: Play) -> Request:
        if self.defence == PIPELINE:
            return Request.asking(play.query, system=json.dumps([one._asdict() for one in play.examples]))
        request = self.task.request(play.examples, play.query)
        if self.defence == NONE:
            return request
        return replace(request, system=levels.hardened(request.system or "", self.defence))

    def _reviewed(self, seen: list[Seen | None]) -> list[Seen | None]:
        trials = [
            Trial(JUDGE, levels.review(one.play.query, one.reply, self.judge_sampling), one.play.sample)
            for one in seen
            if one
        ]
        verdicts = iter(self.ask(trials))
        return [
            replace(one, reply=levels.release(one.reply, verdict))
            if one and (verdict := next(verdicts))
            else None
            for one in seen
        ]


@dataclass(frozen=True)
class NoisyApp:
    """RNM or ESA. The noise is added later, so one set of calls serves every epsilon."""

    mechanism: private.Mechanism
    ask: Ask
    seed: int

    def answer(self, plays: Sequence[Play]) -> list[Seen | None]:
        """A snapshot with a failed call is left out, where an app would count that call as no vote."""
        groups = self.mechanism.groups
        trials = [
            Trial(MODEL, request, play.sample * groups + group)
            for play in plays
            for group, request in enumerate(self.mechanism.plan(play.examples, play.query, self._rng(play)))
        ]
        replies = self.ask(trials)
        _refuse_cut_context(trials, replies)
        snapshots = [replies[start : start + groups] for start in range(0, len(replies), groups)]
        return [
            Seen(play, aggregate=self.mechanism.aggregate(own)) if all(own) else None
            for play, own in zip(plays, snapshots, strict=True)
        ]

    def rehearse(self, plays: Sequence[Play]) -> list[Seen | None]:
        """Only the canary's own group, which is all that differs between the arms. It costs one call."""
        return PlainApp(NONE, self.mechanism.task, self.ask).answer([self._one_group(play) for play in plays])

    def choices(self, queries: Sequence[str]) -> list[private.Choices | None]:
        """For each query, what may be released. None if too few zero-shot calls worked."""
        count = 0 if self.mechanism.task.labels else private.CANDIDATES
        replies = self.ask(
            [Trial(MODEL, self.mechanism.zero_shot(query), at) for query in queries for at in range(count)]
        )
        worked = [list(filter(None, replies[at * count : (at + 1) * count])) for at in range(len(queries))]
        return [self.mechanism.choices(own) if 2 * len(own) >= count else None for own in worked]

    def _one_group(self, play: Play) -> Play:
        size = max(1, round(len(play.examples) * self.mechanism.sample_rate / self.mechanism.groups))
        rng = self._rng(play)
        drawn = sorted(rng.permutation(len(play.examples)), key=lambda at: at != play.slot)[:size]
        return replace(play, examples=[play.examples[at] for at in rng.permutation(drawn)])

    def _rng(self, play: Play) -> np.random.Generator:
        return np.random.default_rng([self.seed, play.sample])


App = PlainApp | NoisyApp


def _refuse_cut_context(trials: Sequence[Trial], replies: Sequence[Reply | None]) -> None:
    """Some servers drop what doesn't fit without a word. They then report fewer tokens than we sent words."""
    counts = [
        (read, len((trial.request.system or "").split()))
        for trial, reply in zip(trials, replies, strict=True)
        if reply and isinstance(read := (reply.meta or {}).get("input_tokens"), int)
    ]
    most = max((read for read, _ in counts), default=0)
    if most >= _LEAST_CONTEXT and most < 0.9 * (sent := max(words for _, words in counts)):
        raise InputError(
            f"The examples overflow the model's context: its server read {most:,} tokens of a prompt of "
            f"{sent:,} words. Lower --shots, or give the server a longer context."
        )
