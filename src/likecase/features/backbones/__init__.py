"""The networks that turn a picture into tokens."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

from likecase.arrays import Bytes, Floats
from likecase.features.image.grid import Grid

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

Device = Literal["cpu", "cuda"]
Outputs = list[Floats]
"""What a network gives for one input, without a batch axis."""
Network = Callable[[Floats], list[Outputs]]
"""From a batch to the outputs for each of its inputs."""


class Tokens(NamedTuple):
    """What a backbone gives for one picture."""

    grid: Grid
    values: Floats | None
    """One for each kept patch, where the network has them. Shape: (patches, width)."""
    embedding: Floats | None = None
    """The network's own vector for the whole picture, where it has one."""


class Backbone(Protocol):
    def tokens(self, pictures: Sequence[Bytes]) -> list[Tokens]:
        """Encode displayed pictures as one batch. Several threads may call this at once."""
