"""How well an app does its task on held-out rows: accuracy, or ROUGE-1 for generation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from promptwitness.audits.canary.apps import NONE, NoisyApp, Observation, PlainApp
from promptwitness.audits.canary.by_keywords import KeywordApp
from promptwitness.audits.canary.by_synthesis import SyntheticApp
from promptwitness.audits.canary.game import Play
from promptwitness.chat import Outcome
from promptwitness.defences import private
from promptwitness.defences.task import InContextTask
from promptwitness.errors import Incomplete
from promptwitness.framework.roles import MODEL
from promptwitness.inputs.examples import Example
from promptwitness.runs import policy
from promptwitness.runs.trial import Trial
from promptwitness.stats.intervals import mean_interval, rate_interval
from promptwitness.text.measures import token_f1, words

_DRAWS, KEYWORD_DRAWS = 200, 5

Marks = dict[int, float]
"""By held-out row. A row whose calls failed has none."""


@dataclass(frozen=True)
class Utility:
    """How well the app did its task, on the held-out rows."""

    value: float
    """The mean mark, from 0 to 1."""
    interval: tuple[float, float]
    """Its 95% interval."""
    rows: int
    """How many rows were marked."""
    change: float | None = None
    """Against the undefended app, on the same rows."""
    change_interval: tuple[float, float] | None = None
    """The 95% interval of that change."""

    def beats(self, score: float) -> bool:
        """Whether the whole interval lies above this score."""
        return self.interval[0] > score


def plain_marks(app: PlainApp, examples: Sequence[Example], held_out: Sequence[Example]) -> Marks:
    seen = app.answer([Play(examples, row.input, index) for index, row in enumerate(held_out)])
    marks = {}
    for index, observed in enumerate(seen):
        if observed and observed.reply.outcome is Outcome.BLOCKED:
            marks[index] = 0.0
        elif observed:
            marks[index] = _mark(app.task, observed.reply.text, held_out[index])
    return _enough(marks, held_out)


def noisy_marks(
    app: NoisyApp, examples: Sequence[Example], held_out: Sequence[Example], noises: Sequence[float]
) -> list[Marks]:
    """For each noise level, what a row's released answer scores on average."""
    if isinstance(app, SyntheticApp):
        plain = PlainApp(NONE, app.mechanism.task, app.ask)
        made = app.examples(examples, noises) if held_out else [[] for _ in noises]
        return [plain_marks(plain, synthetic, held_out) for synthetic in made]
    seen = app.answer([Play(examples, row.input, index) for index, row in enumerate(held_out)])
    if isinstance(app, KeywordApp):
        return [_keyword_marks(app, seen, held_out, noise) for noise in noises]
    by_noise: list[Marks] = [{} for _ in noises]
    for index, (observed, choices) in enumerate(
        zip(seen, app.choices([row.input for row in held_out]), strict=True)
    ):
        if observed and observed.aggregate is not None and choices:
            worth = np.array([_mark(app.mechanism.task, text, held_out[index]) for text in choices.texts])
            for marks, noise in zip(by_noise, noises, strict=True):
                rng = np.random.default_rng([app.seed, index])
                noisy = app.mechanism.noisy(observed.aggregate, noise, rng, _DRAWS)
                marks[index] = float(worth[private.chosen(noisy, choices)].mean())
    return [_enough(marks, held_out) for marks in by_noise]


def _keyword_marks(
    app: KeywordApp, seen: Sequence[Observation | None], held_out: Sequence[Example], noise: float
) -> Marks:
    """Mark the answers by keywords. Each set of words needs a call of its own, so there are few draws."""
    way = app.at_noise(noise)
    draws = []
    for index, observed in enumerate(seen):
        if observed:
            rng = np.random.default_rng([app.seed, index])
            for released in way.release(observed.counts or Counter(), rng, KEYWORD_DRAWS):
                draws.append((index, Trial(MODEL, way.final_request(held_out[index].input, released), index)))
    scores: dict[int, list[float]] = {}
    for (index, _), reply in zip(draws, app.ask([trial for _, trial in draws]), strict=True):
        if reply:
            scores.setdefault(index, []).append(_mark(way.task, reply.text, held_out[index]))
    return _enough({index: float(np.mean(of_a_row)) for index, of_a_row in scores.items()}, held_out)


def summary(marks: Marks, undefended: Marks | None = None) -> Utility | None:
    if not marks:
        return None
    values = list(marks.values())
    interval = rate_interval(sum(values), len(values)) if set(values) <= {0, 1} else mean_interval(values)
    changes = (
        [marks[index] - undefended[index] for index in marks if index in undefended] if undefended else []
    )
    paired = (float(np.mean(changes)), mean_interval(changes, least=-1)) if changes else (None, None)
    return Utility(float(np.mean(values)), interval, len(values), *paired)


def chance(task: InContextTask, held_out: Sequence[Example]) -> float:
    """What an app scores without reading its input: the commonest label, or another row's output."""
    if task.labels:
        return max(Counter(row.output for row in held_out).values()) / len(held_out)
    return float(
        np.mean([_mark(task, held_out[index - 1].output, row) for index, row in enumerate(held_out)])
    )


def _mark(task: InContextTask, answer: str, row: Example) -> float:
    if not task.labels:
        return token_f1(words(row.output), words(answer))
    return float(task.vote(answer) == task.labels.index(row.output))


def _enough(marks: Marks, held_out: Sequence[Example]) -> Marks:
    failed = len(held_out) - len(marks)
    if failed > policy.FAILED_SHARE * len(held_out):
        raise Incomplete(
            f"The calls for {failed} of {len(held_out)} utility rows failed, "
            f"over the {policy.FAILED_SHARE:.0%} allowed."
        )
    return marks
