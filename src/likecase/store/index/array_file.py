"""An index file: arrays that are mapped into memory, then a JSON header, then its checksum."""

import json
import math
import mmap
import os
import struct
import time
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from likecase.errors import ArchiveError

MAGIC = b"LKCSIDX1"
TRAILER = struct.Struct("<II8s")
"""The header's length, its CRC-32, and MAGIC."""
ALIGNMENT = 64

Stamp = tuple[int, int, int]
Blocks = Mapping[str, Iterable[NDArray[Any]]]
"""Arrays by name, each as blocks of rows."""


class DamagedError(ArchiveError):
    """An index is unreadable, or was not made from this catalog."""


@dataclass(frozen=True, eq=False)
class ArrayFile:
    """An index file that is mapped into memory."""

    path: Path
    stamp: Stamp
    about: list[Any]
    """What its writer said of it."""
    sealed: int
    """The modification time that the file was given once it was known to be sound."""
    checksums: dict[str, int]
    arrays: dict[str, NDArray[Any]]

    def verified(self, name: str) -> NDArray[Any]:
        """Return an array, or raise DamagedError if it does not match its checksum."""
        if zlib.crc32(self.arrays[name].data) != self.checksums[name]:
            raise DamagedError(f"its {name} do not match their checksum")
        return self.arrays[name]

    def verify(self) -> None:
        """Check every byte, through a mapping of its own that does not stay in memory."""
        if (again := _mapped(self.path)) is not None:
            for name in again.checksums:
                again.verified(name)


def file_stamp(file: Path | int) -> Stamp | None:
    """Return a value that changes when a file is replaced or written to."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_arrays(path: Path) -> ArrayFile | None:
    """Map an index file; None if there is none. Raises DamagedError.

    Checking every byte would take a hundred times as long as a search, so that is done only if the
    file's time is not the one that it was sealed with.
    """
    file = _mapped(path)
    if file is not None and file.stamp[2] != file.sealed:
        file.verify()
        with suppress(OSError):
            if file_stamp(path) == file.stamp:
                os.utime(path, ns=(time.time_ns(), file.sealed))
                return _mapped(path)
    return file


def write_arrays(path: Path, about: Sequence[object], arrays: Blocks) -> None:
    """Replace the file all at once. The arrays are written in turn."""
    # An even second in the past: every file system keeps it, and any later write changes it.
    sealed = (int(time.time()) // 2 - 1) * 2 * 10**9
    try:
        with open(draft_of(path), "wb", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
            sections = {name: _append(file, blocks) for name, blocks in arrays.items()}
            header = json.dumps([*about, sealed, sections]).encode()
            file.write(header + TRAILER.pack(len(header), zlib.crc32(header), MAGIC))
            file.flush()
            os.fsync(file.fileno())
        os.utime(draft_of(path), ns=(time.time_ns(), sealed))
        os.replace(draft_of(path), path)
    finally:
        draft_of(path).unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    return path.with_suffix(".draft")


def _append(file: BinaryIO, blocks: Iterable[NDArray[Any]]) -> dict[str, Any]:
    file.write(bytes(-file.tell() % ALIGNMENT))
    offset, length, checksum = file.tell(), 0, 0
    for block in map(np.ascontiguousarray, blocks):
        file.write(block.data)
        length, checksum = length + len(block), zlib.crc32(block.data, checksum)
    shape = length, *block.shape[1:]
    return {"offset": offset, "type": block.dtype.str, "shape": shape, "checksum": checksum}


def _mapped(path: Path) -> ArrayFile | None:
    try:
        with open(path, "rb") as file:
            stamp = file_stamp(file.fileno())
            # Windows could not replace a file that another process has mapped.
            whole = os.name == "nt"
            data = file.read() if whole else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        length, checksum, magic = TRAILER.unpack(data[-TRAILER.size :])
        header = data[-TRAILER.size - length : -TRAILER.size] if magic == MAGIC else b""
        if stamp is None or not header or zlib.crc32(header) != checksum:
            raise DamagedError("its header is damaged")
        *about, sealed, sections = json.loads(header)
        arrays = {
            name: np.frombuffer(data, s["type"], math.prod(s["shape"]), s["offset"]).reshape(
                s["shape"]
            )
            for name, s in sections.items()
        }
    except FileNotFoundError:
        return None
    except (OSError, ValueError, struct.error) as error:
        raise DamagedError("it cannot be read") from error
    checksums = {name: section["checksum"] for name, section in sections.items()}
    return ArrayFile(path, stamp, about, sealed, checksums, arrays)
