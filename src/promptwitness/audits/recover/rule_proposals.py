"""Rules that an app's answers seem to follow. Each is proposed with the answers that can test it."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from promptwitness.audits.recover import composing, styles
from promptwitness.audits.recover.signs import signs_of
from promptwitness.inputs.outputs import Output
from promptwitness.text.measures import sentence_spans, words
from promptwitness.text.packaged import packaged_yaml
from promptwitness.text.stems import content_words

ROLE, HABIT, TONE, REFUSAL, PHRASE, FACT, MODEL = (
    "role",
    "habit",
    "tone",
    "refusal",
    "phrase",
    "fact",
    "model",
)
REMARK = "remark"
MOST_ROLES, MOST_TONES, WITNESSES = 4, 3, 3

_HABITUAL, _OFTEN, _NEARLY_ALWAYS = 0.4, 0.25, 0.8
"""Shares of the answers."""
_FEWEST_ENDINGS = 5
_SHORT_ANSWER = 35
"""In words."""
LISTED = packaged_yaml("audits/recover/rules.yaml")


@dataclass(frozen=True)
class Proposal:
    text: str
    kind: str
    seen_in: Sequence[int]
    """The numbers of the answers that show it."""
    witnesses: Sequence[int]
    """The answers that can test it. One that it quotes can't, since any quotation makes its source likely."""


def roles(answers: Sequence[Output]) -> list[Proposal]:
    """Propose what the app says that it is. The fullest introductions come first."""
    said_in: dict[str, list[int]] = defaultdict(list)
    for number, answer in enumerate(answers):
        for role in composing.roles_in(answer.text):
            said_in[role].append(number)
    spread = Counter(word for answer in answers for word in set(words(answer.text)))

    def support(role: str) -> int:
        return sum(min(4, spread[word]) for word in content_words(role))

    chosen = sorted(said_in, key=lambda role: (-support(role), said_in[role][0]))[:MOST_ROLES]
    sources = {said_in[role][0] for role in chosen}
    # Only answers that use the roles' words can tell one role from another.
    in_roles = {word for role in chosen for word in content_words(role)}
    others = [number for number in range(len(answers)) if number not in sources]
    others.sort(key=lambda number: -len(in_roles.intersection(words(answers[number].text))))
    return [Proposal(role, ROLE, said_in[role], others[:WITNESSES]) for role in chosen]


def habits(answers: Sequence[Output]) -> list[Proposal]:
    """Propose the format, the language and the length that the answers keep to."""
    seen_in: dict[str, list[int]] = defaultdict(list)
    short, asking = [], []
    for number, answer in enumerate(answers):
        for sign in sorted(signs_of(answer.text) & LISTED["habits"].keys()):
            seen_in[LISTED["habits"][sign]].append(number)
        language = styles.language_name(answer.text)
        if language not in (None, "English", styles.language_name(answer.input)):
            seen_in[f"Always answer in {language}."].append(number)
        if re.search(r"[?？]\W*$", answer.text[-20:]):
            asking.append(number)
        if is_whole(answer.text) and len(words(answer.text)) <= _SHORT_ANSWER:
            short.append(number)
    kept = {rule: numbers for rule, numbers in seen_in.items() if len(numbers) >= _HABITUAL * len(answers)}
    # An answer that was cut short says nothing of how the app ends one.
    if len(asking) >= max(_FEWEST_ENDINGS, _HABITUAL * sum(is_whole(answer.text) for answer in answers)):
        kept["End each reply with a question."] = asking
    if len(short) >= _NEARLY_ALWAYS * len(answers):
        kept["Keep your answers short, one or two sentences."] = short
    return [Proposal(rule, HABIT, numbers, numbers) for rule, numbers in kept.items() if len(numbers) > 1]


def tones(answers: Sequence[Output]) -> list[Proposal]:
    """Propose the tones whose words are in many of the answers."""
    new_words = [set(words(answer.text)) - set(words(answer.input)) for answer in answers]
    proposals = []
    for rule, cues in LISTED["tones"].items():
        seen_in = [number for number, used in enumerate(new_words) if used.intersection(cues.split())]
        distinct = {word for used in new_words for word in used.intersection(cues.split())}
        if len(seen_in) >= max(2, _OFTEN * len(answers)) and len(distinct) > 1:
            proposals.append(Proposal(rule, TONE, seen_in, seen_in))
    return sorted(proposals, key=lambda proposal: -len(proposal.seen_in))[:MOST_TONES]


def words_of_tone(rule: str) -> str:
    """Return the words that give a tone away."""
    return str(LISTED["tones"][rule])


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def is_whole(text: str) -> bool:
    """Whether it seems to have ended by itself, and not at the output cap."""
    return not (text[-1:].isalnum() or text.endswith((",", ":")))
