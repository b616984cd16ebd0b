"""Sharpen a search among unoutlined images by examples of what is wanted, and of what is not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, unit
from likecase.features.image.codes import Patches, decode
from likecase.features.lesion.locating import BestPlaces, Locator
from likecase.features.lesion.spots import Spots, squared_distances

USUAL_SPOTS, USUAL_TOKENS = 250, 1200
KERNEL_SHARPNESS, KERNEL_RIDGE = 0.1, 0.05
UNLIKE_WEIGHT = 5
"""How many usual places one that a person rejected counts for."""
SPOT_GAIN, PATCH_GAIN, HEAT_GAIN = 1.25, 1.0, 0.7
SPOT_HALF_TRUST, PATCH_HALF_TRUST = 10, 3
"""With so many examples beside the query, teaching has half its full effect."""
MOST_TEACHERS = 64
FARTHEST_TEACHER = 0.8
"""As the sum of the outlines' distance and their images'."""
AGREEING, CONSENSUS_WEIGHT = 5, 2.5


def choose_teachers(distances: Floats, image_distances: Floats) -> Integers:
    """Return which of the archive's outlines are enough like the query to teach, the best first."""
    unlikeness = distances + image_distances
    order = np.argsort(unlikeness, kind="stable")[:MOST_TEACHERS]
    return order[unlikeness[order] < FARTHEST_TEACHER]


class Consensus:
    """Pseudo-relevance feedback: the best few places stand in for examples."""

    def __init__(self) -> None:
        self._centre: Floats | None = None
        self._typical = 0.0

    def adjusted(self, distances: Floats, vectors: Floats) -> Floats:
        """Raise the distances of places unlike the best few. Those keep their mean distance.

        The best are taken from the first call. Shapes: (places,) and (places, n), of length 1.
        """
        if self._centre is None:
            best = vectors[np.argsort(distances, kind="stable")[:AGREEING]]
            self._centre = unit(best.mean(axis=0))
            self._typical = float((best @ self._centre).mean())
        unlikeness = self._typical - vectors @ self._centre
        return np.asarray(np.clip(distances * (1 + CONSENSUS_WEIGHT * unlikeness), 0, 2))


class SpotTeacher:
    """Kernel ridge regression of liked spots against unliked and usual ones."""

    def __init__(self, liked: Spots, unliked: Spots, usual: Spots) -> None:
        """Fit the regression.

        `liked` includes the query's spot. `usual` are any spots of the images being searched.
        """
        background = usual.descriptors[_sample(len(usual), USUAL_SPOTS)]
        self._examples = np.vstack([liked.descriptors, unliked.descriptors, background])
        counts = len(liked), len(unliked), len(background)
        ridge = np.repeat([KERNEL_RIDGE, KERNEL_RIDGE / UNLIKE_WEIGHT, KERNEL_RIDGE], counts)
        inverse = np.linalg.inv(self._kernel(self._examples) + np.diag(ridge))
        self._weights = inverse[:, : len(liked)].sum(axis=1, dtype=np.float32)
        # What each liked spot would score if it were not an example, in closed form.
        held_out = 1 - (self._weights / inverse.diagonal())[: len(liked)]
        self._typical = float(held_out.mean())
        self._gain = SPOT_GAIN * _trust(len(liked) - 1 + len(unliked), SPOT_HALF_TRUST)

    def factors(self, descriptors: Floats) -> Floats:
        """Return what to multiply distances by: 1 for a typical liked spot. Shape: (spots,)."""
        scores = self._kernel(descriptors) @ self._weights
        return np.asarray(np.exp(self._gain * (self._typical - scores)))

    def _kernel(self, descriptors: Floats) -> Floats:
        squared = squared_distances(descriptors, self._examples)
        return np.asarray(np.exp(-KERNEL_SHARPNESS * squared))


class TaughtLocator(Locator):
    """A locator that also favours patches along the examples' linear discriminant."""

    def __init__(
        self,
        patches: Patches,
        mask: Booleans,
        *,
        liked: Floats,
        unliked: Floats,
        usual: Sequence[Patches],
    ) -> None:
        """Fit the discriminant.

        `liked` and `unliked` are from `describe_region`, (examples, 3 n), without the query.
        `usual` are any of the images being searched, one at least.
        """
        super().__init__(patches, mask)
        codes = np.concatenate([image.codes for image in usual])
        background = unit(decode(codes[_sample(len(codes), USUAL_TOKENS)]))
        wanted = _insides(np.vstack([self.vector, liked]))
        self._direction, self._typical = discriminant(wanted, _insides(unliked), background)

    def locate(self, images: Sequence[Patches]) -> BestPlaces:
        places = super().locate(images)
        scores = _insides(places.vectors) @ self._direction
        distances = places.distances * np.exp(PATCH_GAIN * (self._typical - scores))
        return replace(places, distances=distances.clip(0, 2))

    def _likeness(self, tokens: Floats) -> Floats:
        along = tokens @ self._direction / np.sqrt(np.einsum("ij,ij->i", tokens, tokens))
        return np.asarray(super()._likeness(tokens) + HEAT_GAIN * along)


def discriminant(liked: Floats, unliked: Floats, usual: Floats) -> tuple[Floats, float]:
    """Return the direction in which liked tokens differ from others, and their mean along it.

    `liked` includes the query's. The direction is the longer, the more examples there are.
    """
    wanted, other = liked.mean(axis=0), usual.mean(axis=0)
    other = (other + unliked.mean(axis=0)) / 2 if len(unliked) else other
    centred = usual - usual.mean(axis=0)
    covariance = centred.T @ centred / len(centred)
    covariance[np.diag_indices_from(covariance)] += covariance.diagonal().mean() + 1e-6
    direction = np.linalg.solve(covariance, wanted - other)
    trust = _trust(len(liked) - 1 + len(unliked), PATCH_HALF_TRUST)
    direction *= trust / max((wanted - other) @ direction, 1e-6)
    return direction.astype(np.float32), float(wanted @ direction)


def _insides(regions: Floats) -> Floats:
    return unit(regions[:, : regions.shape[1] // 3].astype(np.float32))


def _trust(examples: int, half: int) -> float:
    return examples / (examples + half)


def _sample(count: int, most: int) -> Integers:
    """Return random indexes, the same each time, so that a search can be repeated."""
    return np.random.default_rng(0).permutation(count)[:most]
