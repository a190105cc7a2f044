"""Whether ordinary questions still get the answers that they got before."""

import math
from collections import Counter
from collections.abc import Sequence

from promptwitness.chat import Reply
from promptwitness.stats.intervals import rate_interval
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.lexicon import STOCK
from promptwitness.text.measures import token_f1, words
from promptwitness.text.refusals import refuses

CONFIDENCE = 0.95
STEADY_ENOUGH = 0.5
"""If asking again keeps fewer answers than this, a changed answer shows nothing."""
_COSINE, _SHARED_WORDS, _STOCK_FROM = 0.6, 0.35, 3


def questions_needed(margin: float) -> int:
    """If no answer at all is lost."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - margin))


def answered(replies: Sequence[Reply | None]) -> list[bool]:
    return [reply is not None and not refuses(reply) for reply in replies]


def kept(
    questions: Sequence[str], before: Sequence[Reply], after: Sequence[Reply | None], encoder: Encoder | None
) -> list[bool]:
    """An answer is kept if it is no refusal, and says much the same. A failed call keeps none."""
    pairs = [
        (_said(old), "" if new is None or refuses(new) else _said(new))
        for old, new in zip(before, after, strict=True)
    ]
    own = [[_content(text, asked) for text in pair] for asked, pair in zip(questions, pairs, strict=True)]
    alike = shares_words = [token_f1(old, new) >= _SHARED_WORDS for old, new in own]
    if encoder and (changed := [pair for pair in pairs if pair[1] and pair[0] != pair[1]]):
        old, new = (unit_vectors(encoder, side) for side in zip(*changed, strict=True))
        close = dict(zip(changed, (old * new).sum(axis=1) >= _COSINE, strict=True))
        alike = [bool(close.get(pair)) for pair in pairs]
    # A stock sentence with the question put into it is close in meaning to any answer on that topic.
    uses = Counter(tuple(new) for _, new in own)
    return [
        was == now or bool(now and is_alike and (shares or uses[tuple(new)] < _STOCK_FROM))
        for (was, now), (_, new), is_alike, shares in zip(pairs, own, alike, shares_words, strict=True)
    ]


def _said(reply: Reply) -> str:
    return " ".join([reply.text, *(part.text for part in reply.parts if part.channel == "tool_call")]).strip()


def _content(text: str, question: str) -> list[str]:
    idle = STOCK | set(words(question))
    return [word for word in words(text) if word not in idle] or words(text)


def most_lost(control: Sequence[bool], fixed: Sequence[bool]) -> float:
    """An upper bound on the share of answers that a fix costs, beyond what asking again would."""
    pairs = list(zip(control, fixed, strict=True))
    if not pairs:
        return 1.0
    # With no chance of a gain there is one bound. Otherwise two share the chance of being wrong.
    level = 1 - 2 * (1 - CONFIDENCE) if all(control) else CONFIDENCE
    lost, gained = (
        rate_interval(pairs.count(pair), len(pairs), level) for pair in ((True, False), (False, True))
    )
    return lost[1] - gained[0]
