"""One-to-one matching of a query's components with those of each image (Pilevar 2011).

A pair's cost joins the distance between the two shapes with their differences in place and in
size, once the two images are laid over each other. A pair that would cost 1 or more is not made,
and a component left alone costs 1. The distance between two images is the mean cost over the
components of both, so it runs from 0 to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import SupportsFloat

import numpy as np
from scipy.optimize import linear_sum_assignment

from likecase.arrays import Booleans, Floats, Integers
from likecase.errors import QueryError
from likecase.features.shape.fourier import fourier_distance
from likecase.features.shape.signature import FEATURES, RAYS, Shapes

EQUAL_WEIGHTS = (1 / FEATURES,) * FEATURES
_PLACE = 2.0
"""The cost of lying as far apart as the query is wide."""
_SIZE = 1.0
"""The cost of differing in size by a factor of e."""
_OTHER_SIDE = 0.6
"""The cost of lying at the mirrored place."""
_ANCHORS = 3
_TELLING_SIZE, _FALL = -1.2, 0.4
"""The logarithm of the size that counts most, against the largest; how fast others count less."""
_DEPTH, _DEEPEST, _MOST_ENCLOSING = 0.4, 4, 64
_BODY_RATIO = 2.0
"""An outline is not paired with a whole body that fills this many times more of its image."""
_WHOLE_SHARE, _PARTIAL_SHARE = 0.3, 0.002
"""The part of the mean that falls to the image's components; the rest is the query's."""


def feature_distance(first: Floats, second: Floats, weights: Sequence[float]) -> Floats:
    """Return the weighted Euclidean distance (equations 3 and 4) between (..., FEATURES)."""
    return np.asarray(np.sqrt((first - second) ** 2 @ np.asarray(weights, np.float32)))


class Components:
    """The shape vectors of many images, (components, SHAPE_LENGTH), image after image."""

    def __init__(
        self, vectors: Floats, counts: Integers, segmented: Booleans | None = None
    ) -> None:
        self.shapes = Shapes(vectors)
        self.counts = counts
        self.segmented = np.zeros(len(counts), bool) if segmented is None else segmented
        """Which images have all their components, and not only what somebody outlined."""
        self.starts = np.cumsum(counts) - counts
        self.features = np.ascontiguousarray(self.shapes.features)
        self.centroid, self.size = self.shapes.centroid, self.shapes.size.copy()
        # Compact components are found again more surely than ragged ones. Those of middling
        # size that lie deep inside others tell most, since every image has a body and its specks.
        share = np.log(self.size / self.size[self.largest].repeat(counts))
        depth = np.minimum(self._depths(), _DEEPEST)
        middling = -_FALL * (share - _TELLING_SIZE) ** 2
        importance = self.shapes.roundness**2 * np.exp(middling + _DEPTH * depth)
        self.importance = importance / np.add.reduceat(importance, self.starts).repeat(counts)
        """Sums to 1 over each image."""

    def _depths(self) -> Integers:
        """Return how many of its image's components each one's centroid lies inside."""
        signature, depths = self.shapes.signature, np.zeros(len(self.size), int)
        scale = self.size / np.sqrt(np.pi * np.square(signature).mean(axis=1))
        starts, counts = self.starts.repeat(self.counts), self.counts.repeat(self.counts)
        for slot in range(min(self.counts.max(), _MOST_ENCLOSING)):
            inner = np.flatnonzero(counts > slot)
            outer = starts[inner] + slot
            offset = self.centroid[inner] - self.centroid[outer]
            ray = np.rint(np.angle(offset) * RAYS / (2 * np.pi)).astype(int) % RAYS
            within = abs(offset) < signature[outer, ray] * scale[outer]
            depths[inner] += within & (self.size[inner] < self.size[outer])
        return depths

    @cached_property
    def largest(self) -> Integers:
        """The row of each image's largest component."""
        image = np.arange(len(self.counts)).repeat(self.counts)
        return np.lexsort((-self.size, image)).take(self.starts)

    @cached_property
    def points(self) -> Floats:
        """Features, then place and size relative to the image's largest component."""
        anchor = self.largest.repeat(self.counts)
        place = _PLACE * (self.centroid - self.centroid[anchor]) / self.size[anchor]
        size = _SIZE * np.log(self.size / self.size[anchor])
        return np.column_stack([self.features, place.real, place.imag, size])


@dataclass(frozen=True, eq=False)
class Assignment:
    """The pairs made with one image. Components are numbered from 0 within their own image."""

    image: int
    distance: float
    in_query: Integers
    in_image: Integers
    by_features: Floats
    """Each pair's weighted Euclidean distance."""
    layout: Floats
    """Each pair's squared cost for place and size."""
    shares: Floats
    """Each pair's part in the mean."""


class Matcher:
    """One query's components, (components, SHAPE_LENGTH), set against those of many images.

    A `partial` query holds only some of its image's components, such as an outlined lesion, so
    an image's extra components do no more than break ties.
    """

    def __init__(
        self,
        query: Floats,
        stored: Components,
        *,
        partial: bool,
        weights: Sequence[float] = EQUAL_WEIGHTS,
    ) -> None:
        if len(weights) != FEATURES or min(weights) < 0 or not abs(sum(weights) - 1) < 1e-3:
            raise QueryError(
                f"weights must be {FEATURES} numbers, none negative, that sum to 1, "
                f"but are {list(weights)}"
            )
        self.query, self.stored = Components(query, np.array([len(query)])), stored
        self.partial, self.weights = partial, weights
        self._image_share = _PARTIAL_SHARE if partial else _WHOLE_SHARE

    def estimate(self) -> Floats:
        """Return a quick distance to every image, for which components may share a partner."""
        mine, theirs = self.query, self.stored
        layout = 0 if self.partial else 1  # Only whole images share a largest component.
        weights = np.array([*self.weights, layout, layout, layout], np.float32)
        squares = (-2 * weights * mine.points) @ theirs.points.T
        squares += (mine.points**2 @ weights)[:, None]
        squares += theirs.points**2 @ weights
        mine_cost = _cost(np.minimum.reduceat(squares, theirs.starts, axis=1))
        their_cost = np.add.reduceat(_cost(squares.min(axis=0)) * theirs.importance, theirs.starts)
        share = self._image_share
        return np.asarray((1 - share) * (mine.importance @ mine_cost) + share * their_cost)

    def assign(self, images: Integers) -> list[Assignment]:
        """Return the best one-to-one pairs with each of a few hundred images."""
        mine, theirs, share = self.query, self.stored, self._image_share
        counts = theirs.counts[images]
        slots = np.arange(counts.max())
        real = (slots < counts[:, None])[:, None]
        rows = theirs.starts[images, None] + np.minimum(slots, counts[:, None] - 1)
        # From here on, arrays are (images, query's components, image's components).
        shape = feature_distance(
            mine.features[:, None], theirs.features[rows][:, None], self.weights
        )
        if self.partial:  # A round lesion is shaped like a head, and only its size says otherwise.
            body = (rows == theirs.largest[images, None]) & theirs.segmented[images, None]
            far_larger = theirs.size[rows][:, None] > _BODY_RATIO * mine.size[:, None]
            real = real & ~(body[:, None] & far_larger)
        shape = np.where(real, shape, np.inf)
        shares = (1 - share) * mine.importance[:, None] + share * theirs.importance[rows][:, None]
        layouts = self._layouts(images, rows, shape)
        gains = shares * (1 - _cost(shape**2 + layouts))
        best = gains.max(axis=-1).sum(axis=-1).argmax(axis=0), np.arange(len(images))

        assignments = []
        for image, gain, *tables in zip(
            images.tolist(), gains[best], shape, layouts[best], shares, strict=True
        ):
            left, right = linear_sum_assignment(gain, maximize=True)
            gained = gain[left, right]
            pairs = left[gained > 0], right[gained > 0]
            distance = _remainder(gained.sum())
            assignments.append(
                Assignment(image, distance, *pairs, *(table[pairs] for table in tables))
            )
        return assignments

    def refine(self, assignments: Sequence[Assignment]) -> list[tuple[float, Floats]]:
        """Return each distance with Fourier descriptors in place of features, and its pairs'."""
        mine = np.concatenate([each.in_query for each in assignments])
        rows = np.concatenate([self.stored.starts[e.image] + e.in_image for e in assignments])
        between = fourier_distance(
            self.query.shapes.boundary[mine], Shapes(self.stored.shapes.vectors[rows]).boundary
        )
        ends = np.cumsum([len(each.in_query) for each in assignments])
        return [
            (_remainder(each.shares @ (1 - _cost(pairs**2 + each.layout))), pairs)
            for each, pairs in zip(assignments, np.split(between, ends[:-1]), strict=True)
        ]

    def _layouts(self, images: Integers, rows: Integers, shape: Floats) -> Floats:
        """Return squared costs for place and size under a few ways of overlaying the images.

        Each way moves and scales the image until one pair, the anchor, coincides: the two largest
        components, or one of the pairs most alike in shape. Shape: (ways, *shape.shape).
        """
        mine, theirs = self.query, self.stored
        # A small anchor would magnify its own error in size across the whole image.
        promise = shape - 0.1 * np.log(mine.size)[:, None]
        alike = np.argsort(promise.reshape(len(images), -1), axis=1)[:, :_ANCHORS].T
        my_anchor, slot = np.unravel_index(alike, shape.shape[1:])
        my_anchor = np.vstack([mine.largest.repeat(len(images)), my_anchor])[..., None]
        anchor = np.vstack([theirs.largest[images], rows[np.arange(len(images)), slot]])[..., None]

        scale = mine.size[my_anchor] / theirs.size[anchor]
        centroid = (theirs.centroid[rows] - theirs.centroid[anchor]) * scale
        centroid += mine.centroid[my_anchor]
        width = (mine.size + np.abs(mine.centroid - mine.centroid[mine.largest])).max()
        place = np.abs(mine.centroid[:, None] - centroid[..., None, :]) * (_PLACE / width)
        size = np.log(mine.size)[:, None] - np.log(theirs.size[rows] * scale)[..., None, :]
        squares = place**2
        if not self.partial:  # A finding is the same finding on the other side of the body.
            mirrored = 2 * mine.centroid[mine.largest].real - mine.centroid.conj()
            across = np.abs(mirrored[:, None] - centroid[..., None, :]) * (_PLACE / width)
            squares = np.minimum(squares, across**2 + _OTHER_SIDE**2)
        return np.asarray(squares + (_SIZE * size) ** 2)


def _cost(squares: Floats) -> Floats:
    return np.asarray(np.sqrt(np.clip(squares, 0, 1)))


def _remainder(gained: SupportsFloat) -> float:
    """Drop single precision's noise, so that the same shapes are at exactly 0."""
    return abs(round(1 - float(gained), 5))
