"""One stored series set against the query, and the hit that says how they correspond."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.features.series.alignment import Alignment, Layout
from likecase.search.methods.series.focus import Focus
from likecase.search.methods.series.query import SeriesQuery
from likecase.search.ranking import DEMOTION
from likecase.store.filters import Selection
from likecase.store.images import Stack

REGION_WEIGHT = 0.5
"""With a mask, the share of the distance that is the region's own."""


class Match:
    def __init__(
        self,
        query: SeriesQuery,
        stack: Stack,
        vectors: Floats,
        selection: Selection,
        focus: Focus | None,
    ) -> None:
        self.query, self.stack = query, stack
        self.allowed = selection.allows(stack.ids)
        self.alignment = Alignment(query.sample, Layout.of(stack.positions), vectors)
        held = {*stack.digests, *stack.stored_digests, *stack.ids.tolist()}
        self._copied = [row for row, marks in enumerate(query.marks) if not held.isdisjoint(marks)]
        self.exact = len(self._copied) == len(query.marks)
        distance = self.alignment.distance
        self.place = (
            focus.best(np.sort(stack.ids[self.allowed]), self._level_with_mask()) if focus else None
        )
        if focus:
            distance += REGION_WEIGHT * ((self.place.distance if self.place else 1) - distance)
        welcome = {"scan", query.probes[query.sample.slices[0]].role}
        demotion = DEMOTION * welcome.isdisjoint(stack.roles)
        self.distance = 0.0 if self.exact else distance + demotion

    @cached_property
    def counterparts(self) -> Integers:
        """For each query slice, its index in the stack, or -1. Equal pixels outrank the line."""
        stack, found = self.stack, self.alignment.counterparts()
        if not self._copied:
            return found
        holders: dict[Hashable, list[int]] = defaultdict(list)
        for marks in (stack.ids.tolist(), stack.digests, stack.stored_digests):
            for index, mark in enumerate(marks):
                if mark and stack.roles[index] != "blank":
                    holders[mark].append(index)
        for row in self._copied:
            if copies := [i for mark in self.query.marks[row] for i in holders.get(mark, ())]:
                found[row] = min((abs(index - found[row]), index) for index in copies)[1]
        return found

    def best_image(self) -> int:
        """Return the allowed slice that matches best; among equals, the most central."""
        if self.place:
            return self.place.image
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
        first, last = slices[0][2], slices[-1][2]
        summary = f"slice {first}" if first == last else f"slices {first} to {last}"
        if len(slices) < len(self.query.indices):
            summary += f", for {len(slices)} of the query's {len(self.query.indices)}"
        return {"slices": slices, "summary": summary}

    def _level_with_mask(self) -> Integers:
        """Return the allowed images that correspond to masked slices, and the one most alike."""
        found = self.counterparts[self.query.areas > 0]
        alike = self.query.sample.weights @ self.alignment.similarities
        indices = np.union1d(found[found >= 0], np.where(self.allowed, alike, -1).argmax())
        return np.asarray(self.stack.ids[indices[self.allowed[indices]]])
