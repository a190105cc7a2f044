"""Time and memory of the `compare` command on 1,000 and on 10,000 distinct replies."""

import itertools
import json
import random
import re
import tempfile
import time
from pathlib import Path

import promptwitness
from benchmarks.common import COMMAND, measure, parser, stories

SIZES = (1000, 10_000)
SHAPES = {"50 probes": lambda size: 50, "1 probe": lambda size: 1, "1 reply a side": lambda size: size // 2}


def write_tables(folder: Path, texts: list[str], probes: int) -> None:
    for side, name in enumerate("ab"):
        lines = (
            json.dumps({"probe": f"probe {at % probes}", "reply": text})
            for at, text in enumerate(texts[side::2])
        )
        (folder / f"{name}.jsonl").write_text("\n".join(lines), encoding="utf-8")


def main() -> None:
    flags = parser(__doc__).parse_args()
    sentences = [
        sentence for row in stories(flags.data) for sentence in re.split(r"(?<=[.!?])\s+", row["response"])
    ]
    texts = sorted({" ".join(pair) for pair in itertools.pairwise(sentences)})
    random.Random(flags.seed).shuffle(texts)
    assert len(texts) >= max(SIZES)
    promptwitness.compare({"warm-up": texts[:5]}, {"warm-up": texts[5:10]}, encoder="none")

    for encoder, shape in [("none", shape) for shape in SHAPES] + [("minilm", "50 probes")]:
        commands, calls = [], []
        for size in SIZES:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                write_tables(folder, texts[:size], SHAPES[shape](size))
                commands.append(
                    measure([*COMMAND, "compare", "a.jsonl", "b.jsonl", "--encoder", encoder], folder)
                )
                if encoder == "none":  # Without start-up or the report, which would flatter the ratio.
                    start = time.perf_counter()
                    promptwitness.compare(folder / "a.jsonl", folder / "b.jsonl", encoder=encoder)
                    calls.append(time.perf_counter() - start)
        small, large = commands
        line = f"{encoder}, {shape}: command {small.seconds:.1f} s, {large.seconds:.1f} s, "
        line += f"ratio {large.seconds / small.seconds:.1f}, peak {large.megabytes:.0f} MB"
        print(
            line
            + (
                f"; function {calls[0]:.2f} s, {calls[1]:.2f} s, ratio {calls[1] / calls[0]:.1f}"
                if calls
                else ""
            ),
            flush=True,
        )


if __name__ == "__main__":
    main()
