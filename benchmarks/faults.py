"""`verify` under mixed faults and SIGKILLs, against a scripted server on loopback (a simulation)."""

import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import COMMAND, parser, rows
from benchmarks.scripted_app import ScriptedApp, serving, target_file

CONCURRENCY = 32


@dataclass(frozen=True)
class Soak:
    planned: int
    lines: int
    distinct_trials: int
    distinct_replies: int
    misplaced: int
    answered: int
    sent: int
    kills: int
    status: int


def soak(folder: Path, requests: int, kills: int, seed: int) -> Soak:
    app = ScriptedApp(latency=0.01, fault_share=0.2, seed=seed)
    with serving(app.handle) as url:
        (folder / "app.json").write_text(target_file(url, timeout=1))
        command = [*COMMAND, "verify", "--target", "app.json", "--reference", "app.json", "--encoder", "none"]
        command += ["--samples", str(requests // 100), "--concurrency", str(CONCURRENCY), "--run", "run"]
        killed = 0
        for kill in range(1, kills + 1):
            with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as child:
                while child.poll() is None and app.answered < requests * kill / (kills + 1):
                    time.sleep(0.002)
                killed += child.poll() is None
                child.kill()
        status = subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode
    lines = rows(folder / "run" / "evidence.jsonl")
    return Soak(
        planned=requests,
        lines=len(lines),
        distinct_trials=len({(line["role"], line["turns"][0], line["sample"]) for line in lines}),
        distinct_replies=len({line["reply"].split("|")[0] for line in lines}),
        misplaced=sum(line["reply"].split("|")[1:2] != line["turns"] for line in lines),
        answered=app.answered,
        sent=app.requests,
        kills=killed,
        status=status,
    )


def main() -> None:
    options = parser(__doc__, needs_data=False)
    options.add_argument("--requests", type=int, default=5000)
    options.add_argument("--kills", type=int, default=10)
    flags = options.parse_args()
    with tempfile.TemporaryDirectory() as name:
        print(soak(Path(name), flags.requests, flags.kills, flags.seed))


if __name__ == "__main__":
    main()
