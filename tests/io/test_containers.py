import io
import tarfile

import nibabel
import numpy as np
import pytest
from pydicom.fileset import FileSet

import likecase
from likecase.errors import NotAnImageError, ReadError
from tests.ingest.contents import hits, reasons
from tests.io.files import AFFINE, ct_slice, dicom_bytes, noise, save, zip_bytes

SLICES = noise(3, 18, 22)


def tar_bytes(compression=""):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as tar:
        for name, index in (("./ct/a", 1), ("ct/b", 0)):
            member = tarfile.TarInfo(name)
            member.size = len(content := dicom_bytes(ct_slice(index)))
            tar.addfile(member, io.BytesIO(content))
        link = tarfile.TarInfo("link.dcm")
        link.type, link.linkname = tarfile.SYMTYPE, "ct/b"
        tar.addfile(link)
    return buffer.getvalue()


def pixels(path):
    return np.array([image.pixels for image in likecase.read(path)])


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_a_tar_is_read_as_a_zip_is(tmp_path, compression):
    content = tar_bytes(compression)
    assert np.array_equal(pixels(save(tmp_path / "a", content)), [noise(seed=0), noise(seed=1)])
    with pytest.raises(ReadError, match="cannot be read"):
        likecase.read(save(tmp_path / "half.tar", content[: 2048 if not compression else -200]))


def test_a_tars_images_are_added_and_shown(empty, tmp_path):
    assert empty.add(save(tmp_path / "study.tar.gz", tar_bytes("gz"))).added == 2
    assert np.array_equal(empty.original(hits(empty)[1].id).pixels, noise(seed=1))


def test_a_dicomdir_stands_for_the_files_that_it_lists(empty, tmp_path):
    disc = FileSet()
    for index in range(3):
        disc.add(ct_slice(index, StudyTime="1200", StudyID="1", SeriesNumber=1))
    disc.write(tmp_path / "cd")
    first, second, _ = sorted((tmp_path / "cd").rglob("IM*"))
    first.unlink()
    second.rename(second.with_name(second.name.lower()))
    save(tmp_path / "cd/viewer/logo.dcm", ct_slice(9))
    report = empty.add(tmp_path / "cd/DICOMDIR")
    assert (report.added, reasons(report.failed)) == (2, {first.name: "no such file or folder"})


def test_mgz_gives_what_nifti_does(tmp_path):
    nibabel.save(nibabel.MGHImage(SLICES.T.astype(np.float32), AFFINE), tmp_path / "T1.mgz")
    assert np.array_equal(pixels(tmp_path / "T1.mgz"), SLICES)
    assert np.allclose(likecase.read(tmp_path / "T1.mgz")[0].affine, AFFINE, atol=1e-4)


@pytest.mark.parametrize(
    ("array", "frames"),
    [
        (SLICES, SLICES),
        (np.asfortranarray(SLICES.astype(">f4")), SLICES),
        (SLICES[0], SLICES[:1]),
        (SLICES[..., np.newaxis], SLICES),
        (noise(18, 22, 3), noise(1, 18, 22, 3)),
    ],
)
def test_a_numpy_array_is_slices_rows_and_columns(tmp_path, array, frames):
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "a.npz", image=array, spacing=np.ones(3))
    for name in ("a.npy", "a.npz"):
        assert np.array_equal(pixels(tmp_path / name), frames)


def test_a_numpy_array_is_never_unpickled(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    np.save(tmp_path / "a.npy", np.full((9, 9), Touch()))
    with pytest.raises(ReadError, match="pickled objects"):
        likecase.read(tmp_path / "a.npy")
    assert not (tmp_path / "touched").exists()


def test_a_packing_that_is_not_read_is_named(tmp_path):
    with pytest.raises(NotAnImageError, match="a 7-Zip file, which is not read; unpack it"):
        likecase.read(save(tmp_path / "a.7z", b"7z\xbc\xaf\x27\x1c"))


def test_a_damaged_member_is_named_in_the_reason(tmp_path):
    members = {"ct/a": dicom_bytes(ct_slice(0)), "ct/b": dicom_bytes(ct_slice(1))[:-40]}
    with pytest.raises(ReadError) as raised:
        likecase.read(path := save(tmp_path / "scan.zip", zip_bytes(members)))
    assert (raised.value.path, raised.value.reason[:20]) == (path, "ct/b: cannot be read")
