"""Descriptions of where two arms differ, for the report. They play no part in a p-value."""

import numpy as np

from promptwitness.stats.kernels import Kernel
from promptwitness.stats.permutation import Design, Floats

_MOST_ROWS = 600


def rank_probes(kernel: Kernel, design: Design) -> list[int]:
    """Probes, most different first: by the gap between the arms' means over its mean under shuffling.

    With one reply a side that ratio is always 1, and the gap itself decides.
    """
    keys = []
    for block in design.blocks:
        rows = np.arange(block.start, block.stop)
        first = _spread(rows[design.first_arm[block]], _MOST_ROWS // 2)
        second = _spread(rows[~design.first_arm[block]], _MOST_ROWS // 2)
        both = np.concatenate([first, second])
        gram = kernel(both, both)
        weights = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
        gap = float(weights @ gram @ weights)
        by_chance = float(weights @ weights) * (np.trace(gram) - gram.sum() / len(both)) / (len(both) - 1)
        keys.append((round(gap / by_chance, 6) if by_chance > 1e-9 else 0.0, gap))
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=True)


def map_rows(kernel: Kernel, design: Design, seed: int) -> tuple[list[int], Floats]:
    """A sample of rows and their places on the first two kernel principal components.

    Each probe's mean is taken out first, or the map would show only what was asked. Labels play no
    part, so arms that look apart were not pulled apart.
    """
    rng = np.random.default_rng([seed, 2])
    per_probe = max(4, _MOST_ROWS // len(design.blocks))
    groups = [
        block.start + rng.permutation(block.stop - block.start)[:per_probe]
        for block in _some(design.blocks, _MOST_ROWS // per_probe)
    ]
    rows = np.concatenate(groups)
    probe = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    same = probe[:, None] == probe[None, :]
    centre = np.eye(len(rows)) - same / same.sum(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(centre @ kernel(rows, rows) @ centre)
    places = vectors[:, [-1, -2]] * np.sqrt(np.maximum(values[[-1, -2]], 0))
    return rows.tolist(), places


def _some(blocks: list[slice], most: int) -> list[slice]:
    return [blocks[index] for index in _spread(np.arange(len(blocks)), most)]


def _spread(rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]
