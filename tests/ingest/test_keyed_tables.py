import pytest

from tests.ingest.contents import all_bytes, hits, outlines, picture, table
from tests.io.files import ct_slice, save
from tests.io.test_table import workbook
from tests.upkeep.test_rereading import as_if_older

KEYS = {
    "Accession Number": "a-1",
    "Acc #": "A-1",
    "PatientID": "007",
    "MRN": "007",
    "Study Instance UID": "1.2.1",
    "Series UID": "1.2.1.1",
}


def study(folder, number, patient, accession=None, slices=2):
    for index in range(slices):
        uids = {"StudyInstanceUID": f"1.2.{number}", "SeriesInstanceUID": f"1.2.{number}.1"}
        named = {"PatientID": patient, "AccessionNumber": accession or f"A-{number}"}
        save(folder / f"{number}/{index}.dcm", ct_slice(10 * number + index, **uids, **named))
    return folder / str(number)


def values(archive, name):
    return [hit.fields.get(name) for hit in hits(archive)]


def said(problems):
    return [problem.reason for problem in problems]


@pytest.mark.parametrize("heading", KEYS)
def test_a_table_joins_by_any_usual_key_in_any_order(empty, tmp_path, heading):
    cases = table(tmp_path / "t.csv", f"{heading},Report", f"{KEYS[heading]},No mass.", "X9,lost")
    scans = study(tmp_path / "s", 1, "007"), study(tmp_path / "s", 2, "7")
    if heading in ("Acc #", "MRN", "Series UID"):
        assert len(empty.add(cases).skipped) == 2
        cases.unlink()
        report = empty.add(*scans)
    else:
        report = empty.add(cases, *scans)
        [(path, reason)] = report.skipped
        assert path == cases
        assert reason.startswith("line 3: no image has the")
        assert "X9" in reason
    assert (report.joined, report.failed) == (1, [])
    assert values(empty, "report") == ["No mass.", "No mass.", None, None]
    assert values(empty, "patient") == ["007", "007", "7", "7"]
    assert b"1.2.1" not in all_bytes(empty.path)


def test_a_workbook_added_later_gives_a_study_its_report(empty, tmp_path):
    empty.add(study(tmp_path, 1, "007", "1234"))
    rows = [["Teaching file"], ["Accession No.", "Report"], [1234, "Small effusion."]]
    assert empty.add(workbook(tmp_path / "t.xlsx", cases=rows)).joined == 1
    assert "Small effusion." in empty.catalog.db.value("SELECT fields FROM studies")


def test_a_corrected_key_takes_the_row_from_the_wrong_study(empty, tmp_path):
    empty.add(study(tmp_path, 1, "007"), study(tmp_path, 2, "8"))
    for accession, expected in [("A-1", [3, 3, None, None]), ("A-2", [None, None, 3, 3])]:
        empty.add(table(tmp_path / "t.csv", "accession,grade", f"{accession},3"))
        assert values(empty, "grade") == expected


def test_a_key_that_reencoding_reads_for_the_first_time_is_joined(empty, tmp_path):
    scans = study(tmp_path, 1, "007", slices=1)
    empty.add(scans)
    with empty.catalog.write():
        empty.catalog.db.execute("UPDATE series SET study_uid = NULL")
    as_if_older(empty, scans / "0.dcm", (scans / "0.dcm").read_bytes())
    assert empty.add(table(tmp_path / "t.csv", "study uid,grade", "1.2.1,3")).joined == 0
    empty.reencode()
    assert values(empty, "grade") == [3]


def test_a_row_never_reaches_another_patient(empty, tmp_path):
    empty.add(study(tmp_path, 1, "007", "1", 1), study(tmp_path, 2, "8", "1", 1))
    rows = "accession,patient id,grade", "1,,1", "1,9,2", "1,8,3"
    assert said(empty.add(table(tmp_path / "t.csv", *rows)).failed) == [
        "line 2: several patients have its accession number; add a patient column to say which",
        "line 3: its accession number is that of another patient than 9",
    ]
    assert values(empty, "grade") == [None, 3]


def test_a_studys_row_wins_over_its_patients_and_equals_are_reported(empty, tmp_path):
    empty.add(study(tmp_path, 1, "007", slices=1), study(tmp_path, 2, "007", slices=1))
    rows = "accession,patient,grade,site", "A-2,,2,", ",007,1,left", ",007,1,right"
    [reason] = said(empty.add(table(tmp_path / "t.csv", *rows)).failed)
    assert reason.endswith('site is not set for one patient: "left" on line 3, "right" on line 4')
    assert (values(empty, "grade"), values(empty, "site")) == ([1, 2], [None, None])


def test_rows_find_a_patient_whom_another_table_names_later(empty, tmp_path):
    empty.add(picture(tmp_path / "a.png"), table(tmp_path / "t.csv", "Subject ID,grade", "P1,2"))
    empty.add(table(tmp_path / "paths.csv", "path,Patient ID", "a.png,P1"))
    assert values(empty, "grade") == [2]


def test_a_box_needs_a_key_that_leads_to_one_image(empty, tmp_path):
    rows = "patientId,x,y,width,height,class", "1,2,3,4,5,opacity", "2,2,3,4,5,opacity"
    empty.add(table(tmp_path / "t.csv", *rows))
    report = empty.add(study(tmp_path, 1, "1", slices=1), study(tmp_path, 2, "2"))
    assert outlines(empty) == [("0.dcm", 0, "opacity", (2, 3, 6, 8))]
    assert said(report.failed) == ["line 3: it has a box, but its patient id leads to 2 images"]


def test_removing_erases_the_rows_that_are_kept(empty, tmp_path):
    rows = "A-1,007,joinedtext", "A-5,007,waitingtext", "A-6,6,absenttext", "A-2,8,othertext"
    cases = table(tmp_path / "t.csv", "accession,patient,report", *rows)
    empty.add(cases, study(tmp_path, 1, "007"))
    empty.remove(where={"patient": "6"})
    empty.remove(tmp_path / "1")
    held = all_bytes(empty.path)
    assert [row for row in rows if row.split(",")[2].encode() in held] == [rows[3]]
    empty.remove(cases)
    assert b"othertext" not in all_bytes(empty.path)


def test_a_table_that_matches_nothing_fails_and_a_column_of_files_gets_a_hint(empty, tmp_path):
    cases = table(tmp_path / "t.csv", "file,patient", "a.png,P1")
    report = empty.add(cases, picture(tmp_path / "a.png"))
    assert report.failed == [(cases, "none of its rows matches an image yet")]
    assert report.hints == [f'if "file" in {cases} lists files to add, rename it "path"']
