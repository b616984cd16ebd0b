import subprocess
import sys

import psutil
import pytest

from likecase import Archive
from likecase.errors import ReadError
from likecase.workers.pool import WorkerPool
from tests.ingest.contents import mask, picture, reasons, table
from tests.ingest.test_faults import hung  # noqa: F401
from tests.io import files

EVERY_DECODING = """
import sys, likecase
scans = sys.argv[2]
with likecase.Archive(sys.argv[1]) as archive:
    assert archive.add(scans + "/cases.csv", scans + "/ct").regions == 5
    assert archive.segment().added == 6
    assert archive.original(2).pixels.shape
    assert archive.search(likecase.Query(scans + "/query.dcm", mask=scans + "/m.png"))
print(*{"pydicom", "nibabel", "imagecodecs", "PIL"} & sys.modules.keys())
"""


def test_no_file_is_decoded_in_the_callers_process(tmp_path):
    slices = [files.ct_slice(index) for index in range(files.SLICES)]
    files.save_series(tmp_path / "ct", slices)
    files.save(tmp_path / "ct" / "seg.dcm", files.segmentation(slices, files.label_volume()))
    files.save(tmp_path / "query.dcm", files.ct_slice(9))
    picture(tmp_path / "a.png", 20)
    mask(tmp_path / "m.png", (1, 1, 6, 6))
    table(tmp_path / "cases.csv", "path,mask", "a.png,m.png")
    command = [sys.executable, "-c", EVERY_DECODING, tmp_path / "archive", tmp_path]
    assert subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split() == []


@pytest.mark.usefixtures("hung")
def test_a_crash_on_a_mask_or_a_query_costs_that_file_alone(empty, tmp_path):
    for seed, name in enumerate("abc"):
        picture(tmp_path / f"{name}.png", seed)
    for name in ("first", "crash", "last"):
        mask(tmp_path / f"{name}.png", (1, 1, 6, 6))
    rows = "a.png,first.png", "b.png,crash.png", "c.png,last.png"
    report = empty.add(table(tmp_path / "cases.csv", "path,mask", *rows))
    assert reasons(report.failed) == {"crash.png": "the decoder crashed on it"}
    assert (report.added, report.regions) == (3, 2)
    with pytest.raises(ReadError, match="crashed"):
        empty.search(tmp_path / "crash.png")
    assert empty.original(1).pixels.any()


def test_processes_are_used_again_and_end_with_the_archive(tmp_path, monkeypatch):
    def workers():
        return {child.pid for child in psutil.Process().children()} - others

    monkeypatch.setattr("likecase.archive.WorkerPool", WorkerPool)  # Not the tests' shared one.
    empty = Archive(tmp_path / "archive")
    others = {child.pid for child in psutil.Process().children()}
    empty.add(picture(tmp_path / "a.png"))
    first = workers()
    empty.add(picture(tmp_path / "b.png", 1))
    empty.original(1)
    assert (len(first), workers()) == (1, first)
    empty.close()
    assert workers() == set()


def test_a_reading_that_is_left_half_done_does_not_answer_the_next(empty, tmp_path):
    volume = files.noise(4, 18, 22)
    empty.add(files.save(tmp_path / "v.nii", files.nifti_bytes(volume)))
    expected = [image.pixels for image in empty.originals(empty.ids())]
    next(reading := empty.originals(empty.ids()))
    reading.close()
    assert (empty.original(4).pixels == expected[3]).all()
