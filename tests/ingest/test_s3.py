import gzip

import nibabel
import numpy as np
import pytest

from likecase import Archive
from likecase.errors import QueryError, ReadError
from tests.ingest.contents import everything, hits, outlines, reasons
from tests.io import files
from tests.io.files import ct_slice, dicom_bytes, noise, picture_bytes


def test_a_bucket_gives_what_a_folder_would(bucket, empty, tmp_path):
    nibabel.Nifti1Pair(noise(2, 18, 22, seed=3).T, files.AFFINE).to_filename(tmp_path / "p.img")
    content = {
        "ct/1.dcm": dicom_bytes(ct_slice(0)),
        "ct/2.dcm": dicom_bytes(ct_slice(1)),
        "mr.nii.gz": gzip.compress(files.nifti_bytes(noise(2, 18, 22))),
        "odd [1] ::é #%20.png": picture_bytes(noise(seed=8)),
        "pair.hdr": (tmp_path / "p.hdr").read_bytes(),
        "pair.img": (tmp_path / "p.img").read_bytes(),
        "z.zip": files.zip_bytes({"in/a.png": picture_bytes(noise(seed=9)), "b.dcm": b"junk"}),
    }
    bucket.put("scans/empty/", b"")
    bucket.put("scans-2/other.png", picture_bytes(noise()))
    for key, data in content.items():
        bucket.put(f"scans/{key}", data)
        files.save(tmp_path / "scans" / key, data)
    report = empty.add(f"{bucket.url}/scans/")
    assert [problem.path for problem in report.failed] == [f"{bucket.url}/scans/z.zip/b.dcm"]
    assert list(reasons(report.skipped)) == ["pair.img"]
    with Archive(tmp_path / "local") as local:
        local.add(tmp_path / "scans")
        assert list(everything(empty).values()) == list(everything(local).values())
        for there, here in zip(hits(empty), hits(local), strict=True):
            assert np.array_equal(empty.original(there.id).pixels, local.original(here.id).pixels)
    again = empty.add(f"{bucket.url}/scans")
    assert (again.added, again.unchanged) == (0, 6)


def test_changed_and_deleted_objects(bucket, empty):
    for index in range(2):
        bucket.put(f"{index}.png", picture_bytes(noise(seed=index)))
    empty.add(bucket.url)
    first, second = hits(empty)
    bucket.put("0.png", picture_bytes(noise(seed=5)))
    bucket.delete("1.png")
    with pytest.raises(ReadError, match="has changed"):
        empty.original(first.id)
    with pytest.raises(ReadError, match=f"{bucket.url}/1.png: no such file"):
        empty.original(second.id)
    assert (empty.add(bucket.url).added, len(empty)) == (1, 2)
    assert reasons(empty.add(f"{bucket.url}/typo").failed) == {"typo": "no such file or folder"}
    assert empty.remove(bucket.url) == 2


def test_a_table_in_a_bucket_names_its_neighbours(bucket, empty):
    bucket.put("scans/a.nii", files.nifti_bytes(noise(5, 18, 22)))
    bucket.put("scans/ct/1.dcm", dicom_bytes(ct_slice()))
    bucket.put("lists/a.nii", files.nifti_bytes(files.label_volume()))
    rows = "path,frame,mask,site\n../scans/a.nii,1,a.nii,A\n../scans/ct,,,B\ngone.png,,,C\n"
    bucket.put("lists/cases.csv", rows.encode())
    report = empty.add(f"{bucket.url}/lists/cases.csv")
    assert list(reasons(report.failed)) == ["gone.png"]
    assert [hit.fields["site"] for hit in hits(empty)] == ["A", "B"]
    assert outlines(empty) == [("a.nii", 1, None, (4, 2, 10, 8))]


def test_keys_in_a_url_are_refused(bucket, empty):
    with pytest.raises(QueryError, match="credentials in the environment") as refusal:
        empty.add(bucket.url.replace("//", "//key:ses/ame@"))
    assert "ses/ame" not in str(refusal.value)


def test_an_unknown_kind_of_url_is_named(empty):
    [problem] = empty.add("nosuch://place/scans").failed
    assert "Protocol not known: nosuch" in problem.reason
