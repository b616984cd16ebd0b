"""Let quick calls take turns, and slow ones run side by side."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from starlette.concurrency import run_in_threadpool

TURN_SECONDS = 0.02

T = TypeVar("T")


class Turns:
    """Run quick calls one at a time. In parallel they lose more to the GIL than they gain."""

    def __init__(self) -> None:
        self._gate = asyncio.Lock()

    async def run(self, work: Callable[[], T]) -> T:
        """Run `work` on a thread. The next call waits for it, but for TURN_SECONDS at most."""
        async with self._gate:
            running = asyncio.ensure_future(run_in_threadpool(work))
            await asyncio.wait([running], timeout=TURN_SECONDS)
        return await running
