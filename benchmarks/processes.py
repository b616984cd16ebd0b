"""Run whole commands from a cold process, and measure them."""

import argparse
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

LIKECASE = [sys.executable, "-m", "likecase"]


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The most that the process and its children held at once."""


def add_peer_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--peer-python", default=sys.executable, help="a Python with the `peer` dependency group"
    )


def peer(python: str, script: str = "peer.py") -> list[str]:
    # -P, or the other benchmarks beside the script would hide libraries of the same name.
    return [python, "-P", str(Path(__file__).with_name(script))]


def run(*command: object, watch_memory: bool = False, fine: Collection[int] = (0,)) -> Cost:
    started, most = time.perf_counter(), 0
    process = psutil.Popen([str(part) for part in command], stdout=subprocess.DEVNULL)
    while watch_memory and process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            most = max(most, sum(each.memory_info().rss for each in family))
        time.sleep(0.2)
    process.communicate()
    if process.returncode not in fine:
        raise SystemExit(f"{command} exited with {process.returncode}")
    return Cost(time.perf_counter() - started, most / 1e6)
