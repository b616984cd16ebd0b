"""Describe regions and store them, whether imported, drawn or automatic."""

import hashlib
from collections.abc import Collection, Sequence

import numpy as np

from likecase.arrays import Booleans
from likecase.features.image.codes import Patches
from likecase.features.lesion.pooling import describe_region
from likecase.features.shape.outlines import describe_outline, pieces
from likecase.geometry import Turn
from likecase.io.masks import MaskFile
from likecase.io.masks.saved import SavedRegion
from likecase.records import Region
from likecase.store import images, regions
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import StoredImage
from likecase.store.regions import NewRegion


def store_regions(db: Database, image: StoredImage, new: Sequence[NewRegion]) -> list[int]:
    """Store regions whose masks are in the image's own pixels, and return their ids."""
    turn = Turn.upright(image.affine)
    outlined = any(region.origin != "automatic" for region in new)
    codes = images.patch_codes(db, [image.id]).get(image.id) if outlined else None
    patches = Patches.unpack(codes) if codes else None
    ids = []
    for region in new:
        vector = None
        if patches and region.origin != "automatic":
            vector = describe_region(patches, turn.apply(region.mask))
        shape = describe_outline(region.mask, image.affine, image.spacing)
        ids.append(regions.insert(db, image.id, region, shape, vector))
    return ids


def regions_in(
    masks: MaskFile, image: StoredImage, file: bytes, label: str | None
) -> list[NewRegion]:
    """Return a mask file's regions on one image: each lesion apart, or as it was exported."""
    outlines = masks.outlines(image.placement)
    if isinstance(masks, SavedRegion):
        return [
            NewRegion(outline.mask, masks.origin, label, masks.key, file, masks.edited)
            for outline in outlines
        ]
    return [
        NewRegion(piece, "imported", label or outline.label, outline.key, file)
        for outline in outlines
        for piece in pieces(outline.mask)
    ]


def import_regions(
    db: Database, image: StoredImage, wanted: Sequence[NewRegion], files: Collection[bytes]
) -> int:
    """Put `wanted` in the place of an image's regions from these files. Return how many are new.

    What a person relabelled, redrew or deleted stays as they left it.
    """
    held = {r.id: regions.as_new(db, r) for r in regions.select(db, "image = ?", image.id)}
    dismissed = (db.setting(_dismissals(image.id)) or "").split()
    outdated = [
        number
        for number, old in held.items()
        if old.file in files
        and not _is_own_work(old)
        and not any(old.file == new.file and _stands_for(old, new) for new in wanted)
    ]
    regions.delete(db, f"id {AMONG}", listed(outdated))
    kept = [old for number, old in held.items() if number not in outdated]
    missing = [
        new
        for new in wanted
        if not (dismissed and _mask_key(new.mask) in dismissed)
        and not any(_stands_for(old, new) for old in kept)
    ]
    return len(store_regions(db, image, missing))


def dismiss(db: Database, region: Region) -> None:
    """Remember that a person is deleting a region, so that its file does not bring it back."""
    if regions.as_new(db, region).file is not None:
        name = _dismissals(region.image)
        db.set(name, f"{db.setting(name) or ''} {_mask_key(region.mask)}")


def hand_on_dismissals(db: Database, old: int, new: int) -> None:
    db.execute("UPDATE settings SET name = ? WHERE name = ?", _dismissals(new), _dismissals(old))


def _stands_for(old: NewRegion, new: NewRegion) -> bool:
    if _is_own_work(old) and (old.file, old.key) == (new.file, new.key):
        return bool((old.mask & new.mask).any())
    if (old.origin == "automatic") != (new.origin == "automatic"):
        return False
    return (old.edited or old.label == new.label) and np.array_equal(old.mask, new.mask)


def _is_own_work(region: NewRegion) -> bool:
    return region.origin == "drawn" or region.edited


def _dismissals(image: int) -> str:
    return f"dismissed {image}"


def _mask_key(mask: Booleans) -> str:
    return hashlib.sha256(np.packbits(mask).tobytes()).hexdigest()[:16]
