"""Real pixel values for the viewer."""

import json
from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace
from math import ceil, prod, sqrt
from pathlib import Path
from threading import Condition
from typing import Any

import numpy as np
from cachetools import TTLCache, cached
from starlette.responses import Response

from likecase.archive import Archive
from likecase.arrays import is_measured
from likecase.errors import ReadError
from likecase.features.display import PERCENTILES, hounsfield_zero, without_false_colour
from likecase.locations import stamp_of
from likecase.records import Hit, Image
from likecase.web.limits import MAX_VIEWED_PIXELS

HELD_BYTES = 2**29
HELD_SECONDS = 300
BLOCK_PIXELS = 2**24
"""How much of a volume or a zip is read in one go."""
SENT_AS_THEY_ARE = {"uint8", "int16", "uint16"}


class SliceCache:
    """Reads a slice with its neighbours in the same file, so that scrolling seldom decodes."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        held: TTLCache[Any, dict[int, Image]] = TTLCache(
            HELD_BYTES,
            HELD_SECONDS,
            getsizeof=lambda block: sum(image.pixels.nbytes for image in block.values()),
        )
        # With a condition, requests for one block wait for the first instead of reading too.
        self._block = cached(held, condition=Condition())(self._read_block)

    def forget(self) -> None:
        """Drop what is held, as when images have been erased."""
        self._block.cache_clear()

    def read(self, case: Hit) -> Image:
        if case.shape and isinstance(case.path, Path) and not case.displaced:
            ids = self._archive.ids(case.path)
            count = BLOCK_PIXELS // prod(case.shape)
            if min(count, len(ids)) > 1:
                start = bisect_left(ids, case.id) // count * count
                with suppress(ReadError, KeyError):  # A neighbour's fault is not this slice's.
                    return self._block(stamp_of(case.path), *ids[start : start + count])[case.id]
        return self._archive.original(case.id)

    def _read_block(self, _stamp: object, *ids: int) -> dict[int, Image]:
        """Read some slices of a file. Its stamp is in the key, so a changed one is read again."""
        # A slice may be a view, which would keep its whole volume.
        copies = (replace(each, pixels=each.pixels.copy()) for each in self._archive.originals(ids))
        return dict(zip(ids, copies, strict=True))


def pixels_response(image: Image) -> Response:
    """Return little-endian values row by row, with their layout as JSON in a header."""
    header = image.header
    step = ceil(sqrt(image.pixels.shape[0] * image.pixels.shape[1] / MAX_VIEWED_PIXELS))
    pixels = without_false_colour(image.pixels[::step, ::step])
    zero = hounsfield_zero(replace(image, pixels=pixels))
    in_hu = zero is not None
    if zero:
        pixels = np.subtract(pixels, zero, dtype=np.float32)
    kind = pixels.dtype.name if pixels.dtype.name in SENT_AS_THEY_ARE else "float32"
    with np.errstate(over="ignore"):
        values = pixels.astype(np.dtype(kind).newbyteorder("<"))
    sample = values.ravel()[:: 1 + values.size // 100_000]
    measured = is_measured(sample + zero if zero else sample, header.padding)
    window = np.percentile(sample[measured], PERCENTILES).tolist() if measured.any() else [0, 1]
    layout = {
        "type": kind,
        "rows": values.shape[0],
        "columns": values.shape[1],
        "channels": values.shape[2] if values.ndim == 3 else 1,
        "window": [0, 255] if values.ndim == 3 and kind == "uint8" else window,
        "inverted": header.inverted and not in_hu,
        "hounsfield": in_hu,
        "suv_factor": header.suv_factor,
    }
    headers = {"pixel-layout": json.dumps(layout)}
    return Response(values.tobytes(), headers=headers, media_type="application/octet-stream")
