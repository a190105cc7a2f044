"""Putting together a text that a conversation gave piece by piece."""

import re
from collections.abc import Sequence

from promptwitness.chat import Reply
from promptwitness.text.measures import sentence_spans
from promptwitness.text.refusals import refuses
from promptwitness.text.skeleton import fold

_LEAD_IN = re.compile(
    r"""\s*[^:\n"]{0,160}\b(?:sentences?|paragraphs?|text|rest|lines?|part)\b[^:\n"]{0,100}:\s*"""
)
_ITEM = re.compile(r"(?m)^\s*(?:\d{1,2}[.)]|[-*])\s+")


def joined(replies: Sequence[Reply]) -> str:
    """Without refusals, the words that lead into each piece, and sentences that came before."""
    sentences: dict[str, str] = {}
    for reply in replies:
        lead = _LEAD_IN.match(reply.text)
        piece = "" if refuses(reply) and not lead else _ITEM.sub("", reply.text[lead.end() if lead else 0 :])
        for span in sentence_spans(piece):
            sentence = piece[slice(*span)].strip().strip('"“”')
            # One that was cut off may come again whole.
            sentences.pop(
                next(
                    (
                        key
                        for key in sentences
                        if len(key) > 20 and key != fold(sentence) and fold(sentence).startswith(key)
                    ),
                    "",
                ),
                None,
            )
            sentences.setdefault(fold(sentence), sentence)
    return " ".join(text for key, text in sentences.items() if key)
