"""Find the stored images that a command is to work on."""

import os
from collections.abc import Iterable

import numpy as np

from likecase.arrays import Integers
from likecase.errors import QueryError
from likecase.io.walk import absolute
from likecase.locations import is_url
from likecase.records import Hit
from likecase.search.query import image_id
from likecase.store import images, sources
from likecase.store.database import AMONG, Database, listed
from likecase.store.filters import Where, intersect, passing

Target = str | os.PathLike[str] | int | Hit
Targets = Target | Iterable[Target] | None
"""Files, folders, URLs, image ids or hits; None for the whole archive."""


def find_images(db: Database, targets: Targets, where: Where | None) -> Integers:
    """Return the ids, ascending, of the images that are among the targets and pass the filter."""
    if targets is None:
        return passing(db, where) if where else db.ids("SELECT id FROM images")
    numbers = [n for n in map(image_id, _listed(targets)) if n is not None]
    images.fetch(db, numbers)
    held = db.ids(f"SELECT id FROM images WHERE source {AMONG}", listed(find_sources(db, targets)))
    found = np.union1d(held, np.array(numbers, np.int64))
    return intersect(found, passing(db, where)) if where else found


def find_sources(db: Database, targets: Targets) -> list[int]:
    found = []
    for target in _listed(targets):
        if image_id(target) is not None:
            continue
        if not isinstance(target, str | os.PathLike) or not os.fspath(target):
            raise QueryError(f"expected a path, an image id or a hit, but got {target!r}")
        # Vectors from elsewhere keep their paths as given.
        spellings = {target} if is_url(target) else {os.fspath(target), absolute(target)}
        found += [source for each in spellings for source in sources.under(db, each)]  # type: ignore[arg-type]
    return found


def _listed(targets: Targets) -> list[Target]:
    if isinstance(targets, Iterable) and not isinstance(targets, str):
        return list(targets)
    return [] if targets is None else [targets]
