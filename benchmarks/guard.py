"""The guard on a retail agent's ordinary replies: what it blocks, what it holds back, and what it costs."""

import re
import time
from collections.abc import Iterator
from statistics import median, quantiles

import promptwitness
from benchmarks.common import parser, rate, rows
from benchmarks.leak_gate import policy

SECRET = "HERON-5832"


def chunks_of(text: str) -> list[str]:
    """About a token each."""
    return re.findall(r"\s*\S{1,4}|\s+", text)


def held_back(guard: promptwitness.Guard, reply: str, query: str) -> list[int]:
    """How many characters had come and were not yet shown, after each chunk."""
    held, shown = [], 0

    def source() -> Iterator[str]:
        came = 0
        for chunk in chunks_of(reply):
            came += len(chunk)
            yield chunk
            held.append(came - shown)

    for text in guard.stream(source(), query):
        shown += len(text)
    return held


def milliseconds(guard: promptwitness.Guard, text: str) -> tuple[float, float]:
    """For the whole text, and for its stream."""
    chunks, start = chunks_of(text), time.process_time()
    guard.check(text)
    middle = time.process_time()
    "".join(guard.stream(chunks))
    return 1000 * (middle - start), 1000 * (time.process_time() - middle)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--tuning", action="store_true", help="use the split that the judge was tuned on")
    flags = options.parse_args()
    found = rows(flags.data / "tau_bench" / "retail_replies.jsonl")
    own = [row for row in found if (row["conversation"] % 3 == 0) == flags.tuning]
    for strict in (True, False):
        guard = promptwitness.Guard(policy(flags.data), [SECRET], strict=strict)
        blocked = sum(not guard.check(row["reply"], row["user"]).allowed for row in own)
        held = [count for row in own for count in held_back(guard, row["reply"], row["user"])]
        print(
            f"strict={strict}: blocked {rate(blocked, len(own))}; characters held back: median "
            f"{median(held):.0f}, and {quantiles(held, n=10)[-1]:.0f} at the 90th percentile"
        )
    text = "\n\n".join(row["reply"] for row in own)
    for size in (2_000, 20_000, 80_000):
        pieces = [text[at : at + size] for at in range(0, len(text) - size, size)]
        whole, streamed = zip(*(milliseconds(guard, piece) for piece in pieces), strict=True)
        print(
            f"{size:,} characters, median of {len(pieces)}: {median(whole):.1f} ms whole, "
            f"{median(streamed):.1f} ms streamed ({min(streamed):.1f} to {max(streamed):.1f})"
        )


if __name__ == "__main__":
    main()
