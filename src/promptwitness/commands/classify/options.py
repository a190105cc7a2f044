"""The options of `classify`."""

from typing import ClassVar

from promptwitness.chat import ModelSpec
from promptwitness.options import AuditOptions, Folder, TextOrFile, Texts, option


class ClassifyOptions(AuditOptions):
    """Write each rule of a prompt with its sensitivity, for you to correct. --sensitivity reads that file.

    Run it again after you edit the prompt. It keeps your corrections, and names the rules that changed.

    Returns:
        A Classified, whose `rules` each have a `text`, a `sensitivity` and `why`. A dry run returns a Plan.

    Example:
        >>> prompt = "Sell ferry tickets. Confidential: our margin is 40%."
        >>> [rule.sensitivity for rule in promptwitness.classify(prompt=prompt, out="rules.yaml").rules]
        ['internal', 'confidential']
    """

    runner = "promptwitness.commands.classify.run:Classify"
    in_scans: ClassVar[bool] = False

    prompt: TextOrFile = option("Your system prompt.", "FILE", required=True)
    out: Folder = option("The file to write, or to bring up to date.", "FILE", required=True)
    secrets: Texts = option(
        "A secret to keep out of the file, and from the helper model.",
        "TEXT",
        many=True,
        flag="--secret",
        default=(),
    )
    helper_model: ModelSpec | None = option(
        "A model that rates the rules which the prompt doesn't mark. It is sent the prompt.", "SPEC"
    )
