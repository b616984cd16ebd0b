"""Find which slices of two stacks correspond, from their vectors.

Two scans of one anatomy are related by a line: place in one = rate x place in the other + offset.
The rate covers other spacing, reversed order and a person's size, and the offset partial coverage.
Two people's slices are only loosely alike, so the rate is the headers' if they give one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Affine, Floats, Integers, unit
from likecase.features.image.codes import Patches
from likecase.geometry import normal_of

ANCHORS = 12
"""Lines are drawn through pairs of this many best matches."""
FINALISTS = 4
STEEPEST = 16
CHANGE_WEIGHT = 2.0
STILL = 1e-3
"""Slices whose vectors spread less than this do not change, but for rounding."""
UNCOVERED = 0.02
"""Keeps a perfect match of part of the query behind a perfect match of all of it."""
STRAYING = 0.1
"""What it costs to leave the line by one slice, as a share of the mean cost along it."""
WIDEST_GAP = 100
SIZES = np.geomspace(0.75, 1 / 0.75, 7)
"""How much taller one person may be than another."""
UNSTATED_RATES = np.geomspace(1 / 5, 5, 15)
OFFSETS = 48
SAME_PLANE = np.cos(np.radians(50))
SAME_SCAN = {True: 1 / 3, False: 0.8}
"""A free line must bring the distance down to this share, to overrule the headers or a guess."""
USUAL_SIMILARITY = 0.85
EVIDENCE = np.array([11.3, 26.0, 4.9]), 14.4
"""Weights of similarity, correlation and overlap, and the sum at which anatomy is shared.

They come from a logistic regression over pairs of heads, hearts, abdomens and parts of them.
"""
PATCH_EVIDENCE = 30, 0.255
"""The weight of the patches' likeness, and the likeness that speaks for neither side."""
CORE, NEAR = 0.33, 0.15
"""As shares of a slice's subject: the radius of its inner part, and how far anatomy may shift."""


@dataclass(frozen=True, eq=False)
class SliceLayout:
    """Where the slices of a series lie. A place has several slices if the series has time."""

    places: Integers
    """Each slice's place, counted in anatomical order."""
    heights: Floats
    """Each place's distance from the first, in usual steps."""
    step: float | None = None
    """The usual step in mm."""
    normal: Floats | None = None
    """The direction in the patient in which heights rise."""

    @classmethod
    def of(cls, positions: Floats, affine: Affine | None = None) -> "SliceLayout":
        """Lay slices out by their positions in mm.

        Slices with no position (NaN), or all at one as in a cine, lie in the order given.
        """
        distinct, places = np.unique(positions.round(2), return_inverse=True)
        if len(distinct) < 2 or np.isnan(distinct[-1]):
            return cls(np.arange(len(positions)), np.arange(len(positions), dtype=float))
        gaps = np.diff(distinct)
        step = float(np.sort(gaps)[len(gaps) // 2])
        heights = np.append(0, np.minimum(gaps / step, WIDEST_GAP).cumsum())
        return cls(places, heights, step, None if affine is None else normal_of(affine))

    @cached_property
    def times(self) -> Integers:
        """How many earlier slices share each slice's place."""
        order = self.places.argsort(kind="stable")
        ordered = self.places[order]
        return (np.arange(len(order)) - np.searchsorted(ordered, ordered))[order.argsort()]

    @cached_property
    def slices(self) -> Integers:
        """The slice at each (time, place). The first stands in where a time lacks a place."""
        table = np.empty((self.times.max() + 1, len(self.heights)), int)
        table[:, self.places[self.times == 0]] = np.flatnonzero(self.times == 0)
        table[self.times, self.places] = np.arange(len(self.places))
        return table

    def place_at(self, heights: Floats) -> Integers:
        """Return the place nearest each height, or -1 beyond either end."""
        places = np.searchsorted((self.heights[1:] + self.heights[:-1]) / 2, heights)
        return np.where((heights < -0.5) | (heights > self.heights[-1] + 0.5), -1, places)


class Sample(NamedTuple):
    """The slices that stand for a query, in anatomical order."""

    layout: SliceLayout
    """Of the whole query."""
    slices: Integers
    vectors: Floats
    weights: Floats
    """They sum to 1."""

    @property
    def heights(self) -> Floats:
        return self.layout.heights[self.layout.places[self.slices]]


class Line(NamedTuple):
    """A map from a query's heights to a stored series' heights, and how well it fits."""

    distance: float
    rate: float
    offset: float


class Alignment:
    """The best line between a query and one stored series.

    Unless `calibrated`, the encoder's similarities have no known scale, and are no evidence of
    shared anatomy by themselves.
    """

    def __init__(
        self, sample: Sample, layout: SliceLayout, vectors: Floats, *, calibrated: bool = True
    ) -> None:
        self._sample, self._layout, self._vectors = sample, layout, vectors
        self._calibrated = calibrated
        self.similarities: Floats = sample.vectors @ vectors.T
        """Shape: (sampled slices, stored slices)."""
        self._by_time = self.similarities[:, layout.slices]
        self._by_place = self._by_time.max(axis=1)
        rows = np.argsort(-self._by_place.max(axis=1), kind="stable")[:ANCHORS]
        self._anchors = sample.heights[rows], layout.heights[self._by_place[rows].argmax(axis=1)]

        ours, theirs = sample.layout, layout
        facing = (
            1.0 if ours.normal is None or theirs.normal is None else ours.normal @ theirs.normal
        )
        self.crosses = bool(abs(facing) < SAME_PLANE)
        """Whether the two were cut in different planes, so that no slice is level with another."""
        stated = bool(ours.step and theirs.step)
        self._rate = (ours.step or 1) / (theirs.step or 1) if stated else 1.0
        line = self._likely_line(-1.0 if facing < 0 else 1.0, stated=stated)
        # Two copies of one scan say more than their headers, which may be wrong or absent.
        bar = SAME_SCAN[stated] * line.distance
        if 1 - self._by_place[rows].max(axis=1).mean() <= bar:
            free = self._free_line()
            if free.distance <= bar:
                line, self.crosses = free, False
        self.distance, self._rate, self._offset = line

    @cached_property
    def evidence(self) -> float:
        """The log odds that the two scans show some of the same anatomy.

        Along a true line, slices are alike, both scans change in the same way, and the line does
        not merely clip a corner, as it does where one scan ends before the other starts.
        """
        if self.crosses:
            return -np.inf
        sample, heights = self._sample, self._layout.heights
        places = self._layout.place_at(self._rate * sample.heights + self._offset)
        rows = np.flatnonzero(places >= 0)
        ours, theirs = sample.vectors[rows], self._vectors[self._best_times(rows, places[rows])]
        alike = float(np.vecdot(ours, theirs).mean())
        ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
        spreads = np.linalg.norm(ours) * np.linalg.norm(theirs)
        correlation = (ours * theirs).sum() / max(spreads, STILL) * min((len(rows) - 1) / 6, 1)
        low, high = np.sort(self._rate * sample.heights[[0, -1]] + self._offset)
        shorter = min(high - low, heights[-1])
        overlap = (min(high, heights[-1]) - max(low, 0)) / shorter if shorter else 1
        weights, least = EVIDENCE
        similarity = alike if self._calibrated else max(alike, USUAL_SIMILARITY)
        return float(weights @ (similarity, correlation, max(overlap, 0)) - least)

    def counterparts(self) -> Integers:
        """Return the stored slice for every slice of the query, sampled or not, or -1.

        Sampled slices may leave the line for a better match, in order, and the rest follow them.
        It does not ask whether the line means anything: see `evidence`.
        """
        sample, layout, query = self._sample, self._layout, self._sample.layout
        line = self._rate * sample.heights + self._offset
        rows = np.flatnonzero(layout.place_at(line) >= 0)
        costs = 1 - self._by_place[rows]
        usual = costs[np.arange(len(rows)), layout.place_at(line[rows])].mean()
        strays = np.abs(layout.heights - line[rows, None]) / max(abs(self._rate), 1)
        order = slice(None, None, 1 if self._rate > 0 else -1)
        path = cheapest_path((costs + (STRAYING * usual + 1e-4) * strays)[order])[order]

        heights = query.heights[query.places]
        bends = np.interp(heights, sample.heights[rows], layout.heights[path] - line[rows])
        places = layout.place_at(self._rate * heights + self._offset + bends)
        times = np.minimum(query.times, len(layout.slices) - 1)
        found = np.where(places < 0, -1, layout.slices[times, places])
        found[sample.slices[rows]] = self._best_times(rows, path)
        return found

    def _likely_line(self, direction: float, *, stated: bool) -> Line:
        """Return the line of a plausible rate along which the slices gain most over chance.

        Gains are summed, so a short overlap wins only if the rest of the scans do not fit.
        """
        x, layout, alike = self._sample.heights, self._layout, self._by_place
        top = layout.heights[-1]
        factors = SIZES * direction if stated else np.append(UNSTATED_RATES, -UNSTATED_RATES)
        rates = self._rate * factors[:, None]
        ends = rates * x[[0, -1]]
        lowest, highest = -ends.max(axis=1), top - ends.min(axis=1)
        spread = np.linspace(lowest, highest, OFFSETS, axis=1)
        offsets = np.hstack([self._anchors[1] - rates * self._anchors[0], spread])
        places = layout.place_at(rates[..., None] * x + offsets[..., None])

        # A slice that is like all of the other scan says little, unless that scan is short.
        ratio = (top + 1) / (self._rate * np.ptp(x) + 1) if stated else 1
        mean = alike.mean()
        alike = (
            alike
            - min(ratio, 1) / 2 * (alike.mean(axis=1, keepdims=True) - mean)
            - min(1 / ratio, 1) / 2 * (alike.mean(axis=0) - mean)
        )
        gains = alike - (3 * mean + alike.max(axis=int(ratio >= 1)).mean()) / 4
        totals = np.where(places >= 0, gains[np.arange(len(x)), places], 0).sum(axis=-1)
        # Lengths count alike in both scans, and an unusual size has to earn its place.
        totals *= np.sqrt(abs(factors))[:, None]
        totals -= abs(totals) * abs(np.log(abs(factors)))[:, None] * (1 if stated else 1 / 3)
        totals[(places < 0).all(axis=-1)] = -np.inf
        best = np.unravel_index(totals.argmax(), totals.shape)
        [distance] = self._distances(places[best][np.newaxis])
        return Line(distance, rates[best[0], 0], float(offsets[best]))

    def _free_line(self) -> Line:
        """Return the nearest of the lines through two of the best matches, at whatever rate."""
        x, y = self._anchors
        run, rise = x[:, None] - x, y[:, None] - y
        paired = (run > 0) & (abs(rise) <= STEEPEST * run) & (run <= STEEPEST * abs(rise))
        rates = np.append(np.repeat([self._rate, -self._rate], len(x)), rise[paired] / run[paired])
        through = np.append(np.tile(np.arange(len(x)), 2), paired.nonzero()[0])
        offsets = y[through] - rates * x[through]
        places = self._layout.place_at(rates[:, None] * self._sample.heights + offsets[:, None])
        finalists = self._finalists(places)
        distances = self._distances(places[finalists])
        best = finalists[np.argmin(distances)]
        return Line(min(distances), rates[best], offsets[best])

    def _finalists(self, places: Integers) -> Integers:
        """Return the lines with the most alike slices, and those that stand out most.

        The first test suits short queries, and the second those that noise has made unlike all.
        """
        alike, rows = self._by_place, np.arange(places.shape[1])
        weights = self._sample.weights * (places >= 0)
        cover = weights.sum(axis=1)
        along = alike[rows, places]
        plain = _for_coverage(1 - (weights * along).sum(axis=1) / cover, cover)
        expected = alike.mean(axis=0)[places] + alike.mean(axis=1) - alike.mean()
        relief = (weights * (expected - along)).sum(axis=1)
        return np.concatenate([each.argsort(kind="stable")[:FINALISTS] for each in (plain, relief)])

    def _distances(self, places: Integers) -> list[float]:
        """Return the mean cosine distance along each line, plus how unlike the two stacks change.

        The second part correlates slices about their series' means. That cancels what all of a
        scan's slices share, such as noise and contrast. `places` is (lines, sampled slices).
        """
        sample, vectors = self._sample, self._vectors
        rows = np.arange(places.shape[1])
        slices = self._best_times(rows, places)
        weights = sample.weights * (places >= 0)
        cover = weights.sum(axis=1)
        weights = weights / cover[:, None]
        shares = np.zeros((len(places), len(vectors)), np.float32)
        np.add.at(shares, (np.arange(len(places))[:, None], slices), weights.astype(np.float32))
        ours, theirs = weights @ sample.vectors, shares @ vectors
        alike = (weights * self.similarities[rows, slices]).sum(axis=1)
        spreads = np.maximum(_spread(ours), STILL) * np.maximum(_spread(theirs), STILL)
        correlation = np.minimum((alike - (ours * theirs).sum(axis=1)) / np.sqrt(spreads), 1)
        change = CHANGE_WEIGHT * _spread(sample.weights @ sample.vectors) * (1 - correlation)
        return list(np.maximum(_for_coverage(1 - alike + change, cover), 0).tolist())

    def _best_times(self, rows: Integers, places: Integers) -> Integers:
        return np.asarray(
            self._layout.slices[self._by_time[rows, :, places].argmax(axis=-1), places]
        )


def patch_evidence(pairs: Sequence[tuple[Patches, Patches]]) -> float:
    """Return what the default encoder's patches of level slices add to `Alignment.evidence`.

    A pelvis and an upper abdomen are much alike as wholes, but differ in what lies where inside.
    """
    likeness = []
    for ours, theirs in pairs:
        (tokens, places), (other_tokens, other_places) = placed_tokens(ours), placed_tokens(theirs)
        inner = abs(places - (0.5 + 0.5j)) < CORE
        near = abs(places[inner, None] - other_places) < NEAR
        likeness += (tokens[inner] @ other_tokens.T * near).max(axis=1).tolist()
    weight, neutral = PATCH_EVIDENCE
    return weight * (float(np.mean(likeness)) - neutral) if likeness else 0.0


def placed_tokens(patches: Patches) -> tuple[Floats, NDArray[np.complexfloating]]:
    """Return unit tokens less what the slice shares, and their places on its grid as x + iy."""
    tokens, kept = unit(patches.tokens), patches.grid.kept
    rows, columns = np.nonzero(kept)
    places = (columns + 0.5) / kept.shape[1] + 1j * (rows + 0.5) / kept.shape[0]
    return unit(tokens - tokens.mean(axis=0)), places


def cheapest_path(costs: Floats) -> Integers:
    """Return one column for each row, never going back, with the least total cost."""
    totals = costs.astype(float)
    for row in range(1, len(totals)):
        totals[row] += np.minimum.accumulate(totals[row - 1])
    path, last = np.empty(len(totals), int), costs.shape[1]
    for row in reversed(range(len(totals))):
        path[row] = last = int(totals[row, : last + 1].argmin())
    return path


def _spread(means: Floats) -> Floats:
    """Return the variance of unit vectors, from their mean."""
    return np.asarray(1 - np.square(means).sum(axis=-1))


def _for_coverage(distances: Floats, cover: Floats) -> Floats:
    """Raise distances that were measured on only a share of the query."""
    return np.asarray((distances + UNCOVERED) / np.cbrt(cover) - UNCOVERED)
