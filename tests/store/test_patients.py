import pytest

from likecase import Query
from likecase.errors import QueryError
from likecase.patient_ids import is_placeholder
from tests.ingest.contents import table
from tests.io.files import ct_slice, save


@pytest.fixture
def clinic(empty, tmp_path):
    """Return a function that adds a study as `NAME.dcm`, perhaps through a table, and its id."""

    def add(name, patient, *, listed_as=None, index=True, **tags):
        number = len(list(tmp_path.glob("*.dcm")))
        tags |= {"StudyInstanceUID": f"1.{number}", "SeriesInstanceUID": f"2.{number}"}
        file = save(tmp_path / f"{name}.dcm", ct_slice(number, PatientID=patient, **tags))
        if not index:
            return file
        rows = "path,patient", f"{file.name},{listed_as}"
        empty.add(table(tmp_path / f"{name}.csv", *rows) if listed_as else file)
        return empty.ids(file)[0]

    return add


def names(hits):
    return sorted(hit.path.stem for hit in hits)


@pytest.mark.parametrize(
    "given",
    ["", "0", "000000", "Anonymous", "Anonymized ID", "NO_ID", "n/a", "XXXX", "999999", "12345"],
)
def test_placeholders_name_nobody(given):
    assert is_placeholder(given)


@pytest.mark.parametrize("given", ["1", "007", "ANON17", "TEST000", "patient 0", "999", "P0", "李"])
def test_real_ids_are_no_placeholders(given):
    assert not is_placeholder(given)


def test_a_patient_answers_to_the_tables_id_and_the_headers(empty, clinic):
    old = clinic("old", "MRN417", listed_as="S01")
    moved = clinic("elsewhere", "B-77", listed_as="S01")
    clinic("other", "MRN999", listed_as="S02")
    follow_up = clinic("follow up", "MRN417", index=False)
    assert names(empty.search(follow_up, other_patients=True)) == ["other"]
    assert names(empty.search(follow_up, same_patient=True)) == ["elsewhere", "old"]

    empty.add(follow_up)
    own = [old, moved, *empty.ids(follow_up)]
    for name in ("S01", "MRN417", "B-77"):
        assert empty.ids(where={"patient": name}) == own
    assert (empty.info().patients, len(empty.search(old, per="patient"))) == (2, 2)
    assert [group.images for group in empty.browser.page("patient").groups] == [3, 1]
    empty.label(own[2], {"split": "test"})
    empty.label([old, moved], {"split": "train"})
    assert [shared.sides for shared in empty.leakage("split").patients] == [{"test": 1, "train": 2}]
    assert (empty.remove(where={"patient": "B-77"}), empty.info().patients) == (3, 1)


def test_correcting_the_table_parts_those_whom_it_had_joined(empty, clinic, tmp_path):
    first, second = clinic("a", "MRN1", listed_as="S01"), clinic("b", "MRN2", listed_as="S01")
    assert empty.search(first, other_patients=True) == []
    empty.add(table(tmp_path / "b.csv", "path,patient", "b.dcm,S02"))
    assert [hit.id for hit in empty.search(first, other_patients=True)] == [second]
    assert (empty.ids(where={"patient": "MRN1"}), empty.info().patients) == ([first], 2)


def test_two_codes_for_one_header_id_may_be_one_person(empty, clinic):
    first, second = clinic("a", "MRN1", listed_as="V1"), clinic("b", "MRN1", listed_as="V2")
    clinic("other", "MRN2")
    assert names(empty.search(first, other_patients=True)) == ["other"]
    assert empty.ids(where={"patient": "V1"}) == [first]
    assert empty.ids(where={"patient": "MRN1"}) == [first, second]


def test_a_table_tells_apart_those_who_share_an_id_that_looks_real(empty, clinic):
    ids = [clinic(name, "TRIAL-7", listed_as=name) for name in "abc"]
    assert names(empty.search(ids[0], other_patients=True)) == ["b", "c"]
    with pytest.raises(QueryError, match="several people have its id, TRIAL-7"):
        empty.search(clinic("new", "TRIAL-7", index=False), other_patients=True)


def test_a_table_that_renumbers_patients_joins_none(empty, clinic):
    ids = [clinic(f"p{n}", f"{n}", listed_as=f"{n % 3 + 1}") for n in (1, 2, 3)]
    assert names(empty.search(ids[0], other_patients=True)) == ["p2", "p3"]
    assert empty.ids(where={"patient": "2"}) == ids[:1]


def test_one_misfiled_image_does_not_make_two_patients_one(empty, clinic):
    ann, misfiled, bob = clinic("ann", "A"), clinic("misfiled", "A"), clinic("bob", "B")
    empty.label(misfiled, {"patient": "B"})
    assert (empty.ids(where={"patient": "B"}), empty.info().patients) == ([misfiled, bob], 2)
    assert bob not in empty.ids(where={"patient": "A"})
    assert empty.search(ann, same_patient=True) == []


@pytest.mark.parametrize(
    ("tags", "people"),
    [
        ({"PatientSex": "M", "PatientBirthDate": ""}, 2),
        ({"PatientSex": "F", "PatientBirthDate": "19900101"}, 2),
        ({"PatientSex": "M", "PatientBirthDate": "19610423"}, 1),
        ({"PatientSex": "", "PatientBirthDate": "19610423", "StudyDate": "20100101"}, 1),
    ],
)
def test_people_who_share_an_id_are_told_apart_by_sex_and_age(empty, clinic, tags, people):
    usual = {"PatientSex": "F", "PatientBirthDate": "19610423", "StudyDate": "20240101"}
    first = clinic("a", "TRIAL-7", **usual)
    second = clinic("b", "TRIAL-7", **usual | tags)
    clinic("other", "MRN2")
    assert len(empty.search(first, per="patient")) == people + 1
    assert names(empty.search(Query(first, patient="TRIAL-7"), other_patients=True)) == ["other"]
    if people == 2:
        with pytest.raises(QueryError, match="several people"):
            empty.search(first, other_patients=True)
        empty.remove(second)
    assert names(empty.search(first, other_patients=True)) == ["other"]


def test_an_id_that_a_person_gives_is_never_a_placeholder(empty):
    empty.add_vectors([[1, 0], [1, 1], [0, 1]], {"path": [*"abc"], "patient": [0, 0, 1]})
    assert [hit.id for hit in empty.search(1, other_patients=True)] == [3]
