"""What an audit finds, and what a person makes of each finding.

A verdict is a label on the finding's images, so it can be undone, filtered by and exported.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, get_args

from likecase.errors import QueryError
from likecase.records import Hit
from likecase.render.plain import hit_json
from likecase.store.catalog import Catalog

FindingKind = Literal[
    "listed_twice",
    "shared_patient",
    "shared_series",
    "copies",
    "same_patient",
    "conflict",
    "mislabelled",
    "outlier",
    "blank",
    "unreadable",
]
TITLES: dict[FindingKind, str] = {
    "listed_twice": "Images listed on several sides",
    "shared_patient": "Shared patients",
    "shared_series": "Shared studies and series",
    "copies": "Copies",
    "same_patient": "Probably the same patient",
    "conflict": "Conflicting labels",
    "mislabelled": "Doubtful labels",
    "outlier": "Outliers",
    "blank": "Blank images",
    "unreadable": "Unreadable files",
}
Verdict = Literal["confirmed", "dismissed"]
REVIEW = "review_"
"""Begins the names of the fields that hold verdicts."""

Sides = dict[str, int]
"""How many images have each value of a field."""


@dataclass(frozen=True, eq=False)
class AuditFinding:
    """One thing for a person to look at."""

    kind: FindingKind
    summary: str
    hits: list[Hit] = field(default_factory=list, repr=False)
    """The images that show it. A patient or a series is shown by one image a side."""
    _: KW_ONLY
    sides: Sides = field(default_factory=dict)
    """Of a group: how many of its images lie on each side of the split."""
    about: str = ""
    """What it says of its images, such as the doubted label. A verdict lapses when this changes."""
    name: str | None = None
    """A shared patient's id, or the path of a shared series or of an unreadable file."""
    issuer: str | None = None
    source: int | None = field(default=None, repr=False)
    """The file that could not be read, as the catalog numbers it."""
    file_verdict: str = field(default="", repr=False)

    @property
    def leaks(self) -> bool:
        """Whether it lies on several sides of the split."""
        return len(self.sides) > 1

    @property
    def verdict(self) -> Verdict | None:
        """What a person said of it. One that has gained an image since is open again."""
        said = {str(hit.fields.get(REVIEW + self.kind, "")) for hit in self.hits}
        text = self.file_verdict if self.source else said.pop() if len(said) == 1 else ""
        verdict, _, about = text.partition(" ")
        holds = verdict in get_args(Verdict) and (self.source or _unmarked(about) == self.about)
        return verdict if holds else None  # type: ignore[return-value]

    def as_json(self) -> dict[str, Any]:
        """Return it as plain values."""
        named = "kind", "summary", "verdict", "leaks", "sides", "about", "name", "issuer"
        return {name: getattr(self, name) for name in named} | {"hits": [*map(hit_json, self.hits)]}


def review_finding(catalog: Catalog, finding: AuditFinding, verdict: Verdict | None) -> None:
    """Like `give_verdict`, for a finding that is at hand."""
    images = [hit.id for hit in finding.hits]
    give_verdict(
        catalog, finding.kind, finding.about, verdict, images=images, source=finding.source
    )


def give_verdict(
    catalog: Catalog,
    kind: FindingKind,
    about: str,
    verdict: Verdict | None,
    *,
    images: list[int],
    source: int | None = None,
) -> None:
    """Remember a verdict on some images or on a file, or with None take it back."""
    if verdict not in (None, *get_args(Verdict)):
        raise QueryError(f"a verdict is confirmed, dismissed or None, but this is {verdict!r}")
    with catalog.edits.editing(f"review {TITLES[kind].lower()}"):
        for location, _ in catalog.sources.states([source] if source else []).values():
            catalog.sources.amend_state(location, verdict=verdict)
        ids = catalog.images.checked(images).tolist()
        # The mark tells two groups that were judged apart from one that holds them both.
        parts = verdict, about, f"#{ids[0]}" if ids[1:] else ""
        catalog.edits.label(ids, {REVIEW + kind: verdict and " ".join(filter(None, parts))})


def undismissed(findings: Iterable[AuditFinding], *kinds: FindingKind) -> list[AuditFinding]:
    """Return those of some kinds, or of any, that nobody has dismissed."""
    chosen = (each for each in findings if not kinds or each.kind in kinds)
    return [each for each in chosen if each.verdict != "dismissed"]


def exit_status(found: bool, unchecked: list[str]) -> int:
    """Return 1 if anything was found, or else 3 if something was not checked, or else 0."""
    return 1 if found else 3 if unchecked else 0


def tally(sides: Iterable[str]) -> Sides:
    return dict(sorted(Counter(sides).items()))


def sides_in_words(sides: Sides) -> str:
    """Return counts as "3 in test, 9 in train"."""
    return ", ".join(f"{count:,} in {side}" for side, count in sides.items())


def _unmarked(about: str) -> str:
    rest, _, mark = about.rpartition(" ")
    return rest if mark[:1] == "#" and mark[1:].isdigit() else about
