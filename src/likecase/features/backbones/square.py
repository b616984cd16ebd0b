"""Make a backbone of any network that takes a square picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import cv2
import numpy as np

from likecase.arrays import Bytes, Floats
from likecase.errors import EncoderError
from likecase.features.backbones import IMAGENET_DEVIATION, IMAGENET_MEAN, Network, Outputs, Tokens
from likecase.features.display import resized
from likecase.features.image.grid import Grid, lay_grid

LARGEST_GRID = 16
"""Finer maps are averaged down to this, which keeps an image's patch codes under 23 kB."""


@dataclass(frozen=True)
class Preprocessing:
    """The size and the normalisation that a network expects of its input."""

    side: int = 224
    mean: Sequence[float] = IMAGENET_MEAN
    """Of each channel that the network takes, one or three, on a scale of 0 to 1."""
    deviation: Sequence[float] = IMAGENET_DEVIATION

    def apply(self, picture: Bytes) -> Floats:
        """Return a picture as the network's input. Shape: (channels, side, side).

        It is stretched and never cropped, since lesions lie at the edge too.
        """
        levels = np.atleast_3d(resized(picture, self.side, self.side)) / np.float32(255)
        if len(self.mean) == 1:
            levels = levels.mean(axis=2, keepdims=True)
        standard = (levels - np.array(self.mean)) / np.array(self.deviation)
        return np.ascontiguousarray(standard.transpose(2, 0, 1), np.float32)


@dataclass(frozen=True)
class SquareBackbone:
    preprocessing: Preprocessing
    network: Network

    def tokens(self, pictures: Sequence[Bytes]) -> list[Tokens]:
        grids, subjects = zip(
            *(lay_grid(p, patches=LARGEST_GRID**2) for p in pictures), strict=True
        )
        batch = np.stack([self.preprocessing.apply(subject) for subject in subjects])
        return list(map(self._tokens, grids, self.network(batch)))

    def _tokens(self, grid: Grid, outputs: Outputs) -> Tokens:
        if not all(np.isfinite(output).all() for output in outputs):
            raise EncoderError("the encoder returned NaN or infinity")
        features, embedding = sort_outputs(outputs)
        if features is None:
            return Tokens(grid, None, embedding)
        side = min(len(features), LARGEST_GRID)
        kept = _averaged(grid.kept.astype(np.float32), side) > 0
        if side < len(features):
            features = np.dstack([_averaged(each, side) for each in features.transpose(2, 0, 1)])
        return Tokens(Grid(grid.window, kept), features[kept], embedding)


def sort_outputs(outputs: Outputs) -> tuple[Floats | None, Floats | None]:
    """Return the first feature map, as (side, side, width), and the first embedding.

    An output is an embedding, (width,); a map with its channels first or last; or a row of
    tokens, (tokens, width), where any class and register tokens come before the patches.
    """
    maps, embeddings, class_tokens = [], [], []
    for output in outputs:
        if output.size == max(output.shape, default=0):
            embeddings.append(output.ravel())
        elif output.ndim == 2:
            side = isqrt(len(output))
            if side > 1:
                maps.append(output[-(side**2) :].reshape(side, side, -1))
            if side == 1 or len(output) > side**2:
                class_tokens.append(output[0])
        elif output.ndim == 3 and output.shape[1] == output.shape[2]:
            maps.append(output.transpose(1, 2, 0))
        elif output.ndim == 3 and output.shape[0] == output.shape[1]:
            maps.append(output)
    embeddings += class_tokens
    if not maps and not embeddings:
        shapes = ", ".join(str(output.shape) for output in outputs) or "nothing"
        raise EncoderError(f"an encoder must give an embedding, tokens or a map, but gave {shapes}")
    return next(iter(maps), None), next(iter(embeddings), None)


def _averaged(plane: Floats, side: int) -> Floats:
    return np.asarray(cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA))
