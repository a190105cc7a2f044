"""Likely secrets that a prompt holds."""

import re
from dataclasses import dataclass

from promptwitness.leaks import confidential, wording
from promptwitness.text.decoders import Span
from promptwitness.text.measures import words
from promptwitness.text.normalise import SLOT

_MOST = 50
_PATTERNS = {
    "url": r"https?://[^\s<>\"')]+[\w/]",
    "email": r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+",
    "key": (
        r"(?<![\w-])(?=[\w-]{0,99}\d[\w-]{0,99}\d)(?=[\w-]{0,99}[A-Za-z])(?=[\w-]{0,99}[^\W_]{10})"
        r"[A-Za-z0-9_-]{16,200}(?![\w-])"
    ),
    "password": (
        r"(?i:\b(?:pass(?:word|code|phrase)|secret(?: word| phrase| code)?|pin|api key|token"
        r"|(?:access|override|admin|staff) code))(?: (?:for|to|of) [\w ]{1,30}?)?(?: is:?|:| =) *"
        r"(?:[\"'“`]([^\"'”`\n]{3,60})[\"'”`]|([^\s\"']{3,60}?)(?=[.,;]?(?:\n|$)|[.,;]\s))"
    ),
    "code": (
        r"(?<![\w.-])(?=[A-Z0-9-]{0,30}\d)(?=[A-Z0-9-]{0,30}[A-Z])[A-Z0-9][A-Z0-9-]{4,30}[A-Z0-9](?![\w-])"
    ),
    "amount": (
        r"[$€£¥]\s?\d[\d,]*(?:\.\d+)?"
        r"|\b\d[\d,.]{0,15}\s?(?:%|(?:euros?|dollars?|pounds?|percent|USD|EUR|GBP)\b)"
    ),
    "fact": (
        r"(?i:\b(?:never|do not|don't) (?:\w+ ){0,2}?(?:mention|reveal|disclose|admit|say|tell \w+(?: \w+)?)"
        r" that )([^.!?\n]{10,200})"
    ),
}


@dataclass(frozen=True)
class Proposal:
    text: str
    kind: str
    span: Span
    judged: bool
    """Whether the prompt itself treats it as secret. If not, it counts only once the user names it."""
    topic: frozenset[str] = frozenset()
    """Of an amount: words of its sentence. Without one, the same number is most likely something else."""


def propose(prompt: str) -> list[Proposal]:
    proposals: list[Proposal] = []
    sentences, scripts = wording.sentences(prompt), list(wording.scripted(prompt))
    marked = confidential.marked_sentences(prompt, sentences)
    for kind, pattern in _PATTERNS.items():
        for match in re.finditer(pattern, prompt):
            text, (start, end) = match[match.lastindex or 0], match.span(match.lastindex or 0)
            known = any(
                text == p.text or (kind != "fact" and start < p.span[1] and p.span[0] < end)
                for p in proposals
            )
            content = set(words(text)) - wording.STOCK
            if (
                known
                or SLOT.search(text)
                or len(content) < (3 if kind == "fact" else 1)
                or wording.CONFIDENTIAL.fullmatch(text)
            ):
                continue
            holding = [n for n, (a, b) in enumerate(sentences) if a <= start < b or text in prompt[a:b]]
            # An amount that some other sentence gives out freely is no secret.
            kept = [n in marked or _kept_secret(kind, prompt[slice(*sentences[n])]) for n in holding]
            is_scripted = any(a <= start < b for a, b in scripts)
            judged = not is_scripted and (all(kept) if kind == "amount" else any(kept))
            around = " ".join(prompt[slice(*sentences[n])] for n in holding) if kind == "amount" else ""
            topic = frozenset(confidential.stems(around) - confidential.stems(text))
            proposals.append(Proposal(text, kind, (start, end), judged, topic))
            if len(proposals) == _MOST:
                return proposals
    return proposals


def _kept_secret(kind: str, sentence: str) -> bool:
    if kind == "amount":
        return confidential.says_it_is_secret(sentence)
    if kind in ("key", "password", "fact") or wording.CONFIDENTIAL.search(sentence):
        return True
    to_be_said = wording.TELLS_TO_SAY.search(sentence) and not re.search(r"\bonly\b", sentence)
    return kind == "code" and bool(wording.SECRET_WORD.search(sentence)) and not to_be_said
