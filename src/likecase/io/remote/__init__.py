"""Sources on other machines. A kind of server is one module that fits `Server`."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import IO, Protocol, cast

from likecase.errors import QueryError, ReadError
from likecase.io.remote.listed import Listed, Narrowing
from likecase.locations import server_of, stamp_of
from likecase.records import Location

PASSWORD = re.compile(r"https?://.*@|[^/]*//[^/]*:.*@|.*\?", re.IGNORECASE | re.DOTALL)
"""A query may hold a token. Azure writes container@account, which is no secret."""


class Server(Protocol):
    """Whatever goes wrong on the way to a server is an UnavailableError."""

    def listing(self, url: str, narrowing: Narrowing) -> Iterator[Listed | ReadError]:
        """Yield the files at or below a URL, and an error for what cannot be listed."""

    def stamp(self, url: str) -> tuple[str, int]:
        """Return one file's `Listed.stamp` and size; "" if no file can be seen there."""

    def open_file(self, url: str) -> IO[bytes]:
        """Return a file that can seek, and need not be closed."""


def is_pacs(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def checked(url: str) -> str:
    """Return the spelling under which a URL is stored, or refuse it without repeating it."""
    if PASSWORD.match(url):
        raise QueryError(
            "a URL is stored in the archive, so it may hold no user name, password or query; "
            "give credentials in the environment (for a PACS: LIKECASE_PACS_URL, with "
            "LIKECASE_PACS_TOKEN or LIKECASE_PACS_USER and LIKECASE_PACS_PASSWORD)"
        )
    return url.rstrip("/")


def server_for(url: str) -> Server:
    if not is_pacs(url):
        module, needs = "files", 'reading from a URL needs an extra: pip install ".[s3]"'
    else:
        module, needs = "pacs", 'reading from a PACS needs an extra: pip install ".[pacs]"'
    try:
        return cast("Server", import_module(f"{__name__}.{module}"))
    except ImportError:
        raise ReadError(server_of(url), needs) from None


def stamp_anywhere(location: Location) -> tuple[str, int]:
    return (
        stamp_of(location) if isinstance(location, Path) else server_for(location).stamp(location)
    )
