"""A real Ray cluster of two one-core nodes, on loopback, for as long as its standard input stays open."""

import contextlib
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # This keeps Ray on loopback.
    "RAY_worker_niceness": "0",
    # Without a token of its own, Ray would write one into the home folder.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(16),
}


@contextlib.contextmanager
def cluster() -> Iterator[str]:
    """Its address."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, Path(__file__)], env=os.environ | ENVIRONMENT, **pipes) as child:
        yield next(line.split()[1] for line in child.stdout if line.startswith("address "))
        child.communicate()


def main() -> None:
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Even with usage statistics off, the head's API server asks the clouds' metadata addresses where it is.
    Node.start_api_server = lambda *_, **__: None
    nodes = Cluster()
    try:
        for _ in range(2):
            nodes.add_node(num_cpus=1, num_gpus=0, object_store_memory=100 * 2**20, include_dashboard=False)
        print("address", nodes.address, flush=True)
        sys.stdin.read()
    finally:
        nodes.shutdown()


if __name__ == "__main__":
    main()
