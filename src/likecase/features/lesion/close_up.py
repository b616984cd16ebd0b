"""Take a lesion's close-up, its spot and its values from the original pixels."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from likecase.arrays import Booleans, Bytes, Floats, Pixels, is_measured
from likecase.features.display import (
    extent,
    hounsfield_zero,
    show,
    without_false_colour,
)
from likecase.features.image.grid import DARK
from likecase.features.lesion.spots import LONGEST_SIDE, spot_finder
from likecase.geometry import Turn, relative_box
from likecase.records import Box, Image

SIDE = 168
FIELD = 2.0
"""The close-up's width, in widths of the lesion."""
NARROWEST = 16
"""In pixels."""
BLACK = DARK + 8
"""The close-up's lowest level. Anything darker the encoder would drop as background."""
LUNG, SOFT_TISSUE, BONE = (-1350, 150), (-160, 240), (-450, 1050)
"""The usual CT windows, in HU."""
SPOT_SHARE = 0.12
"""The widest spot, as a share of the image's longer side."""


class CloseUp(NamedTuple):
    """A magnified view of an outlined lesion, ready to be encoded."""

    picture: Bytes
    mask: Booleans
    """Of the lesion, in `picture`."""
    width_mm: float
    """The side of a square with the lesion's area."""
    spot: bytes
    """The spot that it outlines, packed; empty if it is too wide for one, or holds none."""


def close_ups(image: Image, masks: Iterable[Booleans]) -> Iterator[CloseUp]:
    """Yield a close-up for each upright mask."""
    picture = find_spot = None
    for mask in masks:
        picture = show(image, longest=LONGEST_SIDE) if picture is None else picture
        spot = b""
        if could_be_spot(mask):
            find_spot = find_spot or spot_finder(picture, extent=extent(image))
            spot = find_spot(mask).pack()
        yield CloseUp(*magnified(image, picture, mask), float(_width(mask) * extent(image)), spot)


def could_be_spot(mask: Booleans) -> bool:
    """Tell whether a lesion is narrow enough to have a spot stored for it."""
    return _width(mask) < SPOT_SHARE


def values_under(image: Image, box: Box, crop: Booleans) -> tuple[float | None, float | None]:
    """Return the mean and the standard deviation in modality values, or in SUV for PET.

    Colour is averaged to grey. Both are None if no pixel there holds a value.
    """
    header, (x0, y0, x1, y1) = image.header, box
    values = image.pixels[y0:y1, x0:x1][crop].astype(np.float64)
    values = values.mean(axis=1) if values.ndim == 2 else values
    values = values[is_measured(values, header.padding)]
    values = (values - (hounsfield_zero(image) or 0)) * (header.suv_factor or 1)
    return (float(values.mean()), float(values.std())) if len(values) else (None, None)


def magnified(image: Image, picture: Bytes, mask: Booleans) -> tuple[Bytes, Booleans]:
    """Return a square view of a lesion and its surroundings, and the lesion's mask in it.

    `picture` is the image as `show` gives it at full resolution, and `mask` is upright and
    covers it at any resolution. Shapes: (168, 168), with colour if `picture` has it.
    """
    sides = np.array(picture.shape[1::-1])
    corners = relative_box(mask)
    width = max(FIELD * ((corners[1] - corners[0]) * sides).max(), NARROWEST)
    window = corners.mean(axis=0) + np.array([[-0.5], [0.5]]) * width / sides
    cover = _cut(mask, window, cv2.BORDER_CONSTANT)
    inside = cover >= cover.max() / 2
    if (zero := hounsfield_zero(image)) is not None:
        values = Turn.upright(image.affine).apply(without_false_colour(image.pixels))
        view = _cut(values, window, cv2.BORDER_REPLICATE) - zero
        low, high = lesion_window(view, inside)
    else:
        view, (low, high) = _cut(picture, window, cv2.BORDER_REPLICATE), (0, 255)
    levels = BLACK + (255 - BLACK) * ((view - low) / (high - low)).clip(0, 1)
    return np.rint(levels).astype(np.uint8), inside


def lesion_window(values: Floats, inside: Booleans) -> tuple[float, float]:
    """Return the CT window, in HU, that suits a lesion and what lies around it.

    It is soft tissue's, lung's where air surrounds the lesion, and bone's where the lesion is
    dense. Between them it blends, so that two lesions that are alike are shown alike.
    """
    airy = np.interp(np.percentile(values, 40), (-600, -300), (1, 0))
    dense = np.interp(np.percentile(values[inside], 75), (200, 400), (0, 1))
    low, high = (1 - airy) * (
        (1 - dense) * np.array(SOFT_TISSUE) + dense * np.array(BONE)
    ) + airy * np.array(LUNG)
    return float(low), float(high)


def _width(mask: Booleans) -> float:
    """Return the side of a square with a mask's area, as a share of its image's longer side."""
    return float(np.sqrt(np.count_nonzero(mask)) / max(mask.shape))


def _cut(pixels: Pixels, window: Floats, border: int) -> Floats:
    """Resample a window, given by two corners as fractions, which may reach past the edge."""
    sides = np.array(pixels.shape[1::-1])
    corners = window * sides
    start = (np.floor(corners[0]) - 2).clip(0, sides - 1).astype(int)
    end = (np.ceil(corners[1]) + 2).clip(start + 1, sides).astype(int)
    part = pixels[start[1] : end[1], start[0] : end[0]].astype(np.float32)
    part = np.nan_to_num(part, nan=LUNG[0], posinf=BONE[1], neginf=LUNG[0])
    # Interpolation alone would alias, so a large part is first averaged down.
    steps = (corners[1] - corners[0]) / SIDE
    reduced = np.ceil((end - start) / np.maximum(steps, 1)).astype(int)
    part = np.asarray(cv2.resize(part, reduced.tolist(), interpolation=cv2.INTER_AREA), np.float32)
    scale = reduced / (end - start)
    matrix = np.c_[np.diag(steps * scale), (corners[0] - start + steps / 2) * scale - 0.5]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(part, matrix, (SIDE, SIDE), flags=flags, borderMode=border))
