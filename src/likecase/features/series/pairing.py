"""Pair the structures of two scans, by name or else one to one, and say how far they differ.

People differ in size and scans in origin, so volumes, thicknesses and places count relative to
those of the other paired structures. That is Pilevar's "relationships between objects".
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats, Integers
from likecase.features.series.structures import Structure


class Weights(NamedTuple):
    """What each difference costs. All but `signature` and `place` are of logarithms."""

    size: float
    volume: float
    thickness: float
    unevenness: float
    proportions: float
    signature: float
    place: float


RESEMBLANCE = Weights(0.4, 1, 1, 1.5, 0.3, 0.3, 0.5)
"""For how far two scans' structures differ."""
IDENTITY = Weights(0.25, 0.3, 0.3, 0.5, 0.7, 1, 1.5)
"""For which structure is which. Disease changes an organ's volume more than its place."""
FARTHEST = 1.0
"""Structures without a common name are not paired beyond this, by IDENTITY."""
SAME_VALUES = 0.3
"""Equal values in two label maps are names if they pair this near the best partners, where a
random partner is at 1."""
EXTRA_SHARE = 0.15
"""The part of the distance that falls to the hit's structures; the rest is the query's."""
MOST = 0.8

Pairs = tuple[Integers, Integers]


class Structures:
    """The structures of one scan, as arrays."""

    def __init__(self, each: Sequence[Structure]) -> None:
        self.each = each
        self.volume = np.log([one.volume for one in each])
        self.thickness = np.log([one.thickness for one in each])
        self.unevenness = np.diff(self.thickness)
        self.proportions = np.log([one.axes for one in each]) - self.volume[:, None] / 3
        self.signature = np.array([one.signature for one in each])
        self.centroid = np.array([one.centroid for one in each])
        self.names = np.array([_folded(one.label or "") for one in each])
        self.keys = np.array([one.key for one in each])
        # The volume of a speck, or of what the scan's end leaves of an organ, is least sure.
        widths = np.exp(self.volume / 3)
        self.importance = widths / widths.sum()

    def __len__(self) -> int:
        return len(self.each)

    def relative(self, among: Integers, weights: Weights) -> Floats:
        """Return each structure as a point, against those `among`. The first value is the size.

        Shape: (structures, values).
        """
        shares = self.importance[among] / self.importance[among].sum()
        size = shares @ self.volume[among]
        reach = np.exp(self.volume[among]).sum() ** (1 / 3)
        parts = (
            (weights.size / len(among), np.full((len(self), 1), size)),
            (weights.volume, self.volume[:, None] - size),
            (weights.thickness, self.thickness - shares @ self.thickness[among]),
            (weights.unevenness, self.unevenness),
            (weights.proportions, self.proportions),
            (weights.signature, self.signature),
            (weights.place, (self.centroid - shares @ self.centroid[among]) / reach),
        )
        return np.hstack([weight * part / np.sqrt(part.shape[1]) for weight, part in parts])


@dataclass(frozen=True, eq=False)
class Pairing:
    """Two scans' structures, matched one to one."""

    ours: Structures
    theirs: Structures
    pairs: Pairs
    """Indexes in `ours` and in `theirs`."""

    @cached_property
    def costs(self) -> Floats:
        """Of each pair, from 0 toward 1, which is what a structure costs alone."""
        if not len(self.pairs[0]):
            return np.zeros(0)
        gaps = _gaps(self.ours, self.theirs, self.pairs, RESEMBLANCE)
        return np.asarray(-np.expm1(-gaps[self.pairs]))

    @cached_property
    def distance(self) -> float:
        """The mean cost over the structures of both scans, from 0 to 1."""
        mine, other = self.ours.importance[self.pairs[0]], self.theirs.importance[self.pairs[1]]
        shares = mine + EXTRA_SHARE * (other - mine)
        return abs(round(float(1 - shares @ (1 - self.costs)), 6))

    @property
    def is_same_anatomy(self) -> bool:
        """Whether each of several structures has a partner, or most of one scan's do by name."""
        names = self.ours.names[self.pairs[0]], self.theirs.names[self.pairs[1]]
        named = np.count_nonzero((names[0] == names[1]) & (names[0] != ""))
        most = named >= max(MOST * min(len(self.ours), len(self.theirs)), 3)
        return bool(most) or len(self.ours) == len(self.theirs) == len(self.costs) > 1


def pair_up(ours: Structures, theirs: Structures) -> Pairing:
    """Pair structures of one name, and the others by shape and place, one to one.

    If no name is common to the two, they are taken to be named in different words.
    """
    named = (ours.names[:, None] != "") & (theirs.names != "")
    same_name = named & (ours.names[:, None] == theirs.names)
    allowed = np.ones_like(named)
    if same_name.any():
        allowed = same_name | ~(named | same_name.any(axis=0) | same_name.any(axis=1)[:, None])
    same_value = allowed & (ours.keys[:, None] == theirs.keys) & (ours.keys[:, None] != "")

    def settled(start: Pairs, among: Booleans, certain: Booleans) -> tuple[float, Pairs]:
        pairs, cost = start, 0.0
        for _ in range(2):  # The pairs decide how the scans lie, and that decides the pairs.
            gaps = _gaps(ours, theirs, pairs, IDENTITY)
            forced = certain | (gaps.size == 1)  # Two lone lesions are compared, however unlike.
            gains = np.where(forced, FARTHEST + np.exp(-gaps), FARTHEST - gaps) * among
            pairs = _best_pairs(gains)
            if not len(pairs[0]):
                return np.inf, pairs
            alone = min(gaps.shape) - len(pairs[0])
            cost = float(np.minimum(gaps[pairs], FARTHEST).sum() + FARTHEST * alone)
        return cost, pairs

    everything = np.arange(len(ours)), np.arange(len(theirs))
    largest = ours.volume.argsort()[-1:], theirs.volume.argsort()[-1:]
    starts = [_both(same_name)] if same_name.any() else [everything, largest]
    if len(ours) == 1 and not same_name.any():
        starts = [_most_alike(ours, theirs)]
    _, best = min((settled(start, allowed, same_name) for start in starts), key=itemgetter(0))
    if (same_value & ~same_name).any():
        likely = same_name | same_value
        _, pairs = settled(_both(likely), likely, likely)
        gaps = _gaps(ours, theirs, pairs, IDENTITY)
        rivals = _gaps(ours, theirs, best, IDENTITY)
        least = np.minimum(gaps, rivals)[pairs[0]].min(axis=1).mean()
        if gaps[pairs].mean() <= min(least + SAME_VALUES * (gaps.mean() - least) + 1e-9, FARTHEST):
            return Pairing(ours, theirs, pairs)
    return Pairing(ours, theirs, best)


def _gaps(ours: Structures, theirs: Structures, anchors: Pairs, weights: Weights) -> Floats:
    """Return the distance between every two structures, with the anchors laid over each other."""
    if not len(anchors[0]):
        return np.full((len(ours), len(theirs)), np.inf)
    if not (ours.each[0].calibrated and theirs.each[0].calibrated):
        weights = weights._replace(size=0)
    mine, other = ours.relative(anchors[0], weights), theirs.relative(anchors[1], weights)
    return np.asarray(np.linalg.norm(mine[:, None] - other, axis=-1))


def _most_alike(lone: Structures, theirs: Structures) -> Pairs:
    """Pair a lone structure with the one of `theirs` that is most like it, in size and shape."""
    each = [(np.zeros(1, int), np.array([other])) for other in range(len(theirs))]
    return min(each, key=lambda pair: float(_gaps(lone, theirs, pair, IDENTITY)[pair][0]))


def _best_pairs(gains: Floats) -> Pairs:
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(np.maximum(gains, 0), maximize=True)
    worth = gains[rows, columns] > 0
    return rows[worth], columns[worth]


def _both(table: Booleans) -> Pairs:
    rows, columns = np.nonzero(table)
    return rows, columns


def _folded(name: str) -> str:
    """Let "Kidney_Left" and "left kidney" be one name."""
    return " ".join(sorted("".join(c if c.isalnum() else " " for c in name.casefold()).split()))
