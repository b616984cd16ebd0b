"""Encode pictures side by side: on threads, or in processes that may share a GPU.

What comes before and after the network holds the interpreter's lock for some 2 ms an image. So
threads serve a few cores, but many cores and a GPU need processes.
"""

import os
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from threading import Thread

from likecase.errors import DecoderError, EncoderError, LikecaseError
from likecase.features.backbones import Device
from likecase.features.image.encoder import Encoder
from likecase.features.lesion.areas import Shown, with_places
from likecase.records import Encoding
from likecase.wording import needs_extra
from likecase.workers.pool import Worker, WorkerPool

BATCH = {"cpu": 1, "cuda": 64}
PATIENCE = 600.0
"""Seconds for a batch. The first also loads the model."""

Submit = Callable[[Shown], Future[Encoding]]
_Waiting = SimpleQueue[tuple[Shown, Future[Encoding]] | None]


def chosen_device() -> Device:
    """Return the device that LIKECASE_DEVICE names, by default the CPU."""
    match os.environ.get("LIKECASE_DEVICE", "").strip().lower():
        case "" | "cpu":
            return "cpu"
        case "cuda":
            return "cuda"
        case other:
            raise LikecaseError(f"LIKECASE_DEVICE must be cpu or cuda, but is {other!r}")


@contextmanager
def on_threads(encoder: Encoder, count: int) -> Iterator[Submit]:
    """Start encoding threads, and yield a function that queues a picture for them."""
    pool = ThreadPoolExecutor(count)
    try:
        yield lambda shown: pool.submit(lambda: with_places(encoder, [shown])[0])
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def in_processes(
    workers: WorkerPool, encoder: Encoder, count: int, device: Device
) -> Iterator[Submit]:
    """Like `on_threads`. The pictures that queue up while a GPU is busy are its next batch."""
    recipe, waiting = pickle.dumps(encoder.on_device), _Waiting()

    def submit(shown: Shown) -> Future[Encoding]:
        waiting.put((shown, future := Future[Encoding]()))
        return future

    with ExitStack() as stack:
        stack.callback(waiting.put, None)
        for _ in range(count):
            worker = stack.enter_context(workers.worker(purpose=device))
            Thread(target=_serve, args=(worker, recipe, device, waiting), daemon=True).start()
        yield submit


def _serve(worker: Worker, recipe: bytes, device: Device, waiting: _Waiting) -> None:
    while batch := _next_batch(waiting, BATCH[device]):
        shown, futures = zip(*batch, strict=True)
        try:
            [encodings] = worker.run(_encode, recipe, device, shown, about="", patience=PATIENCE)
        except Exception as error:  # It ends the add, in the thread that waits for these.
            reason = "its process crashed or hung" if isinstance(error, DecoderError) else error
            failure = EncoderError(f"encoding on the device {device} failed: {reason}")
            for future in futures:
                future.set_exception(failure)
        else:
            for future, encoding in zip(futures, encodings, strict=True):
                future.set_result(encoding)
    waiting.put(None)


def _next_batch(waiting: _Waiting, most: int) -> list[tuple[Shown, Future[Encoding]]]:
    """Wait for a picture, and take those behind it. Return none once the run has ended."""
    batch = [waiting.get()]
    with suppress(Empty):
        while len(batch) < most and batch[-1]:
            batch.append(waiting.get_nowait())
    return [each for each in batch if each] if batch[-1] else []


def _encode(recipe: bytes, device: Device, shown: list[Shown]) -> Iterator[list[Encoding]]:
    try:
        yield with_places(_encoder(recipe, device), shown)
    except ModuleNotFoundError as error:
        raise EncoderError(needs_extra(f"{error.name} is missing, so a GPU", "gpu")) from None
    except RuntimeError as error:  # Such as lack of memory. Its own class would import PyTorch.
        raise EncoderError(str(error)) from None


@lru_cache(1)
def _encoder(recipe: bytes, device: Device) -> Encoder:
    encoder: Encoder = pickle.loads(recipe)(device)
    return encoder
