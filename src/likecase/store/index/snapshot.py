"""The index file: arrays that are mapped into memory, then a JSON header, then checksums."""

import json
import math
import mmap
import os
import struct
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Bytes, Floats, Integers
from likecase.errors import ArchiveError
from likecase.store.index.probing import Effort
from likecase.store.index.table import Version

MAGIC = b"LKCSIDX1"
TRAILER = struct.Struct("<II8s")
"""The header's length, its CRC-32, and MAGIC."""
ALIGNMENT = 64

Stamp = tuple[int, int, int]


class DamagedError(ArchiveError):
    """A snapshot is unreadable, or was not made from this catalog."""


class Training(NamedTuple):
    """What was fitted to the collection, and how far the collection has moved since."""

    size: int
    radius: float
    """99% of the vectors lay this near their centroid."""
    strays: float
    """How many more than expected have come to lie outside it."""
    efforts: list[list[Effort]]


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Each vector has a row. The rows of one list are adjacent."""

    path: Path
    stamp: Stamp
    version: Version
    training: Training
    sealed: int
    """The modification time that the file was given once it was known to be sound."""
    checksums: dict[str, int]
    centroids: Floats
    """Of length 1. Shape: (lists, dimensions)."""
    starts: Integers
    """Each list's first row. Shape: (lists + 1,)."""
    ids: Integers
    """By row."""
    rows: Integers
    """By id; -1 where there is none."""
    residuals: NDArray[np.int8]
    """By row: the vector less its centroid, in steps of `steps`."""
    steps: Floats
    ivf: Bytes
    """The serialised FAISS index of the same lists."""

    def rows_of(self, ids: Integers) -> Integers:
        """Return the rows of those among ascending ids that have one."""
        rows = self.rows.take(ids[: ids.searchsorted(len(self.rows))])
        return np.asarray(rows[rows >= 0])

    def lists_of(self, rows: Integers) -> Integers:
        return self.starts.searchsorted(rows, "right") - 1

    def verified(self, name: str) -> NDArray[Any]:
        array: NDArray[Any] = getattr(self, name)
        if zlib.crc32(array.data) != self.checksums[name]:
            raise DamagedError(f"its {name} do not match their checksum")
        return array

    def verify(self) -> None:
        """Check every byte, through a mapping of its own that does not stay in memory."""
        if (again := _mapped(self.path)) is not None:
            for name in again.checksums:
                again.verified(name)


def stamp_of(file: Path | int) -> Stamp | None:
    """Return a value that changes when a file is replaced or written to."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_snapshot(path: Path) -> Snapshot | None:
    """Return None if there is none. Raises DamagedError.

    Reading all of it would take a hundred times as long as a search, so that is done only if its
    time is not the one that it was sealed with.
    """
    snapshot = _mapped(path)
    if snapshot is not None and snapshot.stamp[2] != snapshot.sealed:
        snapshot.verify()
        with suppress(OSError):
            if stamp_of(path) == snapshot.stamp:
                os.utime(path, ns=(time.time_ns(), snapshot.sealed))
                return _mapped(path)
    return snapshot


def write_snapshot(
    path: Path, version: Version, training: Training, arrays: Mapping[str, Iterable[NDArray[Any]]]
) -> None:
    """Replace the file all at once. Each array comes as blocks of rows, and is written in turn."""
    # An even second in the past: every file system keeps it, and any later write changes it.
    sealed = (int(time.time()) // 2 - 1) * 2 * 10**9
    try:
        with open(draft_of(path), "wb", opener=lambda p, flags: os.open(p, flags, 0o600)) as file:
            sections = {name: _append(file, blocks) for name, blocks in arrays.items()}
            header = json.dumps([version, training, sealed, sections]).encode()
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


def _mapped(path: Path) -> Snapshot | None:
    try:
        with open(path, "rb") as file:
            stamp = stamp_of(file.fileno())
            # Windows could not replace a file that another process has mapped.
            whole = os.name == "nt"
            data = file.read() if whole else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        length, checksum, magic = TRAILER.unpack(data[-TRAILER.size :])
        header = data[-TRAILER.size - length : -TRAILER.size] if magic == MAGIC else b""
        if stamp is None or not header or zlib.crc32(header) != checksum:
            raise DamagedError("its header is damaged")
        version, training, sealed, sections = json.loads(header)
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
    size, radius, strays, efforts = training
    training = Training(size, radius, strays, [[Effort(*e) for e in each] for each in efforts])
    return Snapshot(path, stamp, Version(*version), training, sealed, checksums, **arrays)
