"""One stored series set against the query, and the hit that says how they correspond."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.features.alignment import Alignment, Layout
from likecase.search.ranking import DEMOTION
from likecase.search.series.query import SeriesQuery
from likecase.store.filters import Selection
from likecase.store.stacks import Stack


class Match:
    def __init__(
        self, query: SeriesQuery, stack: Stack, vectors: Floats, selection: Selection
    ) -> None:
        self.query, self.stack = query, stack
        self.allowed = selection.allows(stack.ids)
        self.alignment = Alignment(query.sample, Layout.of(stack.positions), vectors)
        held = {*stack.digests, *stack.stored_digests, *stack.ids.tolist()}
        self.exact = not any(held.isdisjoint(marks) for marks in query.marks)
        welcome = {"scan", query.probes[query.sample.slices[0]].role}
        demotion = DEMOTION * welcome.isdisjoint(stack.roles)
        self.distance = 0.0 if self.exact else self.alignment.distance + demotion

    @cached_property
    def counterparts(self) -> Integers:
        """For each query slice, its index in the stack, or -1. Equal pixels outrank the line."""
        stack, found = self.stack, self.alignment.counterparts()
        holders: dict[Hashable, list[int]] = defaultdict(list)
        for marks in (stack.ids.tolist(), stack.digests, stack.stored_digests):
            for index, mark in enumerate(marks):
                if mark and stack.roles[index] != "blank":
                    holders[mark].append(index)
        for row, guess in enumerate(found.tolist()):
            if copies := [i for mark in self.query.marks[row] for i in holders.get(mark, ())]:
                found[row] = min((abs(index - guess), index) for index in copies)[1]
        return found

    @cached_property
    def best(self) -> int:
        """The index of the allowed slice that matches best; among equals, the most central."""
        sample, alike = self.query.sample, self.alignment.similarities
        found = self.counterparts[sample.slices]
        rows = np.flatnonzero((found >= 0) & self.allowed[found])
        if not len(rows):
            return int(np.where(self.allowed, alike.max(axis=0), -np.inf).argmax())
        rows = rows[np.abs(rows - rows.mean()).argsort(kind="stable")]
        rows = rows[sample.weights[rows] >= sample.weights[rows].max() / 2]
        return int(found[rows[alike[rows, found[rows]].round(2).argmax()]])

    def details(self) -> dict[str, Any]:
        ids = self.stack.ids.tolist()
        pairs = zip(self.query.indices, self.counterparts.tolist(), strict=True)
        slices = [[ours, ids[theirs], theirs] for ours, theirs in pairs if theirs >= 0]
        first, last = slices[0][2], slices[-1][2]
        summary = f"slice {first}" if first == last else f"slices {first} to {last}"
        if len(slices) < len(self.query.indices):
            summary += f", for {len(slices)} of the query's {len(self.query.indices)}"
        return {"slices": slices, "summary": summary}
