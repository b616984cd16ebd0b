import csv
from functools import cache

import cv2
import numpy as np
import pytest

import likecase
from likecase.evaluation.simulation import simulate_patient
from likecase.features.display import show
from likecase.features.series.continuity import FEWEST, are_consecutive
from likecase.records import Header, Image
from tests.io.files import save, zip_bytes


@cache
def pictures_of(patient, slices=10):
    scan = simulate_patient(patient, slices=slices, size=64)
    header = Header(hounsfield=scan.modality == "CT")
    return [show(Image(pixels, header=header)) for pixels in scan.pixels]


def save_pictures(folder, pictures, name="slice_{}.png", first=1):
    for number, picture in enumerate(pictures, first):
        save(folder / name.format(number), cv2.imencode(".png", picture)[1].tobytes())
    return folder


def names(archive, image=1):
    return [hit.path.name for hit in archive.series(image)]


def test_consecutive_slices_are_one_series_in_the_order_of_their_numbers(empty, tmp_path):
    folder = save_pictures(tmp_path / "scan", pictures_of(4)[:9], first=2)
    empty.add(folder)
    assert names(empty) == [f"slice_{n}.png" for n in range(2, 11)]
    assert "patient" not in empty.get(1).fields
    save_pictures(folder, pictures_of(4)[9:], first=11)
    empty.add(folder)
    assert (len(names(empty)), empty.info().series) == (10, 1)


def test_each_scan_in_a_folder_or_a_zip_is_its_own_series(empty, tmp_path):
    save_pictures(tmp_path / "scans", pictures_of(4), "a{}.png")
    save_pictures(tmp_path / "scans", pictures_of(16), "b{}.png")
    files = {f"x/{path.name}": path.read_bytes() for path in (tmp_path / "scans").iterdir()}
    empty.add(tmp_path / "scans", save(tmp_path / "scans.zip", zip_bytes(files)))
    assert (len(empty), empty.info().series) == (40, 4)


@pytest.mark.parametrize(
    "chosen",
    [
        lambda: [pictures_of(4 + 12 * n, 1)[0] for n in range(10)],
        lambda: pictures_of(4)[:5] + pictures_of(16)[5:],
        lambda: [*pictures_of(4)[:9], pictures_of(16)[9]],
        lambda: [pictures_of(4)[n] for n in (3, 7, 0, 9, 5, 1, 8, 2, 6, 4)],
        lambda: pictures_of(4)[:1] * 10,
        lambda: pictures_of(4)[: FEWEST - 1],
    ],
    ids=["people of a kind", "two scans", "a stray", "shuffled", "copies", "too few"],
)
def test_anything_else_is_not_taken_for_one_scan(chosen):
    assert not are_consecutive(chosen())


def test_the_user_has_the_last_word_and_it_lasts(empty, tmp_path, cli):
    few = save_pictures(tmp_path / "few", pictures_of(4)[:3])
    many = save_pictures(tmp_path / "many", pictures_of(16)[:9])
    empty.add(few, many)
    assert empty.info().series == 4
    assert cli("add", few, "--as-series", "-a", empty.path).status == 0
    assert cli("add", many, "--apart", "-a", empty.path).status == 0
    for path in [*few.iterdir(), *many.iterdir()]:
        path.write_bytes(path.read_bytes() + b"\0")
    save_pictures(many, pictures_of(16)[9:], first=10)
    empty.add(few, many)
    empty.check(moved=(few, few.rename(tmp_path / "moved")))
    empty.reencode()
    assert (len(empty), empty.info().series, len(names(empty))) == (13, 11, 3)


def test_pictures_of_different_patients_are_never_one_series(empty, tmp_path):
    folder = save_pictures(tmp_path / "scan", pictures_of(4))
    empty.add(folder)
    rows = [f"scan/slice_{n}.png,p{n // 6}" for n in range(1, 11)]
    empty.add(save(tmp_path / "cases.csv", "\n".join(["path,patient", *rows]).encode()))
    assert empty.info().series == 10
    [problem] = empty.add(folder, as_series=True).failed
    assert ("different patients" in problem.reason, empty.info().series) == (True, 10)


def test_asking_for_a_series_where_there_is_none_is_reported(empty, tmp_path):
    folder = save_pictures(tmp_path / "one", pictures_of(4)[:1])
    [problem] = empty.add(folder, as_series=True).failed
    assert "no numbered pictures" in problem.reason


def test_outlines_on_the_slices_become_one_lesion(empty, tmp_path):
    folder = save_pictures(tmp_path / "scan", pictures_of(4)[:3])
    empty.add(folder)
    for image in (1, 2, 3):
        empty.add_region(image, box=(10, 10, 20, 20))
    empty.add(folder, as_series=True)
    assert len({region.lesion for region in empty.regions()}) == 1
    [pair] = empty.search_series(1)[0].details["matched"]
    assert (pair["hit"]["volume"], pair["hit"]["units"]["volume"]) == (300, "voxels")


def test_public_data_sets_of_numbered_pictures_stay_apart_and_a_real_scan_does_not(data):
    for name in ("brain-tumours", "lung-nodules"):
        with (data / f"{name}/cases.csv").open(newline="", encoding="utf-8") as table:
            rows = sorted(csv.DictReader(table), key=lambda row: row["path"])[:160]
        pictures = [cv2.imread(data / f"{name}/{row['path']}", 0) for row in rows]
        people = np.array([row.get("patient_group", row["patient"]) for row in rows])
        for start in range(0, len(rows), 2):
            run = slice(start, start + FEWEST)
            assert len(set(people[run])) == 1 or not are_consecutive(pictures[run])
    assert are_consecutive(map(show, likecase.read(data / "body/ct.nii.gz")))
