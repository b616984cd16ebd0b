"""The values of one field, taken as the classes of the images that have it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likecase.arrays import Integers
from likecase.records import Value
from likecase.store.database import AMONG, Database, listed
from likecase.store.filters import contains


@dataclass(frozen=True, eq=False)
class Labels:
    images: Integers
    """Ascending."""
    classes: Integers
    """For each image, an index into `values`."""
    values: list[Value]
    keys: Integers
    """A hash of each value. It outlasts changes to the others, and does not reveal it."""

    def among(self, ascending: Integers) -> "Labels":
        kept = contains(ascending, self.images)
        return Labels(self.images[kept], self.classes[kept], self.values, self.keys)

    def of(self, images: Integers) -> Integers:
        return np.asarray(self.classes[np.searchsorted(self.images, images)])

    @cached_property
    def by_class(self) -> list[Integers]:
        counts = np.bincount(self.classes, minlength=len(self.values))
        return np.split(self.images[np.argsort(self.classes, kind="stable")], counts.cumsum()[:-1])

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.images.tobytes() + self.keys[self.classes].tobytes()).hexdigest()


def labels_of(db: Database, field: str) -> Labels:
    """Spellings that a filter takes as equal are one class."""

    def read() -> Labels:
        kinds = db.execute(
            "SELECT folded, min(value), json_group_array(id) FROM terms WHERE name = ? GROUP BY 1",
            field,
        ).fetchall()
        sql = f"SELECT image FROM postings WHERE term {AMONG}"
        members = [db.ids(sql, terms) for _, _, terms in kinds]
        images = np.concatenate([np.zeros(0, np.int64), *members])
        classes = np.repeat(np.arange(len(kinds)), [len(each) for each in members]).astype(int)
        digests = b"".join(hashlib.sha256(folded.encode()).digest()[:8] for folded, _, _ in kinds)
        order = np.argsort(images)
        values = [value for _, value, _ in kinds]
        return Labels(images[order], classes[order], values, np.frombuffer(digests, "<i8"))

    return db.cached(("labels", field), read)


def patient_groups(db: Database, images: Integers) -> Integers:
    """Number images by patient, or by series where that is unknown.

    Equal ids from two issuers count as one, since in a check it is splitting that would cheat.
    """
    sql = f"SELECT id, coalesce('patient ' || patient, series) FROM images WHERE id {AMONG}"
    names = dict(db.execute(sql, listed(images)))
    return np.unique([str(names[image]) for image in images.tolist()], return_inverse=True)[1]


def ranks_within(groups: Integers) -> Integers:
    """Return how many earlier items each has in its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks
