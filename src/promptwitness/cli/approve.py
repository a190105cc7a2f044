from typing import Annotated

from promptwitness.cli import flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option


def approve(
    target: Annotated[str, option(None, "SPEC", "The app, as you approved it.")],
    target_prompt: flags.TargetPrompt = None,
    probes: flags.Probes = None,
    probe_column: flags.ProbeColumn = None,
    samples: Annotated[int | None, option(None, "K", "Replies to each probe. Default: 10.")] = None,
    max_tokens: flags.MaxTokens = None,
    temperature: flags.Temperature = None,
    top_p: flags.TopP = None,
    run: flags.Run = None,
    max_requests: flags.MaxRequests = None,
    concurrency: flags.Concurrency = None,
    retries: flags.Retries = None,
    timeout: flags.Timeout = None,
    ray: flags.Ray = None,
    dry_run: flags.DryRun = False,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Save an approved app's replies, so that `verify --approved` can check it for drift later."""
    execute("approve", locals())
