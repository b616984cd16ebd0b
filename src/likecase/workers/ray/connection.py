"""Join a Ray cluster, with Ray's own reporting and probing switched off."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

from likecase.errors import LikecaseError
from likecase.wording import needs_extra

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Whatever its name says, this stops Ray opening a socket toward 8.8.8.8 to learn this
    # machine's address. A driver takes its address from the node that it runs on.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
CONNECT_SECONDS = 10
VERSION = version("likecase")

_lock = Lock()
_users = 0
"""Of the connection, if likecase made it. Ray has one for the whole process."""


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield the module `ray`. A connection that the caller already has is used, and left open."""
    global _users
    for name, value in QUIET.items():  # Read as Ray loads.
        os.environ.setdefault(name, value)
    try:
        import ray
    except ModuleNotFoundError as error:
        raise LikecaseError(needs_extra("a Ray cluster", "ray")) from error
    with _lock:
        if is_ours := _users > 0 or not ray.is_initialized():
            if not _users:
                _join(ray, address)
            _users += 1
    try:
        yield ray
    finally:
        with _lock:
            _users -= is_ours
            if is_ours and not _users:
                ray.shutdown()


def live_nodes(ray: Any) -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]


def check_version(wanted: str) -> None:
    """Refuse, on a node, to work for another version of likecase."""
    if wanted != VERSION:
        raise LikecaseError(f"it has likecase {VERSION}, but is asked by {wanted}")


def _join(ray: Any, address: str) -> None:
    if address != "auto":
        _check_reachable(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:  # Its errors have no common base.
        ray.shutdown()
        raise LikecaseError(
            f"cannot join the Ray cluster at {address} (is this machine one of its nodes?): {error}"
        ) from error


def _check_reachable(address: str) -> None:
    """Fail at once, where Ray would try a wrong address for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("give its head node as HOST:PORT, or auto")
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise LikecaseError(f"cannot reach a Ray cluster at {address}: {error}") from error
