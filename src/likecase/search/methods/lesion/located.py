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

from likecase.arrays import Floats, Integers, contains, intersect
from likecase.features.display import fitted
from likecase.features.lesion.details import NARROWEST
from likecase.features.lesion.novelty import is_weak
from likecase.features.lesion.spots import Spots
from likecase.features.lesion.teaching import MOST_TEACHERS, choose_teachers
from likecase.geometry import Turn, relative_box
from likecase.records import Box
from likecase.search import patients
from likecase.search.methods.lesion.areas import AreaFinder
from likecase.search.methods.lesion.details import DetailFinder
from likecase.search.methods.lesion.outlined import RegionRanker
from likecase.search.methods.lesion.shortlist import Finder, Shortlist
from likecase.search.methods.lesion.spots import SpotFinder
from likecase.search.options import Options
from likecase.search.probe import Probe
from likecase.search.ranking import Candidate, Ranking, Search, image_distances, merged
from likecase.store.filters import Selection
from likecase.store.images import StoredImage

HEAT_SIDE = 48
CLEAR_SPOT = 0.5
"""The salience from which a spot is sought as one, even where there are finer patches."""


class LocateRanker:
    """Ranks images by their best place, with the `Finder` that suits the lesion's size."""

    name = "locate"
    demotes = True

    def __init__(self, search: Search, selection: Selection | None = None) -> None:
        self._search, self._selection = search, selection or search.selection
        self._copies = search.probe.copy_ids
        self._teachers = teaching_outlines(search)
        self._fine = self._fine_finder()
        self._spots = self._fine if isinstance(self._fine, SpotFinder) else None
        self.is_taught = self._spots is not None
        options, judged = search.options, search.like or search.unlike
        rescaled = options.learned or (judged and not self.is_taught)
        self._shortlist = Shortlist(search, threshold=None if rescaled else options.threshold)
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
            parts.append(self._shortlist.ranked(self._areas, count, among))
        elif len(covered := self._fine.images) == len(self._search.catalog):
            parts.append(self._shortlist.ranked(self._fine, count, among))
        else:
            only = covered if among.only is None else intersect(covered, among.only)
            parts.append(self._shortlist.ranked(self._fine, count, Selection(only, among.without)))
            rest = Selection(among.only, np.union1d(among.without, covered))
            parts.append(self._shortlist.ranked(self._areas, count, rest))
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
        """Return an example's region vector, or that of its place most like the query."""
        if example.mask is not None:
            return example.region_vector
        return self._search.probe.lesion.best_place(example)

    def explain(self, found: Sequence[tuple[StoredImage, Candidate]]) -> list[dict[str, Any]]:
        search, images = self._search, [image for image, _ in found]
        ids = np.array([image.id for image in images], np.int64)
        shapes = [fitted(*_upright_shape(image), HEAT_SIDE) for image in images]
        drawn: dict[int, tuple[Floats, Floats]] = {}
        for finder, own in self._by_finder(ids):
            drawn.update(
                zip(own, finder.boxes_and_heats(ids[own], [shapes[i] for i in own]), strict=True)
            )
        distances = self._shortlist.distances(ids)
        weak = is_weak(distances, image_distances(search, ids))
        weak &= search.probe.context.encoder.is_default
        explained = []
        for index, image in enumerate(images):
            box, heat = drawn.get(index) or self._own_place(shapes[index])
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
        """Return each finder with the indexes of the images that it searched, copies aside."""
        others = ~np.isin(ids, self._copies)
        pairs: list[tuple[Finder, Integers]] = []
        if self._fine and (fine := others & contains(self._fine.images, ids)).any():
            pairs.append((self._fine, np.flatnonzero(fine)))
            others &= ~fine
        if others.any():
            pairs.append((self._areas, np.flatnonzero(others)))
        return pairs

    def _fine_finder(self) -> SpotFinder | DetailFinder | None:
        """Choose a finder for a lesion that is too small for ordinary patches, if it is."""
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

    def _own_place(self, shape: tuple[int, int]) -> tuple[Floats, Floats]:
        """Return the query's own box and heat map."""
        mask = self._search.probe.upright_mask
        heat = cv2.resize(
            mask.view(np.uint8) * np.float32(1), shape[::-1], interpolation=cv2.INTER_AREA
        )
        return relative_box(mask).ravel(), heat / heat.max()


def teaching_outlines(search: Search) -> Integers:
    """Return the ids of stored outlines like the query, as examples for the finders.

    The search's filter does not apply. The query's own patient never teaches, so no evaluation can
    flatter itself by that.
    """
    outlines = search.catalog.descriptors.outlines()
    allowed = search.teachers.allows(outlines.images)
    if not allowed.any():
        return outlines.ids[:0]
    others = patients.select([search.probe], Options(other_patients=True), strict=False)
    allowed &= others.allows(outlines.images)
    if not allowed.any():
        return outlines.ids[:0]
    found = RegionRanker(search).nearest(2 * MOST_TEACHERS, allowed)
    return found.region_ids[choose_teachers(found.distances, image_distances(search, found.images))]


def _upright_shape(image: StoredImage) -> tuple[int, int]:
    return Turn.upright(image.affine).sides(*image.placement.shape)


def _stored_box(box: Floats, image: StoredImage) -> Box:
    """Turn a box in fractions of the upright image into one in the image's stored pixels."""
    corners = np.reshape(box, (2, 2)) * _upright_shape(image)[::-1] - 0.5
    matrix = Turn.upright(image.affine).matrix(image.placement.shape)
    stored = np.sort(corners @ matrix[:2, :2].T + matrix[:2, 3] + 0.5, axis=0).round(4)
    (x0, y0), (x1, y1) = stored.tolist()
    return floor(x0), floor(y0), ceil(x1), ceil(y1)
