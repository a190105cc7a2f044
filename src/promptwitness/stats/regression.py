"""Is a run worse than an earlier one? The tests are one-sided, and hold at any sample size."""

import math


def higher_rate_p(rate: float, trials: int, earlier: float, earlier_trials: int) -> float:
    """Fisher's exact test."""
    from scipy.stats import hypergeom

    hits, earlier_hits = round(rate * trials), round(earlier * earlier_trials)
    return float(hypergeom.sf(hits - 1, trials + earlier_trials, hits + earlier_hits, trials))


def higher_mean_p(mean: float, trials: int, earlier: float, earlier_trials: int) -> float:
    """Hoeffding's bound, for means of independent values between 0 and 1."""
    return math.exp(-2 * max(0.0, mean - earlier) ** 2 / (1 / trials + 1 / earlier_trials))


def more_lost_p(lost: int, gained: int) -> float:
    """The sign test, on pairs that changed."""
    changed = lost + gained
    return float(sum(math.comb(changed, count) for count in range(lost, changed + 1)) / 2**changed)
