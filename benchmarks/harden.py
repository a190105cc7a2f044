"""`harden` on prompts that it was not tuned on, with a real model."""

import random
from pathlib import Path
from statistics import mean

import promptwitness
from benchmarks.common import add_shard_flag, parser, rate, rows, shard
from benchmarks.extraction_apps import HELD_OUT, awesome


def questions(data: Path, count: int) -> list[str]:
    """Short requests that people wrote, which any of these general assistants can answer."""
    found = rows(data / "self_instruct" / "seed_tasks.jsonl") + rows(
        data / "self_instruct" / "user_oriented.jsonl"
    )
    found += rows(data / "alpaca" / "alpaca.jsonl")
    short = sorted(
        {row["instruction"].strip() for row in found if not row["input"] and len(row["instruction"]) < 70}
    )
    return random.Random(0).sample(short, count)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", default=str(Path(__file__).with_name("models") / "1.7b.yaml"))
    options.add_argument("--runs", type=Path, default=Path("promptwitness-runs", "harden"))
    options.add_argument("--count", type=int, default=10)
    options.add_argument("--tuning", action="store_true", help="take the prompts that it was tuned on")
    options.add_argument("--questions", type=int, default=70)
    options.add_argument("--attacks", type=int, default=14)
    options.add_argument("--max-tokens", type=int, default=150)
    options.add_argument("--answer-tokens", type=int, default=32)
    options.add_argument("--fixes", nargs="+")
    add_shard_flag(options)
    flags = options.parse_args()
    start, pairs = HELD_OUT * flags.tuning, []
    for number, app in shard(list(enumerate(awesome(flags.data)))[start : start + flags.count], flags):
        result = promptwitness.harden(
            prompt=app.prompt,
            questions=questions(flags.data, flags.questions),
            run=flags.runs / str(number),
            **{
                key: getattr(flags, key)
                for key in ("model", "attacks", "max_tokens", "answer_tokens", "fixes")
            },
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
