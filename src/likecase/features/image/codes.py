"""Patch tokens, packed at three values a byte."""

import struct
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Bytes, Floats, scratch
from likecase.features.image.grid import Grid

LEVELS = 6
PER_BYTE = 3
STEP = 0.73
"""In standard deviations: the even step with the least error on a normal distribution."""
PLACES = LEVELS ** np.arange(PER_BYTE, dtype=np.uint8)
VALUES = (STEP * (np.arange(256) // PLACES[:, None] % LEVELS - (LEVELS - 1) / 2)).astype(np.float32)
"""What each byte stands for. Shape: (3, 256)."""
HEADER = struct.Struct("<4f2B")


@dataclass(frozen=True, eq=False)
class Patches:
    """An image's tokens, one for each kept patch of its grid, row by row."""

    grid: Grid
    scales: NDArray[np.float16]
    codes: Bytes
    """Shape: (patches, dimensions / 3)."""

    @classmethod
    def of(cls, grid: Grid, tokens: Floats) -> "Patches":
        scales = np.maximum(np.sqrt(np.square(tokens).mean(axis=1)), 1e-3).astype(np.float16)
        levels = np.clip(tokens / scales[:, None] / STEP + LEVELS / 2, 0, LEVELS - 1)
        return cls(
            grid, scales, levels.astype(np.uint8).reshape(len(tokens), -1, PER_BYTE) @ PLACES
        )

    @classmethod
    def unpack(cls, packed: bytes) -> "Patches":
        left, top, right, bottom, rows, columns = HEADER.unpack_from(packed)
        kept = np.frombuffer(packed, bool, rows * columns, HEADER.size).reshape(rows, columns)
        start, count = HEADER.size + kept.size, np.count_nonzero(kept)
        scales = np.frombuffer(packed, "<f2", count, start)
        codes = np.frombuffer(packed, np.uint8, -1, start + scales.nbytes).reshape(count, -1)
        return cls(Grid((left, top, right, bottom), kept), scales, codes)

    def pack(self) -> bytes:
        arrays = self.grid.kept, self.scales.astype("<f2"), self.codes
        header = HEADER.pack(*self.grid.window, *self.grid.kept.shape)
        return header + b"".join(array.tobytes() for array in arrays)

    @cached_property
    def tokens(self) -> Floats:
        """Shape: (patches, dimensions)."""
        return np.asarray(decode(self.codes) * self.scales[:, None].astype(np.float32))


def decode(codes: Bytes, *, passing: bool = False) -> Floats:
    """Return tokens without their scale, so all about as long. (m, n) becomes (m, 3 n).

    A `passing` result is overwritten by the thread's next such one.
    """
    planes = scratch("planes", PER_BYTE, *codes.shape)
    for plane, values in zip(planes, VALUES, strict=True):
        cv2.LUT(codes, values, plane)
    shape = *codes.shape, PER_BYTE
    tokens = scratch("tokens", *shape) if passing else np.empty(shape, np.float32)
    cv2.merge(list(planes), tokens)
    return tokens.reshape(len(codes), -1)
