"""Sources on other machines. Each kind of server is a module that fits `RemoteSource`."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import IO, TYPE_CHECKING, Protocol, cast

from likecase.errors import QueryError, ReadError
from likecase.io.remote.listed import ListedFile, PacsFilter
from likecase.locations import server_of, stamp_of
from likecase.records import Location
from likecase.wording import needs_extra

if TYPE_CHECKING:
    from likecase.io.remote.query import Pacs

PASSWORD = re.compile(r"https?://.*@|[^/]*//[^/]*:.*@|.*\?", re.IGNORECASE | re.DOTALL)
"""A query may hold a token. Azure writes container@account, which is no secret."""


class RemoteSource(Protocol):
    """A kind of server. Any failure to reach it is an UnavailableError."""

    def listing(self, url: str, narrowing: PacsFilter) -> Iterator[ListedFile | ReadError]:
        """Yield the files at or below a URL, and an error for what cannot be listed."""

    def stamp(self, url: str) -> tuple[str, int]:
        """Return one file's `Listed.stamp` and size; "" if no file can be seen there."""

    def open_file(self, url: str) -> IO[bytes]:
        """Return a file that can seek, and need not be closed."""


def is_dicomweb(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def is_pacs(url: str) -> bool:
    return is_dicomweb(url) or url.lower().startswith(("dicom://", "dicom+"))


def normalised_url(url: str) -> str:
    """Return the spelling under which a URL is stored, or refuse it without repeating it."""
    if PASSWORD.match(url):
        raise QueryError(
            "a URL is stored in the archive, so it may hold no user name, password or query; "
            "give credentials in the environment (for a PACS: LIKECASE_PACS_URL, with "
            "LIKECASE_PACS_TOKEN or LIKECASE_PACS_USER and LIKECASE_PACS_PASSWORD)"
        )
    return url.rstrip("/")


def server_for(url: str) -> RemoteSource:
    """Return the module that reads a URL. Raises ReadError if its extra is not installed."""
    if is_pacs(url) and not is_dicomweb(url):
        raise ReadError(server_of(url), "a PACS on the DICOM network is added by itself")
    return cast("RemoteSource", _module_for(url))


def pacs_at(address: str) -> "Pacs":
    """Return a PACS, without calling it yet."""
    return cast("Pacs", _module_for(address).connect(address))


def _module_for(url: str) -> ModuleType:
    if is_dicomweb(url):
        module, source, extra = "dicomweb", "a PACS", "pacs"
    elif is_pacs(url):
        module, source, extra = "dimse", "the DICOM network", "dimse"
    else:
        module, source, extra = "object_store", "a URL", "s3"
    try:
        return import_module(f"{__name__}.{module}")
    except ImportError:
        raise ReadError(server_of(url), needs_extra(f"reading from {source}", extra)) from None


def stamp_anywhere(location: Location) -> tuple[str, int]:
    """Like `stamp_of`, for a path or a URL."""
    return (
        stamp_of(location) if isinstance(location, Path) else server_for(location).stamp(location)
    )
