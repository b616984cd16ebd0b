import json
import os
import stat

import nibabel
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from likecase import Archive
from likecase.errors import QueryError
from tests.ingest.contents import all_bytes, hits, mask, picture, reasons, table
from tests.io import files
from tests.io.files import ct_slice, dicom_bytes, noise, picture_bytes, save, zip_bytes


def test_bad_and_stray_files_are_explained_every_time_and_stop_nothing(empty, tmp_path):
    scans = tmp_path / "scans"
    picture(scans / "good.png")
    save(scans / "half.dcm", dicom_bytes(ct_slice())[:-100])
    save(scans / "notes.txt", b"hello")
    mask(scans / "mask.png", (2, 2, 8, 8))
    os.mkfifo(scans / "pipe")
    table(scans / "cases.csv", "path", str(picture(tmp_path / "outside.png", 1)))
    first, second = empty.add(scans), empty.add(scans)
    assert [(report.added, report.unchanged) for report in (first, second)] == [(1, 0), (0, 1)]
    for report in (first, second):
        assert reasons(report.failed) == {"half.dcm": "cannot be read: the pixel data is cut short"}
        assert reasons(report.skipped).keys() == {"notes.txt", "mask.png", "pipe", "cases.csv"}
    assert empty.add(scans / "mask.png").added == 1


def test_a_file_is_added_once_however_many_sources_and_links_lead_to_it(empty, tmp_path):
    scans = tmp_path / "scans"
    file = picture(scans / "inner" / "a.png")
    (scans / "inner" / "loop").symlink_to(scans)
    (scans / "again").symlink_to(scans / "inner")
    (scans / "self").symlink_to(scans / "self")
    cases = table(tmp_path / "cases.csv", "path,site", "scans/again/a.png,A")
    report = empty.add(scans / "inner", scans, file, str(file), cases, cases)
    assert (report.added, report.skipped, list(reasons(report.failed))) == (1, [], ["self"])
    assert [(hit.path, hit.fields["site"]) for hit in hits(empty)] == [(file, "A")]


def test_an_archive_inside_its_own_source_is_passed_over(tmp_path):
    picture(tmp_path / "a.png")
    with Archive(tmp_path / "scans.likecase") as archive:
        report = archive.add(tmp_path)
    assert (report.added, report.skipped, report.failed) == (1, [], [])


def test_odd_names_on_disk_and_in_zips(cli, tmp_path):
    names = [os.fsdecode(b"caf\xe9"), "new\nline", "'; DROP TABLE images; --", "[red]\x1b[2J", "肺"]
    members = ["../up.png", "/root.png", "a//b.png", "c:\\d.png", "肺 ", "."]
    for seed, name in enumerate(names):
        picture(tmp_path / "scans" / f"{name}.png", seed)
        save(tmp_path / "scans" / f"{name}.dcm", b"")
    packed = {name: picture_bytes(noise(seed=seed)) for seed, name in enumerate(members, 10)}
    save(tmp_path / "scans" / "odd.zip", zip_bytes(packed))
    for added in (11, 0):
        ran = cli("add", tmp_path / "scans", "--archive", tmp_path / "a")
        assert f"added {added} images" in ran.out
        assert ("\x1b" in ran.out, "FAILED 5 files" in ran.out) == (False, True)
    with Archive(tmp_path / "a") as archive:
        corners = {int(archive.original(image).pixels[0, 0]) for image in archive.ids()}
    assert corners == {noise(seed=seed)[0, 0] for seed in (*range(5), *range(10, 16))}
    assert not (tmp_path / "up.png").exists()


def test_a_zip_is_ordered_by_position_and_a_bad_member_costs_itself(empty, tmp_path):
    inner = zip_bytes({"z.dcm": dicom_bytes(ct_slice(0))})
    members = {"a.dcm": dicom_bytes(ct_slice(2)), "b.dcm": b"junk", "inner.zip": inner}
    report = empty.add(save(tmp_path / "ct.zip", zip_bytes(members)))
    assert [problem.path for problem in report.failed] == [tmp_path / "ct.zip" / "b.dcm"]
    for hit, seed in zip(hits(empty), (0, 2), strict=True):
        assert np.array_equal(empty.original(hit.id).pixels, noise(seed=seed))


def test_a_file_with_one_bad_frame_adds_nothing(empty, tmp_path):
    cine = ct_slice(0, noise(3, 18, 22), NumberOfFrames=3)
    dicom_bytes(cine, uid.JPEG2000Lossless)
    frame = files.ENCODERS[uid.JPEG2000Lossless](noise())
    cine.PixelData = encapsulate([frame, frame, frame[:200]])
    save(tmp_path / "scans" / "cine.dcm", cine)
    members = {
        "a": dicom_bytes(ct_slice(0)),
        "cine": dicom_bytes(cine),
        "z": picture_bytes(noise()),
    }
    save(tmp_path / "scans" / "all.zip", zip_bytes(members))
    report = empty.add(tmp_path / "scans")
    assert (len(empty), reasons(report.failed).keys()) == (2, {"cine.dcm", "cine"})


def test_a_pair_is_read_once_its_data_has_arrived(empty, tmp_path):
    header, data = tmp_path / "a.hdr", tmp_path / "a.img"
    nibabel.Nifti1Pair(noise(2, 18, 22).T, files.AFFINE).to_filename(data)
    whole = data.read_bytes()
    data.write_bytes(whole[:100])
    assert "cut short" in empty.add(header).failed[0].reason
    data.write_bytes(whole)
    assert [empty.add(header).added for _ in range(2)] == [2, 0]


def test_the_exit_status_tells(cli, tmp_path):
    (tmp_path / "nothing").mkdir()

    def run(source):
        return cli("add", source, "--archive", tmp_path / "a", "--json")

    ran = run(tmp_path / "nothing")
    assert (ran.status, json.loads(ran.out)["failed"][0]["reason"]) == (1, "holds no files")
    for source in (save(tmp_path / "notes" / "read.me", b"hello"), tmp_path / "notes"):
        ran = run(source)
        assert (ran.status, json.loads(ran.out)["failed"][0]["path"]) == (1, str(source))
    ran = run(tmp_path / "typo")
    assert ran.status == 1
    assert json.loads(ran.out)["failed"] == [
        {"path": str(tmp_path / "typo"), "reason": "no such file or folder"}
    ]
    assert run("").status == 2


def test_a_source_is_a_path_or_a_list_of_them(empty, tmp_path):
    assert empty.add([picture(tmp_path / "a.png")]).added == 1
    with pytest.raises(QueryError, match="must be a path or a URL, not int"):
        empty.add(7)


def test_progress_ends_at_its_total(empty, tmp_path):
    save(tmp_path / "scans" / "a.nii", files.nifti_bytes(noise(3, 18, 22)))
    save(tmp_path / "scans" / "b.txt", b"stray")
    shown = []
    empty.add(tmp_path / "scans", on_progress=lambda now: shown.append(vars(now).copy()))
    assert (shown[-1]["files"], shown[-1]["images"]) == (2, 3)
    assert shown[-1]["done"] == pytest.approx(shown[-1]["total"])


def test_the_archive_is_its_owners_alone(tmp_path):
    before = os.umask(0)
    try:
        with Archive(tmp_path / "a") as archive:
            archive.add(picture(tmp_path / "a.png"))
            paths = [archive.path, *archive.path.rglob("*")]
            assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    finally:
        os.umask(before)


def test_no_name_or_birth_date_leaves_a_header_even_a_damaged_one(cli, tmp_path):
    save(tmp_path / "scans" / "typed.dcm", ct_slice(SeriesDescription="Given SURNAME 23.04.1961"))
    sound = dicom_bytes(ct_slice(SeriesDescription="Chest", Manufacturer="Acme"))
    # Each element in turn, given a length that swallows those after it.
    end = sound.index(b"19610423") + 8
    for vr in (b"UI", b"DA", b"CS", b"LO", b"PN", b"SH"):
        for at in (at for at in range(end - 8) if sound[at : at + 2] == vr):
            length = (end - at - 4).to_bytes(2, "little")
            for kind in (vr, b"FD"):
                damaged = sound[:at] + kind + length + sound[at + 4 :]
                save(tmp_path / "scans" / f"{at}-{kind.decode()}.dcm", damaged)
    ran = cli("add", tmp_path / "scans", "--archive", tmp_path / "a", "--verbose")
    written = (all_bytes(tmp_path / "a") + (ran.out + ran.err).encode()).lower()
    assert b"acme" in written
    assert [s for s in (b"surname", b"given", b"19610423", b"23.04.1961") if s in written] == []


def test_an_empty_patient_id_does_not_make_two_people_one(empty, tmp_path):
    for seed, folder in enumerate(["a", "b"]):
        save(tmp_path / "scans" / folder / "1.dcm", ct_slice(0, noise(seed=seed), PatientID=""))
    empty.add(tmp_path / "scans")
    first, second = hits(empty)
    assert first.series != second.series
    assert "patient" not in first.fields
    assert len(empty.search(noise(), per="patient")) == 2
