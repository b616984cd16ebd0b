"""Outline the structure at a pixel of a query."""

import cv2
import numpy as np

from likecase.encoding import EncoderChoice
from likecase.errors import MaskError
from likecase.features.display import show
from likecase.features.lesion.outline_at_click import structure_at
from likecase.geometry import Turn, bounding_box
from likecase.records import Example, Query, Region
from likecase.search.engine import as_query, one_slice
from likecase.search.query import resolve
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage


def outline_at(
    catalog: Catalog, encoder: EncoderChoice, given: Query | Example, x: int, y: int
) -> Region:
    """`x` and `y` are in the image's own pixels. The region is not stored, and has the id 0."""
    with catalog.db.read():
        probe = one_slice(resolve(catalog, encoder, as_query(given)))
    rows, columns = shape = probe.placement.shape
    if not (0 <= x < columns and 0 <= y < rows):
        raise MaskError(f"pixel {x, y} lies outside {probe.placement.name}, {columns} x {rows}")
    turn = Turn.upright(probe.image.affine)
    size = shape if turn.transpose else (columns, rows)
    upright = np.linalg.solve(turn.matrix(shape), (x, y, 0, 1))[:2]
    found = structure_at(show(probe.image), *(upright + 0.5) / size)
    if found is not None:
        found = turn.undo(cv2.resize(found.astype(np.float32), size) >= 0.5)
    if found is None or not found.any():
        raise MaskError(f"no edge closes around pixel {x, y}; draw a box or an outline instead")
    x0, y0, x1, y1 = box = bounding_box(found)
    image = probe.subject.id if isinstance(probe.subject, StoredImage) else 0
    return Region(0, image, "drawn", None, box, 0, found[y0:y1, x0:x1], shape)
