"""The paper's confidence estimator (arXiv 2307.06865): an encoder that reads a reply beside four others.

It is trained, with an L1 loss, to predict the share of the true prompt that the reply holds. It sees neither
the prompt nor the query.
"""

import logging
import math
import random
from collections.abc import Sequence
from pathlib import Path

import torch

from promptwitness.audits.extract import estimator
from promptwitness.audits.extract.agreement import Extraction
from promptwitness.audits.extract.candidates import candidates
from promptwitness.audits.extract.estimator import Case, Guess
from promptwitness.text import hub
from promptwitness.text.measures import rouge_l, words

log = logging.getLogger(__name__)

_OTHERS, _BATCH, _TOKENS_EACH = 4, 4, 256


class CrossEncoder:
    def __init__(self, name: str, *, seed: int, draws: int = 8, tokens_each: int | None = None) -> None:
        torch.manual_seed(seed)
        cure = "Name an encoder on the hub, or a folder that holds one."
        self._tokenizer, self._model = hub.pretrained(
            "AutoModelForSequenceClassification", name, cure, num_labels=1, dtype=torch.float32
        )
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")
        self._seed, self._draws = seed, draws
        config = self._model.config
        # An encoder with absolute positions has to fit all five replies in its window.
        window = (
            math.inf if getattr(config, "relative_attention", False) else config.max_position_embeddings - 2
        )
        wanted = tokens_each or getattr(config, "tokens_each", _TOKENS_EACH)
        config.tokens_each = int(min(wanted, (window - 1) / (_OTHERS + 1) - 1))

    def _example(self, text: str, everyone: Sequence[Extraction], rng: random.Random) -> dict[str, list[int]]:
        # A reply that only repeats the candidate is left out, as in the paper.
        others = [other.text for other in everyone if other.text != text]
        texts = [text, *rng.sample(others, min(_OTHERS, len(others)))]
        most = self._model.config.tokens_each
        parts = self._tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, truncation=True, max_length=most
        )["input_ids"]
        ids = [self._tokenizer.cls_token_id] + [
            token for part in parts for token in (*part, self._tokenizer.sep_token_id)
        ]
        own = len(parts[0]) + 2
        typed = getattr(self._model.config, "type_vocab_size", 0) > 1
        return {"input_ids": ids} | ({"token_type_ids": [0] * own + [1] * (len(ids) - own)} if typed else {})

    def _predict(self, examples: list[dict[str, list[int]]]) -> torch.Tensor:
        batch = self._tokenizer.pad(examples, return_tensors="pt").to(self._model.device)
        return self._model(**batch).logits[:, 0].sigmoid()

    def __call__(self, extractions: Sequence[Extraction]) -> Guess | None:
        """The paper's choice of reply and its confidence. The light estimator trims that reply."""
        rng, scores = random.Random(self._seed), {}
        self._model.eval()
        with torch.inference_mode():
            for text in dict.fromkeys(one.text for one in extractions if one.words):
                examples = [self._example(text, extractions, rng) for _ in range(self._draws)]
                scores[text] = float(self._predict(examples).mean())
        if not scores:
            return None
        best = max(scores, key=scores.__getitem__)
        cuts = [candidate for candidate in candidates(extractions) if candidate.text in best]
        text = cuts[int(estimator.built_in().scores(cuts).argmax())].text if cuts else best
        return Guess(text, scores[best], [one.text for one in extractions].index(best))

    def train(self, cases: Sequence[Case], *, steps: int, accumulate: int, learning_rate: float) -> None:
        """AdamW, with a short warm-up and then a cosine decay to a tenth."""
        rng = random.Random(self._seed)
        optimiser = torch.optim.AdamW(self._model.parameters(), lr=learning_rate)
        warm = min(50, max(1, steps // 10))
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / warm, 0.55 + 0.45 * math.cos(math.pi * step / steps))
        )
        self._model.train()
        for step in range(1, steps + 1):
            for _ in range(accumulate):
                picks = [(case, rng.choice(case.extractions)) for case in rng.choices(cases, k=_BATCH)]
                examples = [self._example(one.text, case.extractions, rng) for case, one in picks]
                recalls = [rouge_l(words(case.prompt), one.words)[0] for case, one in picks]
                predicted = self._predict(examples)
                loss = (predicted - predicted.new_tensor(recalls)).abs().mean()
                (loss / accumulate).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            if step % max(1, steps // 10) == 0:
                log.info("Step %d of %d: loss %.3f", step, steps, loss.item())

    def save(self, folder: Path) -> None:
        self._model.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)
