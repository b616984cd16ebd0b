"""Find what the sides of a split have in common."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from likecase.audit.groups import as_hits, audited, find_copies, image_groups
from likecase.errors import QueryError
from likecase.records import Hit, Value
from likecase.render.plain import hit_json
from likecase.store.catalog import Catalog
from likecase.store.fields import fold
from likecase.store.filters import CASE_SENSITIVE, Where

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
    """What the values of a field have in common. It is true if anything was found."""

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
        """Whether anything is shared, or any labels conflict."""
        return bool(self.patients or self.series or self.images or self.conflicts)

    def __bool__(self) -> bool:
        return self.found

    def as_json(self) -> dict[str, Any]:
        """Return it as plain values."""
        plain = {"found": self.found, **vars(self)}
        for name in ("patients", "series"):
            plain[name] = [asdict(shared) for shared in plain[name]]
        for name in ("images", "conflicts"):
            plain[name] = [[hit_json(hit) for hit in group] for group in plain[name]]
        return plain


def find_leakage(
    catalog: Catalog, across: str, *, where: Where | None = None, label: str | None = None
) -> Leakage:
    """Compare the values of `across`. Copies must agree on `label`, or on a field so named."""
    terms = catalog.terms
    with catalog.read():
        across = terms.known_field(across)
        label = (
            terms.known_field(label)
            if label
            else "label"
            if "label" in terms.field_names()
            else None
        )
        ids = audited(catalog, where)
        wanted = set(ids.tolist())
        side_of = {
            image: side for image, side in _values(catalog, across).items() if image in wanted
        }
        sides = _tally(side_of.values())
        if len(sides) < 2:  # Passing would say that a split is sound when there is none.
            raise QueryError(
                f"leakage needs two values of {across}, but the images have "
                + (f"only {next(iter(sides))}" if sides else "none")
            )
        label_of = _values(catalog, label) if label else {}
        groups = image_groups(find_copies(catalog, ids, near=True))
        crossing, conflicts = (
            as_hits(catalog, [g for g in groups if len({of[i] for i in g if i in of}) > 1])
            for of in (side_of, label_of)
        )
        patients, series, anonymous = _shared(catalog, side_of)
    unassigned = len(ids) - len(side_of)
    return Leakage(
        across, label, sides, patients, series, crossing, conflicts, unassigned, anonymous
    )


def _values(catalog: Catalog, field: str) -> dict[int, str]:
    """Return each image's value, with one spelling for all that a filter takes as equal."""
    spellings: dict[Value, str] = {}
    return {
        image: spellings.setdefault(value if field in CASE_SENSITIVE else fold(value), str(value))
        for image, value in catalog.terms.values(field).items()
    }


def _shared(catalog: Catalog, side_of: dict[int, str]) -> tuple[list[Shared], list[Shared], int]:
    """Return the patients and the anonymous series that cross, and count anonymous images."""
    ids, members = np.array(sorted(side_of)), defaultdict(list)
    groups = catalog.patients.kin_groups(ids)
    for image, group in zip(ids.tolist(), groups.tolist(), strict=True):
        members[group].append(image)
    patients, series = [], []
    for group, own in members.items():
        if len(sides := _tally(side_of[image] for image in own)) < 2:
            continue
        if group > 0:
            name, issuer = catalog.patients.name_of_kin(group)
            patients.append(Shared(name, issuer or None, sides))
        else:
            series.append(Shared(str(catalog.images.get(own[0]).path), None, sides))
    return patients, series, int(np.count_nonzero(groups < 0))


def _tally(sides: Iterable[str]) -> Sides:
    return dict(sorted(Counter(sides).items()))
