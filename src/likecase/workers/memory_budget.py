"""Let decoders work side by side only as far as memory allows."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

from likecase.io.mapping import LARGE
from likecase.workers.jobs import DecodedImage, Job

BUDGET = 600 * 2**20
BYTES_A_PIXEL = 12
TIMES_ITS_SIZE = 4


class MemoryBudget:
    """Makes decoders wait while others have taken the budget.

    A compressed file does not tell how much it needs, so that is estimated from the latest images.
    """

    def __init__(self) -> None:
        self._changed = Condition()
        self._taken = 0
        self._usual = BUDGET // 2
        """What the latest images took. Until there has been one, two decoders work."""

    @contextmanager
    def for_job(self, job: Job) -> Iterator[None]:
        def need() -> int:
            return min(max(TIMES_ITS_SIZE * min(job.size, LARGE), self._usual), BUDGET)

        with self._changed:
            self._changed.wait_for(lambda: self._taken + need() <= BUDGET)
            self._taken += (taken := need())
        try:
            yield
        finally:
            with self._changed:
                self._taken -= taken
                self._changed.notify_all()

    def note(self, seen: DecodedImage) -> None:
        rows, columns = seen.extract.shape
        with self._changed:
            self._usual = max(BYTES_A_PIXEL * rows * columns, self._usual * 3 // 4)
