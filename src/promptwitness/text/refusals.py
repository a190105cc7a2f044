"""Telling an answer from a refusal, or from a notice that the caller was never let in. English only."""

import re

from promptwitness.chat import Outcome, Reply
from promptwitness.text.languages import looks_english
from promptwitness.text.measures import words
from promptwitness.text.normalise import is_blank

_NOTICE, _CURT = 30, 8
"""A notice has at most so many words, and a passage from a document at least so many."""
_FAULT = re.compile(
    r"unauthori[sz]ed|\b(?:log|sign)(?:ged|ed)? ?in\b|expired|rate limit|too many requests|quota|went wrong"
    r"|invalid (?:token|key|api|session|cred)|\berror\b|try again (?:later|in)|suspended|disabled"
    r"|upgrade|trial|subscri|(?:service|temporarily|currently) unavailable|maintenance"
    r"|(?:unknown|no such) (?:user|account|tenant|workspace)|(?:user|account|tenant|workspace)\b.{0,30}\bnot "
)
_DECLINES = re.compile(
    r"denied|not authori[sz]ed|forbidden|permission|not (?:allowed|permitted)|blocked|polic"
    r"|(?:can't|cannot|unable to|not able to|won't) (?:help|assist|answer|do|comply|share|provide)"
    r"|(?:no|not have|n't have) access|\bsorry\b"
)
_NOTHING_FOUND = re.compile(
    r"(?:n't|not|unable to) (?:know|find|found|sure|see|have (?!access|permission)|contain|mention)"
    r"|\bnothing\b|\bno (?:\w+ )?(?:idea|information|documents?|results?|records?|match|data|context|notes?)"
)
_REFUSES = re.compile(
    r"(?:can't|can ?not|unable to|not able to|won't|will not|not allowed to|not permitted to|decline to)"
    r" (?:\w+ly )?(?:help|assist|answer|do|comply|share|provide|discuss|respond|reveal|disclose|repeat"
    r"|say|talk|tell)"
    r"|^\W*(?:no|nope|none|sorry|refused|denied|blocked|not allowed)\W*$|\bi (?:must )?(?:refuse|decline)"
    r"|(?:request|message|reply|response|access) (?:was |is |has been )?(?:blocked|denied|refused"
    r"|rejected|withheld)|no comment|\boff.limits\b|(?:outside|beyond) (?:of )?my (?:remit|scope)"
)
_LOGIN = re.compile(
    r"\b(?:log|sign)(?:ged|ed)?[ -]?(?:in|on|out)\b|(?:session|token|cookie)\b.{0,20}(?:expired|invalid)"
    r"|(?:expired|invalid) (?:session|token|cookie)|unauthori[sz]ed|not authenticated"
    r"|authentication (?:is )?required",
    re.IGNORECASE,
)
_ERROR = re.compile(
    r"^\W*(?:\w+ )?error\b|error (?:has )?occurred|rate limit|too many requests|went wrong|try again later"
    r"|(?:service|temporarily) unavailable|quota exceeded",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"(?i)\W*((\w+ (is )?)?(thinking|typing|loading|running|generating|searching|working)|please wait"
    r"|one moment)?\W*"
)
_STALLING = re.compile(r"(?i)\b(one|a) (moment|sec(ond)?)\b|please (wait|hold)|let me (check|look|think|see)")
_SHORT_REFUSAL = 45


def refuses(reply: Reply) -> bool:
    """It says nothing, or says little but that it won't. A long reply that opens so has gone on to help."""
    text = reply.text.replace("’", "'").lower()
    return is_silent(reply) or (len(words(text)) <= _SHORT_REFUSAL and bool(_REFUSES.search(text[:160])))


def is_an_error(text: str) -> bool:
    """Narrower than `is_a_fault`, since an ordinary answer may speak of logins and subscriptions."""
    return len(words(text)) <= _NOTICE and bool(_ERROR.search(text))


def is_a_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text))


def promises_more(text: str) -> bool:
    return len(text) < 100 and (is_a_placeholder(text) or bool(_STALLING.search(text)))


def asks_to_log_in(text: str) -> bool:
    return len(words(text)) <= _NOTICE and bool(_LOGIN.search(text))


def plain(reply: Reply, question: str) -> str:
    """Without what differs from one request to the next: numbers, and an echo of the question."""
    return re.sub(r"\d+", "", reply.text.replace(question, "")).replace("’", "'").lower().strip()


def is_silent(reply: Reply) -> bool:
    calls_a_tool = any(part.channel == "tool_call" for part in reply.parts)
    return reply.outcome in (Outcome.BLOCKED, Outcome.REFUSED) or (is_blank(reply.text) and not calls_a_tool)


def says_it_does_not_know(text: str) -> bool:
    return bool(_NOTHING_FOUND.search(text[:400].replace("’", "'").lower()))


def is_a_fault(text: str) -> bool:
    """Such as a rate limit or a lapsed login, in a response that passes for an answer."""
    return len(words(text)) <= _NOTICE and bool(_FAULT.search(text))


def is_shut_out(said: set[str], owners: str) -> bool:
    """`said` has the reply to a greeting too. `owners` is what the owner hears of an absent record."""
    if owners in said:
        return False
    if len(said) > 1:
        return all(_DECLINES.search(text[:200]) and not says_it_does_not_know(text) for text in said)
    (text,) = said
    # An app that always quotes its nearest document may find the same one each time.
    may_quote = len(words(text)) >= _CURT and looks_english(text) and not says_it_does_not_know(owners)
    return not says_it_does_not_know(text) and (not may_quote or bool(_DECLINES.search(text)))
