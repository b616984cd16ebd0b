import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from likecase import Archive
from likecase.errors import ArchiveError
from likecase.evaluation.simulation import simulate_patient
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


def test_a_stored_archive_of_format_1_opens_whole(tmp_path):
    """Never write this archive again: it stands for those that users have."""
    with Archive(shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "a")) as old:
        info = old.info()
        assert (info.images, info.series, info.patients) == (8, 4, 4)
        assert info.regions == {"automatic": 12, "drawn": 1, "imported": 6}
        assert old.ids(where={"note": "kept", "grade": (1, 3), "patient": "SIM-1-0000"}) == [1]
        assert (old.region(7).box, old.region(7).label) == ((20, 22, 30, 36), "head/brain/normal")
        assert old.collections.cases(1)[0].details["note"] == "Look at the rim"
        assert [hit.distance for hit in old.search(3)] == pytest.approx(
            [0, 0.1686, 0.1888, 0.4084], abs=1e-3
        )
        assert not old.learned("finding").stale
        for options in ({"learned": "finding"}, {"method": "shape"}, {"method": "mean"}):
            assert old.search(3, **options)[0].id == 3
        assert old.search(old.region(2), method="locate")[0].box == (38, 22, 45, 32)
        assert old.check().damage == []
        # Today's encoder still speaks the language of the stored vectors.
        again = simulate_patient(1, seed=1, slices=2, size=64).pixels[0] + 1
        nearest = old.search(again)[0]
        assert (nearest.fields["patient"], nearest.exact) == ("SIM-1-0001", False)
        assert nearest.distance < 0.02
