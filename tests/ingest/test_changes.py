import os

import numpy as np
import pytest

from tests.ingest.contents import hits, picture, reasons, saved_again, table
from tests.io.files import ct_slice, dicom_bytes, nifti_bytes, noise, picture_bytes, save, zip_bytes


def test_only_new_and_changed_files_are_read(empty, tmp_path):
    same, touched, changed = (picture(tmp_path / "scans" / f"{n}.png", n) for n in range(3))
    empty.add(tmp_path / "scans")
    before = [hit.id for hit in hits(empty)]
    status = same.stat()
    same.write_bytes(bytes(status.st_size))  # Reading it would now fail.
    os.utime(same, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.utime(touched, (1, 1))
    picture(changed, 7)
    picture(tmp_path / "scans" / "3.png", 3)
    report = empty.add(tmp_path / "scans")
    assert (report.added, report.unchanged, report.failed) == (2, 1, [])
    after = [hit.id for hit in hits(empty)]
    assert after[:2] == before[:2]
    assert min(after[2:]) > max(before)
    assert not any(hit.exact for hit in empty.search(noise(seed=2)))


def test_a_run_that_finds_nothing_new_leaves_the_revision_as_it_is(empty, tmp_path):
    picture(tmp_path / "scans/a.png")
    save(tmp_path / "scans/a.dcm", ct_slice(AccessionNumber="7"))
    save(tmp_path / "scans/8.txt", b"A report that waits.")
    rows = table(tmp_path / "scans/rows.csv", "accession,site", "7,north")
    empty.add(tmp_path / "scans", rows)
    revision, report = empty.catalog.revision, empty.add(tmp_path / "scans")
    assert empty.catalog.revision == revision
    assert "only if it is named as a source" in reasons(report.skipped)["rows.csv"]
    empty.label(1, {"grade": 2})
    assert empty.catalog.revision > revision


def test_stored_images_whose_fields_change_are_counted(empty, tmp_path):
    picture(tmp_path / "scans/cyst/a.png")
    empty.add(tmp_path / "scans")
    picture(tmp_path / "scans/cyst/b.png", 1)
    reports = [empty.add(tmp_path / "scans", pattern="{label}/*") for _ in range(2)]
    assert [(report.added, report.updated) for report in reports] == [(1, 1), (0, 0)]


def test_a_corrected_header_updates_the_image_in_place(empty, tmp_path):
    empty.add(save(tmp_path / "a.dcm", ct_slice()))
    [image] = empty.ids()
    assert empty.add(save(tmp_path / "a.dcm", ct_slice(PatientID="0008"))).added == 0
    assert empty.ids(where={"patient": "0008"}) == [image]


def test_work_moves_to_the_same_picture_saved_again_or_else_stays_where_it_was(empty, tmp_path):
    file = picture(tmp_path / "a.png")
    empty.add(file)
    [old] = empty.ids()
    empty.label(old, {"finding": "cyst"})
    empty.add_region(old, box=(2, 3, 9, 9), label="wall")
    collection = empty.collections.create("teaching")
    empty.collections.save(collection.id, old, note="classic")

    assert empty.add(saved_again(file)).added == 1
    [new] = hits(empty)
    assert (new.id != old, new.fields["finding"]) == (True, "cyst")
    assert [(r.image, r.box, r.label) for r in empty.regions()] == [(new.id, (2, 3, 9, 9), "wall")]
    assert [(c.id, c.details["note"]) for c in empty.collections.cases(collection.id)] == [
        (new.id, "classic")
    ]
    assert len(empty.history(new.id)) == 3

    [problem] = empty.add(picture(file, 2)).failed
    assert f"image {new.id} no longer fits" in problem.reason
    [other] = empty.ids(file)
    assert (empty.ids(where={"finding": "cyst"}), empty.regions(other)) == ([new.id], [])
    assert (empty.get(new.id).missing, empty.get(other).missing) == (True, False)
    assert empty.add(file).failed == [problem]
    assert empty.add(picture(tmp_path / "b.png", 3)).failed == []
    assert empty.check().displaced == [new.id]
    assert empty.remove(file) == 2
    assert empty.add(file).added == 1


def test_a_shorter_file_drops_its_last_frames_unless_they_are_labelled(empty, tmp_path):
    volume, file = noise(3, 18, 22), tmp_path / "a.nii"
    empty.add(save(file, nifti_bytes(volume)))
    ids = empty.ids()
    empty.label(ids[1], {"finding": "cyst"})
    assert (empty.add(save(file, nifti_bytes(volume[:2]))).failed, empty.ids()) == ([], ids[:2])
    assert "no longer fits" in empty.add(save(file, nifti_bytes(volume[:1]))).failed[0].reason
    assert empty.ids() == ids[:2]
    assert empty.add(save(file, nifti_bytes(volume))).failed == []
    assert empty.ids(file)[:2] == ids[:2]


def test_a_damaged_copy_keeps_the_images_that_were_there(empty, tmp_path):
    def write(spoil):
        first, second = (picture_bytes(noise(seed=seed)) for seed in range(2))
        members = {"a//b.png": spoil(first), "inner.zip": spoil(zip_bytes({"c.png": second}))}
        save(tmp_path / "scans" / "all.zip", zip_bytes(members))
        save(tmp_path / "scans" / "IM1", spoil(dicom_bytes(ct_slice())))

    write(bytes)
    empty.add(tmp_path / "scans")
    ids = empty.ids()
    for spoil in (lambda content: content[:-300], lambda content: b""):
        write(spoil)
        failed = reasons(empty.add(tmp_path / "scans").failed)
        assert failed.keys() == {"b.png", "inner.zip", "IM1"}
        assert all("the archive keeps the images" in reason for reason in failed.values())
        assert empty.ids() == ids
    write(bytes)
    report = empty.add(tmp_path / "scans")
    assert (report.added, report.failed, empty.ids()) == (0, [], ids)


def test_a_changed_zip_keeps_the_members_that_are_the_same(empty, tmp_path):
    def write(*indexes):
        members = {f"{index}": dicom_bytes(ct_slice(index)) for index in indexes}
        return save(tmp_path / "ct.zip", zip_bytes(members))

    empty.add(write(1, 2))
    kept = hits(empty)[0].id
    assert (empty.add(write(0, 1)).added, len(empty)) == (1, 2)
    assert empty.get(kept).frame == 1
    assert np.array_equal(empty.original(kept).pixels, noise(seed=1))


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_a_missing_drive_deletes_nothing(empty, tmp_path, mount_point_stays):
    drive = tmp_path / "drive"
    file = picture(drive / "a.png")
    empty.add(drive)
    drive.rename(tmp_path / "away")
    if mount_point_stays:
        drive.mkdir()
    assert "a.png" in reasons(empty.add(drive, file).failed)
    assert [hit.missing for hit in empty.search(noise())] == [True]
    (tmp_path / "away").rename(drive)
    assert empty.add(drive).unchanged == 1


def test_what_was_removed_comes_back_when_it_is_added_again(empty, tmp_path):
    file = save(tmp_path / "a.nii", nifti_bytes(noise(3, 18, 22)))
    empty.add(file)
    empty.remove(empty.ids()[1])
    assert (empty.add(file).added, [hit.frame for hit in hits(empty)]) == (1, [0, 1, 2])
