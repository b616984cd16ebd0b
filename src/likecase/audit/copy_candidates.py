"""Propose a few likely copies for each image, at a cost that does not grow with the archive."""

import numpy as np

from likecase.arrays import Floats, Integers, ranks_within, unit
from likecase.audit.knn import nearest_among
from likecase.audit.neighbours import batches
from likecase.audit.thumbnails import Thumbnails
from likecase.features.copies.landmarks import COUNT, Landmarks, invariants
from likecase.features.copies.pose import match

DIMENSIONS = 32
SAMPLE = 20_000
MATCHES = 4
"""How many others each landmark is compared with."""
LEAST_WEIGHT = 1.0
"""Of the matches between two pictures. The same blob weighs 1."""
SKETCHES = 6
SKETCH_DISTANCE = 0.06
CANDIDATES = 8
BATCH = 2**14

Proposals = tuple[Integers, Integers, Floats]
"""Rows of pictures, their partners, and how strongly each pair is proposed."""


def candidates(thumbnails: Thumbnails) -> list[dict[int, list[int]]]:
    """Return, for each way to propose, each image's likeliest copies, the best first.

    Landmarks find what was turned, mirrored or cut, and sketches what was stretched.
    """
    ids, found = thumbnails.ids, []
    for rows, partners, strengths in (
        _by_landmarks(thumbnails.landmarks),
        _by_sketch(thumbnails.sketches),
    ):
        order = np.argsort(-strengths, kind="stable")
        order = order[ranks_within(rows[order]) < CANDIDATES]
        proposed: dict[int, list[int]] = {}
        for image, other in zip(
            ids[rows[order]].tolist(), ids[partners[order]].tolist(), strict=True
        ):
            proposed.setdefault(image, []).append(other)
        found.append(proposed)
    return found


def _by_landmarks(landmarks: Landmarks) -> Proposals:
    present = np.flatnonzero(landmarks["radius"] > 0)
    owners, flat = present // COUNT, landmarks.ravel()[present]
    if len(flat) < 2:
        return owners[:0], owners[:0], np.zeros(0)
    vectors = _compact(flat)
    nearest = nearest_among(vectors, vectors, MATCHES + 1, per_list=96, lists=3).ids
    keys, weights = [], []
    for part in batches(len(flat), BATCH):
        ours = np.arange(*part.indices(len(flat))).repeat(MATCHES + 1)
        theirs = nearest[part].ravel()
        others = (theirs >= 0) & (owners[ours] != owners[theirs])
        ours, theirs = ours[others], theirs[others]
        keys.append(owners[ours] * len(landmarks) + owners[theirs])
        weights.append(match(flat[ours], flat[theirs]).weight)
    pairs, which = np.unique(np.concatenate(keys), return_inverse=True)
    strengths = np.bincount(which, np.concatenate(weights), len(pairs))
    kept = strengths >= LEAST_WEIGHT
    rows, partners = np.divmod(pairs[kept], len(landmarks))
    return rows, partners, np.asarray(strengths[kept], float)


def _compact(landmarks: Landmarks) -> Floats:
    """Return the invariants along the axes in which these landmarks differ most."""
    sample = invariants(landmarks[:: 1 + len(landmarks) // SAMPLE])
    mean = sample.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(sample, rowvar=False))
    axes = axes[:, -DIMENSIONS:] / np.maximum(variances[-DIMENSIONS:], 1e-4) ** 0.25
    axes = axes.astype(np.float32)
    parts = (landmarks[rows] for rows in batches(len(landmarks), BATCH))
    return np.concatenate([unit((invariants(part) - mean) @ axes) for part in parts])


def _by_sketch(sketches: Floats) -> Proposals:
    partners, distances = nearest_among(sketches, sketches, SKETCHES + 1, per_list=64, lists=8)
    rows = np.broadcast_to(np.arange(len(sketches))[:, np.newaxis], partners.shape)
    kept = (partners != rows) & (distances < SKETCH_DISTANCE)
    return rows[kept], partners[kept], -distances[kept]
