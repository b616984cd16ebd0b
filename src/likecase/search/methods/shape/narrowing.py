"""Narrow a shape search down the tree of CF-codes (Pilevar 2011, Figures 5 to 7)."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from likecase.arrays import Floats, Integers, intersect
from likecase.errors import QueryError
from likecase.hierarchy import CLASS_FIELD, levels
from likecase.search.methods.shape.matching import FeatureRanker, ShapeMatches
from likecase.search.ranking import Search
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection

SHAPE_NEIGHBOURS, IMAGE_NEIGHBOURS = 10, 256
RIDGE = 0.02


def narrowed(search: Search, matches: ShapeMatches) -> tuple[str | None, Selection]:
    """Return the deepest class on the way to the wanted one that holds a hit, and its images."""
    catalog, index, wanted = search.catalog, matches.index, search.options.narrow
    if not wanted:
        return None, search.selection
    name = _named(catalog, wanted) if isinstance(wanted, str) else _suggested(search, matches)
    path = levels(name) if name else ()
    nodes = [
        (depth, catalog.terms.images_in_class("/".join(path[:depth])))
        for depth in range(len(path), 0, -1)
    ]
    if nodes and matches.matcher.partial:
        # The code's last two characters, as a least number: extra components lose no image.
        # Automatic counts differ by a few between alike slices, so only outlines are held to it.
        enough = index.images[index.components.counts >= matches.matcher.query.counts[0]]
        nodes.insert(0, (len(path), intersect(nodes[0][1], enough)))
    for depth, images in nodes:
        selection = _within(search.selection, images)
        if selection.allows(index.images[matches.order]).any():
            return "/".join(path[:depth]), selection
    return None, search.selection


def _named(catalog: Catalog, wanted: str) -> str:
    hierarchy = catalog.hierarchy
    if wanted in hierarchy or len(catalog.terms.images_in_class(wanted)):
        return wanted
    if name := hierarchy.name(wanted):
        return name
    raise QueryError(f"there is no class or class code {wanted!r}; `likecase label` lists them")


def _suggested(search: Search, matches: ShapeMatches) -> str | None:
    """Return the class that the query's neighbours speak for, by shape and by appearance.

    The two err on different findings, and only images that the search may return have a say.
    """
    catalog, vectors = search.catalog, search.catalog.image_vectors
    if not len(classified := catalog.terms.images_in_class("")):
        raise QueryError(
            "no image has a class to narrow by; set some with `likecase label --class`"
        )
    among = _within(search.selection, classified)
    by_series = replace(search, options=replace(search.options, per="series"))
    by_shape = FeatureRanker(by_series, matches, among).best(SHAPE_NEIGHBOURS)
    by_look = vectors.nearest(search.probe.vector, IMAGE_NEIGHBOURS, among).ids
    if not by_shape:
        return None
    by_rank = np.arange(1, len(by_shape) + 1) ** -0.5
    voters = [*by_shape, *by_look.tolist()]
    votes = np.r_[by_rank / by_rank.sum(), _blend(search.probe.vector, vectors.fetch(by_look))]
    labels = catalog.terms.labels(CLASS_FIELD)
    totals: dict[tuple[str, ...], float] = defaultdict(float)
    for label, vote in zip(labels.of(np.array(voters)), votes.tolist(), strict=True):
        totals[levels(str(labels.values[label]))] += vote
    return "/".join(max(totals, key=totals.__getitem__))


def _blend(query: Floats, neighbours: Floats) -> Floats:
    """Return the weights, summing to 1, with which the neighbours best add up to the query.

    As votes they are a local ridge regression, which discounts what the neighbours differ in
    regardless of class, such as the level of the slice.
    """
    centre = neighbours.mean(axis=0)
    spread = neighbours - centre
    gram = spread @ spread.T + RIDGE * np.eye(len(spread), dtype=np.float32)
    weights = np.linalg.solve(gram, spread @ (query - centre))
    return np.asarray(weights - weights.mean() + 1 / len(weights))


def _within(selection: Selection, images: Integers) -> Selection:
    only = selection.only
    return selection.with_only(images if only is None else intersect(only, images))
