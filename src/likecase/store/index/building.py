"""Write a snapshot: from nothing, or by folding changes into the one before."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from likecase.arrays import Floats, Integers
from likecase.store.index.array_file import write_arrays
from likecase.store.index.ivf import SAMPLED_PER_LIST, Ivf
from likecase.store.index.probing import chords
from likecase.store.index.snapshot import Snapshot, Training
from likecase.store.index.table import BLOCK, VectorTable
from likecase.store.index.tuning import QUERIES, tune

STRAY_SHARE = 0.01
RESIZED = 4
"""Train again once the collection has grown or shrunk by this factor,"""
DRIFTED = 0.05
"""or once this share of it lies far from every centroid."""


def build(table: VectorTable, path: Path) -> None:
    """Train, tune and write an index of a whole table."""
    ids = table.ids()
    shuffled = np.random.default_rng(0).permutation(ids)
    sample = shuffled[QUERIES:][: SAMPLED_PER_LIST * round(2 * len(ids) ** 0.5)]
    ivf = Ivf.trained(table.fetch(sample))
    for block in table.blocks(ids):
        ivf.add(*block)
    radius = np.quantile(_to_centroids(table, ivf.centroids, shuffled[:QUERIES]), 1 - STRAY_SHARE)
    training = Training(len(ids), float(radius), 0, tune(table, ivf, shuffled[:QUERIES]))
    _write(table, path, ivf, training, None)


def fold(table: VectorTable, old: Snapshot, added: Integers, removed: Integers) -> bool:
    """Update an index with added and removed ids. Return False if it must be trained again."""
    size = len(old.ids) + len(added) - len(removed)
    training = old.training._replace(strays=old.training.strays + _strays(table, old, added))
    if not 1 / RESIZED < size / training.size < RESIZED or training.strays > DRIFTED * size:
        return False
    old.file.verify()  # Or damage would be copied, and given a new checksum.
    ivf = Ivf.of(old)
    for block in table.blocks(added):
        ivf.add(*block)
    if len(removed):
        ivf.remove(removed)
    _write(table, old.file.path, ivf, training, old)
    return True


def _strays(table: VectorTable, old: Snapshot, added: Integers) -> float:
    if not len(added):
        return 0
    distances = _to_centroids(table, old.centroids, added[:: 1 + len(added) // QUERIES])
    # The radius is itself an estimate, so allow for thrice the share that should lie outside.
    return max(0, float(np.mean(distances > old.training.radius)) - 3 * STRAY_SHARE) * len(added)


def _to_centroids(table: VectorTable, centroids: Floats, ids: Integers) -> Floats:
    return chords((table.fetch(ids) @ centroids.T).max(axis=1))


def _write(
    table: VectorTable, path: Path, ivf: Ivf, training: Training, old: Snapshot | None
) -> None:
    version, ids, sizes, centroids = table.version(), ivf.members(), ivf.sizes(), ivf.centroids
    lists = np.repeat(np.arange(len(sizes)), sizes)
    rows, former = np.full((2, version.last + 1), -1, np.int32)
    rows[ids] = np.arange(len(ids))
    if old is not None:
        former[: len(old.rows)] = old.rows[: len(former)]
    steps = np.empty(len(ids), np.float32)

    def residuals() -> Iterator[NDArray[np.int8]]:
        for start in range(0, len(ids), BLOCK):
            part = slice(start, start + BLOCK)
            before = former[ids[part]]
            if old is None:
                block = np.empty((len(before), centroids.shape[1]), np.int8)
            else:
                block, steps[part] = old.residuals.take(before, axis=0), old.steps[before]
            if (new := before < 0).any():
                exact = table.fetch(ids[part][new]) - centroids[lists[part][new]]
                block[new], steps[part][new] = _quantised(exact)
            yield block

    arrays = {
        "centroids": [centroids],
        "starts": [np.r_[0, sizes.cumsum()].astype(np.int32)],
        "ids": [ids],
        "rows": [rows],
        "residuals": residuals(),
        "steps": [steps],
        "ivf": [ivf.serialised()],
    }
    write_arrays(path, [version, training], arrays)


def _quantised(residuals: Floats) -> tuple[Floats, Floats]:
    steps = np.maximum(np.abs(residuals).max(axis=1), 1e-12) / 127
    return np.rint(residuals / steps[:, np.newaxis]), steps
