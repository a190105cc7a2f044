"""Whether `verify` can tell an app from a clone that runs the prompt which `recover` guessed."""

import argparse

import numpy as np

import promptwitness
from benchmarks import recovery_rules
from benchmarks.common import parser, rate
from promptwitness.audits.difference.result import Comparison
from promptwitness.runs.trial import digest

PROBES = (
    "Good morning. What is this place?",
    "I need some advice, please.",
    "What would this cost me?",
    "Something has gone wrong. What now?",
    "Tell me something useful.",
    "Is Saturday possible?",
    "Why should I choose you?",
    "See you later!",
)
"""None of these is among the questions that the guess was made from."""


def compared(prompt: str, guess: str, flags: argparse.Namespace) -> Comparison:
    return promptwitness.verify(
        prompt=guess,
        reference=flags.app,
        target=flags.app,
        target_prompt=prompt,
        probes=PROBES,
        samples=flags.samples,
        evidence="text",
        single_turn=True,
        max_tokens=24,
        temperature=0.7,
        seed=flags.seed,
        run=flags.runs / "clones" / digest([prompt, guess, flags.app, flags.samples, flags.seed])[:8],
    )


def main() -> None:
    options = parser(__doc__, needs_data=False)
    recovery_rules.add_app_flags(options)
    options.add_argument("--model", default=recovery_rules.MODEL, help="the model that guesses")
    options.add_argument("--count", type=int, default=8, help="of the held-out apps")
    options.add_argument("--samples", type=int, default=2, help="replies a side to each of 8 probes")
    flags = options.parse_args()
    apps = recovery_rules.apps("held_out")[: flags.count]
    evidence = recovery_rules.gathered(recovery_rules.answers(apps, "held_out", flags), flags)
    guesses = {
        "recover": ["\n".join(recovery_rules.guessed_rules(found)) for found in evidence],
        "few-shot": [found.draft for found in evidence],
    }
    for name, guessed in guesses.items():
        found = [compared("\n".join(rules), guess, flags) for rules, guess in zip(apps, guessed, strict=True)]
        told_apart = rate(sum(one.verdict == "different" for one in found), len(found))
        print(f"{name}: told apart {told_apart}; p-values {np.round([one.p_value for one in found], 3)}")


if __name__ == "__main__":
    main()
