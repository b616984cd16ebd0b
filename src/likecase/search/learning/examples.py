"""Labelled images or regions, as examples to learn from."""

from typing import Literal, NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers, contains, ranks_within, unit
from likecase.features.classifier import Parts
from likecase.features.lesion.outline_vector import split_vectors
from likecase.store.catalog import Catalog
from likecase.store.terms import Labels

ExampleKind = Literal["image", "region", "close_up"]
"""The last is a region that has been seen close up."""


class Examples(NamedTuple):
    """Labelled images or regions. The arrays have one row for each."""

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
    if kind != "image":
        outlines = catalog.descriptors.outlines()
        kept = contains(labels.images, outlines.images) & (outlines.seen | (kind == "region"))
        ids, images = outlines.ids[kept], outlines.images[kept]
    shuffled = np.random.default_rng(0).permutation(len(ids))
    classes = labels.of(images)
    shuffled = shuffled[np.argsort(ranks_within(classes[shuffled]), kind="stable")[: 8 * most]]
    images = images[shuffled]
    pool = Examples(ids[shuffled], images, classes[shuffled], catalog.patients.kin_groups(images))
    pool = pool.take(np.argsort(ranks_within(pool.patients), kind="stable"))
    return pool.take(np.argsort(ranks_within(pool.classes), kind="stable")[:most])


def vectors_of(catalog: Catalog, kind: ExampleKind, ids: Integers) -> Floats:
    """Read the stored vectors of examples."""
    held = catalog.descriptors
    sets = {"image": held.image_vectors, "region": held.region_vectors, "close_up": held.close_ups}
    return sets[kind].fetch(ids)


def sees_close_up(catalog: Catalog, labels: Labels) -> bool:
    """Tell whether close-ups can stand for the labelled lesions, since nearly all have one."""
    outlines = catalog.descriptors.outlines()
    labelled = contains(labels.images, outlines.images)
    seen, every = (
        len(np.unique(outlines.lesions[k])) for k in (labelled & outlines.seen, labelled)
    )
    return seen > 0.8 * every


def as_parts(kind: ExampleKind, vectors: Floats, image_vectors: Floats) -> Parts:
    """Split vectors into the parts that a `Classifier` compares separately.

    A region has three: its inside, its ring, and its whole image. Its close-up, with its size, is a
    fourth.
    Its close-up, with its size, is a fourth.
    """
    if kind == "image":
        return [image_vectors]
    if kind == "close_up":
        context, close = split_vectors(vectors)
        return [*as_parts("region", context, image_vectors), close]
    inside, ring, whole = np.split(vectors, 3, axis=1)
    return [inside, ring, np.hstack([unit(whole), image_vectors])]


def parts_of(catalog: Catalog, kind: ExampleKind, ids: Integers, images: Integers) -> Parts:
    """Read stored examples as `as_parts` gives them."""
    return as_parts(kind, vectors_of(catalog, kind, ids), catalog.image_vectors.fetch(images))
