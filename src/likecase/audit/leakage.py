"""Find what the sides of a split have in common."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from likecase.audit.groups import as_hits, audited, find_copies, image_groups
from likecase.errors import QueryError
from likecase.records import Hit, Value
from likecase.render.plain import hit_json
from likecase.store.catalog import Catalog
from likecase.store.database import AMONG, Database, listed
from likecase.store.fields import IDENTITY
from likecase.store.filters import Where
from likecase.store.sources import location_of
from likecase.store.terms import field_names, fold, known_field

Sides = dict[str, int]
"""How many images have each value of the field."""


@dataclass(frozen=True)
class Shared:
    """A patient, or a series of an unknown patient, with images on several sides."""

    name: str
    """The patient's id, or the path of the series' first image."""
    issuer: str | None
    sides: Sides


@dataclass(frozen=True, eq=False)
class Leakage:
    """True if anything was found."""

    field: str
    label: str | None
    sides: Sides
    patients: list[Shared]
    series: list[Shared]
    images: list[list[Hit]]
    """Groups of copies that lie on several sides."""
    conflicts: list[list[Hit]]
    """Groups of copies whose labels disagree, on one side or several."""
    unassigned: int
    """Images with no value of the field, which are on no side."""
    anonymous: int
    """Images on a side with no known patient, whose patient could leak unseen."""

    @property
    def found(self) -> bool:
        return bool(self.patients or self.series or self.images or self.conflicts)

    def __bool__(self) -> bool:
        return self.found

    def as_json(self) -> dict[str, Any]:
        plain = {"found": self.found, **vars(self)}
        for name in ("patients", "series"):
            plain[name] = [asdict(shared) for shared in plain[name]]
        for name in ("images", "conflicts"):
            plain[name] = [[hit_json(hit) for hit in group] for group in plain[name]]
        return plain


def find_leakage(
    catalog: Catalog, across: str, *, where: Where | None = None, label: str | None = None
) -> Leakage:
    """`label` is the field that copies must agree on; by default `label`, where there is one."""
    db = catalog.db
    with db.read():
        across = known_field(db, across)
        label = known_field(db, label) if label else "label" if "label" in field_names(db) else None
        ids = audited(catalog, where)
        wanted = set(ids.tolist())
        side_of = {image: side for image, side in _values(db, across).items() if image in wanted}
        sides = _tally(side_of.values())
        if len(sides) < 2:  # Passing would say that a split is sound when there is none.
            raise QueryError(
                f"leakage needs two values of {across}, but the images have "
                + (f"only {next(iter(sides))}" if sides else "none")
            )
        label_of = _values(db, label) if label else {}
        groups = image_groups(find_copies(catalog, ids, near=True))
        crossing, conflicts = (
            as_hits(catalog, [g for g in groups if len({of[i] for i in g if i in of}) > 1])
            for of in (side_of, label_of)
        )
        patients, series, anonymous = _shared(db, side_of)
    unassigned = len(ids) - len(side_of)
    return Leakage(
        across, label, sides, patients, series, crossing, conflicts, unassigned, anonymous
    )


def _values(db: Database, field: str) -> dict[int, str]:
    """Return each image's value, with one spelling for all that a filter takes as equal."""
    spellings: dict[Value, str] = {}
    sql = "SELECT image, value FROM terms JOIN postings ON term = id WHERE name = ? ORDER BY id"
    return {
        image: spellings.setdefault(value if field in IDENTITY else fold(value), str(value))
        for image, value in db.execute(sql, field)
    }


def _shared(db: Database, side_of: dict[int, str]) -> tuple[list[Shared], list[Shared], int]:
    """Return the patients and the anonymous series that cross, and count anonymous images."""
    rows = db.execute(
        "SELECT id, patient, issuer, series, (SELECT path FROM sources WHERE sources.id = source)"
        f" FROM images WHERE id {AMONG}",
        listed(side_of),
    ).fetchall()
    # An id that lacks its issuer may be any issuer's patient.
    unissued = {patient for _, patient, issuer, *_ in rows if issuer is None}
    of_patient, of_series = defaultdict(list), defaultdict(list)
    paths: dict[int, bytes] = {}
    for image, patient, issuer, series, path in rows:
        if patient:
            of_patient[patient, None if patient in unissued else issuer].append(side_of[image])
        else:
            of_series[series].append(side_of[image])
            paths.setdefault(series, path)
    return (
        [Shared(*who, _tally(on)) for who, on in of_patient.items() if len(set(on)) > 1],
        [
            Shared(str(location_of(paths[series])), None, _tally(on))
            for series, on in of_series.items()
            if len(set(on)) > 1
        ],
        sum(map(len, of_series.values())),
    )


def _tally(sides: Iterable[str]) -> Sides:
    return dict(sorted(Counter(sides).items()))
