"""Named sets of cases, each with a note, for teaching."""

from dataclasses import dataclass, replace

from likecase.errors import QueryError
from likecase.records import Hit
from likecase.store import images
from likecase.store.database import Database


@dataclass(frozen=True)
class Collection:
    id: int
    name: str
    size: int


class Collections:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Collection]:
        return self._select("1 ORDER BY name COLLATE NOCASE")

    def get(self, collection: int) -> Collection:
        if not (found := self._select("id = ?", collection)):
            raise QueryError(f"there is no collection {collection} in this archive")
        return found[0]

    def create(self, name: str) -> Collection:
        """Return the collection of this name, which is made if there is none."""
        with self._db.write():
            self._db.execute("INSERT OR IGNORE INTO collections (name) VALUES (?)", _name(name))
            return self._select("name = ?", _name(name))[0]

    def rename(self, collection: int, name: str) -> Collection:
        with self._db.write():
            renamed = replace(self.get(collection), name=_name(name))
            if self._select("name = ? AND id != ?", renamed.name, collection):
                raise QueryError(f"another collection is called {renamed.name!r}")
            sql = "UPDATE collections SET name = ? WHERE id = ?"
            self._db.execute(sql, renamed.name, collection)
        return renamed

    def delete(self, collection: int) -> None:
        """Delete a collection and its notes. Its images stay in the archive."""
        with self._db.write():
            self.get(collection)
            self._db.execute("DELETE FROM collections WHERE id = ?", collection)

    def save(self, collection: int, image: int, note: str | None = None) -> None:
        """Put an image into a collection. Without a `note`, it keeps any that it has there."""
        with self._db.write():
            self.get(collection)
            images.fetch(self._db, [image])
            self._db.execute(
                "INSERT INTO members VALUES (?1, ?2, coalesce(?3, ''))"
                " ON CONFLICT DO UPDATE SET note = coalesce(?3, note)",
                *(collection, image, note),
            )

    def discard(self, collection: int, image: int) -> None:
        with self._db.write():
            self.get(collection)
            sql = "DELETE FROM members WHERE collection = ? AND image = ?"
            self._db.execute(sql, collection, image)

    def cases(self, collection: int) -> list[Hit]:
        """Return the images in the order they were saved, each with `details["note"]`."""
        with self._db.read():
            self.get(collection)
            sql = "SELECT image, note FROM members WHERE collection = ? ORDER BY rowid"
            notes = dict(self._db.execute(sql, collection))
            pictures = images.thumbnails(self._db, list(notes))
            return [
                image.as_hit(thumbnail=pictures.get(image.id), details={"note": notes[image.id]})
                for image in images.fetch(self._db, list(notes))
            ]

    def _select(self, condition: str, *values: object) -> list[Collection]:
        size = "SELECT count(*) FROM members WHERE collection = id"
        sql = f"SELECT id, name, ({size}) FROM collections WHERE {condition}"
        return [Collection(*row) for row in self._db.execute(sql, *values)]


def _name(given: str) -> str:
    if not (name := " ".join(given.split())):
        raise QueryError("a collection needs a name")
    return name
