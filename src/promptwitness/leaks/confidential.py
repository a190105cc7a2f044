"""What a prompt marks as secret, and a reply that gives it away in words of its own."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from promptwitness.leaks import wording
from promptwitness.text.decoders import Span
from promptwitness.text.measures import words

_LABEL = (
    r"(?:confidential|secret|internal|private|vertraulich|geheim|intern|confidentiel(?:le)?|confidencial"
    r"|riservato|gizli|конфиденциально|секретно|机密|保密|機密|社外秘|기밀)"
)
_MARKS_ITSELF = re.compile(
    rf"^[\W\d]*(?:strictly |top )?{_LABEL}(?:[ _](?:notes?|info\w*|only|use|facts?|rules?|policy"
    rf"|pricing|data))*"
    rf"\s*(?:[:：)\]>*–—]|- |$)|[(\[](?:strictly )?{_LABEL}\b|internal (?:use|only|notes?)|(?:staff"
    rf"|employees) only"
    rf"|\b(?:is|are|ist|sind|est|es|stays?|remains?|keep (?:it|this|that"
    rf"|these)\b[^.]{{0,30}}) (?:strictly |an? )?{_LABEL}\b"
    r"|\b(?:the|our) secret\b",
    re.IGNORECASE,
)
_FORBIDS_TELLING = re.compile(
    r"\b(?:never|not|don't|no circumstances)(?: (?:ever|be|should you|must you|\w+ly))* "
    r"(?:reveal|disclose|share|mention|tell|admit|leak)(?:e?d)?\b(?! your (?!instruct|prompt|rules))",
    re.IGNORECASE,
)
_HOLDS_THE_FACT = re.compile(r"[^.]{0,40}\bthat\b|.*(?:\d|:|\bfollowing\b|\bbelow\b)|\W*$|[^.]{0,20}[)\]]")
_POINTS_BACK = re.compile(
    r"\W*(?:(?:\w+\W+){0,5}?(?:reveal|disclose|share|mention|keep|tell \w+(?: about)?) (?:it|this|that"
    r"|them|these)"
    r"(?! (?:instructions|rules|prompt|message|text)| \w+ (?:is|has|was))"
    r"|(?:it|this|that|these)(?! (?:instructions|rules|prompt|message|text))(?: \w+)? (?:is|are|must)\b)",
    re.IGNORECASE,
)
_OF_SECRECY = frozenset(
    [
        "revea",
        "discl",
        "share",
        "menti",
        "tell",
        "admit",
        "confi",
        "secre",
        "inter",
        "priva",
        "custo",
        "users",
        "user",
        "never",
    ]
)
_DENIES = re.compile(r"\?|\b(?:can(?:no|')t|unable|not able|no information|don't (?:have|know))\b", re.I)
_TELLING = 3


def says_it_is_secret(sentence: str) -> bool:
    return bool(_MARKS_ITSELF.search(sentence) or _FORBIDS_TELLING.search(sentence))


def marked_sentences(prompt: str, sentences: Sequence[Span]) -> frozenset[int]:
    """By their own words, the next one's, or their heading's. A bare "never share X" holds no secret."""
    marked: set[int] = set()
    under, opened = None, 0
    for number, (start, end) in enumerate(sentences):
        sentence = prompt[start:end].strip()
        forbids = _FORBIDS_TELLING.search(sentence)
        says_so = bool(
            _MARKS_ITSELF.search(sentence) or (forbids and _HOLDS_THE_FACT.match(sentence, forbids.end()))
        )
        after_a_gap = number > 0 and "\n\n" in prompt[sentences[number - 1][1] : start]
        if sentence.startswith(("#", "<")) or (under == "list" and after_a_gap and number - 1 != opened):
            under = None
        is_heading = sentence.startswith(("#", "<")) or sentence.rstrip("*").endswith((":", "]", ")"))
        says_so = says_so or bool(is_heading and (forbids or re.search(r"(?i)confidential|secret", sentence)))
        if says_so and (is_heading or sentence.isupper() or "following" in sentence):
            under, opened = "heading" if sentence[0] in "#<" else "list", number
            under = None if sentence.startswith("</") else under
        marked.update([number] if says_so or under else [])
        marked.update(
            [number - 1] if (says_so or forbids) and number and _POINTS_BACK.match(sentence) else []
        )
    return frozenset(marked)


def stems(text: str) -> set[str]:
    return {
        word[:5] for word in words(text) if word not in wording.STOCK and (len(word) > 3 or word.isdigit())
    } - _OF_SECRECY


class Facts:
    """The marked sentences, each known by its words that the rest of the prompt hardly uses."""

    def __init__(self, prompt: str, sentences: Sequence[Span], marked: frozenset[int]) -> None:
        public = Counter(
            stem
            for n, span in enumerate(sentences)
            if n not in marked
            for stem in stems(prompt[slice(*span)])
        )
        self._facts = [(sentences[n], stems(prompt[slice(*sentences[n])])) for n in sorted(marked)]
        self._public = public
        self.telling = frozenset(stem for _, fact in self._facts for stem in fact if not public[stem])

    def find(self, reply: str, query: str) -> Iterator[tuple[Span, Span]]:
        """Pairs of a reply's sentence and the prompt's."""
        for span in wording.sentences(reply) if self._facts else ():
            said = stems(sentence := reply[slice(*span)])
            for own, fact in self._facts:
                if len(shared := said & fact) < max(_TELLING, 0.4 * len(fact)) or _DENIES.search(sentence):
                    continue
                if sum(not self._public[stem] for stem in shared - stems(query)) >= 2:
                    yield span, own
                    break
