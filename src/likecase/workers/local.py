"""Decode files in worker processes and encode their images, on this machine."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from queue import Empty, Full, Queue
from threading import Event, Lock

from threadpoolctl import threadpool_limits

from likecase.errors import DecoderError
from likecase.features.backbones import Device
from likecase.features.image.encoder import Encoder
from likecase.features.lesion.areas import Shown
from likecase.records import Encoding
from likecase.workers.encoders import Submit, chosen_device, in_processes, on_threads
from likecase.workers.jobs import DecodedImage, Finished, Job, LeftOut, Message
from likecase.workers.memory_budget import MemoryBudget
from likecase.workers.pool import Worker, WorkerPool, patience_for, usable_cores
from likecase.workers.reading import read_job

TICK = 0.2
CORES_A_GPU_PROCESS = 4
MOST_THREADS = 6
WORTH_PROCESSES = 300
"""Files. For fewer, starting the processes takes longer than they save."""
Answers = Generator[tuple[Job, Message] | None, None, None]
"""Each job's messages in order, with images encoded; None now and then while there is none."""


def run_locally(
    workers: WorkerPool,
    jobs: Iterator[Job],
    count: int,
    load_encoder: Callable[[], Encoder],
    *,
    cores: int | None = None,
    device: Device | None = None,
) -> Answers:
    """Read and encode up to `count` jobs, and yield the messages as they come."""
    cores, device = cores or usable_cores(), device or chosen_device()
    on_gpu = device == "cuda"
    encoders = max(cores // CORES_A_GPU_PROCESS, 1) if on_gpu else cores
    readers = decoders_for(count, cores - encoders if on_gpu else min(cores // 2, 8))
    # The bound is what keeps memory flat: decoders wait when the encoder falls behind.
    room = (64 if on_gpu else 8) * cores + 16
    answers: Queue[tuple[Job, Message, Future[Encoding] | None]] = Queue(room)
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
            assert message.picture is not None
            memory.note(message)
            encoded = submit.result()(Shown(message.picture, message.spots, message.alone))
            message.picture, message.spots = None, b""
        while not stopped.is_set():
            with suppress(Full):
                answers.put((job, message, encoded), timeout=TICK)
                break

    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        feeders = ThreadPoolExecutor(readers)
        stack.callback(feeders.shutdown, wait=False)  # One may wait for a job that never comes.
        decoders = [stack.enter_context(workers.worker()) for _ in range(readers)]
        submit: Future[Submit] = Future()
        stack.callback(submit.cancel)
        stack.callback(stopped.set)
        feeding = [feeders.submit(feed, decoder) for decoder in decoders]
        # On this thread, while the decoders start, so that Ctrl-C can stop a download.
        encoder = load_encoder()
        # A custom model may take gigabytes, which threads share.
        if on_gpu or (cores > MOST_THREADS and count > WORTH_PROCESSES and encoder.finer):
            encoding = in_processes(workers, encoder, encoders, device)
        else:
            encoding = on_threads(encoder, cores)
        submit.set_result(stack.enter_context(encoding))
        stack.callback(stopped.set)
        while feeding or not answers.empty():
            for ended in [feeder for feeder in feeding if feeder.done()]:
                feeding.remove(ended)
                ended.result()
            try:
                job, message, encoded = answers.get(timeout=TICK / 10)
            except Empty:
                yield None
                continue
            if encoded is not None and isinstance(message, DecodedImage):
                message.encoding = encoded.result()
            yield job, message


def decoders_for(files: int, cores: int) -> int:
    """Return how many processes should decode.

    Two at least, so that one slow file stalls nothing; but a few files do not repay a second start.
    """
    return min(max(cores, 2), files // 8 + 1)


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
