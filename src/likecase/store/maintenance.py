"""Maintain the catalog as a whole: find damage, repair, erase, compact and back up."""

import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from likecase.errors import ArchiveError
from likecase.locations import CATALOG_NAME, INBOX_NAME, stamp_of
from likecase.records import Value
from likecase.store import database, scrub
from likecase.store.catalog import Catalog
from likecase.store.database import BATCH
from likecase.store.fields import fold, merged
from likecase.store.index.table import table_of
from likecase.store.terms import withdrawals

UNERASED = "unerased"
"""A setting that counts the removals whose traces have yet to be erased."""
LARGEST_COMPACTED = 8 * 2**30
"""In bytes. Other writers would have to wait too long for a larger catalog."""
VACUUM = (
    "import sqlite3, sys;"
    "sqlite3.connect(sys.argv[1]).executescript('VACUUM; PRAGMA wal_checkpoint(TRUNCATE)')"
)
PRIME = 1_000_003
"""Two lists of ids count as equal if their lengths, and their sums of id² mod this, are."""


def find_damage(catalog: Catalog) -> list[str]:
    """Return the faults that only a backup can put right."""
    db = catalog.db
    if (found := db.column("PRAGMA integrity_check(10)")) != ["ok"]:
        return found
    orphans = Counter((row[0], row[2]) for row in db.execute("PRAGMA foreign_key_check"))
    found = [f"{n:,} {table} refer to {to} that are gone" for (table, to), n in orphans.items()]
    encoder, vectors = catalog.descriptors.encoder, table_of(catalog.descriptors.id, "image")
    size = encoder.dimensions * np.dtype(encoder.vector_type).itemsize if encoder else 0
    sql = f"SELECT count(*) FROM images LEFT JOIN {vectors} USING (id) WHERE length(data) IS NOT ?"
    if lacking := db.value(sql, size):
        found.append(f"{lacking:,} images have no vector, or one of the wrong length")
    for table in ("identities", "studies", "series", "images"):
        if garbled := db.value(f"SELECT count(*) FROM {table} WHERE NOT json_valid(fields)"):
            found.append(f"the fields of {garbled:,} {table} cannot be read")
    return found


def repair(catalog: Catalog) -> list[str]:
    """Rebuild the tables that follow from others, where they disagree. Return what was mended."""
    db, mended = catalog.db, []
    with db.read():
        miscounted = len(catalog) != db.value("SELECT count(*) FROM images")
        misposted = not _postings_agree(catalog)
    if miscounted:
        with db.write():
            db.set("images", db.value("SELECT count(*) FROM images"))
        mended.append("the count of images")
    if misposted:
        with db.write():
            _post_again(catalog)
        mended.append("the index of fields")
    if not catalog.reports.agrees():
        with db.write():
            catalog.reports.rebuild()
        mended.append("the index of reports")
    return mended


def note_removal(catalog: Catalog) -> None:
    """Note, in the write that removes, that `erase` is due. `check` sees to it after a kill."""
    catalog.reports.purge()
    catalog.db.count(UNERASED)


def erase(catalog: Catalog) -> bool:
    """Clear what removed rows left in the catalog, its log and the indexes, if that is due."""
    db = catalog.db
    if db.read_only or not (due := db.setting(UNERASED)):
        return False
    db.forget_cached()
    catalog.encoders.delete_other_indexes()
    busy = ArchiveError(
        f"the images are removed, but another program is still reading {db.folder} "
        "as it was; run `likecase check` later to erase them"
    )
    with db.explained():
        blocked = db.value("PRAGMA wal_checkpoint(TRUNCATE)")
    if blocked:
        _erase_vectors(catalog)
        raise busy
    command = [sys.executable, "-I", "-S", scrub.__file__, str(db.path), str(database.BUSY_SECONDS)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as scrubbing:
        _erase_vectors(catalog)  # Meanwhile, since each takes seconds in a large archive.
        complaint = scrubbing.communicate()[1].decode(errors="replace").strip()
    if scrubbing.returncode == scrub.BUSY:
        raise busy
    if scrubbing.returncode:
        cause = complaint.rpartition("\n")[2]
        raise ArchiveError(f"the images are removed, but not yet erased: {cause}")
    with db.write():
        db.execute("DELETE FROM settings WHERE name = ? AND value = ?", UNERASED, due)
    return True


def try_to_erase(catalog: Catalog) -> None:
    """Like `erase`, but leave it to a later `check` if another program is reading."""
    with suppress(ArchiveError):
        erase(catalog)


def compact(catalog: Catalog) -> None:
    """Give back the room of descriptors that were replaced, if that is much and can be done.

    SQLite needs a copy of the catalog for it. That must lie in the archive, not in the system's
    temporary folder, and only a process's environment can say so.
    """
    db = catalog.db
    free, pages = (db.value(f"PRAGMA {name}") for name in ("freelist_count", "page_count"))
    if free > pages / 10 and stamp_of(db.path)[1] < LARGEST_COMPACTED:
        command = [sys.executable, "-I", "-S", "-c", VACUUM, str(db.path)]
        subprocess.run(
            command,
            env=os.environ | {"SQLITE_TMPDIR": str(db.folder)},
            capture_output=True,
            check=False,
        )


def back_up(catalog: Catalog, folder: Path) -> Path:
    """Make a new archive of what is committed now. It appears whole, or not at all.

    The indexes are not copied, since they follow from the catalog.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ArchiveError(f"{folder} exists; give a backup a new folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
    try:
        (copy := draft / CATALOG_NAME).touch(0o600)
        catalog.db.execute("VACUUM INTO CAST(? AS TEXT)", os.fsencode(copy))
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        catalog.log.copy_to(draft)
        for file in catalog.folder.glob(f"{INBOX_NAME}/*/*.dcm"):  # The archive has no other copy.
            (there := draft / file.relative_to(catalog.folder)).parent.mkdir(0o700, True, True)
            with suppress(FileNotFoundError):
                shutil.copy2(file, there)
        if folder.exists():
            folder.rmdir()
        return draft.rename(folder)
    except sqlite3.DatabaseError as error:
        raise ArchiveError(f"cannot back up to {folder}: {error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _erase_vectors(catalog: Catalog) -> None:
    for index in catalog.descriptors.indexes.values():
        index.erase()


def _postings_agree(catalog: Catalog) -> bool:
    counts: Counter[tuple[str, Value]] = Counter()
    sums: Counter[tuple[str, Value]] = Counter()
    for image, layers in catalog.images.layers():
        for term in merged(layers).items():
            counts[term] += 1
            sums[term] += image * image % PRIME
    held = catalog.db.execute(
        f"SELECT name, value, folded, images, count(image), sum(image * image % {PRIME})"
        " FROM terms LEFT JOIN postings ON term = id GROUP BY id"
    )
    wanted = {(*term, fold(term[1]), n, n, sums[term]) for term, n in counts.items()}
    return (
        set(held) == wanted and catalog.db.value("SELECT count(*) FROM postings") == counts.total()
    )


def _post_again(catalog: Catalog) -> None:
    names = set(catalog.terms.field_names())
    catalog.db.execute("DELETE FROM postings")
    catalog.db.execute("DELETE FROM terms")
    catalog.reports.rebuild()
    fields = ((image, merged(layers)) for image, layers in catalog.images.layers())
    while batch := list(islice(fields, BATCH)):
        catalog.terms.post(batch)
    for name in names.union(catalog.terms.field_names()):
        catalog.db.count(withdrawals(name))
