"""Remove images, and erase every trace of them."""

from likecase.arrays import Integers
from likecase.store import upkeep
from likecase.store.catalog import Catalog


def remove(catalog: Catalog, ids: Integers, *, also_sources: list[int]) -> int:
    """Return how many were removed. `also_sources` are forgotten even if they gave no image."""
    with catalog.write():
        touched = catalog.images.by_source(ids)
        catalog.filing.delete(ids.tolist())
        catalog.sources.forget([*touched, *also_sources])
        catalog.sources.forget_left_out()
        catalog.annotation_files.forget_unused()
        upkeep.note_removal(catalog)
    upkeep.erase(catalog)
    return sum(map(len, touched.values()))
