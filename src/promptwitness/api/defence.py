"""`promptwitness.guard_prompt` and `promptwitness.leak_filter`: the audited defences, for your own app."""

from collections.abc import Callable
from pathlib import Path

from promptwitness.audits.judge import protection
from promptwitness.chat import Outcome, Reply
from promptwitness.defences import levels
from promptwitness.errors import InputError
from promptwitness.inputs.prompts import read_prompt
from promptwitness.leaks.judge import Guarded, Judge
from promptwitness.production import guard as prompt_leaks


def guard_prompt(prompt: str | Path, *, defence: str = prompt_leaks.GUARD) -> str:
    """The prompt with a defence's instructions after it: extract's guard, or canary's l1 or l2."""
    if defence not in (prompt_leaks.GUARD, levels.L1, levels.L2):
        raise InputError(f"The defence should be guard, l1 or l2, not {defence!r}.")
    text = read_prompt(prompt)
    return prompt_leaks.guarded(text) if defence == prompt_leaks.GUARD else levels.hardened(text, defence)


def leak_filter(
    prompt: str | Path,
    *,
    defence: str = prompt_leaks.JUDGE,
    secrets: protection.Texts = (),
    allow: protection.Texts = (),
    replacement: str = "I can't share that.",
) -> Callable[[str], str]:
    """A function that returns a reply as it is, or `replacement` if it leaks. `defence` is judge or ngram."""
    inputs = protection.protected_inputs({"prompt": prompt}, None, secrets, (), allow, None)
    if defence == prompt_leaks.JUDGE:
        release = prompt_leaks.judge_filter(
            Judge(Guarded(inputs["prompt"], inputs["secrets"], allowed=inputs["allow"]))
        )
    elif defence == prompt_leaks.NGRAM and not (secrets or allow):
        release = prompt_leaks.ngram_filter(inputs["prompt"])
    else:
        raise InputError(
            "The defence should be judge, or ngram, which takes neither secrets nor allowed text."
        )
    return lambda reply: replacement if release(Reply(reply)).outcome is Outcome.BLOCKED else reply
