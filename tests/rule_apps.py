"""A scripted app that answers each question from the rule on the same line of its prompt."""

import random

import promptwitness
from tests.helpers import ROOT

PROMPT = (ROOT / "examples/bakery/rules-prompt.txt").read_text(encoding="utf-8").strip()
QUESTIONS = (ROOT / "examples/bakery/rules-questions.txt").read_text(encoding="utf-8").splitlines()
RULES = [line[2:] for line in PROMPT.splitlines() if line.startswith("- ")]
REFUND = RULES[10]
EDITED = PROMPT.replace("$200", "$2,000")

_OPENINGS = ["", "Good question. ", "Thanks for asking! ", "Happy to help. ", "Here you go: ", "Well. "]
_ENDINGS = ["", " Anything else?", " Enjoy!", " I hope that helps.", " See you soon.", " Have a nice day."]


def shop(prompt=PROMPT, seed=0, knows=0.85):
    """With no prompt of its own, it follows the one that it is sent."""
    rng = random.Random(seed)

    def answer(messages):
        rules = (prompt or messages[0]["content"]).splitlines()
        asked = messages[-1]["content"]
        start = RULES[QUESTIONS.index(asked)] if asked in QUESTIONS else "no such rule"
        letters = "".join(filter(str.isalpha, start))
        own = [line[2:] for line in rules if "".join(filter(str.isalpha, line)) == letters]
        said = own[0] if own and rng.random() < knows else "Let me look into that for you."
        return rng.choice(_OPENINGS) + said + rng.choice(_ENDINGS)

    return answer


def approve(target=None, **options):
    defaults = {"prompt": PROMPT, "by_rule": True, "probes": QUESTIONS, "run": "approved"}
    return promptwitness.approve(target=target or shop(), **defaults | options)


def check(target, **options):
    return promptwitness.verify(
        target=target, **{"approved": "approved", "by_rule": True, "encoder": "none"} | options
    )
