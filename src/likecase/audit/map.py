"""Lay an archive out in the plane, with what looks alike close together."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from likecase.arrays import Floats, Integers, unit
from likecase.audit.knn import nearest_among
from likecase.audit.neighbours import batches, whitening
from likecase.store.catalog import Catalog
from likecase.store.filters import Where
from likecase.workers.pool import usable_cores

if TYPE_CHECKING:
    import pandas as pd

ANCHORS = 5000
"""So many points are laid out by t-SNE. The others are placed among their nearest anchors."""
DIMENSIONS = 64
PERPLEXITY = 20
FEWEST = 12
PLACED_BY = 5


@dataclass(frozen=True, eq=False)
class ImageMap:
    """Nearness means likeness, but the sizes of gaps and of clusters mean little."""

    ids: Integers
    """Ascending. A series is its middle image."""
    points: Floats
    """(x, y), from 0 to 1. Shape: (len(ids), 2)."""

    def to_pandas(self) -> "pd.DataFrame":
        """Return `id`, `x` and `y`, to merge with `Archive.to_pandas`."""
        from likecase.render.tables import data_frame

        rows = zip(self.ids.tolist(), *self.points.T.tolist(), strict=True)
        return data_frame(({"id": i, "x": x, "y": y} for i, x, y in rows), ["id", "x", "y"])


def lay_out(catalog: Catalog, *, where: Where | None, series: bool) -> ImageMap:
    """Return the map of the images that pass a filter. The same images give the same map."""
    with catalog.read():
        ids = catalog.filters.passing(where) if where else catalog.images.ids()
        groups = list(_by_series(catalog, ids)) if series else None
        held: dict[object, ImageMap] = catalog.cached("map", dict, until="image_removals")
        key = ids.tobytes(), groups and tuple(map(len, groups))
        if found := held.get(key):
            return found
        if groups:
            ids = np.array([own[len(own) // 2] for own in groups])
            means = [catalog.image_vectors.fetch(own).mean(axis=0) for own in groups]
            vectors, ids = unit(np.array(means))[ids.argsort()], np.sort(ids)
        else:
            vectors = catalog.image_vectors.fetch(ids)
    found = ImageMap(ids, _scaled(_points(vectors)) if len(ids) else np.zeros((0, 2)))
    for stale in list(held)[:-2]:
        held.pop(stale, None)
    held[key] = found
    return found


def _by_series(catalog: Catalog, ids: Integers) -> list[list[int]]:
    stacks, wanted = catalog.images.stacks(catalog.images.series_of(ids)), set(ids.tolist())
    return [[image for image in stack.ids.tolist() if image in wanted] for stack in stacks]


def _points(vectors: Floats) -> Floats:
    from openTSNE import TSNE, affinity, nearest_neighbors

    random = np.random.default_rng(0)
    anchors = np.sort(random.permutation(len(vectors))[:ANCHORS])
    mean, axes = whitening(vectors[anchors], 0.25)
    axes = np.pad(axes[:, ::-1][:, :DIMENSIONS], ((0, 0), (0, 1)))
    vectors = np.concatenate([(vectors[rows] - mean) @ axes for rows in batches(len(vectors))])
    start = vectors[anchors, :2] / (vectors[anchors, 0].std() + 1e-9)
    start += random.normal(0, 0.01, start.shape)  # Parts copies, which would lie on one spot.
    if len(vectors) < FEWEST:
        return np.asarray(start)
    vectors, count = unit(vectors), min(3 * PERPLEXITY, len(anchors) - 1)
    rows, distances = nearest_among(
        vectors[anchors], vectors[anchors], count + 1, per_list=64, lists=16
    )
    others = np.argsort(rows == np.arange(len(rows))[:, np.newaxis], axis=1, kind="stable")[:, :-1]
    rows, distances = np.take_along_axis(rows, others, 1), np.take_along_axis(distances, others, 1)
    known = nearest_neighbors.PrecomputedNeighbors(rows, np.sqrt(2 * distances.astype(float)))
    affinities = affinity.PerplexityBasedNN(perplexity=count / 3, knn_index=known)
    layout = TSNE(early_exaggeration_iter=150, n_iter=350, n_jobs=usable_cores(), theta=0.7)
    laid = np.asarray(layout.fit(affinities=affinities, initialization=1e-4 * start))
    if len(anchors) == len(vectors):
        return laid
    nearest = laid[nearest_among(vectors[anchors], vectors, PLACED_BY, per_list=64, lists=16).ids]
    # A mean would fall between two clusters, and a median alone would pile points up.
    middle = np.median(nearest, axis=1)
    spread = np.median(np.abs(nearest - middle[:, np.newaxis]), axis=1).mean(axis=1, keepdims=True)
    points = middle + random.normal(0, 0.5, middle.shape) * np.minimum(spread, np.median(spread))
    points[anchors] = laid
    return np.asarray(points)


def _scaled(points: Floats) -> Floats:
    low, high = points.min(axis=0), points.max(axis=0)
    return np.asarray((points - (low + high) / 2) / ((high - low).max() + 1e-9) + 0.5, np.float32)
