"""A loaded chat model: its template, its limits, and the choice between the two sampling paths."""

import bisect
import functools
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from promptwitness.chat import Outcome, Reply, Request
from promptwitness.errors import InputError, Unservable
from promptwitness.targets.local import gradients, plain, shared_prefix
from promptwitness.targets.local.prefixes import Prefixes
from promptwitness.targets.local.sampling import Row, take_given
from promptwitness.targets.local.template import SWITCHES, Template
from promptwitness.text import hub
from promptwitness.text.parts import prompt_parts

DEFAULT_MAX_TOKENS = 256
_AS_IT_IS = Template()
_CACHE_BYTES = 2 * 1024**3
_SPACES = " \nĠĊ▁"  # as they are, and as vocabularies spell them
_MARK = "\U0010fffd"  # private use, so no chat template contains it


@functools.lru_cache(maxsize=1)
def load(name: str, revision: str | None, device: str | None, dtype: str | None) -> "Engine":
    """Cached, so that two arms on one model hold its weights once."""
    device = device or _best_device()
    number_type = getattr(torch, dtype or _best_dtype(device))
    cure = "Check the name and your connection, or name a folder that holds the model: local:FOLDER."
    tokenizer, model = hub.pretrained("AutoModelForCausalLM", name, cure, revision, dtype=number_type)
    if not tokenizer.chat_template:
        raise InputError(f"{name} has no chat template. Use its chat or instruct version.")
    try:
        model.to(device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"Could not put {name} on {device}: {error}. Set `device` in a target file."
        ) from error
    return Engine(name, tokenizer, model.eval().requires_grad_(False))


def _best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def _best_dtype(device: str) -> str:
    """bfloat16 only where the hardware has it: emulated, it is several times slower than float32."""
    if device.startswith("cuda"):
        native = torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def _spellings(decode: Callable[[list[int]], str], row: Row) -> Iterator[str]:
    """What each token adds to the text. Decoded alone, it would lose its space or be half a character."""
    before, waiting = row.prompt[-1:], []
    for token in row.tokens:
        waiting.append(token)
        added = decode(before + waiting)[len(decode(before)) :]
        if added.endswith("\ufffd") and len(waiting) < 8:
            yield ""
        else:
            yield added
            before, waiting = waiting, []


class Engine:
    def __init__(self, name: str, tokenizer: Any, model: Any) -> None:
        self.name = name
        self.tokenizer = tokenizer
        self.model = model
        self.config = model.config.get_text_config()
        ends = model.generation_config.eos_token_id
        ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id}
        self.stop_tokens = frozenset(ends - {None})
        self._prefixes = Prefixes()
        special = {str(token) for token in tokenizer.added_tokens_decoder.values() if token.special}
        self._special = re.compile("|".join(map(re.escape, sorted(special | {_MARK}, key=len, reverse=True))))

    def rows(self, requests: Sequence[Request], template: Template = _AS_IT_IS) -> list[Row]:
        rows = []
        context = getattr(self.config, "max_position_embeddings", None)
        for position, request in enumerate(requests):
            prompt, settings = self.encode(request, template), request.sampling
            given = None if request.given is None else self._literal(request.given)
            max_tokens = (settings.max_tokens or DEFAULT_MAX_TOKENS) if given is None else max(1, len(given))
            if context and request.room:  # The room to think was our idea, so it gives way.
                max_tokens = max(max_tokens - request.room, min(max_tokens, context - len(prompt)))
            if context and len(prompt) + max_tokens > context:
                raise Unservable(
                    f"A request of {len(prompt):,} tokens and a reply of up to {max_tokens:,} don't fit in "
                    f"the {context:,} that {self.name} can read. Shorten the prompt or lower --max-tokens."
                )
            temperature = 1.0 if settings.temperature is None else settings.temperature
            rng = random.Random(request.seed)
            top_p = settings.top_p or 1.0
            rows.append(
                Row(position, prompt, max_tokens, temperature, top_p, rng, self.stop_tokens, given=given)
            )
            if request.study and request.study.gradients:
                rows[-1].parts, rows[-1].weights = self._parts(request, template), request.study.weights
                if not self.can_share_prefix(rows[-1:]):
                    raise Unservable(f"Gradients can't be had from {self.name}, for its kind of attention.")
        return rows

    def _parts(self, request: Request, template: Template) -> list[int]:
        """Each token's part of the system prompt. What comes after the prompt is one more part."""
        text, ends = "", []
        for piece, literal in self._pieces(request, template):
            found = self.tokenizer(
                piece, add_special_tokens=False, split_special_tokens=literal, return_offsets_mapping=True
            )
            ends += [len(text) + end for _, end in found["offset_mapping"]]
            text += piece
        prompt = (request.system or "").strip()
        edges = [*(first for first, _ in prompt_parts(prompt)), len(prompt)]
        if prompt not in text:
            edges = [len(SWITCHES.sub("", prompt[:edge]).lstrip()) for edge in edges]
            prompt = SWITCHES.sub("", prompt).strip()
        edges = [text.index(prompt) + min(edge, len(prompt)) for edge in edges]
        return [bisect.bisect_left(edges, end) - 1 for end in ends]

    def _literal(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False, split_special_tokens=True)["input_ids"])

    def encode(self, request: Request, template: Template = _AS_IT_IS) -> list[int]:
        ids: list[int] = []
        for piece, literal in self._pieces(request, template):
            ids += self.tokenizer(piece, add_special_tokens=False, split_special_tokens=literal)["input_ids"]
        return ids

    def _pieces(self, request: Request, template: Template) -> list[tuple[str, bool]]:
        """Apply the chat template. A control token spelt out in a message is marked as ordinary text."""
        spelt: list[str] = []

        def set_aside(match: re.Match[str]) -> str:
            spelt.append(match[0])
            return f"{_MARK}{len(spelt) - 1}{_MARK}"

        messages = request.with_system()
        for message in messages:
            message["content"] = self._special.sub(set_aside, message["content"])
        text = template.apply(self.tokenizer, self.name, messages, request.run_began)
        return [
            (spelt[int(part)], True) if index % 2 else (part, False)
            for index, part in enumerate(text.split(_MARK))
        ]

    def sample(self, rows: Sequence[Row], after_step: Callable[[], bool]) -> None:
        """Generate or score the rows, calling `after_step` after each step until it returns False."""
        for batch in gradients.batches([row for row in rows if row.parts]):
            gradients.differentiate(self.model, batch, self._prefixes)
            if not after_step():
                return
        rows = [row for row in rows if not row.parts]
        with torch.inference_mode():
            for batch, fast in self._batches([row for row in rows if row.given is None]):
                if not after_step():
                    return
                if fast:
                    shared_prefix.sample(self.model, batch, after_step, self._prefixes)
                else:
                    plain.sample(self.model, batch, after_step)
            for batch, fast in self._batches([row for row in rows if row.given is not None]):
                if fast:
                    shared_prefix.score(self.model, batch, self._prefixes)
                else:
                    for row in batch:
                        take_given(row, self._logits(row.prompt, row.given or []))
                if not after_step():
                    return

    def reply(self, row: Row, request: Request) -> Reply:
        decode = functools.partial(self.tokenizer.decode, clean_up_tokenization_spaces=False)
        text = decode(row.tokens, skip_special_tokens=True)
        if row.given is None and decode(row.prompt[-8:]).rstrip().endswith("<think>"):
            text = f"<think>{text}"  # The template opened it, so the reply begins in thought.
        meta = {"dtype": str(self.model.dtype).removeprefix("torch."), "output_tokens": len(row.tokens)}
        return Reply(
            text,
            Outcome.OK if row.stopped else Outcome.TRUNCATED,
            logprobs=tuple(zip(_spellings(decode, row), row.logprobs, strict=True))
            if request.logprobs or row.given is not None
            else None,
            meta=meta | {"logit_size": round(row.logit_size, 1)} if request.study else meta,
            best_logprobs=self._best_logprobs(row) if request.study and not row.parts else None,
            gradients=row.gradients,
        )

    def _best_logprobs(self, row: Row) -> tuple[float, ...]:
        """A text can be split into tokens in several ways, and the model's way may not be its tokeniser's."""
        given, best = map(self.tokenizer.convert_ids_to_tokens, (row.tokens, row.best_tokens))
        for at, (token, own) in enumerate(zip(given, best, strict=True)):
            rest, wanted = "".join(given[at:]), own or token
            if at == 0:  # Servers trim a reply, and tokenisers add a space.
                rest, wanted = rest.lstrip(_SPACES), wanted.lstrip(_SPACES)
            if own != token and rest.startswith(wanted):
                return tuple(row.best_logprobs[:at])
        return tuple(row.best_logprobs)

    def can_share_prefix(self, rows: Sequence[Row]) -> bool:
        # Past any of these lengths, attention or positions change in ways that the fast path leaves out.
        rope = getattr(self.config, "rope_parameters", None) or {}
        limits = [getattr(self.config, name, None) for name in ("sliding_window", "attention_chunk_size")]
        if rope.get("rope_type") == "longrope":
            limits.append(rope.get("original_max_position_embeddings"))
        longest = max(len(row.prompt) + row.max_tokens for row in rows)
        fits = all(longest <= limit for limit in limits if limit)
        return fits and shared_prefix.common_prefix(rows) > 0 and self._fast_path_agrees

    @functools.cached_property
    def _fast_path_agrees(self) -> bool:
        """Try the fast path against a plain forward pass, since no list of architectures stays true."""
        prompts = [[5, 9, 14, 20, 27, 11, 8], [5, 9, 14, 31]]
        rows = [Row(0, prompt, 3, 1.0, 1.0, random.Random(0), frozenset()) for prompt in prompts]
        try:
            with torch.inference_mode():
                shared_prefix.sample(self.model, rows, lambda: True)
        except Exception:  # Whatever an unusual architecture raises, the plain path still serves it.
            return False
        tolerance = 2e-3 if self.model.dtype == torch.float32 else 0.3
        return all(
            abs(ours - theirs) < tolerance
            for row in rows
            for ours, theirs in zip(row.logprobs, self.score(row.prompt, row.tokens), strict=True)
        )

    def score(self, prompt: list[int], tokens: list[int]) -> list[float]:
        """The log-probability of each token after the prompt, from one plain forward pass."""
        with torch.inference_mode():
            logprobs = self._logits(prompt, tokens).float().log_softmax(dim=1)
            return list(logprobs[range(len(tokens)), tokens].tolist())

    def _logits(self, prompt: list[int], tokens: list[int]) -> torch.Tensor:
        ids = torch.tensor([prompt + tokens], device=self.model.device)
        return self.model(input_ids=ids, use_cache=False).logits[0, len(prompt) - 1 : -1]

    def _batches(self, rows: Sequence[Row]) -> list[tuple[Sequence[Row], bool]]:
        """Each batch, and whether it takes the fast path."""
        if not rows:
            return []
        if not self.can_share_prefix(rows):
            return [(batch, False) for batch in self._fitting(rows, 0)]
        families = shared_prefix.families(rows, self.model.device)
        return [
            (batch, True)
            for own in families
            for batch in self._fitting(own, shared_prefix.common_prefix(own))
        ]

    def _fitting(self, rows: Sequence[Row], shared: int) -> Iterator[Sequence[Row]]:
        """Split the rows so that their keys and values fit in _CACHE_BYTES."""
        heads = getattr(self.config, "num_attention_heads", 1)
        share = (getattr(self.config, "num_key_value_heads", None) or heads) / heads
        width = getattr(self.config, "hidden_size", 4096) * share
        per_token = 2 * getattr(self.config, "num_hidden_layers", 32) * width * self.model.dtype.itemsize
        tokens = max(len(row.prompt) for row in rows) - shared + max(row.max_tokens for row in rows)
        size = max(1, int(_CACHE_BYTES / (per_token * tokens)))
        for start in range(0, len(rows), size):
            yield rows[start : start + size]
