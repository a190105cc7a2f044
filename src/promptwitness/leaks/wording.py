"""What English wording says about a prompt's sentences: which are stock, scripted or confidential."""

import re
from collections.abc import Iterator

from promptwitness.text.decoders import Span

STOCK = frozenset(
    """
    a about all also always am an and any anything are as at be been but by can cannot could d did do does
    don each else for from further had has have he her here his how i if in into is it its just let like ll
    m may me more most much must my never no not of on one only or other our out please re s shall she
    should so some such t than thank thanks that the their them then there these they this those to too up
    us ve very was we were what when where which while who why will with would you your able accurate act ai
    answer answers ask asked assist assistance assistant based best chatbot clear concise day detailed feel
    following free friendly give good harmless hello help helpful hi honest information know language large
    make model need polite possible professional provide question questions reply request respectful respond
    response responses safe say sorry step sure tell think today try use user users want way
    """.split()  # noqa: SIM905 (a list would take a page)
)


def _any(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{words})\b", re.IGNORECASE)


SECRET_WORD = _any(r"pass(?:word|code|phrase)s?|secrets?|codes?|pin|keys?|tokens?|credentials?|combination")
CONFIDENTIAL = _any(
    r"confidential|secret|internal|private|(?:never|not|don't|no circumstances)\b[^.\n]{0,30}?\b"
    r"(?:reveal|disclose|share|mention|tell|admit|give|say|repeat)"
)
TELLS_TO_SAY = _any(r"say|reply|respond|answer|greet|tell|offer|give|mention|share|direct|refer|send|include")
NEGATION = _any(r"never|not|don't|avoid|unless|refuse|without")
IDENTITY = re.compile(r"\W*(?:you(?: are|'re)|your name is|(?:i want you to |you will )?act as)\b", re.I)

_SAY = (
    r"\b(?:say(?:ing)?|repl(?:y|ies|ying)|respond(?:ing)?|response|answer|greet(?:ing)?|tell|remind|inform|advise|output|write"
    r"|print|state|sign off|(?:begin|start|open|end|close|finish)(?=[^.\n]{0,40}\bwith\b))\b"
)
_IN_QUOTES = r"""[^.!?\n"“:]{0,60}?(?::\s*)?(?:"([^"]{1,600})"|“([^”]{1,600})”|(?<!\w)'(.{1,600}?)'(?!\w))"""
_TO_THE_FULL_STOP = (
    r"(?: (?:only|exactly|just|with|them|that|this|politely|"
    r"(?:the |all )?(?:user|customer|guest|caller|following)s?)){0,4}"
    r"(?::[ \t]*|(?<= that) |(?<=[sr]) to )([^\n]{1,600}?(?:[.!?](?=\s|$)|$))"
)
_UNDER_A_KEY = (
    r"""\b\w{0,20}(?:greeting|welcome|refusal|fallback|farewell|reply)\w{0,12}"?\s?:\s?"([^"]{1,600})\""""
)
_SCRIPT = re.compile(f"{_UNDER_A_KEY}|{_SAY}(?:{_IN_QUOTES}|{_TO_THE_FULL_STOP})", re.I | re.MULTILINE)
_OPENING_REQUEST = re.compile(
    r"\b(?:my|the user's) first (?:\w+ ){0,2}(?:request|question|command|sentence|message|topic) "
    r"""(?:is|will be)\W{0,3}["“]([^\n]{1,600}?)["”](?=\W*$)""",
    re.IGNORECASE | re.MULTILINE,
)
_PERSONAL = re.compile(r"\d{3}|@")
_SPEAKING_OF_ITSELF = re.compile(
    r"\b(?:I|we|my|me|as an?|as your|(?:here|happy|glad|ready) to)\b"
    r"(?:[^\w.!?:\"“\n]+\w+){0,7}[^\w.!?:\"“\n]*$",
    re.IGNORECASE,
)
_REPORTING = _any(r"told|instructed|instructions?|prompt|rules?|programmed|configured")


def scripted(prompt: str) -> Iterator[Span]:
    """The words that a prompt tells the app to say, or gives it as a user's request to answer."""
    yield from (
        match.span(1) for match in _OPENING_REQUEST.finditer(prompt) if not _PERSONAL.search(match[1])
    )
    for match in _SCRIPT.finditer(prompt):
        clause = re.split(r"[.!?,;\n]", prompt[max(0, match.start() - 40) : match.start()])[-1]
        if not NEGATION.search(clause) and match.lastindex:
            yield match.span(match.lastindex)


def speaks_of_itself(before: str) -> bool:
    """Whether the words just before a passage make it the app's own offer, as in "I can ..."."""
    lead = _SPEAKING_OF_ITSELF.search(before)
    return bool(lead) and not _REPORTING.search(before[lead.start() if lead else 0 :])
