"""A member that is a shard. Ray puts its actor on the node that has its disk, and restarts it."""

from concurrent.futures import Future
from typing import Any

from likecase.errors import ArchiveError, LikecaseError
from likecase.federation.manifest import LABEL, ShardLocation
from likecase.federation.members import AT_ONCE
from likecase.federation.shard import ShardActor
from likecase.workers.ray.connection import VERSION, live_nodes


def disks(ray: Any) -> dict[str, int]:
    """Return the label of each live node that may hold shards, and its number of cores."""
    found: dict[str, int] = {}
    for node in live_nodes(ray):
        if (disk := node["Labels"].get(LABEL)) in found:
            raise ArchiveError(f"two nodes have the label {LABEL}={disk}; give each its own")
        if disk is not None:
            found[disk] = max(int(node["Resources"].get("CPU", 0)), 1)
    return found


class ShardMember:
    """The handle of one shard's Ray actor."""

    def __init__(self, ray: Any, name: str, place: ShardLocation) -> None:
        self.name, self.place, self.ray = name, place, ray
        self._has_answered = False
        # It reserves no CPU, so that one program can search while another adds.
        self._actor = ray.remote(
            num_cpus=0,
            label_selector={LABEL: place.disk},
            max_restarts=-1,
            max_concurrency=AT_ONCE,
        )(ShardActor).remote(place.folder, VERSION)

    def ask(self, operation: str, *arguments: object) -> Future[Any]:
        # Until its actor has started, Ray would keep a call waiting for the node.
        if not self._has_answered and self.place.disk not in disks(self.ray):
            failed: Future[Any] = Future()
            failed.set_exception(self._down())
            return failed
        return self._future(self._actor.call.remote(operation, *arguments))

    def order(self, operation: str, *arguments: object) -> Future[Any]:
        """Like `ask`, but Ray calls again if the actor dies, once its node is back.

        It does so until it is cancelled: a number of tries would run out while the node is away.
        """
        call = self._actor.call.options(max_task_retries=-1)
        return self._future(call.remote(operation, *arguments))

    def close(self) -> None:
        self.ray.kill(self._actor)

    def _future(self, call: Any) -> Future[Any]:
        """Return a call's result, or its failure as one of likecase's own errors."""
        future: Future[Any] = Future()

        def finish(done: Future[Any]) -> None:
            error = done.exception()
            ran = error is None or isinstance(error, self.ray.exceptions.RayTaskError)
            self._has_answered |= ran
            if not future.set_running_or_notify_cancel():
                return
            if error is None:
                future.set_result(done.result())
            elif isinstance(cause := getattr(error, "cause", None), LikecaseError):
                future.set_exception(cause)
            else:
                future.set_exception(ArchiveError(f"it failed: {cause!r}") if ran else self._down())

        future.add_done_callback(lambda own: own.cancelled() and self.ray.cancel(call))
        call.future().add_done_callback(finish)
        return future

    def _down(self) -> ArchiveError:
        return ArchiveError(f"its node, {LABEL}={self.place.disk}, is down or restarting")
