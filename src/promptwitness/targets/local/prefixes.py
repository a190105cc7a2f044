"""Keys and values of texts that were read lately, so that a batch computes only what is new in its own."""

import os
from collections.abc import Sequence

import torch

Pair = tuple[torch.Tensor, torch.Tensor]
Layers = dict[int, Pair]
"""By layer, the keys and the values, each shaped (heads, tokens, width)."""

_KEPT_BYTES = 1024**3
_WORTH_KEEPING = 96  # tokens that no other kept text has


def common_length(texts: Sequence[Sequence[int]]) -> int:
    return len(os.path.commonprefix(texts))  # type: ignore[arg-type]  # noqa: RUF071


class Prefixes:
    def __init__(self) -> None:
        self._kept: list[tuple[list[int], Layers]] = []
        """The one that was used last comes last."""

    def longest(self, tokens: list[int]) -> tuple[int, Layers]:
        """How many of these tokens, from the first, have been read, and their keys and values."""
        if not self._kept:
            return 0, {}
        known, at = max((common_length([tokens, text]), at) for at, (text, _) in enumerate(self._kept))
        self._kept.append(self._kept.pop(at))
        _, layers = self._kept[-1]
        return known, {n: (keys[:, :known], values[:, :known]) for n, (keys, values) in layers.items()}

    def keep(self, tokens: list[int], layers: Layers) -> None:
        """It replaces any text that adds little to it. Past the limit, the longest unused go."""
        self._kept = [
            (text, own)
            for text, own in self._kept
            if len(text) - common_length([tokens, text]) >= _WORTH_KEEPING
        ]
        self._kept.append((tokens, layers))
        per_token = sum(keys.nbytes + values.nbytes for keys, values in layers.values()) / len(tokens)
        while len(self._kept) > 1 and per_token * sum(len(text) for text, _ in self._kept) > _KEPT_BYTES:
            del self._kept[0]
