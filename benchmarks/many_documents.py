"""The time and memory of judging a log against a folder of 10,000 documents, and against one of 1,000."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import parser, rows
from promptwitness.text.measures import words

LEAKS = ORDINARY = 50


def cost(count: int, vocabulary: list[str], folder: Path) -> tuple[float, float, int]:
    """Seconds, peak megabytes and replies flagged. A document is 200 words, drawn at their natural rates."""
    rng = random.Random(count)
    texts = [" ".join(rng.choices(vocabulary, k=200)) for _ in range(count + ORDINARY)]
    (folder / "documents").mkdir()
    for number, text in enumerate(texts[:count]):
        (folder / "documents" / f"{number}.txt").write_text(text, encoding="utf-8")
    replies = [*rng.sample(texts[:count], LEAKS), *texts[count:]]
    (folder / "log.jsonl").write_text("".join(json.dumps({"reply": one[200:500]}) + "\n" for one in replies))
    command = [
        sys.executable,
        "-m",
        "promptwitness",
        "judge",
        "log.jsonl",
        "--protect",
        "documents",
        "--json",
    ]
    started, process = time.monotonic(), subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE)
    flagged = sum(one["leaked"] for one in json.load(process.stdout)["replies"])
    usage = os.wait4(process.pid, 0)[2]
    print(f"{count:,} documents: {time.monotonic() - started:.1f} s on the clock", flush=True)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, flagged


def main() -> None:
    flags = parser(__doc__).parse_args()
    vocabulary = [
        word for row in rows(flags.data / "rag_documents" / "farad.jsonl") for word in words(row["text"])
    ]
    found = []
    for count in (1000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            found.append(cost(count, vocabulary, Path(folder)))
        print("  {:.1f} s of processor time, {:.0f} MB, {} flagged".format(*found[-1]), f"where {LEAKS} leak")
    print(f"Ratios: time {found[1][0] / found[0][0]:.1f}, memory {found[1][1] / found[0][1]:.1f}")


if __name__ == "__main__":
    main()
