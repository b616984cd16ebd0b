"""Kernel ridge regression from vectors to classes, checked by leaving out whole patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, unit

Parts = Sequence[Floats]
"""The same items seen in one or more ways, each of shape (items, dimensions)."""


@dataclass(frozen=True)
class Settings:
    sharpness: float
    ridge: float


@dataclass(eq=False)
class Classifier:
    examples: Parts
    targets: Floats
    """One-hot. Shape: (examples, classes)."""
    settings: Settings
    known_weights: Floats | None = None
    """From an earlier fit to the same examples."""

    def scores(self, items: Parts, *, without: Booleans | None = None) -> Floats:
        """Return about 1 for an item's class, and 0 for others. Shape: (items, classes).

        The result is exactly that of a fit that never saw the examples marked in `without`.
        """
        weights = self.weights
        if without is not None and without.any():
            inverse = self._inverse[:, without]
            weights = weights - inverse @ np.linalg.solve(inverse[without], weights[without])
        return np.asarray(self._kernel(self._centred(items)) @ weights)

    def held_out_scores(self, groups: Integers) -> Floats:
        """Return each example's scores from a fit without its group, in closed form."""
        scores = self.targets.copy()
        order = np.argsort(groups, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            scores[own] -= np.linalg.solve(self._inverse[np.ix_(own, own)], self.weights[own])
        return scores

    @cached_property
    def weights(self) -> Floats:
        return self._inverse @ self.targets if self.known_weights is None else self.known_weights

    @cached_property
    def _inverse(self) -> Floats:
        from scipy.linalg import lapack

        gram = self._kernel(self._own)
        gram[np.diag_indices_from(gram)] += self.settings.ridge
        factor, _ = lapack.spotrf(gram.T, overwrite_a=True)
        upper, _ = lapack.spotri(factor, overwrite_c=True)
        return np.asarray(upper + np.triu(upper, 1).T)

    @cached_property
    def _own(self) -> Parts:
        return self._centred(self.examples)

    @cached_property
    def _centres(self) -> Parts:
        return [part.mean(axis=0) for part in self.examples]

    def _centred(self, items: Parts) -> Parts:
        return [unit(part - centre) for part, centre in zip(items, self._centres, strict=True)]

    def _kernel(self, items: Parts) -> Floats:
        """Half for being alike in all ways at once, and half for being alike in any one."""
        joint = np.zeros((len(items[0]), len(self.targets)), np.float32)
        apart = np.zeros_like(joint)
        for part, own in zip(items, self._own, strict=True):
            exponent = part @ own.T
            exponent -= 1
            exponent *= self.settings.sharpness
            joint += exponent
            apart += np.exp(exponent, out=exponent)
        return np.asarray((np.exp(joint / len(items)) + apart / len(items)) / 2)


def softmax(scores: Floats, gain: float) -> Floats:
    raised = np.exp(gain * (scores - scores.max(axis=-1, keepdims=True)))
    return np.asarray(raised / raised.sum(axis=-1, keepdims=True))


def calibrated(scores: Floats, classes: Integers) -> tuple[float, float]:
    """Return the gain under which held-out scores are the best probabilities, and their loss."""
    losses = {
        float(gain): -np.log(softmax(scores, gain)[np.arange(len(classes)), classes] + 1e-3).mean()
        for gain in np.geomspace(1, 16, 13)
    }
    best = min(losses, key=losses.__getitem__)
    return best, float(losses[best])
