"""A component's centroid, size, radial signature and boundary, as one vector (Pilevar 2011).

Points are complex numbers, x + iy, with x to the right and y up, so that angles turn
anticlockwise on screen.
"""

from dataclasses import dataclass
from math import ceil

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Booleans, Floats
from likecase.errors import MaskError

Points = NDArray[np.complexfloating]

FEATURES = 8
RAYS = 32
BOUNDARY_POINTS = 128
_HARMONICS = np.r_[1:17, -16:0]
SHAPE_LENGTH = 3 + RAYS + 2 * len(_HARMONICS)
_TRACED_SIDE = 96


@dataclass(frozen=True, eq=False)
class Shapes:
    """Names for the parts of `describe_shape`'s vectors: (..., SHAPE_LENGTH)."""

    vectors: Floats

    @property
    def centroid(self) -> Points:
        """Offset from the image's middle, as a fraction of its longer side."""
        return np.asarray(self.vectors[..., 0] + 1j * self.vectors[..., 1])

    @property
    def size(self) -> Floats:
        """Square root of the area, as a fraction of the image's longer side."""
        return self.vectors[..., 2]

    @property
    def signature(self) -> Floats:
        """See `radial_signature`. Shape: (..., RAYS)."""
        return self.vectors[..., 3 : 3 + RAYS]

    @property
    def features(self) -> Floats:
        """The signature at 0, 45, ... 315 degrees. Shape: (..., FEATURES)."""
        return self.signature[..., :: RAYS // FEATURES]

    @property
    def roundness(self) -> Floats:
        """4 pi area / perimeter squared: 1 for a circle, and less for all else."""
        # The boundary is sampled at even speed, so Parseval's theorem gives its length.
        squares = np.tile(_HARMONICS**2, 2).astype(np.float32)
        return np.asarray(1 / (np.pi * (self.vectors[..., 3 + RAYS :] ** 2 @ squares)))

    @property
    def boundary(self) -> Points:
        """The outline, centred on zero, at unit size. Shape: (..., BOUNDARY_POINTS)."""
        real, imaginary = np.split(self.vectors[..., 3 + RAYS :], 2, axis=-1)
        spectrum = np.zeros((*real.shape[:-1], BOUNDARY_POINTS), complex)
        spectrum[..., _HARMONICS] = real + 1j * imaginary
        return np.fft.ifft(spectrum, norm="forward")


def describe_shape(mask: Booleans, *, spacing: tuple[float, float] = (1, 1)) -> Floats:
    """Describe the outer outline of a mask's largest piece. `Shapes` names the parts.

    The mask is upright and covers its whole image; `spacing` is the distance between rows and
    between columns. Shape: (SHAPE_LENGTH,).
    """
    rows, columns = mask.shape
    column, row = _trace(mask).T
    outline = (column - columns / 2) * spacing[1] + 1j * (rows / 2 - row) * spacing[0]
    outline /= max(rows * spacing[0], columns * spacing[1])

    following = np.roll(outline, -1)
    triangles = _cross(outline, following) / 2
    area = triangles.sum()
    centroid = (triangles * (outline + following)).sum() / (3 * area)
    size = np.sqrt(abs(area))
    outline = (outline - centroid) / size

    descriptors = np.fft.fft(_evenly_spaced(outline), norm="forward")[_HARMONICS]
    parts = [centroid.real, centroid.imag, size], radial_signature(outline)
    return np.concatenate([*parts, descriptors.real, descriptors.imag], dtype=np.float32)


def radial_signature(outline: Points, *, rays: int = RAYS) -> Floats:
    """Return the distance from the origin to a closed outline along evenly spaced rays.

    Rays start at +x and turn anticlockwise. A ray that crosses a concave outline several times
    takes the farthest crossing; one that misses it, from a centroid outside, gives 0. Distances
    are divided by their mean, so scaling the outline changes nothing. Shape: (rays,).
    """
    # Turning the outline back by each ray's angle lays that ray along +x.
    turned = np.exp(-2j * np.pi * np.arange(rays) / rays)[:, None] * np.append(outline, outline[0])
    above = turned.imag > 0
    ray, edge = np.nonzero(above[:, :-1] != above[:, 1:])
    start, end = turned[ray, edge], turned[ray, edge + 1]
    reach = np.zeros(rays)
    np.maximum.at(reach, ray, _cross(start, end) / (end.imag - start.imag))
    return np.asarray(reach / reach.mean())


def _trace(mask: Booleans) -> Floats:
    """Return the largest piece's outline as (column, row), from the image's corner."""
    pixels = np.ascontiguousarray(mask, dtype=bool).view(np.uint8)
    left, top, width, height = cv2.boundingRect(pixels)
    if width == 0:
        raise MaskError("an empty mask has no shape")
    # Contours run through pixel centres. Enlarging first brings them to the pixels' edges, which
    # keeps small shapes in proportion and gives even a line an area.
    zoom = max(2, ceil(_TRACED_SIDE / max(width, height)))
    crop = pixels[top : top + height, left : left + width] * np.uint8(255)
    framed = cv2.copyMakeBorder(crop, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    enlarged = cv2.resize(framed, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_LINEAR) > 127
    pieces, _ = cv2.findContours(
        enlarged.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    largest = max(pieces, key=cv2.contourArea)[:, 0]
    return np.asarray((largest + 0.5) / zoom + (left - 1, top - 1))


def _evenly_spaced(outline: Points) -> Points:
    closed = np.append(outline, outline[0])
    travelled = np.append(0, np.abs(np.diff(closed)).cumsum())
    stops = np.arange(BOUNDARY_POINTS) * (travelled[-1] / BOUNDARY_POINTS)
    return np.asarray(np.interp(stops, travelled, closed))


def _cross(first: Points, second: Points) -> Floats:
    return np.asarray((first.conj() * second).imag)
