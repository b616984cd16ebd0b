import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase import Archive, QueryError
from likecase.search.filter_advice import filter_advice, with_filter
from likecase.search.filter_text import parse_filters, quoted

COLUMNS = {
    "label": ["Pneumonia", "pneumonia", "pneumonia", "glioma", "glioma|cyst", None],
    "class": ["chest/lung/nodule", "chest/lung", "chest", "chestnut", "head/brain", None],
    "age": [40, 45, 60, 61, 9, 100],
    "fold": [1, 1, 2, 1, 2, 2],
    "body_part": ["HEAD", "CHEST", "CHEST", None, None, None],
    "patient": ["p10", "P10", "p11", "smith", None, None],
    "description": ["DWI b=1000", "t1, post", None, None, None, None],
}


@pytest.fixture(scope="module")
def six(tmp_path_factory):
    with Archive(tmp_path_factory.mktemp("six")) as archive:
        archive.add_vectors(np.ones((6, 2)), {"path": list("abcdef")} | COLUMNS)
        yield archive


@pytest.mark.parametrize(
    ("typed", "ids"),
    [
        ("label=glioma and fold=1", [4]),
        ("label=glioma, fold=1", [4]),
        ("label=glioma,pneumonia;age>=60 AND body part=chest", [3]),
        ("label=cyst,glioma and fold=1", [4]),
        ("class=chest", [1, 2, 3]),
        ("class=Chest/Lung", [1, 2]),
        ("description=DWI b=1000", [1]),
        ('description="t1, post", fold=1', [2]),
        ("body_part~*", [1, 2, 3]),
    ],
)
def test_a_filter_as_people_type_it_needs_no_advice(six, typed, ids):
    assert six.ids(where=parse_filters([typed])) == ids
    assert filter_advice(six.catalog, [typed]) == []


@pytest.mark.parametrize(
    ("typed", "problem", "meant"),
    [
        ("label=gliomma", "no image has label=gliomma", "label=glioma"),
        ("label=glioma,pnuemonia", "no image has label=pnuemonia", "label=glioma,pneumonia"),
        ("lable=gliomma", "no field 'lable'", "label=glioma"),
        ("age=40-60", "no image has age=40-60", "age=40..60"),
        ("age=60..40", "runs backwards, from 60 to 40", "age=40..60"),
        ("age>60", "takes in its end", "age>=60"),
        ("label: glioma", "cannot read", "label=glioma"),
        ("label==glioma", "no image has", "label=glioma"),
        ("glioma", "cannot read", "label=glioma"),
        ("class=brain", "no image has", "class=head/brain"),
        ("label=glioma fold=1", "no image has", "label=glioma and fold=1"),
        ("description=t1, post", "no image has description=t1", 'description="t1, post"'),
        ("label=*", "no image has", "label~*"),
        ("label=cyst or fold=1", "cannot have an 'or'", None),
        ("label!=glioma", "cannot leave a value out", None),
        ("not label=glioma", "no field", None),
        ("fold=..", "cannot read", None),
        ("label=glioma cyst", "no image has", "label=glioma,cyst"),
        ("patient=p12", "no image has patient=p12", None),
        ("size_mm=6..10", "needs an outline on a scan with a pixel spacing", None),
        ("patient=smyth", "no image has patient=smyth", None),
        ("age=46", "no image has age=46", None),
    ],
)
def test_a_slip_is_named_with_what_was_probably_meant(six, typed, problem, meant):
    [advice] = filter_advice(six.catalog, ["fold=1", typed])
    assert (advice.filter, problem in advice.problem, advice.suggestion) == (typed, True, meant)


def test_a_range_that_runs_backwards_is_refused_in_python_too(six):
    for where in ({"age": (60, 40)}, {"size_mm": (9, 3)}):
        with pytest.raises(QueryError, match="runs backwards"):
            six.ids(where=where)


def test_an_added_filter_is_spelt_as_stored_and_replaces_what_it_contradicts(six):
    held = ["age=40..60", "fold=1"]
    added = with_filter(six.catalog, held, "Age=45, Body Part=chest,head")
    assert added == ["fold=1", "age=45", "body_part=CHEST", "body_part=HEAD"]
    assert with_filter(six.catalog, ["age>=9", "age<=61"], "age>=40") == ["age<=61", "age>=40"]


@pytest.mark.parametrize("where", [{}, {"fold": 1}])
def test_each_count_of_a_value_is_what_its_filter_passes(six, where):
    facets = {facet.field: facet for facet in six.browser.facets(where=where)}
    for name in COLUMNS.keys() - where.keys():
        assert facets[name].distinct == len(facets[name].counts)
        for value, count in facets[name].counts:
            assert len(six.ids(where=where | parse_filters([f"{name}={quoted(value)}"]))) == count
    assert [value for value, _ in facets["label"].counts][:2] == ["pneumonia", "glioma"]


@given(
    st.text(
        st.sampled_from('ab ,;&=<>~".\n') | st.characters(exclude_categories=["C", "Z"]), min_size=1
    )
)
def test_any_value_comes_back_from_its_quoted_form(value):
    assert parse_filters([f"note={quoted(value)} and fold=1"]) == {"note": [value], "fold": ["1"]}
