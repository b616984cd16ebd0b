import re
import zipfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.datadict import keyword_dict

import likecase
from likecase.errors import ReadError
from likecase.io.dicom.reducing import KEPT, UPTAKE, reduced
from likecase.io.identifying import STAFF
from likecase.io.masks import open_masks
from likecase.io.reports import read_report
from tests.ingest.test_reports import SCRUBBED, content, structured
from tests.io import files
from tests.io.files import ct_slice, dicom_bytes, item, painted, placements, save
from tests.io.test_public_files import expected

IDENTIFYING = {
    *("PatientName", "OtherPatientNames", "PatientBirthName", "ReferringPhysicianName", *STAFF),
    *("PatientBirthDate", "PatientAddress", "PatientTelephoneNumbers", "OtherPatientIDs"),
    *("OtherPatientIDsSequence", "StudyID", "AdmissionID", "InstitutionName"),
    *("InstitutionAddress", "AuthorObserverSequence", "VerifyingObserverSequence"),
}


def kept(content):
    return reduced(content, "dicom://test").content


def assert_read_alike(path, original):
    """Read a file, and then what is kept of it at the same place."""
    before = likecase.read(save(path, original))
    after = likecase.read(save(path, kept(original)))
    for old, new in zip(before, after, strict=True):
        assert np.array_equal(old.pixels, new.pixels, equal_nan=True)
        assert repr(replace(old.header, affine=None)) == repr(replace(new.header, affine=None))
        assert np.array_equal(np.asarray(old.affine), np.asarray(new.affine))


def test_every_tag_that_is_read_is_kept_unless_it_identifies():
    io = Path(likecase.__file__).with_name("io")
    readers = [
        *io.glob("dicom/*.py"),
        *io.glob("masks/*.py"),
        io / "reports.py",
        io / "identifying.py",
    ]
    source = "".join(p.read_text() for p in readers if p.stem not in ("directory", "reducing"))
    read = set(re.findall(r'(?:"|\w\.)([A-Z]\w+)', source)) & keyword_dict.keys()
    in_meta = {"TransferSyntaxUID", "MediaStorageSOPClassUID", "UID"}
    assert read - KEPT - set(UPTAKE.split()) - in_meta == IDENTIFYING
    assert KEPT - keyword_dict.keys() == set()


@pytest.mark.parametrize("syntax", files.SYNTAXES)
def test_an_image_keeps_its_meaning_and_loses_its_names(syntax, tmp_path):
    dataset = ct_slice(
        SeriesDescription="Surname 23.04.1961 liver",
        InstitutionName="St Elsewhere",
        PatientWeight=71.5,
        ViewCodeSequence=[item(CodeValue="R-10206", ImageComments="for Dr Who")],
    )
    dataset.private_block(0x29, "ACME", create=True).add_new(1, "LO", "private remark")
    assert_read_alike(tmp_path / "1.dcm", dicom_bytes(dataset, syntax))
    left = (tmp_path / "1.dcm").read_bytes()
    secrets = b"Surname", b"Given", b"1961", b"Elsewhere", b"Dr Who", b"remark", b"71.5"
    assert [secret for secret in secrets if secret in left] == []
    assert likecase.read(tmp_path / "1.dcm")[0].fields["age"] == 58


def test_scrubbed_text_may_leave_its_character_set(tmp_path):
    tags = {"SpecificCharacterSet": "ISO_IR 13", "PatientName": "ﾔﾏﾀ^ﾀﾛｳ", "ProtocolName": "ｷｮｳﾌ"}
    assert_read_alike(tmp_path / "1.dcm", dicom_bytes(ct_slice(SeriesDescription="ﾔﾏﾀﾑﾈ", **tags)))


def test_outlines_and_reports_keep_what_they_say(tmp_path):
    slices = [ct_slice(index) for index in range(files.SLICES)]
    targets = placements(files.save_series(tmp_path / "ct", slices))
    contours = files.structure_set({"cord": [files.contour(0, files.rectangle(2, 3, 8, 9))]})
    contours.SOPInstanceUID = "1.2.3.6.1"
    for each in map(dicom_bytes, (contours, files.segmentation(slices, files.label_volume()))):
        old, new = (
            painted(open_masks(save(tmp_path / "mask.dcm", own)), targets)
            for own in (each, kept(each))
        )
        assert old.any()
        assert np.array_equal(old, new)
    observer = content("TEXT", "Organisation", "HAS OBS CONTEXT", TextValue="St Elsewhere")
    report = structured(content("TEXT", "Finding", TextValue="Given Surname is well."), observer)
    assert not re.search(b"Surname|Elsewhere", kept(report))
    assert SCRUBBED in read_report(save(tmp_path / "sr.dcm", kept(structured())), "").text


def test_what_is_of_no_use_is_not_kept_and_what_is_damaged_is_refused():
    state = structured(SOPClassUID=uid.GrayscaleSoftcopyPresentationStateStorage)
    assert reduced(state, "dicom://test") is None
    for damaged in (dicom_bytes(ct_slice())[:-9], dicom_bytes(ct_slice(SOPInstanceUID="")), b"?"):
        with pytest.raises(ReadError):
            kept(damaged)


@pytest.mark.filterwarnings("ignore")
def test_public_files_are_read_as_they_were(data, tmp_path):
    paths = [
        data / "formats" / r["path"] for r in expected(data, "image") if r["format"] == "dicom"
    ]
    objects = [path.read_bytes() for path in paths if path.stat().st_size < 600_000]
    with zipfile.ZipFile(data / "suv-reference.zip") as scans:
        firsts = {name.rpartition("/")[0]: name for name in scans.namelist() if ".dcm" in name}
        objects += [scans.read(name) for name in firsts.values() if "/RS" not in name]
    objects = [each for each in objects if each[128:132] == b"DICM"]
    named = [o for o in objects if pydicom.dcmread(BytesIO(o)).get("SOPInstanceUID")]
    assert len(named) > 60
    for original in named:
        assert_read_alike(tmp_path / "1.dcm", original)
