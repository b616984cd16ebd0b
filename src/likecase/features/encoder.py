"""An archive's encoder: a backbone, and the projection that is fixed with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from likecase.arrays import Bytes, Floats, unit
from likecase.errors import EncoderError, QueryError
from likecase.features.backbones import Backbone
from likecase.features.projection import Projection
from likecase.records import Encoding

DEFAULT = "dinov2-small-1"
"""Names weights, preprocessing and projection together. If any changes, so must the name."""
EXTERNAL = "external"
"""Stands for whatever made the vectors given to `add_vectors`."""


@dataclass(frozen=True, eq=False)
class Encoder:
    backbone: Backbone
    projection: Projection

    def encode(self, pictures: Sequence[Bytes]) -> list[Encoding]:
        return [self.projection.encode(*tokens) for tokens in self.backbone.tokens(pictures)]


@cache
def load_encoder(name: str) -> Encoder:
    if name == EXTERNAL:
        raise EncoderError(
            "this archive holds vectors that were made elsewhere, and cannot encode images; "
            "search it with a vector or an image id"
        )
    if name != DEFAULT:
        raise EncoderError(f"this archive was made with the encoder {name}, which is not known")
    from likecase.features.backbones.dinov2 import Dinov2

    packed = files("likecase.features").joinpath(f"{name}.npz").read_bytes()
    return Encoder(Dinov2(taps=(4, 6), patches=144), Projection.unpack(packed))


def as_unit(matrix: Floats, *, first: int = 0) -> Floats:
    """Return vectors from elsewhere at length 1, in float32, or say which has no direction."""
    peaks = np.abs(matrix).max(axis=1, keepdims=True)
    if len(bad := np.flatnonzero(~np.isfinite(peaks) | (peaks == 0))):
        raise QueryError(f"vector {first + bad[0]} is zero, or holds NaN or infinity")
    return unit((matrix / peaks).astype("<f4", copy=False))
