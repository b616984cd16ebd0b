"""Decide what becomes of images that their files no longer hold.

This waits until the end of a run, since their pixels may turn up in a file that is read later.
A person's work goes only to the same picture of the same patient. Otherwise its image is kept.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from likecase.geometry import Turn, cropped, uncropped
from likecase.ingest.matching import ImageKey, recognisable, same_pictures, same_pixels
from likecase.locations import inside, is_gone
from likecase.records import Location, Problem, RegionRecord, Report
from likecase.regions.describe import store_regions, with_shape
from likecase.regions.importing import import_regions, take_back
from likecase.store.catalog import Catalog
from likecase.store.fields import HEADER, Layers, precedence, tables_in
from likecase.store.images import StoredImage


def settle_displaced(
    catalog: Catalog, report: Report, *, since: int, folders: Iterable[Location]
) -> list[StoredImage]:
    """Move, replace or delete displaced images, and return those kept for their work.

    `since` is the highest image id before the run, and `folders` are those that it listed.
    """
    for file in _by_file([*catalog.images.displaced(), *_vanished(catalog, folders)]):
        with catalog.write():
            _find_twins(catalog, catalog.images.existing(file), since, report)
    kept = []
    for file in _by_file(catalog.images.displaced()):
        with catalog.write():
            lost = [image for image in catalog.images.existing(file) if image.displaced is not None]
            kept += _replace_or_drop(catalog, lost, since, report) if lost else []
    return kept


def stranded_work(image: StoredImage) -> Problem:
    """Return the problem to report for an image that is kept only for the work on it."""
    return Problem(
        inside(image.path, image.member),
        f"it has changed or gone, and what was drawn or labelled on image {image.id} no longer "
        f"fits; the archive keeps that image until you remove it (--id {image.id})",
    )


def transfer_work(catalog: Catalog, old: StoredImage, new: StoredImage, *, drawings: bool) -> None:
    """Give an image's labels, table fields, notes and history to its successor, and delete it."""
    regions = catalog.regions
    catalog.filing.set_layers({new.id: _joined(old.layers, new.layers)})
    catalog.edits.hand_on(old.id, new.id)
    if drawings:
        corrected = regions.is_corrected(old.id)
        if corrected:
            regions.mark_corrected(new.id)
        for key in regions.dismissed(old.id):
            regions.set_dismissed(new.id, key, dismissed=True)
        imported = regions.records(new.id)
        regions.delete(imported)
        records = regions.records(old.id).values()
        kept = [r for r in records if corrected or r.edited or r.origin != "automatic"]
        turned = [_on(new, record, old) for record in kept]
        store_regions(catalog, new, [with_shape(record, new.placement) for record in turned])
        _import_again(catalog, new, list(imported.values()))
    catalog.filing.delete([old.id])


def drawings_fit(old: StoredImage, new: StoredImage) -> bool:
    """Tell whether one image's outlines can be carried over to another."""
    return old.shape == new.shape or old.digest == new.digest


def _by_file(images: Iterable[StoredImage]) -> list[list[int]]:
    files = defaultdict(list)
    for image in images:
        files[image.source, image.member].append(image.id)
    return list(files.values())


def _vanished(catalog: Catalog, folders: Iterable[Location]) -> list[StoredImage]:
    """Return the images of files that were worked on and copied, and are deleted by now."""
    found = []
    for folder in folders:
        copied = catalog.images.with_later_copies(catalog.sources.under(folder))
        for image in catalog.images.existing(sorted(catalog.edits.worked_on(copied))):
            if image.displaced is None and is_gone(image.path):
                found += catalog.images.in_member(image.source, image.member)
    return list({image.id: image for image in found if image.displaced is None}.values())


def _find_twins(catalog: Catalog, lost: list[StoredImage], since: int, report: Report) -> None:
    """Re-point displaced images at other files in which their pixels have turned up."""
    if not lost:
        return
    own = list(map(ImageKey.of, lost))
    files = catalog.images.holders(*recognisable(own))
    # A copy that was there before this run is another image, unless work would be stranded.
    oldest = lost[0].id if catalog.edits.worked_on([image.id for image in lost]) else since
    held = (image for file in files for image in catalog.images.in_member(*file))
    twins = [image for image in held if image.displaced is None and image.id > oldest]
    busy = catalog.edits.worked_on([twin.id for twin in twins]) | {image.id for image in lost}
    twins = [twin for twin in twins if twin.id not in busy]
    for index, other in same_pixels(own, list(map(ImageKey.of, twins))).items():
        image, twin = lost[index], twins[other]
        if not is_identical(catalog, image, twin):
            transfer_work(catalog, image, twin, drawings=True)
            continue
        imported = list(catalog.regions.records(twin.id).values())
        catalog.filing.take_place(image.id, twin.id, _joined(image.layers, twin.layers))
        _import_again(catalog, catalog.images.get(image.id), imported)
        report.added -= twin.id > since and report.added > 0
        report.moved += 1
    if lost[0].displaced is None:
        catalog.sources.forget([lost[0].source])


def is_identical(catalog: Catalog, image: StoredImage, twin: StoredImage) -> bool:
    """Tell whether two images are stored and shown alike, so that one's descriptors fit both."""
    thumbnails = catalog.images.thumbnails([image.id, twin.id])
    same_order = (image.digest, image.stored_digest) == (twin.digest, twin.stored_digest)
    return same_order and thumbnails[image.id] == thumbnails[twin.id]


def _replace_or_drop(
    catalog: Catalog, lost: list[StoredImage], since: int, report: Report
) -> list[StoredImage]:
    """Deal with one file's displaced images, whose pixels are nowhere. Return those kept."""
    in_file = catalog.images.in_member(lost[0].source, lost[0].member)
    mark = min(image.displaced or 0 for image in lost)
    later = [image for image in in_file if image.displaced is None and image.id > mark]
    busy = catalog.edits.worked_on([image.id for image in (*lost, *later)])
    later = [image for image in later if image.id not in busy]
    left = {image.id: image for image in lost}

    if len(in_file) == 2 and later and lost[0].role != "blank" and is_identical(catalog, *in_file):
        # The same pixels in the same file, under a new patient id and new UIDs.
        catalog.filing.take_place(lost[0].id, later[0].id, _joined(lost[0].layers, later[0].layers))
        report.added -= later[0].id > since and report.added > 0
        return []
    pairs = [(old, new, drawings_fit(old, new)) for old, new in same_pictures(catalog, lost, later)]
    if not pairs and len(in_file) == 2 and later and _is_retaken(catalog, lost[0], later[0]):
        pairs = [(lost[0], later[0], False)]
    for old, new, drawings in pairs:
        if drawings or not any(r.is_own_work for r in catalog.regions.records(old.id).values()):
            transfer_work(catalog, left.pop(old.id), new, drawings=drawings)
    catalog.filing.delete([image for image in left if image not in busy])
    return [image for image in left.values() if image.id in busy]


def _is_retaken(catalog: Catalog, old: StoredImage, new: StoredImage) -> bool:
    """Tell whether an image took the place of the only one in a known patient's series."""
    alone = len(catalog.images.of_series([old.series])) == 2
    return old.header_patient is not None and old.series == new.series and alone


def _joined(old: Layers, new: Layers) -> Layers:
    """Merge two images' fields: all of the new one's, and the old one's labels and other tables."""
    renewed = tables_in(new)
    kept = {o: f for o, f in old.items() if o != HEADER and precedence(o)[2] not in renewed}
    return kept | new


def _on(new: StoredImage, record: RegionRecord, old: StoredImage) -> RegionRecord:
    """Return a region of `old` in the pixel grid of `new`, which may be stored turned."""
    if old.digest != new.digest:
        return record
    mask = uncropped(record.crop, record.box, old.placement.shape)
    box, crop = cropped(Turn.upright(new.affine).undo(Turn.upright(old.affine).apply(mask)))
    return replace(record, box=box, crop=crop)


def _import_again(catalog: Catalog, image: StoredImage, records: Sequence[RegionRecord]) -> None:
    """Give an image the regions that files gave its twin, as if they had named this one."""
    for file in {file for record in records for file in record.given_by}:
        given = [replace(r, first_id=None) for r in records if file in r.given_by]
        before = catalog.regions.given_by(file, [image.id])[image.id]
        described = [with_shape(record, image.placement) for record in given]
        take_back(
            catalog, file, image.id, before - import_regions(catalog, image, described, file)[0]
        )
