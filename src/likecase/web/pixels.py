"""Real pixel values for the viewer."""

import json
from contextlib import suppress
from math import ceil, sqrt
from pathlib import Path
from threading import Lock

import numpy as np
from cachetools import TTLCache
from starlette.responses import Response

from likecase.archive import Archive
from likecase.errors import ReadError
from likecase.features.display import PERCENTILES, without_false_colour
from likecase.hounsfield import looks_like_hounsfield
from likecase.records import Hit, Image
from likecase.locations import stamp_of
from likecase.web.limits import MAX_VIEWED_PIXELS

HELD_BYTES = 2**29
HELD_SECONDS = 300
BLOCK_PIXELS = 2**24
"""How much of a volume or a zip is read in one go."""
SENT_AS_THEY_ARE = {"uint8", "int16", "uint16"}


class Slices:
    """Reads a slice with its neighbours in the same file, so that scrolling seldom decodes."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._held: TTLCache[tuple[int, str], Image] = TTLCache(
            HELD_BYTES, HELD_SECONDS, getsizeof=lambda image: image.pixels.nbytes
        )
        self._lock = Lock()

    def read(self, case: Hit) -> Image:
        stamp = stamp_of(case.path)[0] if isinstance(case.path, Path) else None
        if not stamp or not case.shape:
            return self._archive.original(case.id)
        with self._lock:  # Held while reading: a viewer asks for several neighbours at once.
            if (case.id, stamp) not in self._held:
                block = self._block(case, BLOCK_PIXELS // (case.shape[0] * case.shape[1]))
                with suppress(ReadError):  # A damaged neighbour is not this slice's fault.
                    for image, original in zip(block, self._archive.originals(block), strict=True):
                        self._held[image, stamp] = _own_copy(original)
            held = self._held.get((case.id, stamp))
        return held or self._archive.original(case.id)

    def _block(self, case: Hit, count: int) -> list[int]:
        ids = self._archive.ids(case.path)
        start = ids.index(case.id) // max(count, 1) * count
        return ids[start : start + count]


def pixels_response(image: Image) -> Response:
    """Return little-endian values row by row, with their layout as JSON in a header."""
    header = image.header
    step = ceil(sqrt(image.pixels.shape[0] * image.pixels.shape[1] / MAX_VIEWED_PIXELS))
    pixels = without_false_colour(image.pixels[::step, ::step])
    in_hu = header.hounsfield
    in_hu = pixels.ndim == 2 and (looks_like_hounsfield(pixels) if in_hu is None else in_hu)
    kind = pixels.dtype.name if pixels.dtype.name in SENT_AS_THEY_ARE else "float32"
    with np.errstate(over="ignore"):
        values = pixels.astype(np.dtype(kind).newbyteorder("<"))
    sample = values.ravel()[:: 1 + values.size // 100_000]
    measured = np.isfinite(sample)
    if header.padding:
        measured &= (sample < header.padding[0]) | (sample > header.padding[1])
    window = np.percentile(sample[measured], PERCENTILES).tolist() if measured.any() else [0, 1]
    layout = {
        "type": kind,
        "rows": values.shape[0],
        "columns": values.shape[1],
        "channels": values.shape[2] if values.ndim == 3 else 1,
        "window": [0, 255] if values.ndim == 3 and kind == "uint8" else window,
        "inverted": header.inverted and not in_hu,
        "hounsfield": bool(in_hu),
        "suv_factor": header.suv_factor,
    }
    headers = {"pixel-layout": json.dumps(layout)}
    return Response(values.tobytes(), headers=headers, media_type="application/octet-stream")


def _own_copy(image: Image) -> Image:
    """A slice may be a view, which would keep its whole volume in memory."""
    return Image(image.pixels.copy(), image.path, image.frame, image.header)
