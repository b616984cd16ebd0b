"""Sort the points of a map into a few classes by a field, to colour them by."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from likecase.arrays import Integers
from likecase.records import Value
from likecase.store.catalog import Catalog

MOST = 20
RANGES = 7
LONGEST = 60
OTHERS = "all others"


class Legend(NamedTuple):
    classes: list[int]
    """For each image, an index into `legend`, or -1."""
    legend: list[str]
    ordered: bool


def legend_of(catalog: Catalog, ids: Integers, field: str | None) -> Legend:
    """Return the commonest values, or for a number with many values, ranges with equal counts."""
    if not field:
        return Legend([-1] * len(ids), [], False)
    with catalog.read():
        labels = catalog.terms.labels(catalog.terms.known_field(field))
    kinds = dict(zip(labels.images.tolist(), labels.classes.tolist(), strict=True))
    own = [kinds.get(image, -1) for image in ids.tolist()]
    counts = Counter(kind for kind in own if kind >= 0)
    values: dict[int, Value] = {kind: labels.values[kind] for kind in counts}
    if len(values) > 2 * RANGES and not any(isinstance(each, str) for each in values.values()):
        numbers = np.array([values[kind] for kind in own if kind >= 0], float)
        ends = np.unique(np.quantile(numbers, np.linspace(0, 1, RANGES + 1), method="nearest"))
        places = {k: max(int(ends.searchsorted(v)) - 1, 0) for k, v in values.items()}
        names = [f"{low:.4g} to {high:.4g}" for low, high in pairwise(ends)]
        return Legend([places.get(kind, -1) for kind in own], names, True)
    commonest = [kind for kind, _ in counts.most_common(MOST)]
    places = {-1: -1} | {kind: place for place, kind in enumerate(commonest)}
    names = [str(values[kind])[:LONGEST] for kind in commonest] + [OTHERS] * (len(counts) > MOST)
    return Legend([places.get(kind, MOST) for kind in own], names, False)
