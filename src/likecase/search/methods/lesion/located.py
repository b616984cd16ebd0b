"""The `locate` method: find a lesion's like in images that nobody outlined.

The index proposes images by their places, whatever the rest of them looks like. Each of those is
then looked into.
"""

from collections.abc import Sequence
from functools import cached_property
from math import ceil, floor
from typing import Any

import cv2
import numpy as np

from likecase.arrays import Floats, Integers, contains, intersect, ranks_within
from likecase.features.display import fitted
from likecase.features.lesion.details import NARROWEST
from likecase.features.lesion.novelty import is_weak
from likecase.features.lesion.spots import Spots
from likecase.geometry import Turn, bounding_box
from likecase.records import Box
from likecase.search.methods.lesion.areas import AreaFinder, best_place
from likecase.search.methods.lesion.details import DetailFinder
from likecase.search.methods.lesion.spots import SpotFinder
from likecase.search.methods.lesion.teachers import teaching_outlines
from likecase.search.probe import Probe
from likecase.search.ranking import Candidate, Ranking, Search, image_distances, merged
from likecase.store.filters import Selection
from likecase.store.images import StoredImage

HEAT_SIDE = 48
SPARE = 200
LATE_SHARE, MOST_WIDENED = 0.25, 4
CLEAR_SPOT = 0.5
"""The salience from which a spot is sought as one, even where there are finer patches."""
SLICES_A_SERIES = 6
"""How many are looked into at first, where a series gives one hit."""

Finder = AreaFinder | DetailFinder | SpotFinder


class LocateRanker:
    name = "locate"
    demotes = True

    def __init__(self, search: Search, selection: Selection | None = None) -> None:
        self._search, self._selection = search, selection or search.selection
        self._copies = np.array([copy.id for copy in search.probe.copies], np.int64)
        self._teachers = teaching_outlines(search)
        self._fine = self._fine_finder()
        self._spots = self._fine if isinstance(self._fine, SpotFinder) else None
        self.is_taught = self._spots is not None
        """Whether it has dealt with `like` and `unlike` by itself."""
        self._distances: dict[int, float] = {}
        self._series: dict[int, int] = {}
        self._primed = False

    def rank(self, count: int, among: Selection | None = None) -> Ranking:
        if not self._primed:  # What the first images agree on must not depend on who asks first.
            self._primed = True
            if among is not None or 2 * count > AreaFinder.shortlist:
                self.rank(1)
        among = among or self._selection
        same = self._copies[among.allows(self._copies)]  # In the same pixels, it is the same place.
        parts = [Ranking(same, np.zeros(len(same)))]
        if len(same):
            among = Selection(among.only, np.union1d(among.without, same))
        if self._fine is None:
            parts.append(self._ranked(self._areas, count, among))
        elif len(covered := self._fine.images) == len(self._search.catalog):
            parts.append(self._ranked(self._fine, count, among))
        else:
            only = covered if among.only is None else intersect(covered, among.only)
            parts.append(self._ranked(self._fine, count, Selection(only, among.without)))
            rest = Selection(among.only, np.union1d(among.without, covered))
            parts.append(self._ranked(self._areas, count, rest))
        return merged(parts, count)

    def rejection(self, regions: Integers) -> Floats:
        """Return what to add to outlines' distances, for being like a spot that was rejected."""
        added = np.zeros(len(regions))
        if self._spots is not None and self._search.unlike:
            held = self._search.catalog.measurements.spots(regions)
            spotted = np.isin(regions, [region for region in held if held[region]])
            spots = Spots.unpack(b"".join(held[region] for region in regions[spotted].tolist()))
            added[spotted] = self._spots.judge.rejection(spots.descriptors)
        return added

    def vectors(self, found: Ranking) -> Floats:
        vectors = np.tile(self._search.probe.region_vector, (len(found.images), 1))
        for finder, own in self._by_finder(found.images):
            vectors[own] = finder.vectors_of(found.images[own])
        return vectors

    def vector_of(self, example: Probe) -> Floats:
        """An example without a region stands for its place most like the query's."""
        return (
            best_place(self._search.probe, example)
            if example.mask is None
            else example.region_vector
        )

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        search, images = self._search, [image for image, _ in found]
        ids = np.array([image.id for image in images], np.int64)
        shapes = [fitted(*_upright_shape(image), HEAT_SIDE) for image in images]
        drawn: dict[int, tuple[Floats, Floats]] = {}
        for finder, own in self._by_finder(ids):
            drawn.update(zip(own, finder.drawn(ids[own], [shapes[i] for i in own]), strict=True))
        distances = np.array([self._distances.get(image, 0) for image in ids.tolist()])
        weak = is_weak(distances, image_distances(search, ids))
        weak &= search.probe.context.encoder.is_default
        explained = []
        for index, image in enumerate(images):
            box, heat = drawn.get(index) or self._as_asked(shapes[index])
            turn = Turn.upright(image.affine)
            explained.append(
                {
                    "box": _stored_box(box, image),
                    "heat": turn.undo(heat).astype(np.float32),
                    "weak": bool(weak[index]),
                }
            )
        return explained

    @cached_property
    def _areas(self) -> AreaFinder:
        return AreaFinder(self._search, self._selection, self._teachers)

    def _by_finder(self, ids: Integers) -> list[tuple[Finder, Integers]]:
        """Say which finder has looked into which images, by their indexes. Copies are left out."""
        others = ~np.isin(ids, self._copies)
        pairs: list[tuple[Finder, Integers]] = []
        if self._fine and (fine := others & contains(self._fine.images, ids)).any():
            pairs.append((self._fine, np.flatnonzero(fine)))
            others &= ~fine
        if others.any():
            pairs.append((self._areas, np.flatnonzero(others)))
        return pairs

    def _fine_finder(self) -> SpotFinder | DetailFinder | None:
        """Return what sees a small lesion better than the ordinary patches, if anything does."""
        search, descriptors = self._search, self._search.catalog.descriptors
        lesion = search.probe.lesion
        spotted = len(descriptors.places.images()) and lesion.is_spot
        if spotted and (lesion.width < NARROWEST or lesion.spot.salience[0] > CLEAR_SPOT):
            return SpotFinder(search, self._selection, self._teachers)
        if len(descriptors.detailed_images()) and lesion.detail is not None:
            return DetailFinder(search, self._teachers)
        if spotted and not self._areas.is_anchored():
            return SpotFinder(search, self._selection, self._teachers)
        return None

    def _ranked(self, finder: Finder, count: int, among: Selection) -> Ranking:
        """Look into the likeliest images, and into more for as long as that pays."""
        options = self._search.options
        rescaled = options.learned or (
            (self._search.like or self._search.unlike) and not self.is_taught
        )
        limit = -np.inf if options.threshold is None or rescaled else options.threshold
        wanted = max(finder.shortlist, count + min(count, SPARE))
        while True:
            ids, exhausted = self._proposed(finder, wanted, among)
            distances = self._look(finder, ids)
            found = merged([Ranking(ids, distances).take(distances < np.inf)])
            if options.per == "series":
                found = found.take(ranks_within(self._series_of(found.images)) == 0)
            late = distances[len(ids) // 2 :]
            if exhausted:
                return found
            if len(found.images) >= count and not (late <= limit).any():
                # Where the later proposals still give many of the best, more would give more.
                share = np.count_nonzero(late <= found.distances[count - 1]) / count
                if share < LATE_SHARE or wanted >= MOST_WIDENED * finder.shortlist:
                    return found
            wanted *= 2

    def _proposed(self, finder: Finder, count: int, among: Selection) -> tuple[Integers, bool]:
        """Return images to look into, and whether those are all that are allowed."""
        everything = len(self._search.catalog) - len(among.without)
        if (everything if among.only is None else among.allows(among.only).sum()) <= count:
            return self._allowed(among), True
        ids = finder.propose(count, among)
        most = SLICES_A_SERIES * count / finder.shortlist
        if (
            self._search.options.per != "image"
            and ranks_within(self._series_of(ids[:count])).max(initial=0) >= most
        ):
            ids = ids[ranks_within(self._series_of(ids)) < most]
        return ids[:count], False

    def _allowed(self, among: Selection) -> Integers:
        ids = self._search.catalog.images.ids() if among.only is None else among.only
        return ids[among.allows(ids)]

    def _series_of(self, ids: Integers) -> Integers:
        if new := [image for image in ids.tolist() if image not in self._series]:
            facts = self._search.catalog.images.groupings(new)
            self._series.update((image, facts[image].series) for image in new)
        return np.array([self._series[image] for image in ids.tolist()], np.int64)

    def _look(self, finder: Finder, ids: Integers) -> Floats:
        if new := [image for image in ids.tolist() if image not in self._distances]:
            self._distances.update(zip(new, finder.look(np.array(new)).tolist(), strict=True))
        return np.array([self._distances[image] for image in ids.tolist()], float)

    def _as_asked(self, shape: tuple[int, int]) -> tuple[Floats, Floats]:
        """Return the query's own box and heat map."""
        mask = self._search.probe.upright_mask
        heat = cv2.resize(
            mask.view(np.uint8) * np.float32(1), shape[::-1], interpolation=cv2.INTER_AREA
        )
        return np.divide(bounding_box(mask), mask.shape[::-1] * 2), heat / heat.max()


def _upright_shape(image: StoredImage) -> tuple[int, int]:
    rows, columns = image.placement.shape
    return (columns, rows) if Turn.upright(image.affine).transpose else (rows, columns)


def _stored_box(box: Floats, image: StoredImage) -> Box:
    """Turn a box in fractions of the upright image into one in the image's stored pixels."""
    corners = np.reshape(box, (2, 2)) * _upright_shape(image)[::-1] - 0.5
    matrix = Turn.upright(image.affine).matrix(image.placement.shape)
    stored = np.sort(corners @ matrix[:2, :2].T + matrix[:2, 3] + 0.5, axis=0).round(4)
    (x0, y0), (x1, y1) = stored.tolist()
    return floor(x0), floor(y0), ceil(x1), ceil(y1)
