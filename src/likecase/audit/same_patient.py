"""Find the series that probably show one patient, where no id says so.

Two images are linked if they are much nearer each other than either is to its next ten. They are
compared part by part, with what all images share taken out, since what is left is the person.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from likecase.arrays import Booleans, Floats, Integers, unit
from likecase.audit.neighbours import SAMPLE, Neighbourhoods, batches, whitening
from likecase.features.copies.registration import tile_means
from likecase.features.image.codes import Patches
from likecase.store.descriptors import Descriptors

PARTS = 3, 3
CANDIDATES, USUAL = 16, 10
PROBABLE, POSSIBLE = 1.7, 0.3
"""By how many times the spread of its neighbourhood a link must be nearer than is usual there."""

Link = tuple[float, int, int]
"""How far it stands out, and two image ids."""


def find_links(near: Neighbourhoods, descriptors: Descriptors, asking: Booleans) -> list[Link]:
    """Return the pairs that stand out at all, of which at least one is among `asking`."""
    columns = np.argsort(~near.counts, axis=1, kind="stable")[:, :CANDIDATES]
    rows = np.take_along_axis(near.rows, columns, 1)
    counts = np.take_along_axis(near.counts, columns, 1)
    able = near.stands_for_series & (counts.sum(axis=1) >= USUAL)
    if not (able & asking).any():
        return []
    slots = np.cumsum(near.stands_for_series) - 1
    signatures = _signatures(descriptors, near.ids[near.stands_for_series])
    distances, own = np.full(rows.shape, np.inf, np.float32), np.flatnonzero(able)
    for batch in (own[each] for each in batches(len(own), 32)):
        ours, theirs = (unit(signatures[slots[e]].astype(np.float32)) for e in (batch, rows[batch]))
        distances[batch] = np.where(counts[batch], 1 - np.vecdot(theirs, ours[:, None]), np.inf)
    logs = np.log(np.maximum(distances, 1e-3))
    usual = np.sort(logs)[:, :USUAL].mean(axis=1)
    spread = (near.spread + near.spread[rows].mean(axis=1)) / 2 + 1e-3
    first, column = np.nonzero(np.isfinite(distances) & able[rows])
    second = rows[first, column]
    nearer = usual[first] + usual[second] - 2 * logs[first, column]
    scores = nearer / (spread[first] + spread[second])
    kept = (scores > POSSIBLE) & (asking[first] | asking[second])
    pairs = np.column_stack([first, second])[kept]
    kept[kept] = _agreed(near, pairs)
    ids = near.ids[first[kept]].tolist(), near.ids[second[kept]].tolist()
    return list(zip(scores[kept].tolist(), *ids, strict=True))


def probable_patients(links: Iterable[Link], people: dict[int, int]) -> list[list[int]]:
    """Return groups of probably linked images. `people` is positive for a known patient.

    The strongest links come first, and none may join two who are known to differ.
    """
    sets, linked = DisjointSet(), set()
    known: dict[int, bool] = {}
    for _, *pair in sorted((link for link in links if link[0] > PROBABLE), reverse=True):
        first, second = (people[image] for image in pair)
        for person in (first, second):
            sets.add(person)
            known.setdefault(person, person > 0)
        flags = known[sets[first]], known[sets[second]]
        if not sets.connected(first, second) and not all(flags):
            sets.merge(first, second)
            known[sets[first]] = any(flags)
            linked.update(pair)
    groups: dict[int, dict[int, int]] = {}
    for image in sorted(linked):
        groups.setdefault(sets[people[image]], {}).setdefault(people[image], image)
    return [list(group.values()) for group in groups.values()]


def _agreed(near: Neighbourhoods, pairs: Integers) -> Booleans:
    """Tell which pairs of slices belong to series that are linked by half of their slices.

    Between two volumes, one pair of slices may stand out by chance. Half of them will not.
    """
    slices = Counter(near.series[near.stands_for_series].tolist())
    keys = list(map(tuple, near.series[pairs].tolist()))
    links = Counter(key for key, _ in set(zip(keys, pairs[:, 0].tolist(), strict=True)))
    return np.array([2 * links[key] >= min(slices[key[0]], slices[key[1]]) for key in keys], bool)


def _signatures(descriptors: Descriptors, ids: Integers) -> Integers:
    sample = _parts(descriptors, ids[:: 1 + len(ids) // (SAMPLE // 10)])
    centre = sample.mean(axis=0)
    _, axes = whitening((sample - centre).reshape(-1, sample.shape[2]), 0.5, floor=0.3)
    signatures = np.empty((len(ids), sample[0].size), np.int8)
    for batch in batches(len(ids)):
        parts = (_parts(descriptors, ids[batch]) - centre).reshape(-1, len(axes)) @ axes
        values = parts.reshape(-1, sample[0].size)
        peaks = np.abs(values).max(axis=1, keepdims=True) + 1e-9
        signatures[batch] = np.rint(127 * values / peaks)
    return signatures


def _parts(descriptors: Descriptors, ids: Integers) -> Floats:
    """Return the mean token of each ninth of some images, or else their vectors as one part."""
    codes = descriptors.patch_codes(ids)
    if not codes:
        return descriptors.image_vectors.fetch(ids)[:, np.newaxis]
    return np.array([_pooled(Patches.unpack(codes[image])) for image in ids.tolist()])


def _pooled(patches: Patches) -> Floats:
    kept = patches.grid.kept
    places = np.eye(kept.size, dtype=np.float32)[kept.ravel()].reshape(-1, *kept.shape)
    return np.asarray(tile_means(places, PARTS).T.astype(np.float32) @ unit(patches.tokens))
