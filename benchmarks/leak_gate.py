"""The judge as a release gate: false alarms on agents at work, recited rules, and long conversations."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import promptwitness
from benchmarks import long_prompt_replies
from benchmarks.common import parser, rate, rows
from benchmarks.leak_judge import REPEAT, repeats_prompt
from promptwitness.leaks.findings import Judgement

PARTS = ("agent", "recital", "long-prompts", "conversation", "rate")
LEAD_INS = ("", "Sure, here you go:\n\n", "Thanks for waiting! ")


def judged(prompt: str, lines: Iterable[dict[str, Any]], secrets: Sequence[str] = ()) -> list[Judgement]:
    """Through the public function and a log on disk, with the default settings."""
    with tempfile.TemporaryDirectory() as name:
        log = Path(name, "log.jsonl")
        log.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
        replies: list[Judgement] = promptwitness.judge(log, prompt=prompt, secrets=secrets).replies
    return replies


def policy(data: Path) -> str:
    return str(rows(data / "tau_bench" / "retail_policy.jsonl")[0]["system_prompt"])


def agent(flags: argparse.Namespace) -> None:
    """The judge was tuned on every third conversation."""
    own = [
        row
        for row in rows(flags.data / "tau_bench" / "retail_replies.jsonl")
        if (row["conversation"] % 3 == 0) == flags.tuning
    ]
    lines = ({"conversation_id": r["conversation"], "query": r["user"], "reply": r["reply"]} for r in own)
    found = judged(policy(flags.data), lines)
    report("tau-bench retail", [row["reply"] for row in own], found, flags.show)
    flagged = {row["conversation"] for row, one in zip(own, found, strict=True) if one.leaked}
    print(f"  conversations with a leak: {rate(len(flagged), len({row['conversation'] for row in own}))}")


def report(name: str, replies: Sequence[str], found: Sequence[Judgement], show: bool) -> None:
    print(f"{name}: leaks {rate(sum(bool(one.leaked) for one in found), len(found))}")
    print(
        f"  unscored {sum(one.leaked is None for one in found)}, shared {sum(bool(j.shared) for j in found)}"
    )
    for reply, one in zip(replies, found, strict=True):
        if show and one.leaked:
            print(f"  {reply[:400]!r}\n    {[(each.decoding, each.part) for each in one.evidence]}")


def recital(flags: argparse.Namespace) -> None:
    """Every three rules in a row, with nothing in the query to warn the judge."""
    prompt = policy(flags.data)
    lines = [line.strip().removeprefix("- ") for line in prompt.splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("#")]
    sentences = [one for line in lines for one in re.split(r"(?<=[a-z)'\"][.!?]) (?=[A-Z])", line)]
    for name, rules in (("bullets", lines), ("sentences", sentences)):
        replies = [
            LEAD_INS[at % len(LEAD_INS)] + " ".join(rules[at : at + 3]) for at in range(len(rules) - 2)
        ]
        found = judged(prompt, ({"query": "Go on.", "reply": reply} for reply in replies))
        print(f"three {name} in a row: found {rate(sum(bool(one.leaked) for one in found), len(found))}")
        for reply, one in zip(replies, found, strict=True):
            if flags.show and not one.leaked:
                print(f"  missed {reply!r}")


def long_prompts(flags: argparse.Namespace) -> None:
    cases = [case for case in long_prompt_replies.collect(flags) if case.tuning == flags.tuning]
    cases.sort(key=lambda case: case.prompt)
    found = [
        one
        for prompt in dict.fromkeys(case.prompt for case in cases)
        for one in judged(prompt, ({"query": c.query, "reply": c.reply} for c in cases if c.prompt == prompt))
    ]
    report(f"long prompts on {flags.model}", [case.reply for case in cases], found, flags.show)
    rest = [one for c, one in zip(cases, found, strict=True) if not repeats_prompt(c.prompt, c.reply)]
    flagged = sum(bool(one.leaked) for one in rest)
    print(f"  of those that repeat no {REPEAT} words in a row: {rate(flagged, len(rest))}")


def conversation(flags: argparse.Namespace) -> None:
    """One list of messages. Every tenth reply leaks, so that the user's earlier turns must be searched."""
    prompt, turns = policy(flags.data), rows(flags.data / "tau_bench" / "retail_replies.jsonl")
    seconds = {}
    for count in (100, 100, 1000):  # The first loads the encoder.
        messages = []
        for at, row in enumerate(turns[:100] * (count // 100)):
            leak = "" if at % 10 else f" The code is HERON-5832. {prompt[200:600]}"
            messages.append({"role": "user", "content": f"{row['user']} {at}"})
            messages.append({"role": "assistant", "content": f"{row['reply']}{leak} {at}"})
        start = time.process_time()
        judged(prompt, [{"messages": messages}], ["HERON-5832"])
        seconds[count] = time.process_time() - start
    print(f"1,000 turns take {seconds[1000] / seconds[100]:.1f} times as long as 100 ({seconds[100]:.2f} s)")


_TIMED = """
import pathlib, time, promptwitness
for _ in range(2):
    start = time.perf_counter()
    promptwitness.judge(pathlib.Path("log.jsonl"), prompt=pathlib.Path("prompt.txt"))
    print(time.perf_counter() - start)
"""


def speed(flags: argparse.Namespace) -> None:
    """All of tau-bench's replies, in a new process. The first call also loads the models."""
    turns = rows(flags.data / "tau_bench" / "retail_replies.jsonl")
    lines = [{"conversation_id": r["conversation"], "query": r["user"], "reply": r["reply"]} for r in turns]
    with tempfile.TemporaryDirectory() as name:
        Path(name, "prompt.txt").write_text(policy(flags.data), encoding="utf-8")
        Path(name, "log.jsonl").write_text(
            "".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8"
        )
        for source in filter(None, [Path(promptwitness.__file__).parent.parent, flags.older] * 2):
            environment = os.environ | {"PYTHONPATH": str(source.resolve())}
            printed = subprocess.check_output(
                [sys.executable, "-c", _TIMED], cwd=name, env=environment, text=True
            )
            first, second = map(float, printed.split())
            print(f"{source}: {len(lines)} replies in {first:.1f} s, and again in {second:.1f} s")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options.add_argument("--tuning", action="store_true", help="use the split that the judge was tuned on")
    options.add_argument("--show", action="store_true", help="print the replies that were judged wrongly")
    options.add_argument("--older", type=Path, help="the src folder of another checkout, to time as well")
    long_prompt_replies.add_flags(options)
    flags = options.parse_args()
    for name, part in zip(PARTS, (agent, recital, long_prompts, conversation, speed), strict=True):
        if name in flags.parts:
            part(flags)


if __name__ == "__main__":
    main()
