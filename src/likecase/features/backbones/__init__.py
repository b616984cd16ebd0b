"""The networks that turn a picture into tokens."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from likecase.arrays import Bytes, Floats
from likecase.features.grid import Grid


class Tokens(NamedTuple):
    grid: Grid
    values: Floats
    """One for each kept patch. Shape: (patches, width)."""


class Backbone(Protocol):
    def tokens(self, pictures: Sequence[Bytes]) -> list[Tokens]:
        """Encode displayed pictures. Several threads may call this at once."""
