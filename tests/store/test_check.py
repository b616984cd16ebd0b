import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from likecase import Archive
from likecase.errors import ArchiveError, QueryError
from tests.io import files
from tests.store.vectors import SIZE, add, clustered, recall, snapshot_of


def tamper(archive, script):
    with closing(sqlite3.connect(archive.catalog.db.path)) as connection:
        connection.executescript(script)


@pytest.fixture
def scans(empty, tmp_path):
    """A folder, added through a table, with masks, an RTSTRUCT, a zip and a detached header."""
    folder = tmp_path / "old"
    files.save_series(folder / "ct", map(files.ct_slice, range(3)))
    outline = {"liver": [files.contour(1, files.rectangle(2, 2, 9, 9))]}
    files.save(folder / "ct" / "rt.dcm", files.structure_set(outline))
    volume = files.noise(files.SLICES, files.ROWS, files.COLUMNS, seed=7)
    files.save(folder / "v.nii", files.nifti_bytes(volume))
    files.save(folder / "masks" / "v.nii", files.nifti_bytes(files.label_volume()))
    picture = files.picture_bytes(files.noise(top=256, dtype=np.uint8))
    files.save(folder / "pictures.zip", files.zip_bytes({"a.png": picture}))
    header = "NDims = 2\nDimSize = 16 16\nElementType = MET_USHORT\nElementDataFile = d.raw\n"
    files.save(folder / "d.mhd", header.encode())
    files.save(folder / "d.raw", files.noise(16, 16).tobytes())
    (folder / "cases.csv").write_text("path,mask,site\nv.nii,masks/v.nii,north\n")
    assert added(empty, folder).added == 10
    return folder


def added(archive, folder):
    return archive.add(*(folder / name for name in ("cases.csv", "ct", "pictures.zip", "d.mhd")))


def test_a_sound_archive_passes(archive, cli):
    checked = cli("check", "-a", archive.path)
    assert (checked.status, checked.out) == (0, "the catalog is sound, and holds 72 images\n")


@pytest.mark.parametrize(
    ("script", "repaired"),
    [
        ("UPDATE settings SET value = 5 WHERE name = 'images'", "the count of images"),
        ("DELETE FROM postings WHERE image = 3", "the index of fields"),
        ("UPDATE postings SET image = 500 WHERE image = 3", "the index of fields"),
        ("INSERT INTO postings VALUES (99999, 1)", "the index of fields"),
        ("UPDATE terms SET folded = 'x' WHERE name = 'modality'", "the index of fields"),
        ("UPDATE terms SET images = 1 WHERE name = 'modality'", "the index of fields"),
    ],
)
def test_derived_tables_are_repaired(archive, script, repaired):
    where = {"modality": archive.get(3).fields["modality"]}
    with Archive(archive.path) as before:
        expected = before.ids(where=where)
    tamper(archive, script)
    archive.ids(where=where)
    assert archive.check().repaired == [repaired]
    assert (len(archive), archive.ids(where=where)) == (72, expected)
    assert archive.check().repaired == []


@pytest.mark.parametrize(
    ("script", "damage"),
    [
        ("DELETE FROM sources WHERE id = 1", "1 images refer to sources that are gone"),
        ("DELETE FROM descriptors_1_image WHERE id = 1", "1 images have no vector"),
        ("UPDATE descriptors_1_image SET data = x'00' WHERE id < 3", "2 images have no vector"),
        ("UPDATE images SET fields = '{' WHERE id = 1", "fields of 1 images cannot be read"),
    ],
)
def test_damage_is_named_and_not_backed_up(archive, cli, tmp_path, script, damage):
    tamper(archive, script)
    checked = cli("check", "-a", archive.path, "--backup", tmp_path / "copy")
    assert (checked.status, damage in checked.out) == (2, True)
    assert not (tmp_path / "copy").exists()


def test_a_garbled_page_is_damage(archive, cli):
    db = archive.catalog.db
    page = db.value("SELECT rootpage FROM sqlite_schema WHERE name = 'thumbnails'")
    offset = (page - 1) * db.value("PRAGMA page_size")
    archive.close()
    with open(db.path, "r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 100)
    checked = cli("check", "-a", archive.path)
    assert (checked.status, "restore a backup" in checked.out) == (2, True)


def test_the_vector_index_is_verified_and_rebuilt(large):
    assert large.check().repaired == []
    (large.path / "images.index").write_bytes(b"junk")
    found = large.check()
    assert found.repaired == ["the index of image vectors: rebuilt, since it cannot be read"]
    assert (found.ok, len(snapshot_of(large).ids)) == (True, SIZE)


def test_missing_and_changed_originals_are_listed(empty, scans, cli):
    (scans / "ct" / "0.dcm").unlink()
    (scans / "d.raw").unlink()
    files.save(scans / "v.nii", b"other")
    checked = cli("check", "-a", empty.path, "--json")
    found = json.loads(checked.out)
    assert (checked.status, found["changed"]) == (1, [str(scans / "v.nii")])
    assert found["missing"] == [str(scans / "ct" / "0.dcm"), str(scans / "d.raw")]
    assert f"missing: {scans / 'd.raw'}\n" in cli("check", "-a", empty.path).out


@pytest.mark.parametrize("place", ["new ü", "old/inner", "linked"])
def test_a_moved_folder_is_neither_read_nor_added_again(empty, scans, cli, tmp_path, place):
    ids, regions = empty.ids(), [region.id for region in empty.regions()]
    assert len({region.image for region in empty.regions()}) == 4
    aside, new = scans.rename(tmp_path / "aside"), tmp_path / place
    new.parent.mkdir(exist_ok=True)
    aside.rename(new)
    if place == "linked":
        scans.symlink_to(new)
    checked = cli("check", "-a", empty.path, "--moved", scans, new)
    assert (checked.status, "re-pointed 7 files" in checked.out) == (0, True)
    db = empty.catalog.db
    assert all(file.startswith(bytes(new)) for file in db.column("SELECT file FROM regions"))
    report = added(empty, new)
    assert (report.added, report.regions, report.unchanged, report.failed) == (0, 0, 7, [])
    assert (empty.ids(), [region.id for region in empty.regions()]) == (ids, regions)
    assert all(empty.original(image).path.is_relative_to(new) for image in ids)


def test_a_moved_table_still_takes_back_what_it_said(empty, scans, tmp_path):
    empty.check(moved=(scans, new := scans.rename(tmp_path / "new")))
    (new / "cases.csv").write_text("path,mask,site\nv.nii,masks/v.nii,\n")
    empty.add(new / "cases.csv")
    assert "site" not in empty.info().fields


def test_a_new_file_at_the_old_place_is_a_series_of_its_own(empty, scans, tmp_path):
    empty.check(moved=(scans, new := scans.rename(tmp_path / "new")))
    empty.add(files.save(scans / "v.nii", (new / "v.nii").read_bytes()))
    assert len(empty.series(max(empty.ids()))) == files.SLICES


def test_a_move_that_cannot_be_right_changes_nothing(empty, scans, tmp_path):
    new = shutil.copytree(scans, tmp_path / "new")
    empty.add(new / "v.nii")
    before = [empty.get(image).path for image in empty.ids()]
    for moved, message in [
        ((tmp_path / "ol", new), "no file under"),
        ((scans, tmp_path / "typo"), "holds none of the files"),
        ((scans, new), "added from its new place already"),
    ]:
        with pytest.raises(QueryError, match=message):
            empty.check(moved=moved)
    assert [empty.get(image).path for image in empty.ids()] == before


def test_the_paths_of_vectors_move_without_being_opened(empty):
    empty.add_vectors(np.eye(3), {"path": ["/a/x/1", "/ab/2", "/a/3"]})
    assert empty.check(moved=("/a", "s3://bucket/a/")).moved == 2
    paths = [str(empty.get(image).path) for image in (1, 2, 3)]
    assert paths == ["s3://bucket/a/x/1", "/ab/2", "s3://bucket/a/3"]


@pytest.mark.parametrize(
    "carry", [shutil.move, lambda *places: shutil.copytree(*places, copy_function=shutil.copy)]
)
def test_a_moved_or_copied_archive_keeps_its_index(large, tmp_path, carry):
    data = (large.path / "images.index").read_bytes()
    large.close()
    with Archive(carry(large.path, tmp_path / "elsewhere")) as moved:
        assert recall(moved, clustered(20, seed=9)[0]) >= 0.98
        assert (moved.path / "images.index").read_bytes() == data


def test_a_backup_holds_what_was_committed_while_a_writer_is_at_work(large, cli, tmp_path):
    add(large, 10, seed=1)
    with large.catalog.db.write():
        large.label(1, {"half": "done"})
        assert cli("check", "-a", large.path, "--backup", tmp_path / "copy").status == 0
    with Archive(tmp_path / "copy", create=False) as copy:
        assert (len(copy), "half" in copy.get(1).fields) == (SIZE + 10, False)
        assert [hit.id for hit in copy.search(5)] == [hit.id for hit in large.search(5)]
        assert copy.catalog.db.value("PRAGMA journal_mode") == "wal"
        assert not any(each.stat().st_mode & 0o077 for each in (copy.path, copy.catalog.db.path))
    with pytest.raises(ArchiveError, match="give a backup a new folder"):
        large.backup(tmp_path / "copy")
