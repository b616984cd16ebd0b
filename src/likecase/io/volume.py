"""Cut a volume into upright slices, whatever its format and stored axis order."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from likecase import geometry
from likecase.arrays import Affine, Pixels, rescale
from likecase.hounsfield import hounsfield_offset
from likecase.io.entry import Entry, Frame, opaque_key
from likecase.io.limits import check_size
from likecase.io.mapping import release
from likecase.io.mask_detection import is_soft_drawing, looks_like_labels
from likecase.records import Fields, Header

COARSER = 1.15
"""How much longer than both others a voxel's side must be to mark the plane of acquisition."""
MILLIMETRES = {"m": 1000.0, "cm": 10.0, "mm": 1.0, "nm": 1e-6} | dict.fromkeys(
    ("um", "\u00b5m", "\u03bcm", "micron", "microns"), 0.001
)


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels in their stored order: (i, j[, k[, time...]][, colour])."""

    voxels: Pixels
    affine: Affine | None
    """None where the file does not say how it lies in the patient."""
    sizes: Affine | None = None
    """The voxel's sides in mm, where those are all that the file states."""
    colour: bool = False
    slope: float = 1.0
    intercept: float = 0.0
    layered: bool = False
    """Whether a fourth axis holds the layers of a segmentation, and not time."""
    names: dict[tuple[int, int], str] = field(default_factory=dict)
    """Of a segmentation's structures, by layer and value."""


def stated_sizes(sizes: ArrayLike) -> Affine | None:
    """Return a voxel's three sides; None for the ones that writers put where they know none."""
    sides = np.abs(np.r_[np.asarray(sizes, float), 1, 1][:3])
    return sides if np.isfinite(sides).all() and sides.min() > 0 and (sides != 1).any() else None


def upright_slices(volume: Volume) -> tuple[Pixels, Affine]:
    """Return a view of shape (times, slices, rows, columns, channels), and its affine.

    Without geometry, voxel (i, j, k) is column i and row j of slice k, as ITK shows it.
    """
    affine = volume.affine
    if affine is None:
        affine = (
            geometry.LPS_TO_RAS * np.r_[np.ones(3) if volume.sizes is None else volume.sizes, 1]
        )
    if not geometry.is_usable(affine):
        raise ValueError("its geometry is degenerate")
    voxels = np.abs(volume.voxels) if volume.voxels.dtype.kind == "c" else volume.voxels
    channels = voxels[..., :3] if volume.colour else voxels[..., np.newaxis]
    grid = (*channels.shape[:-1], 1, 1)[:3]
    stack = channels.reshape((*grid, -1, channels.shape[-1]), order="F")

    across = _slicing_axis(grid, affine)
    column, row = (axis for axis in range(3) if axis != across)
    stack = stack.transpose(3, across, row, column, 4)
    affine = affine[:, [column, row, across, 3]]
    times, slices, rows, columns = stack.shape[:4]
    check_size(rows=rows, columns=columns, frames=times * slices)

    if affine[geometry.patient_axes(affine)[2], 2] < 0:
        stack = stack[:, ::-1]
        affine = geometry.shifted(affine, slices - 1) @ np.diag([1, 1, -1, 1])
    turn = geometry.Turn.upright(affine)
    turned = turn.apply(stack.transpose(2, 3, 0, 1, 4)).transpose(2, 3, 0, 1, 4)
    return turned, affine @ turn.matrix((rows, columns))


def slice_volume(entry: Entry, volume: Volume) -> list[Frame]:
    """Return the frames of a volume, with time the slowest."""
    stack, affine = upright_slices(volume)
    times, slices, rows, columns = stack.shape[:4]
    colour, line = volume.colour, (volume.slope, volume.intercept)

    def load(time: int, index: int) -> Pixels:
        stored = stack[time, index] if colour else stack[time, index, ..., 0]
        native = stored.astype(stored.dtype.newbyteorder("="), order="C")
        release()
        return rescale(native, *line)

    sample = rescale(stack[0, :: max(slices // 16, 1), ::2, ::2, 0], *line)
    offset = None if colour else hounsfield_offset(sample)
    labels = not (colour or offset == 0) and (
        looks_like_labels(stack[..., 0], most=400)
        or (not offset and _are_soft_labels(stack[0, ..., 0], sample))
    )
    placed, sizes = volume.affine is not None, geometry.voxel_sizes(affine)
    measured = placed or volume.sizes is not None
    fields: Fields = {"rows": rows, "columns": columns}
    fields |= {"plane": geometry.plane_of(affine)} if placed else {}
    fields |= {"slice_thickness": round(float(sizes[2]), 3)} if measured else {}
    series = opaque_key(entry.location)
    return [
        Frame(
            Header(
                fields=dict(fields),
                affine=geometry.shifted(affine, index) if placed else None,
                spacing=(float(sizes[1]), float(sizes[0])) if measured else None,
                series=series,
                instance=time if placed else time * slices + index,
                role="mask" if labels else "scan",
                hounsfield=offset is not None,
                hounsfield_offset=offset or 0.0,
            ),
            partial(load, time, index),
        )
        for time in range(times)
        for index in range(slices)
    ]


def _are_soft_labels(slices: Pixels, sample: Pixels) -> bool:
    """Judge a resampled mask by its fullest slice, given a sample of evenly spaced ones."""
    fullest = int(np.count_nonzero(sample, axis=(1, 2)).argmax()) * max(len(slices) // 16, 1)
    return is_soft_drawing(slices[fullest])


def _slicing_axis(grid: tuple[int, ...], affine: Affine) -> int:
    if 1 in grid:
        return max(axis for axis in range(3) if grid[axis] == 1)
    sizes = geometry.voxel_sizes(affine)
    if sizes.max() >= COARSER * np.median(sizes):
        return int(sizes.argmax())
    return geometry.patient_axes(affine).index(2)


def affine_from(steps: Affine, origin: Affine) -> Affine:
    """Return the 4 x 4 affine of a 2-D or 3-D grid; each row of `steps` is one axis's step."""
    affine = np.eye(4)
    affine[: steps.shape[1], : len(steps)] = steps.T
    affine[: len(origin), 3] = origin
    if len(steps) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / np.linalg.norm(normal)
    return affine
