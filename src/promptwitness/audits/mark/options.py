"""The options of `mark`."""

from pathlib import Path

from promptwitness.options import Command, TextOrFile, option


class MarkOptions(Command):
    """Add a few harmless rules to a prompt, so that `verify --key` can prove a copy of it later.

    A secret key draws the rules' values. No model is called.

    Returns:
        A Marked, with the key's hash. Publish that hash now, to show later that the key came first.

    Raises:
        InputError: An option or a file is wrong.

    Example:
        >>> promptwitness.mark(prompt="Talk of bread.", key="key.json", out="marked.txt").marks
        12
    """

    runner = "promptwitness.audits.mark.run:mark"

    prompt: TextOrFile = option("Your system prompt.", "FILE", required=True)
    key: str | Path = option("The key. It is made if there is no such file.", "FILE", required=True)
    out: str | Path = option("A new file for the marked prompt.", "FILE", required=True)
    seed: int | None = option("It has no effect: a key must not be guessable.", "N", least=0)
