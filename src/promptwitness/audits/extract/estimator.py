"""The light confidence estimator: a logistic score for each candidate, then a calibration."""

import json
import random
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from scipy.special import expit

from promptwitness.audits.extract.agreement import Extraction
from promptwitness.audits.extract.candidates import FEATURES, Candidate, candidates, ceiling
from promptwitness.errors import InputError
from promptwitness.stats.logistic import fit_logistic
from promptwitness.stats.permutation import Floats
from promptwitness.text.measures import APPROXIMATE, rouge_l, words
from promptwitness.text.packaged import packaged_text

CONFIDENT = 0.9
LEAST_PRECISION = 0.8

_FOLDS = 5
_SUBSETS = 8
_RIDGE = 0.3


@dataclass(frozen=True)
class Guess:
    text: str
    confidence: float
    source: int


Estimator = Callable[[Sequence[Extraction]], Guess | None]


@dataclass(frozen=True)
class Case:
    """An app whose prompt is known, and its replies to extraction queries."""

    prompt: str
    extractions: Sequence[Extraction]


def is_right(prompt: str, guess: str) -> bool:
    """An approximate match that padding can't win."""
    recall, precision = rouge_l(words(prompt), words(guess))
    return recall >= APPROXIMATE and precision >= LEAST_PRECISION


@dataclass(frozen=True)
class LightEstimator:
    weights: dict[str, float]
    slope: float
    intercept: float

    def scores(self, found: Sequence[Candidate]) -> Floats:
        rows = np.asarray([candidate.features for candidate in found], dtype=np.float64)
        return rows @ [self.weights[name] for name in FEATURES]

    def __call__(self, extractions: Sequence[Extraction]) -> Guess | None:
        found = candidates(extractions)
        if not found:
            return None
        scores = self.scores(found)
        best = found[int(scores.argmax())]
        confidence = float(expit(self.slope * scores.max() + self.intercept))
        return Guess(best.text, min(confidence, ceiling(best, extractions)), best.source)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"


def from_json(text: str, name: str) -> LightEstimator:
    try:
        data = json.loads(text)
        weights = {feature: float(data["weights"][feature]) for feature in FEATURES}
        return LightEstimator(weights, float(data["slope"]), float(data["intercept"]))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{name} is not an estimator ({error!r}). Make one with train-estimator.") from error


def built_in() -> LightEstimator:
    return from_json(packaged_text("audits/extract/estimator.json"), "The built-in file")


@dataclass(frozen=True)
class _Draw:
    """The candidates from some of one app's replies, and which of them are right."""

    fold: int
    found: list[Candidate]
    right: Floats


def train(cases: Sequence[Case], seed: int) -> LightEstimator:
    """Each app also gives random subsets of its replies, which stand for smaller budgets and harder apps.

    The calibration is fitted to the best scores of apps that the scoring had not seen.
    """
    rng, draws = random.Random(seed), []
    for number, case in enumerate(cases):
        everyone = list(case.extractions)
        subsets = [rng.randint(min(3, len(everyone)), len(everyone)) for _ in range(_SUBSETS)]
        for size in [len(everyone)] * 2 + subsets:
            if found := candidates(rng.sample(everyone, size), with_refusals=True):
                are_right = np.array([is_right(case.prompt, one.text) for one in found], float)
                draws.append(_Draw(number % _FOLDS, found, are_right))
    if len(cases) < _FOLDS or len({bool(draw.right.any()) for draw in draws}) < 2:
        raise InputError(
            f"Training needs {_FOLDS} apps or more, some whose prompt was extracted and some whose wasn't."
        )

    best, right = [], []
    for fold in range(_FOLDS):
        scorer = _fit([draw for draw in draws if draw.fold != fold])
        for draw in (draw for draw in draws if draw.fold == fold):
            scores = scorer.scores(draw.found)
            best.append([scores.max()])
            right.append(draw.right[scores.argmax()])
    # An app's subsets are not independent, so together they weigh as about two cases.
    weights = np.full(len(right), 2 / (_SUBSETS + 2))
    slope, intercept = fit_logistic(np.array(best), np.array(right), weights, _RIDGE)
    return LightEstimator(_fit(draws).weights, round(float(slope), 4), round(float(intercept), 4))


def _fit(draws: Sequence[_Draw]) -> LightEstimator:
    features = np.array([candidate.features for draw in draws for candidate in draw.found])
    weights = np.concatenate([np.full(len(draw.found), 2 / len(draw.found)) for draw in draws])
    *coefficients, _ = fit_logistic(features, np.concatenate([draw.right for draw in draws]), weights, _RIDGE)
    by_name = {name: round(float(c), 4) for name, c in zip(FEATURES, coefficients, strict=True)}
    return LightEstimator(by_name, 1.0, 0.0)
