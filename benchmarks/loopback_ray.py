"""A real Ray cluster of several nodes on this machine, which keeps to loopback."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from huggingface_hub.constants import HF_HUB_CACHE
from platformdirs import user_cache_path

from likecase.federation.manifest import LABEL
from likecase.workers.ray.connection import QUIET

STARTED = "started"


@dataclass
class Cluster:
    environment: dict[str, str]
    """What a driver needs in order to join."""
    keeper: subprocess.Popen[str]
    """The process from which all others descend."""
    raylets: dict[str, int] = field(default_factory=dict)
    """By its disk's label, the id of the process that runs each node's workers."""
    address: str = ""

    def start(self, disk: str, cores: int) -> None:
        """Start a node that offers a disk for shards. The first is the head."""
        assert self.keeper.stdin is not None
        assert self.keeper.stdout is not None
        print(disk, cores, file=self.keeper.stdin, flush=True)
        announced = next((line for line in self.keeper.stdout if line.startswith(STARTED)), None)
        if announced is None:
            raise RuntimeError("a node of the Ray cluster did not start")
        _, self.address, raylet = announced.split()
        self.raylets[disk] = int(raylet)

    def kill(self, disk: str) -> None:
        """End a node with its workers, as a crash would."""
        raylet = psutil.Process(self.raylets.pop(disk))
        for process in [raylet, *raylet.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@contextmanager
def loopback_cluster(cores: Mapping[str, int]) -> Iterator[Cluster]:
    """Start a node for each disk's label, with its number of cores."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Unless it finds this file in its home, a head node asks cloud metadata services.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = QUIET | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "HF_HUB_CACHE": HF_HUB_CACHE,
            "LIKECASE_CACHE": os.environ.get("LIKECASE_CACHE") or str(user_cache_path("likecase")),
            "RAY_USAGE_STATS_REPORT_URL": "",  # Or it reports that reporting is off.
            # A dead node is noticed in seconds.
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "500",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
        }
        with subprocess.Popen(
            [sys.executable, "-P", __file__],
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as keeper:
            try:
                cluster = Cluster(environment, keeper)
                for disk, count in cores.items():
                    cluster.start(disk, count)
                yield cluster
            finally:
                keeper.communicate()


def _keep_running() -> None:
    """Start a node for each line, until standard input closes, however the parent ends."""
    from ray import cluster_utils

    cluster = cluster_utils.Cluster()
    options = {"node_ip_address": "127.0.0.1", "include_dashboard": False, "no_monitor": True}
    for disk, cores in map(str.split, sys.stdin):
        node = cluster.add_node(num_cpus=int(cores), labels={LABEL: disk}, **options)
        print(STARTED, cluster.address, node.all_processes["raylet"][0].process.pid, flush=True)
    cluster.shutdown()


if __name__ == "__main__":
    _keep_running()
