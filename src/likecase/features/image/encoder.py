"""An archive's encoder: a backbone, and the projection that is fixed with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files

import numpy as np

from likecase.arrays import Bytes, Floats, unit
from likecase.errors import EncoderError, QueryError
from likecase.features.backbones import Backbone, Device, Tokens
from likecase.features.image.projection import Projection
from likecase.records import Encoding


@dataclass(frozen=True)
class Preset:
    """An encoder that comes with likecase."""

    name: str
    """Names weights, preprocessing and projection together. If any changes, so must the name."""
    taps: tuple[int, ...]
    patches: int
    finer_patches: int


PRESETS = {"default": Preset("dinov2-small-1", taps=(4, 6), patches=144, finer_patches=400)}
DEFAULT = PRESETS["default"].name
EXTERNAL = "external"
"""Stands for whatever made the vectors given to `add_vectors`."""


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns displayed pictures into whole-image vectors and patch codes."""

    backbone: Backbone
    projection: Projection | None
    """None for a backbone without patch tokens."""
    on_device: Callable[[Device], "Encoder"]
    """Loads the same encoder for a device. It can be pickled."""
    finer: Backbone | None = None
    """The same network on a finer grid, if it can take one."""

    def details(self, picture: Bytes) -> bytes | None:
        """Return a picture's finer patch tokens, packed."""
        return self.details_of([picture])[0]

    def details_of(self, pictures: Sequence[Bytes]) -> list[bytes | None]:
        if not (self.finer and pictures):
            return [None] * len(pictures)
        return [self._encoding(tokens).codes for tokens in self.finer.tokens(pictures)]

    def encode(self, pictures: Sequence[Bytes]) -> list[Encoding]:
        return [self._encoding(tokens) for tokens in self.backbone.tokens(pictures)]

    def _encoding(self, tokens: Tokens) -> Encoding:
        """Pool one picture's tokens. A model's own embedding, if it has one, is the vector."""
        pooled = None
        if self.projection is not None and tokens.values is not None:
            pooled = self.projection.encode(tokens.grid, tokens.values)
        if tokens.embedding is not None:
            vector = unit(tokens.embedding).astype(np.float16)
            return Encoding(vector, pooled.codes if pooled else None)
        assert pooled is not None
        return pooled


def preset_named(name: str) -> Preset | None:
    """Take the short name that users give, or the full one that catalogs record."""
    return next((preset for key, preset in PRESETS.items() if name in (key, preset.name)), None)


@cache
def load_encoder(name: str, device: Device = "cpu") -> Encoder:
    """Load a preset by its name, once for each process and device."""
    if name == EXTERNAL:
        raise EncoderError(
            "this archive holds vectors that were made elsewhere, and cannot encode images; "
            "search it with a vector or an image id"
        )
    if (preset := preset_named(name)) is None:
        raise EncoderError(f"this archive was made with the encoder {name}, which is not known")
    from likecase.features.backbones.dinov2 import Dinov2

    packed = files("likecase.features.image").joinpath(f"{preset.name}.npz").read_bytes()
    backbone = Dinov2(taps=preset.taps, patches=preset.patches, device=device)
    finer = backbone.with_patches(preset.finer_patches)
    return Encoder(backbone, Projection.unpack(packed), partial(load_encoder, name), finer)


def as_unit(matrix: Floats, *, first: int = 0) -> Floats:
    """Return vectors from elsewhere at length 1, in float32, or say which has no direction."""
    peaks = np.abs(matrix).max(axis=1, keepdims=True)
    if not (sound := (peaks > 0) & (peaks < np.inf)).all():
        raise QueryError(f"vector {first + sound.argmin()} is zero, or holds NaN or infinity")
    return unit((matrix / peaks).astype("<f4", copy=False))
