"""One slice of anatomy, painted as tissues on a grid finer than the scan's."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from likecase.arrays import Floats

from .outlines import heading, smooth
from .tissues import Tissue

Mask = NDArray[np.uint8]
GRID = 512
_SHIFT = 4  # fractional bits of OpenCV's drawing coordinates
_CIRCLE = heading(np.linspace(0, 2 * np.pi, 10, endpoint=False))


class Canvas:
    """A square, `width` mm across, at a `level` from 0 (bottom of the slab) to 1 (top).

    All slices of a patient start from the same random state, which is what makes them the same
    person. So the number of random draws must never depend on the level.
    """

    def __init__(self, width: float, level: float, seed: np.random.SeedSequence) -> None:
        self.level = level
        self.random = np.random.default_rng(seed)
        self.indices: Mask = np.zeros((GRID, GRID), np.uint8)
        self.palette: dict[Tissue, int] = {}  # numbered from 1, since 0 is the air outside
        self.mass: tuple[Floats, float, float] | None = None  # centre, push and reach in mm
        self._scale = GRID / width

    def drift(self, spread: float, *shape: int) -> Floats:
        """Return Gaussian numbers that change smoothly through the slab."""
        first, second = self.random.normal(0, spread, (2, *shape))
        return np.asarray(first * np.cos(2 * self.level) + second * np.sin(2 * self.level))

    def outline(self, controls: Floats, *, vary: float = 1.2) -> Floats:
        """Return this patient's version of an outline, each control moved by about `vary` mm."""
        return smooth(controls + self.drift(vary, *controls.shape))

    def blob(
        self, centre: ArrayLike, radii: ArrayLike, *, turn: float = 0, rough: float = 0.04
    ) -> Floats:
        """Return an uneven ellipse, turned clockwise by `turn` radians."""
        cos, sin = np.cos(turn), np.sin(turn)
        controls = _CIRCLE * np.asarray(radii) * np.exp(self.drift(rough, len(_CIRCLE), 1))
        return smooth(controls @ np.array([[cos, sin], [-sin, cos]]) + np.asarray(centre))

    def lesion_radius(self, smallest: float, largest: float) -> float:
        """Return a radius that peaks inside the slab and tapers, without vanishing, to its ends."""
        peak, widest = self.random.uniform((0.35, smallest), (0.65, largest))
        return float(widest * np.sqrt(1 - 1.5 * (self.level - peak) ** 2))

    def mask(self, *outlines: Floats) -> Mask:
        """Return the union of the outlines' insides, 255 inside and 0 outside."""
        mask = np.zeros_like(self.indices)
        for outline in outlines:
            cv2.fillPoly(mask, [self._pixels(outline)], (255,), shift=_SHIFT)
        return mask

    def paint(self, tissue: Tissue, mask: Mask) -> None:
        """Put a tissue wherever the mask is set."""
        cv2.copyTo(np.full_like(mask, self._index(tissue)), mask, self.indices)

    def fill(self, tissue: Tissue, outline: Floats, *, within: Mask | None = None) -> None:
        """Fill an outline, unless it has shrunk to a point."""
        if within is not None:
            self.paint(tissue, self.mask(outline) & within)
        elif (outline[0] != outline[len(outline) // 2]).any():
            cv2.fillPoly(self.indices, [self._pixels(outline)], self._index(tissue), shift=_SHIFT)

    def stroke(
        self, tissue: Tissue, paths: Iterable[Floats], width: float, *, within: Mask | None = None
    ) -> None:
        """Draw open paths, `width` mm wide."""
        target = self.indices if within is None else self.indices.copy()
        if isinstance(paths, np.ndarray):
            lines = list(self._pixels(paths))
        else:
            lines = [self._pixels(path) for path in paths]
        # OpenCV draws thick lines about a pixel wider than asked.
        thickness = max(1, round(width * self._scale - 0.5))
        cv2.polylines(target, lines, False, self._index(tissue), thickness, shift=_SHIFT)
        if within is not None:
            cv2.copyTo(target, within, self.indices)

    def layers(self, outline: Floats, *layers: tuple[Tissue, float]) -> None:
        """Fill nested copies of an outline, each scaled about its middle, outermost first."""
        middle = outline.mean(axis=0)
        for tissue, scale in layers:
            self.fill(tissue, middle + (outline - middle) * scale)

    def bone(self, outline: Floats, cortex: Tissue, marrow: Tissue) -> None:
        """Fill an outline with marrow inside a thin cortex."""
        self.fill(marrow, outline)
        self.stroke(cortex, [outline], 1.6)

    def where(self, tissue: Tissue) -> Mask:
        """Return the mask of a tissue as painted so far."""
        return np.asarray(self.indices == self._index(tissue)[0]).view(np.uint8) * np.uint8(255)

    def _index(self, tissue: Tissue) -> Sequence[int]:
        return (self.palette.setdefault(tissue, len(self.palette) + 1),)

    def _pixels(self, path: Floats) -> NDArray[np.int32]:
        if self.mass is not None:
            centre, push, reach = self.mass
            away = path - centre
            distance = np.hypot(away[..., :1], away[..., 1:]) + 1e-6
            path = path + away / distance * push * np.exp(-((distance / reach) ** 2))
        return np.asarray((path * self._scale + GRID / 2) * 2**_SHIFT, np.int32)
