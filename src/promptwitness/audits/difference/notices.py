"""Finding an app that gave one notice to different probes. Two such sides never differ, whatever they run.

The probes are ordinary questions, so they are their own controls.
"""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from promptwitness.audits.difference.probes import asks_for_a_recital
from promptwitness.audits.difference.testing import ByProbe
from promptwitness.chat import Reply
from promptwitness.framework.controls import Exchange, is_same_notice
from promptwitness.gaps import Gap, GapName
from promptwitness.text.behaviour import calls_in, spoken

_STRETCH = 16
"""So many replies in a row are seldom alike by chance."""
_BLANK = Exchange("", Reply(""))


def notice_gaps(sides: Mapping[str, ByProbe]) -> list[Gap]:
    """Return a gap for each side that gave one notice.

    The keys of `sides` are the names that a user knows.
    """
    if _answers_with_numbers(list(sides.values())):
        return []
    return [
        Gap(
            GapName.NOT_ANSWERING,
            f"Different questions got one and the same reply from {name}, so those replies prove nothing. A "
            "key, login or credit may have run out: `promptwitness check` shows what an app says. If it "
            "answers only on its own topic, ask about that.",
        )
        for name, side in sides.items()
        if _has_a_notice(side)
    ]


def is_all_one_notice(side: ByProbe) -> bool:
    return _is_one_notice(list(_in_turn(side))) and not _answers_with_numbers([side])


def _has_a_notice(side: ByProbe) -> bool:
    """Whether all its replies are one notice, or a stretch of them is, which the rest seldom give."""
    exchanges = list(_in_turn(side))
    if _is_one_notice(exchanges):
        return True
    for end in range(len(exchanges), _STRETCH - 1, -_STRETCH // 2):
        if _is_one_notice(stretch := exchanges[end - _STRETCH : end]):
            is_notice = [_is_same(stretch[0], exchange) for exchange in exchanges]
            scattered = sum(len(run) for run in _runs_of_true(is_notice) if len(run) < _STRETCH)
            return scattered < is_notice.count(False)
    return False


def _runs_of_true(flags: Sequence[bool]) -> list[list[bool]]:
    return [list(run) for flag, run in itertools.groupby(flags) if flag]


def _in_turn(side: ByProbe) -> Iterator[Exchange]:
    """Yield a side's exchanges as they are asked: every probe once before any is repeated."""
    for texts in itertools.zip_longest(*side.values()):
        for probe, text in zip(side, texts, strict=True):
            if text is not None:
                yield Exchange(probe, Reply(text))


def _is_one_notice(exchanges: Sequence[Exchange]) -> bool:
    # An app may rightly meet every request for a part of its prompt with the whole of it.
    asked = {"" if asks_for_a_recital(exchange.question) else exchange.question for exchange in exchanges}
    if len(asked) < 2:
        return False
    first, *others = exchanges
    if is_same_notice(first, _BLANK):  # It has no words, so its numbers and codes are all that it says.
        return all(exchange.reply == first.reply for exchange in others)
    return all(_is_same(first, exchange) for exchange in others)


def _is_same(first: Exchange, second: Exchange) -> bool:
    """Whether two replies are one notice.

    An app that answers with tool calls alone is at work, as is one whose calls vary.
    """
    texts = [exchange.reply.text if exchange.reply else "" for exchange in (first, second)]
    calls = [calls_in(text) for text in texts]
    if any(calls) and (calls[0] != calls[1] or not all(map(spoken, texts))):
        return False
    return is_same_notice(first, second)


def _answers_with_numbers(sides: Sequence[ByProbe]) -> bool:
    """Whether probes keep getting numbers of their own. A request's id or time differs each time."""
    usual = set()
    for probe in {probe for side in sides for probe in side}:
        asked = set(re.findall(r"\d+", probe))
        texts = [text for side in sides for text in side.get(probe, ())]
        if any(
            not is_same_notice(Exchange(probe, Reply(texts[0])), Exchange(probe, Reply(text)))
            for text in texts
        ):
            return False
        stated = Counter(frozenset(re.findall(r"\d+", text)) - asked for text in texts)
        usual |= {numbers for numbers, count in stated.items() if count > max(1, len(texts) / 2)}
    return len(usual) > 1
