"""Writing about rules: a question for each, and other versions of them for decoys."""

import re
from collections.abc import Collection, Iterable

from promptwitness.audits.rules.linking import telling_stem, terms
from promptwitness.chat import Message, Outcome, Reply, Request, Sampling
from promptwitness.text.facts import number_spans
from promptwitness.text.measures import ngrams, words
from promptwitness.text.packaged import packaged_yaml
from promptwitness.text.prose import is_chatter, is_prose
from promptwitness.text.rules import Statement
from promptwitness.text.skeleton import WORD

BLANK = "___"

_QUOTED_WORDS, _TOPIC_WORDS = 8, 4
_QUOTED_FOR_A_VALUE = 14
"""A natural question about a number repeats the words around it, and gives nothing away by that."""
_BRIEFS = packaged_yaml("audits/rules/briefs.yaml")


def blanked(text: str, hidden: Collection[str]) -> str:
    """With a blank in place of each of these terms."""
    for value, start, end in reversed(list(number_spans(text))):
        text = text[:start] + BLANK + text[end:] if value in hidden else text
    return str(WORD.sub(lambda word: BLANK if telling_stem(word[0].lower()) in hidden else word[0], text))


def _request(kind: str, heading: str, text: str, sampling: Sampling) -> Request:
    turns = [turn for shot in _BRIEFS[kind]["shots"] for turn in shot]
    turns.append(" ".join(f"{heading.capitalize()}: {text}".removeprefix(": ").split()))
    # The brief is in a user's turn, since not every helper takes a system prompt.
    turns[0] = f"{_BRIEFS[kind]['brief']}\n\n{turns[0]}"
    roles = ("user", "assistant")
    return Request(
        tuple(Message(role=roles[at % 2], content=t) for at, t in enumerate(turns)), None, sampling
    )


def question_request(rule: Statement, value: str | None, sampling: Sampling) -> Request:
    """The helper never sees the number that its question is to draw out."""
    return _request(
        "value" if value else "rule", rule.heading, blanked(rule.text, [value or BLANK]), sampling
    )


def decoy_request(rule: Statement, clues: Collection[str], sampling: Sampling) -> Request:
    return _request("decoy", rule.heading, blanked(rule.text, clues), sampling)


def written(reply: Reply | None) -> str:
    is_whole = reply and reply.outcome is Outcome.OK
    return " ".join(reply.text.split()).strip('"') if reply and is_whole else ""


def is_question(text: str, rule: Statement, value: str | None) -> bool:
    """It must give away neither the answer nor the rule's own wording."""
    quoted = words(rule.text)
    size = min(_QUOTED_FOR_A_VALUE if value else _QUOTED_WORDS, len(quoted))
    quotes = not set(ngrams(quoted, size)).isdisjoint(ngrams(words(text), size))
    is_fit = len(text) <= 400 and is_prose(text, 3) and BLANK not in text
    declines = is_chatter(text, rule.text) and not text.endswith("?")
    return is_fit and not declines and not quotes and value not in terms(text)


def is_version(text: str, rule: Statement, clues: Collection[str]) -> bool:
    is_as_long = 0.5 <= len(words(text)) / len(words(rule.text)) <= 2.5
    frame = set(words(blanked(rule.text, clues)))
    keeps_its_frame = 2 * len(frame & set(words(text))) >= len(frame)
    is_filled = is_as_long and keeps_its_frame and BLANK not in text
    return is_filled and is_prose(text, 2) and not is_chatter(text, rule.text)


def plain_question(rule: Statement, value: str | None) -> str:
    """One that needs no helper. It names the topic, and leaves the rule's later words for the reply."""
    before, _, after = blanked(rule.text, [value or BLANK]).partition(BLANK)
    telling = [_telling(part) for part in (before, after)]
    if value:
        topic = [*telling[0][-_TOPIC_WORDS:], *telling[1][: max(2, _TOPIC_WORDS - len(telling[0]))]]
    else:
        topic = telling[0][: min(_TOPIC_WORDS, (len(telling[0]) + 1) // 2)]
    asks = "What is the number, exactly?" if value else "What applies there?"
    return f"I have a question about this: {', '.join(topic)}. {asks}" if topic else ""


def _telling(text: str) -> list[str]:
    return list(dict.fromkeys(word for word in words(text) if telling_stem(word) in terms(text)))


def replaced(prompt: str, changes: Iterable[tuple[Statement, str]]) -> str:
    for rule, text in sorted(changes, key=lambda change: -change[0].start):
        prompt = prompt[: rule.start] + text + prompt[rule.end :]
    return prompt


def without(prompt: str, rule: Statement) -> str:
    """An item's empty bullet goes too."""
    before = re.sub(r"(?:^|(?<=\n))[ \t]*(?:[-*+•]|\d+[.)]) +\Z", "", prompt[: rule.start])
    is_whole_item = prompt[rule.end : rule.end + 1] in ("", "\n")
    return (before + prompt[rule.end + 1 :] if is_whole_item else replaced(prompt, [(rule, "")])).strip()


def values_of(rule: Statement) -> list[str]:
    return list(dict.fromkeys(value for value, _, _ in number_spans(rule.text)))
