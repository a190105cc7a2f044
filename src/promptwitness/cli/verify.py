from pathlib import Path
from typing import Annotated

from promptwitness.cli import flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option


def verify(
    target: flags.Target,
    reference: Annotated[
        list[str], option(None, "SPEC", "The model that runs your prompt, or an app known to run it.")
    ],
    prompt: Annotated[
        Path | None, option(None, "FILE", "Your system prompt. It goes only to the reference.")
    ] = None,
    target_prompt: flags.TargetPrompt = None,
    var: flags.Var = None,
    probes: Annotated[
        Path | None, option(None, "FILE", "Questions to ask, in place of the fifty built in.")
    ] = None,
    probe_column: flags.ProbeColumn = None,
    samples: Annotated[
        int | None, option(None, "K", "Replies to each probe from each side. Default: 2 to 10.")
    ] = None,
    max_tokens: flags.MaxTokens = None,
    temperature: flags.Temperature = None,
    top_p: Annotated[float | None, option(None, "P", "For the models that take one.")] = None,
    method: flags.Method = None,
    encoder: flags.Encoder = None,
    alpha: flags.Alpha = None,
    fail_if_different: flags.FailIfDifferent = False,
    run: flags.Run = None,
    max_requests: flags.MaxRequests = None,
    concurrency: flags.Concurrency = None,
    retries: flags.Retries = None,
    timeout: flags.Timeout = None,
    dry_run: flags.DryRun = False,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Test whether an app's replies differ from those that your prompt gives.

    It sends only ordinary questions. A SPEC is local:HUB_ID_OR_FOLDER, openai:MODEL, openai:MODEL@BASE_URL,
    anthropic:MODEL, python:MODULE:FUNCTION, or the path of a target file.
    """
    execute("verify", locals() | {"var": flags.variables(var)})
