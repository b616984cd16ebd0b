"""Work out from their landmarks how one picture lies in another."""

from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats
from likecase.features.copies.landmarks import HARMONICS, Landmarks, harmonics

ANGLES = 48
ALIKE = 0.7
"""The correlation from which two landmarks count for something."""
LARGEST_ZOOM = 2.2
STRAY = 0.3
"""How far a landmark may lie from where another's match puts it, over their distance."""

_ANGLES = np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES)
_WAVES = _ANGLES ** np.arange(HARMONICS)[:, np.newaxis]
_WAVES = np.stack([_WAVES.real, -_WAVES.imag], axis=1).reshape(-1, ANGLES).astype(np.float32)


class LandmarkMatches(NamedTuple):
    """How pairs of landmarks fit at best. The arrays are in step."""

    correlation: Floats
    turn: Floats
    """A complex number of length 1, by which the first is turned after any mirroring."""
    mirrored: Booleans
    inverted: Booleans

    @property
    def weight(self) -> Floats:
        """From 0 for a chance likeness to 1 for the same blob."""
        return np.asarray(np.square(np.maximum(self.correlation - ALIKE, 0) / (1 - ALIKE)))


class Pose(NamedTuple):
    """A rough alignment of two pictures, from their landmarks."""

    affine: Floats
    """From the first picture's (x, y, 1) to the second's. Shape: (2, 3)."""
    inverted: bool
    support: float
    """The weight of the matches that agree on it."""


def match(first: Landmarks, second: Landmarks) -> LandmarkMatches:
    """Correlate each landmark with its partner at every angle, as it is and mirrored."""
    ours, theirs = harmonics(first), harmonics(second)
    spectra = np.stack(
        [np.einsum("nrh,nrh->nh", own, theirs) for own in (ours.conj(), ours)], axis=1
    )
    flat = np.ascontiguousarray(spectra).view(np.float32).reshape(-1, 2 * HARMONICS)
    correlations = (flat @ _WAVES).reshape(len(first), 2 * ANGLES)
    best = np.abs(correlations).argmax(axis=1)
    signed = correlations[np.arange(len(best)), best]
    return LandmarkMatches(np.abs(signed), _ANGLES[best % ANGLES], best >= ANGLES, signed < 0)


def find_pose(first: Landmarks, second: Landmarks) -> Pose | None:
    """Return the turn, zoom, shift and mirroring that most matches agree on, if two do."""
    ratios = second["radius"] / np.maximum(first["radius"], 1e-3)[:, np.newaxis]
    rows, columns = np.nonzero((ratios < LARGEST_ZOOM) & (ratios > 1 / LARGEST_ZOOM))
    found = match(first[rows], second[columns])
    kept = np.argsort(-found.correlation)[: 2 * len(first)]
    kept = kept[found.correlation[kept] > ALIKE]
    if len(kept) < 2:
        return None
    found = LandmarkMatches(*(each[kept] for each in found))  # type: ignore[arg-type]
    rows, columns = rows[kept], columns[kept]
    ours, theirs = first["place"][rows], second["place"][columns]
    ours = np.where(found.mirrored, ours.conj(), ours)
    # Each match is a whole pose. See which of the others it puts in their places.
    steps = (found.turn * ratios[rows, columns])[:, np.newaxis] * (ours - ours[:, np.newaxis])
    kind = 2 * found.mirrored + found.inverted
    agree = (
        (np.abs(theirs[:, np.newaxis] + steps - theirs) <= STRAY * np.abs(steps))
        & ((found.turn[:, np.newaxis].conj() * found.turn).real > 0.9)
        & (kind[:, np.newaxis] == kind)
    )
    best = int((agree @ found.weight).argmax())
    weights = found.weight * agree[best]
    centre, image = (np.average(places, weights=weights) for places in (ours, theirs))
    if (spread := weights @ np.abs(ours - centre) ** 2) < 1:
        return None
    zoom = weights @ ((theirs - image) * (ours - centre).conj()) / spread
    parts = np.array([zoom, zoom * (-1j if found.mirrored[best] else 1j), image - zoom * centre])
    return Pose(np.array([parts.real, parts.imag]), bool(found.inverted[best]), weights.sum())
