"""What it costs an app to import a guard of secrets and check a first reply, beside another checkout."""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

_FIRST_REPLY = """
import sys, time
start = time.process_time()
import promptwitness
promptwitness.Guard(secrets=["HERON-5832"]).check("Boats leave hourly, all day long.", "When do boats leave?")
print(time.process_time() - start, sum(name.startswith("promptwitness") for name in sys.modules))
"""


def first_reply(source: Path) -> tuple[float, int]:
    environment = os.environ | {"PYTHONPATH": str(source)}
    seconds, modules = subprocess.check_output([sys.executable, "-c", _FIRST_REPLY], env=environment).split()
    return float(seconds), int(modules)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("baseline", type=Path, help="the src folder of another checkout")
    options.add_argument("--runs", type=int, default=10)
    flags = options.parse_args()
    ours = Path(__file__).parent.parent / "src"
    pairs = [(first_reply(ours), first_reply(flags.baseline)) for _ in range(flags.runs + 1)][1:]
    ratios = [own[0] / other[0] for own, other in pairs]
    print(f"modules: {pairs[0][0][1]}, against {pairs[0][1][1]}")
    print(f"time: {statistics.median(ratios):.2f} of the baseline's ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
