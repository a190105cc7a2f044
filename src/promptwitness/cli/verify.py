from pathlib import Path
from typing import Annotated

from promptwitness.cli import flags
from promptwitness.cli.execute import execute
from promptwitness.cli.flags import option

PROBES, COUNTS, MORE = "Probes", "How many replies", "Beyond a difference"


def verify(
    target: Annotated[str | None, option(None, "SPEC", "The app under test.")] = None,
    reference: Annotated[
        list[str] | None,
        option(
            None, "SPEC", "The model that runs your prompt, or an app known to. Repeat it if unsure which."
        ),
    ] = None,
    approved: Annotated[
        Path | None, option(None, "DIR", "In place of a reference: a run of approve.")
    ] = None,
    prompt: Annotated[
        Path | None, option(None, "FILE", "Your system prompt. It never goes to the target.")
    ] = None,
    target_prompt: flags.TargetPrompt = None,
    var: flags.Var = None,
    max_tokens: flags.MaxTokens = None,
    temperature: flags.Temperature = None,
    top_p: flags.TopP = None,
    probes: flags.Probes = None,
    probe_column: flags.ProbeColumn = None,
    write_probes: Annotated[int | None, option(PROBES, "N", "Have the helper write so many more.")] = None,
    choose_probes: Annotated[
        int | None,
        option(PROBES, "N", "Keep those that edits change most. Default: 8 of the built-in; 0 all."),
    ] = None,
    helper_model: Annotated[
        str | None, option(PROBES, "SPEC", "Writes probes and decoys. Default: the reference.")
    ] = None,
    max_replies: Annotated[
        int | None,
        option(
            COUNTS, "N", "The most from the target; it stops early on a difference. Default: 128 or more."
        ),
    ] = None,
    samples: Annotated[
        int | None, option(COUNTS, "K", "A fixed count instead: replies to each probe.")
    ] = None,
    reference_samples: Annotated[
        int | None,
        option(COUNTS, "K", "The reference's, to each probe. Default: --samples, or several times more."),
    ] = None,
    decoys: Annotated[
        int | None, option(MORE, "N", "Test for match against so many rewrites; 19 or more.")
    ] = None,
    decoy_level: Annotated[
        int | None, option(MORE, "N", "How freely they are reworded: 1 to 3. Default: 2.")
    ] = None,
    rehearsals: Annotated[
        int | None, option(MORE, "N", "Edits of each size that a no-difference is tried on. Default: 3.")
    ] = None,
    plan: Annotated[
        str | None,
        option(MORE, "EDIT", "Only find the requests needed for: typo, word, sentence or level-1 to 5."),
    ] = None,
    evidence: Annotated[
        str | None,
        option(flags.TEST, "KIND", "logprobs, greedy, gradients or text. Default: the best available."),
    ] = None,
    tolerance: Annotated[
        float | None,
        option(
            flags.TEST, "NATS", "The gap in log-probabilities put down to rounding. Default: 0.07 or more."
        ),
    ] = None,
    method: flags.Method = None,
    encoder: flags.Encoder = None,
    alpha: flags.Alpha = None,
    fail_if_different: flags.FailIfDifferent = False,
    map: flags.Map = None,
    reuse: Annotated[
        Path | None, option(flags.RUN, "DIR", "An earlier run, whose reference work is copied.")
    ] = None,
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
    """Test whether an app's replies differ from those that your prompt gives.

    It sends only ordinary questions. A SPEC is local:HUB_ID_OR_FOLDER, openai:MODEL, openai:MODEL@BASE_URL,
    anthropic:MODEL, python:MODULE:FUNCTION, or the path of a target file.
    """
    execute("verify", locals() | {"var": flags.variables(var)})
