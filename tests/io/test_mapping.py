import gzip
import subprocess
import sys

import nibabel
import numpy as np
import pytest

import likecase
from likecase.errors import ReadError
from likecase.io import mapping
from likecase.io.dicom import dataset
from tests.io import files

SAMPLES = {
    name: content
    for name, content in files.samples().items()
    if name.endswith((".dcm", ".nii", ".gz", ".nrrd", ".mha", ".zip"))
}


@pytest.mark.parametrize("name", SAMPLES)
def test_a_mapped_file_reads_like_a_small_one(tmp_path, monkeypatch, name):
    path = files.save(tmp_path / name, SAMPLES[name])
    expected = [image.pixels for image in likecase.read(path)]
    monkeypatch.setattr(mapping, "LARGE", 100)
    monkeypatch.setattr(dataset, "DEFERRED_BYTES", 500)
    assert np.array_equal([image.pixels for image in likecase.read(path)], expected)
    with pytest.raises(ReadError):
        likecase.read(files.save(tmp_path / f"cut-{name}", SAMPLES[name][:-200]))


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.parametrize("opener", [open, gzip.open])
def test_a_volume_is_read_in_less_memory_than_it_holds(tmp_path, opener):
    header = nibabel.Nifti1Header()
    header.set_data_shape((512, 512, 800))
    header.set_data_dtype(np.int16)
    options = {"compresslevel": 1} if opener is gzip.open else {}
    with opener(tmp_path / "volume", "wb", **options) as file:
        file.write(header.binaryblock + bytes(4))
        file.writelines([np.full((512, 512), -1000, np.int16).tobytes()] * 800)
    script = """
import pathlib, re, sys
from likecase.io.entry import Entry
from likecase.io.parts import open_parts
with open_parts(Entry(pathlib.Path(sys.argv[1]))) as ([part], _):
    assert sum(image.pixels.max() == -1000 for image in part.images()) == 800
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
    kilobytes = subprocess.check_output([sys.executable, "-c", script, tmp_path / "volume"])
    assert int(kilobytes) * 1024 < 512 * 512 * 800 * 2
    (tmp_path / "volume").unlink()
