"""Find a subtle lesion in the finer patches that radiographs and photographs are given."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from likecase.arrays import Booleans, Bytes, Floats, Integers, unit
from likecase.features.image.codes import Patches, decode
from likecase.features.image.encoder import Encoder
from likecase.features.lesion.pooling import describe_region
from likecase.features.lesion.teaching import discriminant
from likecase.geometry import position_affine
from likecase.records import Image

SECTIONS = {"CT", "MR", "PT", "NM"}
SMALLEST_SIDE, SLICE_SIDE = 320, 512
NARROWEST, WIDEST = 0.4, 2.5
"""In ordinary patches. A narrower lesion is a spot, and those see a wider one well."""
CANDIDATES = 4
NEIGHBOURS, RARITY_WEIGHT, USUAL_DENSITY = 3, 0.6, 0.5
TAUGHT_GAIN = 0.3
USUAL_TOKENS, MOST_AN_IMAGE = 8000, 64
BLUR = cv2.getGaussianKernel(3, 0.6).astype(np.float32)


class Detail(NamedTuple):
    """The place in one image's finer patches that is most like the query."""

    distance: float
    centre: Floats
    """(x, y), as fractions of the upright image."""
    heat: Floats
    """From 0 to 1, on the image's grid."""
    token: Floats


def stands_alone(image: Image, *, frames: int) -> bool:
    """Tell a radiograph, mammogram or photograph from one slice of many, which gets less.

    A picture that says nothing of itself is taken for a slice if it is small, or square and no
    larger than a CT's.
    """
    rows, columns = image.pixels.shape[:2]
    modality = image.fields.get("modality")
    if frames > 1 or position_affine(image.affine) is not None or modality in SECTIONS:
        return False
    could_be_slice = not modality and rows == columns <= SLICE_SIDE
    return max(rows, columns) >= SMALLEST_SIDE and not could_be_slice


def detail_vector(
    details: Patches, mask: Booleans, mirror: tuple[Encoder, Bytes] | None = None
) -> Floats:
    """Return the mean of the finer tokens under an upright mask. Shape: (n,).

    With an encoder and the picture, its mirror image has an equal say: a lesion is the same there,
    and the anatomy around it is not.
    """
    inside = np.split(describe_region(details, mask), 3)[0]
    if mirror and (codes := mirror[0].details(np.ascontiguousarray(mirror[1][:, ::-1]))):
        inside = inside + np.split(describe_region(Patches.unpack(codes), mask[:, ::-1]), 3)[0]
    return unit(inside)


def sample_of(details: Patches) -> Bytes:
    """Return the codes of some patches, in an order that is random, but the same each time."""
    random = np.random.default_rng(details.codes[0])
    return random.permutation(details.codes)[:MOST_AN_IMAGE].copy()


class DetailLocator:
    """Finds places that are like the query and, unlike normal anatomy, rare in the archive."""

    def __init__(
        self, vector: Floats, usual: dict[int, Bytes], *, liked: Floats, unliked: Floats
    ) -> None:
        """Take `detail_vector`s, and in `usual` a `sample_of` each image like the query's."""
        codes = [sample[: -(-USUAL_TOKENS // len(usual))] for sample in usual.values()]
        self._usual = unit(decode(np.concatenate(codes)))
        self._owners = np.repeat(list(usual), list(map(len, codes)))
        self._vector, self._offset = vector, 0.0
        if len(liked) or len(unliked):
            direction, typical = discriminant(np.vstack([vector, liked]), unliked, self._usual)
            self._vector, self._offset = vector + TAUGHT_GAIN * direction, TAUGHT_GAIN * typical

    def locate(self, ids: Integers, images: Sequence[Patches]) -> list[Detail]:
        found = [self._candidates(image) for image in images]
        counts = [len(chosen) for _, chosen, _, _ in found]
        alike = np.concatenate([tokens for *_, tokens in found]) @ self._usual.T
        alike[np.repeat(ids, counts)[:, None] == self._owners] = -1
        nearest = min(NEIGHBOURS, alike.shape[1])
        density = np.partition(alike, -nearest)[:, -nearest:].mean(axis=1)
        details = []
        for image, (heat, chosen, blended, _), own in zip(
            images, found, np.split(density, np.cumsum(counts)), strict=False
        ):
            distances = 1 + self._offset - blended @ self._vector
            distances += RARITY_WEIGHT * (own - USUAL_DENSITY)
            row, column = chosen[best := distances.argmin()]
            heat = np.clip(heat / max(heat[row, column], 1e-3), 0, 0.95) ** 3
            heat[row, column] = 1
            corners = np.reshape(image.grid.window, (2, 2))
            within = (np.array([column, row]) + 0.5) / heat.shape[::-1]
            centre = corners[0] + within * (corners[1] - corners[0])
            details.append(Detail(max(float(distances[best]), 0), centre, heat, blended[best]))
        return details

    def _candidates(self, image: Patches) -> tuple[Floats, Integers, Floats, Floats]:
        """Return a map of likeness, its best cells, and their tokens: blended, and as they are.

        A token is blended with its neighbours, since a lesion seldom fills just one patch.
        """
        kept, tokens = image.grid.kept, decode(image.codes, passing=True)
        lengths = np.sqrt(np.einsum("ij,ij->i", tokens, tokens))
        heat, index = np.zeros(kept.shape, np.float32), np.full(np.add(kept.shape, 2), -1)
        heat[kept] = tokens @ self._vector / lengths
        index[1:-1, 1:-1][kept] = np.arange(len(tokens))
        heat = np.asarray(cv2.sepFilter2D(heat, -1, BLUR, BLUR), np.float32)
        chosen = np.argwhere(kept)[np.argsort(-heat[kept])[:CANDIDATES]]
        down, across = np.indices((3, 3)).reshape(2, -1)
        around = index[chosen[:, :1] + down, chosen[:, 1:] + across]
        weights = (BLUR @ BLUR.T).ravel() * (around >= 0) / lengths[around]
        blended = unit((weights[:, None] @ tokens[around])[:, 0])
        return heat, chosen, blended, tokens[around[:, 4]] / lengths[around[:, 4:5]]
