"""Put each request into the access log, before its answer leaves."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

import anyio
from starlette.datastructures import Headers
from starlette.requests import Request

from likecase.errors import ArchiveError
from likecase.store.access_log import AccessLog, Action, Activity, Event

log = logging.getLogger(__name__)


@dataclass
class _Batch:
    events: list[tuple[Event, set[int]]] = field(default_factory=list)
    written: bool = False


class AccessRecorder:
    """Writes to the access log. Entries that arrive during one write share the next."""

    def __init__(self, access_log: AccessLog) -> None:
        self._log, self._batch = access_log, _Batch()
        self._turn = anyio.Lock(fast_acquire=True)
        # A thread apart from the routes', which may all be waiting for a write to the catalog.
        self._thread = anyio.CapacityLimiter(1)
        self.failing = False
        """Whether the last write failed."""

    async def works(self) -> bool:
        """Tell whether the log can be written. After a failure, try an entry that marks the gap."""
        return not self.failing or await self.record(Event(None, None, "fail", "write log"), set())

    async def record(self, event: Event, images: set[int]) -> bool:
        """Return whether the entry is in the log."""
        batch = self._batch
        batch.events.append((event, images))
        async with self._turn:
            if batch is self._batch:
                self._batch = _Batch()
                try:
                    await anyio.to_thread.run_sync(
                        self._log.record_all, batch.events, limiter=self._thread
                    )
                    batch.written = True
                except ArchiveError as error:
                    if not self.failing:
                        log.error("error: %s", error)
                self.failing = not batch.written
        return batch.written


def event_of(request: Request, status: int, headers: Headers, activity: Activity) -> Event | None:
    """Return the entry for a request, if it needs one. It never quotes the request."""
    with suppress(KeyError, ValueError):
        activity.images.add(int(request.path_params["image"]))
    if (action := _action(request, status, headers, activity)) is None:
        return None
    name = route_name(request).replace("_", " ")
    detail = activity.detail if status < 400 else f"{status} {HTTPStatus(status).phrase.lower()}"
    return Event(request.state.name, activity.address, action, name, detail)


def route_name(request: Request) -> str:
    """Return one of a fixed set of names. A path could hold anything."""
    if name := getattr(request.scope.get("route"), "name", None):
        return str(name)
    path = request.scope["path"]
    return "page" if path == "/" or path.startswith("/static/") else "request"


def _action(request: Request, status: int, headers: Headers, activity: Activity) -> Action | None:
    if status >= 400:
        return "refuse" if status < 500 else "fail"
    if activity.logged:
        return None
    if "content-disposition" in headers:
        return "export"
    if status == 303 and "set-cookie" in headers:
        return "sign-in"
    if request.method == "POST" and "searching" in getattr(request.scope.get("route"), "tags", ()):
        return "search"
    if request.method != "GET" and getattr(request.state, "needs", "reader") != "reader":
        return "change"
    return "view" if activity.images else None
