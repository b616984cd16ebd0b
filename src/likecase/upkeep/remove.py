"""Remove images, and erase every trace of them."""

from likecase.arrays import Integers
from likecase.store import images, sources
from likecase.store.catalog import Catalog
from likecase.store.database import AMONG, UNERASED, listed

BATCH = 20_000


def remove(catalog: Catalog, ids: Integers, *, also_sources: list[int]) -> int:
    """`also_sources` are forgotten even if they gave no image."""
    db = catalog.db
    with db.write():
        touched = db.column(f"SELECT DISTINCT source FROM images WHERE id {AMONG}", listed(ids))
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH].tolist()
            images.delete(db, batch)
            dismissals = listed(f"dismissed {image}" for image in batch)
            db.execute(f"DELETE FROM settings WHERE name {AMONG}", dismissals)
        sources.forget(db, touched + also_sources)
        if touched or also_sources:
            db.count(UNERASED)
    if touched or also_sources:
        for vectors in catalog.vector_sets:
            vectors.erase()
        db.erase()
    return len(ids)
