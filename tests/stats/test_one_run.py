import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, mannwhitneyu

from promptwitness.stats import one_run


@pytest.mark.parametrize(
    ("records", "guesses", "right", "delta", "epsilon"),
    [
        (100, 100, 75, 0, 0.7022),
        (100, 100, 75, 1e-4, 0.6995),
        (1000, 100, 75, 1e-4, 0.6730),
        (20, 20, 20, 1e-5, 1.8221),
        (100, 100, 100, 1e-5, 3.4902),
        (1000, 1000, 1000, 1e-5, 5.7823),
        (100, 100, 50, 0, 0),
        (100, 100, 0, 1e-5, 0),
    ],
)
def test_the_bound_meets_its_check_values(records, guesses, right, delta, epsilon):
    assert one_run.lower_bound(records, guesses, right, delta, 0.05) == pytest.approx(epsilon, abs=1e-3)


@pytest.mark.parametrize("epsilon", [0, 1, 3])
def test_against_randomised_response_the_bound_seldom_passes_the_truth(epsilon):
    rng, bounds = np.random.default_rng(epsilon), []
    for _ in range(400):
        coins = rng.random(200) < 0.5
        told = coins ^ (rng.random(200) < 1 / (1 + math.exp(epsilon)))
        bounds.append(one_run.best_bound(200, one_run.tallies(told.astype(float), coins), 1e-5, 0.05))
    assert binomtest(sum(one > epsilon for one in bounds), 400, 0.05, "greater").pvalue > 0.01
    assert np.median(bounds) >= 0.65 * epsilon


@given(st.lists(st.integers(0, 3), min_size=4, max_size=30))
def test_auc_is_the_share_of_pairs_in_order(values):
    scores, members = np.array(values, dtype=float), np.arange(len(values)) % 2 == 0
    area, (low, high) = one_run.auc(scores, members)
    pairs = members.sum() * (~members).sum()
    assert area == pytest.approx(mannwhitneyu(scores[members], scores[~members]).statistic / pairs)
    assert low <= area <= high and high - low > 0.1
