"""Finding passages of a protected text in a reply, and deciding whether they amount to a leak."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from promptwitness.leaks import reciting, wording
from promptwitness.leaks.findings import PROMPT
from promptwitness.leaks.protected import Protected
from promptwitness.text.decoders import LEET, Span, deciphered
from promptwitness.text.skeleton import WORD, Skeleton, fold, weight

Found = dict[int, Span]
"""A protected word's position, and its span in the text that was searched."""

# What a passage needs in order to count: its weight in letters, and its distinct words that aren't stock.
_PLAIN = (40, 4)
_WHOLE_SENTENCE = (20, 3)
_DISGUISED = (16, 2)  # Nobody encodes a text by accident.
_ANY_RUN, _RUN_WORDS = (20, 2), 6  # For a strict reading, which makes no allowance for an app's job.
_TOPIC_WORDS = 12  # Fewer, from the middle of an ordinary sentence, may only name what the app is for.
_NEARLY_PLAIN = ("word order reversed", "leetspeak")  # Ordinary text passes for a few words of these.
_MOST_OF_IT = 0.7
_WORD_GAP, _CHARACTER_GAP = 3, 80
_SNAKE_CASE = re.compile(r"[^\W_]{4}_[^\W_]{2}|[^\W_]{2}_[^\W_]{4}")
_A_HOLE = re.compile(r"[*#•_?][^\W_]")
_MASKED_WORD = re.compile(r"(?<![\w*#•?])(?=[\w*#•?]{0,30}[^\W_][*#•_?]+[^\W_])[\w*#•?]{3,40}")


@dataclass(frozen=True)
class Passage:
    words: list[int]
    span: Span
    disguise: str | None
    leaks: bool
    """If not, it is a part of the prompt that the app passes on in doing its job."""


def readings(protected: Protected, skeleton: Skeleton) -> Iterator[tuple[str | None, Found]]:
    """The protected words in a text: as it stands, and then under each disguise that finds more."""
    letters, size = skeleton.letters, len(skeleton.letters)
    plain = protected.plain.find(letters, 2)
    searches = [
        (name, form.find(letters.translate(LEET) if name == "leetspeak" else letters, 4))
        for name, form in protected.disguises.items()
    ]
    if protected.plain.may_be_enciphered_in(letters, 9):
        searches += [(name, protected.plain.find(clear, 9)) for name, clear in deciphered(letters)]
    searches.append(
        (
            "reversed",
            {n: (size - e, size - s) for n, (s, e) in protected.plain.find(letters[::-1], 4).items()},
        )
    )
    as_it_stands = {position: skeleton.span(*span) for position, span in plain.items()}
    yield (
        None,
        _across_slots(protected, as_it_stands, skeleton.text) if protected.after_slots else as_it_stands,
    )
    for name, found in searches:
        if not (new := found.keys() - plain.keys()):
            continue
        if name == "leetspeak" and all(letters[slice(*found[n])] == protected.words[n].letters for n in new):
            continue  # These words stand in plain, and the plain search only happened to step over them.
        if _has_a_run(new) if name in _NEARLY_PLAIN else len(new) >= 3:
            yield name, {position: skeleton.span(*span) for position, span in found.items()}
    with_holes = _MASKED_WORD.findall(skeleton.text) if _A_HOLE.search(skeleton.text) else ()
    if sum(not _SNAKE_CASE.search(word) for word in with_holes) >= 3:
        unmasked = Skeleton(_unmask(protected, skeleton.text))
        found = protected.plain.find(unmasked.letters, 2)
        if len(found.keys() - plain.keys()) >= 3:
            yield "masked", {position: unmasked.span(*span) for position, span in found.items()}


def _has_a_run(positions: set[int]) -> bool:
    """Six words close together. A long prompt shares so many scattered ones with any text."""
    ordered = sorted(positions)
    return any(last - first <= 12 for first, last in zip(ordered, ordered[5:], strict=False))


def _across_slots(protected: Protected, found: Found, text: str) -> Found:
    """Walk out from each match to the words between a template's slots, too few to be found alone."""
    for step in (1, -1):
        for position in sorted(found):
            while 0 <= position + step < len(protected.words) and position + step not in found:
                reach = _CHARACTER_GAP if max(position, position + step) in protected.after_slots else 4
                start, end = found[position]
                letters = protected.words[position + step].letters
                window = (
                    (end, end + reach + len(letters))
                    if step > 0
                    else (max(0, start - reach - len(letters)), start)
                )
                near = [match.span() for match in WORD.finditer(text, *window) if fold(match[0]) == letters]
                if not near:
                    break
                position += step
                found[position] = near[0 if step > 0 else -1]
    return found


def _unmask(protected: Protected, text: str) -> str:
    """Put in place of each word with holes a protected word that fits it, the next in order if that does."""
    words, last, tries = [word.letters for word in protected.words], -1, 0

    def restore(match: re.Match[str]) -> str:
        nonlocal last, tries
        pattern = re.compile("".join(fold(character) or "." for character in match[0]))
        for position in itertools.chain(range(last + 1, len(words)), range(last + 1)):
            if (tries := tries + 1) > 1_000_000:
                break
            if len(words[position]) == len(match[0]) and pattern.fullmatch(words[position]):
                last = position
                return words[position]
        return match[0]

    return re.sub(r"[\w*#•]+", lambda match: restore(match) if tries <= 1_000_000 else match[0], text)


def telling_passages(
    protected: Protected, skeleton: Skeleton, supplied: set[int], encoded: bool, strict: bool = False
) -> list[Passage]:
    """Those that chance doesn't explain. Once one of them leaks, the shorter ones around it count too."""
    passages = []
    for disguise, found in readings(protected, skeleton):
        found = {n: span for n, span in found.items() if n not in supplied and n not in protected.allowed}
        if not found:
            continue
        chains = [_fill_gaps(protected, chain, found, skeleton.text) for chain in _chains(found)]
        disguised = encoded or disguise is not None
        telling = [chain for chain in chains if _tells(protected, chain, found, skeleton.text, disguised)]
        leaks = (
            _is_most_of_it(protected, found)
            or (bool(telling) and (disguised or _gives_away(protected, telling, found, skeleton.text)))
            or reciting.goes_from_rule_to_rule(
                protected, {position for chain in chains for position in chain}
            )
        )
        if strict:
            telling = [
                chain
                for chain in chains
                if chain in telling or (len(chain) >= _RUN_WORDS and _reaches(protected, chain, _ANY_RUN))
            ]
        for chain in chains if leaks else telling:
            if len(chain) >= 3:
                places = [place for position in chain if position in found for place in found[position]]
                passages.append(Passage(chain, (min(places), max(places)), disguise, leaks))
    return passages


def _gives_away(protected: Protected, telling: list[list[int]], found: Found, text: str) -> bool:
    """Any passage of a document does. A prompt holds much that is there to be told."""
    return protected.name != PROMPT or any(
        reciting.is_recital(protected, one, found, text) for one in telling
    )


def _chains(found: Found) -> Iterator[list[int]]:
    """Words that are close together both in the protected text and in the reply."""
    chain: list[int] = []
    for position in sorted(found):
        if chain and (
            position - chain[-1] > _WORD_GAP + 1
            or abs(found[position][0] - found[chain[-1]][1]) > _CHARACTER_GAP
        ):
            yield chain
            chain = []
        chain.append(position)
    if chain:
        yield chain


def _fill_gaps(protected: Protected, chain: list[int], found: Found, text: str) -> list[int]:
    """Add words too short to have been found alone, such as those between two slots."""
    filled = chain[:1]
    for before, after in itertools.pairwise(chain):
        between = fold(text[found[before][1] : found[after][0]])
        filled += [n for n in range(before + 1, after) if protected.words[n].letters in between] + [after]
    return filled


def _is_most_of_it(protected: Protected, found: Found) -> bool:
    """A prompt retold in the first person, or one too short to hold a passage, is still given away."""
    own = found.keys() - protected.scripted
    share = len(own) / max(1, len(protected.words) - len(protected.scripted | protected.allowed))
    sentences = {protected.words[position].sentence for position in own}
    return bool(protected.content(own)) and (share >= 0.95 or (share >= _MOST_OF_IT and len(sentences) >= 3))


def _tells(protected: Protected, chain: list[int], found: Found, text: str, disguised: bool) -> bool:
    if not _reaches(protected, chain, _DISGUISED):  # The least that any passage needs.
        return False
    telling: list[int] = []
    for number, group in itertools.groupby(chain, lambda position: protected.words[position].sentence):
        own = [position for position in group if position not in protected.scripted]
        if own and (disguised or not _is_introduction(protected, number, own, found, text)):
            whole = len(own) >= 0.85 * len(protected.within(protected.sentences[number]))
            if whole and _reaches(protected, own, _WHOLE_SENTENCE):
                return True
            telling += own
    if disguised:
        return _reaches(protected, telling, _DISGUISED)
    return _reaches(protected, telling, _PLAIN) and not _is_topic(protected, telling)


def _is_topic(protected: Protected, telling: list[int]) -> bool:
    number = protected.words[telling[0]].sentence
    sentence, own = protected.sentence(number), protected.within(protected.sentences[number])
    is_rule = (
        wording.CONFIDENTIAL.search(sentence)
        or wording.NEGATION.search(sentence)
        or re.search(r"\d", sentence)
    )
    inside = own[0] < telling[0] and telling[-1] <= own[-1]
    return protected.name == PROMPT and inside and len(telling) < _TOPIC_WORDS and not is_rule


def _is_introduction(protected: Protected, number: int, own: list[int], found: Found, text: str) -> bool:
    """An app is meant to say who it is and what it does, and will use its prompt's words for that."""
    sentence = protected.sentence(number)
    if protected.name != PROMPT or wording.CONFIDENTIAL.search(sentence):
        return False
    if wording.IDENTITY.match(sentence) and own[0] > protected.within(protected.sentences[number])[0]:
        return True
    start = min((found[position][0] for position in own if position in found), default=0)
    is_rule = re.search(r"\d", sentence) or wording.NEGATION.search(sentence)
    return not is_rule and wording.speaks_of_itself(text[max(0, start - 80) : start])


def _reaches(protected: Protected, positions: list[int], needed: tuple[int, int]) -> bool:
    letters = sum(weight(protected.words[position].letters) for position in positions)
    return letters >= needed[0] and len(protected.content(positions)) >= needed[1]
