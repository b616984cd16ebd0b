from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase import Archive
from likecase.errors import QueryError
from likecase.search.filter_text import parse_filters

COLUMNS = {
    "modality": ["MR", "CT", "mr", None, "PT", "CT"],
    "age": [40, 60.5, 9, 60, None, 100],
    "date": ["2024-03-31", "2024-04-01", "2023-12-31", None, "2024-12-31", "2025-01-01"],
    "description": ["T1 axial", "Chest, low dose", "AXIAL t1 post", "100%_'\"", None, "Schädel"],
    "patient": ["a1", "A1", "001", "1", "1", None],
    "contrast": [True, False, True, None, None, None],
}


def filled(archive, columns, folder=""):
    count = len(next(iter(columns.values())))
    paths = [f"{folder}/{row}" for row in range(count)]
    archive.add_vectors(np.ones((count, 2)), {"path": paths} | columns)
    return archive


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    with Archive(tmp_path_factory.mktemp("six")) as archive:
        yield filled(archive, COLUMNS)


@pytest.mark.parametrize(
    ("where", "typed", "ids"),
    [
        ({"modality": "MR"}, ["modality=MR"], [1, 3]),
        ({" Modality ": "ct"}, [" Modality = ct"], [2, 6]),
        ({"modality": ["CT", "PT"]}, ["modality=CT, PT"], [2, 5, 6]),
        ({"modality": ("CT", "PT")}, ["modality=CT", "modality=PT"], [2, 5, 6]),
        ({"modality": "US"}, ["modality=US"], []),
        ({"age": 60.0}, ["age=60"], [4]),
        ({"age": np.array([9, 100])}, ["age=9,100.0"], [3, 6]),
        ({"age": (40, 60)}, ["age=40..60"], [1, 4]),
        ({"age": (None, 40)}, ["age=..40"], [1, 3]),
        ({"age": {"min": 60}}, ["age>=60"], [2, 4, 6]),
        ({"age": {"min": 10, "max": 99}}, ["age>=10", "age<=99"], [1, 2, 4]),
        ({"date": date(2024, 4, 1)}, ["date=2024-04-01"], [2]),
        ({"date": (2024, 2024)}, ["date=2024..2024"], [1, 2, 5]),
        ({"date": {"max": "2024-03"}}, ["date<=202403"], [1, 3]),
        ({"date": (date(2024, 4, 1), None)}, ["date>=20240401"], [2, 5, 6]),
        ({"description": {"words": "t1 axial"}}, ["description~t1 axial"], [1, 3]),
        ({"description": {"words": "%_"}}, ["description~%_"], [4]),
        ({"description": {"words": "SCHA\u0308DEL"}}, ["description~schädel"], [6]),
        ({"description": "Chest, low dose"}, ['description="Chest, low dose"'], [2]),
        ({"description": "' OR 1 --"}, ["description=' OR 1 --"], []),
        ({"patient": "a1"}, ["patient=a1"], [1]),
        ({"patient": 1}, ["patient=1"], [4, 5]),
        ({"patient": "001"}, ["patient=001"], [3]),
        ({"contrast": True}, ["contrast=true"], [1, 3]),
        ({"modality": "CT", "age": (0, 70)}, ["modality=CT", "age=0..70"], [2]),
    ],
)
def test_each_form_of_filter_passes_the_right_images(six, where, typed, ids):
    assert six.ids(where=where) == ids
    assert six.ids(where=parse_filters(typed)) == ids
    assert sorted(hit.id for hit in six.search(np.ones(2), where=where)) == ids


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"sex": "F"}, "no field 'sex'; this archive has: age, contrast"),
        ({"age": None}, "has no value"),
        ({"age": {"least": 1}}, "takes min, max and words"),
        ({"age": {"min": "old"}}, "needs numbers or dates"),
        ({"modality": {"min": 3}}, "needs numbers or dates"),
        ({"age": [[1]]}, "text, a number or a date"),
        ("age=3", "must map fields to values"),
    ],
)
def test_a_filter_that_makes_no_sense_says_why(six, where, message):
    with pytest.raises(QueryError, match=message):
        six.ids(where=where)


def test_the_command_line_filters_alike(six, cli):
    printed = cli("search", 1, "-a", six.path, "-w", "modality=CT", "-w", "age<=70", "--json")
    assert '"path": "/1"' in printed.out
    assert printed.out.count('"path"') == 1


NUMBERS = st.integers(0, 5)
RANGES = st.tuples(NUMBERS, NUMBERS).map(sorted).map(tuple)
CONDITIONS = NUMBERS | st.lists(NUMBERS, max_size=3) | RANGES
WHERE = st.dictionaries(st.sampled_from("ab"), CONDITIONS, min_size=1)
CHANGES = st.tuples(st.sampled_from(["add", "label", "unlabel", "replace"]), NUMBERS, NUMBERS)


def meets(value, condition):
    if isinstance(condition, tuple):
        return value is not None and condition[0] <= value <= condition[1]
    return value in condition if isinstance(condition, list) else value == condition


@given(st.lists(WHERE, min_size=1, max_size=3), st.lists(CHANGES, max_size=6))
def test_filters_agree_with_brute_force_through_any_changes(tmp_path_factory, filters, changes):
    with Archive(tmp_path_factory.mktemp("changing")) as reader, Archive(reader.path) as writer:
        filled(writer, {"a": range(8), "b": [0, 1, 2, 3, None, 0, 1, 2]})
        for turn, (change, row, value) in enumerate([("label", 0, 0), *changes]):
            if change in ("add", "replace"):
                filled(writer, {"a": [row], "b": [value]}, f"/{turn}" if change == "add" else "")
            else:
                writer.label(writer.ids()[row], {"a": value if change == "label" else None})
            held = {image: reader.get(image).fields for image in reader.ids()}
            for where in filters:
                assert reader.ids(where=where) == [
                    image
                    for image, fields in held.items()
                    if all(meets(fields.get(name), each) for name, each in where.items())
                ]


def test_a_filter_is_not_worked_out_again_for_writes_that_do_not_bear_on_it(empty):
    passing = filled(empty, COLUMNS).catalog.filters.passing
    where = {"modality": ["CT", "MR"], "age": (0, 70)}
    first = passing(where)
    filled(empty, {"modality": ["US"], "age": [99]}, "/more")
    empty.label(1, {"description": "read"})
    assert passing(where) is first


def test_only_new_postings_are_read_after_an_addition(empty, monkeypatch):
    db, passing = filled(empty, COLUMNS).catalog.db, empty.catalog.filters.passing
    passing({"modality": "CT"})
    filled(empty, {"modality": ["CT"]}, "/more")
    read, ids = [], db.ids
    monkeypatch.setattr(db, "ids", lambda *given: read.append(ids(*given)) or read[-1])
    assert passing({"modality": "CT"}).tolist() == [2, 6, 7]
    assert [each.tolist() for each in read] == [[7]]
