"""Learn a field's classes from whole series: from their appearance and their structures.

The model is derived from the labels when it is first needed, so nothing of a patient is kept in it.
It speaks only of series that are like those it learned from.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Floats, Integers, contains, intersect, ranks_within, unit
from likecase.features.classifier import Classifier, KernelSettings, Parts, calibrated, softmax
from likecase.features.image.encoder import DEFAULT
from likecase.features.series.pairing import RESEMBLANCE, Structures, pair_up
from likecase.search.learning.fit import Gain, metric_for
from likecase.search.learning.metric import VISUAL_WEIGHT, one_hot
from likecase.search.learning.precision import mean_average_precision
from likecase.search.methods.series.match import StoredSeries
from likecase.search.methods.series.query import SeriesQuery, stored_query
from likecase.search.probe import SearchContext
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection
from likecase.store.terms import Labels

MOST_TEACHERS = 300
SETTINGS = KernelSettings(sharpness=2, ridge=0.1)
MARGIN = 1.5
"""A series may be this much farther from the labelled ones than they are from each other."""
NEAR, FAR = 0.08, 0.17
"""With the default encoder, series this near are always alike, and those this far never are."""


class Profile(NamedTuple):
    """What the model knows of one series."""

    look: Floats
    """The mean of its slices' vectors."""
    structures: Structures | None

    @classmethod
    def of(cls, query: SeriesQuery) -> "Profile":
        return cls(unit(query.sample.weights @ query.sample.vectors), query.structures)

    @classmethod
    def stored(cls, context: SearchContext, series: int, *, outlined: bool) -> "Profile":
        known: dict[int, Profile] = context.catalog.cached(("profiles", outlined), dict)
        if series not in known:
            known[series] = cls.of(stored_query(context, series, outlined=outlined))
        return known[series]


@dataclass(frozen=True, eq=False)
class LabelledSeries:
    """The series of more than one image that have a label, ascending. The arrays are in step."""

    series: Integers
    images: Integers
    """One labelled image of each."""
    classes: Integers
    """The commonest among its images."""
    patients: Integers

    @classmethod
    def of(cls, catalog: Catalog, labels: Labels) -> "LabelledSeries":
        images = intersect(labels.images, catalog.images.in_longer_series())
        owners = catalog.images.groupings(images)
        pairs = np.c_[[owners[image].series for image in images.tolist()], labels.of(images)]
        pairs, first, counts = np.unique(
            pairs.astype(int), axis=0, return_index=True, return_counts=True
        )
        order = np.lexsort((-counts, pairs[:, 0]))
        chosen = order[ranks_within(pairs[order, 0]) == 0]
        images = images[first[chosen]]
        return cls(pairs[chosen, 0], images, pairs[chosen, 1], catalog.patients.kin_groups(images))

    def take(self, chosen: Integers | Booleans) -> "LabelledSeries":
        return LabelledSeries(*(column[chosen] for column in vars(self).values()))

    def sample(self) -> "LabelledSeries":
        """Return up to MOST_TEACHERS, spread over as many classes and patients as can be."""
        order = np.random.default_rng(0).permutation(len(self.series))
        for groups in (self.patients, self.classes):
            order = order[ranks_within(groups[order]).argsort(kind="stable")]
        return self.take(np.sort(order[:MOST_TEACHERS]))


class SeriesModel:
    """Kernel ridge regression from series to classes. Give it at least one labelled series."""

    def __init__(self, context: SearchContext, labelled: LabelledSeries, *, outlined: bool) -> None:
        self.context, self.outlined = context, outlined
        self.teachers = teachers = labelled.sample()
        self.classes, self._targets = np.unique(teachers.classes, return_inverse=True)
        """As in `Labels`; the columns of `probabilities`."""
        profiles = [Profile.stored(context, n, outlined=outlined) for n in teachers.series.tolist()]
        self._looks = np.array([profile.look for profile in profiles], np.float32)
        having = sorted(filter(None, (profile.structures for profile in profiles)), key=len)
        self._template = having[len(having) // 2] if having else None
        """The structures of a typical series. Those of every other are paired with these."""
        slots = np.array([self._slots(profile.structures) for profile in profiles])
        self._usual = np.nansum(slots, axis=0) / np.maximum(np.isfinite(slots).sum(axis=0), 1)
        targets = one_hot(self._targets, len(self.classes))
        self._classifier = Classifier(self._parts(self._looks, slots), targets, SETTINGS)
        scores = self._classifier.held_out_scores(teachers.patients)
        self._gain, _ = calibrated(scores, self._targets)
        self._held_out = softmax(scores, self._gain)

    def probabilities(self, profile: Profile) -> Floats:
        look, slots = np.array([profile.look], np.float32), self._slots(profile.structures)
        scores = self._classifier.scores(self._parts(look, slots[np.newaxis]))
        return np.asarray(softmax(scores, self._gain)[0])

    def strangeness(self, profile: Profile) -> float:
        """Return the distance to the nearest labelled series, to set against `reach`."""
        return float(1 - (self._looks @ profile.look).max())

    @cached_property
    def reach(self) -> float:
        """The distance past which a series is unlike those that were learned from."""
        nearest = self._apart.min(axis=1)
        nearest = nearest[np.isfinite(nearest)]
        usual = MARGIN * float(np.quantile(nearest, 0.95)) if len(nearest) else np.inf
        is_default = self.context.catalog.descriptors.name == DEFAULT
        return float(np.clip(usual, NEAR, FAR)) if is_default else usual

    def confidence(self, probability: float) -> float:
        """Return how often a guess this sure was right, with each labelled patient left out."""
        nearness = np.exp(-0.5 * ((self._held_out.max(axis=1) - probability) / 0.15) ** 2)
        right = self._held_out.argmax(axis=1) == self._targets
        return float((nearness @ right + 2 / max(len(self.classes), 2)) / (nearness.sum() + 2))

    def map_before_and_after(self) -> tuple[float | None, float | None]:
        """Return mAP among other patients, by mean appearance and then as learned."""
        relevant = (self._targets[:, None] == self._targets) & np.isfinite(self._apart)
        if not relevant.any():
            return None, None
        learned = VISUAL_WEIGHT * self._apart - self._held_out[:, self._targets]
        before, after = (mean_average_precision(each, relevant) for each in (self._apart, learned))
        return before, after

    @cached_property
    def _apart(self) -> Floats:
        """The distance in appearance between teachers; infinite within one patient."""
        patients = self.teachers.patients
        return np.where(patients[:, None] == patients, np.inf, 1 - self._looks @ self._looks.T)

    def _parts(self, looks: Floats, slots: Floats) -> Parts:
        if self._template is None:
            return [looks]
        return [looks, np.where(np.isnan(slots), self._usual, slots).astype(np.float32)]

    def _slots(self, structures: Structures | None) -> Floats:
        """Return, for each of the template's structures, whether it is there and what it is like.

        What is not known is NaN.
        """
        if self._template is None:
            return np.zeros(0)
        width = self._template.relative(np.zeros(1, int), RESEMBLANCE).shape[1]
        slots = np.full((len(self._template), 1 + width), np.nan)
        if structures:
            typical, own = pair_up(self._template, structures).pairs
            slots[:, 0] = np.isin(np.arange(len(slots)), typical)
            if len(own):
                slots[typical, 1:] = structures.relative(own, RESEMBLANCE)[own]
        return slots.ravel()


def model_for(
    context: SearchContext, name: str, labels: Labels, without: Integers, *, outlined: bool
) -> SeriesModel | None:
    """Return a model that knows nothing of the images `without`, if others are labelled."""
    catalog, key = context.catalog, (name, labels.fingerprint)
    labelled = catalog.cached(("labelled series", key), lambda: LabelledSeries.of(catalog, labels))
    if not (known := ~contains(without, labelled.images)).any():
        return None
    models: dict[bytes, SeriesModel] = catalog.cached(("series model", key, outlined), dict)
    if (model := models.get(known.tobytes())) is None:
        model = SeriesModel(context, labelled.take(known), outlined=outlined)
        models.clear()
        models[known.tobytes()] = model
    return model


def series_gain(context: SearchContext, field: str) -> Gain | None:
    """Return what a saved metric's labels do for whole series, if they tell any apart."""
    catalog = context.catalog
    with catalog.read():
        name, metric = metric_for(catalog, field)
        nobody = np.zeros(0, np.int64)
        model = model_for(context, name, metric.labels(catalog, name), nobody, outlined=True)
    if model is None or len(model.classes) < 2:
        return None
    return Gain(len(model.teachers.series), *model.map_before_and_after())


class LearnedScore:
    """How likely a stored series is not to be of the query's class."""

    def __init__(self, model: SeriesModel, labels: Labels, query: Profile) -> None:
        self._model, self._labels = model, labels
        self._wanted = np.zeros(len(labels.values))
        self._wanted[model.classes] = model.probabilities(query)

    def likeliest(self, among: Selection) -> Selection:
        """Narrow a selection to the images of the likeliest class."""
        own = self._labels.by_class[int(self._wanted.argmax())]
        return Selection(own[among.allows(own)])

    def distance(self, stored: StoredSeries, plain: float) -> float:
        """Return a series' learned distance, given its plain one.

        A series without a label is classified, unless it is unlike the labelled ones.
        """
        model, ids = self._model, stored.stack.ids
        if len(labelled := ids[contains(self._labels.images, ids)]):
            agreement = self._wanted[np.bincount(self._labels.of(labelled)).argmax()]
        else:
            profile = Profile.stored(model.context, stored.stack.series, outlined=model.outlined)
            known = model.strangeness(profile) <= model.reach
            agreement = known and model.probabilities(profile) @ self._wanted[model.classes]
        return float(max(1 - agreement, 0) + VISUAL_WEIGHT * plain)


def learned_score(
    query: SeriesQuery, name: str, labels: Labels, selection: Selection
) -> LearnedScore | None:
    """Return a query's scorer; None if it is unlike the labelled series, and is ranked plainly."""
    outlined, profile = query.structures is not None, Profile.of(query)
    # A search among other patients must not be told the answer by the query's own label.
    model = model_for(query.context, name, labels, selection.without, outlined=outlined)
    if model is None or model.strangeness(profile) > model.reach:
        return None
    return LearnedScore(model, labels, profile)
