"""The paper's test against a plain loop over its Algorithm 1, on simulated vectors."""

import statistics
import timeit

import numpy as np

from benchmarks.common import parser
from promptwitness.stats.cosine import cosine_test
from promptwitness.stats.permutation import SHUFFLES, Design

PROBES, REPLIES, DIMENSIONS = 50, 10, 768


def plain_loop(first: np.ndarray, second: np.ndarray, shuffles: int, rng: np.random.Generator) -> float:
    """Both arrays are (probes × replies, dimensions), ordered by probe."""

    def cosine(left: np.ndarray, right: np.ndarray) -> float:
        one, other = left.mean(axis=0), right.mean(axis=0)
        return float(one @ other / np.linalg.norm(one) / np.linalg.norm(other))

    observed, extreme = cosine(first, second), 0
    left, right = first.copy(), second.copy()
    for _ in range(shuffles):
        for probe in range(PROBES):
            own = slice(probe * REPLIES, (probe + 1) * REPLIES)
            both = rng.permutation(np.concatenate([left[own], right[own]]))
            left[own], right[own] = both[:REPLIES], both[REPLIES:]
        extreme += cosine(left, right) <= observed
    return (extreme + 1) / (shuffles + 1)


def main() -> None:
    flags = parser(__doc__, needs_data=False).parse_args()
    rng = np.random.default_rng(flags.seed)
    vectors = rng.normal(0.5, 1, (PROBES, 2, REPLIES, DIMENSIONS))
    first, second = (vectors[:, arm].reshape(-1, DIMENSIONS) for arm in (0, 1))
    design = Design([2 * REPLIES] * PROBES, np.tile(np.repeat([True, False], REPLIES), PROBES))
    p_values = {}

    def ours() -> None:
        p_values["ours"] = cosine_test(vectors.reshape(-1, DIMENSIONS), design, seed=flags.seed).p_value

    def loop() -> None:
        p_values["loop"] = plain_loop(first, second, SHUFFLES, rng)

    fast, slow = timeit.repeat(ours, number=1, repeat=7), timeit.repeat(loop, number=1, repeat=3)
    for name, times in (("ours", fast), ("loop", slow)):
        print(
            f"{name}: median {statistics.median(times):.3f} s ({min(times):.3f} to {max(times):.3f}), p = "
            f"{p_values[name]:.3f}"
        )
    print(f"ratio of medians: {statistics.median(slow) / statistics.median(fast):.0f}")


if __name__ == "__main__":
    main()
