import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import numpy as np
import PIL.Image
import pydicom
import pytest

from likecase import Archive, Query
from likecase.errors import ArchiveError
from likecase.evaluation.simulation import simulate_patient, write_series
from likecase.store import migrations, schema
from tests.ingest.contents import picture, table

LATEST = schema.FORMAT


def stored(name, tmp_path):
    """Return a copy of an archive that a release wrote. Never write those again."""
    return shutil.copytree(Path(__file__).with_name(name), tmp_path / name)


def tables(folder):
    with closing(sqlite3.connect(folder / "likecase.sqlite")) as catalog:
        objects = catalog.execute("SELECT type, name FROM sqlite_schema").fetchall()
        asked = "pragma_table_info", "pragma_foreign_key_list", "pragma_index_info"
        return {
            name: [catalog.execute(f"SELECT * FROM {each}(?)", [name]).fetchall() for each in asked]
            for _, name in objects
        }


def test_a_migrated_catalog_has_the_tables_of_a_new_one(empty, tmp_path):
    Archive(old := stored("format-1", tmp_path)).close()
    assert tables(old) == tables(empty.path)


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    before = tables(old := stored("format-1", tmp_path))
    with monkeypatch.context() as patched:
        patched.setattr(
            migrations, "_link_imported_regions", lambda db: db.execute("SELECT nothing")
        )
        with pytest.raises(ArchiveError, match="syntax error"):
            Archive(old)
    assert tables(old) == before
    with Archive(old) as opened:
        assert (opened.info().format, len(opened), opened.check().damage) == (LATEST, 8, [])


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
    with Archive(stored("format-1", tmp_path)) as old:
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


def test_a_stored_archive_of_format_2_opens_whole(tmp_path):
    with Archive(stored("format-2", tmp_path)) as old:
        assert (len(old), old.info().regions) == (8, {"drawn": 1, "imported": 6})
        assert [hit.distance for hit in old.search(3)] == pytest.approx(
            [0, 0.1487, 0.1837, 0.3892], abs=1e-3
        )
        assert old.ids(where={"grade": 2}) == [1]
        assert [len(old.search(Query(text=text))) for text in ("cyst", "effusion")] == [1, 0]
        assert old.collections.cases(1)[0].details["note"] == "Look at the rim"
        assert old.catalog.users.named("editor").role == "editor"
        [redrawing] = [edit for edit in old.history() if edit.action == "redraw region"]
        old.undo(redrawing.id)
        assert [(each.box, each.label) for each in old.regions(1)] == [((20, 22, 30, 36), "cyst")]
        assert (old.readmit("SIM-1-0004"), old.check().damage) == (True, [])


def test_all_work_in_an_archive_of_format_1_is_there_without_its_originals(tmp_path):
    with Archive(stored("format-1-edited", tmp_path)) as old:
        assert (old.ids(), old.info().patients, old.info().studies) == ([*range(1, 8)], 4, 4)
        assert old.ids(where={"grade": 3}) == [1, 2]
        assert old.ids(where={"patient": "MRN1"}) == old.ids(where={"patient": "S1"}) == [3, 5]
        assert [(r.id, r.origin, r.label, r.box) for r in old.regions([1, 2])] == [
            (2, "imported", "cyst", (10, 10, 20, 20)),
            (4, "imported", "lesion", (10, 10, 20, 20)),
            (17, "drawn", "lesion", (5, 5, 9, 9)),
        ]
        assert [old.region(region).lesion for region in (5, 9, 18)] == [5, 5, 18]
        notes = [(case.id, case.details["note"]) for case in old.collections.cases(1)]
        assert notes == [(4, "Look at the rim"), (1, "")]
        hits = old.search(old.region(18), learned="finding")
        assert [hit.id for hit in hits] == [4, 3, 2, 7]
        assert [hit.distance for hit in hits] == pytest.approx(
            [0.007, 0.018, 0.022, 1.006], abs=1e-3
        )

        # A label still hides what the table said, and no id is given out twice.
        assert old.get(3).fields["finding"] == "a"
        old.label(3, {"finding": None})
        assert (old.get(3).fields["finding"], old.get(3).fields["split"]) == ("b", "train")
        assert old.add_region(1, box=(1, 1, 4, 4)).id == 19
        old.add(picture(tmp_path / "new.png"))
        assert (old.ids()[-1], old.check().damage, old.check().repaired) == (9, [], [])


def test_tables_and_deleted_regions_of_format_1_are_remembered(tmp_path):
    """The table is written again as it was for the first image, and then without its finding."""
    folder, scan = tmp_path / "scans", simulate_patient(1, seed=0, slices=2, size=64)
    file = write_series(scan, folder / "0")[1]
    (dataset := pydicom.dcmread(file)).PatientID = "MRN0"
    dataset.save_as(file)
    outlines = np.zeros((64, 64), np.uint8)
    outlines[10:20, 10:20] = outlines[40:50, 30:44] = 255
    PIL.Image.fromarray(outlines).save(folder / "0-1.png")
    header, row = "path,mask,mask_label,patient,finding", f"0/{file.name},0-1.png,lesion,S0"
    cases = table(folder / "cases.csv", header, f"{row},a")
    with Archive(stored("format-1-edited", tmp_path)) as old:
        assert old.check(moved=("/scans", folder)).moved == 2
        report = old.add(cases)
        assert (report.added, report.regions, report.failed) == (0, 0, [])
        assert [(region.id, region.label) for region in old.regions(1)] == [(2, "cyst")]
        old.add(table(cases, header, f"{row},"))
        assert ("finding" in old.get(1).fields, old.get(1).fields["split"]) == (False, "train")


@pytest.mark.parametrize("name", ["format-1-edited", None])
def test_an_archive_that_cannot_be_written_is_searched_and_left_alone(name, archive, tmp_path):
    archive.close()
    folder = stored(name, tmp_path) if name else archive.path
    before = {file: file.read_bytes() for file in folder.iterdir()}
    with read_only(folder), Archive(folder, create=False) as opened:
        assert opened.search(3, per="image", other_patients=True, k=2)[1].distance > 0
        assert opened.check().damage == []
        for change in (lambda: opened.label(1, {"a": 1}), lambda: opened.add(tmp_path)):
            with pytest.raises(ArchiveError, match="is read-only"):
                change()
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_reader_without_write_access_sees_what_the_owner_adds(archive):
    archive.close()
    with read_only(archive.path):
        reader = Archive(archive.path)
    with reader:
        assert "site" not in reader.get(1).fields
        with Archive(archive.path) as owner:
            owner.label(1, {"site": "north"})
            assert reader.ids(where={"site": "north"}) == [1]
            owner.label(2, {"site": "north"})
        assert reader.ids(where={"site": "north"}) == [1, 2]


def read_only(folder):
    """Say that a folder cannot be written, since modes mean nothing to root."""
    return patch("os.access", lambda path, _: not Path(path).is_relative_to(folder))
