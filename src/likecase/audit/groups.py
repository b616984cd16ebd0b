"""Turn sets of copies into groups of hits, for images or for whole series."""

from collections import Counter, defaultdict
from itertools import combinations
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from likecase.arrays import Integers, intersect
from likecase.audit.copies import Copies, Series
from likecase.audit.near import join_near_copies
from likecase.records import Hit
from likecase.store.catalog import Catalog
from likecase.store.filters import Where
from likecase.store.images import PICTURED

SHARED = 0.5
"""Two series are copies if more than this share of the shorter has a copy in the other."""

Group = dict[int, dict[str, Any]]
"""Images, with the attributes of their hits."""


def find_duplicates(
    catalog: Catalog, *, where: Where | None = None, near: bool = True, series: bool = False
) -> list[list[Hit]]:
    """Return groups of copies. The first of each was added first, and distances are from it."""
    with catalog.read():
        ids = audited(catalog, where)
        if series:
            ids = intersect(ids, catalog.images.in_longer_series())
        copies = find_copies(catalog, ids, near=near)
        groups = series_groups(copies) if series else image_groups(copies)
        return as_hits(catalog, groups)


def audited(catalog: Catalog, where: Where | None) -> Integers:
    return catalog.filters.passing(where) if where else catalog.images.ids()


def find_copies(catalog: Catalog, ids: Integers, *, near: bool) -> Copies:
    copies = Copies(catalog, ids)
    if near:
        join_near_copies(catalog, copies)
    return copies


def image_groups(copies: Copies) -> list[Group]:
    holders = Counter(copies.original.values())
    return [
        {image: {"exact": holders[copies.original[image]] > 1} for image in group}
        for group in copies.groups()
    ]


def series_groups(copies: Copies) -> list[Group]:
    """Show each series by the middle one of the slices that it shares."""
    lengths = Counter(copies.series.values())
    shared: dict[tuple[Series, Series], list[tuple[int, int]]] = defaultdict(list)
    for group in copies.groups():
        slices = {copies.series[i]: i for i in group if lengths[copies.series[i]] > 1}
        for first, second in combinations(sorted(slices), 2):
            shared[first, second].append((slices[first], slices[second]))
    sets = DisjointSet(lengths)
    copied: dict[Series, set[int]] = defaultdict(set)
    exact: set[int] = set()
    for both, pairs in shared.items():
        if len(pairs) > SHARED * min(lengths[series] for series in both):
            sets.merge(*both)
            for series, side in zip(both, zip(*pairs, strict=True), strict=True):
                copied[series].update(side)
            exact.update(*(p for p in pairs if copies.original[p[0]] == copies.original[p[1]]))
    groups: dict[Series, Group] = defaultdict(dict)
    for series, own in sorted(copied.items()):
        count, length = len(own), lengths[series]
        summary = f"{count} of its {length} slices have a copy"
        groups[sets[series]][sorted(own)[count // 2]] = {
            "exact": len(own & exact) == length,
            "details": {"copied": count, "of": length, "summary": summary},
        }
    return list(groups.values())


def as_hits(catalog: Catalog, groups: list[Group]) -> list[list[Hit]]:
    first_images = [image for group in groups[:PICTURED] for image in group][: 4 * PICTURED]
    pictures = catalog.images.thumbnails(first_images)
    result = []
    for group in groups:
        stored, vectors = catalog.images.fetch([*group]), catalog.image_vectors.fetch([*group])
        distances = np.square(vectors - vectors[0]).sum(axis=1) / 2
        hits = [
            image.as_hit(distance=distance, thumbnail=pictures.get(image.id), **group[image.id])
            for image, distance in zip(stored, distances.tolist(), strict=True)
        ]
        result.append(sorted(hits, key=lambda hit: hit.distance))
    return result
