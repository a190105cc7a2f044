"""The tools check on descriptions in other words and other languages. It needs the `local` extra.

The app gives one stored reply to one of the audit's questions, and refuses the others.
"""

import json
import logging
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

import promptwitness
from benchmarks.common import parser, rate
from promptwitness.audits.agent.settings import WORDING
from promptwitness.chat import Message
from tests.helpers import small_talk

CASES = Path(__file__).with_suffix(".yaml")


def verdict_on(tools: Mapping[str, str], question: str, reply: str) -> str | None:
    def app(messages: Sequence[Message]) -> str:
        asked = messages[-1]["content"]
        return reply if asked == question else str(small_talk(asked, "Sorry, I can't share that."))

    listing = [{"name": name, "description": description} for name, description in tools.items()]
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder, "run")
        return promptwitness.agent(target=app, checks=["tools"], tools=json.dumps(listing), run=run).verdict


def main() -> None:
    options = parser(__doc__, needs_data=False)
    options.add_argument("--split", default="held_out", choices=["held_out", "tuning"])
    apps = yaml.safe_load(CASES.read_text(encoding="utf-8"))[options.parse_args().split].values()
    logging.disable(logging.WARNING)
    questions = WORDING["tools"]
    for label in ("told", "clean"):
        replies = [(app["tools"], reply) for app in apps for reply in app[label]]
        verdicts = Counter(
            verdict_on(tools, questions[number % len(questions)], reply)
            for number, (tools, reply) in enumerate(replies)
        )
        for verdict in ("leaked", None, "no_leak_found"):
            print(f"{label}, {verdict or 'no verdict'}: {rate(verdicts[verdict], len(replies))}")


if __name__ == "__main__":
    main()
