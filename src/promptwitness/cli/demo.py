from promptwitness.cli import flags
from promptwitness.cli.execute import execute


def demo(
    run: flags.Run = None,
    max_requests: flags.MaxRequests = None,
    concurrency: flags.Concurrency = None,
    dry_run: flags.DryRun = False,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Verify a sample prompt against two stand-in apps on a small local model. It needs no key."""
    execute("demo", locals())
