"""Shortlist the series that are worth aligning: those where a query's slices find neighbours."""

from collections.abc import Iterator, Sequence

import numpy as np

from likecase.search.methods.series.query import SeriesQuery, evenly
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection

VOTERS = 8
FIRST_COUNT = 32
LARGEST_COUNT = 4096


def shortlist(
    catalog: Catalog, query: SeriesQuery, selection: Selection, leads: Sequence[int]
) -> Iterator[int]:
    """Yield every series that has an allowed image, the likeliest first.

    `leads` are allowed images whose series must come first.
    One long series can fill all the neighbours, so each round leaves out those already named.
    """
    images, sample = catalog.images, query.sample
    heavy = np.flatnonzero(sample.weights >= sample.weights.max() / 8)
    voters = evenly(heavy, VOTERS)
    # A header may have had the same pixels shown otherwise, and so described otherwise.
    copies = query.probes[sample.slices[voters[len(voters) // 2]]].copy_ids
    first = images.fetch([*copies[selection.allows(copies)].tolist(), *leads])
    certain = [image.series for image in first]
    count = FIRST_COUNT
    while True:
        ids, distances = catalog.image_vectors.nearest_many(
            sample.vectors[voters], count, selection
        )
        rows, columns = np.nonzero(ids >= 0)
        found = ids[rows, columns]
        owner = images.groupings(found)
        series, which = np.unique(
            [owner[image].series for image in found.tolist()], return_inverse=True
        )
        # A series that a slice did not reach is no nearer than the last that it did.
        nearest = np.tile(np.minimum(distances[:, -1], 2), (len(series), 1))
        np.minimum.at(nearest, (which, rows), distances[rows, columns])
        ranked = series[nearest.sum(axis=1).argsort(kind="stable")].tolist()
        named = list(dict.fromkeys(certain + ranked))
        yield from named
        if (ids[:, -1] < 0).all():
            return
        theirs = images.of_series(named)
        selection = Selection(selection.only, np.union1d(selection.without, theirs))
        certain, count = [], min(2 * count, LARGEST_COUNT)
