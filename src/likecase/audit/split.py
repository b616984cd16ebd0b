"""Deal images out to the sides of a split, with all that belongs together on one side."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from likecase.audit.findings import Sides, tally, undismissed
from likecase.audit.progress import OnProgress
from likecase.audit.scope import Scope
from likecase.errors import QueryError
from likecase.store.catalog import Catalog
from likecase.store.fields import PATIENT_FIELDS, STUDY_FIELDS, field_name, fold
from likecase.store.filters import Where
from likecase.wording import counted

SHARES = {"train": 0.8, "validation": 0.1, "test": 0.1}
LARGE = 0.02
"""A group with this share of the images is placed first, while there is room for it."""
LOOSELY = 0.25
"""Of the smallest side: up to this size, even those who only may be one patient stay together."""
PASSES = 3
MOST_CLASSES = 1000
ALL = "\0"
"""Stands for every image, beside the labels, so that the sides' sizes are balanced too."""


@dataclass(frozen=True)
class Split:
    """How the images were dealt out."""

    field: str
    label: str | None
    sides: Sides
    labels: dict[str, Sides]
    """For each label, its images on each side."""
    groups: int
    """How many sets of images had to stay together."""
    largest: int
    """How many images the largest of those has."""
    unchecked: list[str]
    """Why something may leak all the same."""


def split(
    catalog: Catalog,
    shares: Mapping[str, float] | None,
    label: str | None,
    field: str,
    where: Where | None,
    seed: int,
    on_progress: OnProgress,
) -> Split:
    """Set a field on the images that pass a filter, in one edit."""
    shares, field = _checked(SHARES if shares is None else shares), field_name(field)
    if field in (*PATIENT_FIELDS, *STUDY_FIELDS):
        raise QueryError(f"{field} is not a field for a split")
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise QueryError(f"seed must be a whole number from 0 up, but is {seed!r}")
    catalog.refuse_if_read_only()
    with catalog.read():
        scope = Scope(catalog, where, on_progress)
        if (label := scope.field_named(label, "label")) == field:
            raise QueryError(f"the split would take the place of the labels in {field}")
        labels = {image: own[0] for image, own in (scope.values(label) if label else {}).items()}
        if (classes := len(set(labels.values()))) > MOST_CLASSES:
            raise QueryError(f"{label} has {classes:,} values, which are too many to balance")
        groups, unchecked = _groups(scope, LOOSELY * min(shares.values())), scope.unchecked()
        if scope.anonymous:
            unchecked.append(
                f"the patient of {counted(len(scope.anonymous), 'image')} is not known, and looks "
                "keep only some of a patient's images together; add a patient column"
            )
    if len(groups) < len(shares):
        raise QueryError(
            f"{len(shares)} sides need as many patients, but the {counted(len(scope.ids), 'image')}"
            f" form only {counted(len(groups), 'group')} of patients and copies"
        )
    contents = [
        Counter(labels[i] for i in own if i in labels) | Counter({ALL: len(own)}) for own in groups
    ]
    dealt = deal(contents, list(shares.values()), seed)
    side_of = {i: list(shares)[side] for own, side in zip(groups, dealt, strict=True) for i in own}
    with catalog.edits.editing("split"):
        for side in shares:
            catalog.edits.label(
                [image for image in side_of if side_of[image] == side], {field: side}
            )
    by_label: dict[str, list[str]] = defaultdict(list)
    for image, name in labels.items():
        by_label[name].append(side_of[image])

    def in_order(sides: Sides) -> Sides:
        return {side: sides.get(side, 0) for side in shares}

    counts = {name: in_order(tally(own)) for name, own in sorted(by_label.items())}
    sides, largest = in_order(tally(side_of.values())), max(map(len, groups))
    return Split(field, label, sides, counts, len(groups), largest, unchecked)


def deal(groups: list[Counter[str]], shares: list[float], seed: int) -> list[int]:
    """Return a side for each group, given its count of each label and of ALL.

    Each goes where it adds least to the chi-squared distance from the shares, and may move later.
    """
    totals: Counter[str] = Counter()
    for group in groups:
        totals.update(group)
    held: list[Counter[str]] = [Counter() for _ in shares]

    def cost(group: Counter[str], side: int) -> float:
        own = held[side]
        return (
            sum(n * (2 * own[name] + n) / totals[name] for name, n in group.items()) / shares[side]
        )

    shuffled = np.random.default_rng(seed).permutation(len(groups)).tolist()
    order = sorted(shuffled, key=lambda n: -max(groups[n][ALL], LARGE * totals[ALL]))
    sides = [-1] * len(groups)
    for _ in range(PASSES):
        for number in order:
            group = groups[number]
            if sides[number] >= 0:
                held[sides[number]].subtract(group)
            sides[number] = min(range(len(shares)), key=lambda side: cost(group, side))
            held[sides[number]].update(group)
    for side in set(range(len(shares))).difference(sides):  # A side must not be empty.
        sizes = Counter(sides)
        sides[min((n for n in order if sizes[sides[n]] > 1), key=lambda n: groups[n][ALL])] = side
    return sides


def _groups(scope: Scope, share: float) -> list[list[int]]:
    """Return the images that must stay together, in an order that adding them anew would keep."""
    sets = DisjointSet(scope.members)
    for finding in undismissed([*scope.copies, *scope.same_patient]):
        for hit in finding.hits:
            sets.merge(scope.people[finding.hits[0].id], scope.people[hit.id])
    # A false link costs a split nothing, and a missed one leaks.
    sizes = Counter(sets[person] for person in scope.people.values())
    for _, *pair in sorted(scope.links, reverse=True):
        first, second = (sets[scope.people[image]] for image in pair)
        if first != second and (size := sizes[first] + sizes[second]) <= share * len(scope.ids):
            sets.merge(first, second)
            sizes[sets[first]] = size
    groups = defaultdict(list)
    for image in sorted(scope.images.values(), key=lambda each: (each.stored_path, each.frame)):
        groups[sets[scope.people[image.id]]].append(image.id)
    return list(groups.values())


def _checked(shares: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(shares, Mapping) or len(shares) < 2:
        raise QueryError('a split needs two sides or more, such as {"train": 0.8, "test": 0.2}')
    for side, share in shares.items():
        if not (isinstance(share, Real) and 0 < share < math.inf and str(side).strip()):
            raise QueryError(
                f"each side needs a name and a share above 0, but {side!r} has {share!r}"
            )
    if len({fold(str(side)) for side in shares}) < len(shares):
        raise QueryError(f"the sides need names that differ, but are {', '.join(map(str, shares))}")
    total = sum(shares.values())
    if not any(math.isclose(total, whole, rel_tol=0.011) for whole in (1, 100)):
        raise QueryError(f"the shares must add up to 1 or to 100, but add up to {total:g}")
    return {str(side): share / total for side, share in shares.items()}
