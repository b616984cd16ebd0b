"""A real Ray cluster of several nodes on this machine, which keeps to loopback."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub.constants import HF_HUB_CACHE
from platformdirs import user_cache_path

from likecase.workers.ray.connection import QUIET

STARTED = "started"


@dataclass(frozen=True)
class Cluster:
    address: str
    environment: dict[str, str]
    """What a driver needs in order to join."""
    raylets: list[int]
    """The id of the process that runs each node's workers."""
    pid: int
    """Of the process from which all others descend."""


@contextmanager
def loopback_cluster(cores: Sequence[int]) -> Iterator[Cluster]:
    """Start a node with each number of cores. The first is the head."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Unless it finds this file in its home, a head node asks cloud metadata services.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = QUIET | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "LIKECASE_CACHE": os.environ.get("LIKECASE_CACHE") or str(user_cache_path("likecase")),
            "RAY_USAGE_STATS_REPORT_URL": "",  # Or it reports that reporting is off.
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
        }
        with subprocess.Popen(
            [sys.executable, "-P", __file__, *map(str, cores)],
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as keeper:
            assert keeper.stdout is not None
            announced = next((line for line in keeper.stdout if line.startswith(STARTED)), None)
            if announced is None:
                raise RuntimeError("the Ray cluster did not start")
            _, address, *raylets = announced.split()
            try:
                yield Cluster(address, environment, list(map(int, raylets)), keeper.pid)
            finally:
                keeper.communicate()


def _keep_running(cores: Sequence[int]) -> None:
    """Hold the nodes until standard input closes, as it does however the parent ends."""
    from ray import cluster_utils

    cluster = cluster_utils.Cluster()
    options = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "no_monitor": True}
    nodes = [cluster.add_node(num_cpus=count, **options) for count in cores]
    raylets = [node.all_processes["raylet"][0].process.pid for node in nodes]
    print(STARTED, cluster.address, *raylets, flush=True)
    sys.stdin.read()
    cluster.shutdown()


if __name__ == "__main__":
    _keep_running([int(count) for count in sys.argv[1:]])
