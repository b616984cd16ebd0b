"""Measure the outlined structures of a query and of stored series, and report on their pairs."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from likecase.arrays import Affine, Floats, Integers
from likecase.features.series.alignment import SliceLayout
from likecase.features.series.pairing import RESEMBLANCE, Pairing, Structures
from likecase.features.series.structures import CrossSection, Space, describe_structure
from likecase.records import Placement
from likecase.search.named_masks import NamedCrop, NamedMasks
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection
from likecase.store.images import StoredImage

REMEMBERED = 2000
"""For how many series the measurements are kept, until the archive changes."""
LARGEST = 8
"""How many of its structures' volumes a series is shortlisted by."""
UPRIGHT = np.diag([-1.0, -1.0, 1.0, 1.0])
Plain = dict[str, Any]


def measure(
    outlines: Sequence[Sequence[NamedCrop]], placements: Sequence[Placement], positions: Floats
) -> Structures | None:
    """Describe what is outlined on a series' slices, at the first time that has any outline.

    Return None if that is no volume: one slice, the frames of a cine, or slices of several sizes.
    """
    layout = SliceLayout.of(positions)
    marked = np.flatnonzero([len(own) for own in outlines])
    marked = marked[layout.times[marked] == layout.times[marked].min(initial=len(outlines))]
    is_cine = layout.step is None and not np.isnan(positions).any()
    if len(marked) < 2 or is_cine or len({placements[index].shape for index in marked}) > 1:
        return None
    sections = defaultdict(list)
    for index in marked:
        for key, label, box, crop in outlines[index]:
            sections[key, label].append(CrossSection(int(layout.places[index]), box, crop))
    space = _space(layout, [placements[index].affine for index in layout.slices[0]])
    order = sorted(sections, key=lambda name: (name[1] or "", len(name[0]), name[0]))
    return Structures([describe_structure(sections[n], space, key=n[0], label=n[1]) for n in order])


def _space(layout: SliceLayout, affines: Sequence[Affine | None]) -> Space:
    placed = [affine for affine in affines if affine is not None]
    if layout.step is None or len(placed) < len(affines):
        steps = np.zeros((len(affines), 4, 4))
        steps[:, 2, 3] = layout.heights
        return Space(list(UPRIGHT + steps), np.ones(len(affines)), calibrated=False)
    # What lies in a gap between slices was not seen, so it is not counted.
    return Space(placed, np.minimum(np.gradient(layout.heights), 2) * layout.step, calibrated=True)


def stored_outlines(catalog: Catalog, slices: Sequence[StoredImage]) -> list[NamedMasks]:
    """Return the outlines on each slice of a series, as a mask would give them.

    Where several mask files or drawn lesions have one name, each is a structure of its own.
    """
    sections = catalog.regions.sections(slices[0].series)
    spans = defaultdict(set)
    for each in sections:
        spans[each.key, each.label, each.source].add(each.image)
    numbers: dict[tuple[str, str | None], dict[bytes | int, int]] = defaultdict(dict)
    for (key, label, source), images in spans.items():
        if len(images) > 1:  # A file for each slice is still one mask.
            numbers[key, label][source] = len(numbers[key, label]) + 1
    crops = defaultdict(list)
    for image, key, label, source, box, crop in sections:
        number = numbers[key, label].get(source, 1)
        crops[image].append(NamedCrop(key if number == 1 else f"{key}#{number}", label, box, crop))
    return [NamedMasks(crops[image.id], image.shape or (0, 0)) for image in slices]


def stored_structures(catalog: Catalog, series: int) -> Structures | None:
    """Return a stored series' structures; None unless they are outlined on several slices."""
    known: dict[int, Structures | None] = catalog.cached("structures", dict)
    if series in known:
        return known[series]
    found = None
    if series in _volumes(catalog):
        slices = catalog.images.in_series(series)
        found = measure(
            [masks.crops for masks in stored_outlines(catalog, slices)],
            [image.placement for image in slices],
            np.array([image.position for image in slices], float),
        )
    if len(known) < REMEMBERED:
        known[series] = found
    return found


def by_volumes(catalog: Catalog, asked: Structures, selection: Selection) -> list[int]:
    """Return the outlined series that may be hits, those whose volumes are most alike first.

    It takes no mask to be read, so it serves as a shortlist.
    """
    volumes = _volumes(catalog)
    series = np.array(list(volumes), int)
    images = catalog.images.of_series(series.tolist())
    if not (allowed := selection.allows(images)).all():
        series = catalog.images.series_of(images[allowed])
    ours = _profile(asked.volume)
    gaps = [np.linalg.norm(volumes[number] - ours) for number in series.tolist()]
    return list(series[np.argsort(gaps, kind="stable")].tolist())


def _volumes(catalog: Catalog) -> dict[int, Floats]:
    """Return a profile of each series that has an outline on more than one slice."""

    def read() -> dict[int, Floats]:
        grouped = groupby(catalog.regions.structure_areas(), key=itemgetter(0))
        areas = [list(rows) for _, rows in grouped]
        areas = [own for own in areas if max(slices for *_, slices in own) > 1]
        profiles = {}
        for own, image in zip(areas, catalog.images.fetch([a[0][1] for a in areas]), strict=True):
            voxel = 1 if image.affine is None else abs(np.linalg.det(image.affine))
            profiles[image.series] = _profile(np.log([voxel * row[2] for row in own]))
        return profiles

    return catalog.cached("structure volumes", read)


def _profile(log_volumes: Floats) -> Floats:
    largest = np.sort(log_volumes)[::-1][:LARGEST]
    count, size = len(log_volumes), largest.mean()
    shares = np.pad(largest - size, (0, LARGEST - len(largest))) / np.sqrt(len(largest))
    return np.append(shares, [RESEMBLANCE.size / count * size, np.log(count)])


def side_by_side(pairing: Pairing) -> Plain:
    """Say which structures matched, which are missing and which are extra, the largest first."""
    ours, theirs = pairing.pairs
    asked, held = _measurements(pairing.ours, ours), _measurements(pairing.theirs, theirs)
    order = np.argsort(-pairing.ours.volume[ours], kind="stable")
    pairs = ours[order].tolist(), theirs[order].tolist(), pairing.costs[order].round(4).tolist()
    return {
        "structure_distance": pairing.distance,
        "matched": [
            {"query": asked[i], "hit": held[j], "distance": cost}
            for i, j, cost in zip(*pairs, strict=True)
        ],
        "missing": [asked[i] for i in np.argsort(-pairing.ours.volume) if i not in ours],
        "extra": [held[j] for j in np.argsort(-pairing.theirs.volume) if j not in theirs],
    }


def _measurements(structures: Structures, paired: Integers) -> list[Plain]:
    among = paired if len(paired) else np.arange(len(structures))
    middle = np.average(structures.centroid[among], 0, structures.importance[among])
    described = []
    for one in structures.each:
        volume, length = ("ml", "mm") if one.calibrated else ("voxels", "pixels")
        described.append(
            {
                "name": one.name,
                "label": one.label,
                "volume": float(f"{one.volume / (1000 if one.calibrated else 1):.4g}"),
                "thickness": round(float(one.thickness[0]), 1),
                "greatest_thickness": round(float(one.thickness[1]), 1),
                "axes": one.axes.round(1).tolist(),
                "place": ((one.centroid - middle).round(1) + 0).tolist(),
                "signature": one.signature.round(3).tolist(),
                "cut": one.cut,
                "units": {"volume": volume, "length": length},
            }
        )
    return described
