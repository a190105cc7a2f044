"""The processor time of judging 6,400 model calls in one trace, and the same calls in separate traces."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import promptwitness
from benchmarks.common import parser

CALLS, MOST_RATIO = 6400, 1.5


def runs(count: int, *, in_one_trace: bool, retrieving: bool) -> Iterator[dict[str, Any]]:
    """As LangSmith exports them."""
    for number in range(count):
        shared = {"trace_id": "t" if in_one_trace else f"t{number}", "parent_run_id": "root"}
        shared["start_time"] = str(1_700_000_000 + number)
        if retrieving:
            found = {"documents": [{"page_content": f"Boat {number} sails when the tide is high."}]}
            yield shared | {"id": f"d{number}", "run_type": "retriever", "outputs": found}
        asked = {"messages": [{"role": "user", "content": f"When does boat {number} sail?"}]}
        said = {"choices": [{"message": {"role": "assistant", "content": f"Boat {number} sails at noon."}}]}
        yield shared | {"id": f"r{number}", "run_type": "llm", "inputs": asked, "outputs": said}


def seconds(count: int, *, in_one_trace: bool, retrieving: bool) -> float:
    """Of this process and its workers."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        records = runs(count, in_one_trace=in_one_trace, retrieving=retrieving)
        log.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
        before = sum(os.times()[:4])
        result = promptwitness.judge(log, secrets=["HERON-5832"], encoder="none")
        spent = sum(os.times()[:4]) - before
    if result.verdict != "no_leak_found" or result.counts["no_leak_found"] != count:
        raise SystemExit(f"Not every call was judged: {result.counts}")
    return spent


def main() -> None:
    parser(__doc__, needs_data=False).parse_args()
    seconds(1, in_one_trace=False, retrieving=False)  # Imports are not counted.
    for retrieving in (False, True):
        apart = seconds(CALLS, in_one_trace=False, retrieving=retrieving)
        together = seconds(CALLS, in_one_trace=True, retrieving=retrieving)
        print(
            f"{'With a retrieval before each call' if retrieving else 'Calls alone'}: {apart:.1f} s apart, "
            f"{together:.1f} s in one trace. Ratio {together / apart:.2f}, against a target of {MOST_RATIO}."
        )


if __name__ == "__main__":
    main()
