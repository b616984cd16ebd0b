"""Read and encode in Ray tasks, for one archive. Ray places them, and runs lost ones again."""

import pickle
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import islice
from typing import Any

from likecase.errors import LikecaseError
from likecase.features.backbones import Device
from likecase.features.image.encoder import Encoder
from likecase.workers.jobs import Finished, Job, LeftOut
from likecase.workers.local import TICK, Answers, run_locally
from likecase.workers.pool import WorkerPool
from likecase.workers.ray.connection import VERSION, check_version, connected, live_nodes

TASK_CORES = 4
"""Without a GPU. A file is read by one task, and a node's odd cores are left idle."""
FILES_A_CORE, BYTES_A_CORE = 50, 32_000_000
"""A few seconds of work."""
ATTEMPTS = 4


def run_on_ray(
    jobs: Iterator[Job], count: int, loader: Callable[[], Encoder], *, address: str
) -> Answers:
    """Like `run_locally`. Few tasks run ahead of the commits, so memory stays flat."""
    with connected(address) as ray:
        cores, gpus = task_size([node["Resources"] for node in live_nodes(ray)])
        # Unless max_calls is 0, Ray starts a process for each task that has a GPU.
        task = ray.remote(num_cpus=cores, num_gpus=gpus, max_retries=ATTEMPTS - 1, max_calls=0)
        read, recipe = task(_read), ray.put(pickle.dumps(loader))
        ahead = 2 * max(int(ray.cluster_resources()["CPU"]) // cores, 1)
        batches = _batches(jobs, min(FILES_A_CORE * cores, count // ahead + 1), cores)
        running: dict[Any, list[Job]] = {}
        try:
            while True:
                for batch in islice(batches, ahead - len(running)):
                    bare = [replace(job, rows=()) for job in batch]
                    running[read.remote(bare, recipe, cores, gpus, VERSION)] = batch
                if not running:
                    return
                for done in ray.wait(list(running), timeout=TICK)[0]:
                    yield from _answers(ray, done, running.pop(done))
                yield None
        finally:
            for call in running:
                ray.cancel(call, force=True)


def task_size(nodes: list[dict[str, float]]) -> tuple[int, int]:
    """Return the cores and the GPUs of one task, given each node's resources."""
    usable = [(int(node["CPU"]), int(node.get("GPU", 0))) for node in nodes if node.get("CPU")]
    if not usable:
        raise LikecaseError("the Ray cluster has no live node with a CPU to spare")
    if shares := [max(cores // gpus, 1) for cores, gpus in usable if gpus]:
        return min(shares), 1
    return min(TASK_CORES, *(cores for cores, _ in usable)), 0


def _batches(jobs: Iterator[Job], files: int, cores: int) -> Iterator[list[Job]]:
    batch, size = [], 0
    for job in jobs:
        batch.append(job)
        if len(batch) == files or (size := size + job.size) >= BYTES_A_CORE * cores:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _answers(ray: Any, call: Any, batch: list[Job]) -> Answers:
    try:
        messages = pickle.loads(ray.get(call))
    except ray.exceptions.RayTaskError as error:
        reason = error.cause if isinstance(error.cause, LikecaseError) else error
        raise LikecaseError(f"a node of the cluster failed: {reason}") from error
    except ray.exceptions.RayError:
        lost = LeftOut("unavailable", "", f"{ATTEMPTS} workers died reading it"), Finished()
        messages = [(index, message) for index in range(len(batch)) for message in lost]
    for index, message in messages:
        yield batch[index], message


def _read(jobs: list[Job], recipe: bytes, cores: int, gpus: int, version: str) -> bytes:
    """Run jobs on a node. The result is pickled, to keep its arrays out of Ray's object store."""
    check_version(version)
    numbers = {job: number for number, job in enumerate(jobs)}
    load = partial(_encoder, recipe)
    device: Device = "cuda" if gpus else "cpu"
    answers = run_locally(_decoders(), iter(jobs), len(jobs), load, cores=cores, device=device)
    return pickle.dumps([(numbers[job], message) for job, message in filter(None, answers)])


_decoders = cache(WorkerPool)


@lru_cache(1)
def _encoder(recipe: bytes) -> Encoder:
    """Load an encoder once. Ray gives a process one task after another."""
    encoder: Encoder = pickle.loads(recipe)()
    return encoder
