"""Expand compressed voxels, no further than their header allows."""

import bz2
import zlib
from collections.abc import Iterator

from likecase.io.mapping import CHUNK, chunks_of, gathered


def inflate(data: memoryview, *, size: int) -> memoryview:
    """Return the `size` bytes or fewer of a zlib, gzip or bzip2 stream, its checksum verified."""
    return memoryview(gathered(_expanded(data, size)))


def _expanded(data: memoryview, size: int) -> Iterator[bytes]:
    is_bzip2 = bytes(data[:3]) == b"BZh"
    inflater = bz2.BZ2Decompressor() if is_bzip2 else zlib.decompressobj(zlib.MAX_WBITS | 32)
    for chunk in chunks_of(data):
        pending: bytes | memoryview = chunk
        while expanded := inflater.decompress(pending, min(size + 1, CHUNK)):
            if (size := size - len(expanded)) < 0:
                raise ValueError("it holds more voxels than its header declares")
            yield expanded
            if inflater.eof:
                return
            pending = getattr(inflater, "unconsumed_tail", b"")  # bzip2 keeps its own.
        if inflater.eof:
            return
    raise ValueError("the voxel data is cut short")
