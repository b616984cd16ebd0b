"""The stored form of places: the spots and areas of an image that `locate` searches."""

import struct
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

SPOT = np.dtype([("centre", "<u2", 2), ("size", "<f2", 2), ("code", "i1", 44)])
"""A small place, found in the pixels. See `features/lesion/spots.py`."""
AREA = np.dtype([("code", "i1", 64)])
"""A large one, found in the patch codes. See `features/lesion/areas.py`."""
COUNT = struct.Struct("<H")

PlaceKind = Literal["spots", "areas"]


class Places(NamedTuple):
    """One image's spots and areas. Two of a kind are alike if their codes are near (Euclidean)."""

    spots: NDArray[np.void]
    areas: NDArray[np.void]

    @classmethod
    def unpack(cls, packed: bytes) -> "Places":
        spots = np.frombuffer(packed, SPOT, COUNT.unpack_from(packed)[0], COUNT.size)
        return cls(spots, np.frombuffer(packed, AREA, -1, COUNT.size + spots.nbytes))

    def pack(self) -> bytes:
        return COUNT.pack(len(self.spots)) + self.spots.tobytes() + self.areas.tobytes()
