"""Keep regions on their pixels when this version reads a file otherwise than an earlier one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

import numpy as np

from likecase.errors import ReadError
from likecase.geometry import Turn, cropped, uncropped
from likecase.io.remote import stamp_anywhere
from likecase.records import Extract
from likecase.regions.describe import with_shape
from likecase.regions.importing import turn_dismissals
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage
from likecase.workers.originals import turns_since
from likecase.workers.pool import WorkerPool


def pixel_turns(
    catalog: Catalog, workers: WorkerPool, read: Sequence[tuple[StoredImage, Extract]]
) -> dict[int, Turn]:
    """Return, for each image whose file still holds it, the turn from today's pixels to its own."""
    turns = {old.id: Turn() for old, new in read if _as_stored(old) == _as_stored(new)}
    others = [(old, new) for old, new in read if old.id not in turns]
    for _, own in groupby(others, key=lambda each: (each[0].source, each[0].member)):
        with suppress(ReadError):
            turns.update(_in_unchanged_file(catalog, workers, list(own)))
    return turns


def refit_regions(catalog: Catalog, old: StoredImage, turn: Turn) -> None:
    """Keep an image's regions on their pixels, now that its header is renewed. Inside a write."""
    turn_dismissals(catalog, old.id, turn)
    if not (records := catalog.regions.records(old.id)):
        return
    new = catalog.images.get(old.id)
    same_place = np.array_equal(np.asarray(old.affine), np.asarray(new.affine))
    if turn == Turn() and same_place and (old.spacing, old.digest) == (new.spacing, new.digest):
        return
    for region, record in records.items():
        box, crop = cropped(turn.undo(uncropped(record.crop, record.box, old.placement.shape)))
        record = replace(record, box=box, crop=crop)
        catalog.regions.refit(region, record, with_shape(record, new.placement).shape)


def _as_stored(image: StoredImage | Extract) -> bytes | None:
    return image.stored_digest or image.digest


def _in_unchanged_file(
    catalog: Catalog, workers: WorkerPool, read: Sequence[tuple[StoredImage, Extract]]
) -> Iterator[tuple[int, Turn]]:
    images = [old for old, _ in read]
    state = catalog.sources.state_of(images[0].path)
    unchanged = state is not None and state.stamp == stamp_anywhere(images[0].path)[0]
    for (old, new), turn in zip(read, list(turns_since(workers, images)), strict=True):
        if turn is not None:
            yield old.id, turn
        elif unchanged and old.affine is None and old.shape == new.shape:
            yield old.id, Turn()  # A picture whose values are read better, as with a calibration.
