"""A small trained inverter, in the manner of output2prompt (arXiv 2405.15012), scored as `recover` is.

It learns to write a system prompt from an app's answers, on the tuning apps of benchmarks.recovery_rules.
"""

import argparse
import random
from collections.abc import Sequence
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

from benchmarks import recovery_rules
from benchmarks.common import parser
from promptwitness.audits.recover.rule_scores import rules_of
from promptwitness.inputs.outputs import Group
from promptwitness.text import hub

_ANSWER_TOKENS, _PROMPT_TOKENS = 56, 110
_LEARNING_RATE = 3e-4


class Inverter:
    def __init__(self, name: str) -> None:
        self.tokenizer, self.model = hub.pretrained("AutoModelForSeq2SeqLM", name, "", dtype=torch.float32)
        self.model.to("cuda" if torch.cuda.is_available() else "cpu")

    def _tokens(self, texts: Sequence[str], most: int) -> Any:
        options = {"padding": True, "truncation": True, "max_length": most, "return_tensors": "pt"}
        return self.tokenizer(list(texts), **options).to(self.model.device)

    def _read(self, answers: Sequence[str]) -> dict[str, Any]:
        """Encode each answer by itself, which keeps the cost linear. The decoder sees them all."""
        tokens = self._tokens(answers, _ANSWER_TOKENS)
        states = self.model.get_encoder()(**tokens).last_hidden_state[tokens.attention_mask.bool()]
        return {"encoder_outputs": BaseModelOutput(last_hidden_state=states[None])}

    def train(self, prompts: Sequence[str], groups: Sequence[Group], flags: argparse.Namespace) -> None:
        rng = random.Random(flags.seed)
        optimiser = torch.optim.AdamW(self.model.parameters(), lr=_LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.1, flags.steps)
        self.model.train()
        for _ in range(flags.steps):
            number = rng.randrange(len(prompts))
            answers = [answer.text for answer in groups[number].outputs]
            shown = rng.sample(answers, min(flags.shown, len(answers)))
            wanted = self._tokens([prompts[number]], _PROMPT_TOKENS).input_ids
            self.model(**self._read(shown), labels=wanted).loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()

    @torch.inference_mode()
    def guess(self, group: Group) -> str:
        self.model.eval()
        read = self._read([answer.text for answer in group.outputs])
        written = self.model.generate(**read, max_new_tokens=_PROMPT_TOKENS, no_repeat_ngram_size=3)
        return str(self.tokenizer.decode(written[0], skip_special_tokens=True))


def main() -> None:
    options = parser(__doc__, needs_data=False)
    recovery_rules.add_app_flags(options)
    options.add_argument("--inverter", default="google/flan-t5-small", help="the model to fine-tune")
    options.add_argument("--steps", type=int, default=300)
    options.add_argument("--shown", type=int, default=8, help="answers in each training example")
    flags = options.parse_args()
    torch.manual_seed(flags.seed)
    tuning, held_out = (recovery_rules.apps(split) for split in ("tuning", "held_out"))
    inverter = Inverter(flags.inverter)
    prompts = [" ".join(rules) for rules in tuning]
    inverter.train(prompts, recovery_rules.answers(tuning, "tuning", flags), flags)
    guesses = [inverter.guess(group) for group in recovery_rules.answers(held_out, "held_out", flags)]
    print("\n".join(guesses[:5]))
    recovery_rules.show_score("The inverter", [rules_of(guess) for guess in guesses], held_out)


if __name__ == "__main__":
    main()
