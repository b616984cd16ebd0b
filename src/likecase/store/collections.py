"""Named sets of cases, each with a note, for teaching."""

from collections.abc import Iterable
from dataclasses import dataclass

from likecase.errors import QueryError
from likecase.records import Hit
from likecase.store.access_log import AccessLog
from likecase.store.conflicts import last_seen, note_conflict
from likecase.store.database import Database
from likecase.store.edits import Change, Edits, current_user
from likecase.store.images import Images

VISIBLE = "(shared OR owner = ?)"
"""SQL for the collections that a user may see."""


@dataclass(frozen=True)
class Collection:
    """A named set of cases."""

    id: int
    name: str
    size: int
    shared: bool = True
    """Whether others than its owner see it."""
    owner: str | None = None
    """Who made it, where that is known."""


class Collections:
    """The collections that the current user sees: the shared ones, and their own.

    Every change to a name or a case goes into the edit log.
    """

    def __init__(self, db: Database, edits: Edits, log: AccessLog) -> None:
        self._db, self._edits, self._log, self._images = db, edits, log, Images(db)

    def all(self) -> list[Collection]:
        """Return every collection, by name."""
        return self._select("1 ORDER BY name COLLATE NOCASE, shared")

    def get(self, collection: int) -> Collection:
        """Return the collection that has this id."""
        if not (found := self._select("id = ?", collection)):
            raise QueryError(f"there is no collection {collection} in this archive")
        return found[0]

    def find(self, name: str, *, shared: bool | None = None) -> Collection | None:
        """Return the collection of this name, if any; without `shared`, a private one first."""
        condition = "name = ? AND coalesce(shared = ?, 1) ORDER BY shared"
        return next(iter(self._select(condition, " ".join(name.split()), shared)), None)

    def create(self, name: str, *, shared: bool | None = None) -> Collection:
        """Return the collection of this name, which is made if there is none.

        Without `shared`, either kind will do, the user's own first, and a new one is shared.
        """
        with self._edits.editing("create collection"):
            if found := self.find(name, shared=shared):
                return found
            sql = "INSERT INTO collections (owner, shared) VALUES (?, ?) RETURNING id"
            collection = self._db.value(sql, current_user(), shared is not False)
            self._set_name(collection, _name(name))
            return self.get(collection)

    def share(self, collection: int, shared: bool = True) -> Collection:
        """Show a collection to everyone, or keep it to its owner if nobody else worked on it."""
        with self._db.write():
            held = self.get(collection)
            if held.shared and not shared:
                self._refuse_if_others_work(held)
            self._db.execute("UPDATE collections SET shared = ? WHERE id = ?", shared, held.id)
            self._refuse_if_taken(held.id, held.name)
            if shared != held.shared:
                what = "share collection" if shared else "make collection private"
                self._log.record("change", what, self._notes(held.id), detail=f"number {held.id}")
            return self.get(collection)

    def rename(self, collection: int, name: str) -> Collection:
        """Give a collection a name that no other has."""
        with self._edits.editing("rename collection"):
            self._set_name(self.get(collection).id, _name(name))
            return self.get(collection)

    def delete(self, collection: int) -> None:
        """Delete a collection and its notes. Its images stay in the archive."""
        with self._edits.editing("delete collection"):
            for image in reversed(self._notes(self.get(collection).id)):
                self._set_note(collection, image, None)
            self._set_name(collection, None)

    def save(self, collection: int, image: int, note: str | None = None) -> None:
        """Put an image into a collection. Without a `note`, it keeps any that it has there."""
        with self._edits.editing("save case"):
            self.get(collection)
            image = int(self._images.get(image).id)
            held = self._note(collection, image) or ""
            self._set_note(collection, image, held if note is None else note)

    def rewrite_note(self, collection: int, image: int, note: str, *, was: str) -> None:
        """Replace a note by one that was written from the text `was`.

        Raises ConflictError if it has changed since, whoever changed it, unless `last_seen` allows
        that edit. If it has not, the writer has seen it, and may replace another person's.
        """
        with self._db.write():
            held = self._note(self.get(collection).id, image)
            sql = "SELECT max(edit) FROM changes WHERE image = ? AND kind = 'note' AND key = ?"
            latest = self._db.value(sql, image, collection) or 0
            if held not in (was, note) and latest > (last_seen.get() or 0):
                raise note_conflict(self._edits.get(latest).user, image, held, latest)
            token = last_seen.set(latest)
            try:
                self.save(collection, image, note)
            finally:
                last_seen.reset(token)

    def save_all(self, collection: int, images: Iterable[int], note: str | None = None) -> None:
        """Like `save` for each image, but as one edit."""
        with self._edits.editing("save cases"):
            self.get(collection)
            for image in images:
                self.save(collection, image, note)

    def discard(self, collection: int, image: int) -> None:
        """Take an image out of a collection, with its note."""
        with self._edits.editing("discard case"):
            self._set_note(self.get(collection).id, int(image), None)

    def cases(self, collection: int) -> list[Hit]:
        """Return the images in the order they were saved, each with `details["note"]`."""
        with self._db.read():
            notes = self._notes(self.get(collection).id)
            pictures = self._images.thumbnails(list(notes))
            return [
                image.as_hit(thumbnail=pictures.get(image.id), details={"note": notes[image.id]})
                for image in self._images.fetch(list(notes))
            ]

    def notes_on(self, image: int) -> dict[int, str]:
        """Return an image's note in each collection that holds it, by the collection's id."""
        sql = "SELECT id, note FROM members JOIN collections ON id = collection WHERE image = ?"
        return dict(self._db.execute(f"{sql} AND {VISIBLE}", image, current_user()))

    def named(self, given: str | int) -> Collection:
        """Return the collection that has this name, or else this id."""
        if isinstance(given, str) and (found := self.find(given)):
            return found
        if not isinstance(given, str) or (given.isdecimal() and len(given) < 16):
            return self.get(int(given))
        known = ", ".join(each.name for each in self.all()) or "none"
        raise QueryError(f"there is no collection {given!r}; this archive has: {known}")

    def has_imported(self, key: str) -> bool:
        """Tell whether the collections of an export have been taken in, given a hash of them."""
        return bool(self._db.setting(f"imported {key}"))

    def mark_imported(self, key: str) -> None:
        """Note that they have, inside an edit."""
        self._db.set(f"imported {key}", 1)

    def revert(self, change: Change) -> bool:
        """Take back a change to a note or a name, inside an edit. False if it has changed since."""
        collection = int(change.key)
        sql = f"SELECT name FROM collections WHERE id = ? AND {VISIBLE}"
        if not (found := self._db.column(sql, collection, current_user())):
            return False
        [name] = found
        if change.image is not None:
            if name is None or self._note(collection, change.image) != change.after:
                return False
            self._set_note(collection, change.image, change.before)
        elif name != change.after or (change.before is None and self._notes(collection)):
            return False
        else:
            self._set_name(collection, change.before)
        return True

    def _note(self, collection: int, image: int) -> str | None:
        sql = "SELECT note FROM members WHERE collection = ? AND image = ?"
        note: str | None = self._db.value(sql, collection, image)
        return note

    def _notes(self, collection: int) -> dict[int, str]:
        sql = "SELECT image, note FROM members WHERE collection = ? ORDER BY rowid"
        return dict(self._db.execute(sql, collection))

    def _set_note(self, collection: int, image: int, note: str | None) -> None:
        self._edits.record([Change("note", image, collection, self._note(collection, image), note)])
        if note is None:
            sql = "DELETE FROM members WHERE collection = ? AND image = ?"
            self._db.execute(sql, collection, image)
        else:
            sql = "INSERT INTO members VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET note = ?3"
            self._db.execute(sql, collection, image, note)

    def _set_name(self, collection: int, name: str | None) -> None:
        self._refuse_if_taken(collection, name)
        held = self._db.value("SELECT name FROM collections WHERE id = ?", collection)
        self._edits.record([Change("collection", None, collection, held, name)])
        self._db.execute("UPDATE collections SET name = ? WHERE id = ?", name, collection)

    def _refuse_if_taken(self, collection: int, name: str | None) -> None:
        """Refuse a name that a shared collection has, or one of the user's private ones."""
        alike = "shared = (SELECT shared FROM collections WHERE id = ?)"
        if self._select(f"name = ? AND id != ? AND {alike}", name, collection, collection):
            raise QueryError(f"another collection is called {name!r}")

    def _refuse_if_others_work(self, collection: Collection) -> None:
        user = current_user()
        if not self._select("id = ? AND owner = ?", collection.id, user):
            raise QueryError("only the person who made a collection can make it private")
        if others := self._db.column(
            "SELECT DISTINCT user FROM changes JOIN edits ON edits.id = edit"
            " WHERE kind = 'note' AND key = ?1 AND user != ?2"
            " AND image IN (SELECT image FROM members WHERE collection = ?1) ORDER BY 1",
            *(collection.id, user),
        ):
            raise QueryError(f"it must stay shared, since it holds work by {', '.join(others)}")

    def _select(self, condition: str, *values: object) -> list[Collection]:
        size = "SELECT count(*) FROM members WHERE collection = id"
        rows = self._db.execute(
            f"SELECT id, name, ({size}), shared, owner FROM collections"
            f" WHERE name NOT NULL AND {VISIBLE} AND {condition}",
            *(current_user(), *values),
        )
        return [Collection(n, name, size, bool(shared), by) for n, name, size, shared, by in rows]


def _name(given: str) -> str:
    if not (name := " ".join(given.split())):
        raise QueryError("a collection needs a name")
    return name
