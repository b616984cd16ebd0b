"""A person's changes to regions. Each goes into the edit log, and can be taken back."""

from base64 import b64decode, b64encode
from dataclasses import replace
from typing import Any

import numpy as np

from likecase.arrays import Booleans
from likecase.errors import QueryError
from likecase.geometry import cropped
from likecase.records import Region, RegionRecord, Report
from likecase.regions.describe import store_regions, with_shape
from likecase.regions.importing import mask_key
from likecase.regions.lesions import link_lesions
from likecase.regions.segment import segment_images
from likecase.store.catalog import Catalog
from likecase.store.edits import Change
from likecase.store.fields import field_value
from likecase.store.regions import pack_crop, unpack_crop
from likecase.workers.pool import WorkerPool

Stored = tuple[int, RegionRecord]
"""A region's id, and the rest of it."""


def draw(catalog: Catalog, image: int, mask: Booleans, label: str | None) -> int:
    """Store an outline, and return its id."""
    with catalog.edits.editing("draw region"):
        return _change(catalog, image, None, RegionRecord(*cropped(mask), "drawn", _text(label)))


def redraw(catalog: Catalog, region: int, mask: Booleans) -> int:
    """Replace a region by one with another outline, and return the new id."""
    with catalog.edits.editing("redraw region"):
        image, old = record_of(catalog, region)
        box, crop = cropped(mask)
        new = replace(old, box=box, crop=crop, origin="drawn")
        return _change(catalog, image, (region, old), new)


def relabel(catalog: Catalog, region: int, label: str | None) -> None:
    """Give a region a label, or with None take it away."""
    with catalog.edits.editing("label region"):
        image, old = record_of(catalog, region)
        _change(catalog, image, (region, old), replace(old, label=_text(label), edited=True))


def discard(catalog: Catalog, region: int) -> None:
    """Delete a region."""
    with catalog.edits.editing("delete region"):
        image, old = record_of(catalog, region)
        _change(catalog, image, (region, old), None)


def find(catalog: Catalog, workers: WorkerPool, image: int) -> Report:
    """Segment one image, as an edit, so that it can be taken back."""
    report = segment_images(catalog, workers, np.array([image]), lambda done, total: None)
    with catalog.edits.editing("find regions"):
        catalog.edits.record(
            Change("region", image, region, None, _as_json(region, record))
            for region, record in catalog.regions.records(image).items()
            if report.regions and record.origin == "automatic"
        )
    return report


def successor(catalog: Catalog, region: int) -> Region:
    """Return a region, or the one that has taken its place since it was redrawn or restored."""
    with catalog.read():
        if not catalog.regions.existing([region]) and (
            ended := catalog.edits.region_as_it_was(region)
        ):
            if not (now := _standing(catalog, ended.image or 0, int(ended.key))):
                raise QueryError(f"region {region} has been deleted", code="unknown_id")
            region = now[0]
        return catalog.regions.get(region)


def restore(catalog: Catalog, image: int, record: RegionRecord) -> int:
    """Store a region again as it once was, and return its new id."""
    with catalog.edits.editing("restore region"):
        if _standing(catalog, image, record.first_id):  # Beside what it was redrawn as.
            record = replace(record, first_id=None)
        return _change(catalog, image, None, record)


def restore_deleted(catalog: Catalog, region: int) -> int:
    """Store a deleted or redrawn region again from the edit log, and return its new id."""
    with catalog.edits.editing("restore region"):
        if (change := catalog.edits.region_as_it_was(region)) and change.image is not None:
            old = _from_json(change.before, int(change.key))
            if not any(
                _same_outline(old, r) for r in catalog.regions.records(change.image).values()
            ):
                return restore(catalog, change.image, old)
    raise QueryError(f"region {region} is not among those that can be restored")


def revert(catalog: Catalog, change: Change) -> bool:
    """Take back a change to a region, inside an edit. False if it has changed since."""
    assert change.image is not None
    first_id = int(change.key)
    now = _standing(catalog, change.image, first_id)
    before, after = (s and _from_json(s, first_id) for s in (change.before, change.after))
    if now is None or after is None:
        unchanged = now is None and after is None
    else:
        unchanged = _same_outline(now[1], after) and now[1].label == after.label
    if unchanged:
        # Taking back what was found is no correction: the image may be segmented again.
        _change(catalog, change.image, now, before, corrects=before is not None)
    return unchanged


def record_of(catalog: Catalog, region: int) -> tuple[int, RegionRecord]:
    """Return a region's image, and all that is stored of the region."""
    with catalog.read():
        image = catalog.regions.get(region).image
        return image, catalog.regions.records(image)[region]


def _change(
    catalog: Catalog,
    number: int,
    old: Stored | None,
    new: RegionRecord | None,
    *,
    corrects: bool = True,
) -> int:
    """Put `new` in the place of `old`, log that, and return the id that it has; 0 if none."""
    regions, image, region = catalog.regions, catalog.images.get(number), 0
    if old and new and _same_outline(old[1], new):
        regions.relabel(region := old[0], new.label, edited=new.edited)
    else:
        if old:
            regions.delete([old[0]])
            if corrects and old[1].origin == "automatic":
                regions.mark_corrected(image.id)
        # What a person deletes, its file must not bring back.
        for record, dismissed in ((old and old[1], True), (new, False)):
            if record and record.file is not None:
                regions.set_dismissed(image.id, mask_key(record, image), dismissed=dismissed)
        if new:
            [region] = store_regions(catalog, image, [with_shape(new, image.placement)])
        changed = {(each.key, each.label) for each in (old and old[1], new) if each}
        link_lesions(catalog, {image.series: list(changed)})
    first_id = (old and old[1].first_id) or (new and new.first_id) or region
    states = old and _as_json(*old), new and _as_json(region, new)
    catalog.edits.record([Change("region", image.id, first_id, *states)])
    return region


def _standing(catalog: Catalog, image: int, first_id: int | None) -> Stored | None:
    held = catalog.regions.records(image).items()
    return next((each for each in held if each[1].first_id == first_id), None)


def _same_outline(first: RegionRecord, second: RegionRecord) -> bool:
    same_place = (first.origin, first.box) == (second.origin, second.box)
    return same_place and np.array_equal(first.crop, second.crop)


def _as_json(region: int, record: RegionRecord) -> dict[str, Any]:
    named = {name: getattr(record, name) for name in ("box", "origin", "label", "key", "file")}
    crop = b64encode(pack_crop(record.crop)).decode()
    return named | {
        "id": region,
        "crop": crop,
        "edited": record.edited,
        "given_by": [*record.given_by],
    }


def _from_json(state: dict[str, Any], first_id: int) -> RegionRecord:
    box = tuple(state["box"])
    return RegionRecord(
        *(box, unpack_crop(b64decode(state["crop"]), box)),
        *(state["origin"], state["label"], state["key"]),
        file=state["file"],
        edited=state["edited"],
        first_id=first_id,
        given_by=frozenset(state["given_by"]),
    )


def _text(label: str | None) -> str | None:
    value = field_value("label", label)
    return None if value is None else str(value)
