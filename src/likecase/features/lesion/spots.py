"""Find and describe spots: the small blobs that stand out, such as nodules."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Booleans, Bytes, Floats, Integers
from likecase.features.display import extent, show
from likecase.features.lesion.blobs import FINEST_SIGMA, Blobs, detect_blobs
from likecase.geometry import bounding_box
from likecase.places import SPOT
from likecase.records import Image

LONGEST_SIDE = 3072
"""Of the picture to look in. It bounds the memory that one image needs."""
SLICE_SPOTS = 60
CANDIDATES_PER_SPOT = 2
MOST_SPOTS = 512
WIDTH_PER_SIGMA = 3.5
RADII = np.array([0, 0.8, 1.5, 2.2, 3, 4, 5.5, 8, 12, 18], np.float32)
"""Of the rings, in sigmas."""
RING_WEIGHTS = np.linspace(0.2, 0.35, len(RADII) - 1)
CORE, SURROUND = slice(0, 2), slice(4, 6)
ANGLES, QUANTILES = 24, 4
OPPONENTS = np.array([[1, 0.5], [-1, 0.5], [0, -1]], np.float32)
"""From red, green and blue to red less green, and yellow less blue."""
RIVALS = 16
ISOLATION_WEIGHT, STRENGTH_WEIGHT = 1.25, 0.6
STEP = 1 / 32
"""Of a stored descriptor's values."""


@dataclass(frozen=True, eq=False)
class Spots:
    """Spots of one image or of several. Lengths are fractions of the upright image's sides."""

    records: NDArray[np.void]

    def __len__(self) -> int:
        return len(self.records)

    @classmethod
    def unpack(cls, packed: bytes) -> "Spots":
        """Read what `pack` wrote. The bytes of several images may be joined."""
        return cls(np.frombuffer(packed, SPOT))

    @classmethod
    def joined(cls, several: Sequence["Spots"]) -> "Spots":
        return cls.unpack(b"".join(each.pack() for each in several))

    def pack(self) -> bytes:
        return self.records.tobytes()

    def take(self, indexes: Integers) -> "Spots":
        return Spots(self.records[indexes])

    @property
    def centres(self) -> Floats:
        """(x, y). Shape: (spots, 2)."""
        return self.records["centre"].astype(np.float32) / 65535

    @property
    def sizes(self) -> Floats:
        """(width, height). Shape: (spots, 2)."""
        return self.records["size"].astype(np.float32)

    @property
    def boxes(self) -> Floats:
        """(left, top, right, bottom). Shape: (spots, 4)."""
        half = self.sizes / 2
        return np.hstack([self.centres - half, self.centres + half]).clip(0, 1)

    @cached_property
    def descriptors(self) -> Floats:
        """To compare by Euclidean distance. The last value is the salience. Shape: (spots, 44)."""
        return descriptors_of(self.records["code"])

    @property
    def salience(self) -> Floats:
        """How much each stands out, as a logarithm: above 0 for a clear spot. Shape: (spots,)."""
        return self.descriptors[:, -1]

    @property
    def bright(self) -> Booleans:
        """Whether each is brighter than its surroundings. Shape: (spots,)."""
        return np.asarray(self.descriptors[:, :QUANTILES].sum(axis=1) > 0)

    def under(self, mask: Booleans, *, surely: bool = False) -> "Spots":
        """Return the spot that an upright mask outlines, or none if no spot lies in it.

        With `surely`, also none where a fainter spot than any of these might fit better.
        """
        sides = np.array(mask.shape[::-1])
        corners = np.reshape(bounding_box(mask), (2, 2))
        width = np.sqrt(np.count_nonzero(mask))
        away = np.linalg.norm(self.centres * sides - corners.mean(axis=0), axis=1) / width
        misfit = np.log(np.sqrt((self.sizes * sides).prod(axis=1)) / width)
        fitting = np.flatnonzero(_inside(mask, self.centres))
        fit = (self.salience - 2 * misfit**2 - 2 * away**2)[fitting]
        best = np.argsort(-fit)[:1]
        if surely and len(best) and fit[best[0]] < self.salience.min():
            best = best[:0]
        return self.take(fitting[best])


def descriptors_of(codes: NDArray[np.int8]) -> Floats:
    """Turn the stored int8 codes of spots into their descriptors."""
    return codes.astype(np.float32) * STEP


def squared_distances(first: Floats, second: Floats) -> Floats:
    """Compare each row with each. Shapes: (m, d) and (n, d) give (m, n)."""
    lengths = np.vecdot(first, first)[:, None] + np.vecdot(second, second)
    return np.asarray(np.maximum(lengths - 2 * first @ second.T, 0))


def spots_of(image: Image, *, alone: bool, levels: Bytes | None = None) -> Spots:
    """Return the spots to store for an image. `levels` are its `scan_levels`, if they are at hand.

    A large picture that stands `alone` gets more than one slice of many.
    """
    rows, columns = image.pixels.shape[:2]
    count = int(np.clip(alone * np.sqrt(rows * columns) / 6, SLICE_SPOTS, MOST_SPOTS))
    shown = show(image, longest=LONGEST_SIDE, levels=levels)
    return find_spots(shown, extent=extent(image), count=count)


def find_spots(picture: Bytes, *, extent: float, count: int) -> Spots:
    """Return up to `count` spots of a displayed picture, the most salient first.

    `extent` is the picture's longer side in mm.
    """
    blobs = detect_blobs(_green(picture), most=CANDIDATES_PER_SPOT * count)
    salience = _salience(blobs)
    chosen = np.argsort(-salience, kind="stable")[:count]
    return _described(picture, blobs.take(chosen), salience[chosen], extent)


def spot_finder(picture: Bytes, *, extent: float) -> Callable[[Booleans], Spots]:
    """Return a function that gives the spot that a mask outlines, however faint, or none.

    A mask is upright, and covers the whole picture at any resolution.
    """
    blobs = detect_blobs(_green(picture))
    salience = _salience(blobs)
    centres = (np.c_[blobs.x, blobs.y] + 0.5) / picture.shape[1::-1]

    def find(mask: Booleans) -> Spots:
        inside = np.flatnonzero(_inside(mask, centres))
        chosen = inside[np.argsort(-salience[inside], kind="stable")[:MOST_SPOTS]]
        return _described(picture, blobs.take(chosen), salience[chosen], extent).under(mask)

    return find


def _green(picture: Bytes) -> Bytes:
    """Return a colour picture's green channel, in which blood and melanin contrast most."""
    return picture if picture.ndim == 2 else picture[..., 1]


def _inside(mask: Booleans, centres: Floats) -> Booleans:
    sides = np.array(mask.shape[::-1])
    x, y = np.minimum(centres * sides, sides - 1).astype(int).T
    return np.asarray(mask[y, x])


def _described(picture: Bytes, blobs: Blobs, salience: Floats, extent: float) -> Spots:
    sides = np.array(picture.shape[1::-1])
    records = np.zeros(len(salience), SPOT)
    if len(records):
        records["centre"] = np.rint((np.c_[blobs.x, blobs.y] + 0.5) / sides * 65535)
        records["size"] = WIDTH_PER_SIGMA * blobs.sigma[:, None] / sides
        size = np.log(blobs.sigma * extent / sides.max() / 2)
        values = np.c_[_appearance(_rings(picture, blobs), blobs), size, salience]
        records["code"] = np.rint(values / STEP).clip(-127, 127)
    return Spots(records)


def _salience(blobs: Blobs) -> Floats:
    """Score how much each blob stands out: by being alone, and by being among the strongest."""
    strength = np.log(np.abs(blobs.strength))
    relative = strength.copy()
    for alike in (blobs.strength > 0, blobs.strength < 0):
        if alike.any():
            relative[alike] -= np.sort(strength[alike])[-RIVALS:].mean()
    isolation = strength - np.log(blobs.clutter)
    return np.asarray(ISOLATION_WEIGHT * (isolation - 1) + STRENGTH_WEIGHT * relative)


def _rings(picture: Bytes, blobs: Blobs) -> Floats:
    """Sample rings around each blob, in its own octave. Shape: (blobs, rings, angles, channels)."""
    offsets = np.outer(RADII, np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES)).ravel()
    points = (blobs.x + 1j * blobs.y)[:, None] + blobs.sigma[:, None] * offsets
    octaves = np.log2(blobs.sigma / FINEST_SIGMA).clip(0).astype(int)
    rings = np.empty((*points.shape, picture.size // np.prod(picture.shape[:2])), np.float32)
    level = np.asarray(cv2.GaussianBlur(picture, (3, 3), 0))
    for octave in range(octaves.max() + 1):
        if (own := octaves == octave).any():
            at = points[own] / 2**octave
            x, y = at.real.astype(np.float32), at.imag.astype(np.float32)
            sampled = cv2.remap(level, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            rings[own] = np.atleast_3d(sampled)
        level = np.asarray(cv2.pyrDown(level))
    return rings.reshape(len(points), len(RADII), ANGLES, -1)


def _appearance(rings: Floats, blobs: Blobs) -> Floats:
    """Describe rings by their sorted levels, so that turning or mirroring changes nothing."""
    count, channels = len(rings), rings.shape[-1]
    core = rings[:, CORE].mean(axis=(1, 2))
    surround = np.median(rings[:, SURROUND].reshape(count, -1, channels), axis=1)
    green = channels // 2
    ground = surround[:, green, None]
    contrast = np.abs(core[:, green, None] - ground) / 2 + 1.5 * np.abs(blobs.strength)[:, None] + 1
    ordered = np.sort(rings[:, 1:, :, green], axis=2)
    quantiles = ordered.reshape(count, -1, ANGLES // QUANTILES).mean(axis=2)
    profile = np.arcsinh(3 * (quantiles - ground) / contrast) * RING_WEIGHTS.repeat(QUANTILES)
    colour = np.zeros((count, 4))
    if channels == 3:
        tint = np.tanh((core - surround) @ OPPONENTS / contrast / 2)
        colour = np.c_[tint, surround @ OPPONENTS / 255]
    return np.hstack([profile, colour, np.log(contrast / 32) / 3, (ground - 96) / 80])
