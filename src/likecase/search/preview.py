"""Show a query as a hit is shown, and outline the structure at one of its pixels."""

import cv2
import numpy as np

from likecase.errors import MaskError
from likecase.features.display import show
from likecase.features.extract import extract
from likecase.features.lesion.outline_at_click import structure_at
from likecase.geometry import Turn, cropped
from likecase.records import Example, Hit, Image, Query, Region
from likecase.search.probe import SearchContext
from likecase.search.query import as_query, one_slice, resolve
from likecase.store.images import StoredImage


def preview(context: SearchContext, given: Query | Example) -> Hit:
    """Return a query as a hit: of a volume, the middle slice. If it is not stored, its id is 0."""
    if (words := as_query(given)).image is None:
        return Hit(0, "words", 0, {"text": words.text or ""})
    with context.catalog.read():
        probes = resolve(context, as_query(given))
        masked = any(probe.mask is not None for probe in probes)
        probe = one_slice(probes) if masked else probes[len(probes) // 2]
        box = region = None
        if probe.mask is not None:
            box, crop = cropped(probe.mask)
            region = Region(0, 0, "drawn", None, box, 0, crop, probe.placement.shape)
        image = probe.subject
        if isinstance(image, StoredImage):
            thumbnail = context.catalog.images.thumbnails([image.id]).get(image.id)
            return image.as_hit(thumbnail=thumbnail, box=box, region=region)
    if not isinstance(image, Image):
        return Hit(0, "a vector", 0, {})
    kept, _ = extract(image)
    return Hit(
        0,
        image.path or "pixels",
        image.frame,
        image.fields,
        box=box,
        region=region,
        shape=kept.shape,
        affine=image.affine,
        spacing=image.header.spacing,
        thumbnail=kept.thumbnail,
    )


def outline_at(context: SearchContext, given: Query | Example, x: int, y: int) -> Region:
    """Return the structure at a point of the image's own pixels, as a region with the id 0."""
    with context.catalog.read():
        probe = one_slice(resolve(context, as_query(given)))
    rows, columns = shape = probe.placement.shape
    if not (0 <= x < columns and 0 <= y < rows):
        raise MaskError(f"pixel {x, y} lies outside {probe.placement.name}, {columns} x {rows}")
    turn = Turn.upright(probe.image.affine)
    size = turn.sides(rows, columns)[::-1]
    upright = np.linalg.solve(turn.matrix(shape), (x, y, 0, 1))[:2]
    found = structure_at(show(probe.image), *(upright + 0.5) / size)
    if found is not None:
        found = turn.undo(cv2.resize(found.astype(np.float32), size) >= 0.5)
    if found is None or not found.any():
        raise MaskError(f"no edge closes around pixel {x, y}; draw a box or an outline instead")
    box, crop = cropped(found)
    image = probe.subject.id if isinstance(probe.subject, StoredImage) else 0
    return Region(0, image, "drawn", None, box, 0, crop, shape)
