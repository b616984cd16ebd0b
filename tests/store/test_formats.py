import sqlite3
from contextlib import closing

import pytest

from likecase import Archive
from likecase.errors import ArchiveError
from likecase.store import schema

REBUILD_SERIES = """
CREATE TABLE rebuilt (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, note TEXT);
INSERT INTO rebuilt SELECT id, key, 'migrated' FROM series;
DROP TABLE series;
ALTER TABLE rebuilt RENAME TO series
"""
LATEST = len(schema.MIGRATIONS)


def test_an_older_archive_is_migrated_once_and_loses_nothing(archive, monkeypatch):
    before = [(hit.id, hit.distance, hit.fields) for hit in archive.search(1)]
    archive.close()
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, REBUILD_SERIES])
    for _ in range(2):
        with Archive(archive.path) as newer:
            assert newer.info().format == LATEST + 1
            assert newer.catalog.db.column("SELECT DISTINCT note FROM series") == ["migrated"]
            assert newer.catalog.db.value("PRAGMA foreign_keys") == 1
            assert [(hit.id, hit.distance, hit.fields) for hit in newer.search(1)] == before
            assert newer.check().ok


def test_a_step_that_fails_changes_nothing(archive, monkeypatch):
    failing = "DELETE FROM thumbnails; SELECT * FROM nowhere"
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, failing])
        with pytest.raises(ArchiveError, match="no such table"):
            Archive(archive.path)
    assert archive.label(1, {"still": "writable"}) == 1
    assert archive.info().format == LATEST
    assert archive.get(1).thumbnail


def test_a_newer_format_is_refused_and_left_alone(archive, cli):
    path, message = archive.catalog.db.path, f"format 99, but this likecase reads up to {LATEST}"
    with closing(sqlite3.connect(path)) as newer:
        newer.execute("PRAGMA user_version = 99")
    with pytest.raises(ArchiveError, match=message):
        archive.label(1, {"too": "late"})
    archive.close()
    before = path.read_bytes()
    refused = cli("check", "-a", archive.path)
    assert (refused.status, message in refused.err) == (2, True)
    assert path.read_bytes() == before


def test_other_files_are_not_taken_for_a_catalog(tmp_path):
    with closing(sqlite3.connect(tmp_path / "likecase.sqlite")) as other:
        other.execute("CREATE TABLE recipes (name)")
    with pytest.raises(ArchiveError, match="not a likecase catalog"):
        Archive(tmp_path)
    (tmp_path / "likecase.sqlite").write_bytes(b"not SQLite at all" * 100)
    with pytest.raises(ArchiveError, match="not a database"):
        Archive(tmp_path)
