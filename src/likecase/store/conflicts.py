"""Keep one person's edit from silently replacing another's.

The edit log tells who last set each value. So an edit is first made, then compared with the log
in the same transaction, and rolled back if it replaced work that its maker has not been shown.
"""

import json
from contextvars import ContextVar
from datetime import datetime
from typing import Any

from likecase.errors import LikecaseError
from likecase.store.database import Database
from likecase.store.edits import Change

last_seen: ContextVar[int | None] = ContextVar("last_seen", default=None)
"""Other people's edits up to this number may be replaced. None, outside a server, allows all."""

PARTS = {
    "value": ("kind != 'region'", "nullif({0}, 'null')"),
    "label": ("kind = 'region'", "json_extract({0}, '$.label')"),
    "outline": ("kind = 'region'", "json_extract({0}, '$.box') || json_extract({0}, '$.crop')"),
}
"""What can be replaced on its own: which changes have it, and SQL for it, NULL if it is unset."""
QUOTED = 200


class ConflictError(LikecaseError):
    """An edit would replace another person's."""

    def __init__(self, message: str, edit: int) -> None:
        super().__init__(message)
        self.edit = edit
        """The number to which `last_seen` must be set for it to go through."""


def refuse_overwriting(db: Database, edit: int) -> None:
    """Raise ConflictError if an edit, not yet committed, replaces unseen work of others."""
    if (seen := last_seen.get()) is None:
        return
    if not (replaced := [row for part in PARTS for row in _replaced(db, edit, seen, part)]):
        return
    latest, user, time, _, kind, image, key, before, after, part = max(replaced, key=lambda r: r[0])
    what = _told(Change(kind, image, key, json.loads(before), json.loads(after)), part)
    others = sum(row[3] for row in replaced) - 1
    raise ConflictError(
        f"{user} {what} at {datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}, and this "
        f"would replace that{f' and {others:,} more by others' if others else ''}",
        latest,
    )


def note_conflict(user: str, image: int, held: str | None, edit: int) -> ConflictError:
    """Return the refusal of a note that was written from a text which has changed since."""
    if held is None:
        return ConflictError(f"{user} took image {image} out, and this would put it back", edit)
    what = _told(Change("note", image, 0, held, None), "value")
    return ConflictError(f"{user} {what} meanwhile, and this would replace that", edit)


def _replaced(db: Database, edit: int, seen: int, part: str) -> list[tuple[Any, ...]]:
    """Return a row for the latest of others' values that an edit replaces, with their count.

    An undoing is spared, since it is refused anyway if its values have changed.
    """
    condition, value = PARTS[part]

    def alters(change: str) -> str:
        return f"{value.format(f'{change}.before')} IS NOT {value.format(f'{change}.after')}"

    return db.execute(
        "SELECT max(theirs.edit), author.user, author.time, count(*),"
        " mine.kind, mine.image, mine.key, mine.before, mine.after, ?"
        " FROM changes mine JOIN edits own ON own.id = mine.edit"
        " JOIN changes theirs ON theirs.rowid = (SELECT max(rowid) FROM changes earlier"
        " INDEXED BY changes_by_image WHERE image IS mine.image AND kind = mine.kind"
        f" AND key = mine.key AND edit < mine.edit AND {alters('earlier')})"
        " JOIN edits author ON author.id = theirs.edit"
        f" WHERE mine.edit = ? AND own.undoes IS NULL AND mine.{condition} AND {alters('mine')}"
        f" AND {value.format('mine.before')} NOT NULL"
        " AND NOT (mine.kind = 'note' AND mine.before = '\"\"' AND mine.after != 'null')"
        " AND author.user != own.user AND theirs.edit > ? GROUP BY mine.edit",
        *(part, edit, seen),
    ).fetchall()


def _told(change: Change, part: str) -> str:
    """Say what another person did, given the change that would replace it."""
    held = change.before["label"] if change.kind == "region" else change.before
    quoted = f"“{str(held)[:QUOTED]}{'…' * (len(str(held)) > QUOTED)}”"
    if change.kind == "label":
        return f"set {change.key} to {quoted} on image {change.image}"
    if change.kind == "note":
        return f"saved image {change.image}{f' with the note {quoted}' if held else ''}"
    if change.kind == "collection":
        return f"named the collection {quoted}"
    if part == "label":
        return f"labelled a region of image {change.image} {quoted}"
    return f"drew a region on image {change.image}"
