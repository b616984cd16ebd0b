"""The Fourier-descriptor distance between boundaries (Pilevar 2011, equations 5 to 8)."""

import numpy as np

from likecase.arrays import Floats
from likecase.features.shape.signature import Points


def fourier_distance(first: Points, second: Points) -> Floats:
    """Return how far two boundaries, (..., N), differ once one is laid best over the other.

    Equation 5 minimises the squared difference over translation, scale, rotation and starting
    point. Here it is divided by the first boundary's own sum of squares, and its root is taken,
    so the result is symmetric and runs from 0 (the same shape) to 1.
    """
    # Dropping the constant term centres each boundary, which settles the translation.
    a, b = np.fft.fft(first), np.fft.fft(second)
    a[..., 0] = b[..., 0] = 0
    # One transform sums c(k) exp(j(psi_k + k phi)) for every starting point. That sum's angle is
    # the rotation (7) and its modulus gives the scale (6), so (8) is |a|^2 - |sum|^2 / |b|^2.
    overlap = np.abs(np.fft.fft(a * b.conj())).max(axis=-1)
    cosine = overlap / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1))
    return np.asarray(np.sqrt(np.maximum(1 - cosine**2, 0)))
