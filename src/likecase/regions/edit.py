"""A person's changes to regions."""

from dataclasses import replace

from likecase.arrays import Booleans
from likecase.regions.importing import dismiss, store_regions
from likecase.store import images, regions
from likecase.store.database import Database
from likecase.store.fields import field_value
from likecase.store.lesions import link_lesions
from likecase.store.regions import NewRegion


def draw(db: Database, image: int, mask: Booleans, label: str | None) -> int:
    return store(db, image, NewRegion(mask, "drawn", _text(label)))


def redraw(db: Database, region: int, mask: Booleans) -> int:
    """Replace a region by one with another outline, and return the new id."""
    with db.write():
        [old] = regions.fetch(db, [region])
        new = replace(regions.as_new(db, old), mask=mask, origin="drawn")
        discard(db, region)
        return store(db, old.image, new)


def relabel(db: Database, region: int, label: str | None) -> None:
    with db.write():
        regions.fetch(db, [region])
        db.execute("UPDATE regions SET label = ?, edited = 1 WHERE id = ?", _text(label), region)


def discard(db: Database, region: int) -> None:
    with db.write():
        [old] = regions.fetch(db, [region])
        if old.origin == "automatic":
            db.execute("INSERT OR IGNORE INTO corrected VALUES (?)", old.image)
        dismiss(db, old)
        regions.delete(db, "id = ?", region)


def store(db: Database, image: int, new: NewRegion) -> int:
    with db.write():
        [region] = store_regions(db, images.fetch(db, [image])[0], [new])
        link_lesions(db)
    return region


def _text(label: str | None) -> str | None:
    value = field_value("label", label)
    return None if value is None else str(value)
