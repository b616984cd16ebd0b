"""Fit a metric to an archive's labels, report what it gains, and keep it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from math import ceil
from operator import itemgetter
from typing import Any

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.errors import QueryError
from likecase.features.classifier import Classifier, KernelSettings, calibrated, softmax
from likecase.search.learning.examples import (
    ExampleKind,
    Examples,
    parts_of,
    sample,
    sees_close_up,
    vectors_of,
)
from likecase.search.learning.metric import VISUAL_WEIGHT, Block, Ensemble, LearnedMetric, one_hot
from likecase.search.learning.precision import mean_average_precision
from likecase.search.probe import SearchContext
from likecase.store.catalog import Catalog
from likecase.store.filters import Where

BLOCK = 3200
MOST_BLOCKS = 4
MOST_CLASSES = 1000
CHECKED_QUERIES = 1000
CHOICES = KernelSettings(2, 0.01), KernelSettings(2, 0.1), KernelSettings(5, 0.03)

_override: ContextVar[tuple[str, LearnedMetric] | None] = ContextVar("standing_in", default=None)


@dataclass(frozen=True)
class Gain:
    """Mean average precision, with each query's patient left out of the fit and of the hits."""

    examples: int
    before: float | None
    after: float | None
    """Both are None where no class has two patients."""


@dataclass(frozen=True)
class Learned:
    """What a metric was fitted to, and what it gains."""

    field: str
    images: int
    """That had a label."""
    classes: int
    gains: dict[str, Gain]
    """For `image` and, where labelled images have outlines, `region`."""
    stale: bool
    """Whether the labels have changed since."""

    def as_json(self) -> dict[str, Any]:
        """Return it as plain values."""
        return asdict(self)

    def __str__(self) -> str:
        lines = [f"{self.field}: {self.classes} classes on {self.images:,} images"]
        for kind, gain in self.gains.items():
            result = "cannot be checked, since no class has two patients"
            if gain.before is not None and gain.after is not None:
                result = f"mAP on other patients {gain.before:.1%} plain, {gain.after:.1%} learned"
            lines.append(f"{kind.removesuffix('s')}s: {result} ({gain.examples:,} examples)")
        return "\n".join(lines + ["the labels have changed since; learn again"] * self.stale)


def learn(context: SearchContext, field: str, where: Where | None) -> Learned:
    """Fit a metric to the labels of the images that pass a filter, save it, and report on it."""
    from likecase.search.methods.series.learning import series_gain

    catalog = context.catalog
    catalog.refuse_if_read_only()
    name = catalog.terms.known_field(field)
    _fit_and_save(catalog, name, catalog.filters.passing(where) if where else None)
    learned = saved_report(catalog, name)
    if gain := series_gain(context, name):
        learned.gains["series"] = gain
    return learned


def learn_again(catalog: Catalog) -> None:
    """Fit the metrics that were learned with an earlier encoder to the present one."""
    for name in catalog.metrics.fields():
        saved = catalog.metrics.get(name)
        if saved and saved[1] != catalog.descriptors.id:
            # One whose labels are gone by now goes on with the examples that it has.
            with suppress(QueryError):
                _fit_and_save(catalog, name, metric_for(catalog, name)[1].only)


def _fit_and_save(catalog: Catalog, name: str, only: Integers | None) -> None:
    with catalog.read():
        metric, encoder = _fit(catalog, name, only), catalog.descriptors.id
    catalog.metrics.save(name, metric.pack(), encoder)


def saved_report(catalog: Catalog, field: str) -> Learned:
    """Return how a saved metric did, and whether its labels have changed since."""
    with catalog.read():
        name, metric = metric_for(catalog, field)
        about = metric.report
        stale = metric.labels(catalog, name).fingerprint != about["labels"]
    gains = {kind: Gain(**gain) for kind, gain in about["gains"].items()}
    return Learned(name, about["images"], len(metric.keys), gains, stale)


def metric_for(catalog: Catalog, field: str) -> tuple[str, LearnedMetric]:
    """Return a field's name as stored, and its metric."""
    name = str(field).strip().lower()
    with suppress(QueryError):  # A metric may outlast its field.
        name = catalog.terms.known_field(field)
    if (held := _override.get()) and held[0] == name:
        return held

    def load() -> LearnedMetric:
        if (saved := catalog.metrics.get(name)) is None:
            raise QueryError(
                f"nothing has been learned for {field!r}; run `likecase learn` first",
                code="no_metric",
            )
        return LearnedMetric.unpack(catalog, *saved)

    return name, catalog.cached(("metric", name, catalog.metrics.version), load, until="metrics")


@contextmanager
def using_metric(catalog: Catalog, field: str, ids: Sequence[int] | Integers) -> Iterator[None]:
    """Have this thread's searches use a metric that knows the labels of these images alone."""
    with catalog.read():
        name = catalog.terms.known_field(field)
        token = _override.set((name, _fit(catalog, name, np.unique(ids))))
    try:
        yield
    finally:
        _override.reset(token)


def _fit(catalog: Catalog, name: str, only: Integers | None) -> LearnedMetric:
    labels = catalog.terms.labels(name)
    labels = labels if only is None else labels.among(only)
    present = np.unique(labels.classes)
    if not 2 <= len(present) <= MOST_CLASSES:
        raise QueryError(
            f"learning needs from 2 to {MOST_CLASSES:,} classes, but {name} has {len(present):,}"
        )
    models: dict[ExampleKind, Ensemble] = {}
    gains: dict[str, dict[str, Any]] = {}
    kinds: list[ExampleKind] = ["image", "region"]
    if sees_close_up(catalog, labels):
        kinds.insert(1, "close_up")
    for kind in kinds:
        examples = sample(catalog, kind, labels, most=BLOCK * MOST_BLOCKS)
        examples = examples._replace(classes=np.searchsorted(present, examples.classes))
        if len(np.unique(examples.classes)) < 2:
            continue
        # Beside close-ups, regions in context serve only where there is none.
        closer = models.get("close_up")
        choices = [closer.blocks[0].classifier.settings] if closer else CHOICES
        models[kind], gain = _fit_model(catalog, kind, examples, len(present), choices)
        gains.setdefault("image" if kind == "image" else "region", asdict(gain))
    report = {"images": len(labels.images), "labels": labels.fingerprint, "gains": gains}
    return LearnedMetric(
        labels.keys[present], models, None if only is None else labels.images, report
    )


def _fit_model(
    catalog: Catalog,
    kind: ExampleKind,
    examples: Examples,
    classes: int,
    choices: Sequence[KernelSettings] = CHOICES,
) -> tuple[Ensemble, Gain]:
    """Choose the settings on the first block, and fit the others with them."""
    count = ceil(len(examples.ids) / BLOCK)
    by_class = np.argsort(examples.classes, kind="stable")
    first, *others = (examples.take(by_class[start::count]) for start in range(count))

    def block(own: Examples, settings: KernelSettings) -> Block:
        parts = parts_of(catalog, kind, own.ids, own.images)
        return Block(
            own.ids, own.images, Classifier(parts, one_hot(own.classes, classes), settings)
        )

    def trial(own: Examples, settings: KernelSettings) -> tuple[float, float, Floats, Block]:
        fitted = block(own, settings)
        scores = fitted.classifier.held_out_scores(own.patients)
        gain, loss = calibrated(scores, own.classes)
        return loss, gain, scores, fitted

    if others and len(choices) > 1:  # Half a block costs an eighth, and is still over 800.
        half = first.take(np.arange(0, len(first.ids), 2))
        choices = [min(choices, key=lambda settings: trial(half, settings)[0])]
    _, gain, scores, best = min((trial(first, each) for each in choices), key=itemgetter(0))
    vectors = vectors_of(catalog, kind, first.ids)
    before, after = _map_before_and_after(vectors, softmax(scores, gain), first)
    blocks = [best, *(block(own, best.classifier.settings) for own in others)]
    # Without a check, the gain is not known, and the least would make every class as likely.
    return Ensemble(blocks, 8 if after is None else gain), Gain(len(examples.ids), before, after)


def _map_before_and_after(
    vectors: Floats, held_out: Floats, examples: Examples
) -> tuple[float | None, float | None]:
    """Return mAP among other patients, plain and learned. Both are None if it is undefined."""
    queries = np.random.default_rng(0).permutation(len(vectors))[:CHECKED_QUERIES]
    own = examples.patients[queries, None] == examples.patients
    relevant = (examples.classes[queries, None] == examples.classes) & ~own
    if not relevant.any():
        return None, None
    plain = np.where(own, np.inf, 1 - vectors[queries] @ vectors.T)
    learned = VISUAL_WEIGHT * plain - held_out[queries][:, examples.classes]

    return mean_average_precision(plain, relevant), mean_average_precision(learned, relevant)
