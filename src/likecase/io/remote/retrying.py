"""Ask again, at growing intervals, while a server is down."""

import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from likecase.errors import QueryError, UnavailableError

FIRST_PAUSE = 0.25
LONGEST_PAUSE = 30.0

T = TypeVar("T")


class UnreachableError(UnavailableError):
    """A server gave no answer, so its other files will fare no better."""


def retry_seconds() -> float:
    """Return how long a server may stay down before `add` gives up on it."""
    given = os.environ.get("LIKECASE_RETRY_SECONDS") or "30"
    with suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return float(given)
    raise QueryError(f"LIKECASE_RETRY_SECONDS must be a number of seconds, not {given}")


def with_retries(ask: Callable[[], T]) -> T:
    """Call `ask` until the server answers, for up to `retry_seconds`."""
    deadline, pause = time.monotonic() + retry_seconds(), FIRST_PAUSE
    while True:
        try:
            return ask()
        except UnreachableError:
            if (left := deadline - time.monotonic()) <= 0:
                raise
        time.sleep(min(pause, left))
        pause = min(2 * pause, LONGEST_PAUSE)
