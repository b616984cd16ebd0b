import csv
from itertools import combinations

import cv2
import numpy as np
import pydicom
import pytest
from pydicom.pixels import apply_modality_lut
from scipy.ndimage import binary_erosion

from likecase.evaluation.simulation import (
    CLASSES,
    ORGANS,
    simulate_patient,
    write_collection,
    write_series,
)

SMALL = {"slices": 2, "size": 64}
ABNORMAL = [label for label in CLASSES if not label.endswith("normal")]


@pytest.fixture(scope="module")
def scans():
    return {label: simulate_patient(number, slices=4) for number, label in enumerate(CLASSES)}


def organ(scan, name):
    return scan.organs == next(value for value in ORGANS if ORGANS[value] == name)


def typical(scan, mask):
    """Return the median inside a mask, away from the partial volume at its edge."""
    return np.median(scan.pixels[binary_erosion(mask, np.ones((1, 2, 2)))])


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def test_the_number_gives_the_class_and_the_id_includes_the_seed():
    scan = simulate_patient(19, seed=3, **SMALL)
    assert (scan.patient, scan.label, scan.modality) == ("SIM-3-0019", "abdomen/liver/normal", "CT")
    assert scan.pixels.shape == scan.organs.shape == scan.lesion.shape == (2, 64, 64)
    assert (scan.pixels.dtype, scan.organs.dtype, scan.lesion.dtype) == (np.int16, np.uint8, bool)


@pytest.mark.parametrize("number", [1, 6, 8, 11])
def test_the_same_number_and_seed_give_the_same_scan(number):
    first, second = (simulate_patient(number, seed=5, **SMALL) for _ in range(2))
    np.testing.assert_equal(vars(first), vars(second))


@pytest.mark.parametrize("number", [1, 5, 8, 11])
def test_patients_of_a_class_differ_in_anatomy_and_lesion(number):
    group = [
        simulate_patient(number + offset, seed=seed, slices=1, size=128)
        for offset, seed in ((0, 0), (12, 0), (0, 1))
    ]
    for first, second in combinations(group, 2):
        assert overlap(first.organs > 0, second.organs > 0) < 0.97
        assert overlap(first.lesion, second.lesion) < 0.8


@pytest.mark.parametrize("label", CLASSES)
def test_a_lesion_is_on_every_slice_of_exactly_the_abnormal_classes(scans, label):
    areas = scans[label].lesion.sum(axis=(1, 2))
    if label in ABNORMAL:
        assert areas.min() > 40
        assert areas.max() > 1.05 * areas.min()
    else:
        assert not areas.any()


@pytest.mark.parametrize("label", ABNORMAL)
def test_lesions_lie_inside_the_body(scans, label):
    scan = scans[label]
    assert binary_erosion(scan.organs > 0, np.ones((1, 7, 7)))[scan.lesion].all()


def test_the_body_fits_in_the_field_of_view(scans):
    for scan in scans.values():
        assert not scan.organs[:, [0, -1]].any()
        assert not scan.organs[:, :, [0, -1]].any()


@pytest.mark.parametrize("number", [1, 3, 6, 9, 11])
def test_anatomy_changes_gradually_through_the_slab(number):
    scan = simulate_patient(number, slices=12, size=64)
    steps = (scan.organs[1:] != scan.organs[:-1]).mean(axis=(1, 2))
    assert 0 < steps.max() < 0.5 * (scan.organs[0] != scan.organs[-1]).mean()
    assert min(map(overlap, scan.lesion[1:], scan.lesion[:-1])) > 0.6


@pytest.mark.parametrize(
    ("label", "name", "low", "high"),
    [
        ("chest/lung/normal", "background", -1010, -990),
        ("chest/lung/normal", "lung", -900, -750),
        ("chest/lung/normal", "bone", 150, 800),
        ("abdomen/liver/normal", "fat", -120, -80),
        ("abdomen/liver/normal", "muscle", 35, 70),
        ("abdomen/liver/normal", "liver", 90, 140),
        ("abdomen/kidney/cyst", "kidney", 110, 220),
        ("head/meninges/hematoma", "white matter", 22, 33),
        ("head/meninges/hematoma", "grey matter", 33, 45),
        ("head/meninges/hematoma", "ventricle", 0, 15),
    ],
)
def test_organs_have_plausible_hounsfield_values(scans, label, name, low, high):
    scan = scans[label]
    assert low < typical(scan, organ(scan, name) & ~scan.lesion) < high


@pytest.mark.parametrize(
    ("label", "low", "high"),
    [
        ("head/meninges/hematoma", 55, 90),
        ("chest/lung/nodule", 20, 90),
        ("chest/pleura/effusion", 0, 20),
        ("abdomen/liver/carcinoma", 25, 70),
        ("abdomen/kidney/cyst", 0, 20),
    ],
)
def test_lesions_have_plausible_hounsfield_values(scans, label, low, high):
    assert low < typical(scans[label], scans[label].lesion) < high


def test_fluid_is_dark_on_t1_and_bright_on_t2(scans):
    head, pelvis = scans["head/brain/normal"], scans["pelvis/uterus/normal"]
    csf, grey, white = (
        typical(head, organ(head, name)) for name in ("ventricle", "grey matter", "white matter")
    )
    assert csf < grey < white
    assert typical(pelvis, organ(pelvis, "bladder")) > 3 * typical(pelvis, organ(pelvis, "muscle"))


def test_the_liver_is_on_the_left_of_the_screen_and_grows_upwards(scans):
    scan = scans["abdomen/kidney/cyst"]
    liver = organ(scan, "liver")
    assert liver[..., :128].sum() > 10 * liver[..., 128:].sum()
    assert liver[-1].sum() > liver[0].sum()


@pytest.mark.parametrize("option", [{"seed": -1}, {"slices": 0}, {"size": 8}])
def test_impossible_options_are_refused_by_name(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} must be at least"):
        simulate_patient(0, **option)


@pytest.mark.parametrize("label", ["head/brain/tumor", "chest/lung/nodule"])
def test_dicom_files_give_back_the_pixels_and_geometry(scans, label, tmp_path):
    scan = scans[label]
    files = [pydicom.dcmread(path) for path in write_series(scan, tmp_path)]
    np.testing.assert_equal([apply_modality_lut(f.pixel_array, f) for f in files], scan.pixels)
    np.testing.assert_allclose(np.diff([f.ImagePositionPatient[2] for f in files]), scan.spacing[0])
    np.testing.assert_allclose(files[0].PixelSpacing, scan.spacing[1:], atol=1e-5)
    assert len({f.SOPInstanceUID for f in files}) == len(files)
    assert len({f.SeriesInstanceUID for f in files}) == 1
    for file in files:
        assert file.SOPClassUID.name == f"{scan.modality} Image Storage"
        assert file.file_meta.MediaStorageSOPInstanceUID == file.SOPInstanceUID


def test_dicom_files_are_marked_as_simulated_and_hide_the_finding(tmp_path):
    file = pydicom.dcmread(write_series(simulate_patient(1, **SMALL), tmp_path)[0])
    assert file.Manufacturer == file.IssuerOfPatientID == "likecase simulator"
    assert file.SeriesDescription.startswith("SIMULATED")
    assert not file.PatientName
    assert "tumor" not in str(file)


def test_files_repeat_for_a_seed_and_uids_differ_between_seeds(tmp_path):
    first, again, other = (
        write_series(simulate_patient(4, seed=seed, **SMALL), tmp_path / name)[0]
        for name, seed in (("first", 0), ("again", 0), ("other", 1))
    )
    assert first.read_bytes() == again.read_bytes()
    assert pydicom.dcmread(first).SOPInstanceUID != pydicom.dcmread(other).SOPInstanceUID


def test_the_case_table_matches_the_files(tmp_path):
    table = write_collection(tmp_path, patients=2, **SMALL)
    rows = list(csv.DictReader(table.read_text().splitlines()))
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*")}
    listed = {row[column] for row in rows for column in ("path", "mask")}
    assert written - {"cases.csv"} == listed - {""}
    assert [row["mask"] for row in rows[:2]] == ["", ""]
    assert rows[3] == {
        "path": "SIM-0-0001/002.dcm",
        "mask": "masks/SIM-0-0001/002.png",
        "class": "head/brain/tumor",
        "body": "head",
        "finding": "tumor",
        "simulated": "yes",
    }
    mask = cv2.imread(str(tmp_path / rows[3]["mask"]), cv2.IMREAD_UNCHANGED)
    np.testing.assert_equal(mask, 255 * simulate_patient(1, **SMALL).lesion[1])
