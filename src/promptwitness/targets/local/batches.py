"""Running rows in batches that fit the memory, and in smaller ones if it runs out all the same."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from promptwitness.targets.local import decoding, gradients, memory, plain, reading
from promptwitness.targets.local.attention import our_attention
from promptwitness.targets.local.sampling import BatchRow, take_given
from promptwitness.targets.local.tree import TokenTree, common_length

# Of the free memory: for a batch, and for readings kept between batches.
_BATCH_SHARE, _KEPT_SHARE = 0.4, 0.15
_MOST_ON_A_CPU = 8e9  # More gains no speed, and other programs may want it.
_WORTH_A_STEM = 2e6  # bytes that one layer reads in the time of one more call
_GPU_SCALE = 128
_GRADIENT_TOKENS = 256  # enough to fill a CPU's cores

Job = Callable[[Callable[[], bool]], None]


class Batches:
    def __init__(self, model: Any) -> None:
        self.model, self._config = model, model.config.get_text_config()
        self._scale = 1 if model.device.type == "cpu" else _GPU_SCALE
        free = memory.free_bytes(model.device)
        self.budget = min(_BATCH_SHARE * free, _MOST_ON_A_CPU * self._scale)
        self.reader = reading.TreeReader(model, self.budget * _KEPT_SHARE / _BATCH_SHARE)
        self._heads = getattr(self._config, "num_attention_heads", 1)
        self._layers = getattr(self._config, "num_hidden_layers", 32)
        self._hidden = getattr(self._config, "hidden_size", 4096)
        width = getattr(self._config, "head_dim", None) or self._hidden / self._heads
        kept_heads = getattr(self._config, "num_key_value_heads", None) or self._heads
        self._token_bytes = 2 * self._layers * kept_heads * width * model.dtype.itemsize

    def run(self, rows: Sequence[BatchRow], after_step: Callable[[], bool], *, fast: bool) -> None:
        """Finish the rows, calling `after_step` after each step until it returns False."""
        others = sorted((row for row in rows if not row.parts), key=lambda row: row.text)
        waiting = [
            [row for row in others if row.given is not None],
            [row for row in others if row.given is None],
        ]
        waiting += gradients.by_prompt([row for row in rows if row.parts])
        while after_step() and waiting:
            if not (batch := [row for row in waiting.pop() if not row.finished]):
                continue
            needed, job = self._job(batch, fast)
            # Other workers on this machine may have taken memory since the model was loaded.
            room = min(self.budget, _BATCH_SHARE * memory.free_bytes(self.model.device))
            if needed > room and len(batch) > 1:
                waiting += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
                continue
            try:
                job(after_step)
            except (RuntimeError, MemoryError) as error:
                if not memory.ran_out(error) or not (len(batch) > 1 or self.reader.kept):
                    raise
                # The rows keep the tokens that they have, and go on from there.
                self.budget = min(self.budget, needed) / 2
                self.reader = reading.TreeReader(self.model, self.budget * _KEPT_SHARE / _BATCH_SHARE)
                waiting.append(batch)
            memory.hand_back()

    def _job(self, rows: list[BatchRow], fast: bool) -> tuple[float, Job]:
        """Roughly how many bytes the batch needs, and the function that runs it."""
        longest, reply = max(len(row.text) for row in rows), max(row.max_tokens for row in rows)
        logits = 16 * self._config.vocab_size
        # What all rows begin with is needed in a batch of any size, so it alone mustn't force tiny ones.
        shared = common_length([row.text for row in rows]) * self._token_bytes
        excused = max(0, shared - self.budget / 2)
        if rows[0].parts:
            if len(rows) * reply > _GRADIENT_TOKENS * self._scale and len(rows) > 1:
                return torch.inf, lambda _: None
            activations = self._layers * 24 * self._hidden * self.model.dtype.itemsize + 100 * longest
            needed = longest * self._token_bytes - excused + len(rows) * reply * (activations + logits)
            return needed, self._ours(lambda _: gradients.differentiate(self.reader, rows), inference=False)
        if not fast:
            needed = len(rows) * ((longest + reply) * self._token_bytes + logits)
            return needed, lambda after_step: self._plainly(rows, after_step)
        tree = TokenTree(row.text for row in rows)
        needed = len(tree) * self._token_bytes - excused
        if rows[0].given is not None:
            return needed, self._ours(lambda after_step: reading.score(self.reader, tree, rows, after_step))
        layout = decoding.Layout.of(
            tree, rows, _WORTH_A_STEM * self._scale * self._layers / self._token_bytes
        )
        needed += len(rows) * ((layout.width + reply) * self._token_bytes + logits)
        return needed, self._ours(lambda after_step: decoding.sample(self.reader, layout, rows, after_step))

    def _ours(self, job: Job, *, inference: bool = True) -> Job:
        def run(after_step: Callable[[], bool]) -> None:
            with our_attention(self.model), torch.inference_mode(inference):
                job(after_step)

        return run

    def _plainly(self, rows: list[BatchRow], after_step: Callable[[], bool]) -> None:
        for row in rows:
            row.took_plain_path = True
        with torch.inference_mode():
            if rows[0].given is None:
                plain.sample(self.model, rows, after_step)
                return
            for row in rows:
                take_given(row, plain.logits(self.model, row.prompt, row.given or []))
                if not after_step():
                    return
