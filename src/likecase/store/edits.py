"""The edit log: who changed which label, region, note or collection, when, and from what."""

import getpass
import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from likecase.arrays import Integers
from likecase.errors import QueryError
from likecase.records import REPORT
from likecase.store.database import AMONG, Database, batches, listed
from likecase.store.fields import LABEL, field_name, field_value
from likecase.store.filing import Filing
from likecase.store.images import Ids, Images

ChangeKind = Literal["label", "region", "note", "collection"]
SHOWN_CHANGES = 100

acting_user: ContextVar[str | None] = ContextVar("acting_user", default=None)
"""Whose name edits get, if not that of the account which runs the program."""
edits_made: ContextVar[list[int] | None] = ContextVar("edits_made", default=None)
"""A list that gets the id of each edit, once that is committed."""


class Change(NamedTuple):
    """One value that an edit changed. None stands for a thing that is not there."""

    kind: ChangeKind
    image: int | None
    """None for a collection's name."""
    key: str | int
    """A field's name, the first id of a region, or the id of a collection."""
    before: Any
    after: Any


@dataclass(frozen=True)
class Edit:
    """One thing that a person did."""

    id: int
    time: datetime
    user: str
    action: str
    """Such as "label", "draw region" or "save case"."""
    undoes: int | None
    """The edit that this one took back."""
    undone: bool
    """Whether it has been taken back, and not done again."""
    count: int
    """How many values it changed."""
    changes: list[Change]
    """The first hundred of those."""

    @property
    def summary(self) -> str:
        """One line that says what was done, such as "label: grade on image 4"."""
        names = {c.key for c in self.changes if c.kind == "label"}
        names |= {c.after or c.before for c in self.changes if c.kind == "collection"}
        images = sorted({c.image for c in self.changes if c.image is not None})
        more = " and more" if len(images) > 5 or self.count > len(self.changes) else ""
        where = f"image{'s' * (len(images) > 1)} {', '.join(map(str, images[:5]))}{more}"
        parts = ", ".join(sorted(map(str, names))), where if images else ""
        return f"{self.action}: {' on '.join(filter(None, parts))}"


@cache
def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def current_user() -> str:
    return acting_user.get() or _account()


class Edits:
    """Writes and reads the edit log, and sets labels as edits."""

    def __init__(self, db: Database) -> None:
        self._db, self._images, self._filing = db, Images(db), Filing(db)
        self._open = threading.local()
        self.on_edit: Callable[[int, str, list[int]], None] = lambda edit, action, images: None
        """Is called at the end of each edit, inside its write. By raising, it takes it back."""

    @contextmanager
    def editing(self, action: str, *, undoes: int | None = None) -> Iterator[None]:
        """Write, and log all that is recorded meanwhile as one edit. Calls may be nested."""
        if hasattr(self._open, "edit"):
            yield
            return
        self._open.edit, self._open.about = None, (action, undoes)
        try:
            with self._db.write():
                yield
                if (edit := self._open.edit) is not None:
                    sql = "SELECT DISTINCT image FROM changes WHERE edit = ? AND image NOT NULL"
                    self.on_edit(edit, action, self._db.column(sql, edit))
                    if (made := edits_made.get()) is not None:
                        self._db.after_commit(lambda: made.append(edit))
        finally:
            del self._open.edit

    def record(self, changes: Iterable[Change]) -> None:
        """Add to the open edit. What changes nothing is left out, and so is an empty edit."""
        rows = [(*each[:3], json.dumps(each.before), json.dumps(each.after)) for each in changes]
        if not (rows := [row for row in rows if row[-2] != row[-1]]):
            return
        if self._open.edit is None:
            self._open.edit = self._db.value(
                "INSERT INTO edits (time, user, action, undoes) VALUES (?, ?, ?, ?) RETURNING id",
                *(datetime.now(UTC).isoformat(), current_user(), *self._open.about),
            )
        self._db.execute_many(
            "INSERT INTO changes (edit, kind, image, key, before, after) VALUES (?, ?, ?, ?, ?, ?)",
            ((self._open.edit, *row) for row in rows),
        )

    def label(self, images: Ids, values: Mapping[str, object]) -> None:
        """Set fields on images. None takes a label back, and shows again what it hid."""
        named = {field_name(name): value for name, value in values.items()}
        given = {name: field_value(name, value) for name, value in named.items()}
        with self.editing("label"):
            for batch in batches(list(images)):
                found, changes = dict(self._images.layers(batch)), []
                for image, layers in found.items():
                    held = layers.get(LABEL, {})
                    changes += [Change("label", image, n, held.get(n), v) for n, v in given.items()]
                    layers[LABEL] = {n: v for n, v in (held | given).items() if v is not None}
                self._filing.set_layers(found)
                self.record(changes)
            # A report replaces one that was typed on another image of the study.
            if given.get(REPORT) is not None:
                whole = self._images.of_series([], studies=self._images.studies_of(images))
                others = self._images.layers(list(set(whole.tolist()).difference(images)))
                typed = [image for image, layers in others if REPORT in layers.get(LABEL, {})]
                self.label(typed, {REPORT: None})

    def get(self, edit: int) -> Edit:
        if not (found := self._select("id = ?", edit)):
            raise QueryError(f"there is no edit {edit} in this archive")
        return found[0]

    def latest(self, *, images: Integers | None, user: str | None, limit: int) -> list[Edit]:
        """Return the last edits, of some images or of one user, the newest first."""
        condition, values = "coalesce(user = ?, 1)", [user]
        if images is not None:
            condition += f" AND id IN (SELECT edit FROM changes WHERE image {AMONG})"
            values.append(listed(images))
        return self._select(f"{condition} ORDER BY id DESC LIMIT ?", *values, limit)

    def last_in_force(self, user: str) -> int | None:
        """Return a user's last edit that is no undoing, and has not been undone."""
        sql = "SELECT id FROM edits WHERE user = ? AND undoes IS NULL ORDER BY id DESC"
        return next((n for (n,) in self._db.execute(sql, user) if not self._is_undone(n)), None)

    def changes(self, edit: int, *, limit: int = -1) -> list[Change]:
        sql = "SELECT kind, image, key, before, after FROM changes WHERE edit = ? ORDER BY rowid"
        rows = self._db.execute(f"{sql} LIMIT ?", edit, limit)
        return [Change(*row[:3], *map(json.loads, row[3:])) for row in rows]

    def region_as_it_was(self, region: int) -> Change | None:
        """Return the change that ended a region, unless that outline has been restored since."""
        sql = "SELECT edit FROM changes WHERE kind = 'region' AND json_extract(before, '$.id') = ?"
        if (edit := self._db.value(f"{sql} ORDER BY rowid DESC LIMIT 1", region)) is None:
            return None
        ended = (c for c in self.changes(edit) if c.kind == "region" and c.before)
        return next((change for change in ended if change.before["id"] == region), None)

    def hand_on(self, old: int, new: int) -> None:
        """Give an image's history and its places in collections to the image that replaces it."""
        for table in ("changes", "members"):
            self._db.execute(f"UPDATE OR IGNORE {table} SET image = ? WHERE image = ?", new, old)

    def worked_on(self, images: Ids) -> set[int]:
        """Return those of the images that hold a label, a drawing, a correction or a note."""
        labelled = {image for image, layers in self._images.layers(images) if layers.get(LABEL)}
        sql = (
            "SELECT value FROM json_each(?) WHERE value IN corrected"
            " OR value IN (SELECT image FROM members) OR value IN (SELECT image FROM dismissals)"
            " OR EXISTS (SELECT 1 FROM regions WHERE image = value"
            " AND (origin = 'drawn' OR edited))"
        )
        return labelled.union(self._db.column(sql, listed(images)))

    def _is_undone(self, edit: int) -> bool:
        """Tell whether an edit stands undone. An undoing can be undone in turn."""
        undone = False
        while edit := self._db.value("SELECT max(id) FROM edits WHERE undoes = ?", edit):
            undone = not undone
        return undone

    def _select(self, condition: str, *values: object) -> list[Edit]:
        """Return some edits, but none to another person's private collection."""
        count = "SELECT count(*) FROM changes WHERE edit = edits.id"
        private = (
            "SELECT 1 FROM changes JOIN collections ON collections.id = key WHERE edit = edits.id"
            " AND kind IN ('note', 'collection') AND NOT shared AND owner != ?"
        )
        rows = self._db.execute(
            f"SELECT id, time, user, action, undoes, ({count}) FROM edits"
            f" WHERE NOT EXISTS ({private}) AND {condition}",
            *(current_user(), *values),
        ).fetchall()
        return [
            Edit(
                *(edit, datetime.fromisoformat(time), user, action, undoes),
                undone=self._is_undone(edit),
                count=count,
                changes=self.changes(edit, limit=SHOWN_CHANGES),
            )
            for edit, time, user, action, undoes, count in rows
        ]
