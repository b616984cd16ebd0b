"""Seeded vectors that cluster as an archive's do, with fields to filter them by."""

from dataclasses import dataclass

import numpy as np

from likecase.arrays import Floats, Integers, unit

DIMENSIONS = 384
LATENT = 96
PER_CLUSTER = 1000
PER_PATIENT = 20
BLOCK = 50_000


@dataclass(frozen=True)
class Collection:
    """Row n becomes image n + 1. Each image is a series of its own."""

    vectors: Floats
    fields: dict[str, Integers]
    """`site` keeps 10% and `room` 0.1%, at random; `organ` keeps 10% of the clusters."""

    def columns(self, rows: slice = slice(None), folder: str = "/scans") -> dict[str, list[object]]:
        paths = [f"{folder}/{row}.png" for row in range(len(self.vectors))[rows]]
        return {"path": paths} | {name: each[rows].tolist() for name, each in self.fields.items()}


def collection(size: int, *, like: int | None = None, seed: int = 0) -> Collection:
    """Patients scatter around clusters of uneven size, and images around their patient.

    With `like`, these are other patients from the clusters of a collection of that size.
    """
    world, random = np.random.default_rng(0), np.random.default_rng([seed, 1])
    mixing = world.standard_normal((LATENT, DIMENSIONS), np.float32)
    centres = world.standard_normal((max(10, (like or size) // PER_CLUSTER), LATENT), np.float32)
    weights = world.lognormal(0, 0.5, len(centres))
    patient = np.arange(size) // (1 if like else PER_PATIENT)
    cluster = random.choice(len(centres), patient[-1] + 1, p=weights / weights.sum())
    people = centres[cluster] + 0.5 * random.standard_normal((len(cluster), LATENT), np.float32)
    vectors = np.empty((size, DIMENSIONS), np.float32)
    for start in range(0, size, BLOCK):
        latent = people[patient[start : start + BLOCK]]
        signal = unit((latent + 0.6 * random.standard_normal(latent.shape, np.float32)) @ mixing)
        noise = 0.015 * random.standard_normal(signal.shape, np.float32)
        vectors[start : start + BLOCK] = unit(signal + noise)
    site, room = random.integers(10, size=size), random.integers(1000, size=size)
    fields = {"patient": patient, "site": site, "room": room, "organ": cluster[patient] % 10}
    return Collection(vectors, fields)
