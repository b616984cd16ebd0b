"""Find damage in the catalog, and mend the tables that follow from others."""

import json
from collections import Counter
from collections.abc import Iterator

import numpy as np

from likecase.records import Fields, Value
from likecase.store import terms
from likecase.store.database import Database

BATCH = 20_000
PRIME = 1_000_003
"""Two lists of ids count as equal if their lengths, and their sums of id² mod this, are."""


def damage(db: Database) -> list[str]:
    """Return what is wrong that only a backup can put right."""
    if (found := db.column("PRAGMA integrity_check(10)")) != ["ok"]:
        return found
    orphans = Counter((row[0], row[2]) for row in db.execute("PRAGMA foreign_key_check"))
    found = [f"{n:,} {table} refer to {to} that are gone" for (table, to), n in orphans.items()]
    size = (db.setting("dimensions") or 0) * np.dtype(db.setting("vector_type") or "f2").itemsize
    sql = "SELECT count(*) FROM images LEFT JOIN image_vectors USING (id) WHERE length(vector)"
    if lacking := db.value(f"{sql} IS NOT ?", size):
        found.append(f"{lacking:,} images have no vector, or one of the wrong length")
    if garbled := db.value("SELECT count(*) FROM images WHERE NOT json_valid(fields)"):
        found.append(f"the fields of {garbled:,} images cannot be read")
    return found


def mend(db: Database) -> list[str]:
    """Return what was mended. Writers are held up only if there is something."""
    with db.read():
        miscounted = (db.setting("images") or 0) != db.value("SELECT count(*) FROM images")
        misposted = not _postings_agree(db)
    mended = []
    if miscounted:
        with db.write():
            db.set("images", db.value("SELECT count(*) FROM images"))
        mended.append("the count of images")
    if misposted:
        with db.write():
            _post_again(db)
        mended.append("the index of fields")
    return mended


def _postings_agree(db: Database) -> bool:
    counts: Counter[tuple[str, Value]] = Counter()
    sums: Counter[tuple[str, Value]] = Counter()
    for batch in _fields(db):
        for image, fields in batch:
            counts.update(fields.items())
            for term in fields.items():
                sums[term] += image * image % PRIME
    held = db.execute(
        f"SELECT name, value, folded, images, count(image), sum(image * image % {PRIME})"
        " FROM terms LEFT JOIN postings ON term = id GROUP BY id"
    )
    wanted = {(*term, terms.fold(term[1]), n, n, sums[term]) for term, n in counts.items()}
    return set(held) == wanted and db.value("SELECT count(*) FROM postings") == counts.total()


def _post_again(db: Database) -> None:
    names = set(terms.field_names(db))
    db.execute("DELETE FROM postings")
    db.execute("DELETE FROM terms")
    for batch in _fields(db):
        terms.post(db, batch)
    for name in names.union(terms.field_names(db)):
        db.count(terms.withdrawals(name))


def _fields(db: Database) -> Iterator[list[tuple[int, Fields]]]:
    rows = db.execute("SELECT id, fields FROM images")
    while batch := rows.fetchmany(BATCH):
        yield [(image, json.loads(fields)) for image, fields in batch]
