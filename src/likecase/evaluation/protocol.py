"""Decide which images are queries, which answer them, and which a metric may learn from."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Integers
from likecase.errors import QueryError
from likecase.search.options import Options
from likecase.search.targets import find_images
from likecase.store.catalog import Catalog
from likecase.store.fields import fold as fold_value

LEARNING_FOLDS = 5


@dataclass(frozen=True)
class Protocol:
    """The rules of an evaluation."""

    field: str
    """A hit is relevant if it has the query's value of this field."""
    _: KW_ONLY
    fold: str | None = None
    """Each value of this field in turn queries the others."""
    group: str | None = None
    """Images that share a value of this field count as one patient's."""
    series_as_patient: bool = False
    """Take each series of an unknown patient for a patient of its own."""
    outlines: bool | None = None
    """Whether to ask with each image's largest outline. By default the method decides."""
    series: bool = False
    """Ask with each whole series, and with its outlines unless `outlines` is False."""
    teachers: float = 0
    """For `locate`: the share of patients whose outlines teach. They give no hits."""
    queries: int = 1000
    """If more images could be queries, a seeded sample of this many is."""
    depth: int = 5000
    """How far down the ranking average precision is followed."""

    def __post_init__(self) -> None:
        for name in ("queries", "depth"):
            if (value := getattr(self, name)) < 1:
                raise QueryError(f"{name} must be at least 1, but is {value}")
        if not 0 <= self.teachers < 1:
            raise QueryError(f"teachers is a share from 0 to below 1, but is {self.teachers}")


class Round(NamedTuple):
    """Queries that share their answerers and their metric. Each is a mask over the cohort."""

    queries: Booleans
    answerers: Booleans
    teachers: Booleans


class Cohort:
    """The labelled images that pass a filter. Its arrays are in step, by ascending id."""

    def __init__(self, catalog: Catalog, protocol: Protocol, options: Options) -> None:
        field, fold, group = (
            name and catalog.terms.known_field(name)
            for name in (protocol.field, protocol.fold, protocol.group)
        )
        passing = catalog.images.fetch(find_images(catalog, None, options.where))
        members = [(image, fields) for image in passing if field in (fields := image.fields)]
        if not members:
            raise QueryError(f"no image that passes the filter has the field {field}")

        def column(name: str) -> list[str]:
            if lacking := sum(name not in fields for _, fields in members):
                raise QueryError(f"{lacking:,} of the labelled images have no {name}")
            return [fold_value(fields[name]) for _, fields in members]

        self.images = [image for image, _ in members]
        self.ids = np.array([image.id for image in self.images])
        self.values, self.labels = np.unique(column(str(field)), return_inverse=True)
        self.folds = _numbered(column(fold)) if fold else None
        unknown = sum(image.patient is None for image in self.images)
        if unknown and not (group or protocol.series_as_patient):
            raise QueryError(
                f"the patient of {unknown:,} labelled images is not known, so a query could be "
                "answered by its own patient; add a patient column in a case table, or take "
                "each series for a patient with --series-as-patient"
            )
        series = _numbered(image.series for image in self.images)
        patients = _numbered(image.patient_key for image in self.images)
        kin = catalog.patients.kin_groups(self.ids).tolist()
        self.patients = _numbered(column(group) if group else kin)
        self.units = {"image": self.ids, "series": series, "patient": patients}[options.per]
        """What a search returns one image of."""
        self._pixels = _numbered(image.digest or image.id for image in self.images)

    def teaching(self, share: float) -> Booleans:
        """Return the images of a seeded sample of the patients."""
        count = self.patients.max() + 1
        return np.asarray(
            np.random.default_rng(0).permutation(count)[self.patients] < share * count
        )

    def rounds(self, *, learning: bool) -> Iterator[Round]:
        everyone = np.ones(len(self.ids), bool)
        if self.folds is not None:
            parts = self.folds
        elif learning:
            parts = np.random.default_rng(0).permutation(len(self.ids))[self.patients]
            parts = np.unique(parts, return_inverse=True)[1] % LEARNING_FOLDS
        else:
            parts = np.zeros(len(self.ids), int)
        for part in np.unique(parts):
            asking = parts == part
            # A fold column may split a patient, and a picture may be filed under two patients.
            met = [np.isin(key, key[asking]) for key in (self.patients, self._pixels)]
            yield Round(asking, everyone if self.folds is None else ~asking, ~(met[0] | met[1]))


def _numbered(keys: Iterable[Hashable]) -> Integers:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
