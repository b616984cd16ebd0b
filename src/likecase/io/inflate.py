"""Expand compressed voxels, no further than their header allows."""

import bz2
import zlib


def inflate(data: bytes, *, size: int) -> bytes:
    """Return the `size` bytes or fewer of a zlib, gzip or bzip2 stream, its checksum verified."""
    is_bzip2 = data.startswith(b"BZh")
    inflater = bz2.BZ2Decompressor() if is_bzip2 else zlib.decompressobj(zlib.MAX_WBITS | 32)
    expanded = inflater.decompress(data, size + 1)
    if len(expanded) > size:
        raise ValueError("it holds more voxels than its header declares")
    if not inflater.eof:
        raise ValueError("the voxel data is cut short")
    return expanded
