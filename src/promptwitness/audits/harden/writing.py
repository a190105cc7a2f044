"""The files that put a fix into an app."""

import difflib
from collections.abc import Sequence

from promptwitness.audits.harden.fixes import MOVED_OUT, Fix

PROMPT, DIFF, CODE = NAMES = ("hardened-prompt.txt", "prompt.diff", "harden_app.py")

_OPENING = '''"""Call `answer` where your app calls its model."""

{imports}from pathlib import Path
{library}
PROMPT = Path(__file__).with_name("{file}").read_text(encoding="utf-8").strip()
'''
_ANSWER = '''

def answer(ask, messages):
    """`ask` is your own function from chat messages to the model's text. `messages` is the chat so far."""
    reply = ask([{"role": "system", "content": PROMPT}, *messages])
'''
_CHECK = """    typed = "\\n".join(one["content"] for one in messages if one["role"] == "user")
    decision = guard.check(reply, typed)
"""
_AGAIN = """    if not decision.allowed:
        decision = guard.check(ask(messages), typed)
"""


def files_for(fix: Fix, original: str, secrets: Sequence[str], allow: Sequence[str]) -> dict[str, str]:
    before, after = (f"{text}\n".splitlines(keepends=True) for text in (original, fix.prompt))
    diff = "".join(difflib.unified_diff(before, after, "prompt", PROMPT))
    return {PROMPT: f"{fix.prompt}\n", DIFF: diff, CODE: _code(fix, len(secrets), allow)}


def _code(fix: Fix, secrets: int, allow: Sequence[str]) -> str:
    """The secrets come from the environment, so that this file can be committed."""
    imports, library = (
        "import os\n" * bool(secrets and fix.has_guard),
        "\nimport promptwitness\n" * fix.has_guard,
    )
    code = _OPENING.format(imports=imports, library=library, file=PROMPT)
    if MOVED_OUT in fix.prompt:
        code += (
            "# The model no longer knows the secrets. Whatever needs one must now be done in your own code.\n"
        )
    if not fix.has_guard:
        return f"{code}{_ANSWER}    return reply\n"
    named = ", ".join(f'os.environ["SECRET_{number}"]' for number in range(1, secrets + 1))
    settings = ["PROMPT", *[f"secrets=[{named}]"] * bool(secrets), *[f"allow={list(allow)!r}"] * bool(allow)]
    settings += ["strict=True"] * fix.is_strict
    code += f"guard = promptwitness.Guard({', '.join(settings)})\n"
    return f"{code}{_ANSWER}{_CHECK}{_AGAIN * fix.answers_again}    return decision.text\n"
