"""Carry labels from one pixel grid to another."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from likecase.arrays import Affine, Booleans, Floats, Integers
from likecase.errors import MaskError
from likecase.records import Placement

HALF = 0.5 + 1e-4
"""Rounds to the nearest voxel, and the same way at a tie, whatever the rounding errors."""


def corners(shape: tuple[int, ...], *, margin: float = 0.0) -> Floats:
    """Return the corner voxels of ([slices,] rows, columns) as (column, row, slice, 1).

    Shape: (4, 8).
    """
    ends = [(-margin, size - 1 + margin) for size in (*shape[::-1], 1)[:3]]
    return np.array([(*corner, 1.0) for corner in product(*ends)]).T


def resample(labels: Integers, to_labels: Affine, shape: tuple[int, int]) -> Integers:
    """Return the nearest of (slices, rows, columns) to each pixel of an image; 0 outside.

    `to_labels` maps the image's (column, row, 0, 1) to the (column, row, slice, 1) of `labels`.
    """
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    indexes = []
    inside = np.ones(shape, bool)
    for size, (across, down, _, start) in zip(labels.shape, to_labels[2::-1], strict=True):
        # Where the grids' axes are parallel, each index stays one row or one column of numbers.
        steps = [step * at for step, at in ((across, columns), (down, rows)) if abs(step) > 1e-6]
        index = np.floor(sum(steps, start + HALF)).clip(-1, size).astype(np.intp)
        inside &= (index >= 0) & (index < size)
        indexes.append(index.clip(0, size - 1))
    return np.asarray(labels[tuple(indexes)] * inside)


def split(labels: Integers) -> Iterator[tuple[int, Booleans]]:
    """Yield each label other than 0, with where it is."""
    for value in np.unique(labels[labels > 0]).tolist():
        yield value, labels == value


def check_shape(name: str, shape: tuple[int, ...], target: Placement) -> None:
    """Raise MaskError unless a mask of (..., rows, columns) has the image's pixels."""
    if shape[-2:] != tuple(target.shape):
        raise MaskError(
            f"{name} is {shape[-1]} x {shape[-2]}, "
            f"but {target.name} is {target.shape[1]} x {target.shape[0]}"
        )
