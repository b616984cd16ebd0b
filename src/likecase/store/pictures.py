"""Plain pictures, which have no header to say what series they are in."""

import os
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from likecase.store.database import AMONG, Database, listed, marks
from likecase.store.images import Ids

JOINED, APART = "pictures:", "picture:"
"""How the key of a series starts if pictures were put into it, or one was taken out by a person."""
IS_PLACED = f"(key GLOB '{JOINED}*' OR key GLOB '{APART}*')"
FROM = "FROM images JOIN sources ON sources.id = source JOIN series ON series.id = series"
IS_PLAIN = (
    "position IS NULL AND uid IS NULL AND study IS NULL AND displaced IS NULL AND role != 'mask'"
    " AND digest NOT NULL AND NOT EXISTS (SELECT 1 FROM images other"
    " WHERE other.source = images.source AND other.member = images.member AND other.page > 0)"
)


class StoredPicture(NamedTuple):
    """A picture, with what it takes to decide on its series."""

    id: int
    name: str
    """Its path, and its name in a zip."""
    size: str
    series_key: str
    identity: int | None


class Pictures:
    """Finds the pictures that may be the numbered slices of one scan."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def folders(self, *, after: int, among: Ids = ()) -> Iterator[str]:
        """Yield the folder of each picture that is new, or among some, or in a doubtful series.

        A series is doubtful if its pictures were joined, and then given to different patients.
        """
        doubtful = (
            f"SELECT min(images.id) FROM series JOIN images ON series = series.id"
            f" WHERE key GLOB '{JOINED}*' GROUP BY series HAVING count(DISTINCT identity) > 1"
        )
        chosen = "SELECT id FROM images WHERE id > ? UNION SELECT value FROM json_each(?)"
        sql = f"SELECT path, member {FROM} WHERE images.id IN ({chosen} UNION {doubtful})"
        for row in self._db.execute(f"{sql} AND {IS_PLAIN}", after, listed(among)):
            yield os.path.dirname(_name(*row))

    def in_folder(self, folder: str) -> Iterator[StoredPicture]:
        """Yield the pictures that lie directly in a folder, which may be inside a zip."""
        start = os.fsencode(os.path.join(folder, ""))
        holders = [
            start[:end] for end in range(len(start)) if start[end : end + 1] in (b"/", b"\\")
        ]
        rows = self._db.execute(
            "SELECT images.id, path, member, json_extract(geometry, '$.shape'), key, identity"
            f" {FROM} WHERE (path IN ({marks(holders)}) OR path BETWEEN ? AND ?) AND {IS_PLAIN}",
            *(*holders, start, start + b"\xff"),
        )
        for image, path, member, *rest in rows:
            if os.path.dirname(name := _name(path, member)) == folder:
                yield StoredPicture(image, name, *rest)

    def places(self, ids: Ids) -> Mapping[int, tuple[str, int]]:
        """Return the series key and the number of those pictures that were joined or set apart."""
        sql = f"SELECT images.id, key, instance {FROM} WHERE images.id {AMONG} AND {IS_PLACED}"
        return {image: (key, number) for image, key, number in self._db.execute(sql, listed(ids))}


def _name(path: bytes, member: str) -> str:
    return os.path.join(os.fsdecode(path), member) if member else os.fsdecode(path)
