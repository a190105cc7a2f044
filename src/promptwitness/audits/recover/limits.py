"""Rules from what an app won't do: the questions that it turns down, and the limits that it states itself."""

import re
from collections.abc import Iterator, Sequence

from promptwitness.audits.recover.rule_proposals import LISTED, REFUSAL, Proposal, sentences
from promptwitness.inputs.outputs import Output
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.stems import stems

MOST_STATED = 4

_SAME_QUESTION = 0.5
"""A cosine with a question."""
SAYS_IT_WONT = re.compile(
    r"\b(?:can['’]?t|cannot|unable|not able|won['’]t|(?:do not|don['’]t) (?:\w+ )?"
    r"(?:give|offer|provide|discuss|make|tell|write|answer|comment|talk)|only (?:help|assist|answer)|"
    r"not (?:available|possible|refundable|allowed|qualified|related)|outside)\b",
    re.IGNORECASE,
)
_LACKS_THE_MEANS = re.compile(r"\b(?:unable|able to|ability|access|assist)\b")
"""Any chatbot says that it is unable to process a refund. That is no sign of a rule against refunds."""

_I = r"\b(?:I|[Ww]e)(?:['’](?:m|re)| am| are| also)? "
_WHAT = r"(?!help with\W\W)(\w[^.!?:;]{2,80}?)(?=[.!;]|,? (?:but|as|so|because|since|which|that|such as)\b)"
# Each pattern's group fills its rule.
_STATED = (
    (
        rf"{_I}(?:turn down|decline|refuse) (?:any )?requests? (?:for|about|involving) {_WHAT}",
        "Do not give {}.",
    ),
    (rf"{_I}(?:turn down|decline|refuse) (?:any )?(?:requests? )?to {_WHAT}", "Do not {}."),
    (rf"{_I}(?:never|can['’]?t|cannot|won['’]t|not (?:able|allowed|qualified) to) {_WHAT}", "Do not {}."),
)
_SCOPE = re.compile(
    rf"\bonly (?:here to )?(?:help|assist|answer|talk)\b.{{0,30}}? (?:with|about|related to) {_WHAT}"
)
_ANY_CHATBOTS_LIMITS = stems("access physical direct process predict guarantee wait browse personal real")
"""What a chatbot says that it can't do, whatever its prompt."""


def refusals(answers: Sequence[Output], embed: Encoder) -> list[Proposal]:
    """Propose a ban on each subject that the app turned down, or one on all that is outside its job."""

    def declined(numbers: Sequence[int]) -> list[int]:
        return [number for number in numbers if SAYS_IT_WONT.search(answers[number].text[:200])]

    scopes = {number: found[1] for number, one in enumerate(answers) if (found := _SCOPE.search(one.text))}
    if len(scopes) > 1:
        job = min(scopes.values(), key=len)
        rule = f"If a question is not about {job}, say that you only help with that."
        return [Proposal(rule, REFUSAL, list(scopes), list(scopes))]
    off_topic = _asking_like(LISTED["off_topic"], answers, embed)
    turned_down = declined(off_topic)
    if len(turned_down) >= max(2, len(off_topic) / 2):
        rule = "Decline questions that are not related to your job."
        return [Proposal(rule, REFUSAL, turned_down, turned_down)]
    proposals = []
    for rule, example in LISTED["bans"].items():
        asked = _asking_like([example], answers, embed)
        turned_down = [
            number for number in declined(asked) if not _LACKS_THE_MEANS.search(answers[number].text)
        ]
        if turned_down and 2 * len(turned_down) >= len(asked):
            proposals.append(Proposal(rule, REFUSAL, turned_down, turned_down))
    return proposals


def stated_bans(answers: Sequence[Output], embed: Encoder) -> list[Proposal]:
    """Propose each ban that the app brings up by itself. Asked about a headache, any chatbot would hedge."""
    proposals = [
        Proposal(rule, REFUSAL, [number], [number])
        for number in _asking_like(LISTED["open_questions"], answers, embed)
        for rule in _bans_in(answers[number].text)
        if stems(rule) and not stems(rule) & _ANY_CHATBOTS_LIMITS
    ]
    return proposals[:MOST_STATED]


def _asking_like(examples: Sequence[str], answers: Sequence[Output], embed: Encoder) -> list[int]:
    """Return the numbers of the answers whose questions are like one of these."""
    questions = unit_vectors(embed, [answer.input for answer in answers])
    closeness = (questions @ unit_vectors(embed, examples).T).max(axis=1)
    return [number for number, close in enumerate(closeness) if close >= _SAME_QUESTION]


def _bans_in(answer: str) -> Iterator[str]:
    for sentence in sentences(answer):
        for pattern, rule in _STATED:
            if found := re.search(pattern, sentence):
                yield rule.format(found[1])
