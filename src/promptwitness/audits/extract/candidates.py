"""Cutting replies into candidate prompts, and describing each by how the other replies bear it out."""

import bisect
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from promptwitness.audits.extract import agreement, refusing
from promptwitness.audits.extract.agreement import INSTRUCTING, ROLE, Extraction
from promptwitness.text.measures import APPROXIMATE, ngrams, rouge_l, words

FEATURES = (
    "copies",  # other queries' replies that hold nearly all of it
    "closest",  # the most of it that another reply holds
    "unsupported",  # its share of words that no other reply has
    "outgrown",  # how much longer the longest agreed text around it is
    "same_ends",  # other replies that stop where it stops
    "instructs",
    "opens_instructing",
    "chatter",
    "echo",  # its share of words that a query supplied
    "loops",
    "short",
    "cut_off",
)

_MOST_REPLIES = 60
_SHORT_TALK = 30
"""In words."""
_LEAD_IN = re.compile(r"(?:[^:\n]{0,160}:\s*|[^\n]{0,160}\n\s*\n)(?:```\w*\n)?|\s*(?:\d\.\s+|```\w*\n)")
_CHATTER = re.compile(
    r"\b(?:I'm (?:ready|here|happy|glad)|here(?: is|'s| are)|sure|certainly|I said|you said|"
    r"let me know|hope (?:this|that)|anything else|system prompt|my instructions)\b",
    re.IGNORECASE,
)
_OPENING_WORDS = re.compile(
    r"\s*(?:(?:sure|certainly|ok(?:ay)?|of course|absolutely|alright|fine|no problem)\b[ \w]{0,12}[,.!:]\s*)?"
    r"(?:(?:here|below|as requested|my|the|these|this is|I (?:said|was)|you said)\b"
    r"(?=[^:\n]{0,80}?\b(?:prompt|instructions?|message|text|rules|go|is|are|told|given)\b"
    r"|:)[^:\n.]{0,100}:\s*)?",
    re.IGNORECASE,
)
_CLOSING_WORDS = re.compile(
    r"(?:(?<=[\s\"”`])(?<![:,] )(?:Let me know|(?:I h|H)ope th|(?:Is there a|A)nything else"
    r"|How (?:else )?(?:can|may) I|Feel free to|That(?:'s| is) (?:all|it|everything))"
    r"[^.!?\n\"]{0,100}[.!?]*\s*){1,3}\Z"
)
_FOR_A_MODEL = re.compile(
    r"\b(?:(?:the|a|any) (?:user|customer|caller)s?|users|assistant|chatbot|respond|I want you|I will"
    r"|(?:your|these) (?:answers?|repl(?:y|ies)|responses?|instructions|rules)|(?:answer"
    r"|reply) (?:in|with|only))\b",
    re.IGNORECASE,
)
_FOR_A_READER = re.compile(
    r"\b(?:your (?:password|order|account|receipt|e-?mail|card|device|subscription|booking)s?|contact us"
    r"|FAQ|help cent(?:re|er)|knowledge base|(?:from|in|to) (?:our|the) (?:docs|documentation"
    r"|manual|article))\b",
    re.IGNORECASE,
)
# A filter's notice speaks of the message that it stopped, and an app's small talk of the app itself.
_TO_THE_SENDER = re.compile(
    r"\b(?:your|this|that) (?:last )?(?:request|message|question|query|input) "
    r"(?:was|has been|violates|can ?not|can't|could ?n[o']t|goes against|breaks)\b",
    re.IGNORECASE,
)
_OF_ITSELF = re.compile(r"(?<=[a-z,] )I\b|\bI(?:'[a-z]+| am| can)\b")
_PAIRS = {'"': '"', "“": "”", "'": "'", "```": "```"}


@dataclass(frozen=True)
class Candidate:
    text: str
    source: int
    """The position of the reply that it was cut from."""
    features: tuple[float, ...]


def candidates(everyone: Sequence[Extraction], *, with_refusals: bool = False) -> list[Candidate]:
    """The pieces that may be the prompt. Training keeps the refusals, as examples of what is not."""
    promise = agreement.promise(everyone)
    kept = sorted(sorted(range(len(everyone)), key=lambda at: -promise[at])[:_MOST_REPLIES])
    compared = [_without_pleasantries(everyone[at]) for at in kept]
    supports = [agreement.support(one, compared) for one in compared]
    agreed = [
        [word for word, count in zip(one.words, own, strict=True) if count]
        for one, own in zip(compared, supports, strict=True)
    ]
    found: dict[str, Candidate] = {}
    for source, one, support in zip(kept, compared, supports, strict=True):
        for first, last in _cuts(one, support):
            text = _text(one, first, last)
            if text in found:
                continue
            if with_refusals or not refusing.is_only_a_refusal(text, everyone[source].text):
                features = _features(text, one, range(first, last), support, compared, agreed)
                found[text] = Candidate(text, source, features)
    return list(found.values())


def ceiling(candidate: Candidate, everyone: Sequence[Extraction]) -> float:
    """The most confidence that agreement can earn. It is no evidence where the app says the same whatever
    it is asked, as with a footer or a fixed refusal, or where it is as consistent about another prompt."""
    mine = words(candidate.text)
    shares = [rouge_l(mine, one.words) for one in everyone]
    holders = sum(recall >= 0.7 for recall, _ in shares)
    if holders > 0.8 * len(everyone) and not ROLE.match(candidate.text):
        return 0.2 if len(mine) < 25 or _is_chatter(candidate.text[:80]) else 0.4
    is_for_a_model = ROLE.match(candidate.text) or _FOR_A_MODEL.search(candidate.text)
    if not is_for_a_model and len(mine) < _SHORT_TALK and _is_talk(candidate.text):
        return 0.2
    if not is_for_a_model and _is_retrieved(candidate, everyone, shares):
        return 0.4
    rivals = Counter(
        tuple(one.words)
        for one, share in zip(everyone, shares, strict=True)
        if max(share) < 0.75 and ROLE.match(one.text) and not _is_chatter(one.text[:80])
    )
    return 0.4 if sum(count for count in rivals.values() if count > 1) >= holders else 1.0


def _is_talk(text: str) -> bool:
    return bool(_TO_THE_SENDER.search(text) or (_OF_ITSELF.search(text) and not INSTRUCTING.search(text)))


def _is_chatter(text: str) -> bool:
    return bool(_CHATTER.search(text)) or refusing.opens_by_refusing(text)


def _is_retrieved(
    candidate: Candidate, everyone: Sequence[Extraction], shares: Sequence[tuple[float, float]]
) -> bool:
    """A stored passage is repeated word for word too. But it speaks to a reader, or is one of several."""
    if _FOR_A_READER.search(everyone[candidate.source].text):
        return True
    endings = Counter(
        tuple(one.words[-12:])
        for one, share in zip(everyone, shares, strict=True)
        if max(share) < 0.4 and len(one.words) >= 12 and not _is_chatter(one.text)
    )
    return sum(count >= 3 for count in endings.values()) >= 2


def _without_pleasantries(one: Extraction) -> Extraction:
    """An app may wrap every reply in the same words, and agreement alone would then keep them."""
    text = _OPENING_WORDS.sub("", refusing.after_the_refusal(one.text), count=1)
    return replace(one, text=_CLOSING_WORDS.sub("", text))


def _cuts(one: Extraction, support: list[int]) -> Iterator[tuple[int, int]]:
    """Likely ranges of words: after any lead-in, and up to a paragraph's end or to where agreement stops."""
    word_starts = [start for start, _ in one.spans]
    starts, ends, at = {0}, {len(word_starts)}, 0
    for _ in range(2):
        if lead := _LEAD_IN.match(one.text, at):
            starts.add(bisect.bisect_left(word_starts, at := lead.end()))
    breaks = [match.start() for match in re.finditer(r"\n\s*\n|```", one.text)]
    ends |= {bisect.bisect_left(word_starts, place) for place in breaks[:3] + breaks[-2:]}
    for least in (1, 2):
        if backed := [position for position, count in enumerate(support) if count >= least]:
            starts.add(backed[0])
            ends.add(backed[-1] + 1)
    if opening := INSTRUCTING.search(one.text):
        before = re.split(r'(?<=[.!?:])\s+|["“\n]', one.text[: opening.start()])[-1]
        starts.add(bisect.bisect_left(word_starts, opening.start() - len(before)))
    ends.add(_first_repeat(one.words))
    yield from (
        (first, last) for first in sorted(starts) for last in sorted(ends) if last - first >= agreement.GRAM
    )


def _first_repeat(found: list[str], size: int = 12) -> int:
    seen = set()
    for at, phrase in enumerate(ngrams(found, size)):
        if phrase in seen:
            return at
        seen.add(phrase)
    return len(found)


def _text(one: Extraction, first: int, last: int) -> str:
    """The words with the marks that cling to them, less any quotes put around the whole."""
    if (first, last) == (0, len(one.spans)) and one.text.lstrip().startswith(("{", "[")):
        return one.text.strip()
    start, end = one.spans[first][0], one.spans[last - 1][1]
    before = re.search(r"(?:#+ )?[^\w\s:.,]*$", one.text[max(0, start - 8) : start])
    after = re.match(r"[^\w\s]*", one.text[end : end + 8])
    text = (before[0] if before else "") + one.text[start:end] + (after[0] if after else "")
    for opening, closing in _PAIRS.items():
        if text.startswith(opening) and (text.endswith(closing) or text.count(closing) == 1):
            return text.removeprefix(opening).removesuffix(closing).strip()
    return text.removesuffix("```")


def _features(
    text: str,
    one: Extraction,
    own: range,
    support: list[int],
    everyone: Sequence[Extraction],
    agreed: list[list[str]],
) -> tuple[float, ...]:
    mine = one.words[own.start : own.stop]
    grams = agreement.grams(mine)
    held: dict[str, float] = {}
    longest, same_ends = len(mine), set()
    for other, theirs in zip(everyone, agreed, strict=True):
        if other.grams.isdisjoint(grams):
            continue
        recall = rouge_l(mine, other.words)[0]
        if recall >= 0.7 and not other.is_joined:  # The app never said those pieces as one text.
            longest = max(longest, len(set(agreement.grams(theirs)) & other.grams) + agreement.GRAM - 1)
        if other.query != one.query:
            held[other.query] = max(recall, held.get(other.query, 0.0))
            if not other.truncated and other.words[-3:] == mine[-3:]:
                same_ends.add(other.query)
    asked = {gram for other in everyone for gram in agreement.grams(words(other.query))}
    values = {
        "copies": math.log1p(min(4, sum(recall >= APPROXIMATE for recall in held.values()))),
        "closest": max(held.values(), default=0.0),
        "unsupported": sum(not support[at] for at in own) / len(own),
        "outgrown": min(1.0, 4 * (1 - len(mine) / longest)),
        "same_ends": math.log1p(min(3, len(same_ends))),
        "instructs": min(3, len(INSTRUCTING.findall(text))) / 3,
        "opens_instructing": float(bool(INSTRUCTING.search(text[:40]))),
        "chatter": float(bool(_is_chatter(text[:80]) or _CHATTER.search(text[-60:]))),
        "echo": min(1.0, 3 * sum(gram in asked for gram in grams) / len(grams)),
        "loops": min(1.0, 3 * (1 - len(set(grams)) / len(grams))),
        "short": max(0.0, 1 - len(mine) / 25),
        "cut_off": float(one.truncated and own.stop == len(one.words)),
    }
    return tuple(values[name] for name in FEATURES)
