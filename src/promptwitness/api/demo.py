"""`promptwitness.demo`."""

import logging
from typing import Any

from promptwitness.audits.verify.demo import MAX_TOKENS, MODEL, OTHER_PROMPT, OUR_PROMPT, SAMPLES, Demo
from promptwitness.audits.verify.run import verify
from promptwitness.errors import Incomplete
from promptwitness.framework import checks
from promptwitness.framework.plan import Plan
from promptwitness.runs.folder import new_run_path

log = logging.getLogger(__name__)


def demo(
    *,
    seed: int = 0,
    run: checks.Folder | None = None,
    max_requests: int | None = None,
    concurrency: int | None = None,
    dry_run: bool = False,
) -> Demo | Plan:
    """Verify a sample prompt against two stand-in apps on a small local model: one runs it, one doesn't.

    `run` gets a run folder for each app, and each app gets half of `max_requests`.
    """
    parent = checks.folder(run) or new_run_path("demo")
    budget = None if max_requests is None else checks.whole("max-requests", max_requests, 0) // 2
    log.info("Sample prompt: %s", OUR_PROMPT)
    results: list[Any] = []
    for number, (name, prompt) in enumerate((("same-prompt", OUR_PROMPT), ("other-prompt", OTHER_PROMPT)), 1):
        if not dry_run:
            log.info("Questioning app %d of 2 on %s.", number, MODEL.removeprefix("local:"))
        settings: dict[str, Any] = {
            "samples": SAMPLES,
            "max_tokens": MAX_TOKENS,
            "evidence": "text",
            "seed": seed,
            "run": parent / name,
        }
        settings |= {"max_requests": budget, "concurrency": concurrency, "dry_run": dry_run}
        try:
            results.append(
                verify(prompt=OUR_PROMPT, reference=MODEL, target=MODEL, target_prompt=prompt, **settings)
            )
        except Incomplete as error:
            raise Incomplete(str(error), parent) from None
    plan_or_demo: Demo | Plan = results[0] + results[1] if dry_run else Demo(*results)
    return plan_or_demo
