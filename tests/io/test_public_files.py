import csv

import numpy as np
import pytest

import likecase
from likecase.errors import ContoursError, NotAnImageError, ReadError
from likecase.io.masks import open_masks
from likecase.io.table import read_table
from tests.io.files import painted, placements


def expected(data, kind):
    with (data / "formats/expected.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == kind]
    assert rows
    return rows


def test_every_image_has_its_expected_size_and_values(data):
    twins = {}
    for row in expected(data, "image"):
        pixels = np.stack([image.pixels for image in likecase.read(data / "formats" / row["path"])])
        stored = [int(row[name]) for name in ("frames", "rows", "columns")]
        if "mosaic" in row["note"].lower():  # Its 35 slices leave one of 36 tiles empty.
            assert pixels.shape == (35, stored[1] // 6, stored[2] // 6), row["path"]
            pixels = np.concatenate([pixels, np.zeros_like(pixels[:1])]).reshape(stored)
        assert np.prod(pixels.shape[:3]) == np.prod(stored), row["path"]
        if row["format"] in ("dicom", "png", "jpeg", "tiff"):
            assert list(pixels.shape[:3]) == stored, row["path"]
        if row["mean"]:
            tolerance = 0.05 if row["lossy"] == "yes" else 1e-4
            mean = np.nanmean(pixels, dtype=float)
            assert mean == pytest.approx(float(row["mean"]), abs=tolerance, rel=1e-6), row["path"]
        if row["same_as"] and row["lossy"] == "no":
            values = np.sort(pixels, axis=None)  # Volumes are turned upright; pictures are not.
            assert np.array_equal(twins.setdefault(row["same_as"], values), values), row["path"]


@pytest.mark.parametrize("kind", ["not-image", "damaged"])
def test_other_files_are_told_from_damaged_ones(data, kind):
    for row in expected(data, kind):
        with pytest.raises(ReadError) as caught:
            likecase.read(data / "formats" / row["path"])
        assert isinstance(caught.value, NotAnImageError) == (kind == "not-image"), row["path"]


@pytest.mark.parametrize(
    ("pattern", "role"),
    [
        ("brain-tumours/masks/*00.png", "mask"),
        ("hippocampus/labels/*", "mask"),
        ("body/*_organs.nii.gz", "mask"),
        ("formats/highdicom/seg_*", "mask"),
        ("brain-tumours/images/*00.jpg", "scan"),
        ("hippocampus/images/*", "scan"),
        ("mednist/*/*0.jpeg", "scan"),
        ("formats/derived/*.png", "scan"),
        ("formats/derived/*.jpg", "scan"),
    ],
)
def test_masks_are_told_from_scans(data, pattern, role):
    assert {likecase.read(path)[0].header.role for path in data.glob(pattern)} == {role}


def test_a_signed_ct_with_an_intercept_of_zero_is_in_hounsfield_units(data):
    assert likecase.read(data / "formats/dcm_qa_ct/GE/01.dcm")[0].header.hounsfield is True


def test_a_structure_set_is_contours_and_not_an_image(data):
    with pytest.raises(ContoursError):
        likecase.read(data / "formats/pydicom/rtstruct.dcm")
    assert open_masks(data / "formats/pydicom/rtstruct.dcm").frame_of_reference


@pytest.mark.parametrize("name", ["binary", "true_fractional"])
def test_a_seg_lands_on_the_slices_that_it_was_drawn_on(data, name):
    targets = placements(data / "formats/pydicom/dicomdirtests/77654033/CT2")
    labels = painted(open_masks(data / f"formats/highdicom/seg_image_ct_{name}.dcm"), targets)
    assert labels.sum(axis=(1, 2)).tolist() == [0, 127, 256, 255]


def test_the_liver_of_a_nifti_label_map_has_the_density_of_liver_in_dicom(data):
    folder = data / "body/ct_dicom"
    labels = painted(open_masks(data / "body/ct_dicom_organs.nii.gz"), placements(folder))
    liver = np.stack([image.pixels for image in likecase.read(folder)])[labels == 5]
    assert np.mean((liver > 20) & (liver < 200)) > 0.95


def test_a_real_table_names_files_that_exist(data):
    cases = read_table(data / "brain-tumours/cases.csv")
    assert len(cases) == 3064
    assert len({case.fields["patient"] for case in cases}) == 233
    assert all(case.path.is_file() and case.mask.is_file() for case in cases)
