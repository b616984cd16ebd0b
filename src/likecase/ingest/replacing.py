"""Put newly read images in the place of older ones, without losing anyone's work."""

from collections.abc import Sequence

from likecase.regions.importing import hand_on_dismissals, store_regions
from likecase.store import fields, images, regions
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import NewImage, StoredImage


class WorkAtStakeError(Exception):
    """Taking the file as it is now would discard regions, labels or notes."""

    def __init__(self, old: StoredImage) -> None:
        super().__init__(
            f"it has changed, and what was drawn or labelled on image {old.id} no longer fits; "
            "the archive keeps that image until you remove it"
        )


def store_images(db: Database, new: Sequence[NewImage], old: Sequence[StoredImage]) -> int:
    """Store one file's images, given those it gave before. Return how many are new."""
    by_page = {image.page: image for image in old}
    thumbnails = images.thumbnails(db, [image.id for image in old]) if old else {}
    fresh = []
    for image in new:
        former = by_page.get(image.page)
        now = image.extract and (image.extract.digest, image.extract.thumbnail)
        if former and now == (former.digest, thumbnails.get(former.id)):
            images.rewrite(db, former, image)
        else:
            fresh.append(image)
    replaced = {image.page: by_page[image.page] for image in fresh if image.page in by_page}
    # A page can hold one image at a time, and the old one is needed until its work has moved.
    formers = [image.id for image in replaced.values()]
    if formers:
        db.execute(f"UPDATE images SET page = -1 - page WHERE id {AMONG}", listed(formers))
    for image, number in zip(fresh, images.insert(db, fresh), strict=True):
        if image.page in replaced:
            _move_work(db, replaced[image.page], images.fetch(db, [number])[0])
    images.delete(db, formers)
    return len(fresh)


def drop_images(db: Database, gone: Sequence[StoredImage]) -> None:
    """Delete images that their file no longer holds."""
    layers = fields.layers_of(db, [image.id for image in gone])
    for image in gone:
        collected = db.value("SELECT 1 FROM members WHERE image = ?", image.id)
        if collected or layers[image.id].get("label") or _has_drawings(db, image):
            raise WorkAtStakeError(image)
    images.delete(db, [image.id for image in gone])


def _move_work(db: Database, old: StoredImage, new: StoredImage) -> None:
    db.execute("UPDATE members SET image = ? WHERE image = ?", new.id, old.id)
    if old.shape != new.shape:
        if _has_drawings(db, old):
            raise WorkAtStakeError(old)
        return
    hand_on_dismissals(db, old.id, new.id)
    corrected = db.execute("UPDATE corrected SET id = ? WHERE id = ?", new.id, old.id).rowcount
    kept = regions.select(
        db, f"image = ? AND (? OR edited OR {regions.OUTLINED})", old.id, corrected
    )
    store_regions(db, new, [regions.as_new(db, region) for region in kept])


def _has_drawings(db: Database, image: StoredImage) -> bool:
    return bool(db.value(f"SELECT 1 FROM regions WHERE image = ? AND {regions.OWN_WORK}", image.id))
