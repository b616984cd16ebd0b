"""Take from an image what the catalog keeps: its digests, mean value and thumbnail."""

import hashlib
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from likecase.arrays import Bytes, Pixels, bands
from likecase.features.display import fitted, resized, show, without_false_colour
from likecase.features.image.grid import DARK
from likecase.geometry import Turn
from likecase.records import Extract, Image

REVISION = 2
"""Of the rules by which files are read and shown. Raise it, and `reencode` reads them again."""
THUMBNAIL_SIDE = 160
THUMBNAIL_BYTES = 4500
QUALITIES = (75, 55, 35, 15)


def extract(image: Image, levels: Bytes | None = None) -> tuple[Extract, Bytes]:
    """Return what the catalog keeps of an image, and the picture for the encoder.

    `levels` are its `scan_levels`, if they are at hand.
    """
    picture = show(image, levels=levels)
    header = image.header
    small = resized(picture, *fitted(picture.shape[0], picture.shape[1], THUMBNAIL_SIDE))
    if header.role == "scan" and _is_blank(small):
        header = replace(header, role="blank")
    pixels = without_false_colour(image.pixels)
    turn = Turn.upright(header.affine)
    kept = Extract(
        header=header,
        shape=(pixels.shape[0], pixels.shape[1]),
        digest=digest_of(image),
        stored_digest=None if turn == Turn() else _digest(pixels),
        mean=mean_value(pixels),
        thumbnail=_jpeg(small),
    )
    return kept, picture


def thumbnail_picture(jpeg: bytes) -> Bytes:
    """Return a thumbnail's pixels, grey or RGB."""
    picture = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_ANYCOLOR), np.uint8)
    return picture if picture.ndim == 2 else np.ascontiguousarray(picture[..., ::-1])


def digest_of(image: Image) -> bytes:
    """Hash an image's upright pixel values, so that one picture has one digest in any format."""
    return _digest(Turn.upright(image.affine).apply(without_false_colour(image.pixels)))


def turn_to(image: Image, stored: bytes | None) -> Turn | None:
    """Return the turn that gives an image's pixels a digest of stored values, if one does."""
    pixels = without_false_colour(image.pixels)
    turns = (Turn(*each) for each in product((False, True), repeat=3))
    return next((turn for turn in turns if _digest(turn.apply(pixels)) == stored), None)


def mean_value(pixels: Pixels) -> float:
    """Return the mean of the finite modality values (El Houby's equations 1 and 4)."""
    if pixels.dtype == np.uint8 and pixels.flags.c_contiguous and pixels.size:
        return sum(cv2.sumElems(pixels)) / pixels.size  # As exact, and several times as fast.
    values = pixels[np.isfinite(pixels)] if pixels.dtype.kind == "f" else pixels
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(values.mean(dtype=np.float64))) if values.size else 0.0


def _is_blank(picture: Bytes) -> bool:
    return bool(np.count_nonzero(picture > DARK) < 0.002 * picture.size or np.ptp(picture) < 8)


def _digest(pixels: Pixels) -> bytes:
    """Hash the values, whatever type holds them. Adding zero turns -0.0 into 0.0."""
    digest = hashlib.sha256(repr(pixels.shape).encode())
    with np.errstate(all="ignore"):
        for band in bands(pixels):
            digest.update(np.add(pixels[band], 0, dtype="<f4", order="C", casting="unsafe").data)
    return digest.digest()[:16]


def _jpeg(picture: Bytes) -> bytes:
    channels = picture if picture.ndim == 2 else picture[..., ::-1]
    for quality in QUALITIES:
        options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
        encoded = cv2.imencode(".jpg", channels, options)[1]
        if len(encoded) <= THUMBNAIL_BYTES:
            break
    return encoded.tobytes()
