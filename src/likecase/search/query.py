"""Turn whatever a user searches with into probes."""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from likecase.arrays import Booleans, Pixels
from likecase.errors import EncoderError, MaskError, QueryError, UnavailableError
from likecase.features.image.encoder import as_unit
from likecase.io.walk import absolute
from likecase.locations import is_url, stamp_of
from likecase.records import Box, Example, Hit, Image, ImageDescriptors, Placement, Query, Region
from likecase.search.named_masks import NamedMasks
from likecase.search.probe import Probe, SearchContext, Subject
from likecase.store.catalog import Catalog
from likecase.store.fields import field_value
from likecase.store.images import StoredImage
from likecase.workers.pool import WorkerPool

if TYPE_CHECKING:
    from likecase.io.masks import MaskFile


def as_query(given: Query | Example) -> Query:
    """Return a Query that has an image or words, and lists for its feedback."""
    query = given if isinstance(given, Query) else Query(given)
    like, unlike = _as_list(query.like), _as_list(query.unlike)
    if query.image is None and (like or query.text is None):
        if not like:
            raise QueryError("a query needs an image, words, or examples that it is like")
        first = as_query(like.pop(0))
        query = replace(first, text=query.text, patient=query.patient or first.patient)
    return replace(query, like=like, unlike=unlike)


def resolve(context: SearchContext, query: Query, *, whole_series: bool = False) -> list[Probe]:
    """Return one probe, or one for each slice of a volume that was given without a frame.

    With `whole_series`, a stored image stands for all of its series.
    """
    if (given := query.image) is None:
        raise QueryError("this needs an image, but the query has words alone")
    if isinstance(given, Hit | Region) and query.mask is None and query.box is None:
        region = given.region if isinstance(given, Hit) else given
        query = replace(query, mask=region.mask) if region else replace(query, box=given.box)
    subjects, frames = _subjects(context, query)
    if whole_series and len(subjects) == 1 and isinstance(subjects[0], StoredImage):
        subjects = context.catalog.images.in_series(subjects[0].series)
        if isinstance(given, Hit | Region):
            query = replace(query, mask=None, box=None)
    named = field_value("patient", query.patient)
    patient = None if named is None else str(named)
    probes = [
        Probe(context, subject, frames, getattr(subject, "parts", ()), patient)
        for subject in subjects
    ]
    for probe in probes if query.mask is None and query.box is None else ():
        probe.parts_are_stored = getattr(probe.subject, "parts_are_stored", False)
    if query.mask is not None and query.box is not None:
        raise QueryError("give a mask or a box, not both")
    if query.box is not None:
        if len(probes) > 1:
            raise MaskError(f"a box needs a frame, since the query has {len(probes)}")
        probes[0].parts = [box_mask(query.box, probes[0].placement)]
    elif query.mask is not None:
        laid = _query_masks(context.workers, query.mask, [probe.placement for probe in probes])
        for probe, parts in zip(probes, laid, strict=True):
            probe.parts = parts
    return probes


def one_slice(probes: Sequence[Probe]) -> Probe:
    """Return the only probe, or the one where a 3-D mask is largest."""
    if len(probes) == 1:
        return probes[0]
    if all(probe.mask is None for probe in probes):
        raise QueryError(f"the query has {len(probes)} frames; say which, or give a mask")
    return max(probes, key=lambda probe: 0 if probe.mask is None else int(probe.mask.sum()))


def drawn_mask(
    context: SearchContext,
    image: int,
    mask: str | os.PathLike[str] | Pixels | None,
    box: Box | None,
) -> Booleans:
    """Return what a mask or a box marks on a stored image, in that image's own pixels."""
    [probe] = resolve(context, Query(image, mask=mask, box=box))
    if probe.mask is None:
        raise QueryError("a region needs a mask or a box")
    return probe.mask


def box_mask(box: Box, target: Placement) -> Booleans:
    """Return a box as a mask, or raise MaskError if it is empty or leaves the image."""
    rows, columns = target.shape
    try:
        left, top, right, bottom = box
        x0, y0, x1, y1 = math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
    except (TypeError, ValueError, OverflowError):
        raise MaskError(f"a box is four numbers, (x0, y0, x1, y1), but this is {box!r}") from None
    if left >= right or top >= bottom:
        raise MaskError(
            f"box {x0, y0, x1, y1} is empty: a box is left, top, right, bottom, "
            "so right and bottom must be the greater"
        )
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


def refuse_foreign(catalog: Catalog, given: object) -> None:
    """Refuse a federation's hit from another archive, since its id means another image here."""
    if isinstance(given, Hit) and given.archive and absolute(given.archive) != catalog.folder:
        raise QueryError(
            f"this hit is image {given.id} of {given.archive}, not of {catalog.folder}; "
            "give it to the federation, or give its id to its own archive"
        )


def _as_list(examples: Sequence[Example | Query] | Example | Query | None) -> list[Example | Query]:
    if isinstance(examples, list | tuple | set):
        return list(examples)
    if getattr(examples, "ndim", 0) == 1 and examples.dtype.kind in "iu":  # type: ignore[union-attr]
        return list(examples)  # type: ignore[arg-type]
    return [] if examples is None else [examples]  # type: ignore[list-item]


def _query_masks(
    workers: WorkerPool,
    given: "str | os.PathLike[str] | Pixels | MaskFile",
    targets: Sequence[Placement],
) -> list[NamedMasks]:
    """Return the structures that a mask marks on each image. There must be one somewhere."""
    name = "the mask"
    if isinstance(given, str | os.PathLike):
        name, path = f"mask {os.path.basename(given)}", absolute(given)
        laid = workers.call(_lay_mask, path, targets, about=path)
    elif hasattr(given, "outlines"):  # A file in memory, whose frames may still be compressed.
        laid = workers.call(_lay_mask, given, targets, about=name)
    else:
        laid = _lay_mask(given, targets)
    if not any(laid):
        raise MaskError(f"{name} is empty" + (f" on {targets[0].name}" if len(laid) == 1 else ""))
    return laid


def _lay_mask(masks: "Path | Pixels | MaskFile", targets: Sequence[Placement]) -> list[NamedMasks]:
    from likecase.io.masks import MaskFile, check_spans, open_mask_array, open_masks

    if isinstance(masks, Path):
        masks = open_masks(masks)
    elif not isinstance(masks, MaskFile):
        masks = open_mask_array(masks)
    if len(targets) > 1:
        # The slices of a folder or a stored series are counted as one volume's.
        targets = [replace(t, frame=i, frames=len(targets)) for i, t in enumerate(targets)]
        check_spans(masks, targets[0])
    return [NamedMasks.of(masks.outlines(target)) for target in targets]


def _subjects(context: SearchContext, query: Query) -> tuple[Sequence[Subject], int]:
    """Return the images that a query names, and how many their file has."""
    given, frame = query.image, query.frame
    if frame is not None and not (isinstance(frame, Integral) and frame >= 0):
        raise QueryError(f"frame must be a whole number from 0 up, but is {frame!r}")
    if query.pick is not None:
        from likecase.search.series_choice import picked

        everything, _ = _subjects(context, replace(query, frame=None, pick=None))
        given = picked(context, everything, query.pick)  # type: ignore[assignment]
    if isinstance(given, str | os.PathLike):
        return _from_file(context, given, frame)
    if (number := image_id(given)) is not None:
        refuse_foreign(context.catalog, given)
        stored = context.catalog.images.get(number)
        if frame not in (None, stored.frame):
            raise QueryError(f"image {number} is frame {stored.frame}, not {frame}")
        return [stored], 1
    if isinstance(given, Image):
        return [given], given.frame + 1
    found: Sequence[Subject]
    if isinstance(given, list | tuple) and given and all(isinstance(i, Subject) for i in given):
        found = given
    else:
        found = _from_array(given)
    for each in found:
        if isinstance(each, ImageDescriptors):
            _check_comparable(context, each)
    if frame is not None and frame >= len(found):
        raise QueryError(f"the query has frames 0 to {len(found) - 1}, but not {frame}")
    return found if frame is None else [found[frame]], len(found)


def _check_comparable(context: SearchContext, given: ImageDescriptors) -> None:
    if given.encoder and given.encoder != context.encoder.name:
        raise QueryError(
            f"the query was described by the encoder {given.encoder}, which cannot be compared "
            f"with this archive's, {context.encoder.name}"
        )
    own, dimensions = len(given.vector), context.catalog.descriptors.dimensions
    if own and dimensions not in (None, own):
        raise QueryError(f"the vector has {own} values, but the archive's {dimensions}")


def _from_file(
    context: SearchContext, path: str | os.PathLike[str], frame: int | None
) -> tuple[Sequence[Subject], int]:
    location = str(path) if is_url(path) else absolute(path)
    state = context.catalog.sources.state_of(location)
    held = context.catalog.images.at(location)
    stamp = stamp_of(location)[0]
    whole = state and state.complete and state.frames is None and not state.companions
    # What is stored serves if the file is as it was, and must if the file is gone.
    if not stamp or (state and whole and state.stamp == stamp):
        if chosen := [image for image in held if frame in (None, image.frame)]:
            return chosen, len(held)
        if is_url(location):
            raise UnavailableError(location, "is not in the archive")
    context.workers.warm_up()
    from likecase.io.reader import read, read_frame

    def decoded() -> tuple[Sequence[Subject], int]:
        if frame is None:
            everything = context.workers.call(read, location, about=location)
            return everything, len(everything)
        image, frames = context.workers.call(read_frame, location, frame, about=location)
        return [image], frames

    # In a cold command, the decoder takes as long to start as the encoder does to load.
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(decoded)
        import_module("likecase.features.extract")
        if context.encoder.is_default and len(context.catalog):
            with suppress(EncoderError):  # It may not be needed.
                context.encoder.load()
        return reading.result()


def _from_array(given: Example | None) -> Sequence[Subject]:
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
        return [ImageDescriptors(None, as_unit(array[np.newaxis])[0])]
    array = array.astype(np.uint8) if array.dtype == bool else array
    if array.ndim == 3 and array.shape[2] in (1, 3, 4):
        return [Image(array[..., :3] if array.shape[2] > 1 else array[..., 0])]
    return [Image(page, frame=i) for i, page in enumerate(array.reshape(-1, *array.shape[-2:]))]
