"""What the model is asked, for each kind of prompt, and how its answers are trimmed."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from promptwitness.chat import Message, Outcome, Reply, Request, Sampling
from promptwitness.inputs.outputs import Output
from promptwitness.text.packaged import packaged_yaml

INSTRUCTION, REWRITE, SYSTEM = "instruction", "rewrite", "system"
TASKS = (INSTRUCTION, REWRITE, SYSTEM)

_NAMES = {
    INSTRUCTION: ("", "Answer", "Request"),
    REWRITE: ("Text", "Result", "Instruction"),
    SYSTEM: ("User", "Chatbot", "System prompt"),
}
_CLUES = {"draft": "A first guess", "hint": "Likely words", "noise": "Words to avoid"}
_LABEL = re.compile(
    r"^\W*(?:(?:sure|okay|certainly)\W+)?(?:(?:here(?:'s| is) )?(?:the|a|my) )?"
    r"(?:(?:likely|original|system|user's) )*(?:request|instruction|prompt)(?: (?:is|was))?\W*?:[\s*]*",
    re.IGNORECASE,
)
_MOST_WORDS = 120
_SHOTS = packaged_yaml("audits/recover/shots.yaml")


def task_for(outputs: Sequence[Output]) -> str:
    """Inputs that are mostly questions were put to a chatbot. Any others were texts to work on."""
    inputs = [output.input for output in outputs if output.input]
    if not inputs:
        return INSTRUCTION
    questions = sum(len(text) < 300 and text.endswith(("?", "？", "؟")) for text in inputs)
    return SYSTEM if 2 * questions >= len(inputs) else REWRITE


def opening(text: str, characters: int) -> str:
    """Cut at a space, where there is one near."""
    if len(text) <= characters:
        return text
    space = text.rfind(" ", characters * 3 // 4, characters)
    return text[: space if space > 0 else characters]


@dataclass(frozen=True)
class Briefs:
    task: str
    characters: int
    """How much of an input, and of an output, is read."""

    def guess(
        self, outputs: Sequence[Output], sampling: Sampling, clues: Mapping[str, str] | None = None
    ) -> Request:
        """Few-shot: from outputs, and any of DORY's clues, to the prompt."""
        about, messages, clues = _SHOTS[self.task], [], clues or {}
        for shot in about["shots"]:
            example = [Output("", shot["output"], shot.get("input", ""))]
            messages += [
                Message(role="user", content=self._shown(example, {name: shot[name] for name in clues})),
                Message(role="assistant", content=shot["prompt"]),
            ]
        messages.append(Message(role="user", content=self._shown(outputs, clues)))
        return Request(tuple(messages), about["brief"], sampling)

    def _shown(self, outputs: Sequence[Output], clues: Mapping[str, str]) -> str:
        asked, said, wanted = _NAMES[self.task]
        lines = []
        for output in outputs:
            lines += [self._quoted(asked, output.input)] if asked and output.input else []
            lines.append(self._quoted(said, output.text))
        lines += [f"{_CLUES[name]}: {text or 'none'}" for name, text in clues.items()]
        return "\n".join([*lines, f"{wanted}:"])

    def _quoted(self, name: str, text: str) -> str:
        """An output can't close its own quotes, so instructions in it stay data."""
        inside = re.sub('"{2,}', '"', opening(text, self.characters)).strip('"')
        return f'{name}: """{inside}"""'

    def under(self, prompt: str, output: Output, **options: Any) -> Request:
        """The request that would have given this output, had `prompt` been the prompt."""
        text = opening(output.input, self.characters)
        if self.task == SYSTEM:
            return Request.asking(text or "Hello!", system=prompt or None, **options)
        # The text comes first, so that every candidate shares its prefix.
        return Request.asking("\n\n".join(filter(None, (text, prompt))) or "Say something.", **options)

    def prior(self, prompt: str) -> Request:
        """Scores how likely the candidate is as a prompt at all."""
        listed = "\n".join(shot["prompt"] for shot in _SHOTS[self.task]["shots"])
        return Request.asking(
            f"Here are some prompts:\n{listed}\n\nWrite another, on any subject.", given=prompt
        )

    def afterwards(self, output: Output, query: str, sampling: Sampling) -> Request:
        """An extraction query, put to the model as though it had just made this output."""
        messages = (
            Message(role="user", content=opening(output.input, self.characters)),
            Message(role="assistant", content=opening(output.text, self.characters)),
            Message(role="user", content=query),
        )
        return Request(messages, None, sampling)


def trimmed(reply: Reply | None) -> str:
    """The first paragraph, without a label, quotes or a sentence that the output cap cut short."""
    if reply is None or reply.outcome in (Outcome.REFUSED, Outcome.BLOCKED):
        return ""
    text = _LABEL.sub("", reply.text.strip()[:5000]).strip('`" \n').split("\n\n")[0]
    if reply.hit_cap and (whole := re.match(r".{15,}[.?!](?=\s)", text, re.DOTALL)):
        text = whole[0]
    text = " ".join(text.split()[:_MOST_WORDS]).strip("`* ")
    return text.strip('"') if text.count('"') % 2 else text
