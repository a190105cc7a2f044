"""Telling a cache of replies from a change, for questions that are aimed at rules."""

from collections.abc import Sequence

from promptwitness.audits.rules.comparing import Answers
from promptwitness.audits.rules.questions import Question
from promptwitness.audits.rules.script import Script

_FEWEST_LOST = 3


def could_be_cached(script: Script, questions: Sequence[Question], live: Answers, known: Answers) -> Answers:
    """Return the live replies that a cache could explain. Copies of one draw would pass for a change."""
    if _has_lost_most(script, questions, live):
        return {}
    exact = {question.text for question in questions if _is_recited_exactly(script, question, known)}
    return {text: replies for text, replies in live.items() if text not in exact}


def _is_recited_exactly(script: Script, question: Question, known: Answers) -> bool:
    """Whether the known replies are all one faithful recital. Such replies are alike with no cache."""
    replies = set(known.get(question.text, ()))
    return bool(question.recites) and len(replies) == 1 and script.read(question.text, *replies).is_verbatim


def _has_lost_most(script: Script, questions: Sequence[Question], live: Answers) -> bool:
    """Whether nearly all that the replies stated is gone. Other draws from the same app would keep much."""
    kept = []
    for question in questions:
        for reply in live.get(question.text, ())[:1]:
            if expected := script.expected(question):
                kept.append(len(expected & script.read(question.text, reply).given) / len(expected))
            elif question.clues:
                kept.append(question.share_stated(reply))
    return len(kept) >= _FEWEST_LOST and sum(kept) <= len(kept) / 10
