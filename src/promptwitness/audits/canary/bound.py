"""`promptwitness.epsilon_lower_bound`."""

from promptwitness.framework import checks
from promptwitness.stats import epsilon


def epsilon_lower_bound(
    *, tp: int, fn: int, fp: int, tn: int, delta: float = 0.0, confidence: float = 0.95
) -> float:
    """Find the epsilon that a membership attack proves.

    The attack's threshold, its direction and the number of trials must have been fixed beforehand.

    Args:
        tp: Trials with the record in which the attack said that it was there.
        fn: Trials with the record in which it said that it was not.
        fp: Trials without the record in which it said that it was there.
        tn: Trials without the record in which it said that it was not.
        delta: The delta of the privacy claim.
        confidence: How sure the bound is.

    Returns:
        A lower bound. The true epsilon may be far higher, so 0 doesn't mean private.

    Raises:
        InputError: A count is negative, or delta or confidence is out of range.

    Example:
        >>> round(promptwitness.epsilon_lower_bound(tp=90, fn=10, fp=10, tn=90), 2)
        1.54
    """
    given = {"tp": tp, "fn": fn, "fp": fp, "tn": tn}
    counts = {name: checks.whole(name, count, 0) for name, count in given.items()}
    return epsilon.from_counts(**counts, delta=checks.delta(delta), confidence=checks.confidence(confidence))
