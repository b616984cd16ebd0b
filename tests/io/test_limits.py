import gzip
import os
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from pydicom import uid

import likecase
from likecase.errors import NotAnImageError, ReadError, UnavailableError
from likecase.io import entry, limits
from likecase.io.reader import read_frame
from likecase.io.table import read_table
from likecase.io.walk import absolute, walk
from likecase.locations import CATALOG_NAME
from tests.io import files
from tests.io.files import ct_slice, dicom_bytes, noise, save, zip_bytes

VOLUME = noise(5, 18, 22)
PNG = files.picture_bytes(noise())
ZEROS = 2**25
posix = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and any bytes in names")


def refusal(path, read=likecase.read):
    """Return why a file is refused, having checked that little was allocated on the way."""
    with pytest.raises(ReadError):
        read(path)  # Leaves the reader's imports out of the count.
    tracemalloc.start()
    try:
        with pytest.raises(ReadError) as caught:
            read(path)
        assert tracemalloc.get_traced_memory()[1] < ZEROS * 0.75
    finally:
        tracemalloc.stop()
    return caught.value.reason


def huge_png(side):
    chunk = b"IHDR" + struct.pack(">II", side, side) + PNG[24:29]
    return PNG[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + PNG[33:]


def huge_stream(syntax, code):
    content = dicom_bytes(ct_slice(), syntax)
    size = struct.pack(code, *((22, 18) if code == ">II" else (18, 22)))
    return content.replace(size, struct.pack(code, 60_000, 60_000))


NIFTI = files.nifti_bytes(VOLUME)
HUGE = {
    "dicom pixels": dicom_bytes(ct_slice(Rows=60_000, Columns=60_000)),
    "dicom frames": dicom_bytes(ct_slice(NumberOfFrames=2_000_000_000)),
    "jpeg stream": huge_stream(uid.JPEGLosslessSV1, ">HH"),
    "jpeg 2000 stream": huge_stream(uid.JPEG2000Lossless, ">II"),
    "nifti": NIFTI[:42] + struct.pack("<3h", 9000, 9000, 9000) + NIFTI[48:],
    "nrrd": files.nrrd_bytes(VOLUME).replace(b"22 18 5", b"2000 2000 1000"),
    "metaimage": files.metaimage_bytes(VOLUME).replace(b"22 18 5", b"9000 9000 9000"),
    "png": huge_png(13_000),
    "larger png": huge_png(100_000),
}


@pytest.mark.parametrize("name", HUGE)
def test_a_huge_declared_size_is_refused_before_decoding(tmp_path, name):
    assert "limit" in refusal(save(tmp_path / "file", HUGE[name]))


def test_real_sizes_are_within_the_limits():
    limits.check_size(rows=5000, columns=4000, pixel_bytes=2)
    limits.check_size(rows=512, columns=512, frames=3000, pixel_bytes=4)
    limits.check_volume((104, 90, 72, 1200), pixel_bytes=4)


BOMBS = {
    "gzip": lambda: gzip.compress(PNG + bytes(ZEROS)),
    "nifti": lambda: gzip.compress(NIFTI + bytes(ZEROS)),
    "zip": lambda: zip_bytes({"a.png": PNG + bytes(ZEROS)}),
    "many members": lambda: zip_bytes({f"{n}": bytes(2**20) for n in range(32)}),
    "nested zips": lambda: zip_bytes({f"{n}": zip_bytes({"a": bytes(2**22)}) for n in range(8)}),
    "nrrd": lambda: (
        files.nrrd_bytes(VOLUME).split(b"\n\n")[0] + b"\n\n" + gzip.compress(bytes(ZEROS))
    ),
    "deflated dicom": lambda: dicom_bytes(
        ct_slice(0, np.zeros((4096, 4096), np.uint16)), uid.DeflatedExplicitVRLittleEndian
    ),
}


@pytest.mark.parametrize("name", BOMBS)
def test_what_expands_too_far_is_refused_without_holding_it(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_BYTES", ZEROS // 4)
    monkeypatch.setattr(entry, "CHUNK", 2**16)
    monkeypatch.setattr(entry, "SURPLUS", 2**20)
    reason = refusal(save(tmp_path / "file", BOMBS[name]()))
    assert "past the limit" in reason or "than its header declares" in reason


def test_a_large_file_within_the_limit_is_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(entry, "CHUNK", 100)
    monkeypatch.setattr(entry, "SURPLUS", 300)
    for content in (PNG, gzip.compress(PNG), zip_bytes({"a": PNG})):
        assert np.array_equal(likecase.read(save(tmp_path / "a", content))[0].pixels, noise())


def test_zips_nest_three_deep_and_no_further(tmp_path):
    content = zip_bytes({"2.zip": zip_bytes({"3.zip": zip_bytes({"a.png": PNG})})})
    assert len(likecase.read(save(tmp_path / "1.zip", content))) == 1
    assert "nested past the limit" in refusal(save(tmp_path / "0.zip", zip_bytes({"1": content})))


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_BYTES", 2**20)
    rows = b"path\n" + b"a.png\n" * 2**18
    for content in (rows, zip_bytes({"xl/sharedStrings.xml": rows})):
        assert "limit of 1 MiB" in refusal(save(tmp_path / "a.csv", content), read_table)


@posix
def test_a_walk_ends_in_loops_and_passes_over_archives(tmp_path):
    for name in ("10.png", "2.png", "inner/a.png", f"scans.likecase/{CATALOG_NAME}"):
        save(tmp_path / name, PNG)
    (tmp_path / "inner/up").symlink_to(tmp_path)
    (tmp_path / "inner/self").symlink_to(tmp_path / "inner/self")
    found = [path.relative_to(absolute(tmp_path)).as_posix() for path in walk(absolute(tmp_path))]
    assert found == ["2.png", "10.png", "inner/a.png", "inner/self"]
    with pytest.raises(UnavailableError):
        likecase.read(tmp_path / "inner/self")


@posix
@pytest.mark.parametrize("name", ["-rf", "~nobody-at-all", "a\nb", "[*]", "頭部", "%s {0}"])
def test_odd_names_are_read(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / name, PNG)
    assert likecase.read(name)[0].path == absolute(tmp_path) / name


def test_a_member_named_outside_its_zip_is_read_in_place(tmp_path):
    path = save(tmp_path / "in/a.zip", zip_bytes({"../a.png": PNG, "/b.png": PNG}))
    assert len(likecase.read(path)) == 2
    assert [each.name for each in tmp_path.rglob("*")] == ["in", "a.zip"]


@posix
def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe.dcm")
    with pytest.raises(NotAnImageError, match="not a regular file"):
        likecase.read(tmp_path / "pipe.dcm")


@pytest.mark.parametrize("frame", [-1, 5])
def test_a_frame_out_of_range_names_the_range(tmp_path, frame):
    with pytest.raises(ReadError, match="has frames 0 to 4"):
        read_frame(save(tmp_path / "a.nii", NIFTI), frame)
