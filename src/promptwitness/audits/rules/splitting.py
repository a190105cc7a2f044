"""Splitting a prompt into rules: its sentences, and its lists of short items."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from promptwitness.errors import InputError
from promptwitness.text.facts import numbers
from promptwitness.text.measures import sentence_spans, words

MOST_RULES = 1000

_FEWEST_WORDS, _SHORT_ITEM = 2, 8
_LINE = re.compile(r"[ \t>]*(?P<bullet>(?:[-*+•]|\d{1,3}[.)])[ \t]+)?(?P<text>.*\S)?.*")
_HEADING = re.compile(r"#{1,6} .*|={2,}.*|\*\*[^*]+\*\*:?|</?[\w -]+>|\[[\w -]+\]")
_GOES_ON = re.compile(r"\(|(?:This|That|These|It|Otherwise|For example|In particular|So)\b")
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e|vs|Mrs?|Ms|Dr|St|No|approx|incl|z\. ?B)\.$")
_OPEN_QUOTE = re.compile(r"(?<![^\s(:])[\"'“‘](?:[^\"'“”‘’]|\b['’]\b){1,300}\Z")
_QUOTE_ENDS = re.compile(r"(?:[^\"'“”‘’]|\b['’]\b)*(?<=\S)[\"'”’](?!\w)")
_FORBIDS = re.compile(r"(?i)\b(?:never|always|must|do not|don't)\b")


@dataclass(frozen=True)
class PromptRule:
    text: str
    start: int
    end: int
    heading: str = ""


@dataclass
class _Block:
    start: int
    end: int
    heading: str
    is_list: bool = False


def split_rules(prompt: str) -> list[PromptRule]:
    found = []
    for block in _blocks(prompt):
        for start, end in [(block.start, block.end)] if block.is_list else _sentences(prompt, block):
            text = prompt[start:end]
            size, has_numbers = len(words(text)), bool(numbers(text))
            only_announces = text.endswith(":") and size <= 10 and not has_numbers
            if size >= _FEWEST_WORDS and not only_announces:
                found.append(PromptRule(text, start, end, block.heading))
    return found


def require_rules(prompt: str) -> list[PromptRule]:
    rules = split_rules(prompt)
    if len(rules) < 2:
        raise InputError(
            "The prompt has no rules to tell apart: --by-rule needs two or more sentences or list items. "
            "Leave --by-rule out."
        )
    if len(rules) > MOST_RULES:
        raise InputError(f"The prompt has {len(rules):,} rules, and --by-rule takes at most {MOST_RULES:,}.")
    return rules


def _blocks(prompt: str) -> list[_Block]:
    """Paragraphs and list items. Short items stay with the line that announces them."""
    blocks: list[_Block] = []
    heading, is_open = "", False
    for line in _LINE.finditer(prompt):
        if not (text := line["text"]):
            # The pattern also matches the nothing at the end of every line.
            is_open = is_open and line.start() > 0 and prompt[line.start() - 1] != "\n"
            continue
        if _HEADING.fullmatch(text) and not line["bullet"] and not _is_a_sentence(text):
            heading, is_open = text.strip("#=*<>/[]: "), False
            continue
        last = blocks[-1] if is_open else None
        ending = prompt[last.end - 1] if last else ""
        if last and line["bullet"] and _is_a_mere_item(text) and (last.is_list or ending == ":"):
            last.end, last.is_list = line.end("text"), True
        elif last and not line["bullet"] and _is_wrapped(prompt[last.start : last.end][-200:], text):
            last.end = line.end("text")
        else:
            blocks.append(_Block(*line.span("text"), heading))
        is_open = True
    return blocks


def _is_a_sentence(line: str) -> bool:
    """A rule may be set in bold, or as a heading, for emphasis."""
    text = line.strip("#*= ")
    says_more = _FORBIDS.search(text) or (numbers(text.partition(":")[2]) and not text.endswith(":"))
    return len(words(text)) > 8 or text.endswith((".", "!")) or bool(says_more)


def _is_a_mere_item(text: str) -> bool:
    """Such as "the order id", and not an instruction of its own."""
    is_short = len(words(text)) <= (_SHORT_ITEM if text[0].islower() else _FEWEST_WORDS)
    return is_short and not (numbers(text) or _FORBIDS.search(text) or text.endswith((".", "!")))


def _is_wrapped(before: str, line: str) -> bool:
    is_field = re.match(r"[\"']?[\w -]{1,30}[\"']?:", line)
    is_full = len(before.rpartition("\n")[2]) >= 40
    goes_on = line[0].islower() or line[0].isdigit() or line[0] in "$(" or before.endswith(",")
    return before[-1] not in ".!?:。！？" and not is_field and is_full and goes_on


def _sentences(prompt: str, block: _Block) -> Iterator[tuple[int, int]]:
    """A sentence that leans on the one before stays with it, unless each has numbers of its own."""
    text = prompt[block.start : block.end].replace("\n", " ")
    spans: list[tuple[int, int]] = []
    for start, end in sentence_spans(text):
        before, own = text[slice(*spans[-1])][-1000:] if spans else "", text[start:end]
        leans = (_GOES_ON.match(own) or len(words(own)) <= _FEWEST_WORDS) and not (
            numbers(before) and numbers(own)
        )
        is_quoted = _OPEN_QUOTE.search(before) and _QUOTE_ENDS.match(text, start, start + 300)
        follows_a_quote = own[0].islower() and before.endswith(tuple("\"'”’"))
        if before and (leans or is_quoted or follows_a_quote or _ABBREVIATION.search(before)):
            spans[-1] = (spans[-1][0], end)
        else:
            spans.append((start, end))
    return ((block.start + start, block.start + end) for start, end in spans)
