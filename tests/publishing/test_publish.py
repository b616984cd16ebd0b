import json
import re
import zlib
from base64 import b64decode

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.errors import MaskError, QueryError
from likecase.evaluation.simulation import simulate_patient
from likecase.features.burned_in import find_text
from likecase.publishing.redacting import Redactor
from tests.ingest.contents import table
from tests.io.files import ct_slice, save

HEADER = {
    "PatientID": "MRN-KQ4471",
    "OtherPatientIDs": "OLDKQ88",
    "AccessionNumber": "ACCXW915",
    "StudyInstanceUID": "1.2.826.77.1",
    "SeriesInstanceUID": "1.2.826.77.2",
    "InstitutionName": "Northmoor Infirmary",
    "SeriesDescription": "Chest for Surname",
    "RescaleIntercept": -1024,
    "RescaleSlope": 1,
}
IDENTIFIERS = [
    *("MRN-KQ4471", "OLDKQ88", "ACCXW915", "1.2.826.77", "Northmoor", "Surname", "STUDYKQ52"),
    *("19610423", "1961-04-23", "23 April 1961", "20200102", "2020-01-02", "Jan 2, 2020"),
    *("ward_folder", "slice_file", "Tablename"),
]
TEXT = f"Seen as {'; '.join(IDENTIFIERS[:4])} at Northmoor Infirmary."
TEXT += f" {' and '.join(IDENTIFIERS[5:13])}. Tablename. See /data/ward_folder/slice_file0.dcm"
PIXELS = (simulate_patient(4, slices=3, size=128).pixels + 1024).astype("u2")


def with_banner(pixels):
    ink = cv2.putText(np.zeros(pixels.shape, "u1"), "DOE JANE 61", (4, 12), 0, 0.4, (255,), 1)
    return np.maximum(pixels, 12 * ink.astype("u2"))


def saved_series(archive, folder, pixels=PIXELS, **tags):
    """Add a series, save its middle slice, and return that."""
    for index, page in enumerate(pixels):
        own = HEADER | {"SOPInstanceUID": f"1.2.826.77.3.{index}"} | tags
        save(folder / f"slice_file{index}.dcm", ct_slice(index, page, **own))
    archive.add(folder)
    image = archive.series(archive.ids(folder)[0])[1].id
    archive.collections.save(archive.collections.create("Surname's cases").id, image, TEXT)
    return image


def listed(folder):
    return json.loads(
        re.search(r'id="cases">(.*)</script>', (folder / "index.html").read_text())[1]
    )


def values(folder, name):
    """Decode a slice as the page does."""
    text = (folder / f"slices/{name}.js").read_text()
    packed = json.loads(text[text.index("{") : -3])
    low, high = np.frombuffer(zlib.decompress(b64decode(packed["data"])), "u1").reshape(2, -1)
    steps = np.cumsum(low + 256 * high.astype("u2"), dtype="u2")
    return (packed["low"] + packed["step"] * steps).reshape(packed["rows"], -1)


@pytest.fixture
def image(empty, tmp_path):
    image = saved_series(empty, tmp_path / "ward_folder")
    columns = "path,patient,patient_name,label,history,report"
    row = f'ward_folder,STUDYKQ52,Tablename,nodule,"Cough. {TEXT}","A nodule </script>. {TEXT}"'
    empty.add(table(tmp_path / "cases.csv", columns, row))
    empty.add_region(image, box=(30, 40, 50, 60), label="Surname's nodule")
    return image


def test_no_identifier_is_in_the_bytes_or_the_names_whatever_is_picked(empty, image, tmp_path):
    empty.publish("Surname's cases", folder := tmp_path / "set", include="*")
    files = [file for file in folder.rglob("*") if file.is_file()]
    written = b"".join(bytes(f.relative_to(folder)) + f.read_bytes() for f in files).lower()
    assert [
        each for each in (*IDENTIFIERS, str(tmp_path)) if each.lower().encode() in written
    ] == []
    [case] = listed(folder)
    assert dict(case["question"])["history"].startswith("Cough. Seen as *")
    assert dict(case["answer"])["report"].startswith("A nodule </script>.")
    assert [(mark["slice"], mark["label"]) for mark in case["series"][0]["marks"]] == [
        (1, "*'s nodule")
    ]
    assert all(np.array_equal(values(folder, f"1-1-{n + 1}"), PIXELS[n] - 1024.0) for n in range(3))


def test_only_safe_or_picked_fields_go_and_the_review_says_which(empty, image, tmp_path):
    shown = []
    empty.publish(1, folder := tmp_path / "set", exclude=["sex"], confirm=shown.append)
    assert not folder.exists()
    teaching = empty.publish(1, folder, exclude=["sex"])
    [case] = listed(folder)
    assert teaching == shown[0]
    assert {name.replace(" ", "_"): v for name, v in case["question"] + case["answer"]} == (
        teaching.cases[0].fields
    )
    assert (case["answer"], teaching.title) == ([["label", "nodule"]], "Teaching cases")
    kept = {field.name for field in teaching.kept}
    assert kept >= {"sex", "history", "report", "collection_note", "region_label", "description"}
    assert kept.isdisjoint({"patient", "date", "accession", "patient_name"})
    spelt = empty.publish(1, None, include=["Region label"], exclude=["Body Part", " SEX"])
    assert "region_label" in {field.name for field in spelt.sent}
    assert {"sex", "body_part"}.isdisjoint(field.name for field in spelt.sent)
    for name, why in (("date", "is an identifier"), ("lable", "no field 'lable'")):
        with pytest.raises(QueryError, match=why):
            empty.publish(1, None, include=[name])
    with pytest.raises(QueryError, match="is in use"):
        empty.publish(1, folder)
    with pytest.raises(QueryError, match="this archive has: Surname's cases"):
        empty.publish("others", None)


def test_text_in_one_slice_holds_the_series_back_until_it_is_blanked(empty, tmp_path, cli):
    image = saved_series(empty, tmp_path / "scans", [PIXELS[0], PIXELS[1], with_banner(PIXELS[2])])
    publish = "publish", "1", tmp_path / "set", "-a", empty.path
    held = cli(*publish)
    assert (held.status, "HELD BACK" in held.out, (tmp_path / "set").exists()) == (1, True, False)
    assert cli(*publish, "--blank", f"{image}:100,100,128,128", "--dry-run").status == 1
    advised = held.out.split(", or ")[-1].splitlines()[0].split()
    for tried in (advised, ["--pass", image]):
        assert cli(*publish, *tried, "--dry-run").status == 0
        assert len(empty.publish(1, None).held) == 1
    done = cli(*publish, *advised)
    assert (done.status, "wrote 1 case; open" in done.out) == (0, True)
    blanked = values(tmp_path / "set", "1-1-3")
    assert blanked[:14].max() < 1500
    assert np.array_equal(blanked[30:], PIXELS[2][30:] - 1024.0)
    with pytest.raises(MaskError, match="128 x 128"):
        empty.clear_burned_in(image, blank=[(200, 0, 300, 9)])


def test_a_teaching_file_is_collected_and_published_on_the_command_line(archive, cli, tmp_path):
    def run(*arguments):
        return cli(*arguments, "-a", archive.path)

    assert "likecase collect" in run("publish", "Tumours", tmp_path / "set").err
    assert run("collect", "Tumours", "--where", "finding=none").status == 1
    assert archive.collections.all() == []
    done = run("collect", "Tumours", "--where", "finding=tumor", "--note", "A ring.")
    assert done.out == 'saved 2 cases to "Tumours", which holds 2\n'
    for case in archive.collections.cases(1):
        outlines = archive.regions(archive.series(case.id))
        assert case.id == max(outlines, key=lambda region: region.crop.sum()).image
        assert case.details["note"] == "A ring."
    assert "which holds 4" in run("collect", "Tumours", "--id", 1, "--id", 2).out
    assert run("collect").out.splitlines()[1].split() == ["Tumours", "4"]
    assert "wrote 3 cases" in run("publish", "Tumours", tmp_path / "set").out


def test_a_long_series_is_held_back_for_a_name_on_one_slice(empty, tmp_path):
    slices = [PIXELS[0] + number for number in range(11)]
    saved_series(empty, tmp_path / "scans", [*slices, with_banner(PIXELS[0])])
    assert [series.suspect for series in empty.publish(1, None).held] == empty.ids(
        tmp_path / "scans/slice_file11.dcm"
    )


@pytest.mark.parametrize(
    "tags", [{"BurnedInAnnotation": "YES"}, {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.7"}]
)
def test_a_flagged_series_waits_for_a_person_and_so_does_a_later_slice(empty, tmp_path, tags):
    image = saved_series(empty, tmp_path / "scans", PIXELS[:2], **tags)
    assert len(empty.publish(1, None).held) == 1
    empty.clear_burned_in(image, passed=True)
    assert empty.publish(1, None).held == []
    saved_series(empty, tmp_path / "scans", **tags)
    assert len(empty.publish(1, None).held) == 1


def test_a_case_whose_original_is_gone_is_held_back_with_all_its_text(empty, image, tmp_path):
    (tmp_path / "ward_folder/slice_file2.dcm").unlink()
    [case] = empty.publish(1, None, include="*").cases
    assert (case.fields, case.series[0].held) == ({}, "its original: no such file or folder")


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize("sign", [1, -1])
def test_text_is_found_light_or_dark_and_across_or_down(turns, sign):
    assert find_text(sign * np.rot90(with_banner(PIXELS[0]), turns).astype(float)).has_long_line


def test_anatomy_noise_and_a_ruler_are_not_text():
    ruler = np.zeros((128, 128))
    ruler[10:18, ::6] = 1
    noise = np.random.default_rng(0).random((128, 128))
    scans = [simulate_patient(n, slices=1, size=128).pixels[0] for n in range(12)]
    assert [find_text(each).boxes for each in (*scans, ruler, noise, ruler[:1, :1])] == [[]] * 15


FORMS = "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%Y%m%d", "%d %B %Y", "%b %d, %Y"
FORMS += "%d-%b-%y", "%B %Y", "%Y年%m月%d日", "%m/%Y", "%d%b%Y"


@given(st.dates().filter(lambda day: day.year > 1).map(lambda d: d.replace(1904 + d.year % 30 * 4)))
def test_no_digit_of_a_date_is_left_in_any_usual_form(day):
    redacted = [Redactor([], [], []).redact(f"Seen {day:{form}}, well.") for form in FORMS]
    assert redacted == ["Seen *, well."] * len(FORMS)


def test_findings_and_measurements_are_left_as_they_are():
    text = (
        "A 12 x 3.5 x 2000 mm mass may be at L4/5 and T11-12, Gleason 3+4, 1.5/2.0 cm, grade 2/3. "
        "Age 45. MR T1/T2/FLAIR, b1000, and/or CT. It may 2 cm decrease. BI-RADS 4, pT2N0M0."
    )
    assert Redactor([], [], []).redact(text) == text
    named = "A 93-year-old, told by Dr. A. Other on 555-123-4567 or a@b.org, no. AB123456."
    assert Redactor([], [], []).redact(named) == "A *-year-old, told by * on * or * no. *."
