"""TIFF, with any number of pages."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from logging.handlers import BufferingHandler
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from likecase.arrays import Pixels, rescale
from likecase.geometry import Turn
from likecase.io.entry import Entry, Frame
from likecase.io.limits import check_size
from likecase.io.picture import aspect_of, picture_frames
from likecase.io.volume import MILLIMETRES

TURNS = {
    2: Turn(flip_columns=True),
    3: Turn(flip_rows=True, flip_columns=True),
    4: Turn(flip_rows=True),
    5: Turn(transpose=True),
    6: Turn(transpose=True, flip_columns=True),
    7: Turn(transpose=True, flip_rows=True, flip_columns=True),
    8: Turn(transpose=True, flip_rows=True),
}
"""By the value of the Orientation tag."""
JPEGS = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
"""Their decoder returns RGB."""


def frames(entry: Entry) -> list[Frame]:
    """Return a frame for each page. Reduced copies, as in a pyramid, are left out."""
    content = entry.read()
    with _logged_errors_raise(), tifffile.TiffFile(BytesIO(content)) as tiff:
        stacks = [series for series in tiff.series if not series.keyframe.is_reduced]
        if not stacks:
            raise ValueError("it has no pages")
        for page in tiff.pages:
            if any(map(lambda a, b: a + b > len(content), page.dataoffsets, page.databytecounts)):
                raise ValueError("the pixel data is cut short")
        pages = [page for stack in stacks for page in _pages(stack)]
        inverted = stacks[0].keyframe.photometric == PHOTOMETRIC.MINISWHITE
        imagej, tags = tiff.imagej_metadata or {}, stacks[0].keyframe.tags
        across, down = stacks[0].keyframe.resolution
        if TURNS.get(tags.valueof("Orientation"), Turn()).transpose:
            across, down = down, across
    if imagej.get("cf") == 0:  # ImageJ's straight-line calibration, by which it stores a sign.
        line = float(imagej.get("c1", 1)), float(imagej.get("c0", 0))
        pages = [rescale(page, *line) for page in pages]
    unit = MILLIMETRES.get(str(imagej.get("unit", "")).lower().replace("\\u00b5", "u"))
    spacing = (unit / down, unit / across) if unit and across > 0 and down > 0 else None
    aspect = aspect_of(across, down)
    return picture_frames(entry, pages, inverted=inverted, aspect=aspect, spacing=spacing)


def _pages(stack: Any) -> list[Pixels]:
    first = stack.keyframe
    rows, columns = first.imagelength, first.imagewidth
    count = stack.size // max(first.size, 1)
    check_size(
        rows=rows,
        columns=columns,
        frames=count,
        pixel_bytes=stack.dtype.itemsize * first.samplesperpixel,
    )
    # Shape: (pages, separate samples, depth, rows, columns, interleaved samples).
    pixels = stack.asarray(maxworkers=1).reshape(-1, *first.shaped)
    pixels = np.moveaxis(pixels, 1, -1).reshape(-1, rows, columns, first.samplesperpixel)
    if first.photometric == PHOTOMETRIC.PALETTE:
        pixels = (first.colormap.T >> 8).astype(np.uint8)[pixels[..., 0]]
    elif first.photometric == PHOTOMETRIC.YCBCR and first.compression not in JPEGS:
        from pydicom.pixels.processing import convert_color_space

        pixels = convert_color_space(pixels[..., :3], "YBR_FULL", "RGB")
    elif first.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        pixels = pixels[..., :3]
    elif first.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        raise ValueError("its colour space is not grey, RGB or a palette")
    else:
        pixels = pixels[..., 0]
    turn = TURNS.get(first.tags.valueof("Orientation"), Turn())
    return [turn.apply(page.astype(np.uint8) if page.dtype == bool else page) for page in pixels]


@contextmanager
def _logged_errors_raise() -> Iterator[None]:
    """Raise if tifffile logs an error. For broken pages it only logs, and returns the first."""
    handler = BufferingHandler(capacity=10**6)
    logger = logging.getLogger("tifffile")
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
    if any(record.levelno >= logging.ERROR for record in handler.buffer):
        raise ValueError("its pages are damaged or cut short")
