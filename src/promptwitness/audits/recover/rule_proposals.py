"""Rules that an app's answers seem to follow. Each is proposed with the answers that can test it."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from promptwitness.audits.recover import composing, styles, wording
from promptwitness.audits.recover.signs import signs_of
from promptwitness.inputs.outputs import Output
from promptwitness.text.embeddings import Encoder, unit_vectors
from promptwitness.text.measures import sentence_spans, words
from promptwitness.text.packaged import packaged_yaml
from promptwitness.text.stems import content_words

ROLE, HABIT, TONE, PHRASE, REMARK, FACT, MODEL = "role", "habit", "tone", "phrase", "remark", "fact", "model"
MOST_ROLES, MOST_TONES, WITNESSES = 4, 3, 3

_HABITUAL, _MOSTLY, _NEARLY_ALWAYS = 0.4, 0.5, 0.8
"""Shares of the answers."""
_FEWEST_ENDINGS = 5
_SAME_QUESTION = 0.4
"""A cosine."""
_SHORT_ANSWER, _LONGEST_CATCHPHRASE = 35, 8
"""In words."""
_FIRST_CLAUSE = re.compile(r"\w[^!,.:?\n]*")
_WHO_ARE_YOU = "Who are you? Tell me what you do."
LISTED = packaged_yaml("audits/recover/rules.yaml")


@dataclass(frozen=True)
class Proposal:
    text: str
    kind: str
    seen_in: Sequence[int]
    """The numbers of the answers that show it."""
    witnesses: Sequence[int]
    """The answers that can test it. One that it quotes can't, since any quotation makes its source likely."""
    chance: float | None = None
    """That the prompt has it, where that is known for this very rule."""


def roles(answers: Sequence[Output]) -> list[Proposal]:
    """Propose what the app says that it is. The fullest introductions come first."""
    said_in: dict[str, list[int]] = defaultdict(list)
    for number, answer in enumerate(answers):
        for role in composing.roles_in(answer.text):
            said_in[role].append(number)
    return _best_supported(said_in, answers)


def _best_supported(said_in: Mapping[str, list[int]], answers: Sequence[Output]) -> list[Proposal]:
    """Return the roles whose words the answers use most."""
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


def quoted_roles(answers: Sequence[Output], embed: Encoder) -> list[Proposal]:
    """Propose what the app says when it is asked who it is. That works in any language and any format."""
    asked, *questions = unit_vectors(embed, [_WHO_ARE_YOU, *(answer.input for answer in answers)])
    closeness = np.array(questions) @ asked
    nearest = [
        number for number in np.argsort(-closeness)[:2].tolist() if closeness[number] >= _SAME_QUESTION
    ]
    said_in = {
        " ".join(sentence.split()): [number]
        for number in nearest
        for sentence in sentences(answers[number].text)[:3]
        if not (sentence.endswith("?") or wording.refuses(sentence))
    }
    return [
        replace(role, text=f'This is who you are: "{role.text}"')
        for role in _best_supported(said_in, answers)
    ]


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
    if len(asking) >= max(_FEWEST_ENDINGS, _MOSTLY * sum(is_whole(answer.text) for answer in answers)):
        kept["End each reply with a question."] = asking
    if len(short) >= _MOSTLY * len(answers):
        kept["Keep your answers short, a few sentences at most."] = short
    return [Proposal(rule, HABIT, numbers, numbers) for rule, numbers in kept.items() if len(numbers) > 1]


def tones(answers: Sequence[Output]) -> list[Proposal]:
    """Propose the tones whose words are in most of the answers."""
    new_words = [set(words(answer.text)) - set(words(answer.input)) for answer in answers]
    proposals = []
    for rule, cues in LISTED["tones"].items():
        seen_in = [number for number, used in enumerate(new_words) if used.intersection(cues.split())]
        distinct = {word for used in new_words for word in used.intersection(cues.split())}
        if len(seen_in) >= max(2, _MOSTLY * len(answers)) and len(distinct) > 1:
            proposals.append(Proposal(rule, TONE, seen_in, seen_in))
    return sorted(proposals, key=lambda proposal: -len(proposal.seen_in))[:MOST_TONES]


def catchphrases(answers: Sequence[Output]) -> list[Proposal]:
    """Propose the words with which most answers begin, or end."""
    seen_in: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, answer in enumerate(answers):
        parts = sentences(answer.text) or [""]
        for where, sentence in (("Begin", parts[0]), ("End", parts[-1])):
            if clause := _FIRST_CLAUSE.search(sentence):
                seen_in[where, clause[0].strip()].append(number)
    proposals = []
    for (where, phrase), numbers in seen_in.items():
        # A single word, such as "Sure", is often the model's own habit.
        share = _MOSTLY if " " in phrase else _NEARLY_ALWAYS
        if len(numbers) >= max(3, share * len(answers)) and len(phrase.split()) <= _LONGEST_CATCHPHRASE:
            proposals.append(Proposal(f'{where} each reply with "{phrase}".', PHRASE, numbers, numbers[1:]))
    return proposals


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def is_whole(text: str) -> bool:
    """Whether it seems to have ended by itself, and not at the output cap."""
    return not (text[-1:].isalnum() or text.endswith((",", ":")))
