"""S3, and every other store that fsspec reaches. Each finds its credentials in its usual places."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import IO, Any, cast

from fsspec.core import url_to_fs

from likecase.errors import ReadError, UnavailableError
from likecase.io.entry import opaque_key
from likecase.io.remote.listed import ListedFile, PacsFilter
from likecase.io.remote.retrying import UnreachableError, with_retries
from likecase.io.walk import natural_order
from likecase.locations import server_of

BLOCK = 2**22
VERSIONS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "modify")
"""Where the stores say which version of a file they hold, the most telling first."""


def listing(url: str, narrowing: PacsFilter) -> Iterator[ListedFile | ReadError]:
    try:
        about = with_retries(partial(_ask, "info", url))
        yield from (
            _below(url) if about["type"] == "directory" else [ListedFile(url, *_stamp(about))]
        )
    except ReadError as error:
        yield error


def stamp(url: str) -> tuple[str, int]:
    with suppress(ReadError):
        if (about := _ask("info", url))["type"] != "directory":
            return _stamp(about)
    return "", 0


def open_file(url: str) -> IO[bytes]:
    return cast("IO[bytes]", _RemoteFile(url))


class _RemoteFile(io.RawIOBase):
    """A file that is read by ranges, so that one member of a large zip is cheap."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._file = _ask("open", url, block_size=BLOCK, cache_type="blockcache")

    def read(self, size: int = -1) -> bytes:
        with _explained(self._url):
            return bytes(self._file.read(size))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))

    def seekable(self) -> bool:
        return True

    def readable(self) -> bool:
        return True


def _below(folder: str) -> Iterator[ListedFile | ReadError]:
    """List a folder one level at a time, so that a whole bucket's keys are never in memory."""
    try:
        found = with_retries(partial(_ask, "ls", folder, detail=True))
    except UnreachableError:
        raise
    except ReadError as error:
        yield error
        return
    for about in sorted(found, key=lambda about: natural_order(about["name"])):
        # S3 keeps an empty folder as a key that ends in a slash.
        if name := about["name"].rpartition("/")[2]:
            url = f"{folder}/{name}"
            yield from (
                _below(url) if about["type"] == "directory" else [ListedFile(url, *_stamp(about))]
            )


def _stamp(about: dict[str, Any]) -> tuple[str, int]:
    size = int(about.get("size") or 0)
    return opaque_key(size, next(filter(None, map(about.get, VERSIONS)), "")), size


def _ask(method: str, url: str, **options: object) -> Any:
    with _explained(url):
        return getattr(_store(server_of(url)), method)(url, **options)


@lru_cache(8)
def _store(server: str) -> Any:
    """Open a store by its server alone. fsspec would read "::" in a key as a chain of URLs."""
    try:
        return url_to_fs(server, use_listings_cache=False)[0]
    except (ImportError, ValueError) as error:
        raise UnavailableError(server, f"fsspec cannot open it: {error}") from None


@contextmanager
def _explained(url: str) -> Iterator[None]:
    """Replace the libraries' errors, which may quote a key or a signed URL, by plain ones."""
    try:
        yield
    except ReadError:
        raise
    except FileNotFoundError:
        raise UnavailableError(url, "no such file or folder") from None
    except Exception as error:
        kind = type(error).__name__
        if isinstance(error, PermissionError) or "Credential" in kind:
            raise UnavailableError(url, "access is denied; check the credentials") from None
        raise UnreachableError(url, f"the store does not answer ({kind})") from None
