import os

import pytest

from likecase.ingest import contours
from tests.ingest.contents import outlines, picture, reasons
from tests.io import files
from tests.io.files import ct_slice, dicom_bytes, save

LIVER, CYST = (4, 2, 10, 8), (12, 10, 20, 16)


@pytest.fixture
def slices():
    return [ct_slice(index) for index in range(files.SLICES)]


def test_seg_and_rtstruct_in_a_zip_become_regions_not_images(empty, tmp_path, slices):
    structures = files.structure_set({"cord": [files.contour(4, files.rectangle(2, 3, 8, 9))]})
    objects = [structures, *slices, files.segmentation(slices, files.label_volume())]
    objects[-1].InstanceNumber = 9
    members = {f"{index}": dicom_bytes(each) for index, each in enumerate(objects)}
    report = empty.add(save(tmp_path / "a.zip", files.zip_bytes(members)))
    assert (report.added, report.skipped, report.failed) == (5, [], [])
    assert [found[1:] for found in outlines(empty)] == [
        *((1, "liver", LIVER), (2, "cyst", CYST), (2, "liver", LIVER), (3, "cyst", CYST)),
        (4, "cord", (2, 3, 8, 9)),
    ]


def test_a_seg_waits_for_its_images_and_is_opened_only_for_them(
    empty, tmp_path, slices, monkeypatch
):
    scans = tmp_path / "scans"
    save(scans / "seg.dcm", files.segmentation(slices, files.label_volume()))
    for _ in range(2):
        assert "are not in the archive" in reasons(empty.add(scans).skipped)["seg.dcm"]
    assert empty.add(files.save_series(scans, slices)).regions == 4
    picture(scans / "unrelated.png")
    monkeypatch.delattr(contours, "_import")
    report = empty.add(scans)
    assert (report.added, report.unchanged, report.skipped) == (1, 6, [])


def test_adding_again_neither_undoes_nor_doubles_a_persons_edits(empty, tmp_path, slices):
    scans = files.save_series(tmp_path / "scans", slices)
    labels = files.label_volume()
    seg = save(scans / "seg.dcm", files.segmentation(slices, labels))
    empty.add(scans)
    livers = [region for region in empty.regions() if region.label == "liver"]
    empty.delete_region(livers[0].id)
    empty.label_region(livers[1].id, "spleen")
    edited = outlines(empty)
    os.utime(seg, (1, 1))
    assert (empty.add(scans).regions, outlines(empty)) == (0, edited)

    labels[3] = 0
    empty.add(save(seg, files.segmentation(slices, labels)))
    assert outlines(empty) == [found for found in edited if found[0] != "3.dcm"]


def test_a_seg_is_not_laid_on_another_patient_with_the_same_uids(empty, tmp_path, slices):
    save(tmp_path / "scans" / "seg.dcm", files.segmentation(slices, files.label_volume()))
    save(tmp_path / "scans" / "ours.dcm", slices[1])
    save(tmp_path / "scans" / "theirs.dcm", ct_slice(1, PatientID="008"))
    empty.add(tmp_path / "scans")
    assert outlines(empty) == [("ours.dcm", 0, "liver", LIVER)]
