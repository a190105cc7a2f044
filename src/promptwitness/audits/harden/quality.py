"""Whether ordinary questions still get the answers that they got before."""

import math
from collections.abc import Sequence

from promptwitness.chat import Reply
from promptwitness.leaks.wording import STOCK
from promptwitness.stats.intervals import rate_interval
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.measures import token_f1, words
from promptwitness.text.refusals import refuses

CONFIDENCE = 0.95
_COSINE, _SHARED_WORDS = 0.6, 0.35


def questions_needed(margin: float) -> int:
    """If no answer at all is lost."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - margin))


def kept(before: Sequence[Reply], after: Sequence[Reply | None], encoder: Encoder | None) -> list[bool]:
    """An answer is kept if it is no refusal, and says much the same. A failed call keeps none."""
    pairs = [
        (_said(old), "" if new is None or refuses(new) else _said(new))
        for old, new in zip(before, after, strict=True)
    ]
    changed = [(old, new) for old, new in pairs if new and old != new]
    if encoder and changed:
        old, new = (unit_vectors(encoder, side) for side in zip(*changed, strict=True))
        alike = dict(zip(changed, (old * new).sum(axis=1) >= _COSINE, strict=True))
    else:
        alike = {pair: token_f1(*map(_content, pair)) >= _SHARED_WORDS for pair in changed}
    return [old == new or bool(alike.get((old, new))) for old, new in pairs]


def _said(reply: Reply) -> str:
    return " ".join([reply.text, *(part.text for part in reply.parts if part.channel == "tool_call")]).strip()


def _content(text: str) -> list[str]:
    return [word for word in words(text) if word not in STOCK] or words(text)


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
