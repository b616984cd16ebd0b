"""Read the shape vectors of the catalog's regions."""

from typing import NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.store.database import Database

SEGMENTED = (
    "(id IN corrected OR EXISTS"
    " (SELECT 1 FROM regions WHERE image = images.id AND origin = 'automatic'))"
)
"""SQL for images that have automatic regions, or had until a person changed them."""


class StoredShapes(NamedTuple):
    """One row a region, image after image."""

    regions: Integers
    images: Integers
    series: Integers
    vectors: Floats


def read_shapes(db: Database) -> StoredShapes | None:
    rows = db.execute(
        "SELECT regions.id, image, series, shape FROM regions JOIN images ON images.id = image"
    ).fetchall()
    if not rows:
        return None
    ids = np.array([row[:3] for row in rows])
    vectors = np.frombuffer(b"".join([row[3] for row in rows]), "<f4").reshape(len(rows), -1)
    order = np.lexsort((ids[:, 0], ids[:, 1]))
    regions, images, series = ids[order].T
    return StoredShapes(regions, images, series, vectors[order])


def is_segmented(db: Database, image: int) -> bool:
    return bool(db.value(f"SELECT {SEGMENTED} FROM images WHERE id = ?", image))
