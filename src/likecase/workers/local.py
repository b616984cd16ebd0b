"""Decode in a few processes while every core encodes."""

import os
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import Empty, Full, Queue
from threading import Event, Lock

from threadpoolctl import threadpool_limits

from likecase.features.image.encoder import Encoder
from likecase.workers.jobs import DecodedImage, Job, Message
from likecase.workers.memory_budget import MemoryBudget
from likecase.workers.pool import Decoder

TICK = 0.2
Answers = Generator[tuple[Job, Message] | None, None, None]
"""Each job's messages in order, with images encoded; None now and then while there is none."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_locally(
    jobs: Iterator[Job],
    count: int,
    load_encoder: Callable[[], Encoder],
    *,
    cores: int | None = None,
) -> Answers:
    """`count` is how many jobs there are at most. Waiting for the next one stalls no answer."""
    cores = cores or usable_cores()
    decoders = [Decoder() for _ in range(min(max(cores // 2, 2), 8, count // 8 + 1))]
    # The bound is what keeps memory flat: decoders wait when the encoder falls behind.
    answers: Queue[tuple[Job, Message, Future[None] | None]] = Queue(8 * cores + 16)
    stopped, next_job, room = Event(), Lock(), MemoryBudget()

    def take() -> Job | None:
        with next_job:
            return None if stopped.is_set() else next(jobs, None)

    def feed(decoder: Decoder) -> None:
        while job := take():
            with room.for_job(job):
                for message in () if stopped.is_set() else decoder.read(job):
                    hand_on(job, message)

    def hand_on(job: Job, message: Message) -> None:
        encoded = None
        if isinstance(message, DecodedImage):
            room.note(message)
            encoded = pool.submit(encode, message)
        while not stopped.is_set():
            with suppress(Full):
                answers.put((job, message, encoded), timeout=TICK)
                break

    def encode(seen: DecodedImage) -> None:
        assert seen.picture is not None
        [seen.encoding], seen.picture = encoder.result().encode([seen.picture]), None

    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        feeders = ThreadPoolExecutor(len(decoders))
        stack.callback(feeders.shutdown, wait=False)  # One may wait for a job that never comes.
        pool = ThreadPoolExecutor(cores)
        stack.callback(pool.shutdown, cancel_futures=True)
        for decoder in decoders:
            stack.callback(decoder.close)
        stack.callback(stopped.set)
        encoder: Future[Encoder] = Future()
        stack.callback(encoder.cancel)
        feeding = [feeders.submit(feed, decoder) for decoder in decoders]
        # On this thread, while the decoders start, so that Ctrl-C can stop a download.
        encoder.set_result(load_encoder())
        while feeding or not answers.empty():
            for decoder in decoders:
                decoder.enforce_deadline()
            for ended in [feeder for feeder in feeding if feeder.done()]:
                feeding.remove(ended)
                ended.result()
            try:
                job, message, encoded = answers.get(timeout=TICK / 10)
            except Empty:
                yield None
                continue
            if encoded is not None:
                encoded.result()
            yield job, message
