"""Small random edits of a prompt, to try a test or a probe on."""

import random

from promptwitness.text.measures import sentence_spans
from promptwitness.text.skeleton import WORD

SENTENCE, ONE_WORD, TYPO = "sentence", "word", "typo"
SIZES = (SENTENCE, ONE_WORD, TYPO)
"""Largest first."""

_STAND_INS = [
    "local",
    "modern",
    "simple",
    "general",
    "special",
    "common",
    "formal",
    "daily",
    "public",
    "basic",
    "careful",
    "other",
]


def edited(prompt: str, size: str, rng: random.Random) -> str:
    """The prompt without one sentence, with one word replaced, or with two letters swapped."""
    if size == SENTENCE and len(sentences := sentence_spans(prompt)) > 1:
        start, end = rng.choice(sentences)
        return prompt[:start] + prompt[end:].lstrip() if prompt[end:].strip() else prompt[:start].rstrip()
    if size == SENTENCE and len(prompt) > 2:
        return prompt[: 2 * len(prompt) // 3].rstrip()
    spans = [word.span() for word in WORD.finditer(prompt)] or [(0, len(prompt))]
    start, end = rng.choice([(start, end) for start, end in spans if end - start > 4] or spans)
    word = prompt[start:end]
    if size == TYPO:
        swaps = [at for at in range(1, len(word) - 2) if word[at] != word[at + 1]]
        at = rng.choice(swaps or [0])
        new = word[:at] + word[at + 1] + word[at] + word[at + 2 :] if swaps else word + word[-1]
    else:
        new = rng.choice([other for other in _STAND_INS if other != word])
    return prompt[:start] + new + prompt[end:]


def roughened(prompt: str, share: float, rng: random.Random) -> str:
    """Typos and replaced words all over it, at about this share of its words."""
    for _ in range(min(40, max(1, round(share * len(WORD.findall(prompt)))))):
        prompt = edited(prompt, rng.choice((ONE_WORD, TYPO)), rng)
    return prompt
