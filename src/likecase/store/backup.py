"""Copy an archive while it is in use."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import mkdtemp

from likecase.errors import ArchiveError
from likecase.locations import CATALOG_NAME
from likecase.store.database import Database


def back_up(db: Database, folder: Path) -> Path:
    """Make a new archive of what is committed now. It appears whole, or not at all.

    Only the catalog is copied, since the indexes follow from it.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ArchiveError(f"{folder} exists; give a backup a new folder")
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(mkdtemp(prefix=f".{folder.name}-", dir=folder.parent))
    try:
        (copy := draft / CATALOG_NAME).touch(0o600)
        db.execute("VACUUM INTO CAST(? AS TEXT)", os.fsencode(copy))
        with closing(sqlite3.connect(copy)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
        if folder.exists():
            folder.rmdir()
        return draft.rename(folder)
    except sqlite3.DatabaseError as error:
        raise ArchiveError(f"cannot back up to {folder}: {error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
