"""Where a pixel grid lies in the patient, and how it turns to the radiological convention."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import TypeVar

import numpy as np

from likecase.arrays import Affine, Booleans, Floats, Pixels

Length = TypeVar("Length", bound=float)

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
PLANES = ("sagittal", "coronal", "axial")
"""Indexed by the patient axis that the plane cuts across."""
SAME_PLANE = 0.05
"""In mm. Slices this near count as one, since writers round positions to one or two decimals."""
PROJECTION_DEPTH = 1e4
"""In mm. A radiograph sums through the whole patient, so its affine is that of one thick slice."""


def patient_axes(affine: Affine) -> tuple[int, ...]:
    """Return the patient axis (0 right, 1 anterior, 2 superior) nearest each grid axis."""
    cosines = (np.abs(affine[:3, :3]) / voxel_sizes(affine)).tolist()
    return max(
        permutations(range(3)),
        key=lambda axes: sum(cosines[axis][index] for index, axis in enumerate(axes)),
    )


def voxel_sizes(affine: Affine) -> Affine:
    """Return the step along each grid axis in mm. Shape: (3,)."""
    return np.asarray(np.linalg.norm(affine[:3, :3], axis=0))


def is_usable(affine: Affine) -> bool:
    """Tell whether an affine spans three dimensions; anonymisers often zero it."""
    return bool(np.isfinite(affine).all() and abs(np.linalg.det(affine[:3, :3])) > 1e-18)


def projection_affine(across: Affine, down: Affine, *, breast: int = 0) -> Affine:
    """Return the affine of an image that has directions in the patient, but no position.

    Its origin tells only which breast it shows: x is 1 for the right, -1 for the left, else 0.
    """
    normal = np.cross(across, down)
    depth = PROJECTION_DEPTH * normal / np.linalg.norm(normal)
    return np.vstack([np.c_[across, down, depth, [breast, 0, 0]], [0, 0, 0, 1]])


def is_projection(affine: Affine) -> bool:
    return bool(np.abs(affine[:3, 2]).max() > PROJECTION_DEPTH / 2)


def position_affine(affine: Affine | None) -> Affine | None:
    """Return an affine only if it says where in the patient the pixels are."""
    return None if affine is None or is_projection(affine) else affine


def evenly_spaced(positions: Sequence[float]) -> bool:
    """Tell whether three or more positions are distinct and evenly spaced, as one scan's are."""
    gaps = np.diff(np.sort(positions))
    if len(gaps) < 2 or not gaps.min() > 0.01:
        return False
    return bool(np.isclose(gaps, np.median(gaps), rtol=0.02, atol=0.02).mean() >= 0.75)


def shifted(affine: Affine, slices: int) -> Affine:
    """Return the affine of the slice that lies so many steps further on."""
    moved = affine.copy()
    moved[:, 3] += slices * affine[:, 2]
    return moved


def plane_of(affine: Affine) -> str:
    return PLANES[patient_axes(affine)[2]]


def normal_of(affine: Affine) -> Affine:
    """Return the unit normal of a slice that points to the right, front or head. Shape: (3,)."""
    (a, x), (b, y), (c, z) = affine[:3, :2].tolist()
    normal = np.array([b * z - c * y, c * x - a * z, a * y - b * x])  # np.cross takes far longer.
    normal *= np.sign(normal[patient_axes(affine)[2]]) / np.linalg.norm(normal)
    return np.asarray(normal)


def position_of(affine: Affine) -> float:
    """Return a slice's offset along its normal in mm, rising to the right, front or head."""
    return float(normal_of(affine) @ affine[:3, 3])


def bounding_box(mask: Booleans) -> tuple[int, int, int, int]:
    """Return the half-open (x0, y0, x1, y1) around a mask that is not empty."""
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def relative_box(mask: Booleans) -> Floats:
    """Return `bounding_box` as fractions of the mask's sides: [[x0, y0], [x1, y1]]."""
    return np.asarray(np.reshape(bounding_box(mask), (2, 2)) / mask.shape[::-1])


def cropped(mask: Booleans) -> tuple[tuple[int, int, int, int], Booleans]:
    """Return the box around a mask that is not empty, and a copy of the mask inside it."""
    x0, y0, x1, y1 = box = bounding_box(mask)
    return box, mask[y0:y1, x0:x1].copy()


def uncropped(crop: Booleans, box: tuple[int, int, int, int], shape: tuple[int, int]) -> Booleans:
    """Undo `cropped`, for an image of (rows, columns)."""
    mask = np.zeros(shape, bool)
    mask[box[1] : box[3], box[0] : box[2]] = crop
    return mask


def overlap(
    box: tuple[int, ...], crop: Booleans, other_box: tuple[int, ...], other_crop: Booleans
) -> bool:
    """Tell whether two cropped masks share a pixel."""
    x0, y0 = max(box[0], other_box[0]), max(box[1], other_box[1])
    width, height = min(box[2], other_box[2]) - x0, min(box[3], other_box[3]) - y0
    if width <= 0 or height <= 0:
        return False
    first = crop[y0 - box[1] :, x0 - box[0] :][:height, :width]
    return bool(
        (first & other_crop[y0 - other_box[1] :, x0 - other_box[0] :][:height, :width]).any()
    )


@dataclass(frozen=True)
class Turn:
    """A transposition followed by flips."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    @classmethod
    def upright(cls, affine: Affine | None) -> "Turn":
        """Return the turn that shows a slice as radiologists read it.

        Columns then run to the patient's left (sagittal: to the back), and rows to the
        feet (axial: to the back). A mammogram is hung with the chest wall toward the other breast.
        """
        if affine is None:
            return cls()
        axes = patient_axes(affine)
        if is_projection(affine) and (breast := affine[0, 3]) and 1 in axes[:2]:
            across, down = axes.index(1), 1 - axes.index(1)
            lateral_side = breast if axes[down] == 0 else 1
            return cls(
                transpose=across == 1,
                flip_rows=bool(affine[axes[down], down] * lateral_side > 0),
                flip_columns=bool(affine[1, across] * breast > 0),
            )
        across, down = (0, 1) if axes[0] < axes[1] else (1, 0)
        return cls(
            transpose=across == 1,
            flip_rows=bool(affine[axes[down], down] > 0),
            flip_columns=bool(affine[axes[across], across] > 0),
        )

    def apply(self, pixels: Pixels) -> Pixels:
        return self._flip(pixels.swapaxes(0, 1) if self.transpose else pixels)

    def undo(self, pixels: Pixels) -> Pixels:
        flipped = self._flip(pixels)
        return flipped.swapaxes(0, 1) if self.transpose else flipped

    def sides(self, down: Length, across: Length) -> tuple[Length, Length]:
        """Return a shape, a spacing or an extent as it is after the turn."""
        return (across, down) if self.transpose else (down, across)

    def matrix(self, shape: tuple[int, ...]) -> Affine:
        """Map (column, row, slice, 1) of the turned grid to a grid of (rows, columns)."""
        rows, columns = self.sides(*shape[:2])
        matrix = np.eye(4)
        if self.flip_columns:
            matrix[0] = -1, 0, 0, columns - 1
        if self.flip_rows:
            matrix[1] = 0, -1, 0, rows - 1
        return matrix[[1, 0, 2, 3]] if self.transpose else matrix

    def _flip(self, pixels: Pixels) -> Pixels:
        return pixels[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]
