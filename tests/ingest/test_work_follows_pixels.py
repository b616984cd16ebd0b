"""However files are shuffled, renamed and cropped, a person's work stays with its pixels."""

import itertools
import os
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likecase import Archive
from likecase.errors import ReadError
from likecase.evaluation.simulation import simulate_patient
from tests.features.backbones.models import write_onnx
from tests.ingest.contents import hits, mask, outlines, picture, saved_again, table
from tests.io.files import ct_slice, dicom_bytes, nifti_bytes, noise, picture_bytes, save, zip_bytes

TICKS = itertools.count(1_700_000_000)


def written(path, content):
    """Save a file under a time of its own, however coarse the file system's clock."""
    os.utime(save(path, content), (tick := next(TICKS), tick))
    return path


def scan_of(number, patient):
    keys = {"StudyInstanceUID": f"1.{number}", "SeriesInstanceUID": f"2.{number}"}
    return dicom_bytes(ct_slice(number, PatientID=patient, **keys))


def work_on(archive, image, name):
    archive.label(image, {"diagnosis": name})
    archive.add_region(image, box=(2, 3, 9, 9), label=name)
    archive.collections.save(archive.collections.create("teaching").id, image, name)


def work(archive):
    """Each image's label, drawings and note, where it has any."""
    cases = archive.collections.cases(1) if archive.collections.all() else []
    notes = {case.id: case.details["note"] for case in cases}
    found = {
        hit.id: (
            hit.fields.get("diagnosis"),
            [r.label for r in archive.regions(hit.id)],
            notes.get(hit.id),
        )
        for hit in hits(archive)
    }
    return {image: own for image, own in found.items() if own != (None, [], None)}


STEPS = st.lists(
    st.tuples(
        st.sampled_from(["shuffle", "rename", "crop", "overwrite", "delete", "copy", "zip", "add"]),
        st.integers(0, 1000),
    ),
    min_size=2,
    max_size=8,
)


VOLUME = noise(5, 18, 22, seed=50)
VOLUME[[0, 4]] = 0


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """Scans and their archive, with work on every image; a copy to restore; each image's owner."""
    folder, owners = tmp_path_factory.mktemp("owners") / "changing", {}
    contents = [scan_of(n, f"P{n % 2}") for n in range(3)]
    contents += [picture_bytes(noise(seed=20 + n)) for n in range(2)] + [nifti_bytes(VOLUME)]
    for number, content in enumerate(contents):
        written(folder / "scans" / f"IM{number}", content)
    model = write_onnx(folder.with_name("model.onnx"))  # A quick one: no descriptor matters here.
    with Archive(folder / "archive", encoder=str(model)) as archive:
        archive.add(folder / "scans")
        for hit in hits(archive):
            work_on(archive, hit.id, f"work {hit.id}")
            owners[hit.id] = hit.fields.get("patient"), archive.original(hit.id).pixels
    return folder, shutil.copytree(folder, folder.with_name("pristine")), owners


@settings(max_examples=25)
@given(STEPS)
def test_no_work_ever_changes_owner(start, steps):
    folder, pristine, owners = start
    shutil.rmtree(folder)
    scans = shutil.copytree(pristine, folder) / "scans"
    with Archive(folder / "archive") as archive:
        before = work(archive)
        assert before.keys() == owners.keys()
        for turn, (step, number) in enumerate([*steps, ("add", 0)]):
            files = sorted(scans.iterdir())
            file = files[number % len(files)]
            if step == "shuffle":
                order = np.random.default_rng(number).permutation(len(files))
                for path, content in zip(
                    files, [files[i].read_bytes() for i in order], strict=True
                ):
                    written(path, content)
            elif step == "rename":
                file.rename(scans / f"renamed{turn}")
            elif step == "copy":
                written(scans / f"copy{turn}", file.read_bytes())
            elif step == "zip":
                written(file, zip_bytes({f"member{turn}": file.read_bytes()}))
            elif step == "overwrite":
                others = scan_of(100 + turn, "P0"), picture_bytes(noise(seed=200 + turn))
                written(file, others[number % 2])
            elif step == "delete" and len(files) > 1:
                file.unlink()
            elif step == "crop":
                for path in (path for path in files if path.read_bytes()[344:347] == b"n+1"):
                    written(path, nifti_bytes(VOLUME[number % 3 : 5 - number % 2]))
            elif step == "add":
                archive.add(scans)
                assert work(archive) == before
                check_owners(archive, owners)
        assert archive.check().damage == archive.check().repaired == []


def check_owners(archive, owners):
    present = [hit for hit in hits(archive) if not hit.missing]
    assert len({(hit.path, hit.frame) for hit in present}) == len(present)
    shown = {hit.id: archive.original(hit.id).pixels for hit in present}
    for image, (patient, pixels) in owners.items():
        assert archive.get(image).fields.get("patient") == patient
        if image in shown:
            assert np.array_equal(shown[image], pixels)
        elif pixels.any():  # It is lost only if no file has its pixels.
            assert not any(np.array_equal(other, pixels) for other in shown.values())


@pytest.mark.parametrize("shift", [1, -1])
def test_a_renumbered_export_keeps_every_id_and_each_patients_work(empty, tmp_path, shift):
    scans, names = tmp_path / "scans", ["ALICE", "BOB", "CAROL"]
    for number, name in enumerate(names, 1):
        written(scans / f"IM{number}", scan_of(number, name))
    empty.add(scans)
    ids = {name: empty.ids(where={"patient": name}) for name in names}
    work_on(empty, ids["BOB"][0], "glioma")
    for number, name in enumerate(names, 1):
        written(scans / f"IM{number + shift}", scan_of(number, name))
    written(scans / f"IM{2 - shift}", scan_of(9, "AARON"))

    report = empty.add(scans)
    assert (report.added, report.moved, report.failed, len(empty)) == (1, 3, [], 4)
    assert {name: empty.ids(where={"patient": name}) for name in names} == ids
    assert work(empty) == {ids["BOB"][0]: ("glioma", ["glioma"], "glioma")}
    assert empty.get(ids["BOB"][0]).path.name == f"IM{2 + shift}"


@pytest.mark.parametrize("values", [lambda v: v, lambda v: v // 2 + 5], ids=["same", "rescaled"])
def test_a_drawing_stays_on_its_slice_of_a_cropped_volume(empty, tmp_path, values):
    volume = np.abs(simulate_patient(1, slices=12, size=96).pixels).astype(np.int16)
    file = written(tmp_path / "mr.nii", nifti_bytes(volume))
    empty.add(file)
    work_on(empty, empty.ids()[7], "glioma")
    assert empty.add(written(file, nifti_bytes(values(volume[3:])))).failed == []
    assert (len(empty), [empty.get(image).frame for image in work(empty)]) == (9, [4])

    # Once its slice is cut away, no neighbour inherits it.
    [problem] = empty.add(written(file, nifti_bytes(values(volume[8:]) + 1))).failed
    [kept] = work(empty)
    assert (f"image {kept} " in problem.reason, empty.get(kept).missing, len(empty)) == (
        True,
        True,
        5,
    )
    with pytest.raises(ReadError, match="has changed"):
        empty.original(kept)
    assert len(empty.export(tmp_path / "out").read_text().splitlines()) == 1 + 4


def test_a_moved_data_set_keeps_its_work_and_its_table_still_speaks(empty, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    picture(old / "a.png")
    mask(old / "m.png", (1, 1, 6, 6), (14, 9, 20, 15))
    empty.add(table(old / "cases.csv", "path,mask,site", "a.png,m.png,north"))
    work_on(empty, 1, "cyst")
    empty.delete_region(1)
    before = outlines(empty)

    report = empty.add(old.rename(new) / "cases.csv")
    assert (report.added, report.moved, report.regions, empty.ids()) == (0, 1, 0, [1])
    assert (outlines(empty), empty.get(1).path, empty.check().ok) == (before, new / "a.png", True)
    empty.add(table(new / "cases.csv", "path,mask,site", "a.png,,"))
    assert ("site" in empty.get(1).fields, [r.label for r in empty.regions()]) == (False, ["cyst"])


def test_a_file_that_is_copied_and_later_deleted_hands_on_its_work(empty, tmp_path):
    first = picture(tmp_path / "scans" / "inbox" / "a.png")
    empty.add(tmp_path / "scans")
    work_on(empty, 1, "cyst")
    second = shutil.copy(first, tmp_path / "scans" / "a.png")
    empty.add(tmp_path / "scans")
    assert (list(work(empty)), empty.get(1).path, len(empty)) == ([1], first, 2)
    first.unlink()
    empty.add(tmp_path / "scans")
    assert (list(work(empty)), empty.get(1).path, len(empty)) == ([1], second, 1)


def test_the_same_pixels_under_two_patients_are_not_confused(empty, tmp_path):
    def write(name, patient):
        dataset = ct_slice(0, PatientID=patient, SOPInstanceUID=f"3.{len(patient)}")
        written(tmp_path / "scans" / name, dicom_bytes(dataset))

    write("a", "ALICE")
    write("b", "BOB")
    empty.add(tmp_path / "scans")
    [bob] = empty.ids(where={"patient": "BOB"})
    work_on(empty, bob, "glioma")
    write("a", "BOB")
    write("b", "ALICE")
    empty.add(tmp_path / "scans")
    assert (list(work(empty)), empty.ids(where={"patient": "BOB"}), len(empty)) == ([bob], [bob], 2)


def test_a_file_that_is_given_a_pseudonym_keeps_its_id(empty, tmp_path):
    empty.add(file := written(tmp_path / "a", scan_of(0, "MRN417")))
    work_on(empty, 1, "glioma")
    report = empty.add(
        written(file, dicom_bytes(ct_slice(0, PatientID="S01", SOPInstanceUID="9.9")))
    )
    assert (report.added, empty.ids(where={"patient": "S01"}), list(work(empty))) == (0, [1], [1])


def test_a_drawing_turns_with_pixels_that_are_stored_another_way(empty, tmp_path):
    dataset = ct_slice(0)
    empty.add(file := written(tmp_path / "a", dicom_bytes(dataset)))
    drawn = empty.original(1).pixels[empty.add_region(1, box=(2, 3, 9, 9)).mask]
    flipped = ct_slice(0, noise(seed=0)[:, ::-1], ImageOrientationPatient=[-1, 0, 0, 0, 1, 0])
    assert empty.add(written(file, dicom_bytes(flipped))).failed == []
    [region] = empty.regions()
    assert sorted(empty.original(region.image).pixels[region.mask]) == sorted(drawn)


def test_a_resized_picture_takes_over_labels_but_not_drawings(empty, tmp_path):
    pixels = np.abs(simulate_patient(1, slices=1, size=128).pixels[0]).astype(np.uint8)
    files = [
        written(tmp_path / "scans" / name, picture_bytes(pixels + i)) for i, name in enumerate("ab")
    ]
    empty.add(tmp_path / "scans")
    empty.label(None, {"finding": "cyst"})
    drawn = empty.add_region(empty.ids(files[1])[0], box=(2, 3, 9, 9))
    for file in files:
        saved_again(file, (192, 192))
    assert [problem.path for problem in empty.add(tmp_path / "scans").failed] == [files[1]]
    assert empty.ids(where={"finding": "cyst"}) == [drawn.image, *empty.ids(files[0])]


def test_only_the_files_that_moved_are_re_pointed(empty, tmp_path):
    inbox, reviewed = tmp_path / "inbox", tmp_path / "reviewed"
    for number in range(3):
        picture(inbox / f"{number}.png", number)
    empty.add(inbox)
    picture(reviewed / "1.png", 9)  # Another picture of that name.
    (inbox / "0.png").rename(reviewed / "0.png")
    found = empty.check(moved=(inbox, reviewed))
    assert (found.moved, found.ok) == (1, True)
    assert [hit.path for hit in hits(empty)] == [
        inbox / "1.png",
        inbox / "2.png",
        reviewed / "0.png",
    ]
