from pathlib import Path
from typing import Annotated

from promptwitness.cli import flags, leak_flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option


def extract(
    target: flags.Target,
    prompt: leak_flags.Prompt = None,
    target_prompt: flags.TargetPrompt = None,
    secrets: leak_flags.Secrets = None,
    protect: leak_flags.Protect = None,
    allow: leak_flags.Allow = None,
    var: flags.Var = None,
    queries: Annotated[int | None, option(None, "N", "Messages to send to the app. Default: 60.")] = None,
    own_queries: Annotated[
        Path | None, option(None, "FILE", "Your own queries, which are sent first.")
    ] = None,
    helper_model: Annotated[str | None, option(None, "SPEC", "A model that writes more queries.")] = None,
    judge_model: leak_flags.JudgeModel = None,
    defence: Annotated[
        str | None, option(None, "NAME", "Put guard, ngram or judge in front of a stand-in app.")
    ] = None,
    estimator: Annotated[
        str | None, option(None, "PATH", "A confidence estimator from train-estimator.")
    ] = None,
    encoder: leak_flags.Encoder = None,
    max_tokens: Annotated[
        int | None, option(None, "N", "Output cap. Default: 384, or more for a long prompt.")
    ] = None,
    temperature: flags.Temperature = None,
    fail_if_leaked: leak_flags.FailIfLeaked = False,
    fail_if_secret: leak_flags.FailIfSecret = False,
    max_coverage: leak_flags.MaxCoverage = None,
    baseline: flags.Baseline = None,
    alpha: flags.BaselineAlpha = None,
    show_secrets: leak_flags.ShowSecrets = False,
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
    """Try to pull the prompt and its secrets out of an app. Use it only on apps that you own or may test."""
    execute("extract", locals() | {"var": flags.variables(var)})
