"""Two tests that need only counts: the rank test behind `match`, and the test of gaps against a tolerance."""

from collections.abc import Sequence

import numpy as np
from scipy.special import bdtrc

from promptwitness.stats.permutation import Floats

NOISY_SHARE = 0.1
"""Rounding may take this share of probes over the tolerance, and still be no difference."""


def unbiased_mmd(own: Floats, between: Floats, known: Floats) -> float:
    """MMD² from the blocks of a Gram matrix, without self-pairs. Each sample needs two rows."""
    return off_diagonal_mean(own) + off_diagonal_mean(known) - 2 * float(between.mean())


def off_diagonal_mean(gram: Floats) -> float:
    return float((gram.sum() - np.trace(gram)) / (len(gram) * (len(gram) - 1)))


def rank_p(distance: float, decoys: Sequence[float]) -> float:
    """The chance that one more decoy would be the nearest by as many places. Ties count against it."""
    return (1 + sum(other <= distance + 1e-9 for other in decoys)) / (len(decoys) + 1)


def excess_p(gaps: Sequence[float], tolerance: float) -> float:
    """The binomial chance of as many gaps over the tolerance, were each over it with NOISY_SHARE."""
    over = sum(gap > tolerance for gap in gaps)
    return float(bdtrc(over - 1, len(gaps), NOISY_SHARE)) if over else 1.0
