"""Decide which images to look into for a lesion, and when to stop."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from likecase.arrays import Floats, Integers, ranks_within
from likecase.features.image.codes import Patches
from likecase.search.ranking import Ranking, Search, merged
from likecase.store.catalog import Catalog
from likecase.store.descriptors import DescriptorKind
from likecase.store.filters import Selection

SPARE = 200
"""Twice as many images are looked into as hits are asked for, but at most so many more."""
LATE_SHARE, MOST_WIDENED = 0.3, 4
IN_TURN = 6
"""How many slices of one series are looked into before those of the next."""


class Finder(Protocol):
    """One way to look for a lesion in images that nobody outlined."""

    shortlist: int
    """How many images to look into at the least."""

    def propose(self, count: int, among: Selection) -> Integers:
        """Return about so many images or more, the likeliest first, without looking into any."""

    def look(self, ids: Integers) -> Floats:
        """Return the distance of each image's best place; inf if it has none."""

    def vectors_of(self, ids: Integers) -> Floats:
        """Return the `describe_region` vectors of places that `look` has found."""

    def boxes_and_heats(
        self, ids: Integers, shapes: Sequence[tuple[int, int]]
    ) -> Iterator[tuple[Floats, Floats]]:
        """Yield each one's upright box, in fractions, and its heat map of the given shape."""


def stored_patches(
    catalog: Catalog, ids: Integers, kind: DescriptorKind = "patches"
) -> list[Patches]:
    """Read the patch tokens of stored images, in the order of `ids`."""
    codes = catalog.descriptors.patch_codes(ids, kind)
    return [Patches.unpack(codes[image]) for image in ids.tolist()]


class Shortlist:
    """Has finders search the likeliest images, and remembers each image's distance."""

    def __init__(self, search: Search, *, threshold: float | None) -> None:
        self._catalog, self._per = search.catalog, search.options.per
        self._threshold = -np.inf if threshold is None else threshold
        self._distances: dict[int, float] = {}
        self._groups: dict[int, int] = {}

    def distances(self, ids: Integers) -> Floats:
        """Return 0 for an image that was not looked into."""
        return np.array([self._distances.get(image, 0) for image in ids.tolist()], float)

    def ranked(self, finder: Finder, count: int, among: Selection) -> Ranking:
        """Return the best image of `count` groups or more, if there are so many.

        The likeliest images are looked into, and then more for as long as that pays.
        """
        catalog = self._catalog
        unfiltered = among.only is None
        size = len(catalog) - len(among.without) if unfiltered else len(self._allowed(among))
        wanted = max(finder.shortlist, count + min(count, SPARE))
        while True:
            ids = (
                self._allowed(among)
                if size <= wanted
                else self._proposed(finder, among, wanted, groups=count, most=size)
            )
            if new := [image for image in ids.tolist() if image not in self._distances]:
                self._distances.update(zip(new, finder.look(np.array(new)).tolist(), strict=True))
            distances = self.distances(ids)
            found = merged([Ranking(ids, distances).take(distances < np.inf)])
            found = found.take(ranks_within(self._group_of(found.images)) == 0)
            if size <= wanted:
                return found
            late = distances[len(ids) // 2 :]
            if not (late <= self._threshold).any():
                # Where the later proposals still give many of the best, more would give more.
                best = found.distances[:count]
                settled = np.isin(best, late).sum() < LATE_SHARE * count
                if settled or wanted >= MOST_WIDENED * finder.shortlist:
                    return found
            wanted *= 2

    def _proposed(
        self, finder: Finder, among: Selection, wanted: int, *, groups: int, most: int
    ) -> Integers:
        """Return the likeliest images, spread over enough groups."""
        depth = wanted
        while True:
            ids = finder.propose(depth, among)
            if len(np.unique(self._group_of(ids[:wanted]))) > 0.8 * wanted >= groups:
                return ids[:wanted]
            ranks = ranks_within(self._group_of(ids))
            if depth >= most or (len(ids) >= wanted and np.count_nonzero(ranks == 0) >= groups):
                turns = ranks // np.clip(wanted // groups, 1, IN_TURN)
                return ids[np.argsort(turns, kind="stable")[:wanted]]
            depth *= 4

    def _allowed(self, among: Selection) -> Integers:
        ids = self._catalog.images.ids() if among.only is None else among.only
        return ids[among.allows(ids)]

    def _group_of(self, ids: Integers) -> Integers:
        """Return, for each image, a number for what gives one hit."""
        if self._per == "image":
            return ids
        if new := [image for image in ids.tolist() if image not in self._groups]:
            for image, fact in self._catalog.images.groupings(new).items():
                self._groups[image] = fact.series if self._per == "series" else fact.patient_key
        return np.array([self._groups[image] for image in ids.tolist()], np.int64)
