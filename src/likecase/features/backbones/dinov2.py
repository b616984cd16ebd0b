"""The default backbone: the first blocks of DINOv2-small, in int8, on the subject's patches."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import BadZipFile

import cv2
import numpy as np
from platformdirs import user_cache_path

from likecase.arrays import Bytes, Floats
from likecase.features.backbones import IMAGENET_DEVIATION, IMAGENET_MEAN, Device, Tokens, runtime
from likecase.features.backbones.weights import read_weights
from likecase.features.display import resized
from likecase.features.image.grid import Grid, lay_grid

PATCH = 14
MEAN, DEVIATION = np.array(IMAGENET_MEAN), np.array(IMAGENET_DEVIATION)
LEVELS = 63
"""Seven bits, so that sums of two products cannot saturate on x86 without VNNI."""
GRAPH_VERSION = 1

Feed = dict[str, Floats]
"""The graph's inputs for one picture."""


class Dinov2:
    """The default backbone, on ONNX Runtime or, for a GPU, on PyTorch."""

    def __init__(
        self, *, taps: Sequence[int], patches: int, quantised: bool = True, device: Device = "cpu"
    ) -> None:
        """Load the network.

        `taps` are the blocks whose tokens are joined, and `patches` the size of the grid.
        """
        self._patches = patches
        parts = _cached(taps, levels=LEVELS if quantised else None)
        if device == "cpu":
            self._network = partial(_one_by_one, runtime.open_session(parts["graph"].tobytes()))
        else:
            from likecase.features.backbones.dinov2_torch import Blocks

            self._network = partial(as_a_batch, Blocks(read_weights(), taps, device))
        self._colour_kernel: Floats = parts["kernel"].reshape(3 * PATCH**2, -1)
        self._grey_kernel: Floats = parts["kernel"].sum(axis=1)
        self._positions: Floats = parts["offsets"]
        self._offsets = lru_cache(self._resampled_positions)

    def tokens(self, pictures: Sequence[Bytes]) -> list[Tokens]:
        grids, feeds = zip(*map(self._feed, pictures), strict=True)
        return list(map(Tokens, grids, self._network(feeds)))

    def with_patches(self, patches: int) -> "Dinov2":
        """Return the same network on another grid."""
        other = copy(self)
        other._patches = patches
        return other

    def _feed(self, picture: Bytes) -> tuple[Grid, Feed]:
        grid, subject = lay_grid(picture, patches=self._patches)
        rows, columns = grid.kept.shape
        tiles = resized(subject, rows * PATCH, columns * PATCH).reshape(
            rows, PATCH, columns, PATCH, -1
        )
        kept = tiles.swapaxes(1, 2)[grid.kept]
        feed: Feed = {
            "patches": kept.reshape(1, len(kept), -1).astype(np.float32),
            "kernel": self._grey_kernel if picture.ndim == 2 else self._colour_kernel,
            "offsets": self._offsets(rows, columns)[grid.kept][np.newaxis],
        }
        return grid, feed

    def _resampled_positions(self, rows: int, columns: int) -> Floats:
        planes = np.array_split(self._positions, 3, axis=2)  # OpenCV takes 128 channels at most.
        size = columns, rows
        return np.dstack([cv2.resize(each, size, interpolation=cv2.INTER_CUBIC) for each in planes])


def _one_by_one(session: Any, feeds: Sequence[Feed]) -> list[Floats]:
    return [session.run(None, feed)[0][0] for feed in feeds]


def as_a_batch(
    blocks: Callable[[list[Floats]], list[Floats]], feeds: Sequence[Feed]
) -> list[Floats]:
    """Embed each picture's patches, and run the transformer's blocks on them all at once."""
    return blocks([feed["patches"][0] @ feed["kernel"] + feed["offsets"][0] for feed in feeds])


def _cached(taps: Sequence[int], *, levels: int | None) -> dict[str, Any]:
    folder = Path(os.environ.get("LIKECASE_CACHE") or user_cache_path("likecase"))
    path = folder / f"dinov2-{GRAPH_VERSION}-{'-'.join(map(str, taps))}-{levels}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(path) as stored:
        return dict(stored)
    parts = _convert(taps, levels=levels)
    with suppress(OSError):  # With a read-only home, convert each time.
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            np.savez(Path(scratch, path.name), **parts)
            os.replace(Path(scratch, path.name), path)
    return parts


def _convert(taps: Sequence[int], *, levels: int | None) -> dict[str, Any]:
    """Return the graph, and a patch embedding that takes grey levels as they are."""
    from likecase.features.backbones.dinov2_graph import build_graph

    weights = read_weights()
    kernel = weights["embeddings.patch_embeddings.projection.weight"]
    kernel = kernel.transpose(2, 3, 1, 0).reshape(PATCH**2, 3, -1) / DEVIATION[:, None]
    bias = weights["embeddings.patch_embeddings.projection.bias"] - MEAN @ kernel.sum(axis=0)
    positions = weights["embeddings.position_embeddings"][0, 1:]
    side = round(len(positions) ** 0.5)
    return {
        "graph": np.frombuffer(build_graph(weights, taps=taps, levels=levels), np.uint8),
        "kernel": np.ascontiguousarray(kernel / 255, np.float32),
        "offsets": (positions + bias).reshape(side, side, -1).astype(np.float32),
    }
