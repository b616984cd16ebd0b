"""An earlier version is stood in for by a file that today's rules read as it read another."""

import nibabel
import numpy as np
import pytest

from likecase.locations import stamp_of
from likecase.store.index.table import table_of
from tests.io.files import noise, save
from tests.io.test_meaning import projection, tiff_with

CALIBRATED = {"cf": 0, "c0": -32768, "c1": 1}
THEN_AND_NOW = {
    "a radiograph that is now turned": [
        projection("DX", PatientOrientation=sides) for sides in (None, ["R", "H"])
    ],
    "a volume that was given a geometry": [
        nibabel.Nifti1Image(noise(22, 18, 1), affine).to_bytes()
        for affine in (np.diag([-1.0, 1, 1, 1]), None)
    ],
    "a picture that is now calibrated": [
        tiff_with(noise(), imagej=True, metadata=about) for about in ({}, CALIBRATED)
    ],
}


def as_if_older(archive, file, content):
    save(file, content)
    with archive.catalog.write():
        archive.catalog.sources.amend_state(file, stamp=stamp_of(file)[0])
        archive.catalog.db.execute(f"UPDATE {table_of(1, 'image')} SET revision = 1")


def under(archive, region):
    return np.sort(archive.original(1).pixels[archive.region(region).mask].astype(int) % 32768)


@pytest.mark.parametrize("case", THEN_AND_NOW)
def test_work_stays_on_its_pixels_when_they_are_read_otherwise(cli, empty, tmp_path, case):
    then, now = THEN_AND_NOW[case]
    empty.add(file := save(tmp_path / "scan", then))
    empty.label(1, {"grade": 2})
    region = empty.add_region(1, box=(2, 1, 9, 6), label="mine").id
    before = under(empty, region)
    assert empty.check().outdated == 0
    as_if_older(empty, file, now)
    assert "due: `likecase reencode`" in cli("check", "--archive", empty.path).out
    if "calibrated" not in case:
        assert np.array_equal(under(empty, region), before)

    done = empty.reencode()
    assert (done.images, done.missing, empty.check().outdated) == (1, [], 0)
    assert (empty.ids(), empty.get(1).fields["grade"]) == ([1], 2)
    assert np.array_equal(under(empty, region), before)
    assert empty.get(1).thumbnail == empty.preview(file).thumbnail
    assert (empty.search(file)[0].exact, empty.add(file).unchanged) == (True, 1)


def test_a_deleted_outline_stays_deleted_when_its_image_turns(empty, tmp_path):
    scans = THEN_AND_NOW["a volume that was given a geometry"]
    mask = np.zeros((22, 18, 1), np.uint8)
    mask[2:6, 1:4] = 1
    masks = [nibabel.Nifti1Image(mask, a).to_bytes() for a in (np.diag([-1.0, 1, 1, 1]), None)]
    save(tmp_path / "mask.nii", masks[0])
    scan = save(tmp_path / "scan.nii", scans[0])
    table = save(tmp_path / "cases.csv", b"path,mask\nscan.nii,mask.nii\n")
    assert empty.add(table).regions == 1
    empty.delete_region(1)
    as_if_older(empty, scan, scans[1])
    save(tmp_path / "mask.nii", masks[1])
    empty.reencode()
    report = empty.add(table)
    assert (report.regions, report.failed, empty.regions()) == (0, [], [])
