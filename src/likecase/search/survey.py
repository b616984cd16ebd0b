"""The statistics of a collection that a ranking depends on. They add up over archives."""

from dataclasses import dataclass
from itertools import zip_longest

from likecase.patient_ids import PatientId

SeriesKeys = tuple[str, str | None]
"""A series' key and its study's, as in a `Header`."""


@dataclass(frozen=True, kw_only=True)
class Survey:
    """What one archive holds that bears on a query, or the sum of that over a federation.

    Given the sum, each member ranks its images as one archive of them all would.
    """

    fields: frozenset[str] = frozenset()
    """The names in the filter that are fields."""
    ids_of_copies: frozenset[PatientId] = frozenset()
    """Of the patients who have the query's pixels."""
    patients: frozenset[frozenset[PatientId]] = frozenset()
    """The ids of each patient who may be the query's."""
    series: frozenset[SeriesKeys] = frozenset()
    """Those that hold the query's pixels."""
    has_reports: bool = False
    reports: int = 0
    stating: tuple[int, ...] = ()
    """How many reports match each statement of the query's words."""
    has_outlines: bool = False
    spans_slices: bool = False
    """Whether any lesion has several regions."""
    whole_lesion: tuple[float, ...] = ()
    """The vector in three dimensions of the query's lesion, if it is a stored one."""
    neighbours: tuple[tuple[float, float], ...] = ()
    """For feedback: the distance and the cosine of each of the query's nearest."""

    @property
    def patient_ids(self) -> frozenset[PatientId]:
        return self.ids_of_copies.union(*self.patients)

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            fields=self.fields | other.fields,
            ids_of_copies=self.ids_of_copies | other.ids_of_copies,
            patients=self.patients | other.patients,
            series=self.series | other.series,
            has_reports=self.has_reports or other.has_reports,
            reports=self.reports + other.reports,
            stating=tuple(map(sum, zip_longest(self.stating, other.stating, fillvalue=0))),
            has_outlines=self.has_outlines or other.has_outlines,
            spans_slices=self.spans_slices or other.spans_slices,
            whole_lesion=self.whole_lesion or other.whole_lesion,
            neighbours=self.neighbours + other.neighbours,
        )
