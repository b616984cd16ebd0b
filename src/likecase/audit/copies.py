"""Sets of images that are copies of one another, and where in their series they lie."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable
from itertools import pairwise

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from likecase.arrays import Integers, batches
from likecase.store.catalog import Catalog
from likecase.store.images import Stack

Slot = tuple[float, int]
"""A position and an instance number. Two files of a series share one only if they are copies."""
Series = tuple[int, int]
"""An id, and which copy: a DICOM folder that was copied with its UIDs joins the same series."""


class CopySets:
    """Disjoint sets of copies. They start with the exact ones, and near ones are joined on.

    Blank images are left out.
    """

    def __init__(self, catalog: Catalog, ids: Integers) -> None:
        self.original: dict[int, int] = {}
        """For each image, the first that has its pixels."""
        self.series: dict[int, Series] = {}
        self.neighbours: dict[int, set[int]] = defaultdict(set)
        """For each original, those of the slices before and after it."""
        self.comparable: set[int] = set()
        """The originals that show anatomy. Screens and masks are alike without being copies."""
        stacks = catalog.images.stacks(catalog.images.series_of(ids))
        self._find_exact(catalog, stacks, set(ids.tolist()))
        self._sets = DisjointSet(self.original.values())
        self._slots: dict[int, dict[int, Slot]] = defaultdict(dict)
        for stack in stacks:
            self._place(stack)

    def may_join(self, first: int, second: int) -> bool:
        """Tell whether two sets may be joined: not if they hold two slices of one series."""
        ours, theirs = self._slots[self._sets[first]], self._slots[self._sets[second]]
        fewer, more = sorted((ours, theirs), key=len)
        return ours is theirs or all(
            more.get(series, slot) == slot for series, slot in fewer.items()
        )

    def join(self, first: int, second: int) -> None:
        if not self._sets.connected(first, second) and self.may_join(first, second):
            fewer, more = sorted((self._slots.pop(self._sets[i]) for i in (first, second)), key=len)
            more.update(fewer)
            self._sets.merge(first, second)
            self._slots[self._sets[first]] = more

    def groups(self) -> list[list[int]]:
        """Return the sets of two or more, each in the order of adding."""
        members = defaultdict(list)
        for image in sorted(self.original):
            members[self._sets[self.original[image]]].append(image)
        return [group for group in members.values() if len(group) > 1]

    def _find_exact(self, catalog: Catalog, stacks: list[Stack], wanted: set[int]) -> None:
        holders: dict[Hashable, list[int]] = defaultdict(list)
        without_pixels = []
        for stack in stacks:
            for image, role, digest, stored in zip(
                stack.ids.tolist(), stack.roles, stack.digests, stack.stored_digests, strict=True
            ):
                if image not in wanted or role == "blank":
                    continue
                self.series[image] = stack.series, 0
                if digest is None:
                    without_pixels.append(image)
                elif role in ("scan", "localiser"):
                    self.comparable.add(image)
                for mark in filter(None, (digest, stored)):
                    holders[mark].append(image)
        for batch in batches(without_pixels, 4096):
            for image, vector in zip(batch, catalog.image_vectors.fetch(batch), strict=True):
                holders[hashlib.sha256(vector.tobytes()).digest()].append(image)
        same = DisjointSet(self.series)
        for first, *others in holders.values():
            for other in others:
                same.merge(first, other)
        firsts: dict[int, int] = {}
        self.original = {i: firsts.setdefault(same[i], i) for i in sorted(self.series)}
        self.comparable = {self.original[image] for image in self.comparable}

    def _place(self, stack: Stack) -> None:
        positions = np.nan_to_num(stack.positions).round(2).tolist()
        slots = zip(positions, stack.instances, strict=True)
        originals = []
        met: Counter[Slot] = Counter()
        placed = not np.isnan(stack.positions).any()
        for image, slot in zip(stack.ids.tolist(), slots, strict=True):
            if (original := self.original.get(image)) is not None:
                self._slots[original].setdefault(stack.series, slot)
                originals.append(original)
                self.series[image] = stack.series, met[slot]
                met[slot] += placed
        for before, after in pairwise(originals):
            apart = self._slots[before][stack.series] != self._slots[after][stack.series]
            if apart and {before, after} <= self.comparable:
                self.neighbours[before].add(after)
                self.neighbours[after].add(before)
