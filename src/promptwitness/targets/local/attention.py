"""Running a model's own forward pass with our attention, through transformers' AttentionInterface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers

Attend = Callable[[int, torch.Tensor, torch.Tensor, torch.Tensor, float], torch.Tensor]
"""From a layer's number, queries, keys, values and scale. Tensors are (rows, heads, tokens, width)."""

_IMPLEMENTATION = "promptwitness_shared_prefix"


def _attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    if options.get("softcap") is not None or options.get("s_aux") is not None:
        raise NotImplementedError("capped scores and attention sinks need the plain path")
    scale = options.get("scaling") or query.shape[3] ** -0.5
    return options["attend"](module.layer_idx, query, key, value, scale).transpose(1, 2).contiguous(), None


transformers.AttentionInterface.register(_IMPLEMENTATION, _attention)


@contextmanager
def our_attention(model: Any) -> Iterator[None]:
    usual = model.config._attn_implementation
    model.set_attn_implementation(_IMPLEMENTATION)
    try:
        yield
    finally:
        model.set_attn_implementation(usual)


def forward(
    model: Any, attend: Attend, ids: torch.Tensor, positions: torch.Tensor, kept: int | torch.Tensor = 0
) -> torch.Tensor:
    """The logits after the tokens at the `kept` places of each row, or after all of them."""
    return model(
        input_ids=ids, position_ids=positions, use_cache=False, logits_to_keep=kept, attend=attend
    ).logits


def over_some_keys(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Attention of scaled queries, and the log of its total weight, by which it can be joined with more."""
    if query.device.type == "cpu":  # This kernel keeps the scores in the processor's cache.
        output, weight = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
            query, keys, values, attn_mask=mask, scale=1.0
        )
        return output.float(), weight[..., None]
    return plainly_over_some_keys(query, keys, values, mask)


def plainly_over_some_keys(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    scores = (query @ keys.mT).float()
    if mask is not None:
        scores += mask
    weight = scores.logsumexp(dim=3, keepdim=True)
    return ((scores - weight).exp_().to(values.dtype) @ values).float(), weight


def additive(visible: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
