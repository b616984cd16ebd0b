"""Compare some images' pixels: the slow part of an audit, which no label changes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.audit.copies import CopySets
from likecase.audit.near_copies import Pair, join_near_copies
from likecase.audit.neighbours import WHITENING, Neighbourhoods, find_neighbours, whiten
from likecase.audit.progress import OnProgress
from likecase.audit.same_patient import Link, find_links
from likecase.store.catalog import Catalog

ONE_SCAN = 4
"""The mismatch up to which two pictures that are no copies are neighbouring slices."""


@dataclass(eq=False)
class Comparison:
    """The copies, neighbours and probable patients among some images.

    Each part is worked out when it is first asked for, inside the caller's transaction.
    """

    catalog: Catalog
    ids: Integers
    copies: CopySets
    close: dict[Pair, float]
    _links: dict[bytes, list[Link]] = field(default_factory=dict)

    @cached_property
    def near(self) -> Neighbourhoods | None:
        """Each scan's nearest neighbours; None if there is no scan."""
        images, wanted = self.catalog.images, set(self.ids.tolist())
        scans = [
            (image, stack.series)
            for stack in images.stacks(images.series_of(self.ids))
            for image, role in zip(stack.ids.tolist(), stack.roles, strict=True)
            if role == "scan" and image in wanted
        ]
        if not scans:
            return None
        ids, series = np.array(scans).T
        first = {image: group[0] for group in self.copies.groups() for image in group}
        originals = np.array([first.get(image, image) for image, _ in scans])
        return find_neighbours(ids, self.catalog.image_vectors.fetch(ids), series, originals)

    def whitened(self) -> Floats:
        """Return the vectors that `near` was found by. They are too many to keep."""
        assert self.near is not None
        return whiten(self.catalog.image_vectors.fetch(self.near.ids), WHITENING)

    def links(self, unknown: Integers) -> list[Link]:
        """Return the pairs that may show one patient, of which one is among `unknown`."""
        if not len(unknown) or self.near is None:
            return []
        if (key := _fingerprint(unknown)) not in self._links:
            found = find_links(self.near, self.catalog.descriptors, np.isin(self.near.ids, unknown))
            slices = [(np.inf, *pair) for pair, far in self.close.items() if 1 < far <= ONE_SCAN]
            self._links = {key: found + slices}
        return self._links[key]


def compare(catalog: Catalog, ids: Integers, on_progress: OnProgress) -> Comparison:
    """Compare images, unless these very ones have been while the archive is open."""

    held: dict[bytes, Comparison] = catalog.cached("comparison", dict, until="image_removals")
    series = [image.series for image in catalog.images.groupings(ids).values()]
    key = _fingerprint(ids) + _fingerprint([catalog.descriptors.id, *series])
    if (found := held.get(key)) is None:
        held.clear()
        copies = CopySets(catalog, ids)
        close = join_near_copies(catalog, copies, on_progress)
        found = held[key] = Comparison(catalog, ids, copies, close)
    return found


def _fingerprint(numbers: Sequence[int] | Integers) -> bytes:
    return hashlib.sha256(np.asarray(numbers, np.int64).tobytes()).digest()
