import json
import shutil
import zipfile

import cv2
import numpy as np
import pytest

import likecase
from benchmarks.alterations import ALTERATIONS, combined
from likecase import Archive
from likecase.audit import near_copies
from likecase.audit.report import audit_report
from likecase.errors import QueryError
from likecase.features.display import show
from tests.features.test_mismatch import slices
from tests.io.files import ct_slice, save, save_series
from tests.search.series.test_series import write_volume


def picture(path, levels):
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), levels)
    return path


def names(groups):
    return sorted(sorted(hit.path.name for hit in group) for group in groups)


def frames(groups):
    return sorted(sorted((hit.path.stem, hit.frame) for hit in group) for group in groups)


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    first, second, third, fourth = slices()
    rows = {
        "a.png": (first, "1,train,cyst"),
        "a.tif": (first.astype(np.uint16), "2,test,Cyst"),
        "b.png": (second, "3,train,cyst"),
        "b.jpg": (combined(second, np.random.default_rng(0)), "4,Train,<b>tumour</b>"),
        "c.png": (third, "5,train,cyst"),
        "d.png": (fourth, "5,test,cyst"),
        "e.png": (slices(1)[0], "6,,cyst"),
        "blank1.png": (0 * first, "7,train,cyst"),
        "blank2.png": (0 * first, ",test,none"),
    }
    for name, (levels, _) in rows.items():
        picture(folder / name, levels)
    table = ["path,patient,split,label", *(f"{name},{row}" for name, (_, row) in rows.items())]
    (folder / "cases.csv").write_text("\n".join(table))
    with Archive(folder / "archive") as archive:
        assert archive.add(folder / "cases.csv").added == len(rows)
        yield archive


def test_copies_are_grouped_but_not_neighbours_or_blanks(audited):
    groups = audited.duplicates()
    assert names(groups) == [["a.png", "a.tif"], ["b.jpg", "b.png"]]
    assert {hit.path.name for group in groups for hit in group if hit.exact} == {"a.png", "a.tif"}
    assert [group[0].distance for group in groups] == [0, 0]
    assert all(hit.thumbnail for group in groups for hit in group)


def test_worker_processes_find_the_same_copies(audited, monkeypatch):
    monkeypatch.setattr(near_copies, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(near_copies, "TASK", 2)
    with Archive(audited.path) as fresh:
        assert names(fresh.duplicates()) == [["a.png", "a.tif"], ["b.jpg", "b.png"]]


def test_an_audit_can_be_narrowed(audited):
    assert names(audited.duplicates(near=False)) == [["a.png", "a.tif"]]
    assert names(audited.duplicates(where={"split": "train"})) == [["b.jpg", "b.png"]]
    assert audited.duplicates(series=True) == audited.duplicates(where={"split": "none"}) == []


def test_patients_who_look_alike_are_not_copies(archive):
    assert archive.duplicates() == []


def test_every_alteration_of_a_picture_joins_one_group_without_the_originals(empty, tmp_path):
    random = np.random.default_rng(2)
    for alter in ALTERATIONS:
        picture(tmp_path / "in" / f"{alter.__name__}.png", alter(slices()[0], random))
    empty.add(tmp_path / "in")
    shutil.rmtree(tmp_path / "in")
    assert [len(group) for group in empty.duplicates()] == [len(ALTERATIONS)]


def test_an_altered_part_of_a_volume_is_matched_slice_by_slice(empty, tmp_path):
    empty.add(write_volume(tmp_path / "whole.nii", slices() * 4.0 + noise_like(slices())))
    empty.add(write_volume(tmp_path / "part.nii", slices()[1:, 9:, :-14] ** 0.8))
    assert frames(empty.duplicates()) == [[("part", n), ("whole", n + 1)] for n in range(3)]
    [group] = empty.duplicates(series=True)
    assert [(hit.details["summary"], hit.exact) for hit in group] == [
        ("3 of its 4 slices have a copy", False),
        ("3 of its 3 slices have a copy", False),
    ]
    assert empty.duplicates(series=True, near=False) == []


def noise_like(volume):
    return np.random.default_rng(0).normal(0, 2, volume.shape)


def test_slices_and_time_points_of_one_series_are_not_copies_however_alike(empty, tmp_path):
    still = np.tile(slices()[0], (2, 3, 1, 1))
    empty.add(write_volume(tmp_path / "still.nii", still + noise_like(still)))
    assert empty.duplicates() == []


@pytest.mark.parametrize("exact", [True, False])
def test_a_dicom_folder_that_was_copied_with_its_uids_is_a_copy(empty, tmp_path, exact):
    for name, volume in (("one", slices()), ("two", slices() if exact else slices() // 2)):
        files = [ct_slice(n, each, Modality="MR") for n, each in enumerate(volume)]
        empty.add(save_series(tmp_path / name, files))
    assert names(empty.duplicates()) == [[f"{n}.dcm"] * 2 for n in range(4)]
    [group] = empty.duplicates(series=True)
    assert [(hit.path.parent.name, hit.exact) for hit in group] == [("one", exact), ("two", exact)]


def test_pixels_exported_in_their_stored_order_are_exact(empty, tmp_path):
    prone = ct_slice(0, slices()[0], ImageOrientationPatient=[-1, 0, 0, 0, -1, 0])
    empty.add(save(tmp_path / "prone.dcm", prone), picture(tmp_path / "prone.png", slices()[0]))
    assert names(empty.duplicates(near=False)) == [["prone.dcm", "prone.png"]]


def test_without_pixels_only_equal_vectors_are_copies(empty):
    assert empty.duplicates() == []
    empty.add_vectors([[1, 0], [1, 0.01], [2, 0]], {"path": ["/a", "/b", "/c"]})
    assert names(empty.duplicates()) == [["a", "c"]]


def test_leakage_names_patients_images_and_labels(audited):
    leakage = audited.leakage("Split")
    assert leakage
    assert leakage.sides == {"test": 3, "train": 5}
    assert [(p.name, p.sides) for p in leakage.patients] == [("5", {"test": 1, "train": 1})]
    assert names(leakage.images) == [["a.png", "a.tif"]]
    assert names(leakage.conflicts) == [["b.jpg", "b.png"]]
    assert (leakage.unassigned, leakage.anonymous) == (1, 0)
    page = audit_report(audited.catalog, audited.audit())
    assert "&lt;b&gt;tumour" in page
    assert "<b>tumour" not in page
    assert ("label: cyst, split: train" in page, "<span>label</span>" in page) == (True, False)
    assert "data:image/jpeg" in page


def test_a_split_with_one_side_is_an_error_not_a_pass(audited):
    with pytest.raises(QueryError, match="needs two values of split, but the images have only"):
        audited.leakage("split", where={"split": "test"})
    with pytest.raises(QueryError, match="there is no field 'finding'"):
        audited.leakage("split", label="finding")


def test_issuers_keep_patients_apart_and_a_split_volume_leaks(empty):
    fields = {
        "path": ["/a", "/b", "/c", "/d", "/volume", "/volume"],
        "patient": ["1", "1", "2", "2", None, None],
        "issuer": ["north", "south", "north", None, None, None],
        "fold": [1, 2] * 3,
    }
    empty.add_vectors(np.eye(6), fields)
    leakage = empty.leakage("fold")
    assert [shared.name for shared in leakage.patients + leakage.series] == ["2", "/volume"]
    assert not empty.leakage("fold", where={"patient": "1"})


def test_the_exit_status_tells_found_from_clean_from_wrong(audited, cli, tmp_path):
    def run(*arguments):
        return cli("duplicates", "-a", audited.path, *arguments)

    report = tmp_path / "report.html"
    found = run("--json", "--html", report)
    assert (found.status, len(json.loads(found.out)["groups"])) == (1, 2)
    assert "b.jpg" in report.read_text()
    assert report.stat().st_mode & 0o077 == 0
    leaks = run("--across", "split", "--html", report)
    assert (leaks.status, "5: 1 in test, 1 in train" in leaks.out) == (1, True)
    assert "leakage found among" in report.read_text()
    clean = run("--across", "split", "--where", "patient=2,3", "--json")
    assert (clean.status, json.loads(clean.out)["found"]) == (0, False)
    assert run("--series").status == 0
    for wrong in (["--across", "site"], ["--label", "label"], ["--across", "split", "--series"]):
        assert run(*wrong).status == 2
    assert len(audited) == 9


def test_public_slices_under_a_millimetre_apart_are_told_from_their_copies(data, empty, tmp_path):
    with zipfile.ZipFile(data / "brain-series.zip") as packed:
        members = sorted(name for name in packed.namelist() if not name.endswith("/"))
        packed.extractall(tmp_path / "dicom", members[130:138])
    random = np.random.default_rng(0)
    for n, image in enumerate(likecase.read(tmp_path / "dicom")):
        picture(tmp_path / "loose" / f"{n}.png", show(image))
        picture(tmp_path / "loose" / f"{n}.jpg", ALTERATIONS[n + 3](show(image), random))
    empty.add(tmp_path / "loose")
    assert names(empty.duplicates()) == [[f"{n}.jpg", f"{n}.png"] for n in range(8)]


def test_a_hundred_copies_of_a_series_and_of_its_parts_are_one_group(empty):
    volume = np.random.default_rng(0).normal(size=(12, 8))
    parts = [volume[start : start + 12 - 3 * (n % 3)] for n, start in enumerate([0, 1, 2] * 33)]
    paths = [f"/{n}.nii" for n, part in enumerate(parts) for _ in part]
    empty.add_vectors(np.vstack([*parts, -volume]), {"path": paths + ["/other.nii"] * 12})
    [group] = empty.duplicates(series=True)
    assert len(group) == 99
    assert all(hit.exact and hit.details["copied"] == hit.details["of"] for hit in group)
