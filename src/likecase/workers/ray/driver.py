"""Read and encode on the nodes of a Ray cluster, while this process commits."""

import math
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, NamedTuple

from likecase.errors import LikecaseError
from likecase.features.image.encoder import Encoder
from likecase.workers.jobs import Job
from likecase.workers.local import TICK, Answers
from likecase.workers.ray.connection import connected
from likecase.workers.ray.ledger import ATTEMPTS, Ledger
from likecase.workers.ray.node import Node

MOST_CORES = 16
"""Of one worker. Its threads share one interpreter, so a larger node gets several."""
CALLS_AHEAD = 5
"""These keep a worker answering for a second, while the driver commits."""
SURVEY_SECONDS = 2.0


class Place(NamedTuple):
    """A share of a node that one worker fills."""

    node: str
    host: str
    slot: int
    cores: int
    gpus: int


@dataclass(eq=False)
class _Worker:
    actor: Any
    calls: deque[Any] = field(default_factory=deque)
    ready: bool = False
    """Until it has answered it gets no jobs: its cores may be taken, or its weights on the way."""


def run_on_ray(
    jobs: Iterator[Job], count: int, loader: Callable[[], Encoder], *, address: str
) -> Answers:
    with connected(address) as ray:
        crew = _Crew(ray, Ledger(jobs, count), count, loader)
        try:
            yield from crew.run()
        finally:
            crew.dismiss()


def places_on(nodes: list[dict[str, Any]]) -> Iterator[Place]:
    """Divide the live nodes among workers, one for each GPU where there are any."""
    for node in nodes:
        cores, gpus = (int(node["Resources"].get(name, 0)) for name in ("CPU", "GPU"))
        slots = min(gpus, cores) or math.ceil(cores / MOST_CORES)
        for slot in range(slots if node["Alive"] else 0):
            own = (cores + slot) // slots
            yield Place(node["NodeID"], node["NodeManagerAddress"], slot, own, min(gpus, 1))


class _Crew:
    """Keeps a worker in every place, as workers die and nodes come and go."""

    def __init__(self, ray: Any, ledger: Ledger, count: int, loader: Callable[[], Encoder]) -> None:
        self._ray = ray
        self._ledger = ledger
        self._count = count
        self._loader = ray.put(loader)
        self._actor_class = ray.remote(Node)
        self._workers: dict[Place, _Worker] = {}
        self._false_starts: Counter[Place] = Counter()

    def run(self) -> Answers:
        next_survey = 0.0
        while not self._ledger.finished:
            if time.monotonic() > next_survey or not self._workers:
                self._fill_places()
                next_survey = time.monotonic() + SURVEY_SECONDS
            self._call_ahead()
            oldest = {worker.calls[0]: place for place, worker in self._workers.items()}
            self._ray.wait(list(oldest), timeout=TICK)
            # All that are done, or under load the first few workers would have every turn.
            for call in self._ray.wait(list(oldest), num_returns=len(oldest), timeout=0)[0]:
                yield from self._collect(oldest[call])
            yield None

    def dismiss(self) -> None:
        for worker in self._workers.values():
            self._ray.kill(worker.actor)

    def _fill_places(self) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        for place in places_on(self._ray.nodes()):
            if place not in self._workers:
                placed = self._actor_class.options(
                    num_cpus=place.cores,
                    num_gpus=place.gpus,
                    scheduling_strategy=NodeAffinitySchedulingStrategy(place.node, soft=False),
                )
                told = {"count": self._count, "driver_version": version("likecase")}
                self._workers[place] = _Worker(
                    placed.remote(self._loader, cores=place.cores, **told)
                )
        if not self._workers:
            raise LikecaseError("the Ray cluster has no live node with a CPU to spare for workers")

    def _call_ahead(self) -> None:
        all_cores = sum(place.cores for place in self._workers)
        for place, worker in self._workers.items():
            while len(worker.calls) < (CALLS_AHEAD if worker.ready else 1):
                jobs = []
                if worker.ready:
                    share = place.cores / all_cores
                    jobs = self._ledger.hand_out(place, cores=place.cores, share=share)
                worker.calls.append(worker.actor.exchange.remote(jobs))

    def _collect(self, place: Place) -> Answers:
        worker, errors = self._workers[place], self._ray.exceptions
        try:
            messages = pickle.loads(self._ray.get(worker.calls.popleft()))
        except errors.RayTaskError as error:
            reason = error.cause if isinstance(error.cause, LikecaseError) else error
            raise LikecaseError(f"the node at {place.host} failed: {reason}") from error
        except errors.RayError as error:  # The worker or its node is gone, or out of memory.
            self._ray.kill(self._workers.pop(place).actor)
            self._false_starts[place] = 0 if worker.ready else self._false_starts[place] + 1
            if self._false_starts[place] == ATTEMPTS:
                raise LikecaseError(f"workers cannot start at {place.host}: {error}") from error
            yield from self._ledger.lose(place)
            return
        worker.ready = True
        for number, message in messages:
            if job := self._ledger.receive(place, number, message):
                yield job, message
