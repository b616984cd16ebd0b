"""Turn sets of copies into groups of hits, for images or for whole series."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from likecase.arrays import batches
from likecase.audit.copies import CopySets, Series
from likecase.records import Hit
from likecase.store.catalog import Catalog
from likecase.store.images import PICTURED

SHARED = 0.5
"""Two series are copies if more than this share of the shorter has a copy in the other."""
RIVALS = 8
"""How many of the series that hold a slice are compared with the next one, the longest first."""
BATCH = 512

HitGroup = dict[int, dict[str, Any]]
"""Images, with the attributes of their hits."""


def image_groups(copies: CopySets) -> list[HitGroup]:
    """Return each set of copies, with its exact ones marked."""
    holders = Counter(copies.original.values())
    return [
        {image: {"exact": holders[copies.original[image]] > 1} for image in group}
        for group in copies.groups()
    ]


def series_groups(copies: CopySets) -> list[HitGroup]:
    """Return the groups of series that are copies of one another.

    Show each series by the middle one of the slices that it shares.
    """
    lengths = Counter(copies.series.values())
    slices: dict[Series, dict[int, int]] = defaultdict(dict)
    for number, group in enumerate(copies.groups()):
        for image in group:
            if lengths[series := copies.series[image]] > 1:
                slices[series][number] = image
    sets = DisjointSet(slices)
    copied: dict[Series, set[int]] = defaultdict(set)
    holders: dict[int, list[Series]] = defaultdict(list)
    for series in sorted(slices, key=lambda each: (-lengths[each], each)):
        own = slices[series]
        shared = Counter(other for number in own for other in holders[number])
        for other in (each for each, count in shared.items() if count > SHARED * lengths[series]):
            sets.merge(series, other)
            for number in own.keys() & slices[other].keys():
                copied[series].add(own[number])
                copied[other].add(slices[other][number])
        # One that another holds whole brings nothing new, so a hundred copies cost a hundred.
        if max(shared.values(), default=0) < lengths[series]:
            for number in own:
                holders[number] = [*holders[number], series][:RIVALS]
    pixels = Counter(copies.original[image] for own in copied.values() for image in own)
    groups: dict[Series, HitGroup] = defaultdict(dict)
    for series, images in sorted(copied.items()):
        count, length = len(images), lengths[series]
        summary = f"{count} of its {length} slices have a copy"
        groups[sets[series]][sorted(images)[count // 2]] = {
            "exact": sum(pixels[copies.original[image]] > 1 for image in images) == length,
            "details": {"copied": count, "of": length, "summary": summary},
        }
    return list(groups.values())


def as_hits(catalog: Catalog, groups: Sequence[HitGroup]) -> list[list[Hit]]:
    """Return groups as hits, with their distances from the first of each."""
    first_images = [image for group in groups[:PICTURED] for image in group][: 4 * PICTURED]
    pictures = catalog.images.thumbnails(first_images)
    result = []
    for batch in batches(groups, BATCH):
        ids = [image for group in batch for image in group]
        stored, vectors = iter(catalog.images.fetch(ids)), iter(catalog.image_vectors.fetch(ids))
        for group in batch:
            own = np.array([next(vectors) for _ in group])
            distances = (np.square(own - own[0]).sum(axis=1) / 2).tolist()
            result.append(
                [
                    next(stored).as_hit(
                        **{"distance": distance, "thumbnail": pictures.get(image)} | attributes
                    )
                    for (image, attributes), distance in zip(group.items(), distances, strict=True)
                ]
            )
    return result
