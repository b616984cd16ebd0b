"""Turn whatever a user searches with into probes."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from likecase.arrays import Booleans, Pixels
from likecase.encoding import EncoderChoice
from likecase.errors import MaskError, QueryError, UnavailableError
from likecase.features.image.encoder import as_unit
from likecase.locations import is_url, stamp_of
from likecase.records import Box, Example, Hit, Image, Placement, Query, Region
from likecase.search.probe import Probe
from likecase.store import images, sources
from likecase.store.catalog import Catalog
from likecase.store.fields import field_value

if TYPE_CHECKING:
    from likecase.io.masks import MaskFile


def resolve(
    catalog: Catalog, encoder: EncoderChoice, query: Query, *, whole_series: bool = False
) -> list[Probe]:
    """Return one probe, or one for each slice of a volume that was given without a frame.

    With `whole_series`, a stored image stands for all of its series.
    """
    given = query.image
    if isinstance(given, Hit | Region) and query.mask is None and query.box is None:
        region = given.region if isinstance(given, Hit) else given
        query = replace(query, mask=region.mask) if region else replace(query, box=given.box)
    subjects, frames = _subjects(catalog, query)
    if whole_series and len(subjects) == 1 and isinstance(subjects[0], images.StoredImage):
        subjects = list(images.in_series(catalog.db, subjects[0].series))
        if isinstance(given, Hit | Region):
            query = replace(query, mask=None, box=None)
    patient = field_value("patient", query.patient)
    probes = [
        Probe(catalog, encoder, subject, frames, patient=patient and str(patient))  # type: ignore[arg-type]
        for subject in subjects
    ]
    if query.mask is not None and query.box is not None:
        raise QueryError("give a mask or a box, not both")
    if query.box is not None:
        if len(probes) > 1:
            raise MaskError(f"a box needs a frame, since the query has {len(probes)}")
        probes[0].mask = box_mask(query.box, probes[0].placement)
    elif query.mask is not None:
        placements = [probe.placement for probe in probes]
        for probe, parts in zip(probes, lay_mask(query.mask, placements), strict=True):
            probe.mask, probe.parts = np.logical_or.reduce(parts) if parts else None, parts
    return probes


def lay_mask(
    given: "str | os.PathLike[str] | Pixels | MaskFile", targets: Sequence[Placement]
) -> list[list[Booleans]]:
    """Return the structures that a mask marks on each image. There must be one somewhere."""
    from likecase.io.masks import MaskFile, check_spans, open_mask_array, open_masks
    from likecase.io.walk import absolute

    name, masks = "the mask", given
    if isinstance(masks, str | os.PathLike):
        name, masks = f"mask {os.path.basename(masks)}", open_masks(absolute(masks))
    elif not isinstance(masks, MaskFile):
        masks = open_mask_array(masks)
    if len(targets) > 1:
        # The slices of a folder or a stored series are counted as one volume's.
        targets = [replace(t, frame=i, frames=len(targets)) for i, t in enumerate(targets)]
        check_spans(masks, targets[0])
    laid = [[outline.mask for outline in masks.outlines(target)] for target in targets]
    if not any(laid):
        raise MaskError(f"{name} is empty" + (f" on {targets[0].name}" if len(laid) == 1 else ""))
    return laid


def box_mask(box: Box, target: Placement) -> Booleans:
    rows, columns = target.shape
    try:
        left, top, right, bottom = box
        x0, y0, x1, y1 = math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
    except (TypeError, ValueError, OverflowError):
        raise MaskError(f"a box is four numbers, (x0, y0, x1, y1), but this is {box!r}") from None
    if left >= right or top >= bottom:
        raise MaskError(f"box {x0, y0, x1, y1} is empty: it is (x0, y0, x1, y1), half-open")
    if x0 < 0 or y0 < 0 or x1 > columns or y1 > rows:
        raise MaskError(f"box {x0, y0, x1, y1} lies outside {target.name}, {columns} x {rows}")
    mask = np.zeros(target.shape, bool)
    mask[y0:y1, x0:x1] = True
    return mask


def image_id(given: object) -> int | None:
    """Return the stored image that an id, a hit or a region stands for."""
    if isinstance(given, Hit | Region):
        return given.id if isinstance(given, Hit) else given.image
    return int(given) if isinstance(given, Integral) and not isinstance(given, bool) else None


def _subjects(
    catalog: Catalog, query: Query
) -> tuple[list[images.StoredImage | Image | Pixels], int]:
    given, frame = query.image, query.frame
    if frame is not None and not (isinstance(frame, Integral) and frame >= 0):
        raise QueryError(f"frame must be a whole number from 0 up, but is {frame!r}")
    found: Sequence[images.StoredImage | Image | Pixels]
    if isinstance(given, str | os.PathLike):
        return _from_file(catalog, given, frame)
    if (number := image_id(given)) is not None:
        [stored] = images.fetch(catalog.db, [number])
        if frame not in (None, stored.frame):
            raise QueryError(f"image {number} is frame {stored.frame}, not {frame}")
        return [stored], 1
    if isinstance(given, Image):
        return [given], given.frame + 1
    if isinstance(given, list | tuple) and given and all(isinstance(i, Image) for i in given):
        found = given
    else:
        found = _from_array(catalog, given)
    if frame is not None and frame >= len(found):
        raise QueryError(f"the query has frames 0 to {len(found) - 1}, but not {frame}")
    return list(found) if frame is None else [found[frame]], len(found)


def _from_file(
    catalog: Catalog, path: str | os.PathLike[str], frame: int | None
) -> tuple[list[images.StoredImage | Image | Pixels], int]:
    from likecase.io.reader import read, read_frame
    from likecase.io.walk import absolute

    location = str(path) if is_url(path) else absolute(path)
    state = sources.state_of(catalog.db, location)
    held = images.at(catalog.db, location)
    stamp = stamp_of(location)[0]
    whole = state and state.complete and state.frames is None and not state.companions
    # What is stored serves if the file is as it was, and must if the file is gone.
    if not stamp or (state and whole and state.stamp == stamp):
        if chosen := [image for image in held if frame in (None, image.frame)]:
            return list(chosen), len(held)
        if is_url(location):
            raise UnavailableError(location, "is not in the archive")
    if frame is None:
        everything = read(location)
        return list(everything), len(everything)
    image, frames = read_frame(location, frame)
    return [image], frames


def _from_array(catalog: Catalog, given: Example | None) -> Sequence[Image | Pixels]:
    try:
        array = np.asarray(given)
    except ValueError:
        array = np.asarray(None)
    if array.dtype.kind not in "biuf" or not 1 <= array.ndim <= 3 or not array.size:
        raise QueryError(
            "a query is a path, an image id, pixels, a vector or a Query, "
            f"but this is {type(given).__name__} of shape {array.shape}"
        )
    if array.ndim == 1:
        if (dimensions := catalog.db.setting("dimensions")) not in (None, len(array)):
            raise QueryError(f"the vector has {len(array)} values, but the archive's {dimensions}")
        return [as_unit(array[np.newaxis])[0]]
    array = array.astype(np.uint8) if array.dtype == bool else array
    if array.ndim == 3 and array.shape[2] in (1, 3, 4):
        return [Image(array[..., :3] if array.shape[2] > 1 else array[..., 0])]
    return [Image(page, frame=i) for i, page in enumerate(array.reshape(-1, *array.shape[-2:]))]
