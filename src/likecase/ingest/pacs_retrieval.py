"""Retrieve a PACS's instances: on demand over DICOMweb, or as copies over DIMSE."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from likecase.errors import UnavailableError
from likecase.ingest.receiving import receive
from likecase.io.inbox import Inbox
from likecase.io.remote.listed import ListedFile
from likecase.io.remote.query import SERIES_COUNT, Match, Uids, address_of, count_in
from likecase.io.remote.retrying import with_retries
from likecase.locations import stamp_of
from likecase.records import Location
from likecase.store.catalog import Catalog
from likecase.workers.pool import WorkerPool

if TYPE_CHECKING:
    from likecase.io.remote.dimse import DimsePacs

NO_IMAGES = {"SR", "PR", "KO", "DOC", "ECG", "EPS", "HD", "AU", "REG", "FID", "RWV", "PLAN"}
NO_IMAGES |= {"RTPLAN", "RTRECORD"}
"""Modalities of whose series the inbox may rightly keep nothing."""


class Retrieval(Protocol):
    """Says where an instance is read from, and fetches it to there if need be."""

    def covers(self, location: Location) -> bool:
        """Tell whether a file may be one of this PACS's."""

    def file(self, uids: Uids, match: Match | None = None) -> ListedFile:
        """Return an instance as a file. Its stamp is "" if it has yet to be fetched."""

    def fetch(self, uids: Uids, series: Match, wanted: Mapping[str, Match]) -> None:
        """Bring some of a series' instances to where `file` says, if they are copied at all."""


class WebRetrieval:
    """Reads instances from their URLs, unless the PACS has also sent a copy."""

    def __init__(self, catalog: Catalog, workers: WorkerPool, base: str, *, sync: bool) -> None:
        self._catalog, self._workers, self._base, self._sync = catalog, workers, base, sync
        self._inbox = Inbox(catalog.folder)

    def covers(self, location: Location) -> bool:
        return str(location).startswith(f"{self._base}/") or self._inbox.holds(location)

    def file(self, uids: Uids, match: Match | None = None) -> ListedFile:
        from likecase.io.remote.dicomweb import listed

        copy = _copy_of(self._inbox, uids)
        if copy.stamp or (self._sync and self._catalog.exclusions.was_removed(*copy[:2])):
            return copy
        return listed(self._base, uids, match)

    def fetch(self, uids: Uids, series: Match, wanted: Mapping[str, Match]) -> None:
        from likecase.io.remote.dicomweb import open_file

        for instance in ((*uids, each) for each in wanted):
            if _copy_of(self._inbox, instance).stamp:
                content = with_retries(partial(open_file, address_of(self._base, instance))).read()
                receive(self._catalog, self._workers, content)


class DimseRetrieval:
    """Pulls instances into the archive's inbox, by C-GET or C-MOVE."""

    def __init__(
        self, catalog: Catalog, workers: WorkerPool, pacs: "DimsePacs", tick: Callable[[], None]
    ) -> None:
        self._catalog, self._workers, self._pacs, self._tick = catalog, workers, pacs, tick
        self._inbox = Inbox(catalog.folder)

    def covers(self, location: Location) -> bool:
        return self._inbox.holds(location)

    def file(self, uids: Uids, match: Match | None = None) -> ListedFile:
        return _copy_of(self._inbox, uids)

    def fetch(self, uids: Uids, series: Match, wanted: Mapping[str, Match]) -> None:
        from likecase.io.remote.dimse import NOT_RECEIVING

        self._tick()
        whole = len(wanted) == count_in(series, SERIES_COUNT)
        self._pacs.fetch(uids, list(wanted.values()), self._keep, whole=whole)
        came = any(self.file((*uids, instance)).stamp for instance in wanted)
        if self._pacs.moves and not came and series["Modality"] not in NO_IMAGES:
            place = address_of(self._pacs.address, uids)
            raise UnavailableError(place, f"it was sent, but not to here; {NOT_RECEIVING}")

    def _keep(self, content: bytes) -> Path | None:
        return receive(self._catalog, self._workers, content)


def _copy_of(inbox: Inbox, uids: Uids) -> ListedFile:
    path = inbox.place_of(uids[0], uids[2])
    return ListedFile(path, *stamp_of(path))
