"""Decode in a few processes while every core encodes."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from queue import Empty, Full, Queue
from threading import Event, Lock

from threadpoolctl import threadpool_limits

from likecase.errors import DecoderError
from likecase.features.image.encoder import Encoder
from likecase.features.lesion.areas import with_places
from likecase.features.lesion.spots import Spots
from likecase.workers.jobs import DecodedImage, Finished, Job, LeftOut, Message
from likecase.workers.memory_budget import MemoryBudget
from likecase.workers.pool import Worker, WorkerPool, patience_for, usable_cores
from likecase.workers.reading import read_job

TICK = 0.2
Answers = Generator[tuple[Job, Message] | None, None, None]
"""Each job's messages in order, with images encoded; None now and then while there is none."""


def run_locally(
    workers: WorkerPool,
    jobs: Iterator[Job],
    count: int,
    load_encoder: Callable[[], Encoder],
    *,
    cores: int | None = None,
) -> Answers:
    """Read and encode at most `count` jobs. Waiting for the next one stalls no answer."""
    cores = cores or usable_cores()
    readers = min(max(cores // 2, 2), 8, count // 8 + 1)
    # The bound is what keeps memory flat: decoders wait when the encoder falls behind.
    answers: Queue[tuple[Job, Message, Future[None] | None]] = Queue(8 * cores + 16)
    stopped, next_job, memory = Event(), Lock(), MemoryBudget()

    def take() -> Job | None:
        with next_job:
            return None if stopped.is_set() else next(jobs, None)

    def feed(decoder: Worker) -> None:
        while job := take():
            with memory.for_job(job):
                for message in () if stopped.is_set() else _read(decoder, job):
                    hand_on(job, message)

    def hand_on(job: Job, message: Message) -> None:
        encoded = None
        if isinstance(message, DecodedImage):
            memory.note(message)
            encoded = pool.submit(encode, message)
        while not stopped.is_set():
            with suppress(Full):
                answers.put((job, message, encoded), timeout=TICK)
                break

    def encode(seen: DecodedImage) -> None:
        assert seen.picture is not None
        spots = Spots.unpack(seen.spots)
        seen.encoding = with_places(encoder.result(), seen.picture, spots, alone=seen.alone)
        seen.picture, seen.spots = None, b""

    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        feeders = ThreadPoolExecutor(readers)
        stack.callback(feeders.shutdown, wait=False)  # One may wait for a job that never comes.
        pool = ThreadPoolExecutor(cores)
        stack.callback(pool.shutdown, cancel_futures=True)
        decoders = [stack.enter_context(workers.worker()) for _ in range(readers)]
        stack.callback(stopped.set)
        encoder: Future[Encoder] = Future()
        stack.callback(encoder.cancel)
        feeding = [feeders.submit(feed, decoder) for decoder in decoders]
        # On this thread, while the decoders start, so that Ctrl-C can stop a download.
        encoder.set_result(load_encoder())
        while feeding or not answers.empty():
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


def _read(decoder: Worker, job: Job) -> Iterator[Message]:
    try:
        yield from decoder.run(
            read_job,
            replace(job, rows=()),
            about=job.location,
            patience=patience_for(job.location, job.size),
        )
    except DecoderError as error:
        yield LeftOut("unavailable", "", error.reason)
        yield Finished()
