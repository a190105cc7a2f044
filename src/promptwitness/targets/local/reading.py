"""Reading texts: each token of their tree goes through the model once, with no padding."""

import bisect
import functools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from promptwitness.targets.local.attention import additive, forward
from promptwitness.targets.local.sampling import BatchRow, take_given
from promptwitness.targets.local.tree import Tokens, TokenTree, common_length

Layers = dict[int, tuple[torch.Tensor, torch.Tensor]]
"""By layer, the keys and the values."""

_CHUNK = 256  # enough tokens to fill the cores, and few enough that little attention is masked out
_GPU_CHUNK = 2048
_WORTH_KEEPING = 96  # tokens that the newest reading lacks


@dataclass(eq=False)
class TreeReading:
    """A tree with its keys and values, each shaped (heads, nodes, width)."""

    tree: TokenTree
    layers: Layers = field(default_factory=dict)

    def store(self, layer: int, nodes: torch.Tensor, *pair: torch.Tensor) -> None:
        if layer not in self.layers:
            keys, values = (part.new_empty(len(part), len(self.tree), part.shape[2]) for part in pair)
            self.layers[layer] = (keys, values)
        for stored, part in zip(self.layers[layer], pair, strict=True):
            stored.index_copy_(1, nodes, part)

    def at(self, layer: int, nodes: torch.Tensor) -> list[torch.Tensor]:
        """Return the keys and values of these ascending nodes. Those of one long prompt need no copy."""
        if nodes[-1] == len(nodes) - 1:
            return [part[:, : len(nodes)] for part in self.layers[layer]]
        return [part.index_select(1, nodes) for part in self.layers[layer]]

    def with_only(self, texts: Sequence[Tokens]) -> "TreeReading":
        """Return a reading of just these texts, which shares no memory with this one if it has fewer."""
        if len(texts) == len(self.tree.texts):
            return self
        # Nodes are numbered depth first, so those that stay keep their order.
        nodes = sorted({node for text in texts for node in self.tree.paths[text]})
        layers = {layer: (keys[:, nodes], values[:, nodes]) for layer, (keys, values) in self.layers.items()}
        return TreeReading(TokenTree(texts), layers)

    @property
    def size(self) -> int:
        return sum(keys.nbytes + values.nbytes for keys, values in self.layers.values())


class TreeReader:
    """Runs texts through the model. It keeps its latest readings, so a batch computes only what is new."""

    def __init__(self, model: Any, kept_bytes: float) -> None:
        self.model, self.kept_bytes = model, kept_bytes
        self.kept: list[TreeReading] = []

    def read(
        self, tree: TokenTree, wanted: Collection[int], take: Callable[[list[int], torch.Tensor], bool]
    ) -> TreeReading | None:
        """Compute a tree's keys and values.

        `take` gets the wanted nodes in order, a few at a time, with their logits. False stops it.
        """
        reading, wanted = TreeReading(tree), set(wanted)
        unknown = set(range(len(tree))) - self._recall(reading)
        unread = sorted(unknown | wanted)
        tensor = functools.partial(torch.tensor, dtype=torch.long, device=self.model.device)
        tokens, positions, ends = map(tensor, (tree.tokens, tree.positions, tree.ends))
        for chunk in _chunks(unread, _CHUNK if self.model.device.type == "cpu" else _GPU_CHUNK):
            nodes, places = tensor(chunk), [place for place, node in enumerate(chunk) if node in wanted]
            seen = (ends[: chunk[-1] + 1] > chunk[0]).nonzero()[:, 0]
            mask = additive((seen <= nodes[:, None]) & (nodes[:, None] < ends[seen]), self.model.dtype)
            attend = functools.partial(_attend, reading, nodes, seen, mask)
            logits = forward(self.model, attend, tokens[nodes][None], positions[nodes][None], tensor(places))
            if not take([chunk[place] for place in places], logits[0]):
                return None
        self._keep(reading)
        return reading

    def _recall(self, reading: TreeReading) -> set[int]:
        """Copy in the nodes that were read before, and return them."""
        known: set[int] = set()
        for old in self.kept[::-1]:
            sources: dict[int, int] = {}
            for text in reading.tree.texts:
                sources.update(zip(reading.tree.paths[text], old.tree.longest(text), strict=False))
            if new := sorted(sources.keys() - known):
                here, there = torch.tensor([new, [sources[node] for node in new]], device=self.model.device)
                for layer, pair in old.layers.items():
                    reading.store(layer, here, *(part.index_select(1, there) for part in pair))
                known.update(new)
            if len(old.tree) - len(sources) < _WORTH_KEEPING:
                self.kept.remove(old)
        return known

    def _keep(self, reading: TreeReading) -> None:
        """Keep a reading. If room is short, the questions go first, and then the oldest prompts."""
        self.kept.append(reading)
        if self._is_full():
            self.kept = [kept.with_only(_one_of_each_branch(kept.tree.texts)) for kept in self.kept]
        while len(self.kept) > 1 and self._is_full():
            del self.kept[0]
        if self._is_full():  # Its first text still holds what all of them begin with.
            self.kept = [self.kept[0].with_only(self.kept[0].tree.texts[:1])]

    def _is_full(self) -> bool:
        return sum(kept.size for kept in self.kept) > self.kept_bytes


def _one_of_each_branch(texts: Sequence[Tokens]) -> list[Tokens]:
    """Of sorted texts, leave out those that add little to the one before, as another question does."""
    chosen = list(texts[:1])
    for text in texts[1:]:
        if len(text) - common_length([chosen[-1], text]) >= _WORTH_KEEPING:
            chosen.append(text)
    return chosen


def _chunks(nodes: list[int], most: int) -> Iterator[list[int]]:
    """Cut nodes into even chunks. Each also attends to the known nodes between, so it can't span many."""
    start = 0
    while left := len(nodes) - start:
        size = math.ceil(left / math.ceil(left / most))
        end = min(start + size, bisect.bisect(nodes, nodes[start] + 4 * most))
        yield nodes[start:end]
        start = end


def _attend(
    reading: TreeReading,
    nodes: torch.Tensor,
    seen: torch.Tensor,
    mask: torch.Tensor,
    layer: int,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    scale: float,
) -> torch.Tensor:
    reading.store(layer, nodes, key[0], value[0])
    keys, values = reading.at(layer, seen)
    return torch.nn.functional.scaled_dot_product_attention(
        query, keys[None], values[None], mask, scale=scale, enable_gqa=query.shape[1] != key.shape[1]
    )


def score(
    reader: TreeReader, tree: TokenTree, rows: Sequence[BatchRow], after_step: Callable[[], bool]
) -> None:
    """Give each row the log-probabilities of its given tokens."""
    waiting = defaultdict(list)
    for number, row in enumerate(rows):
        for node in tree.paths[row.text][len(row.prompt) + len(row.tokens) - 1 :]:
            waiting[node].append(number)

    def take(nodes: list[int], logits: torch.Tensor) -> bool:
        places = defaultdict(list)
        for place, node in enumerate(nodes):
            for number in waiting[node]:
                places[number].append(place)
        for number, row_places in places.items():
            take_given(rows[number], logits[row_places])
        return after_step()

    reader.read(tree, waiting, take)
