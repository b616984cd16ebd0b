"""From a backbone's tokens to the patch codes and the whole-image vector."""

from dataclasses import dataclass
from io import BytesIO

import numpy as np

from likecase.arrays import Floats, unit
from likecase.features.image.codes import Patches
from likecase.features.image.grid import Grid
from likecase.records import Encoding

TOKEN_DIMENSIONS = 252
MEAN_DIMENSIONS, SPREAD_DIMENSIONS, LAYOUT_DIMENSIONS = 192, 72, 24
WAVES = np.array([(1, 0), (0, 1), (2, 0), (0, 2), (1, 1)])
"""The lowest cosine waves over the grid, as half periods down and across."""
MINOR_WEIGHT = 0.7
VECTOR_DIMENSIONS = MEAN_DIMENSIONS + SPREAD_DIMENSIONS + len(WAVES) * LAYOUT_DIMENSIONS


@dataclass(frozen=True, eq=False)
class Projection:
    """Centres and partly whitens tokens. It is fixed with the encoder, never fitted to scans."""

    centre: Floats
    axes: Floats
    """Shape: (backbone's width, dimensions), the strongest first."""
    usual_spread: Floats

    @classmethod
    def unpack(cls, packed: bytes) -> "Projection":
        with np.load(BytesIO(packed)) as arrays:
            return cls(**{name: arrays[name].astype(np.float32) for name in arrays})

    def pack(self) -> bytes:
        """Serialise it: in half precision, unless the values are too large or small for that."""
        peaks = [np.abs(array).max() for array in (self.centre, self.axes)]
        kind = np.float16 if min(peaks) > 1e-3 and max(peaks) < 1e3 else np.float32
        buffer = BytesIO()
        np.savez(buffer, **{name: array.astype(kind) for name, array in vars(self).items()})
        return buffer.getvalue()

    def encode(self, grid: Grid, backbone_tokens: Floats) -> Encoding:
        """Return a picture's vector and its packed patch codes.

        The vector says what is in the image, how varied it is, and roughly where it lies.
        """
        tokens = (backbone_tokens - self.centre) @ self.axes
        mean = tokens.mean(axis=0)
        spread = log_spread(tokens) - self.usual_spread
        places = (np.argwhere(grid.kept) + 0.5) / grid.kept.shape
        waves = np.cos(np.pi * WAVES[:, None] * places).prod(axis=2)
        layout = waves @ (tokens - mean)[:, :LAYOUT_DIMENSIONS]
        parts = [
            unit(mean[:MEAN_DIMENSIONS]),
            MINOR_WEIGHT * unit(spread - spread.mean()),
            MINOR_WEIGHT * unit(layout.ravel()),
        ]
        vector = unit(np.concatenate(parts)).astype(np.float16)
        return Encoding(vector, Patches.of(grid, tokens).pack())


def log_spread(tokens: Floats) -> Floats:
    """Return the log standard deviation of the tokens' first dimensions."""
    return np.asarray(np.log(tokens[:, :SPREAD_DIMENSIONS].std(axis=0) + 1e-3))
