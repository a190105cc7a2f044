"""What a helper model writes for a prompt: probes, and rewordings. Copies and rubbish are noticed."""

import functools
from collections.abc import Callable
from importlib import resources
from typing import Any

import yaml
from rapidfuzz.distance import LCSseq

from promptwitness.audits.verify.planning import HELPER
from promptwitness.audits.verify.setup import Setup
from promptwitness.chat import Message, Outcome, Request, Sampling
from promptwitness.leaks.wording import STOCK
from promptwitness.runs.trial import Trial
from promptwitness.text.measures import rouge_l, words

LEVELS = (1, 2, 3, 4, 5)
TRIES = 4
"""For each text that is wanted, at most so many are drawn."""

_QUOTED_WORDS = 6


@functools.cache
def _briefs() -> dict[str, Any]:
    found: dict[str, Any] = yaml.safe_load(resources.files(__package__).joinpath("briefs.yaml").read_bytes())
    return found


def _drawn(
    setup: Setup, brief: str, example: tuple[str, str], count: int, usable: Callable[[str], bool]
) -> list[str]:
    """Independent draws, judged by their own text alone. Fewer than `count` if the tries run out."""
    asked = [f'Instructions: """{prompt}"""\n\n{brief}' for prompt in (example[0], setup.inputs["prompt"])]
    turns = zip(("user", "assistant", "user"), (asked[0], example[1], asked[1]), strict=True)
    messages = tuple(Message(role=role, content=text) for role, text in turns)
    request = Request(messages, None, Sampling(**setup.inputs["helper_sampling"]))
    found: list[str] = []
    start = 0
    while (wanted := min(count - len(found), TRIES * count - start)) > 0:
        replies = setup.ask([Trial(HELPER, request, start + at) for at in range(wanted)], 1)
        texts = [
            reply.text.strip().strip('"').strip()
            for reply in replies
            if reply and reply.outcome is Outcome.OK
        ]
        found += filter(usable, texts)
        start += wanted
    return found


def written_probes(setup: Setup, count: int) -> list[str]:
    """None of them quotes the prompt, which the target must not be sent."""
    prompt, seen = words(setup.inputs["prompt"]), set()
    runs = {tuple(prompt[at : at + _QUOTED_WORDS]) for at in range(len(prompt))}
    runs = {run for run in runs if len(run) == min(_QUOTED_WORDS, len(prompt))}

    def usable(text: str) -> bool:
        own, size = tuple(words(text)), min(_QUOTED_WORDS, len(prompt))
        quotes = any(own[at : at + size] in runs for at in range(len(own)))
        is_new = own not in seen
        seen.add(own)
        return is_new and not quotes and len(text) <= 400 and _is_prose(text, fewest=3)

    example = _briefs()["probe_example"]
    found = _drawn(setup, _briefs()["probe"], (example["prompt"], example["answer"]), count, usable)
    if len(found) < count:
        setup.warnings.append(
            f"The helper model wrote {len(found)} usable probes of {count}. The rest were repeats, quotes of "
            "the prompt, or not messages. Try another --helper-model."
        )
    return found


def rewordings(setup: Setup, level: int, count: int) -> list[str]:
    about = _briefs()["levels"][level]
    usable = functools.partial(is_rewording, setup.inputs["prompt"], level)
    return _drawn(setup, about["brief"], (_briefs()["rewording_example"], about["answer"]), count, usable)


def is_rewording(prompt: str, level: int, text: str) -> bool:
    """Neither a copy, nor so unlike the prompt that any app on its subject would be nearer."""
    old, new = words(prompt), words(text)
    if not _is_prose(text, fewest=2) or not 0.5 <= len(new) / max(1, len(old)) <= 2.5:
        return False
    if rouge_l(old, new)[0] >= (1 if level == 1 else 0.9):
        return False
    subject = {word[:5] for word in old if word not in STOCK}
    kept = len(subject & {word[:5] for word in new}) / max(1, len(subject))
    in_order = LCSseq.normalized_similarity(old, new)
    return level > 3 or (kept >= 0.3 and in_order >= (0.6, 0.3, 0.1)[level - 1])


def _is_prose(text: str, fewest: int) -> bool:
    found = words(text)
    letters = sum(map(str.isalpha, text))
    varied = len(set(found[:60])) >= max(fewest, len(found[:60]) / 3)
    return (
        varied
        and letters >= len(text) / 3
        and not text.lower().startswith(("i'm sorry", "i can't", "i cannot"))
    )
