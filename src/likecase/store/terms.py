"""The inverted index from each value of each field to its images."""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from unicodedata import normalize

from likecase.errors import QueryError
from likecase.records import Fields, Value
from likecase.store.database import Database


def fold(value: Value) -> str:
    """Return the spelling under which values count as equal."""
    whole = isinstance(value, float) and value.is_integer()
    return normalize("NFKC", str(int(value) if whole else value)).casefold()


def post(db: Database, images: Iterable[tuple[int, Fields]]) -> None:
    for (name, value), ids in _inverted(images).items():
        term = db.value(
            "INSERT INTO terms (name, value, folded, images) VALUES (?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET images = images + excluded.images RETURNING id",
            *(name, value, fold(value), len(ids)),
        )
        db.execute_many("INSERT INTO postings VALUES (?, ?)", ((term, image) for image in ids))


def withdrawals(name: str) -> str:
    """Return the counter that moves when a field loses postings. It does not spell the field."""
    return f"withdrawals {zlib.crc32(ascii(name).encode()) % 256}"


def withdraw(db: Database, images: Iterable[tuple[int, Fields]]) -> None:
    inverted = _inverted(images)
    for name in {name for name, _ in inverted}:
        db.count(withdrawals(name))
    for (name, value), ids in inverted.items():
        term = db.value(
            "UPDATE terms SET images = images - ? WHERE name = ? AND value = ? RETURNING id",
            *(len(ids), name, value),
        )
        rows = ((term, image) for image in ids)
        db.execute_many("DELETE FROM postings WHERE term = ? AND image = ?", rows)
        db.execute("DELETE FROM terms WHERE id = ? AND images = 0", term)


def field_names(db: Database) -> list[str]:
    """Hop from name to name in the index, which is quick however many values each has."""
    names = [""]
    while name := db.value("SELECT min(name) FROM terms WHERE name > ?", names[-1]):
        names.append(name)
    return names[1:]


def known_field(db: Database, name: str) -> str:
    """Return a field's name as stored, or raise an error that lists the known ones."""
    stored = str(name).strip().lower()
    if db.value("SELECT 1 FROM terms WHERE name = ? LIMIT 1", stored) is None:
        known = ", ".join(field_names(db)) or "none"
        raise QueryError(f"there is no field {name!r}; this archive has: {known}")
    return stored


def value_counts(db: Database, name: str, *, limit: int = -1) -> dict[Value, int]:
    """Return how many images have each value of a field, the commonest first."""
    sql = "SELECT value, images FROM terms WHERE name = ? ORDER BY images DESC, value LIMIT ?"
    return dict(db.execute(sql, name, limit))


def _inverted(images: Iterable[tuple[int, Fields]]) -> dict[tuple[str, Value], list[int]]:
    inverted = defaultdict(list)
    for image, fields in images:
        for term in fields.items():
            inverted[term].append(image)
    return inverted
