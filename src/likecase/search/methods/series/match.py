"""Compare one stored series with the query, and make the hit that says how they correspond."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from likecase.arrays import Booleans, Floats, Integers
from likecase.features.image.codes import Patches
from likecase.features.image.encoder import DEFAULT
from likecase.features.series.alignment import Alignment, SliceLayout, patch_evidence
from likecase.features.series.pairing import Pairing, pair_up
from likecase.records import Hit, Region
from likecase.search.methods.series.focus import Focus
from likecase.search.methods.series.query import SeriesQuery, evenly
from likecase.search.methods.series.structures import side_by_side, stored_structures
from likecase.search.ranking import DEMOTION, Candidate
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection
from likecase.store.images import PICTURED, Stack, StoredImage

REGION_WEIGHT = 0.5
"""With a mask, the share of appearance that is the region's own."""
MOST_STRUCTURE_WEIGHT = 0.85
"""A lone structure is half of the distance, and several are more, up to this."""
DOUBTFUL = 5.0
"""Within these log odds of even, patches are asked whether two scans share anatomy."""
PATCH_PAIRS = 8
SAME_STRUCTURES = 3.0
"""What it adds to those log odds that both scans have the same several structures."""


@dataclass(frozen=True, eq=False)
class StoredSeries:
    """A candidate's slices, with their vectors."""

    stack: Stack
    layout: SliceLayout
    vectors: Floats
    allowed: Booleans
    """Which slices may be hits."""


def load_series(catalog: Catalog, series: Iterable[int], among: Selection) -> list[StoredSeries]:
    """Read the slices and vectors of some stored series."""
    stacks = catalog.images.stacks(series)
    firsts = catalog.images.fetch([int(stack.ids[0]) for stack in stacks])
    return [
        StoredSeries(
            stack,
            SliceLayout.of(stack.positions, first.affine),
            catalog.image_vectors.fetch(stack.ids),
            among.allows(stack.ids),
        )
        for stack, first in zip(stacks, firsts, strict=True)
    ]


class SeriesMatch:
    """The comparison of a query with one stored series. Each part is worked out on demand."""

    def __init__(
        self, query: SeriesQuery, stored: StoredSeries, focus: Focus | None = None
    ) -> None:
        self.query, self.stack, self.allowed = query, stored.stack, stored.allowed
        self._catalog, self._focus = query.context.catalog, focus
        self._calibrated = self._catalog.descriptors.name == DEFAULT
        self.alignment = Alignment(
            query.sample, stored.layout, stored.vectors, calibrated=self._calibrated
        )
        stack = stored.stack
        held = {*stack.digests, *stack.stored_digests, *stack.ids.tolist()}
        self._copied = [row for row, marks in enumerate(query.marks) if not held.isdisjoint(marks)]
        self.exact = len(self._copied) == len(query.marks)

    @cached_property
    def distance(self) -> float:
        """Appearance and structures joined. A series without outlines goes by appearance alone."""
        if self.exact:
            return 0.0
        distance = self.appearance
        if pairing := self.pairing:
            weight = min(1 - 0.5 / len(pairing.ours), MOST_STRUCTURE_WEIGHT)
            joined = distance + weight * (pairing.distance - distance)
            # A lump in the liver may have the very shape of one in the brain.
            if joined > distance or pairing.is_same_anatomy or self.evidence > 0:
                distance = joined
        welcome = {"scan", self.query.probes[self.query.sample.slices[0]].role}
        return distance + DEMOTION * welcome.isdisjoint(self.stack.roles)

    @cached_property
    def appearance(self) -> float:
        distance = self.alignment.distance
        if self._looks_for_region:
            distance += REGION_WEIGHT * ((self.place.distance if self.place else 1) - distance)
        return distance

    @cached_property
    def pairing(self) -> Pairing | None:
        """How the structures pair up, if both scans have any."""
        ours = self.query.structures
        theirs = ours and stored_structures(self._catalog, self.stack.series)
        return pair_up(ours, theirs) if ours and theirs else None

    @cached_property
    def place(self) -> Candidate | None:
        """What is most like the mask's largest section."""
        if not (self._focus and self._looks_for_region):
            return None
        return self._focus.best(np.sort(self.stack.ids[self.allowed]), self._level_with_mask())

    @cached_property
    def evidence(self) -> float:
        """The log odds that the two scans show some of the same anatomy."""
        evidence = self.alignment.evidence
        evidence += SAME_STRUCTURES * bool(self.pairing and self.pairing.is_same_anatomy)
        if self._calibrated and abs(evidence) < DOUBTFUL:
            slices = self.query.sample.slices
            rows = evenly(slices[self.level[slices] >= 0], PATCH_PAIRS).tolist()
            ids = self.stack.ids[self.level[rows]].tolist()
            codes = self._catalog.descriptors.patch_codes(ids)
            pairs = zip(map(self.query.patches, rows), map(codes.get, ids), strict=True)
            evidence += patch_evidence([(a, Patches.unpack(b)) for a, b in pairs if a and b])
        return evidence

    @cached_property
    def level(self) -> Integers:
        """For each query slice, its index in the stack along the best line, however poor, or -1."""
        return self.alignment.counterparts()

    @cached_property
    def counterparts(self) -> Integers:
        """The same, if the scans share anatomy. Equal pixels outrank the line."""
        stack, found = self.stack, np.where(self.evidence > 0, self.level, -1)
        if not self._copied:
            return found
        holders: dict[Hashable, list[int]] = defaultdict(list)
        for marks in (stack.ids.tolist(), stack.digests, stack.stored_digests):
            for index, mark in enumerate(marks):
                if mark and stack.roles[index] != "blank":
                    holders[mark].append(index)
        for row in self._copied:
            if copies := [i for mark in self.query.marks[row] for i in holders.get(mark, ())]:
                found[row] = min((abs(index - self.level[row]), index) for index in copies)[1]
        return found

    @property
    def is_weak(self) -> bool:
        """Whether neither levels nor structures tie the two scans together."""
        return not (
            (self.counterparts >= 0).any() or (self.pairing and self.pairing.is_same_anatomy)
        )

    def best_image(self) -> int:
        """Return the allowed slice that matches best; among equals, the most central."""
        if self.place:
            return self.place.image
        if self._outline:
            return self._outline.image
        sample, alike = self.query.sample, self.alignment.similarities
        found = self.counterparts[sample.slices]
        rows = np.flatnonzero((found >= 0) & self.allowed[found])
        if not len(rows):
            return int(self.stack.ids[np.where(self.allowed, alike.max(axis=0), -1).argmax()])
        rows = rows[np.abs(rows - rows.mean()).argsort(kind="stable")]
        best = rows[alike[rows, found[rows]].round(2).argmax()]
        return int(self.stack.ids[found[best]])

    def details(self) -> dict[str, Any]:
        ids = self.stack.ids.tolist()
        pairs = zip(self.query.indices, self.counterparts.tolist(), strict=True)
        slices = [[ours, ids[theirs], theirs] for ours, theirs in pairs if theirs >= 0]
        summary = "cut in another plane" if self.alignment.crosses else "no level in common"
        if slices:
            first, last = slices[0][2], slices[-1][2]
            summary = f"slice {first}" if first == last else f"slices {first} to {last}"
            if len(slices) < len(self.query.indices):
                summary += f", for {len(slices)} of the query's {len(self.query.indices)}"
        if not self.pairing:
            return {"slices": slices, "summary": summary}
        compared = side_by_side(self.pairing)
        counts = (f"{len(compared[kind])} {kind}" for kind in ("matched", "missing", "extra"))
        summary += f"; structures: {', '.join(counts)}"
        return {"slices": slices, "summary": summary, **compared}

    def found_in(self, image: StoredImage) -> dict[str, Any]:
        """Return the attributes that say what matched in the best image."""
        if self._focus and self.place:
            return self._focus.explain(image, self.place)
        return {"region": self._outline, "box": self._outline.box} if self._outline else {}

    @property
    def _looks_for_region(self) -> bool:
        """Several structures together are no region, so they are compared in 3-D if they can be."""
        return bool(self._focus) and not (self.pairing and len(self.pairing.ours) > 1)

    @cached_property
    def _outline(self) -> Region | None:
        """The largest outline on the slice that is level with the largest part of the mask."""
        if not self.pairing:
            return None
        outlined = np.isin(self.stack.ids, self._catalog.regions.outlined_in(self.stack.series))
        if not len(indices := np.flatnonzero(outlined & self.allowed)):
            return None
        areas = np.where(self.counterparts >= 0, self.query.areas, 0)
        wanted = self.counterparts[areas.argmax()] if areas.any() else np.median(indices)
        image = int(self.stack.ids[indices[abs(indices - wanted).argmin()]])
        drawn = [r for r in self._catalog.regions.on([image]) if r.origin != "automatic"]
        return max(drawn, key=lambda region: int(region.crop.sum()))

    def _level_with_mask(self) -> Integers:
        """Return the allowed images that are level with masked slices, and the one most alike."""
        found = self.level[self.query.areas > 0]
        alike = self.query.sample.weights @ self.alignment.similarities
        indices = np.union1d(found[found >= 0], np.where(self.allowed, alike, -1).argmax())
        return np.asarray(self.stack.ids[indices[self.allowed[indices]]])


def as_hits(catalog: Catalog, ranked: Sequence[tuple[float, SeriesMatch]]) -> list[Hit]:
    """Return a hit for each match, shown by its best slice."""
    stored = catalog.images.fetch([match.best_image() for _, match in ranked])
    pictures = catalog.images.thumbnails([image.id for image in stored[:PICTURED]])
    return [
        image.as_hit(
            distance=distance,
            exact=match.exact,
            details=match.details(),
            thumbnail=pictures.get(image.id),
            **{"weak": match.is_weak} | match.found_in(image),
        )
        for image, (distance, match) in zip(stored, ranked, strict=True)
    ]
