"""The one rule that turns pixels into what the encoder and the thumbnails see."""

import cv2
import numpy as np

from likecase.arrays import Booleans, Bytes, Floats, Pixels, bands, is_measured
from likecase.features.borders import even_borders, outside_apertures
from likecase.geometry import Turn
from likecase.hounsfield import hounsfield_offset
from likecase.records import Header, Image

LONGEST_SIDE = 512
HOUNSFIELD = (-1000, -400, -160, 0, 80, 240, 1200), (0, 50, 64, 120, 180, 220, 255)
"""Lung, soft tissue and bone windows joined into one rising curve: (HU, grey levels)."""
SUV = (0, 2.5, 6, 20), (0, 130, 210, 255)
PERCENTILES = 0.5, 99.5
STEPS = 4096


def show(image: Image, *, longest: int = LONGEST_SIDE, levels: Bytes | None = None) -> Bytes:
    """Return an image upright, with square pixels, 8 bits deep and at most `longest` a side.

    `levels` are its `scan_levels`, if they are at hand.
    Shape: (rows, columns), or (rows, columns, 3) if it really has colour.
    """
    size = fitted(*upright_extent(image), min(max(image.pixels.shape[:2]), longest))
    return resized(scan_levels(image) if levels is None else levels, *size)


def scan_levels(image: Image) -> Bytes:
    """Return the upright pixels 8 bits deep, with all that surrounds the scan in black."""
    turn = Turn.upright(image.affine)
    pixels = without_false_colour(turn.apply(image.pixels))
    outside = outside_apertures(image)
    outside = None if outside is None else turn.apply(outside)
    levels = _levels(pixels, image.header, outside)
    if image.header.hounsfield or image.header.suv_factor:
        return levels
    if (border := even_borders(levels)) is None:
        return levels
    return _levels(pixels, image.header, border if outside is None else border | outside)


def upright_extent(image: Image) -> tuple[float, float]:
    """Return an image's height and width as it is shown: in mm, if it has a pixel spacing."""
    header = image.header
    sides = np.multiply(image.pixels.shape[:2], header.spacing or (header.aspect, 1.0))
    return Turn.upright(header.affine).sides(*sides)


def extent(image: Image) -> float:
    """Return the length of an image's longer side in mm.

    Without a pixel spacing, a displayed pixel counts as 1 mm, which is about right for a slice.
    """
    if (spacing := image.header.spacing) is None:
        return min(max(image.pixels.shape[:2]), LONGEST_SIDE)
    return float(np.multiply(image.pixels.shape[:2], spacing).max())


def hounsfield_zero(image: Image) -> float | None:
    """Return the value that stands for 0 HU, which is mostly 0; None unless it is grey CT."""
    header = image.header
    if header.hounsfield is False or (pixels := without_false_colour(image.pixels)).ndim == 3:
        return None
    return header.hounsfield_offset if header.hounsfield else hounsfield_offset(pixels)


def fitted(height: float, width: float, side: int) -> tuple[int, int]:
    """Return the (rows, columns) that have this shape and this longer side."""
    scale = side / max(height, width)
    return max(round(height * scale), 1), max(round(width * scale), 1)


def resized(picture: Bytes, rows: int, columns: int) -> Bytes:
    """Resize a picture: by averaging if it shrinks, and by cubic interpolation if it grows."""
    shrinks = rows * columns < picture.shape[0] * picture.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(picture, (columns, rows), interpolation=method), np.uint8)


def luminance(picture: Bytes) -> Bytes:
    """Return a displayed picture in grey."""
    grey = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return np.asarray(grey, np.uint8)


def grey_square(picture: Bytes, side: int) -> Floats:
    """Average a picture's channels, and shrink it to a square. Shape: (side, side)."""
    grey = picture if picture.ndim == 2 else picture.mean(axis=2)
    small = cv2.resize(grey.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.float32)


def without_false_colour(pixels: Pixels) -> Pixels:
    """Return grey that was saved as three equal channels as one channel."""
    if pixels.ndim == 2:
        return pixels
    sample_first = (pixels[::16, ::16], pixels)
    grey = all(np.array_equal(each[..., 0], each[..., i]) for each in sample_first for i in (1, 2))
    return pixels[..., 0] if grey else pixels


def _levels(pixels: Pixels, header: Header, outside: Booleans | None) -> Bytes:
    if pixels.ndim == 2:
        return _grey_levels(pixels, header, outside)
    levels = pixels if pixels.dtype == np.uint8 else _curve(pixels, *_window(pixels, outside))
    return levels if outside is None else levels * ~outside[..., np.newaxis]


def _grey_levels(pixels: Pixels, header: Header, unmeasured: Booleans | None) -> Bytes:
    if pixels.dtype.kind == "f" or header.padding is not None:
        missing = ~is_measured(pixels, header.padding)
        unmeasured = missing if unmeasured is None else unmeasured | missing
    if (offset := hounsfield_zero(Image(pixels, header=header))) is not None:
        levels = _curve(pixels, np.add(HOUNSFIELD[0], offset), HOUNSFIELD[1])
    elif header.suv_factor:
        levels = _curve(pixels, np.divide(SUV[0], header.suv_factor), SUV[1])
    else:
        levels = _curve(pixels, *_window(pixels, unmeasured))
        # Calibrated values mean the same however the file asks to be shown.
        levels = 255 - levels if header.inverted else levels
    if unmeasured is not None:
        levels[unmeasured] = 0
    return levels


def _window(pixels: Pixels, unmeasured: Booleans | None) -> tuple[Floats, tuple[int, int]]:
    stride = max(int(np.sqrt(pixels.size / 16_000)), 1)
    sample = pixels[::stride, ::stride]
    if unmeasured is not None:
        sample = sample[~unmeasured[::stride, ::stride]]
    ordered = np.sort(sample.astype(np.float64), axis=None) if sample.size else np.zeros(1)
    ends = ordered[(np.multiply(PERCENTILES, len(ordered) - 1) / 100).round().astype(int)]
    if ends[0] == ends[1]:  # A small thing on an even ground.
        measured = pixels if unmeasured is None else pixels[~unmeasured]
        ends = np.array([measured.min(), measured.max()] if measured.size else ends, np.float64)
    return ends, (0, 255)


def _curve(pixels: Pixels, values: Floats | tuple[float, ...], levels: tuple[int, ...]) -> Bytes:
    """Map values to levels through a table, which is many times faster than interpolating."""
    low, high = float(values[0]), float(values[-1])
    if not low < high:
        return np.zeros(pixels.shape, np.uint8)
    shown = np.empty(pixels.shape, np.uint8)
    precision = np.float64 if pixels.itemsize > 4 else np.float32
    with np.errstate(all="ignore"):
        table = np.interp(np.linspace(low, high, STEPS), values, levels).round().astype(np.uint8)
        for band in bands(pixels):
            steps = np.subtract(pixels[band], low, dtype=precision)
            steps *= (STEPS - 1) / (high - low)
            indexes = np.clip(steps, 0, STEPS - 1, out=steps).astype(np.intp)
            table.take(indexes, mode="clip", out=shown[band])
    return shown
