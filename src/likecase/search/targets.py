"""Find the stored images that a command is to work on."""

import os
from collections.abc import Iterable

import numpy as np

from likecase.arrays import Integers, intersect
from likecase.errors import QueryError
from likecase.io.walk import absolute
from likecase.locations import is_url
from likecase.records import Hit
from likecase.search.query import image_id, refuse_foreign
from likecase.store.catalog import Catalog
from likecase.store.filters import Where

Target = str | os.PathLike[str] | int | Hit
Targets = Target | Iterable[Target] | None
"""Files, folders, URLs, image ids or hits; None for the whole archive."""


def as_list(targets: Targets) -> list[Target] | None:
    """Return the targets in a form that can be read twice, as an iterator cannot."""
    if isinstance(targets, Iterable) and not isinstance(targets, str):
        return list(targets)
    return None if targets is None else [targets]


def find_images(
    catalog: Catalog, targets: Targets, where: Where | None, *, displaced: bool = False
) -> Integers:
    """Return the ids, ascending, of the images that are among the targets and pass the filter.

    A path stands for what its files hold; with `displaced`, also for what they used to hold.
    """
    if (named := as_list(targets)) is None:
        return catalog.filters.passing(where) if where else catalog.images.ids()
    for target in named:
        refuse_foreign(catalog, target)
    numbers = [number for number in map(image_id, named) if number is not None]
    found = catalog.images.checked(numbers)
    if sources := find_sources(catalog, named):
        found = np.union1d(found, catalog.images.of_sources(sources, displaced=displaced))
    return intersect(found, catalog.filters.passing(where)) if where else found


def find_sources(catalog: Catalog, targets: list[Target]) -> list[int]:
    """Return the ids of the indexed files that lie at or below the paths among the targets."""
    found = []
    for target in targets:
        if image_id(target) is not None:
            continue
        if not isinstance(target, str | os.PathLike) or not os.fspath(target):
            raise QueryError(f"expected a path, an image id or a hit, but got {target!r}")
        # Vectors from elsewhere keep their paths as given.
        spellings = {target} if is_url(target) else {os.fspath(target), str(absolute(target))}
        found += [source for each in spellings for source in catalog.sources.under(each)]
    return found
