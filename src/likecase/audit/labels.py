"""Find the labels that an image's neighbours speak against.

The neighbours vote with the weights of kernel ridge regression. So several that are alike count
as one voice, and one that lies behind another counts for little.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats, Integers
from likecase.audit.neighbours import Neighbourhoods, batches

RIDGE, OFFSET = 0.3, 0.3
FEWEST_VOTERS = 5
LEAST_AGREEMENT = 0.15
"""Cohen's kappa between the votes and the labels, under which looks say nothing of a label."""
WEAK_AGREEMENT = 0.5
MARGIN = 0.6
"""What the likelier label must lead by, if votes agreed with labels no better than by chance."""


class Doubt(NamedTuple):
    """A label that the neighbours vote against."""

    rows: Integers
    """The images that share the doubtful label. The first is the most doubtful."""
    likelier: int
    lead: float
    """Of the likelier label's votes over the given one's. All votes sum to about 1."""
    voters: Booleans
    """Which of the first image's neighbours voted."""


class Doubts(NamedTuple):
    """The doubted labels, the kappa of all votes with their labels, and how many were judged."""

    found: list[Doubt]
    """The most doubtful first."""
    agreement: float
    judged: int


def doubts(near: Neighbourhoods, whitened: Floats, classes: Integers) -> Doubts:
    """Judge each image's class, from 0 up or -1 for none."""
    voters = near.counts & (classes[near.rows] >= 0) & (classes >= 0)[:, np.newaxis]
    judged = voters.sum(axis=1) >= FEWEST_VOTERS
    if not judged.any():
        return Doubts([], 0.0, 0)
    likelier, lead = _vote(near, whitened, classes, voters)
    agreement = _kappa(classes[judged], np.where(lead > 0, likelier, classes)[judged])
    if agreement < LEAST_AGREEMENT:
        return Doubts([], agreement, int(judged.sum()))
    margin = MARGIN * (1 - agreement)
    found = [
        Doubt(rows, int(likelier[rows[0]]), mean, voters[rows[0]])
        for rows, mean in _together(_units(near.series, classes), judged, lead, margin)
    ]
    return Doubts(found, agreement, int(judged.sum()))


def _vote(
    near: Neighbourhoods, whitened: Floats, classes: Integers, voters: Booleans
) -> tuple[Integers, Floats]:
    """Return each image's strongest other class, and its lead over the image's own."""
    likelier, lead = np.full(len(classes), -1), np.full(len(classes), -np.inf)
    asking = np.flatnonzero(voters.any(axis=1))
    for own in (asking[batch] for batch in batches(len(asking))):
        theirs = classes[near.rows[own]]
        differ = voters[own] & (theirs != classes[own, np.newaxis])
        lead[own] = -1  # Where all agree, the weights do not matter.
        own, theirs, differ = (each[differ.any(axis=1)] for each in (own, theirs, differ))
        weights = _weights(whitened, own, near.rows[own], voters[own])
        votes = np.vecdot(theirs[:, :, np.newaxis] == theirs[:, np.newaxis], weights[:, np.newaxis])
        best = np.where(differ, votes, -np.inf).argmax(axis=1)[:, np.newaxis]
        likelier[own] = np.take_along_axis(theirs, best, 1)[:, 0]
        lead[own] = np.take_along_axis(votes, best, 1)[:, 0] - (weights * ~differ).sum(axis=1)
    return likelier, lead


def _weights(whitened: Floats, own: Integers, rows: Integers, voters: Booleans) -> Floats:
    vectors = whitened[rows]
    to_own = np.maximum(1 - np.vecdot(vectors, whitened[own, np.newaxis]), 0)
    width = (to_own * voters).sum(axis=1, keepdims=True) / voters.sum(axis=1, keepdims=True) + 1e-3
    width = width.astype(np.float32)
    kernel = np.exp((vectors @ vectors.swapaxes(1, 2) - 1) / width[..., np.newaxis]) + OFFSET
    kernel *= voters[:, :, np.newaxis] & voters[:, np.newaxis]
    kernel += RIDGE * np.eye(rows.shape[1], dtype=np.float32)
    target = (np.exp(-to_own / width) + OFFSET) * voters
    return np.asarray(np.linalg.solve(kernel, target[..., np.newaxis])[..., 0])


def _units(series: Integers, classes: Integers) -> Integers:
    """Number what was labelled as one: a series that has one label, and else each slice."""
    mixed = series[1:][(series[1:] == series[:-1]) & (classes[1:] != classes[:-1])]
    return np.where(np.isin(series, mixed), -1 - np.arange(len(series)), series)


def _together(
    units: Integers, judged: Booleans, lead: Floats, margin: float
) -> list[tuple[Integers, float]]:
    """Return the units whose mean lead passes a margin, each with its rows, the highest first."""
    members = defaultdict(list)
    suspect = np.flatnonzero(judged & np.isin(units, units[lead > margin]))
    for row in suspect[np.argsort(-lead[suspect], kind="stable")].tolist():
        members[units[row]].append(row)
    means = [(np.array(rows), float(lead[rows].mean())) for rows in members.values()]
    return sorted((each for each in means if each[1] > margin), key=lambda each: -each[1])


def _kappa(given: Integers, voted: Integers) -> float:
    count = max(given.max(), voted.max()) + 1
    pairs = np.bincount(given, minlength=count) @ np.bincount(voted, minlength=count)
    chance = pairs / len(given) ** 2
    return float(((given == voted).mean() - chance) / (1 - chance)) if chance < 1 else 0.0
