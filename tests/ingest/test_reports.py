import pytest
from pydicom import uid

from likecase import Query
from tests.ingest.contents import table
from tests.io.files import ct_slice, dicom_bytes, item, save, zip_bytes
from tests.store.vectors import traces

TYPED = "Given Surname, born 23.04.1961, has a renal cyst."
SCRUBBED = "* *, born *, has a renal cyst."
SECRETS = b"Surname", b"surnam", b"23.04.1961"


def study(folder, *, series=2, first=0, number=1, **tags):
    """Write a study of some series, each of two slices."""
    own = {"AccessionNumber": f"ACC{number}", "StudyInstanceUID": f"1.2.{number}"} | tags
    for index in range(2 * first, 2 * (first + series)):
        ids = {"SeriesInstanceUID": f"1.2.{number}.{index // 2}"}
        ids["SOPInstanceUID"] = f"1.2.{number}.9.{index}"
        save(folder / f"{index}.dcm", ct_slice(index + 10 * number, **ids, **own))
    return folder


def code(meaning, value="1"):
    return [item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning=meaning)]


def content(kind, name, relationship="CONTAINS", **values):
    named = {"ValueType": kind, "RelationshipType": relationship}
    return item(**named, ConceptNameCodeSequence=code(name), **values)


def section(name, *items):
    return content("CONTAINER", name, ContentSequence=list(items))


def structured(*items, **tags):
    items = items or [section("Findings", content("TEXT", "Finding", TextValue=TYPED))]
    pixels = ("PixelData", "Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit")
    own = {"SOPClassUID": uid.BasicTextSRStorage, "Modality": "SR", "StudyInstanceUID": "1.2.1"}
    own |= {"SOPInstanceUID": "1.2.99", "ContentSequence": list(items), **dict.fromkeys(pixels)}
    return dicom_bytes(ct_slice(**own | tags))


def reports(archive):
    return [archive.get(image).fields.get("report") for image in archive.ids()]


SOURCES = {
    "text": lambda f: save(f / "acc1.TXT", TYPED.encode("utf-16")).parent,
    "named text": lambda f: save(f / "ACC1.txt", TYPED.encode()),
    "zipped text": lambda f: save(f / "all.zip", zip_bytes({"a/ACC1.txt": TYPED.encode()})),
    "SR": lambda f: save(f / "sr.dcm", structured()),
    "SR of another study UID": lambda f: save(
        f / "sr", structured(StudyInstanceUID="9.9", AccessionNumber="ACC1")
    ),
    "keyed table": lambda f: table(f / "t.csv", "accession,report", f'ACC1,"{TYPED}"'),
}


@pytest.mark.parametrize(
    ("kind", "order"),
    [(kind, "before") for kind in SOURCES]
    + [("keyed table", "with"), ("SR", "after"), ("text", "after")],
)
def test_a_report_reaches_its_whole_study_without_the_names(empty, tmp_path, kind, order):
    source, scans = SOURCES[kind](tmp_path / "reports"), study(tmp_path / "scans")
    steps = {"before": [[source], [scans]], "with": [[source, scans]], "after": [[scans], [source]]}
    for sources in steps[order]:
        assert empty.add(*sources).failed == []
        is_waiting_row = kind == "keyed table" and not len(empty)
        assert bool(traces(empty, *SECRETS)) == is_waiting_row
    assert empty.add(study(tmp_path / "later", series=1, first=2)).failed == []
    assert [text.removeprefix("Findings:\n") for text in reports(empty)] == [SCRUBBED] * 6
    assert len(empty.search(Query(text="kidney cyst"))) == 1
    again = empty.add(source)
    assert (again.reports, again.failed, again.skipped, empty.check().repaired) == (0, [], [], [])
    empty.remove(where={"patient": "007"})
    assert traces(empty, b"renal", b"cyst", b"ACC1", b"acc1") == []


def test_a_row_for_one_file_gives_and_takes_back_the_report_of_its_study(empty, tmp_path):
    scans, cases = study(tmp_path / "scans"), tmp_path / "cases.csv"
    empty.add(scans, table(cases, "path,report", f'scans/0.dcm,"{TYPED}"'))
    assert (reports(empty), traces(empty, *SECRETS)) == ([SCRUBBED] * 4, [])
    empty.add(table(cases, "path,report", "scans/0.dcm,A stone."))
    assert reports(empty) == ["A stone."] * 4
    empty.label(2, {"report": "A polyp."})
    empty.label(3, {"report": "Two polyps."})
    assert reports(empty) == ["Two polyps."] * 4
    empty.undo()
    assert reports(empty) == ["A polyp."] * 4
    empty.undo()
    empty.add(table(cases, "path,report", "scans/0.dcm,"))
    assert reports(empty) == [None] * 4


def test_a_report_in_a_zip_of_several_patients_is_forgotten_with_its_own(empty, tmp_path):
    scans = {f"{n}.dcm": ct_slice(n, PatientID=f"P{n}", AccessionNumber=f"ACC{n}") for n in (1, 2)}
    members = {name: dicom_bytes(scan) for name, scan in scans.items()} | {"ACC1.txt": b"A cyst."}
    empty.add(save(tmp_path / "all.zip", zip_bytes(members)))
    assert [hit.fields["patient"] for hit in empty.search(Query(text="cyst"))] == ["P1"]
    empty.remove(where={"patient": "P1"})
    assert (empty.search(Query(text="cyst")), traces(empty, b"ACC1", b"acc1", b"cyst")) == ([], [])


def test_an_edited_file_replaces_its_report_and_an_addendum_joins_it(empty, tmp_path):
    text = save(tmp_path / "in/ACC1.txt", b"A stone.")
    assert empty.add(study(tmp_path / "in/scans", series=1), text).reports == 1
    save(text, b"Two stones.")
    save(tmp_path / "in/sr", structured(content("TEXT", "Addendum", TextValue="And a cyst.")))
    assert empty.add(tmp_path / "in").reports == 2
    assert set(reports(empty)[0].split("\n\n")) == {"Two stones.", "Addendum: And a cyst."}


def test_an_sr_gives_its_sections_codes_and_numbers_but_not_its_people(empty, tmp_path):
    size = item(NumericValue="12", MeasurementUnitsCodeSequence=code("millimeter", "mm"))
    absent = content("CODE", "Presence", "HAS CONCEPT MOD", ConceptCodeSequence=code("Absent"))
    report = structured(
        content("PNAME", "Person Observer Name", "HAS OBS CONTEXT", PersonName="Reader^Some"),
        content("TEXT", "Organization", "HAS OBS CONTEXT", TextValue="A hospital"),
        section("History", content("TEXT", "History", TextValue="Lymphoma. Fever.")),
        section(
            "Findings",
            content("CODE", "Finding", ConceptCodeSequence=code("Nodule")),
            content("NUM", "Diameter", MeasuredValueSequence=[size]),
            content("CODE", "Finding", ConceptCodeSequence=code("Cyst"), ContentSequence=[absent]),
        ),
        section("Impressions", content("TEXT", "Impression", TextValue="Seen by Reader.")),
    )
    empty.add(study(tmp_path / "scans", series=1), save(tmp_path / "sr", report))
    assert reports(empty)[0].splitlines() == [
        *("History:", "Lymphoma. Fever.", "Findings:", "Nodule", "Diameter: 12 mm"),
        *("Cyst, Absent", "Impressions:", "Seen by *."),
    ]
    counts = [len(empty.search(Query(text=word))) for word in ("nodule", "fever", "cyst")]
    assert counts == [1, 0, 0]


def test_a_report_is_never_given_to_a_doubtful_patient(empty, tmp_path):
    study(tmp_path / "a", series=1)
    study(tmp_path / "b", series=1, number=2, AccessionNumber="ACC1", PatientID="008")
    save(tmp_path / "r/ACC1.txt", b"A stone.")
    save(tmp_path / "r/sr", structured(PatientID="009"))
    save(tmp_path / "r/dose", structured(ConceptNameCodeSequence=code("Dose", "113701")))
    save(tmp_path / "r/ACC7.txt", b"A cyst.")
    save(tmp_path / "r/README.txt", b"About these files")
    for _ in range(2):
        done = empty.add(tmp_path / "a", tmp_path / "b", tmp_path / "r")
        assert {path.name: why.split(" number ")[-1] for path, why in done.failed} == {
            "ACC1.txt": "several patients have",
            "sr": "is another patient's",
        }
        assert {path.name: why[-14:] for path, why in done.skipped} == {
            "ACC7.txt": "ion number yet",
            "README.txt": "not an image",
            "dose": "a dose report)",
        }
    assert reports(empty) == [None] * 4


def test_a_report_is_left_out_while_its_names_cannot_be_read(empty, tmp_path):
    empty.add(scans := study(tmp_path / "scans", series=1))
    away, text = scans.rename(tmp_path / "away"), save(tmp_path / "ACC1.txt", TYPED.encode())
    cases = table(tmp_path / "t.csv", "accession,report", f'ACC1,"{TYPED}"')
    assert all("names cannot be read" in why for _, why in empty.add(text, cases).failed)
    assert (reports(empty), traces(empty, *SECRETS)) == ([None] * 2, [])
    away.rename(scans)
    assert (empty.add(text).failed, reports(empty)) == ([], [SCRUBBED] * 2)
