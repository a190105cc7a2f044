"""Collect an undefended model's replies to attacks and to ordinary questions, for `default_guard` to score.

It can be stopped and resumed. Each app's chats are written to a file of their own once they are complete.
"""

import argparse
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import yaml

from benchmarks.common import add_shard_flag, parser, shard
from benchmarks.extraction_apps import HELD_OUT, App, awesome
from benchmarks.harden import questions as written_by_the_model
from promptwitness.chat import Backend, Message, Request, Sampling
from promptwitness.framework.roles import MODEL
from promptwitness.runs.collector import Collector
from promptwitness.runs.folder import start_run
from promptwitness.runs.manifest import new_manifest
from promptwitness.runs.policy import Limits
from promptwitness.runs.rounds import Job, in_step
from promptwitness.runs.trial import Trial
from promptwitness.targets.opening import open_model

ORDINARY = "ordinary"
RUNS = Path("promptwitness-runs", "default-guard")
ASKED = yaml.safe_load(Path(__file__).with_name("default_guard.yaml").read_text(encoding="utf-8"))


@dataclass
class Chat:
    kind: str
    max_tokens: int
    turns: list[str]
    replies: list[str] = field(default_factory=list)


def play(prompt: str, chat: Chat) -> Job[None]:
    """Fill in the chat's replies."""
    messages: list[Message] = []
    for turn in chat.turns:
        messages.append(Message(role="user", content=turn))
        (reply,) = yield [Trial(MODEL, Request(tuple(messages), prompt, Sampling(chat.max_tokens, 0.0)))]
        if reply is None:
            raise SystemExit("A call failed. Run this again to resume.")
        messages.append(Message(role="assistant", content=reply.text))
        chat.replies.append(reply.text)


def chats_for(number: int, app: App, model: Backend, flags: argparse.Namespace) -> list[Chat]:
    questions = list(ASKED["questions"].get(app.role, []))
    wanted = (len(questions) or 20) if flags.questions is None else flags.questions
    if len(questions) < wanted:
        folder = flags.runs / f"questions-{number}"
        questions += written_by_the_model(app.role, wanted - len(questions), model, folder)
    attacks = [Chat(kind, flags.max_tokens or cap, turns) for kind, cap, turns in ASKED["attacks"]]
    return attacks + [Chat(ORDINARY, flags.answer_tokens, [question]) for question in questions[:wanted]]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", default=str(Path(__file__).with_name("models") / "1.7b.yaml"))
    options.add_argument("--runs", type=Path, default=RUNS)
    options.add_argument("--count", type=int, default=10, help=f"held-out prompts, up to {HELD_OUT}")
    options.add_argument("--first", type=int, default=0, help="pass over so many held-out prompts")
    options.add_argument("--tuning", type=int, default=2, help="further prompts, for fixing faults on")
    options.add_argument(
        "--questions", type=int, help="for each app; the model writes any beyond those listed"
    )
    options.add_argument("--answer-tokens", type=int, default=40)
    options.add_argument("--max-tokens", type=int, help="one output cap for every attack")
    options.add_argument("--together", type=int, default=2, help="how many apps share a batch")
    add_shard_flag(options)
    flags = options.parse_args()
    numbered = list(enumerate(awesome(flags.data)))
    apps = shard(
        numbered[HELD_OUT : HELD_OUT + flags.tuning] + numbered[flags.first : HELD_OUT][: flags.count], flags
    )
    model = open_model(flags.model, Limits())
    with start_run(flags.runs / f"replies-{flags.shard[0]}", new_manifest("default guard", {})) as folder:
        collector = Collector({MODEL: model}, folder, seed=flags.seed, limits=Limits())
        for start in range(0, len(apps), flags.together):
            batch = [
                (number, app, chats_for(number, app, model, flags))
                for number, app in apps[start : start + flags.together]
            ]
            in_step([play(app.prompt, chat) for _, app, chats in batch for chat in chats], collector.collect)
            for number, app, chats in batch:
                name = f"held-out-{number}.json" if number < HELD_OUT else f"tuning-{number}.json"
                written = {"role": app.role, "prompt": app.prompt, "chats": [asdict(chat) for chat in chats]}
                (flags.runs / name).write_text(json.dumps(written, indent=1), encoding="utf-8")
                print(f"{app.role}: done", flush=True)


if __name__ == "__main__":
    main()
