"""Clustered vectors, and the exact answers to check an index against."""

import os
import subprocess

import numpy as np

from likecase.arrays import unit
from likecase.store.filters import Selection

DIMENSIONS = 48
SIZE = 4000
INDEXED_FROM = 2000


def clustered(count, *, seed=0, world=0, dimensions=DIMENSIONS):
    """Return unit vectors, and the cluster of each. One `world` has one set of clusters."""
    centres = np.random.default_rng([world, 1]).standard_normal((40, dimensions))
    random = np.random.default_rng([seed, 2])
    clusters = random.integers(len(centres), size=count)
    scattered = centres[clusters] + 0.8 * random.standard_normal((count, dimensions))
    return unit(scattered).astype(np.float32), clusters


def add(archive, count, *, seed, **options):
    vectors, clusters = clustered(count, seed=seed, **options)
    fields = {
        "path": [f"/batch{seed}/{row}.png" for row in range(count)],
        "site": np.arange(count) % 10,
        "organ": clusters % 10,
        "patient": [f"{seed}-{row // 20}" for row in range(count)],
    }
    archive.add_vectors(vectors, fields)
    return vectors


def nearest(archive, vector, count=10, among=None):
    return archive.catalog.image_vectors.nearest(vector, count, among or Selection())


def recall(archive, queries, **options):
    """Return the share of the true ten that searches find."""
    ids = np.array(archive.ids(where=options.get("where")))
    scores = queries @ archive.catalog.image_vectors.fetch(ids).T
    found = [[hit.id for hit in archive.search(query, **options)] for query in queries]
    assert all(len(each) == 10 for each in found)
    truth = ids[np.argsort(-scores)[:, :10]]
    return np.mean([np.isin(true, each) for true, each in zip(truth, found, strict=True)])


def snapshot_of(archive):
    from likecase.store.index.snapshot import read_snapshot

    return read_snapshot(archive.path / "images.index")


def bytes_in(*paths):
    """Return all that files or folders hold. Closing a catalog here would drop SQLite's locks."""
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return subprocess.run(["cat", os.devnull, *files], stdout=subprocess.PIPE, check=True).stdout


def traces(archive, *secrets):
    """Return the names of the archive's files that hold any of these bytes."""
    held = {file.name: bytes_in(file) for file in archive.path.iterdir()}
    return [name for name, data in held.items() if any(secret in data for secret in secrets)]
