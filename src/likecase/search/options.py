"""The options of a search, checked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, TypedDict, get_args

from likecase.errors import QueryError
from likecase.store.filters import Where

Method = Literal["image", "region", "locate", "mean", "shape"]
Per = Literal["image", "series", "patient"]
DEFAULT_K = 10
ONLY_FOR = {"clusters": "mean", "single_cluster": "mean", "weights": "shape", "narrow": "shape"}


class SearchOptions(TypedDict, total=False):
    """The keywords of `Archive.search`. `Options` says what each means."""

    k: int | None
    where: Where | None
    other_patients: bool
    same_patient: bool
    per: Per
    method: Method | None
    threshold: float | None
    learned: str | None
    clusters: int | None
    single_cluster: bool
    weights: Sequence[float] | None
    narrow: bool | str


@dataclass(frozen=True, kw_only=True)
class Options:
    k: int | None = None
    """How many hits: 10, or all within `threshold` if that is given."""
    where: Where | None = None
    other_patients: bool = False
    """Leave out the query's patient, study and series, and copies of the query."""
    same_patient: bool = False
    """Look only in the other studies of the query's patient."""
    per: Per = "series"
    """Return the best image of each of these."""
    method: Method | None = None
    threshold: float | None = None
    """The largest distance to return."""
    learned: str | None = None
    """Rank by the metric that `learn` fitted to this field."""
    clusters: int | None = None
    """For `mean`: El Houby's K."""
    single_cluster: bool = False
    """For `mean`: look in the nearest cluster alone, as the paper does."""
    weights: Sequence[float] | None = None
    """For `shape`: of the eight features."""
    narrow: bool | str = False
    """For `shape`: the class to narrow by, or True for the one that is suggested."""

    def __post_init__(self) -> None:
        for name in ("k", "clusters"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, Integral) or int(value) < 1):
                raise QueryError(f"{name} must be a whole number from 1 up, but is {value!r}")
        limit = self.threshold
        if limit is not None and not (isinstance(limit, Real) and float(limit) >= 0):
            raise QueryError(f"threshold must be a distance from 0 up, but is {limit!r}")
        for name, choices in (("per", get_args(Per)), ("method", get_args(Method))):
            if (value := getattr(self, name)) not in choices and (name, value) != ("method", None):
                raise QueryError(f"{name} must be one of {', '.join(choices)}, but is {value!r}")
        if self.other_patients and self.same_patient:
            raise QueryError("other_patients and same_patient rule each other out")
        for name, method in ONLY_FOR.items():
            if getattr(self, name) is not getattr(Options, name) and self.method != method:
                raise QueryError(f"{name} is an option of the {method} method")
        if self.learned and self.method in ("mean", "shape"):
            raise QueryError(f"the {self.method} method has no learned metric")

    @property
    def most(self) -> float:
        """How many hits to return at most."""
        return self.k or (DEFAULT_K if self.threshold is None else math.inf)
