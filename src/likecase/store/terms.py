"""The inverted index from each value of each field to its images."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from likecase.arrays import Integers, contains
from likecase.errors import QueryError
from likecase.hierarchy import CLASS_FIELD, levels
from likecase.records import REPORT, Fields, Value, plain_name
from likecase.store.database import AMONG, Database, listed
from likecase.store.fields import fold
from likecase.store.reports import Reports


@dataclass(frozen=True, eq=False)
class Labels:
    """The values of one field, taken as the classes of the images that have it."""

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


def withdrawals(name: str) -> str:
    """Return the counter that moves when a field loses postings. It does not spell the field."""
    return f"withdrawals {zlib.crc32(ascii(name).encode()) % 256}"


class Terms:
    """Stores the index, and looks up fields and their values. A term is one value of one field."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def field_names(self) -> list[str]:
        """Return the names of all fields, by hopping from one to the next in the index."""
        names = [""]
        while name := self._db.value("SELECT min(name) FROM terms WHERE name > ?", names[-1]):
            names.append(name)
        return names[1:]

    def has_field(self, name: str) -> bool:
        return self._db.value("SELECT 1 FROM terms WHERE name = ? LIMIT 1", name) is not None

    def known_field(self, name: str) -> str:
        """Return a field's name as stored, or raise an error that lists the known ones."""
        stored = str(name).strip().lower()
        if not self.has_field(stored):
            names = self.field_names()
            if alike := [each for each in names if plain_name(each) == plain_name(stored)]:
                return alike[0]
            known = ", ".join(names) or "none"
            hint = "".join(f" (did you mean {n}?)" for n in get_close_matches(stored, names, 1))
            raise QueryError(f"there is no field {name!r}{hint}; this archive has: {known}")
        return stored

    def distinct(self, name: str) -> int:
        """Return how many values a field has."""
        return int(self._db.value("SELECT count(*) FROM terms WHERE name = ?", name))

    def value_counts(self, name: str, *, limit: int = -1) -> dict[Value, int]:
        """Return how many images have each value of a field, the commonest first."""
        sql = "SELECT value, images FROM terms WHERE name = ? ORDER BY images DESC, value LIMIT ?"
        return dict(self._db.execute(sql, name, limit))

    def values(self, name: str) -> dict[int, Value]:
        """Return each image's value of a field, the values that came first leading."""
        sql = "SELECT image, value FROM terms JOIN postings ON term = id WHERE name = ? ORDER BY id"
        return dict(self._db.execute(sql, name))

    def labels(self, name: str) -> Labels:
        """Return a field's classes. Spellings that a filter takes as equal are one class."""

        def read() -> Labels:
            kinds = self._db.execute(
                "SELECT folded, min(value), json_group_array(id) FROM terms WHERE name = ?"
                " GROUP BY 1",
                name,
            ).fetchall()
            members = [self.images_with(terms) for _, _, terms in kinds]
            images = np.concatenate([np.zeros(0, np.int64), *members])
            classes = np.repeat(np.arange(len(kinds)), [len(each) for each in members]).astype(int)
            digests = b"".join(hashlib.sha256(kind[0].encode()).digest()[:8] for kind in kinds)
            order = np.argsort(images)
            values = [value for _, value, _ in kinds]
            return Labels(images[order], classes[order], values, np.frombuffer(digests, "<i8"))

        return self._db.cached(("labels", name), read)

    def images_in_class(self, name: str) -> Integers:
        """Return the images of a class and all below it, ascending; for "", of any class."""
        path = levels(name) if name else ()

        def find() -> Integers:
            rows = self._db.execute("SELECT id, value FROM terms WHERE name = ?", CLASS_FIELD)
            terms = (term for term, value in rows if levels(str(value))[: len(path)] == path)
            return self.images_with(listed(terms))

        return self._db.cached(("class", path), find)

    def images_with(self, terms: str) -> Integers:
        """Return the images that have any of a JSON list of terms, ascending."""
        return self._db.ids(f"SELECT image FROM postings WHERE term {AMONG}", terms)

    def post(self, images: Iterable[tuple[int, Fields]]) -> None:
        """Enter images in the index, under their fields' values."""
        inverted, new = _inverted(images), []
        for (name, value), ids in inverted.items():
            [(term, count)] = self._db.execute(
                "INSERT INTO terms (name, value, folded, images) VALUES (?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET images = images + excluded.images"
                " RETURNING id, images",
                *(name, value, fold(value), len(ids)),
            )
            self._db.execute_many("INSERT INTO postings VALUES (?, ?)", ((term, i) for i in ids))
            if name == REPORT and count == len(ids):
                new.append((term, value))
        if any(name == REPORT for name, _ in inverted):
            Reports(self._db).change(new=new)

    def withdraw(self, images: Iterable[tuple[int, Fields]]) -> None:
        """Undo `post`, and forget the values that no image has any more."""
        db, inverted = self._db, _inverted(images)
        names, gone = {name for name, _ in inverted}, []
        for name in names:
            db.count(withdrawals(name))
        for (name, value), ids in inverted.items():
            term = db.value(
                "UPDATE terms SET images = images - ? WHERE name = ? AND value = ? RETURNING id",
                *(len(ids), name, value),
            )
            rows = ((term, image) for image in ids)
            db.execute_many("DELETE FROM postings WHERE term = ? AND image = ?", rows)
            emptied = db.execute("DELETE FROM terms WHERE id = ? AND images = 0", term).rowcount
            if emptied and name == REPORT:
                gone.append((term, value))
        if REPORT in names:
            Reports(db).change(gone=gone)


def _inverted(images: Iterable[tuple[int, Fields]]) -> dict[tuple[str, Value], list[int]]:
    inverted = defaultdict(list)
    for image, fields in images:
        for term in fields.items():
            inverted[term].append(image)
    return inverted
