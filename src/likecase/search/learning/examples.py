"""Labelled images or regions, as examples to learn from."""

from typing import Literal, NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers, contains, ranks_within, unit
from likecase.features.classifier import Parts
from likecase.store.catalog import Catalog
from likecase.store.terms import Labels

ExampleKind = Literal["image", "region"]
KINDS: tuple[ExampleKind, ...] = ("image", "region")


class Examples(NamedTuple):
    ids: Integers
    """Of images or of regions."""
    images: Integers
    classes: Integers
    patients: Integers

    def take(self, indexes: Integers) -> "Examples":
        return Examples(*(column[indexes] for column in self))


def sample(catalog: Catalog, kind: ExampleKind, labels: Labels, *, most: int) -> Examples:
    """Return up to `most` examples, spread over as many classes and patients as can be.

    A region takes the label of its image.
    """
    ids = images = labels.images
    if kind == "region":
        ids, images = catalog.descriptors.outlines()[:2]
        labelled = contains(labels.images, images)
        ids, images = ids[labelled], images[labelled]
    shuffled = np.random.default_rng(0).permutation(len(ids))
    classes = labels.of(images)
    shuffled = shuffled[np.argsort(ranks_within(classes[shuffled]), kind="stable")[: 8 * most]]
    images = images[shuffled]
    pool = Examples(ids[shuffled], images, classes[shuffled], catalog.patients.kin_groups(images))
    pool = pool.take(np.argsort(ranks_within(pool.patients), kind="stable"))
    return pool.take(np.argsort(ranks_within(pool.classes), kind="stable")[:most])


def vectors_of(catalog: Catalog, kind: ExampleKind, ids: Integers) -> Floats:
    return (catalog.image_vectors if kind == "image" else catalog.region_vectors).fetch(ids)


def as_parts(kind: ExampleKind, vectors: Floats, image_vectors: Floats) -> Parts:
    """A region is seen in three ways: by its inside, by its ring, and by its whole image."""
    if kind == "image":
        return [image_vectors]
    inside, ring, whole = np.split(vectors, 3, axis=1)
    return [inside, ring, np.hstack([unit(whole), image_vectors])]


def parts_of(catalog: Catalog, kind: ExampleKind, ids: Integers, images: Integers) -> Parts:
    return as_parts(kind, vectors_of(catalog, kind, ids), catalog.image_vectors.fetch(images))
