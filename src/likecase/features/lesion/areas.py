"""Find the large areas that stand out in an image's patch codes, for a vector index."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likecase.arrays import Bytes, Floats, unit
from likecase.features.image.codes import Patches
from likecase.features.image.encoder import Encoder
from likecase.features.lesion.spots import Spots
from likecase.places import AREA, Places
from likecase.records import Encoding

AREAS, FINER_AREAS = 14, 64
"""With a slice's spots, the first fill one page of the catalog."""
DIMENSIONS = AREA["code"].shape[0]
LENGTH = 200
"""Of a code."""
REACH = 1.5
"""In patches: how far an area spreads from its seed, as a Gaussian's sigma."""
FAR = 8
"""The squared distance in patches beyond which a patch is elsewhere."""


class Shown(NamedTuple):
    """A decoded image as the encoder takes it: its picture, its spots, and `stands_alone`."""

    picture: Bytes
    spots: bytes
    alone: bool


def with_places(encoder: Encoder, images: Sequence[Shown]) -> list[Encoding]:
    """Encode images to be stored. One that stands alone gets finer patches, and their areas."""
    encodings = encoder.encode([image.picture for image in images])
    finer = iter(encoder.details_of([image.picture for image in images if image.alone]))
    return [
        _with_places(encoding, Spots.unpack(image.spots), next(finer) if image.alone else None)
        for image, encoding in zip(images, encodings, strict=True)
    ]


def _with_places(encoding: Encoding, spots: Spots, details: bytes | None) -> Encoding:
    if encoding.codes is None:
        return encoding
    areas = [find_areas(Patches.unpack(encoding.codes), count=AREAS)]
    if details:
        areas.append(find_areas(Patches.unpack(details), count=FINER_AREAS))
    codes = np.rint(np.vstack(areas)).clip(-127, 127).astype(np.int8)
    places = Places(spots.records, np.frombuffer(codes.tobytes(), AREA))
    return encoding._replace(places=places.pack(), details=details)


def find_areas(patches: Patches, *, count: int) -> Floats:
    """Return codes for up to `count` areas of like patches, the most distinct first.

    Compare them with the `area_code` of a region. Shape: (areas, 64).
    """
    tokens = patches.tokens
    centred = unit(unit(tokens) - unit(tokens).mean(axis=0))
    row, column = np.argwhere(patches.grid.kept).astype(np.float32).T
    apart = np.square(row[:, None] - row) + np.square(column[:, None] - column)
    # Row i is the area that grows from patch i.
    members = np.clip(2 * centred @ centred.T - 0.5, 0, 1) * np.exp(-apart / (2 * REACH**2))
    np.fill_diagonal(members, 1)
    elsewhere = np.where(apart > FAR, unit(members**2 @ centred) @ centred.T, -1).max(axis=1)
    distinctness = np.maximum(1 - elsewhere, 1e-3) * np.sqrt(members.sum(axis=1))
    seeds: list[int] = []
    while len(seeds) < count and distinctness.any():
        seeds.append(int(distinctness.argmax()))
        distinctness *= np.maximum(1 - 1.5 * members[seeds[-1]], 0)
    return _codes(members[seeds] ** 2 @ tokens[:, :DIMENSIONS])


def area_code(inside: Floats) -> Floats:
    """Return what to ask the index for the mean token inside a region. Shape: (1, 64).

    What surrounds the region plays no part, so that a place is found in any image.
    """
    return _codes(inside[None, :DIMENSIONS])


def _codes(sums: Floats) -> Floats:
    """Scale sums of tokens into area codes, padding a custom encoder's narrower ones."""
    return np.pad(LENGTH * unit(sums), ((0, 0), (0, DIMENSIONS - sums.shape[1])))
