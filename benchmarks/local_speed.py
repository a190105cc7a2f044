"""Local sampling beside llama.cpp and the machine's matrix products: 16 replies of 32 tokens to each probe.

llama.cpp's programs must be on PATH, built for this processor. No reply stops early, on either side.
"""

import argparse
import itertools
import json
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import parser
from benchmarks.long_prompt import prompt_of
from promptwitness.audits.difference.probes import built_in_probes
from promptwitness.chat import Request, Sampling
from promptwitness.targets.local import plain
from promptwitness.targets.local.engine import Engine
from promptwitness.targets.local.loading import load
from promptwitness.targets.local.sampling import BatchRow
from promptwitness.targets.local.tree import TokenTree
from promptwitness.text import hub
from tests.gguf_writer import write_gguf
from tests.helpers import free_port, wait_until_up

SAMPLES, TOKENS = 16, 32
THREADS = ["-t", str(torch.get_num_threads())]


def workload(engine: Engine, prompt: str, count: int, seed: int) -> list[BatchRow]:
    probes = built_in_probes()[:count] * SAMPLES
    options = {"system": prompt, "sampling": Sampling(TOKENS)}
    rows = engine.rows(
        [Request.asking(one, seed=seed * len(probes) + n, **options) for n, one in enumerate(probes)]
    )
    for row in rows:
        row.stop_tokens = frozenset()
    return rows


def ours(engine: Engine, rows: list[BatchRow]) -> float:
    """Seconds, with nothing kept from an earlier run."""
    engine.batches.reader.kept.clear()
    start = time.perf_counter()
    engine.sample(rows, lambda: True)
    return time.perf_counter() - start


def product_rate() -> float:
    """Operations a second, in the best of ten large float32 products."""
    square, times = torch.randn(2048, 2048), []
    result = torch.empty_like(square)
    for _ in range(10):
        start = time.perf_counter()
        torch.mm(square, square, out=result)
        times.append(time.perf_counter() - start)
    return 2 * 2048**3 / min(times)


def operations(engine: Engine, rows: list[BatchRow]) -> float:
    """In the weights' products alone, with the prompt and each probe read once. Attention counts as free."""
    config = engine.config
    head = config.vocab_size * config.hidden_size
    width = config.hidden_size // config.num_attention_heads
    attention = 2 * width * (config.num_attention_heads + config.num_key_value_heads)
    body = config.num_hidden_layers * config.hidden_size * (attention + 3 * config.intermediate_size)
    read, drawn = len(TokenTree(tuple(row.prompt) for row in rows)), len(rows) * (TOKENS - 1)
    return 2.0 * (body * (read + drawn) + head * (len(rows) // SAMPLES + drawn))


def batched_bench(weights: Path, rows: list[BatchRow], settings: list[str]) -> float:
    """It has no probes, and draws no tokens, so its job is a little smaller than ours."""
    shared = min(len(row.prompt) for row in rows)
    sizes = {"-npp": shared, "-ntg": TOKENS - 1, "-npl": len(rows), "-c": shared + len(rows) * TOKENS + 256}
    command = ["llama-batched-bench", "-m", weights, "-pps", "-kvu", "--output-format", "jsonl", *THREADS]
    command += [*settings, *(str(part) for pair in sizes.items() for part in pair)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return next(
        json.loads(line)["t"] for line in (done.stdout + done.stderr).splitlines() if line.startswith("{")
    )


def server(weights: Path, rows: list[BatchRow], settings: list[str]) -> float:
    """One request for all the replies to the first probe, so that every slot shares the prompt."""
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    context = len(rows[0].prompt) + len(rows) * TOKENS + 256
    command = ["llama-server", "-m", weights, "--host", "127.0.0.1", "--port", str(port), "-kvu", *THREADS]
    body = {"prompt": rows[0].prompt, "n_predict": TOKENS, "n_cmpl": len(rows), "ignore_eos": True}
    request = urllib.request.Request(f"http://127.0.0.1:{port}/completion", json.dumps(body).encode())
    with subprocess.Popen(
        [*command, "-np", str(len(rows)), "-c", str(context), *settings], **quiet
    ) as process:
        try:
            wait_until_up(process, f"http://127.0.0.1:{port}/health")
            start = time.perf_counter()
            with urllib.request.urlopen(request) as response:
                assert sum(one["tokens_predicted"] for one in json.load(response)) == len(rows) * TOKENS
            return time.perf_counter() - start
        finally:
            process.kill()


PROGRAMS = {"bench": batched_bench, "server": server}
FORMATS = {"float32": ["F16", "BF16"], "bfloat16": ["F16", "BF16"], "int8": ["Q8_0"]}
"""By our dtype, llama.cpp's weights of like precision."""


@dataclass(frozen=True)
class Peer:
    """One way to run llama.cpp."""

    program: str
    weights: Path
    flash_attention: str

    def seconds(self, rows: list[BatchRow]) -> float:
        return PROGRAMS[self.program](self.weights, rows, ["-fa", self.flash_attention])

    def __str__(self) -> str:
        return f"{self.program} on {self.weights.stem}, flash attention {self.flash_attention}"


def weights_in(number_format: str, flags: argparse.Namespace) -> Path:
    """Write the model in one of llama.cpp's formats, unless an earlier run did."""
    path = flags.runs / f"{Path(flags.model).name}-{number_format}.gguf"
    if not path.exists():
        unfinished = path.with_suffix(".part")
        if number_format == "F16":
            write_gguf(flags.model, unfinished)
        else:
            command = ["llama-quantize", weights_in("F16", flags), unfinished, number_format]
            subprocess.run(command, check=True, capture_output=True)
        unfinished.rename(path)
    return path


def spread(values: np.ndarray, form: str) -> str:
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def compare(engine: Engine, peers: list[Peer], tokens: int, flags: argparse.Namespace) -> BatchRow:
    """Print both rates, and return one of our replies.

    Every peer runs once, and the fastest goes on. The machine's speed drifts, so the sides take turns.
    """
    prompt, rounds = prompt_of(tokens, flags.model), []
    for repeat in range(flags.repeats):
        rows, before = workload(engine, prompt, flags.probes, flags.seed + repeat), product_rate()
        seconds = ours(engine, rows)
        rate = max(before, product_rate())
        print(f"  ours: {seconds:.1f} s, with products at {rate / 1e9:.0f} G a second", flush=True)
        theirs = {}
        for peer in peers:
            theirs[peer] = peer.seconds(rows)
            print(f"  {peer}: {theirs[peer]:.1f} s", flush=True)
        peers = sorted(theirs, key=theirs.__getitem__)[:1]
        rounds.append((seconds, min(theirs.values(), default=torch.nan), operations(engine, rows) / rate))
    own, best_peer, limit = np.array(rounds).T
    prompts = len(TokenTree(tuple(row.prompt) for row in rows))
    computed = len(TokenTree(tuple(row.prompt + row.tokens[:-1]) for row in rows)) - prompts
    print(
        f"{tokens:,}-token prompt: {spread(len(rows) * TOKENS / own, '.0f')} tokens a second; "
        f"{spread(best_peer / own, '.2f')} times llama.cpp; {spread(limit / own, '.0%')} of the limit; "
        f"{1 - computed / (len(rows) * (TOKENS - 1)):.0%} of reply tokens were shared",
        flush=True,
    )
    return rows[0]


def show_agreement(name: str, row: BatchRow) -> None:
    """With a forward pass of the model as transformers loads it."""
    model = hub.pretrained("AutoModelForCausalLM", name, "", dtype=torch.float32)[1]
    with torch.inference_mode():
        true = plain.logits(model, row.prompt, row.tokens).log_softmax(1)[range(TOKENS), row.tokens]
    gaps = (true - torch.tensor(row.logprobs)).abs()
    print(f"  gap in log-probability: mean {gaps.mean():.1e}, largest {gaps.max():.1e}", flush=True)


def main() -> None:
    options = parser(__doc__, needs_data=False)
    options.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    options.add_argument("--dtype", default="float32", choices=FORMATS)
    options.add_argument("--prompts", type=int, nargs="+", default=[200, 2000], metavar="TOKENS")
    options.add_argument("--probes", type=int, default=8)
    options.add_argument("--formats", nargs="+", help="llama.cpp's. Default: those of like precision")
    options.add_argument("--programs", nargs="*", default=list(PROGRAMS), choices=PROGRAMS)
    options.add_argument("--flash", nargs="+", default=["off", "on"], choices=["off", "on"])
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--runs", type=Path, default=Path("promptwitness-runs", "speed"))
    flags = options.parse_args()
    flags.runs.mkdir(parents=True, exist_ok=True)
    ways = itertools.product(flags.programs, flags.formats or FORMATS[flags.dtype], flags.flash)
    peers = [Peer(program, weights_in(number_format, flags), flash) for program, number_format, flash in ways]
    engine = load(flags.model, None, "cpu", flags.dtype)
    for tokens in flags.prompts:
        reply = compare(engine, peers, tokens, flags)
        show_agreement(flags.model, reply)


if __name__ == "__main__":
    main()
