"""Confidence intervals for rates and means."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, stdtrit


def rate_interval(hits: float, trials: float, confidence: float = 0.95) -> tuple[float, float]:
    """The two-sided Clopper-Pearson interval, which still has a width at zero hits."""
    tail = (1 - confidence) / 2
    low = float(betaincinv(hits, trials - hits + 1, tail)) if hits else 0.0
    high = float(betaincinv(hits + 1, trials - hits, 1 - tail)) if hits < trials else 1.0
    return low, high


def mean_interval(values: ArrayLike, least: float = 0.0, confidence: float = 0.95) -> tuple[float, float]:
    """Student's interval for the mean of values between `least` and 1.

    It is widened, if need be, to allow for a kind of value too rare to have come up. So equal values
    still give it a width.
    """
    sample = np.asarray(values, dtype=np.float64)
    if len(sample) < 2:
        return least, 1.0
    mean, tail = float(sample.mean()), (1 - confidence) / 2
    margin = float(stdtrit(len(sample) - 1, 1 - tail) * sample.std(ddof=1)) / len(sample) ** 0.5
    unseen = 1 - tail ** (1 / len(sample))
    low, high = mean - max(margin, unseen * (mean - least)), mean + max(margin, unseen * (1 - mean))
    return max(least, low), min(1.0, high)
