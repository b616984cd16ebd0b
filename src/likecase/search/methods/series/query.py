"""Put a query's slices in order, and describe the few that stand for it."""

from collections import Counter
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.errors import QueryError
from likecase.features.series.alignment import Layout, Sample
from likecase.records import ImageDescriptors
from likecase.search.probe import Probe
from likecase.store.images import StoredImage
from likecase.workers.pool import usable_cores

SAMPLED = 48
"""A line has two unknowns, so more slices than this tell no more, however long the query."""
SAMPLED_IN_MASK = 16
MASK_WEIGHT = 0.8
"""The share of the match that the slices under a mask decide."""


@dataclass(frozen=True, eq=False)
class SeriesQuery:
    probes: list[Probe]
    indices: list[int]
    """Where each probe came in what the user gave."""
    marks: list[set[Hashable]]
    """For each probe, the digests and ids by which an exact copy of it is known."""
    areas: Integers
    """For each probe, how many pixels the mask marks."""
    sample: Sample


def prepare(given: Sequence[Probe]) -> SeriesQuery:
    indices = _one_series(given)
    probes = [given[index] for index in indices]
    layout = Layout.of(np.array([probe.position for probe in probes], float))
    ordered = layout.places.argsort(kind="stable")
    blank = np.array([probe.role == "blank" for probe in probes])
    areas = np.array([0 if probe.mask is None else probe.mask.sum() for probe in probes])

    chosen = np.zeros(len(probes), bool)
    chosen[evenly(ordered if blank.all() else ordered[~blank[ordered]], SAMPLED)] = True
    chosen[areas.argmax()] |= areas.any()
    chosen[evenly(ordered[areas[ordered] > 0], SAMPLED_IN_MASK)] = True
    slices = ordered[chosen[ordered]]
    weights = np.full(len(slices), 1 / len(slices))
    if areas.any():
        weights += MASK_WEIGHT * (areas[slices] / areas[slices].sum() - weights)
    vectors = _vectors([probes[index] for index in slices])
    marks = [_marks(probe) for probe in probes]
    return SeriesQuery(probes, indices, marks, areas, Sample(layout, slices, vectors, weights))


def evenly(items: Integers, most: int) -> Integers:
    """Return evenly spaced items, the first and the last among them."""
    return items.take(np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int))


def _one_series(probes: Sequence[Probe]) -> list[int]:
    """Return the slices of the one series of scans; a scanner's folder holds other things too."""
    keys = [_series_of(probe) for probe in probes]
    wanted = {key for key, probe in zip(keys, probes, strict=True) if probe.role == "scan"}
    wanted = wanted or set(keys)
    if len(wanted) > 1:
        longest = max(Counter(key for key in keys if key in wanted).values())
        raise QueryError(
            f"the query holds {len(wanted)} series, the longest with {longest} of its "
            f"{len(probes)} images; search with one series' files, or say which frame"
        )
    return [index for index, key in enumerate(keys) if key in wanted]


def _series_of(probe: Probe) -> Hashable:
    return probe.subject.series if isinstance(probe.subject, StoredImage) else probe.keys[0]


def _marks(probe: Probe) -> set[Hashable]:
    own = [probe.subject] if isinstance(probe.subject, StoredImage) else probe.copies
    return {mark for each in own for mark in (each.id, each.digest, each.stored_digest) if mark}


def _vectors(probes: list[Probe]) -> Floats:
    """Fetch the vectors that are stored in one go, and make the others on every core."""
    if isinstance(probes[0].subject, ImageDescriptors):
        return np.stack([probe.vector for probe in probes])
    twins = {probe: probe.twin.id for probe in probes if probe.twin}
    found = dict(zip(twins, probes[0].catalog.image_vectors.fetch([*twins.values()]), strict=True))
    if new := [probe for probe in probes if probe not in twins]:
        found.update(zip(new, _encoded(new), strict=True))
    return np.stack([found[probe] for probe in probes]).astype(np.float32)


def _encoded(probes: list[Probe]) -> list[Floats]:
    """Encode on every core. `Probe.vector` would not: before Python 3.12, it takes one lock."""
    from likecase.features.display import show

    encoder = probes[0].context.encoder.load()
    with ThreadPoolExecutor(usable_cores()) as pool:
        encodings = pool.map(lambda image: encoder.encode([show(image)]), [p.image for p in probes])
        return [encoding.vector for [encoding] in encodings]
