"""Join a Ray cluster, with Ray's own reporting and probing switched off."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from likecase.errors import LikecaseError

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Whatever its name says, this stops Ray opening a socket toward 8.8.8.8 to learn this
    # machine's address. A driver takes its address from the node that it runs on.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield the module `ray`. A connection that the caller already has is used, and left open."""
    for name, value in QUIET.items():  # Read as Ray loads.
        os.environ.setdefault(name, value)
    try:
        import ray
    except ModuleNotFoundError as error:
        raise LikecaseError('adding on a cluster needs an extra: pip install ".[ray]"') from error
    if ray.is_initialized():
        yield ray
        return
    if address != "auto":
        _knock(address)
    try:
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:  # Its errors have no common base.
            raise LikecaseError(
                f"cannot join the Ray cluster at {address} (is this machine one of its nodes?): "
                f"{error}"
            ) from error
        yield ray
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Fail at once, where Ray would try a wrong address for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("give its head node as HOST:PORT, or auto")
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise LikecaseError(f"cannot reach a Ray cluster at {address}: {error}") from error
