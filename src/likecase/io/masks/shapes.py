"""Boxes, polygons and run lengths, as tables and detection data sets give them."""

import numpy as np

from likecase.arrays import Booleans
from likecase.errors import MaskError
from likecase.io.masks.grid import check_shape
from likecase.io.masks.polygons import fill
from likecase.records import Placement, Shape

LEAST_INSIDE = 0.5
"""The share of a box that must lie on its image. With less, it was drawn on another size."""


def shape_mask(shape: Shape, target: Placement) -> Booleans:
    """Return the pixels of an image that a shape covers, or raise MaskError if it does not fit."""
    rows, columns = target.shape
    check_shape("the annotated picture", shape.drawn_on or target.shape, target)
    if shape.runs:
        if sum(shape.runs) != rows * columns or min(shape.runs) < 0:
            raise MaskError(f"an outline's run lengths do not add up to {target.name}")
        inside = np.repeat(np.arange(len(shape.runs)) % 2 == 1, shape.runs)
        return inside.reshape(columns, rows).T
    scale = np.array([columns, rows] if shape.relative else [1, 1])
    polygons = [np.reshape(each, (-1, 2)) * scale for each in shape.polygons]
    if polygons:
        low, high = np.vstack(polygons).min(axis=0), np.vstack(polygons).max(axis=0)
    else:
        low, high = np.reshape(shape.box, (2, 2)) * scale
    name = f"the box ({low[0]:g}, {low[1]:g}) to ({high[0]:g}, {high[1]:g})"
    if not (low < high).all():
        raise MaskError(f"{name} on {target.name} is empty")
    first, last = np.clip([low, high], 0, [columns, rows])
    if not np.prod((last - first) / (high - low)) >= LEAST_INSIDE:
        raise MaskError(f"{name} lies outside {target.name}, which is {columns} x {rows}")
    mask = np.zeros(target.shape, bool)
    for polygon in polygons:
        mask |= fill([polygon.T - 0.5], target.shape)
    if not mask.any():
        x0, y0 = np.minimum(np.floor(first + 0.5), [columns - 1, rows - 1]).astype(int)
        x1, y1 = np.floor(last + 0.5).astype(int)
        mask[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)] = True
    return mask
