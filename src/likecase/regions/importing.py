"""Import regions from masks, SEGs and RTSTRUCTs, without undoing what a person did to them.

Masks are decoded and laid over their images in a worker. Only then is a short write begun.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from typing import NamedTuple

import numpy as np

from likecase.errors import DecoderError, MaskError, ReadError
from likecase.features.shape.outlines import pieces
from likecase.geometry import Turn, cropped, overlap, uncropped
from likecase.io.masks import MaskFile, check_spans, open_masks
from likecase.io.masks.saved import SavedRegion
from likecase.io.masks.shapes import shape_mask
from likecase.locations import inside
from likecase.records import Location, Placement, RegionRecord, Shape
from likecase.regions.describe import DescribedRegion, store_regions, with_shape
from likecase.store.catalog import Catalog
from likecase.store.images import StoredImage
from likecase.workers.pool import WorkerPool


class MaskTarget(NamedTuple):
    """An image that a mask is to be laid over."""

    placement: Placement
    label: str | None = None
    whole_file: bool = False
    """Whether the mask was named for every frame of the image's file."""
    names: Mapping[str, str] | None = None
    """Labels for the mask's values, as in `TableRow.mask_names`."""
    shape: Shape | None = None
    """Stands in for the mask. The job's location is then the table that gave it."""


class MaskJob(NamedTuple):
    """One mask file, and the images that it is laid over."""

    location: Location
    member: str
    targets: Sequence[MaskTarget]


LaidMask = list[DescribedRegion] | ReadError | MaskError
"""A mask's regions on one image, or why it cannot be laid there."""


def lay_masks(workers: WorkerPool, jobs: Sequence[MaskJob]) -> Iterator[LaidMask]:
    """Yield the outcome for each target of each mask in turn. A mask is decoded once."""
    sizes, done = [len(job.targets) for job in jobs], 0
    while done < len(jobs):
        try:
            for laid in workers.stream(_lay, jobs[done:], about=jobs[done].location):
                sizes[done] -= 1
                done += not sizes[done]
                yield laid
        except DecoderError as error:
            yield from [error] * sizes[done]
            done += 1


def import_regions(
    catalog: Catalog,
    image: StoredImage,
    wanted: Sequence[DescribedRegion],
    file: int,
    *,
    gone: Collection[int] = (),
) -> tuple[set[int], int]:
    """Store what an annotation file gives an image. Return the regions' ids, and how many are new.

    What a person relabelled, redrew or deleted stays as they left it. A file that is `gone` loses
    the regions that this one repeats, since it has probably moved.
    """
    regions, missing = catalog.regions, []
    given: set[int] = set()
    held, dismissed = regions.records(image.id), regions.dismissed(image.id)
    for new in wanted:
        standing = {number: old for number, old in held.items() if _stands_for(old, new.record)}
        for number, old in standing.items():
            if (givers := old.given_by.difference(gone) | {file}) != old.given_by:
                regions.set_givers(number, givers)
            if old.file and new.record.file and old.file != new.record.file:
                regions.set_mask_file(number, new.record.file)
        given.update(standing)
        if not standing and not _is_dismissed(new.record, image, dismissed):
            missing.append(new._replace(record=replace(new.record, given_by=frozenset([file]))))
    return given.union(store_regions(catalog, image, missing)), len(missing)


def take_back(catalog: Catalog, file: int, image: int, regions: Iterable[int]) -> None:
    """Note that a file no longer gives some regions, and delete those that nothing else keeps."""
    if not (regions := list(regions)):
        return
    held, outdated = catalog.regions.records(image), []
    for region in regions:
        catalog.regions.set_givers(region, others := held[region].given_by - {file})
        if not (others or held[region].is_own_work):
            outdated.append(region)
    catalog.regions.delete(outdated)


def mask_key(record: RegionRecord, image: StoredImage, turn: Turn | None = None) -> str:
    """Return the key by which a deleted outline is known."""
    mask = (turn or Turn()).apply(uncropped(record.crop, record.box, image.placement.shape))
    return hashlib.sha256(np.packbits(mask).tobytes()).hexdigest()[:16]


def turn_dismissals(catalog: Catalog, image: int, turn: Turn) -> None:
    """Note the turn from an image's renewed pixels to those that outlines were deleted in."""
    flags = "".join(str(int(flag)) for flag in astuple(turn))
    for key in catalog.regions.dismissed(image) if turn != Turn() else ():
        catalog.regions.set_dismissed(image, key, dismissed=False)
        catalog.regions.set_dismissed(image, f"{key} {flags}", dismissed=True)


def _is_dismissed(record: RegionRecord, image: StoredImage, dismissed: set[str]) -> bool:
    keys = [each.partition(" ") for each in dismissed]
    turns = {flags: Turn(*(flag == "1" for flag in flags)) for *_, flags in keys}
    own = {flags: mask_key(record, image, turn) for flags, turn in turns.items()}
    return any(own[flags] == key for key, _, flags in keys)


def _stands_for(old: RegionRecord, new: RegionRecord) -> bool:
    if old.is_own_work and (old.file, old.key) == (new.file, new.key):
        return overlap(old.box, old.crop, new.box, new.crop)
    if old.box != new.box or (old.origin == "automatic") != (new.origin == "automatic"):
        return False
    return (old.edited or old.label == new.label) and np.array_equal(old.crop, new.crop)


def _lay(jobs: Sequence[MaskJob]) -> Iterator[LaidMask]:
    for location, member, targets in jobs:
        try:
            masks = None if targets[0].shape else open_masks(location, member)
        except (ReadError, MaskError) as error:
            yield from [error] * len(targets)
            continue
        for target in targets:
            try:
                file = str(inside(location, member))
                records = _records(masks, target, file) if masks else [_drawn(target, file)]
                yield [with_shape(record, target.placement) for record in records]
            except (ReadError, MaskError) as error:
                yield error


def _drawn(target: MaskTarget, file: str) -> RegionRecord:
    """Return the region of a box or polygon."""
    assert target.shape is not None
    if target.whole_file and target.placement.frames > 1:
        raise MaskError(
            f"a box is in one picture, but the file of {target.placement.name} has "
            f"{target.placement.frames} frames; say which frame it belongs to"
        )
    mask = shape_mask(target.shape, target.placement)
    if not mask.any():
        raise MaskError(f"an outline on {target.placement.name} is empty")
    return RegionRecord(*cropped(mask), "imported", target.label, "shape", file=file)


def _records(masks: MaskFile, target: MaskTarget, file: str) -> list[RegionRecord]:
    """Return a mask's regions on one image: each lesion apart, or as it was exported."""
    if target.whole_file:
        check_spans(masks, target.placement)
    outlines, names = masks.outlines(target.placement), target.names or {}
    saved = masks if isinstance(masks, SavedRegion) else None
    return [
        RegionRecord(
            *cropped(piece),
            saved.origin if saved else "imported",
            target.label or names.get(outline.key, outline.label),
            saved.key if saved else outline.key,
            file=file,
            edited=saved is not None and saved.edited,
        )
        for outline in outlines
        if names.get(outline.key) != ""
        for piece in ([outline.mask] if saved else pieces(outline.mask))
    ]
