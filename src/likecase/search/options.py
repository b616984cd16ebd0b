"""The registry of search methods and options.

Python's keywords, the command line, the REST schema and the page are all derived from it, so a
new method is one entry in `METHODS` and a new option is one field of `Options`. It loads no
numerical library, since `likecase --help` reads it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

from likecase.errors import QueryError

DEFAULT_K = 10


@dataclass(frozen=True)
class SearchMethod:
    """A way to rank."""

    name: str
    title: str
    summary: str
    _: KW_ONLY
    module: str
    """Below `likecase.search.methods`, with `ranker(search)`. It is imported when it is needed."""
    needs_region: bool = False
    """Whether the query must have a mask or a box."""
    uses_region: bool = True
    """Whether a mask or a box has any effect."""
    takes_feedback: bool = True
    takes_metric: bool = True


METHODS = {
    method.name: method
    for method in (
        SearchMethod(
            "image", "Whole image", "Compare whole images.", module="image", uses_region=False
        ),
        SearchMethod(
            "region",
            "Region",
            "Compare a lesion with the outlined ones.",
            module="lesion.everywhere",
            needs_region=True,
        ),
        SearchMethod(
            "locate",
            "Locate",
            "Look for a lesion anywhere in each image, outlined or not.",
            module="lesion.everywhere",
            needs_region=True,
        ),
        SearchMethod(
            "mean",
            "Mean value",
            "Compare mean grey levels, as El Houby does.",
            module="mean",
            uses_region=False,
            takes_feedback=False,
            takes_metric=False,
        ),
        SearchMethod(
            "shape",
            "Shape",
            "Compare the shapes and places of components, as Pilevar does.",
            module="shape.ranker",
            takes_feedback=False,
            takes_metric=False,
        ),
    )
}

OTHER_TITLES = {
    "region+locate": "Lesion",
    "follow": "Following the lesion",
    "series": "Series",
    "text": "Words",
}
"""Of the ways to rank that a query leads to, and that cannot be chosen."""


def searched_by(method: str) -> str:
    """Return the method of some hits as it reads after "Search by"."""
    return (
        METHODS[method].title if method in METHODS else OTHER_TITLES.get(method, method)
    ).lower()


if TYPE_CHECKING:
    Method = str
else:
    Method = Literal[tuple(METHODS)]
Per = Literal["image", "series", "patient"]


@dataclass(frozen=True)
class About:
    """What an option's type and default do not say."""

    title: str
    """Its label in the page."""
    help: str
    _: KW_ONLY
    minimum: int | None = None
    methods: tuple[str, ...] = ()
    """Those that it belongs to, or none if it is for all."""
    in_evaluation: bool = True
    """Whether `likecase evaluate` takes it."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of one search, checked."""

    k: Annotated[
        int | None,
        About("Hits", f"How many hits: {DEFAULT_K}, or all within a threshold.", minimum=1),
    ] = None
    threshold: Annotated[
        float | None,
        About("Threshold", "The largest distance to return.", minimum=0, in_evaluation=False),
    ] = None
    where: Annotated[
        Mapping[str, object] | None,
        About("Filters", "Look only among the images whose fields pass these filters."),
    ] = None
    other_patients: Annotated[
        bool,
        About(
            "Other patients",
            "Leave out the query's patient, study and series, and copies of the query.",
            in_evaluation=False,
        ),
    ] = False
    same_patient: Annotated[
        bool,
        About(
            "Same patient",
            "Look only in the other studies of the query's patient.",
            in_evaluation=False,
        ),
    ] = False
    per: Annotated[Per, About("One hit per", "Return the best image of each of these.")] = "series"
    method: Annotated[
        Method | None, About("Method", "How to rank. By default, the query decides.")
    ] = None
    learned: Annotated[
        str | None, About("Learned", "Rank by the metric that is learned for this field.")
    ] = None
    clusters: Annotated[
        int | None,
        About("Clusters", "How many clusters: El Houby's K.", minimum=1, methods=("mean",)),
    ] = None
    single_cluster: Annotated[
        bool,
        About("One cluster", "Look in the nearest cluster alone.", methods=("mean",)),
    ] = False
    weights: Annotated[
        Sequence[float] | None,
        About("Weights", "The weights of the eight features, which sum to 1.", methods=("shape",)),
    ] = None
    narrow: Annotated[
        bool | str,
        About(
            "Narrow by class", "Look in the suggested class, or a named one.", methods=("shape",)
        ),
    ] = False

    def __post_init__(self) -> None:
        for option in OPTIONS.values():
            if (value := getattr(self, option.name)) is not option.default:
                option.check(value, self.method)
        if self.other_patients and self.same_patient:
            raise QueryError("other_patients and same_patient rule each other out")
        if self.learned and self.method and not METHODS[self.method].takes_metric:
            raise QueryError(f"the {self.method} method has no learned metric", code="no_metric")

    @property
    def limit(self) -> float:
        """The largest distance to return."""
        return math.inf if self.threshold is None else self.threshold

    @property
    def most(self) -> float:
        """How many hits to return at most."""
        return self.k or (DEFAULT_K if self.threshold is None else math.inf)


OptionKind = Literal[
    "flag", "integer", "number", "text", "choice", "numbers", "filters", "flag or text"
]
KINDS: dict[Any, OptionKind] = {
    bool: "flag",
    int | None: "integer",
    float | None: "number",
    str | None: "text",
    Sequence[float] | None: "numbers",
    Mapping[str, object] | None: "filters",
    bool | str: "flag or text",
}
"""The types that every front end can take. A Literal is a "choice"."""


@dataclass(frozen=True, kw_only=True)
class SearchOption(About):
    """All that a front end needs to know of one field of `Options`."""

    name: str
    annotation: Any
    default: Any
    kind: OptionKind
    choices: tuple[str, ...]

    @property
    def meaning(self) -> str:
        """Its help, with its choices and the methods that it belongs to."""
        choices = f" One of {', '.join(self.choices)}." if self.choices else ""
        methods = f" For {' and '.join(self.methods)}." if self.methods else ""
        return self.help + choices + methods

    def check(self, value: Any, method: str | None) -> None:
        """Raise QueryError if a value other than the default is out of bounds or out of place."""
        expected = None
        lowest = -math.inf if self.minimum is None else self.minimum
        if self.kind == "integer" and not (isinstance(value, Integral) and int(value) >= lowest):
            expected = f"a whole number from {lowest} up"
        elif self.kind == "number" and not (isinstance(value, Real) and float(value) >= lowest):
            expected = f"a number from {lowest} up"
        elif self.kind == "choice" and value not in self.choices:
            expected = f"one of {', '.join(self.choices)}"
        if expected:
            raise QueryError(f"{self.name} must be {expected}, but is {value!r}")
        if self.methods and method not in self.methods:
            raise QueryError(f"{self.name} is an option of the {' or '.join(self.methods)} method")


def _declared(name: str, hint: Any, default: Any) -> SearchOption:
    annotation, about = get_args(hint)
    literals = [part for part in (annotation, *get_args(annotation)) if get_origin(part) is Literal]
    choices = get_args(literals[0]) if literals else ()
    kind = "choice" if choices else KINDS[annotation]
    return SearchOption(
        name=name, annotation=annotation, default=default, kind=kind, choices=choices, **vars(about)
    )


OPTIONS = {each.name: _declared(each.name, each.type, each.default) for each in fields(Options)}
