"""A learned metric: classifiers whose examples are the archive's own vectors."""

import json
from dataclasses import astuple, dataclass, field
from io import BytesIO
from typing import Any

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, contains
from likecase.features.classifier import Classifier, KernelSettings, Parts, softmax
from likecase.features.image.encoder import DEFAULT
from likecase.features.lesion.novelty import reach
from likecase.search.learning.examples import ExampleKind, parts_of
from likecase.store.catalog import Catalog
from likecase.store.terms import Labels

VISUAL_WEIGHT = 0.02
"""Enough to order the images of one class by their looks, and too little to mix classes."""
DOMAIN_TRIALS, DOMAIN_MARGIN = 300, 1.4
FARTHEST = 0.35
"""With the default encoder: beyond this, images of different parts of the body are as near."""


@dataclass(frozen=True, eq=False)
class Block:
    """One classifier of several. Their cost is cubic, so a large archive gets more, not larger."""

    ids: Integers
    images: Integers
    classifier: Classifier


@dataclass(eq=False)
class Ensemble:
    """The classifiers for one kind of example, whose scores are averaged."""

    blocks: list[Block]
    gain: float
    remembered: dict[tuple[int, int], Floats] = field(default_factory=dict)
    """Probabilities by (image, region), for stored ones."""

    def probabilities(self, items: Parts, *, without: Integers | None = None) -> Floats:
        """Return probabilities in which the images `without` have no say: (items, classes)."""
        scores = [
            block.classifier.scores(
                items, without=None if without is None else contains(without, block.images)
            )
            for block in self.blocks
        ]
        return softmax(np.mean(scores, axis=0), self.gain)


class Domain:
    """The images that a metric learned from. It knows nothing of those that are unlike them all."""

    def __init__(self, catalog: Catalog, images: Integers) -> None:
        self._images, self._vectors = images, catalog.image_vectors.fetch(images)
        patients = catalog.patients.kin_groups(images)
        tried = np.random.default_rng(0).permutation(len(images))[:DOMAIN_TRIALS]
        others = patients[tried, None] != patients
        alike = (self._vectors[tried] @ self._vectors.T).max(axis=1, where=others, initial=-np.inf)
        most = FARTHEST if catalog.descriptors.name == DEFAULT else np.inf
        self._reach = reach(1 - alike[others.any(axis=1)], margin=DOMAIN_MARGIN, most=most)

    def holds(self, vectors: Floats, *, without: Integers) -> Booleans:
        """Tell which whole images are like one that was learned from, `without` aside."""
        kept = ~contains(without, self._images)
        alike = (vectors @ self._vectors.T).max(axis=1, where=kept, initial=-1)
        return np.asarray(1 - alike <= self._reach)


@dataclass(eq=False)
class LearnedMetric:
    """What `learn` has fitted to one field."""

    keys: Integers
    """Of its classes, as in `Labels`."""
    models: dict[ExampleKind, Ensemble]
    only: Integers | None
    """The images whose labels it may use, if it was not given them all."""
    report: dict[str, Any]

    _domain: "Domain | None" = None

    def domain(self, catalog: Catalog) -> "Domain":
        if self._domain is None:
            blocks = self.models.get("image", next(iter(self.models.values()))).blocks
            self._domain = Domain(catalog, np.unique(np.concatenate([b.images for b in blocks])))
        return self._domain

    def labels(self, catalog: Catalog, name: str) -> Labels:
        labels = catalog.terms.labels(name)
        if (only := self.only) is None:
            return labels
        return catalog.cached((name, self), lambda: labels.among(only))

    def pack(self) -> bytes:
        """Return it as bytes: only ids, hashes and weights, so a removed image leaves nothing."""
        arrays: dict[str, Any] = {"keys": self.keys} | (
            {} if self.only is None else {"only": self.only}
        )
        shapes = {}
        for kind, model in self.models.items():
            shapes[kind] = (
                len(model.blocks),
                model.gain,
                astuple(model.blocks[0].classifier.settings),
            )
            for number, block in enumerate(model.blocks):
                classes = block.classifier.targets.argmax(axis=1)
                arrays[f"{kind}{number}"] = np.stack([block.ids, block.images, classes])
                arrays[f"{kind}{number}-weights"] = block.classifier.weights
        buffer = BytesIO()
        np.savez(buffer, about=json.dumps([shapes, self.report]), **arrays)
        return buffer.getvalue()

    @classmethod
    def unpack(cls, catalog: Catalog, packed: bytes, encoder: int) -> "LearnedMetric":
        """Read a metric. A classifier whose examples are gone or re-encoded is fitted again."""
        arrays = dict(np.load(BytesIO(packed)))
        shapes, report = json.loads(str(arrays["about"]))
        models = {}
        for kind, (count, gain, settings) in shapes.items():
            blocks = []
            for number in range(count):
                examples, weights = arrays[f"{kind}{number}"], arrays[f"{kind}{number}-weights"]
                left = contains(catalog.descriptors.having(kind, examples[0]), examples[0])
                ids, images, classes = examples[:, left]
                if left.any():
                    parts = parts_of(catalog, kind, ids, images)
                    targets = one_hot(classes, len(arrays["keys"]))
                    known = weights if left.all() and encoder == catalog.descriptors.id else None
                    classifier = Classifier(parts, targets, KernelSettings(*settings), known)
                    blocks.append(Block(ids, images, classifier))
            if blocks:
                models[kind] = Ensemble(blocks, gain)
        return cls(arrays["keys"], models, arrays.get("only"), report)


def one_hot(classes: Integers, count: int) -> Floats:
    return np.asarray(classes[:, None] == np.arange(count), np.float32)
