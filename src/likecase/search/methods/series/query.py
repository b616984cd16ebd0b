"""Put a query's slices in order, and describe the few that stand for it."""

from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from likecase.arrays import Affine, Floats, Integers
from likecase.features.image.codes import Patches
from likecase.features.series.alignment import Sample, SliceLayout
from likecase.features.series.pairing import Structures
from likecase.records import Encoding, Image, ImageDescriptors
from likecase.search.methods.series.structures import measure, stored_outlines, stored_structures
from likecase.search.named_masks import named_crops
from likecase.search.probe import Probe, SearchContext
from likecase.search.series_choice import only_series
from likecase.store.images import StoredImage
from likecase.workers.pool import usable_cores

SAMPLED = 48
"""A line has two unknowns, so more slices than this tell no more, however long the query."""
SAMPLED_IN_MASK = 16
MASK_WEIGHT = 0.8
"""The share of the match that the slices under a mask decide."""


@dataclass(frozen=True, eq=False)
class SeriesQuery:
    """The slices of a query's one series, and the sample of them that is compared."""

    probes: list[Probe]
    indices: list[int]
    """Where each probe came in what the user gave."""
    marks: list[set[Hashable]]
    """For each probe, the digests and ids by which an exact copy of it is known."""
    areas: Integers
    """For each probe, how many pixels the mask marks."""
    sample: Sample
    structures: Structures | None
    """What the mask marks, if it spans several slices and is to be compared in 3-D."""
    codes: dict[int, bytes | None] = field(repr=False)
    """The patch codes of the probes that had to be encoded."""

    @property
    def context(self) -> SearchContext:
        return self.probes[0].context

    def patches(self, index: int) -> Patches | None:
        """Return a sampled slice's patch tokens, if the encoder gives any."""
        return Patches.unpack(codes) if (codes := self.packed_patches(index)) else None

    def packed_patches(self, index: int) -> bytes | None:
        probe, codes = self.probes[index], self.codes.get(index)
        if isinstance(probe.subject, ImageDescriptors):
            codes = probe.subject.codes
        elif probe.twin:
            codes = probe.catalog.descriptors.patch_codes([probe.twin.id]).get(probe.twin.id)
        return codes


def stored_query(context: SearchContext, series: int, *, outlined: bool) -> SeriesQuery:
    """Return a stored series as a query."""
    slices = context.catalog.images.in_series(series)
    return prepare([Probe(context, image) for image in slices], outlined=outlined)


def prepare(given: Sequence[Probe], *, outlined: bool) -> SeriesQuery:
    """Pick the series among a query's images, order its slices, and encode a sample.

    With `outlined`, structures are measured: the mask's, or else those of a stored series.
    """
    indices = only_series(given)
    probes = [given[index] for index in indices]
    positions = np.array([probe.position for probe in probes], float)
    layout = SliceLayout.of(positions, _affine(probes[0]))
    structures = None
    if outlined and any(len(probe.parts) for probe in probes):
        crops = [named_crops(probe.parts) for probe in probes]
        structures = measure(crops, [probe.placement for probe in probes], positions)
    elif outlined:
        probes, structures = with_stored_outlines(probes)
    ordered = layout.places.argsort(kind="stable")
    blank = np.array([probe.role == "blank" for probe in probes])
    areas = np.array([sum(each.crop.sum() for each in named_crops(p.parts)) for p in probes])

    chosen = np.zeros(len(probes), bool)
    chosen[evenly(ordered if blank.all() else ordered[~blank[ordered]], SAMPLED)] = True
    chosen[areas.argmax()] |= areas.any()
    chosen[evenly(ordered[areas[ordered] > 0], SAMPLED_IN_MASK)] = True
    slices = ordered[chosen[ordered]]
    weights = np.full(len(slices), 1 / len(slices))
    if areas.any():
        weights += MASK_WEIGHT * (areas[slices] / areas[slices].sum() - weights)
    vectors, codes = _described(probes, slices.tolist())
    sample = Sample(layout, slices, vectors, weights)
    marks = [_marks(probe) for probe in probes]
    return SeriesQuery(probes, indices, marks, areas, sample, structures, codes)


def evenly(items: Integers, most: int) -> Integers:
    """Return evenly spaced items, the first and the last among them."""
    return items.take(np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int))


def _affine(probe: Probe) -> Affine | None:
    if isinstance(probe.subject, Image | StoredImage):
        return probe.subject.affine
    return probe.subject.placement.affine if probe.subject.placement else None


def with_stored_outlines(probes: list[Probe]) -> tuple[list[Probe], Structures | None]:
    """Give a whole stored series the outlines that the archive has for it, if they are in 3-D."""
    catalog, slices = probes[0].catalog, [p.subject for p in probes]
    stored = [image for image in slices if isinstance(image, StoredImage)]
    whole = stored == slices and len(catalog.images.of_series([stored[0].series])) == len(stored)
    if whole and (structures := stored_structures(catalog, stored[0].series)):
        outlines = zip(probes, stored_outlines(catalog, stored), strict=True)
        return [replace(p, parts=masks, parts_are_stored=True) for p, masks in outlines], structures
    return probes, None


def _marks(probe: Probe) -> set[Hashable]:
    own = [probe.stored] if probe.stored else probe.copies
    return {mark for each in own for mark in (each.id, each.digest, each.stored_digest) if mark}


def _described(probes: list[Probe], wanted: list[int]) -> tuple[Floats, dict[int, bytes | None]]:
    """Fetch the vectors that are stored in one go, and make the others on every core."""
    if isinstance(probes[0].subject, ImageDescriptors):
        return np.stack([probes[index].vector for index in wanted]), {}
    twins = {index: twin.id for index in wanted if (twin := probes[index].twin)}
    found = dict(zip(twins, probes[0].catalog.image_vectors.fetch([*twins.values()]), strict=True))
    new = [index for index in wanted if index not in twins]
    made = dict(zip(new, _encoded([probes[index] for index in new]) if new else (), strict=True))
    vectors = [made[index].vector if index in made else found[index] for index in wanted]
    return np.stack(vectors).astype(np.float32), {i: each.codes for i, each in made.items()}


def _encoded(probes: list[Probe]) -> list[Encoding]:
    """Encode on every core. `Probe.vector` would not: before Python 3.12, it takes one lock."""
    from likecase.features.display import show

    encoder = probes[0].context.encoder.load()
    with ThreadPoolExecutor(usable_cores()) as pool:
        encodings = pool.map(lambda image: encoder.encode([show(image)]), [p.image for p in probes])
        return [encoding for [encoding] in encodings]
