"""Move a network to the GPU once there is enough work, if it agrees with the CPU there."""

import logging
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Lock
from typing import Generic, TypeVar

import numpy as np

from likecase.arrays import Floats

TRIAL = 8
"""So many inputs go to the CPU first: a lone query starts no GPU, and they are its test."""
LARGEST_BATCH = 64

Input = TypeVar("Input")
Outputs = list[Floats]
RunOne = Callable[[Input], Outputs]
RunBatch = Callable[[Sequence[Input]], list[Outputs]]

log = logging.getLogger(__name__)


class Accelerated(Generic[Input]):
    """Runs one input a call, from any number of threads."""

    def __init__(
        self,
        on_cpu: RunOne[Input],
        start_gpu: Callable[[], RunBatch[Input] | None],
        *,
        tolerance: float,
    ) -> None:
        """`start_gpu` returns None where there is none. `tolerance` bounds `relative_error`."""
        self._on_cpu = on_cpu
        self._start_gpu = start_gpu
        self._tolerance = tolerance
        self._on_gpu: RunBatch[Input] | None = None
        self._trial: list[tuple[Input, Outputs]] | None = []
        self._waiting: deque[tuple[Input, Future[Outputs | None]]] = deque()
        self._lock = Lock()

    def __call__(self, given: Input) -> Outputs:
        if self._on_gpu is not None:
            outputs = self._in_a_batch(given)
            # Half precision can overflow on one picture after passing on many.
            if outputs is not None and all(np.isfinite(each).all() for each in outputs):
                return outputs
        outputs = self._on_cpu(given)
        if self._trial is not None:
            self._count_toward_trial(given, outputs)
        return outputs

    def _in_a_batch(self, given: Input) -> Outputs | None:
        """Whoever gets the GPU next also runs all that queued up while it was busy."""
        answer: Future[Outputs | None] = Future()
        self._waiting.append((given, answer))
        with self._lock:
            while not answer.done():
                count = min(len(self._waiting), LARGEST_BATCH)
                inputs, answers = zip(*[self._waiting.popleft() for _ in range(count)], strict=True)
                for each, outputs in zip(answers, self._run(inputs), strict=True):
                    each.set_result(outputs)
        return answer.result()

    def _run(self, inputs: Sequence[Input]) -> Sequence[Outputs | None]:
        try:
            if self._on_gpu is not None:
                return self._on_gpu(inputs)
        except Exception as error:  # Out of memory, most likely; each runtime has its own class.
            self._give_up(str(error))
        return [None] * len(inputs)

    def _count_toward_trial(self, given: Input, outputs: Outputs) -> None:
        with self._lock:
            if self._trial is None:
                return
            self._trial.append((given, outputs))
            if len(self._trial) == TRIAL:
                try:
                    self._try_gpu(*zip(*self._trial, strict=True))
                except Exception as error:
                    self._give_up(str(error))
                self._trial = None

    def _try_gpu(self, inputs: Sequence[Input], expected: Sequence[Outputs]) -> None:
        if (on_gpu := self._start_gpu()) is None:
            return
        error = np.max(list(map(relative_error, on_gpu(inputs), expected)))
        if error <= self._tolerance:
            self._on_gpu = on_gpu
        else:
            self._give_up(f"its results are {error:.0%} off the CPU's")

    def _give_up(self, reason: str) -> None:
        self._on_gpu = None
        log.warning("encoding on the CPU, since the GPU failed: %s", reason)


def relative_error(outputs: Outputs, expected: Outputs) -> float:
    """Return the largest length of a difference, as a share of the expected array's length."""
    pairs = zip(outputs, expected, strict=True)
    return float(np.max([np.linalg.norm(a - b) / (np.linalg.norm(b) + 1e-12) for a, b in pairs]))
