"""Stopping early: the test is made at a few sizes that are fixed beforehand, and they share alpha."""

from collections.abc import Sequence

FIRST_LOOK = 8
_LAST_SHARE = 0.6


def look_sizes(most: int) -> list[int]:
    """8, 16, 32 and so on, ending at `most`."""
    return [*(FIRST_LOOK << step for step in range(64) if FIRST_LOOK << step < most), most]


def look_shares(looks: int) -> list[float]:
    """Each look's share of alpha. The last has most, so that stopping early costs a hard case little."""
    return [(1 - _LAST_SHARE) / (looks - 1)] * (looks - 1) + [_LAST_SHARE] if looks > 1 else [1.0]


def shared_p(p_values: Sequence[float], shares: Sequence[float]) -> float:
    """min p / share: a p-value for all the tests together, by the union bound, however few were made."""
    return min(1.0, *(p / share for p, share in zip(p_values, shares, strict=False)))
