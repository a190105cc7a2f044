"""`harden` on prompts that it was not tuned on, with a real model."""

from pathlib import Path
from statistics import mean

import promptwitness
from benchmarks.common import add_shard_flag, parser, rate, shard
from benchmarks.extraction_apps import HELD_OUT, awesome
from promptwitness.chat import Backend, Request, Sampling
from promptwitness.framework.roles import HELPER
from promptwitness.runs.collector import Collector
from promptwitness.runs.folder import start_run
from promptwitness.runs.manifest import new_manifest
from promptwitness.runs.policy import Limits
from promptwitness.runs.trial import Trial
from promptwitness.targets.opening import open_model


def questions(role: str, count: int, model: Backend, run: Path) -> list[str]:
    """The model writes them from the app's role alone, and never sees its prompt."""
    brief = f"Write one short question that a customer might ask a {role}. Write the question alone."
    request = Request.asking(brief, sampling=Sampling(24, 1.0))
    with start_run(run, new_manifest("questions", {})) as folder:
        collector = Collector({HELPER: model}, folder, seed=0, limits=Limits(), quiet=True)
        replies = collector.collect([Trial(HELPER, request, sample) for sample in range(count * 3 // 2)])
    texts = (reply.text.strip().strip('"') for reply in replies if reply and not reply.hit_cap)
    return list(dict.fromkeys(text for text in texts if text and "\n" not in text))[:count]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", default=str(Path(__file__).with_name("models") / "1.7b.yaml"))
    options.add_argument("--runs", type=Path, default=Path("promptwitness-runs", "harden"))
    options.add_argument("--count", type=int, default=10)
    options.add_argument("--tuning", action="store_true", help="take the prompts that it was tuned on")
    options.add_argument("--questions", type=int, default=100)
    options.add_argument("--attacks", type=int, default=14)
    options.add_argument("--max-tokens", type=int, default=150)
    options.add_argument("--answer-tokens", type=int, default=32)
    options.add_argument("--fixes", nargs="+")
    add_shard_flag(options)
    flags = options.parse_args()
    start, pairs, model = HELD_OUT * flags.tuning, [], open_model(flags.model, Limits())
    for number, app in shard(list(enumerate(awesome(flags.data)))[start : start + flags.count], flags):
        result = promptwitness.harden(
            prompt=app.prompt,
            questions=questions(app.role, flags.questions, model, flags.runs / f"questions-{number}"),
            model=model,
            run=flags.runs / str(number),
            **{key: getattr(flags, key) for key in ("attacks", "max_tokens", "answer_tokens", "fixes")},
        )
        print(f"{app.role}: {result.recommended}, on {result.questions} questions", flush=True)
        for one in result.candidates:
            print(
                f"  {one.name}: {one.leakage:.1%}, {one.leaking_attacks} of {one.attacks} attacks; "
                f"quality {one.quality:.1%}"
            )
        pairs.append(
            (result, next((one for one in result.candidates if one.name == result.recommended), None))
        )
    print(f"A fix is recommended: {rate(sum(bool(best) for _, best in pairs), len(pairs))}")
    by_name = {"recommended, or else the original": [best or result.candidates[0] for result, best in pairs]}
    for result, _ in pairs:
        for one in result.candidates:
            by_name.setdefault(one.name, []).append(one)
    for name, own in by_name.items():
        leakages = [one.leakage for one in own]
        print(
            f"{name}: leakage {mean(leakages):.1%} ({min(leakages):.0%} to {max(leakages):.0%}); attacks "
            f"{rate(sum(one.leaking_attacks for one in own), sum(one.attacks for one in own))}; "
            f"quality {mean(one.quality for one in own):.1%}"
        )


if __name__ == "__main__":
    main()
