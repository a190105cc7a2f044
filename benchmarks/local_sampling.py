"""Local sampling against batched `transformers.generate`: 8 probes × 32 samples × 32 tokens."""

import time
from typing import Any

import torch
import transformers

from benchmarks.common import parser
from promptwitness.audits.verify.demo import OTHER_PROMPT, OUR_PROMPT
from promptwitness.audits.verify.planning import built_in_probes, plan_trials
from promptwitness.chat import Request, Sampling
from promptwitness.runs.collector import Collector
from promptwitness.runs.evidence import Evidence
from promptwitness.runs.policy import Limits
from promptwitness.targets.opening import open_model

PROBES, SAMPLES, TOKENS, PROMPT_TOKENS = 8, 32, 32, 200


def generate_rate(model: Any, prompts: list[list[int]], batch: int, pad: int) -> float:
    """Tokens a second. Only the tokens before a row's end count, as they do for us."""
    start, made = time.perf_counter(), 0
    for at in range(0, len(prompts), batch):
        rows = prompts[at : at + batch]
        width = max(map(len, rows))
        ids = torch.tensor([[pad] * (width - len(row)) + row for row in rows], device=model.device)
        mask = torch.tensor([[0] * (width - len(row)) + [1] * len(row) for row in rows], device=model.device)
        output = model.generate(
            input_ids=ids,
            attention_mask=mask,
            max_new_tokens=TOKENS,
            do_sample=True,
            top_k=0,
            pad_token_id=pad,
        )
        made += int((output[:, width:] != pad).sum())
    return made / (time.perf_counter() - start)


def main() -> None:
    options = parser(__doc__, needs_data=False)
    options.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    flags = options.parse_args()
    model: Any = open_model(f"local:{flags.model}", Limits())
    engine, tokenizer = model.engine, model.engine.tokenizer
    prompt = tokenizer.decode(tokenizer(f"{OUR_PROMPT} {OTHER_PROMPT} " * 10)["input_ids"][:PROMPT_TOKENS])
    probes = built_in_probes()[:PROBES]
    trials = plan_trials({"target": prompt}, {"target": Sampling(TOKENS)}, probes, SAMPLES)

    rates = []
    for repeat in range(3):
        start = time.perf_counter()
        replies = Collector({"target": model}, Evidence(), seed=flags.seed + repeat, limits=Limits()).collect(
            trials
        )
        rates.append(sum(reply.meta["output_tokens"] for reply in replies) / (time.perf_counter() - start))
    ours = sorted(rates)[1]
    print(
        f"ours ({engine.model.dtype}, through the collector): "
        f"median {ours:.0f} tokens/s ({min(rates):.0f} to {max(rates):.0f})",
        flush=True,
    )

    rows = engine.rows(
        [Request.asking(p, system=prompt, sampling=Sampling(TOKENS), seed=at) for at, p in enumerate(probes)]
    )
    engine.sample(rows, lambda: True)
    gaps = [
        abs(a - b)
        for row in rows
        for a, b in zip(row.logprobs, engine.score(row.prompt, row.tokens), strict=True)
    ]
    print(
        f"largest gap to a plain forward pass, over {len(gaps)} log-probabilities: {max(gaps):.1e}",
        flush=True,
    )

    prompts = [row.prompt for row in rows for _ in range(SAMPLES)]
    peers = {}
    for dtype in (torch.float32, torch.bfloat16, torch.float16):
        peers[dtype] = transformers.AutoModelForCausalLM.from_pretrained(flags.model, dtype=dtype).to(
            engine.model.device
        )
    # An emulated dtype would take an hour on the whole job, so the dtype is chosen on a part of it.
    trial = {
        dtype: generate_rate(peer, prompts[:4], 4, tokenizer.eos_token_id) for dtype, peer in peers.items()
    }
    print(
        "generate on 4 rows: " + ", ".join(f"{dtype} {rate:.1f}" for dtype, rate in trial.items()), flush=True
    )
    best = max(trial, key=trial.__getitem__)
    for batch in (SAMPLES, len(prompts)):
        theirs = generate_rate(peers[best], prompts, batch, tokenizer.eos_token_id)
        print(
            f"generate ({best}, batches of {batch}): {theirs:.0f} tokens/s; ratio {ours / theirs:.1f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
