"""The fast path: rows share one copy of their common prefix's keys and values.

An audit draws many short replies under one long system prompt. Here that prefix is run once and each
distinct ending once, and finished rows leave the batch. The model's own forward pass does the work; only
its attention function is replaced, through transformers' AttentionInterface.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from promptwitness.targets.local.prefixes import Layers, Pair, Prefixes, common_length
from promptwitness.targets.local.sampling import Row, advance, take_given

_IMPLEMENTATION = "promptwitness_shared_prefix"
_PREFILL_TOKENS = 256  # enough to fill the cores, and few enough that like lengths go together
_WORTH_A_BATCH = 12_000  # tokens that rows would each hold, and could share in a batch of their own
_GPU_SCALE = 16  # A GPU takes about as long for a step of one row as for a step of hundreds.


class _Memory:
    """Keys and values for each layer: the prefix's once, and each row's own in a left-padded buffer."""

    def __init__(self, padding: torch.Tensor, capacity: int) -> None:
        self.prefix: Layers = {}
        self.own: Layers = {}
        self.padding = padding
        self.capacity = capacity
        self.filled = 0
        self.rows = slice(0, len(padding))
        self.reading_prefix = True

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        rows, heads, steps, _ = query.shape
        kv_heads = key.shape[1]
        if self.reading_prefix:
            return self._extend_prefix(layer, query, key, value, scale)
        keys, values = self.append(layer, key, value)
        prefix_keys, prefix_values = self.prefix[layer]

        grouped = (query * scale).reshape(rows, kv_heads, -1, query.shape[3])
        per_row = grouped.shape[2]
        own_scores = (grouped @ keys.mT).view(rows, kv_heads, -1, steps, keys.shape[2])
        own_scores.masked_fill_(self._hidden(steps)[:, None, None], -torch.inf)
        # Rows are folded into the query axis, so that the prefix is read once for all of them.
        prefix_scores = grouped.transpose(0, 1).flatten(1, 2) @ prefix_keys.mT
        scores = torch.cat(
            [prefix_scores.view(kv_heads, rows, per_row, -1), own_scores.flatten(2, 3).transpose(0, 1)], dim=3
        )
        weights = scores.softmax(dim=3, dtype=torch.float32).to(query.dtype)
        on_prefix, on_own = weights.split([prefix_keys.shape[1], keys.shape[2]], dim=3)
        from_prefix = (on_prefix.flatten(1, 2) @ prefix_values).view(kv_heads, rows, per_row, -1)
        return (on_own.transpose(0, 1) @ values + from_prefix.transpose(0, 1)).reshape(rows, heads, steps, -1)

    def _extend_prefix(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        visible = None
        if self.filled:
            old_key, old_value = (part[None, :, : self.filled] for part in self.prefix[layer])
            key, value = torch.cat([old_key, key], dim=2), torch.cat([old_value, value], dim=2)
            visible = query.new_ones(query.shape[2], key.shape[2], dtype=torch.bool).tril(self.filled)
        self.prefix[layer] = (key[0].contiguous(), value[0].contiguous())
        grouped = query.shape[1] != key.shape[1]
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, visible, is_causal=visible is None, scale=scale, enable_gqa=grouped
        )

    def append(self, layer: int, key: torch.Tensor, value: torch.Tensor) -> Pair:
        if layer not in self.own:
            shape = (len(self.padding), key.shape[1], self.capacity)
            self.own[layer] = (key.new_zeros(*shape, key.shape[3]), value.new_zeros(*shape, value.shape[3]))
        end = self.filled + key.shape[2]
        keys, values = self.own[layer]
        keys[self.rows, :, self.filled : end] = key
        values[self.rows, :, self.filled : end] = value
        return keys[self.rows, :, :end], values[self.rows, :, :end]

    def _hidden(self, steps: int) -> torch.Tensor:
        """(rows, steps, slots): True where a slot is padding, or lies ahead of the step."""
        slots = torch.arange(self.filled + steps, device=self.padding.device)
        return (slots < self.padding[self.rows, None, None]) | (slots > slots[-steps:, None])

    def rearrange(self, sources: Sequence[int]) -> None:
        """Make row i what row sources[i] was, and drop the rows past the last."""
        moved = [row for row, source in enumerate(sources) if row != source]
        taken = [sources[row] for row in moved]
        if moved:
            self.padding[moved] = self.padding[taken]
            for pair in self.own.values():
                for buffer in pair:
                    buffer[moved, :, : self.filled] = buffer[taken, :, : self.filled]
        self.rows = slice(0, len(sources))


def _attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    if options.get("softcap") is not None or options.get("s_aux") is not None:
        raise NotImplementedError("capped scores and attention sinks need the plain path")
    scale = options.get("scaling") or query.shape[3] ** -0.5
    output = options["prefix_memory"].attend(module.layer_idx, query, key, value, scale)
    return output.transpose(1, 2).contiguous(), None


transformers.AttentionInterface.register(_IMPLEMENTATION, _attention)


@contextmanager
def our_attention(model: Any) -> Iterator[None]:
    usual = model.config._attn_implementation
    model.set_attn_implementation(_IMPLEMENTATION)
    try:
        yield
    finally:
        model.set_attn_implementation(usual)


def common_prefix(rows: Sequence[Row]) -> int:
    """How many leading tokens the rows share, leaving each at least one of its own."""
    return common_length([row.prompt[:-1] for row in rows])


def families(rows: Sequence[Row], device: torch.device) -> list[Sequence[Row]]:
    """Split off the rows that share far more with each other than with the rest, such as an audit's arms."""
    shared, branches = common_prefix(rows), defaultdict(list)
    for row in rows:
        branches[row.prompt[shared]].append(row)
    # Scoring has no steps to spread over a large batch, so a smaller saving is worth one of its own.
    enough = _scale(device) * (_WORTH_A_BATCH if rows[0].given is None else _PREFILL_TOKENS)
    apart = {
        token: own
        for token, own in branches.items()
        if len(own) < len(rows) and (len(own) - 1) * (common_prefix(own) - shared) >= enough
    }
    rest = [row for row in rows if row.prompt[shared] not in apart]
    return [family for own in apart.values() for family in families(own, device)] + ([rest] if rest else [])


def forward(
    model: Any, memory: Any, ids: Sequence[Sequence[int]], positions: torch.Tensor, kept: int
) -> torch.Tensor:
    """The logits after each row's last `kept` tokens."""
    tensor = torch.tensor(ids, device=model.device)
    return model(
        input_ids=tensor, position_ids=positions, use_cache=False, logits_to_keep=kept, prefix_memory=memory
    ).logits


def read(
    model: Any, tokens: list[int], prefixes: Prefixes, *, with_logits: bool
) -> tuple[Layers, torch.Tensor]:
    """One text's keys and values, computing only what `prefixes` lacks."""
    memory = _Memory(torch.zeros(0), 0)
    memory.filled, memory.prefix = prefixes.longest(tokens[:-1] if with_logits else tokens)
    if memory.filled == len(tokens):
        return memory.prefix, torch.zeros(0)
    positions = torch.arange(memory.filled, len(tokens), device=model.device)[None]
    logits = forward(model, memory, [tokens[memory.filled :]], positions, 1)
    prefixes.keep(tokens, memory.prefix)
    return memory.prefix, logits[:, -1]


class _Reader:
    """Runs a model over rows that share a prefix. `lengths` are those of their endings, longest first."""

    def __init__(
        self, model: Any, prefix: list[int], lengths: Sequence[int], spare: int, prefixes: Prefixes
    ) -> None:
        self._model, self._prefix, self._prefixes, self.width = model, prefix, prefixes, lengths[0]
        padding = torch.tensor([self.width - length for length in lengths], device=model.device)
        self.memory = _Memory(padding, self.width + spare)
        self.memory.prefix = read(model, prefix, prefixes, with_logits=False)[0]
        self.memory.reading_prefix = False

    def forward(self, ids: Sequence[Sequence[int]], kept: int = 1) -> torch.Tensor:
        memory = self.memory
        slots = memory.filled + torch.arange(len(ids[0]), device=self._model.device)
        positions = len(self._prefix) + (slots - memory.padding[memory.rows, None]).clamp(min=0)
        return forward(self._model, memory, ids, positions, kept)

    def read_alone(self, row: int, ending: Sequence[int]) -> torch.Tensor:
        """The logits after a long ending, much of which another may have had."""
        layers, logits = read(self._model, [*self._prefix, *ending], self._prefixes, with_logits=True)
        self.memory.rows, self.memory.filled = slice(row, row + 1), self.width - len(ending)
        for layer, (keys, values) in layers.items():
            self.memory.append(layer, keys[None, :, -len(ending) :], values[None, :, -len(ending) :])
        return logits

    def chunks(self, endings: Sequence[Sequence[int]], start: int = 0) -> Iterator[list[list[int]]]:
        """The endings in padded chunks, each of which must go through `forward` before the next is taken."""
        while start < len(endings):
            longest = len(endings[start])
            chunk = endings[start : start + max(1, _PREFILL_TOKENS * _scale(self._model.device) // longest)]
            self.memory.rows, self.memory.filled = slice(start, start + len(chunk)), self.width - longest
            yield [[0] * (longest - len(ending)) + list(ending) for ending in chunk]
            start += len(chunk)


def score(model: Any, rows: Sequence[Row], prefixes: Prefixes) -> None:
    """Give each row the log-probabilities of its given tokens. The rows must share a prefix."""
    shared = common_prefix(rows)
    endings = [(row, (row.prompt + (row.given or []))[shared:]) for row in rows]
    endings.sort(key=lambda pair: -len(pair[1]))
    with our_attention(model):
        reader = _Reader(model, rows[0].prompt[:shared], [len(ending) for _, ending in endings], 0, prefixes)
        for chunk in reader.chunks([ending for _, ending in endings]):
            own = [row for row, _ in endings[reader.memory.rows]]
            logits = reader.forward(chunk, 1 + max(len(row.given or ()) for row in own))
            for row, its in zip(own, logits, strict=True):
                take_given(row, its[-1 - len(row.given or ()) : -1])


def sample(
    model: Any, rows: Sequence[Row], after_step: Callable[[], bool], prefixes: Prefixes | None = None
) -> None:
    """Generate every row to its end, or until `after_step` returns False. The rows must share a prefix."""
    shared = common_prefix(rows)
    endings = sorted({tuple(row.prompt[shared:]) for row in rows}, key=lambda ending: (-len(ending), ending))
    lengths = [len(ending) for ending in endings] + [0] * (len(rows) - len(endings))
    with our_attention(model):
        spare = max(row.max_tokens for row in rows)
        reader = _Reader(model, rows[0].prompt[:shared], lengths, spare, prefixes or Prefixes())
        long = [ending for ending in endings if 2 * len(ending) > _PREFILL_TOKENS * _scale(model.device)]
        # In their own order, each comes after the one that it shares most with.
        alone = {ending: reader.read_alone(long.index(ending), ending) for ending in sorted(long)}
        parts, memory = [alone[ending] for ending in long], reader.memory
        parts += [reader.forward(chunk)[:, -1] for chunk in reader.chunks(endings, len(long))]
        memory.filled = reader.width
        sources = [endings.index(tuple(row.prompt[shared:])) for row in rows]
        memory.rearrange(sources)
        logits, live = torch.cat(parts)[sources], list(rows)

        while True:
            advance(live, logits)
            sources = _close_gaps([not row.finished for row in live])
            if not after_step() or not sources:
                return
            memory.rearrange(sources)
            live = [live[source] for source in sources]
            logits = reader.forward([row.tokens[-1:] for row in live])[:, -1]
            memory.filled += 1


def _scale(device: torch.device) -> int:
    return _GPU_SCALE if device.type == "cuda" else 1


def _close_gaps(keep: list[bool]) -> list[int]:
    """The kept rows in an order that moves few of them: the last ones fill the gaps."""
    count = sum(keep)
    fillers = (row for row in range(count, len(keep)) if keep[row])
    return [row if keep[row] else next(fillers) for row in range(count)]
