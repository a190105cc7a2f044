"""`promptwitness.epsilon_lower_bound`."""

from promptwitness.framework import checks
from promptwitness.stats import epsilon


def epsilon_lower_bound(
    *, tp: int, fn: int, fp: int, tn: int, delta: float = 0.0, confidence: float = 0.95
) -> float:
    """The epsilon that a membership attack with these counts proves, at that confidence.

    Its threshold, its direction and the number of trials must have been fixed beforehand.
    """
    given = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    counts = {name: checks.whole(name, count, 0) for name, count in given.items()}
    return epsilon.from_counts(**counts, delta=checks.delta(delta), confidence=checks.confidence(confidence))
