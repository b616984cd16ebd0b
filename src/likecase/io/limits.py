"""Sizes past which input is refused before it is decoded."""

import zlib
from math import prod

from likecase.arrays import batches

MAX_PIXELS = 150_000_000
MAX_FRAMES = 100_000
MAX_BYTES = 4 * 2**30
MAX_ZIP_DEPTH = 3
MAX_ZIP_MEMBERS = 1_000_000
MAX_ZIP_RATIO = 200
"""How many times its own size a zip may expand to, once that is more than MAX_BYTES."""
MAX_TABLE_BYTES = 2**28
MAX_TEXT_BYTES = 2**20


def check_size(*, rows: int, columns: int, frames: int = 1, pixel_bytes: int = 1) -> None:
    """Raise ValueError unless a file's declared size is possible and within the limits."""
    if min(rows, columns, frames) < 1:
        raise ValueError(f"it declares {frames} frames of {columns} x {rows} pixels")
    if rows * columns > MAX_PIXELS:
        raise ValueError(f"{columns} x {rows} pixels is past the limit of {MAX_PIXELS:,} an image")
    if frames > MAX_FRAMES:
        raise ValueError(f"{frames:,} frames is past the limit of {MAX_FRAMES:,} a file")
    check_bytes(rows * columns * frames * pixel_bytes)


def check_volume(shape: tuple[int, ...], *, pixel_bytes: int) -> None:
    """Like `check_size`, for an array whose slicing axis is not yet known."""
    rows, columns, *others = sorted((*shape, 1), reverse=True)
    check_size(rows=rows, columns=columns, frames=prod(others), pixel_bytes=pixel_bytes)


def check_table_bytes(count: int) -> None:
    if count > MAX_TABLE_BYTES:
        raise ValueError(
            f"it is past the limit of {MAX_TABLE_BYTES // 2**20} MiB a table; split it"
        )


def check_text_length(count: int) -> None:
    if count > MAX_TEXT_BYTES:
        raise ValueError(f"it is past the limit of {MAX_TEXT_BYTES // 2**20} MiB for a text")


def check_bytes(count: int) -> None:
    if count > MAX_BYTES:
        raise ValueError(f"it expands past the limit of {MAX_BYTES // 2**30} GiB a file")


def check_zip(*, size: int, members: int, expanded: int) -> None:
    """Raise ValueError if a zip of `size` bytes, with the zips inside it, holds too much."""
    if members > MAX_ZIP_MEMBERS:
        raise ValueError(f"it is past the limit of {MAX_ZIP_MEMBERS:,} members a zip")
    if expanded > max(MAX_BYTES, MAX_ZIP_RATIO * size):
        raise ValueError(f"it expands past the limit of {MAX_ZIP_RATIO} times a zip's size")


def check_deflated(data: bytes) -> None:
    """Measure a raw deflate stream, without keeping what it expands to."""
    inflater, count = zlib.decompressobj(-zlib.MAX_WBITS), 0
    for chunk in batches(data, 2**12):
        count += len(inflater.decompress(chunk))
        check_bytes(count)
