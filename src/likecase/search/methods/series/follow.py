"""Follow a lesion through time: find the same place in each of its patient's other studies.

The level comes from aligning the two series, and the place in the slice from what surrounds the
lesion. So the answer holds where the lesion has yet to appear, or has gone.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from likecase.arrays import Booleans, Floats
from likecase.features.extract import extract, thumbnail_picture
from likecase.features.image.codes import Patches
from likecase.features.lesion.locating import Locator, blob_mask, over_image
from likecase.features.series.same_place import refined, transform_between
from likecase.geometry import Turn, bounding_box, relative_box
from likecase.records import Box, Hit, Image, ImageDescriptors, Query, Region, Value
from likecase.regions.lesions import lesion_size
from likecase.search import patients
from likecase.search.methods.series.match import SeriesMatch, load_series
from likecase.search.methods.series.query import SeriesQuery, prepare, stored_query
from likecase.search.options import Options
from likecase.search.probe import Probe
from likecase.search.query import one_slice, resolve
from likecase.search.series_choice import series_in
from likecase.store.images import StoredImage
from likecase.wording import counted

LEAST_EVIDENCE = -1.0
"""One person's scans are likelier to show the same anatomy than two strangers' are."""
LEVEL_SLACK = 10.0
"""In mm: how far from the level an outline may lie, beyond the lesion's own radius."""
SLACK = 0.04
"""The same within the slice, as a share of the image."""
SIZE_RATIO = 6
"""An outline that is this many times as wide as the lesion, or as narrow, is something else."""
LOCATED = 0.08
"""A lesion that is narrower than this share of its image is smaller than a patch."""
FINE = 128


@dataclass(frozen=True, eq=False)
class Sighting:
    """The lesion's place in one series."""

    image: StoredImage
    match: SeriesMatch
    box: Box
    distance: float
    """How unlike the lesion that place now looks, as `locate` measures it."""
    region: Region | None = None

    @property
    def merit(self) -> tuple[bool, float]:
        """Of a study's series, one with an outline is shown, or else the most alike."""
        return self.region is not None, -self.match.alignment.distance


def follow(probes: Sequence[Probe], given: Query, options: Options) -> list[Hit]:
    """Return a hit for each other study that shows the place, the earliest first."""
    lesion = FollowedLesion(probes, given)
    catalog = lesion.probe.catalog
    selection = patients.select(probes, options)
    assert selection.only is not None
    series = catalog.images.series_of(selection.only[selection.allows(selection.only)])
    best: dict[Hashable, Sighting] = {}
    for number in series.tolist():
        [stored] = load_series(catalog, [number], selection)
        if "scan" in stored.stack.roles and (
            seen := lesion.seen_in(SeriesMatch(lesion.series, stored))
        ):
            study = seen.image.study or ("series", number)
            best[study] = max(best.get(study, seen), seen, key=lambda each: each.merit)
    hits = [lesion.hit(seen) for seen in best.values() if seen.distance <= options.limit]
    return in_time_order(hits, options.k)


def in_time_order(hits: Sequence[Hit], most: int | None) -> list[Hit]:
    """Return hits by date. Where not all are wanted, those nearest in time to the query are."""
    near = sorted(hits, key=lambda h: np.inf if (days := h.details["days"]) is None else abs(days))
    return sorted(near[:most], key=lambda hit: (str(hit.fields.get("date", "~")), hit.series))


def date_of(probe: Probe) -> Value | None:
    """Return the date of a query's study, from the archive if it is stored there."""
    own = probe.subject
    if isinstance(own, ImageDescriptors):
        return own.date
    return (own.fields | (probe.twin.fields if probe.twin else {})).get("date")


class FollowedLesion:
    """What is followed: a region on one slice, in the series that it is part of."""

    def __init__(self, probes: Sequence[Probe], given: Query) -> None:
        self.probe = probe = one_slice(probes)
        self._patches, mask = probe.patches, probe.upright_mask
        self._locator = Locator(self._patches, mask)
        self._corners = relative_box(mask)
        self.series, self._index = in_its_series(probe, probes, given)
        own, self._date = probe.subject, date_of(probe)
        named = own if isinstance(own, ImageDescriptors) else given.image
        self._label = named.label if isinstance(named, Region | ImageDescriptors) else None
        self._thumbnail = extract(own)[0].thumbnail if isinstance(own, Image) else None
        if probe.twin:
            self._thumbnail = probe.catalog.images.thumbnails([probe.twin.id])[probe.twin.id]

    def seen_in(self, match: SeriesMatch) -> Sighting | None:
        """Return None if the series does not show the lesion's level."""
        if (level := match.counterparts[self._index]) < 0 and match.evidence > LEAST_EVIDENCE:
            level = match.level[self._index]
        if level < 0 or not match.allowed.any():
            return None
        catalog, ids = self.probe.catalog, match.stack.ids
        away = abs(match.stack.positions - match.stack.positions[level])
        reach = LEVEL_SLACK + self._radius_mm
        if np.isnan(away).any() or not away.any():
            away, reach = abs(np.arange(len(ids)) - level), 2
        reach = max(reach, away[away > 0].min() if away.any() else 0)
        near = np.flatnonzero((away <= reach) & match.allowed)
        near = near[np.lexsort((abs(near - level), away[near]))]
        if not len(near):
            return None
        images = catalog.images.fetch(ids[near].tolist())
        image, patches = images[0], self._patches_of(images[0])
        expected = self._expected(image, patches)
        candidates = self._outlines(images, away[near] / max(reach, 1), expected)
        if outlined := min(candidates, key=lambda each: each[0], default=None):
            parts = catalog.regions.in_lesion(outlined[1].lesion)
            region = max(
                (part for part in parts if part.image in ids[match.allowed]),
                key=lambda part: int(part.crop.sum()),
            )
            image = catalog.images.get(region.image)
            mask = Turn.upright(image.affine).apply(region.mask)
            vector = Locator(self._patches_of(image), mask).vector
            distance = max(float(1 - vector @ self._locator.vector), 0)
            return Sighting(image, match, region.box, distance, region)
        corners, distance = self._located(patches, expected)
        return Sighting(image, match, _box_in(image, corners), distance)

    def hit(self, seen: Sighting) -> Hit:
        catalog, image, region = self.probe.catalog, seen.image, seen.region
        when, days = _when(self._date, image.fields.get("date"))
        words = f"{counted(abs(days), 'day')} {when}" if days else when
        details: dict[str, Any] = {
            "when": when,
            "days": days,
            "outlined": region is not None,
            "summary": f"{words or 'date unknown'}; {'outlined' if region else 'the same place'}",
        }
        if len(self.series.probes) > 1:
            details["slices"] = seen.match.details()["slices"]
        return image.as_hit(
            distance=seen.distance,
            exact=image.id in {copy.id for copy in self.probe.copies},
            box=seen.box,
            region=region,
            size_mm=lesion_size(catalog, region.lesion) if region and image.spacing else None,
            details=details,
            thumbnail=catalog.images.thumbnails([image.id]).get(image.id),
        )

    @property
    def _radius_mm(self) -> float:
        place = self.probe.placement
        extent = np.multiply(place.shape, place.spacing or 0).max()
        return float(extent * np.ptp(self._corners, axis=0).max() / 2)

    def _patches_of(self, image: StoredImage) -> Patches:
        return Patches.unpack(self.probe.catalog.descriptors.patch_codes([image.id])[image.id])

    def _expected(self, image: StoredImage, patches: Patches) -> Floats:
        """Return the corners of the lesion's box, carried over to another upright slice."""
        transform = transform_between(self._patches, patches)
        if self._thumbnail:
            theirs = self.probe.catalog.images.thumbnails([image.id])[image.id]
            transform = refined(transform, *map(thumbnail_picture, (self._thumbnail, theirs)))
        centre = transform[:2] @ np.append(self._corners.mean(axis=0), 1)
        half = np.ptp(self._corners, axis=0) * np.linalg.norm(transform[:2, :2], axis=1) / 2
        return np.array([centre - half, centre + half])

    def _outlines(
        self, images: list[StoredImage], levels: Floats, expected: Floats
    ) -> Iterator[tuple[float, Region]]:
        """Yield the outlines that may be the lesion, each with how poorly it fits."""
        on = {image.id: (image, level) for image, level in zip(images, levels, strict=True)}
        width = np.ptp(expected, axis=0).max()
        for region in self.probe.catalog.regions.on(list(on)):
            image, level = on[region.image]
            corners = _upright_corners(image, region.box)
            own = np.ptp(corners, axis=0).max()
            off = np.linalg.norm(corners.mean(axis=0) - expected.mean(axis=0))
            misfits = (
                off / (SLACK + max(width, own) / 2),
                abs(np.log(own / width) / np.log(SIZE_RATIO)),
            )
            if region.origin != "automatic" and max(misfits) <= 1:
                named = self._label is not None and region.label == self._label
                yield float(sum(misfits) + level / 2 - named / 2), region

    def _located(self, patches: Patches, expected: Floats) -> tuple[Floats, float]:
        """Return the lesion's corners if it is seen at the expected place, or else that place."""
        places, width = self._locator.locate([patches]), np.ptp(expected, axis=0).max()
        blob = blob_mask(
            over_image(places.blobs[0], patches.grid, (FINE, FINE)), self._locator.edge
        )
        found = relative_box(blob)
        off = np.linalg.norm(found.mean(axis=0) - expected.mean(axis=0))
        if width >= LOCATED and off <= width / 3:
            return (found + expected) / 2, float(places.distances[0])
        there = _mask_of(expected, (FINE, FINE))
        return expected, max(float(1 - Locator(patches, there).vector @ self._locator.vector), 0)


def in_its_series(probe: Probe, probes: Sequence[Probe], given: Query) -> tuple[SeriesQuery, int]:
    """Return all of the scan that the lesion's slice is from, and that slice's index in it."""
    if len(probes) == 1 and given.frame is not None and not isinstance(probe.subject, StoredImage):
        whole = resolve(probe.context, Query(given.image, pick=given.pick))
        if len(whole) > 1:
            found = series_in([each.subject for each in whole])
            own = next(each.indices for each in found if given.frame in each.indices)
            probes = [probe if index == given.frame else whole[index] for index in own]
    is_described = isinstance(probe.subject, ImageDescriptors)
    alone = sum(bool(len(each.parts)) for each in probes) == 1 if is_described else len(probes) == 1
    if alone and probe.twin:
        series = stored_query(probe.context, probe.twin.series, outlined=False)
        ids = [each.twin and each.twin.id for each in series.probes]
        return series, ids.index(probe.twin.id)
    series = prepare(probes, outlined=False)
    return series, series.probes.index(probe)


def _when(ours: object, theirs: object) -> tuple[str | None, int | None]:
    """Say whether a date is "earlier", "later" or the "same day", and by how many days."""
    if ours is None or theirs is None:
        return None, None
    with suppress(ValueError):
        days = (date.fromisoformat(str(theirs)[:10]) - date.fromisoformat(str(ours)[:10])).days
        return "later" if days > 0 else "earlier" if days < 0 else "same day", days
    # A year or a month alone gives an order, unless the other date lies in it.
    first, second = str(ours), str(theirs)
    if (
        not (first[:4] + second[:4]).isdecimal()
        or first.startswith(second)
        or second.startswith(first)
    ):
        return None, None
    return "later" if second > first else "earlier", None


def _mask_of(corners: Floats, shape: tuple[int, int]) -> Booleans:
    """Return a box as a mask of at least one pixel."""
    size = np.array(shape[::-1])
    x0, y0 = low = np.clip(np.rint(corners[0] * size), 0, size - 1).astype(int)
    x1, y1 = np.clip(np.rint(corners[1] * size), low + 1, size).astype(int)
    mask = np.zeros(shape, bool)
    mask[y0:y1, x0:x1] = True
    return mask


def _box_in(image: StoredImage, corners: Floats) -> Box:
    """Return upright corners as a box in an image's own pixels."""
    turn = Turn.upright(image.affine)
    return bounding_box(turn.undo(_mask_of(corners, turn.sides(*image.placement.shape))))


def _upright_corners(image: StoredImage, box: Box) -> Floats:
    """Undo `_box_in`."""
    shape = image.placement.shape
    mask = Turn.upright(image.affine).apply(_mask_of(np.reshape(box, (2, 2)) / shape[::-1], shape))
    return relative_box(mask)
