import shutil

import cv2
import nibabel
import numpy as np
import pytest

from likecase import Archive, Query
from likecase.evaluation.simulation import CLASSES, simulate_patient
from tests.io.files import ct_slice, save_series

SHIFT = 9, -6
"""Of the other studies, in pixels across and down."""


def save_volume(path, slices, spacing):
    step, down, across = spacing
    nibabel.save(nibabel.Nifti1Image(slices.T, np.diag([-across, -down, step, 1])), path)


def moved(slices):
    matrix = np.array([[1, 0, SHIFT[0]], [0, 1, SHIFT[1]]], float)
    return np.array([cv2.warpAffine(s, matrix, s.shape, borderValue=int(s.min())) for s in slices])


def centre(box):
    return np.reshape(box, (2, 2)).mean(axis=0)


@pytest.fixture(scope="module")
def scan():
    return simulate_patient(CLASSES.index("chest/lung/nodule"), seed=2, slices=8, size=128)


@pytest.fixture(scope="module")
def history(scan, tmp_path_factory):
    """A nodule in 2021: not yet there in 2019, and outlined in 2023. 2022 shows the head."""
    folder = tmp_path_factory.mktemp("history")
    near = np.array([cv2.dilate(mask.view("B"), np.ones((5, 5))) for mask in scan.lesion]) > 0
    grown = np.array([cv2.dilate(mask.view("B"), np.ones((3, 3))) for mask in scan.lesion])
    head = simulate_patient(0, slices=4, size=128)
    volumes = {
        "2023-01-05": moved(np.where(grown, np.int16(30), scan.pixels)),
        "2021-01-05": scan.pixels,
        "2019-12-31": moved(np.where(near, np.int16(-850), scan.pixels))[1:],
        "2022-06-01": head.pixels,
        "2021-01-05-mask": scan.lesion.astype("B"),
        "2023-01-05-mask": moved(grown),
    }
    rows = ["path,mask,patient,date"]
    for name, volume in volumes.items():
        save_volume(folder / f"{name}.nii", volume, scan.spacing)
        if not name.endswith("mask"):
            rows.append(f"{name}.nii,{f'{name}-mask.nii' * (f'{name}-mask' in volumes)},a,{name}")
    save_volume(folder / "twin.nii", scan.pixels + 1, scan.spacing)
    (folder / "cases.csv").write_text("\n".join([*rows, "twin.nii,,b,2020-01-01"]))
    with Archive(folder / "archive") as archive:
        archive.add(folder / "cases.csv")
        yield archive


@pytest.fixture
def nodule(history):
    return history.regions(history.path.parent / "2021-01-05.nii")[4]


def test_each_other_study_that_shows_the_place_comes_in_order_of_date(history, nodule):
    hits = history.search(nodule, same_patient=True)
    before, after = hits
    assert hits.method == "follow"
    assert [(hit.fields["date"], hit.details["when"], hit.details["days"]) for hit in hits] == [
        ("2019-12-31", "earlier", -371),
        ("2023-01-05", "later", 730),
    ]
    assert (before.region, before.size_mm, abs(before.frame - 3) <= 1) == (None, None, True)
    assert centre(before.box) == pytest.approx(centre(nodule.box) + SHIFT, abs=2.5)
    assert after.region.image == after.id
    assert after.size_mm > history.search(nodule, method="region", k=1)[0].size_mm
    assert after.distance < before.distance


def test_a_file_and_its_mask_are_followed_without_being_stored(history, scan, tmp_path):
    save_volume(new := tmp_path / "new.nii", scan.pixels + 2, scan.spacing)
    mask = history.path.parent / "2021-01-05-mask.nii"
    for query in (Query(new, mask=mask, patient="a"), Query(new, frame=4, mask=mask, patient="a")):
        hits = history.search(query, same_patient=True)
        assert [hit.details["outlined"] for hit in hits] == [False, True, True]
        assert hits[0].details["summary"] == "date unknown; the same place"


def test_an_outline_elsewhere_is_not_taken_for_the_lesion(history, nodule):
    x0, y0, x1, y1 = nodule.box
    other_lung = Query(nodule.image, box=(128 - x1, y0, 128 - x0, y1))
    hits = history.search(other_lung, same_patient=True)
    assert [hit.region for hit in hits] == [None, None]
    assert centre(hits[1].box) == pytest.approx(centre(other_lung.box) + SHIFT, abs=2.5)


def test_k_keeps_the_studies_nearest_in_time_and_a_method_ranks_by_likeness(history, nodule):
    assert [h.details["when"] for h in history.search(nodule, same_patient=True, k=1)] == [
        "earlier"
    ]
    assert history.search(nodule, same_patient=True, method="region").method == "region"


def test_a_study_of_several_series_gives_one_hit(history, scan, nodule, tmp_path, cli):
    tags = {"PatientID": "a", "StudyDate": "20240301", "PixelSpacing": list(scan.spacing[1:])}
    for series in (1, 2):
        uid = f"1.2.3.{series}"
        slices = [
            ct_slice(
                n,
                pixels + 2 + series,
                SeriesInstanceUID=uid,
                SOPInstanceUID=f"{uid}.{n}",
                ImagePositionPatient=[0, 0, 5 * n],
                **tags,
            )
            for n, pixels in enumerate(scan.pixels)
        ]
        save_series(tmp_path / "study" / uid, slices)
    with Archive(shutil.copytree(history.path, tmp_path / "copy")) as archive:
        archive.add(tmp_path / "study")
        dates = [hit.fields["date"] for hit in archive.search(nodule, same_patient=True)]
    assert dates == ["2019-12-31", "2023-01-05", "2024-03-01"]
    box = ",".join(map(str, nodule.box))
    printed = cli("search", nodule.image, "--box", box, "--same-patient", "-a", history.path).out
    assert "371 days earlier; the same place" in printed
    assert "730 days later; outlined" in printed
