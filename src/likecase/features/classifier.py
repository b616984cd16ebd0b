"""Kernel ridge regression from vectors to classes, checked by leaving out whole patients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, unit

BAND = 320
"""Rows of a kernel that are worked out at a time."""

Parts = Sequence[Floats]
"""The same items seen in one or more ways, each of shape (items, dimensions)."""


@dataclass(frozen=True)
class KernelSettings:
    """The hyperparameters: how narrow the kernel is, and how strongly the fit is regularised."""

    sharpness: float
    ridge: float


@dataclass(eq=False)
class Classifier:
    """Kernel ridge regression to one-hot classes. It is fitted when it is first used."""

    examples: Parts
    targets: Floats
    """One-hot. Shape: (examples, classes)."""
    settings: KernelSettings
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
        return np.asarray(self._kernel(self._centred(items), self._own) @ weights)

    def held_out_scores(self, groups: Integers) -> Floats:
        """Return each example's scores from a fit without its group, in closed form."""
        from scipy.linalg import lapack

        factor = self._factor()
        self.known_weights = weights = self._solved(factor)
        # Only the inverse's diagonal blocks are needed, and these rows' products are those.
        roots = lapack.strtri(factor, lower=True, overwrite_c=True)[0].T
        scores = self.targets.copy()
        order = np.argsort(groups, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
            rows = roots[own, own[0] :]
            scores[own] -= np.linalg.solve(rows @ rows.T, weights[own])
        return scores

    @property
    def weights(self) -> Floats:
        if self.known_weights is None:
            self.known_weights = self._solved(self._factor())
        return self.known_weights

    @cached_property
    def _inverse(self) -> Floats:
        from scipy.linalg import lapack

        lower, _ = lapack.spotri(self._factor(), lower=True, overwrite_c=True)
        return np.asarray(lower + np.tril(lower, -1).T)

    def _factor(self) -> Floats:
        """Return the lower Cholesky factor of the examples' kernel, with its ridge."""
        from scipy.linalg import blas, lapack

        def products(first: Floats, second: Floats) -> Floats:
            """SciPy and NumPy each have a BLAS, and the idle one's threads would spin."""
            return np.asarray(blas.sgemm(1, second.T, first.T, trans_a=True).T)

        count = len(self.targets)
        gram = np.zeros((count, count), np.float32)
        for start in range(0, count, BAND):  # It is symmetric, so one triangle will do.
            rows, rest = slice(start, start + BAND), [part[start:] for part in self._own]
            gram[rows, start:] = self._kernel([part[:BAND] for part in rest], rest, products)
        gram[np.diag_indices_from(gram)] += self.settings.ridge
        return np.asarray(lapack.spotrf(gram.T, lower=True, overwrite_a=True)[0])

    def _solved(self, factor: Floats) -> Floats:
        from scipy.linalg import lapack

        return np.ascontiguousarray(lapack.spotrs(factor, self.targets, lower=True)[0])

    @cached_property
    def _own(self) -> Parts:
        return self._centred(self.examples)

    @cached_property
    def _centres(self) -> Parts:
        return [part.mean(axis=0) for part in self.examples]

    def _centred(self, items: Parts) -> Parts:
        return [unit(part - centre) for part, centre in zip(items, self._centres, strict=True)]

    def _kernel(
        self, items: Parts, examples: Parts, products: Callable[[Floats, Floats], Floats] = np.inner
    ) -> Floats:
        """Return each item's similarity to each example. Shape: (items, examples).

        Half of it is for being alike in all parts at once, and half for being alike in any one.
        """
        sharpness = np.float32(self.settings.sharpness)
        exponents = [products(sharpness * a, b) for a, b in zip(items, examples, strict=True)]
        for exponent in exponents:
            exponent -= sharpness
        if len(exponents) == 1:
            return np.asarray(np.exp(exponents[0], out=exponents[0]))
        joint = np.exp(reduce(np.add, exponents) / len(exponents))
        apart = reduce(np.add, (np.exp(each, out=each) for each in exponents)) / len(exponents)
        return np.asarray((joint + apart) / 2)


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
