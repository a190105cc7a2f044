"""What the benchmarks share: their flags, their data, and measuring a child process."""

import argparse
import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from promptwitness.stats.intervals import rate_interval

COMMAND = [sys.executable, "-m", "promptwitness"]


def parser(description: str | None, *, needs_data: bool = True) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(description=description)
    about = "the folder of data sets that docs/benchmarks.md describes" if needs_data else "not needed here"
    flags.add_argument("--data", type=Path, required=needs_data, metavar="DIR", help=about)
    flags.add_argument("--seed", type=int, default=0)
    return flags


def rows(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file if line.strip()]


def stories(data: Path) -> list[dict[str, Any]]:
    return rows(data / "personallm" / "gpt-3.5-turbo-0613.jsonl")


def rate(hits: int, trials: int) -> str:
    low, high = rate_interval(hits, trials)
    return f"{hits}/{trials} = {hits / trials:.1%} ({low:.1%} to {high:.1%})"


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float


def measure(command: list[str], folder: Path) -> Measured:
    """Wall time and peak resident memory of one command, on Linux.

    The peak is read from /proc, since the one that wait4 reports starts at the parent's.
    """
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                peak = int(found[1])
            time.sleep(0.02)
    if child.returncode:
        raise SystemExit(f"{command} ended with status {child.returncode}")
    return Measured(time.perf_counter() - start, peak / 1024)
