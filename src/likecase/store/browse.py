"""Pages of patients, series and images, and counts for each field, under a filter."""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, Literal

import numpy as np

from likecase.arrays import Integers, intersect
from likecase.hierarchy import CLASS_FIELD
from likecase.records import ID_FIELDS, REPORT, SEVERAL, Hit, Value
from likecase.store.database import AMONG, Database, listed
from likecase.store.fields import fold
from likecase.store.filters import CASE_SENSITIVE, Filters, Where
from likecase.store.images import Images
from likecase.store.patients import WITH_IDENTITY
from likecase.store.terms import Terms

Unit = Literal["patient", "series", "image"]
Need = Literal["regions", "automatic regions", "report"]
"""What an image must have for a method to find it."""
HAVING: dict[Need, str] = {
    "regions": "SELECT DISTINCT image FROM regions",
    "automatic regions": "SELECT DISTINCT image FROM regions WHERE origin = 'automatic'",
    "report": f"SELECT image FROM terms JOIN postings ON term = id WHERE name = '{REPORT}'",
}
ANY_SEVERAL = (
    "SELECT 1 FROM terms INDEXED BY terms_with_several WHERE name = ? AND instr(folded, '|')"
    " LIMIT 1"
)
BATCH = 1024
COVER_SAMPLE = 15
"""A series is shown by the middle one of this many slices, which spares reading them all."""


@dataclass(frozen=True)
class Group:
    """A patient, a series or an image, as far as it passes the filter."""

    cover: Hit
    images: int
    series: int


@dataclass(frozen=True)
class Page:
    """One page of groups."""

    groups: list[Group]
    after: int | None
    """Give this to get the next page. None on the last."""
    images: int
    """How many pass the filter, on all pages."""


@dataclass(frozen=True)
class Totals:
    """How much passes a filter."""

    images: int
    series: int
    patients: int
    series_without_patient: int


@dataclass(frozen=True)
class Facet:
    """How the values of one field are spread."""

    field: str
    distinct: int
    counts: list[tuple[Value, int]]
    """The commonest values, with how many images have each."""


class Browser:
    """Pages of patients, series and images, and counts for each field, under a filter."""

    def __init__(self, db: Database) -> None:
        self._db, self._images = db, Images(db)
        self._terms, self._filters = Terms(db), Filters(db)

    def page(
        self, per: Unit = "series", *, where: Where | None = None, after: int = 0, limit: int = 100
    ) -> Page:
        """Return groups in the order they were added, so that adding never shifts a page.

        A series of an unknown patient stands for a patient of its own.
        """
        with self._db.read():
            allowed = self._filters.passing(where) if where else None
            found = list(islice(self._groups(per, allowed, after), limit + 1))
            shown = found[:limit]
            about = [self._cover(members, per) for members in shown]
            covers = self._images.fetch([cover for cover, _ in about])
            groups = [
                Group(cover.as_hit(), len(members), series)
                for cover, members, (_, series) in zip(covers, shown, about, strict=True)
            ]
            total = self.count() if allowed is None else len(allowed)
        return Page(groups, int(shown[-1][0]) if len(found) > limit else None, total)

    def totals(self, *, where: Where | None = None) -> Totals:
        """Count the images that pass a filter, and their series and patients."""
        sql = (
            "SELECT count(*), count(DISTINCT series), count(DISTINCT patient),"
            f" count(DISTINCT series) FILTER (WHERE patient IS NULL) FROM {WITH_IDENTITY}"
        )
        with self._db.read():
            if not where:
                return self._db.cached("totals", lambda: Totals(*self._db.execute(sql).fetchone()))
            passing = listed(self._filters.passing(where))
            return Totals(*self._db.execute(f"{sql} WHERE images.id {AMONG}", passing).fetchone())

    def count(self, *, where: Where | None = None, having: Need | None = None) -> int:
        """Count the images that pass a filter, and that have regions or a report if asked."""
        db = self._db
        with db.read():
            passing = self._filters.unsorted(where) if where else None
            if having is None:
                return int(db.setting("images") or 0) if passing is None else len(passing)
            ids = db.cached(("having", having), lambda: db.ids(HAVING[having]))
            return len(ids) if passing is None else int(passing.holds(ids).sum())

    def spelling(self, name: str, value: str) -> Value:
        """Return the commonest of the spellings that a filter takes as equal to a value."""
        sql = "SELECT value FROM terms WHERE name = ? AND folded = ? ORDER BY images DESC, id"
        held = [] if name in CASE_SENSITIVE else self._db.column(sql, name, fold(value))
        return next(iter(held), value)

    def facets(self, *, where: Where | None = None, limit: int = 12) -> list[Facet]:
        """Count each field's values under the conditions on all the other fields.

        So a count says what choosing that value, as well or instead, would show.
        """
        db = self._db
        with db.read():
            conditions = {str(name).strip().lower(): each for name, each in (where or {}).items()}
            if conditions:
                self._filters.passing(conditions)  # Refuses an unknown field.
            facets = []
            for name in (name for name in self._terms.field_names() if name != REPORT):
                others = {other: each for other, each in conditions.items() if other != name}
                facets.append(
                    self._facet(name, self._filters.passing(others) if others else None, limit)
                )
        return [facet for facet in facets if facet.counts]

    def _groups(self, per: Unit, allowed: Integers | None, after: int) -> Iterator[Integers]:
        """Yield the ids of each group whose first id is past `after`, in the order of those."""
        met: set[int] = set()
        for image in self._ids(allowed, after):
            if image not in met:
                members = self._members(image, per)
                members = members if allowed is None else intersect(members, allowed)
                met.update(members.tolist())
                if members[0] == image:
                    yield members

    def _ids(self, allowed: Integers | None, after: int) -> Iterator[int]:
        while True:
            if allowed is None:
                sql = "SELECT id FROM images WHERE id > ? ORDER BY id LIMIT ?"
                batch = self._db.ids(sql, after, BATCH)
            else:
                batch = allowed[np.searchsorted(allowed, after, side="right") :][:BATCH]
            if not len(batch):
                return
            yield from batch.tolist()
            after = int(batch[-1])

    def _members(self, image: int, per: Unit) -> Integers:
        if per == "image":
            return np.array([image])
        series = "series = (SELECT series FROM images WHERE id = ?1)"
        if per == "series":
            return self._db.ids(f"SELECT id FROM images WHERE {series}", image)
        patient = f"SELECT patient FROM {WITH_IDENTITY} WHERE images.id = ?1"
        identities = f"SELECT id FROM identities WHERE patient = ({patient})"
        members = self._db.ids(f"SELECT id FROM images WHERE identity IN ({identities})", image)
        unknown = f"SELECT images.id FROM {WITH_IDENTITY} WHERE {series} AND patient IS NULL"
        return members if len(members) else self._db.ids(unknown, image)

    def _cover(self, members: Integers, per: Unit) -> tuple[int, int]:
        """Return the image that shows a group, and how many series the group has."""
        if len(members) == 1:
            return int(members[0]), 1
        sample = members[:: -(-len(members) // COVER_SAMPLE)]
        sql = f"SELECT id, series FROM images WHERE id {AMONG} ORDER BY series, position, id"
        rows = self._db.execute(sql, listed(sample)).fetchall()
        middle, count = rows[len(rows) // 2][1], len({series for _, series in rows})
        if per == "patient" and len(sample) < len(members):
            sql = f"SELECT count(DISTINCT series) FROM images WHERE id {AMONG}"
            count = self._db.value(sql, listed(members))
        slices = [image for image, series in rows if series == middle]
        return slices[len(slices) // 2], count

    def _facet(self, name: str, among: Integers | None, limit: int) -> Facet:
        """Count as a filter does: spellings together, and a|b or a/b under a as well."""
        if name != CLASS_FIELD and (name in ID_FIELDS or not self._db.value(ANY_SEVERAL, name)):
            return Facet(name, *self._commonest(name, among, limit))
        spelt: dict[str, Value] = {}
        counts: Counter[str] = Counter()
        for value, count in self._commonest(name, among, -1)[1]:
            parts = [*filter(None, value.split(SEVERAL))] if isinstance(value, str) else [value]
            for part in parts:
                spelt.setdefault(fold(part), part)
            above = (
                accumulate(fold(value).split("/"), "{}/{}".format) if name == CLASS_FIELD else ()
            )
            counts.update(dict.fromkeys([*map(fold, parts), *above], count))
        held = [(spelt[key], count) for key, count in counts.most_common() if key in spelt]
        return Facet(name, len(held), held[:limit])

    def _commonest(
        self, name: str, among: Integers | None, limit: int
    ) -> tuple[int, list[tuple[Value, int]]]:
        """Return how many values some images have, and the commonest; all if `limit` is -1."""
        db, same = self._db, "value" if name in CASE_SENSITIVE else "folded"
        # One entry for all fields, or they would push everything else out of the cache.
        held: dict[Hashable, Any] = db.cached("facets", dict)
        if among is None:
            if (name, limit) not in held:
                # Beside max(), SQLite takes `value` from the row that has the maximum.
                held[name, limit] = db.execute(
                    "SELECT value, sum(images), count(*) OVER (), max(images) FROM terms"
                    f" WHERE name = ? GROUP BY {same} ORDER BY 2 DESC, 1 LIMIT ?",
                    *(name, limit),
                ).fetchall()
            rows = held[name, limit]
            return rows[0][2] if rows else 0, [row[:2] for row in rows]
        if name not in held:
            held[name] = self._column(name, same)
        counts = np.bincount(held[name][among], minlength=1)
        present = 1 + np.flatnonzero(counts[1:])
        order = np.argsort(-counts[present], kind="stable")
        terms = present[order if limit < 0 else order[:limit]].tolist()
        values = dict(db.execute(f"SELECT id, value FROM terms WHERE id {AMONG}", listed(terms)))
        return len(present), [(values[term], int(counts[term])) for term in terms]

    def _column(self, name: str, same: str) -> Integers:
        """Return, by image id, the commonest term that equals the image's in a column; or 0."""
        images, terms = self._db.pairs(
            "SELECT image, usual FROM postings JOIN (SELECT id, first_value(id) OVER"
            f" (PARTITION BY {same} ORDER BY images DESC, id) usual FROM terms WHERE name = ?)"
            " ON term = id",
            name,
        )
        column = np.zeros(1 + self._db.last_id("images"), np.int32)
        column[images] = terms
        return column
