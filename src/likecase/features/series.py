"""Find which slices of two stacks correspond, from their vectors.

Two scans of one anatomy are related by a line: place in one = rate x place in the other + offset.
The rate covers other spacing and reversed order, and the offset partial coverage.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers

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


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the slices of a series lie. A place has several slices if the series has time."""

    places: Integers
    """Each slice's place, counted in anatomical order."""
    heights: Floats
    """Each place's distance from the first, in usual steps."""
    step: float | None = None
    """The usual step in mm."""

    @classmethod
    def of(cls, positions: Floats) -> "Layout":
        """Slices with no position (NaN), or all at one as in a cine, lie in the order given."""
        distinct, places = np.unique(positions.round(2), return_inverse=True)
        if len(distinct) < 2 or np.isnan(distinct[-1]):
            return cls(np.arange(len(positions)), np.arange(len(positions), dtype=float))
        gaps = np.diff(distinct)
        step = float(np.sort(gaps)[len(gaps) // 2])
        return cls(places, np.append(0, np.minimum(gaps / step, WIDEST_GAP).cumsum()), step)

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

    layout: Layout
    """Of the whole query."""
    slices: Integers
    vectors: Floats
    weights: Floats
    """They sum to 1."""

    @property
    def heights(self) -> Floats:
        return self.layout.heights[self.layout.places[self.slices]]


class Alignment:
    """The best line between a query and one stored series."""

    def __init__(self, sample: Sample, layout: Layout, vectors: Floats) -> None:
        self._sample, self._layout = sample, layout
        self.similarities: Floats = sample.vectors @ vectors.T
        """Shape: (sampled slices, stored slices)."""
        self._by_time = self.similarities[:, layout.slices]
        self._by_place = self._by_time.max(axis=1)
        rates, offsets = self._lines()
        places = layout.place_at(rates[:, None] * sample.heights + offsets[:, None])
        finalists = self._finalists(places)
        distances = self._distances(places[finalists], vectors)
        best = finalists[distances.argmin()]
        self.distance = max(float(distances.min()), 0.0)
        self._rate, self._offset = rates[best], offsets[best]

    def counterparts(self) -> Integers:
        """Return the stored slice for every slice of the query, sampled or not, or -1.

        Sampled slices may leave the line for a better match, in order, and the rest follow them.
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

    def _lines(self) -> tuple[Floats, Floats]:
        """Return the rates and offsets that are worth trying."""
        sample, layout = self._sample, self._layout
        rows = np.argsort(-self._by_place.max(axis=1), kind="stable")[:ANCHORS]
        x, y = sample.heights[rows], layout.heights[self._by_place[rows].argmax(axis=1)]
        run, rise = x[:, None] - x, y[:, None] - y
        paired = (run > 0) & (abs(rise) <= STEEPEST * run) & (run <= STEEPEST * abs(rise))
        # Headers may be wrong or absent, so what they say is one guess among the others.
        stated = sample.layout.step / layout.step if sample.layout.step and layout.step else 1.0
        rates = np.append(np.repeat([stated, -stated], len(rows)), rise[paired] / run[paired])
        through = np.append(np.tile(np.arange(len(rows)), 2), paired.nonzero()[0])
        return rates, y[through] - rates * x[through]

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

    def _distances(self, places: Integers, vectors: Floats) -> Floats:
        """Return the mean cosine distance along each line, plus how unlike the two stacks change.

        The second part correlates slices about their series' means. That cancels what all of a
        scan's slices share, such as noise and contrast. `places` is (lines, sampled slices).
        """
        sample = self._sample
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
        return _for_coverage(1 - alike + change, cover)

    def _best_times(self, rows: Integers, places: Integers) -> Integers:
        return np.asarray(
            self._layout.slices[self._by_time[rows, :, places].argmax(axis=-1), places]
        )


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
