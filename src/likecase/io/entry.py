"""A file on disk, on a server or in a zip or tar, gzipped or not, as the format readers see it."""

import gzip
import hashlib
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BufferedReader, BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, cast
from zipfile import ZipFile

from likecase.arrays import Pixels
from likecase.errors import LikecaseError, NotAnImageError, ReadError, UnavailableError
from likecase.io import limits, mapping, remote
from likecase.io.mapping import CHUNK, Content
from likecase.io.tar import TarMembers
from likecase.locations import inside, parent_of
from likecase.records import Header, Location

GZIP = b"\x1f\x8b\x08"
SURPLUS = 2**28
"""How many bytes are read on trust, beyond those that a header accounts for."""
QUOTED = re.compile(r"""(?<![\w"])(b?'.*'|b".*")|\0.*""")
"""A value in an error, quoted or raw. In a damaged header it may run on into the patient's name."""


@dataclass(frozen=True)
class Frame:
    """An image whose pixels are decoded on demand."""

    header: Header
    load: Callable[[], Pixels]


@dataclass(frozen=True)
class Entry:
    """One file to read: on disk, on a server, or a member of a zip or tar."""

    path: Location
    """The file on disk or on a server."""
    container: ZipFile | TarMembers | None = None
    name: str = ""
    """The name inside `container`."""
    prefix: str = ""
    """The names of the zips that lie between `path` and `container`."""
    companions: dict[str, str] = field(default_factory=dict)
    """The other files that reading this one has used, with the stamps that they had."""
    content: bytes | None = field(default=None, repr=False)
    """The bytes of a file on a server, if they have been fetched already."""

    @property
    def member(self) -> str:
        return self.prefix + self.name

    @property
    def location(self) -> Location:
        """The path with the member's name under it, for keys and messages."""
        return inside(self.path, self.member)

    @property
    def filename(self) -> str:
        return Path(self.location).name

    def sibling(self, name: str) -> "Entry":
        """Return the data file that a detached header names."""
        relative = PurePosixPath(name.replace("\\", "/"))
        # A header from elsewhere must not turn any file on this machine into pixels.
        if relative.is_absolute() or ".." in relative.parts or ":" in name:
            raise ValueError(f"its data file {name} lies outside its folder")
        if self.container is not None:
            return replace(self, name=str(PurePosixPath(self.name).parent / relative))
        return replace(self, path=inside(parent_of(self.path), str(relative)), content=None)

    def companion(self, *names: str) -> "Entry":
        """Return the first of these data files that exists, and note that it was used."""
        for name in names:
            sibling = self.sibling(name)
            if self.container is not None:
                if sibling.name in self.container.NameToInfo:
                    return sibling
            elif stamp := remote.stamp_anywhere(sibling.path)[0]:
                sibling.check_exists()
                self.companions[str(sibling.path)] = stamp
                return sibling
        raise UnavailableError(self.location, f"its data file {names[0]} is missing")

    def check_exists(self) -> None:
        if self.container is not None:
            return
        if isinstance(self.path, str):
            self._remote.seek(0)
        elif not os.path.isfile(self.path):
            if os.path.exists(self.path):  # Opening a pipe or a device could wait for ever.
                raise NotAnImageError(self.path, "not a regular file")
            raise UnavailableError(self.path, "no such file or folder")

    @cached_property
    def _remote(self) -> IO[bytes]:
        """Fetched once, however often a reader opens it."""
        if self.content is not None:
            return BytesIO(self.content)
        return remote.server_for(str(self.path)).open_file(str(self.path))

    def size_on_disk(self) -> int:
        if isinstance(self.path, str):
            return self._remote.seek(0, os.SEEK_END)
        return self.path.stat().st_size

    @contextmanager
    def open(self, *, gunzip: bool = True) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream: IO[bytes]
            if self.container is not None:
                limits.check_bytes(self.container.getinfo(self.name).file_size)
                stream = stack.enter_context(self.container.open(self.name))
            elif isinstance(self.path, str):
                (stream := self._remote).seek(0)
            else:
                stream = stack.enter_context(self.path.open("rb"))
            gzipped = gunzip and stream.read(len(GZIP)) == GZIP
            stream.seek(0)
            if gzipped:
                stream = cast("IO[bytes]", stack.enter_context(gzip.GzipFile(fileobj=stream)))
            yield stream

    def read(self, *, gunzip: bool = True) -> bytes:
        """Return the whole content. Reading to the end is what verifies a checksum."""
        return b"".join(self._chunks(gunzip, None))

    def view(self, *, gunzip: bool = True, declared: int | None = None) -> Content:
        """Like `read`, but large content is mapped, and only takes memory where it is used.

        `declared` is the size that the file's header gives, where it gives one.
        """
        with self.open(gunzip=gunzip) as stream:
            if isinstance(stream, BufferedReader) and self.container is None:
                if (size := self.size_on_disk()) > mapping.LARGE:
                    limits.check_bytes(size)
                    return mapping.mapped(stream)
                return stream.read()
        return mapping.gathered(self._chunks(gunzip, declared))

    def _chunks(self, gunzip: bool, declared: int | None) -> Iterator[bytes]:
        held = 0
        with self.open(gunzip=gunzip) as stream:
            while chunk := stream.read(CHUNK):
                yield chunk
                held += CHUNK
                if declared is not None and held > declared + SURPLUS:
                    raise ValueError("it holds far more data than its header declares")
                if declared is None and held == SURPLUS:
                    # Look ahead, so that a refusal does not first fill the memory.
                    stream.seek(limits.MAX_BYTES)
                    limits.check_bytes(limits.MAX_BYTES + len(stream.read(1)))
                    stream.seek(held - CHUNK + len(chunk))

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Turn whatever a parser or decoder raises into a ReadError that names this file."""
        try:
            # Parsers quote header values, which may name the patient, in their warnings.
            with warnings.catch_warnings(action="ignore"):
                yield
        except LikecaseError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno is not None:
                raise UnavailableError(self.location, os.strerror(error.errno).lower()) from error
            reason = QUOTED.sub("...", " ".join(str(error).split()))[:300] or type(error).__name__
            raise ReadError(self.location, f"cannot be read: {reason}") from error


def opaque_key(*parts: object) -> str:
    """Return a key that is equal where the parts are, and does not reveal them."""
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()[:20]
