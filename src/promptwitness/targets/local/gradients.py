"""Which way the prompt would have to move to make a reply likelier.

The gradient is taken at the keys and values that the prompt's tokens offer in every layer, which is all
that a reply sees of them. So the backward pass runs over the reply alone, whatever the prompt's length.
"""

import functools
import itertools
import random
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from promptwitness.chat import GRADIENT_WIDTH
from promptwitness.targets.local import shared_prefix
from promptwitness.targets.local.prefixes import Layers, Prefixes
from promptwitness.targets.local.sampling import Row, take_given

# A batch's memory grows with both: the first for activations, and the second for the gradients themselves.
_REPLY_TOKENS, _PROMPT_TOKENS = 384, 4096


class _Copies:
    """The prompt's keys and values, once for each reply, so that each has a gradient of its own."""

    def __init__(self, layers: Layers, rows: int) -> None:
        self.layers = {
            layer: [part.clone().expand(rows, -1, -1, -1).requires_grad_() for part in pair]
            for layer, pair in layers.items()
        }

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float
    ) -> torch.Tensor:
        keys, values = (torch.cat(pair, dim=2) for pair in zip(self.layers[layer], (key, value), strict=True))
        steps, slots = query.shape[2], keys.shape[2]
        visible = query.new_ones(steps, slots, dtype=torch.bool).tril(slots - steps)
        return torch.nn.functional.scaled_dot_product_attention(
            query, keys, values, visible, scale=scale, enable_gqa=query.shape[1] != key.shape[1]
        )


def batches(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """Replies of like length, to one prompt and probe."""
    ordered = sorted(rows, key=lambda row: (row.prompt, -row.max_tokens))
    for prompt, same in itertools.groupby(ordered, lambda row: row.prompt):
        waiting = list(same)
        while waiting:
            size = max(1, min(_REPLY_TOKENS // waiting[0].max_tokens, _PROMPT_TOKENS // len(prompt)))
            yield waiting[:size]
            del waiting[:size]


def differentiate(model: Any, rows: Sequence[Row], prefixes: Prefixes) -> None:
    """Give each row its tokens' log-probabilities, and a sketch of their gradient."""
    (*prompt, last), width = rows[0].prompt, max(row.max_tokens for row in rows)
    given = [_padded(row.given or [], width) for row in rows]
    weights = [_padded((row.weights or [1.0] * width)[: len(row.given or ())], width) for row in rows]
    with shared_prefix.our_attention(model):
        with torch.inference_mode():
            layers = shared_prefix.read(model, prompt, prefixes, with_logits=False)[0]
        copies = _Copies(layers, len(rows))
        positions = len(prompt) + torch.arange(width, device=model.device)[None]
        logits = shared_prefix.forward(model, copies, [[last, *ids[:-1]] for ids in given], positions, width)
    losses = torch.nn.functional.cross_entropy(
        logits.flatten(0, 1).float(), torch.tensor(given, device=model.device).flatten(), reduction="none"
    )
    leaves = [leaf for pair in copies.layers.values() for leaf in pair]
    slopes = torch.autograd.grad(-losses @ losses.new_tensor(weights).flatten(), leaves)
    sketches = _sketch(slopes, leaves, (rows[0].parts or [])[:-1])
    for row, own, sketch in zip(rows, logits.detach(), sketches, strict=True):
        row.gradients = sketch.clamp(-6e4, 6e4).half().numpy().tobytes()
        take_given(row, own[: len(row.given or ())])


def _padded(values: Sequence[Any], width: int) -> list[Any]:
    return [*values, *[0] * (width - len(values))]


def _sketch(slopes: Sequence[torch.Tensor], leaves: Sequence[torch.Tensor], parts: list[int]) -> torch.Tensor:
    """(rows, parts, GRADIENT_WIDTH): a count sketch, which roughly keeps the gradients' dot products."""
    owner = torch.tensor(parts)
    last = max(parts)
    in_prompt = (owner >= 0) & (owner < last)
    by_token = torch.zeros(len(slopes[0]), len(parts), GRADIENT_WIDTH)
    for number, (slope, leaf) in enumerate(zip(slopes, leaves, strict=True)):
        # A head's unit is how far the prompt's own tokens lie apart there, which is how far an edit moves it.
        spread = leaf.detach()[0].float().cpu()[:, in_prompt].var(dim=1, correction=0).mean(dim=1).sqrt()
        flat = (slope.float().cpu() * (spread[:, None, None] + 1e-3)).transpose(1, 2).flatten(2)
        buckets, signs = _hashes(f"layer {number}", flat.shape[2])
        by_token.index_add_(2, buckets, flat * signs)
    # Tokens get signs of their own, or a part's would blur. After the prompt they count from the end, so
    # that the template's tokens line up from one probe to the next.
    places = [at if part < last else at - len(parts) for at, part in enumerate(parts)]
    by_token *= torch.stack([_hashes(f"token {place}", GRADIENT_WIDTH)[1] for place in places])
    by_part = by_token.new_zeros(len(by_token), last + 2, GRADIENT_WIDTH)
    return by_part.index_add_(1, owner + 1, by_token)[:, 1:]


@functools.lru_cache(maxsize=10_000)
def _hashes(name: str, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Stored gradients are compared with new ones, so these must never change."""
    rng = random.Random(name)
    draws = torch.tensor([int(rng.random() * 2 * GRADIENT_WIDTH) for _ in range(count)])
    return draws // 2, draws % 2 * 2.0 - 1
