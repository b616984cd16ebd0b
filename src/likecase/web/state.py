"""What the routes share: the archive, and the little that a server holds beside it."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, HTTPException, Request

from likecase.archive import Archive
from likecase.errors import QueryError
from likecase.federation.federation import federation_of
from likecase.records import Region
from likecase.regions.edit import successor
from likecase.web.indexing import Indexer
from likecase.web.jobs import Jobs
from likecase.web.monitoring import Monitor
from likecase.web.pixels import SliceCache
from likecase.web.recording import AccessRecorder
from likecase.web.settings import Settings
from likecase.web.sign_in import Authenticator
from likecase.web.turns import Turns
from likecase.web.uploads import Uploads

T = TypeVar("T")


class AppState:
    """The archive, and the parts of a server that outlast a request."""

    def __init__(self, archive: Archive, settings: Settings) -> None:
        self.archive = archive
        self.settings = settings
        self.authenticator = Authenticator(archive.catalog.users, settings)
        self.recorder = AccessRecorder(archive.catalog.log)
        home = archive.path.name, archive
        self.federation = federation_of(settings.members, home) if settings.members else None
        self.uploads = Uploads(archive.workers)
        self.jobs = Jobs()
        self.searches = Turns()
        self.slices = SliceCache(archive)
        self.indexer = Indexer(archive, settings.sources, settings.arrivals)
        self.monitor = Monitor(archive, self.indexer, self.recorder)

    def region(self, number: int) -> Region:
        """Return a region. In a request, an id goes on standing for one that is redrawn."""
        return successor(self.archive.catalog, number)


# Dependencies are coroutines, since FastAPI would give a plain function a trip to a thread.
async def _app_state(request: Request) -> AppState:
    state: AppState = request.app.state.likecase
    return state


State = Annotated[AppState, Depends(_app_state)]


def found(look_up: Callable[[int], T], number: int) -> T:
    """Return what an id in a URL stands for, or answer 404."""
    try:
        return look_up(number)
    except QueryError as error:
        raise HTTPException(404, str(error)) from None
