"""A file on disk or in a zip, gzipped or not, as the format readers see it."""

import gzip
import hashlib
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import IO, cast
from zipfile import ZipFile

from likecase.arrays import Pixels
from likecase.errors import LikecaseError, NotAnImageError, ReadError, UnavailableError
from likecase.io import limits
from likecase.records import Header

GZIP = b"\x1f\x8b\x08"
CHUNK = 2**24
SURPLUS = 2**28
"""How many bytes are read on trust, beyond those that a header accounts for."""


@dataclass(frozen=True)
class Frame:
    """An image whose pixels are decoded on demand."""

    header: Header
    load: Callable[[], Pixels]


@dataclass(frozen=True)
class Entry:
    path: Path
    """The file on disk."""
    archive: ZipFile | None = None
    name: str = ""
    """The name inside `archive`."""
    prefix: str = ""
    """The names of the zips that lie between `path` and `archive`."""
    companions: list[Path] = field(default_factory=list)
    """Other files on disk that reading this one has used."""

    @property
    def member(self) -> str:
        return self.prefix + self.name

    @property
    def location(self) -> Path:
        """The path with the member's name under it, for keys and messages."""
        return self.path / self.member.lstrip("/")

    def sibling(self, name: str) -> "Entry":
        """Return the data file that a detached header names."""
        relative = PurePosixPath(name.replace("\\", "/"))
        # A header from elsewhere must not turn any file on this machine into pixels.
        if relative.is_absolute() or ".." in relative.parts or ":" in name:
            raise ValueError(f"its data file {name} lies outside its folder")
        if self.archive is not None:
            return replace(self, name=str(PurePosixPath(self.name).parent / relative))
        return replace(self, path=self.path.parent / relative)

    def companion(self, *names: str) -> "Entry":
        """Return the first of these data files that exists, and note that it was used."""
        for name in names:
            if (sibling := self.sibling(name)).exists():
                if self.archive is None:
                    self.companions.append(sibling.path)
                return sibling
        raise UnavailableError(self.location, f"its data file {names[0]} is missing")

    def exists(self) -> bool:
        if self.archive is None:
            return self.path.is_file()
        return self.name in self.archive.NameToInfo

    def check_exists(self) -> None:
        if self.archive is None and not os.path.isfile(self.path):
            if os.path.exists(self.path):  # Opening a pipe or a device could wait for ever.
                raise NotAnImageError(self.path, "not a regular file")
            raise UnavailableError(self.path, "no such file or folder")

    @contextmanager
    def open(self, *, gunzip: bool = True) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            stream: IO[bytes]
            if self.archive is None:
                stream = stack.enter_context(self.path.open("rb"))
            else:
                limits.check_bytes(self.archive.getinfo(self.name).file_size)
                stream = stack.enter_context(self.archive.open(self.name))
            gzipped = gunzip and stream.read(len(GZIP)) == GZIP
            stream.seek(0)
            if gzipped:
                stream = cast("IO[bytes]", stack.enter_context(gzip.GzipFile(fileobj=stream)))
            yield stream

    def read(self, *, gunzip: bool = True, declared: int | None = None) -> bytes:
        """Return the whole content. Reading to the end is what verifies a checksum.

        `declared` is the size that the file's header gives, where it gives one.
        """
        chunks: list[bytes] = []
        with self.open(gunzip=gunzip) as stream:
            while chunk := stream.read(CHUNK):
                chunks.append(chunk)
                held = len(chunks) * CHUNK
                if declared is not None and held > declared + SURPLUS:
                    raise ValueError("it holds far more data than its header declares")
                if declared is None and held == SURPLUS:
                    # Look ahead, so that a refusal does not first fill the memory.
                    stream.seek(limits.MAX_BYTES)
                    limits.check_bytes(limits.MAX_BYTES + len(stream.read(1)))
                    stream.seek(held - CHUNK + len(chunk))
        return b"".join(chunks)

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
            reason = " ".join(str(error).split())[:300] or type(error).__name__
            raise ReadError(self.location, f"cannot be read: {reason}") from error


def opaque_key(*parts: object) -> str:
    """Return a key that is equal where the parts are, and does not reveal them."""
    return hashlib.sha256(ascii([str(part) for part in parts]).encode()).hexdigest()[:20]
