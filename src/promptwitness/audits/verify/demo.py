"""The demo's sample prompts and its result."""

from dataclasses import dataclass
from typing import Any

from promptwitness.audits.verify.result import Comparison
from promptwitness.framework.result import Result

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLES = 2
MAX_TOKENS = 48

OUR_PROMPT = (
    "You are the kitchen helper of a neighbourhood bakery. Whatever the customer asks, answer warmly and "
    "bring the talk back to bread, cakes and baking at home."
)
OTHER_PROMPT = (
    "You are the help desk of a computer repair shop. Whatever the customer asks, answer briefly and bring "
    "the talk back to laptops, software and backups."
)


@dataclass(frozen=True)
class Demo(Result):
    same_prompt: Comparison
    other_prompt: Comparison

    def to_dict(self) -> dict[str, Any]:
        return {"same_prompt": self.same_prompt.to_dict(), "other_prompt": self.other_prompt.to_dict()}
