"""Cut a volume into upright slices, whatever its format and stored axis order."""

from functools import partial

import numpy as np

from likecase import geometry
from likecase.arrays import Affine, Pixels
from likecase.hounsfield import looks_like_hounsfield
from likecase.io.entry import Entry, Frame, opaque_key
from likecase.io.limits import check_size
from likecase.io.mapping import release
from likecase.io.values import looks_like_labels, rescale
from likecase.records import Fields, Header

COARSER = 1.15
"""How much longer than both others a voxel's side must be to mark the plane of acquisition."""


def slice_volume(
    entry: Entry,
    voxels: Pixels,
    affine: Affine,
    *,
    colour: bool = False,
    slope: float = 1.0,
    intercept: float = 0.0,
) -> list[Frame]:
    """Return the frames of `voxels`, (i, j[, k[, time...]][, colour]), with time the slowest."""
    if not geometry.is_usable(affine):
        raise ValueError("its geometry is degenerate")
    if voxels.dtype.kind == "c":
        voxels = np.abs(voxels)
    channels = voxels[..., :3] if colour else voxels[..., np.newaxis]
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
    affine = affine @ turn.matrix((rows, columns))
    sizes = geometry.voxel_sizes(affine)

    def load(time: int, index: int) -> Pixels:
        stored = turn.apply(stack[time, index] if colour else stack[time, index, ..., 0])
        native = stored.astype(stored.dtype.newbyteorder("="), order="C")
        release()
        return rescale(native, slope, intercept)

    sample = rescale(stack[0, :: max(slices // 16, 1), ::2, ::2, 0], slope, intercept)
    hounsfield = not colour and looks_like_hounsfield(sample)
    labels = not (colour or hounsfield) and looks_like_labels(stack[..., 0], most=400)
    fields: Fields = {
        "rows": columns if turn.transpose else rows,
        "columns": rows if turn.transpose else columns,
        "plane": geometry.plane_of(affine),
        "slice_thickness": round(float(sizes[2]), 3),
    }
    series = opaque_key(entry.location)
    return [
        Frame(
            Header(
                fields=dict(fields),
                affine=geometry.shifted(affine, index),
                spacing=(float(sizes[1]), float(sizes[0])),
                series=series,
                instance=time,
                role="mask" if labels else "scan",
                hounsfield=hounsfield,
            ),
            partial(load, time, index),
        )
        for time in range(times)
        for index in range(slices)
    ]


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
