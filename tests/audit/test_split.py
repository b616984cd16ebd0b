import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase import Archive
from likecase.audit.split import ALL, deal
from likecase.errors import QueryError
from tests.audit.conftest import clusters


def sides(archive):
    return dict(archive.to_pandas()[["path", "split"]].to_numpy().tolist())


def test_patients_and_copies_stay_together_and_labels_are_balanced(labelled):
    vectors, fields = clusters()
    copies = {"path": [f"/copy/{n}" for n in range(12)], "patient": [f"q{n}" for n in range(12)]}
    labelled.add_vectors(vectors[:48:4], copies | {"label": fields["label"][:48:4]})
    made = labelled.split({"train": 0.75, "test": 0.25})
    assert (made.groups, made.largest, sum(made.sides.values())) == (60, 5, 252)
    assert [own["test"] for own in made.labels.values()] == pytest.approx([21] * 3, abs=2)
    assert not labelled.leakage("split")
    labelled.undo()
    assert "split" not in labelled.info().fields


def test_probable_patients_stay_together(empty):
    vectors, fields = clusters()
    truth = fields.pop("patient")
    empty.add_vectors(vectors, fields)
    assert "the patient of 240 images is not known" in empty.split().unchecked[-1]
    assert (empty.leakage("split").found, empty.leakage("split").status) == (False, 3)
    assert len(set(zip(truth, sides(empty).values(), strict=True))) < 65


def test_the_seed_decides_and_the_order_of_adding_does_not(labelled, tmp_path):
    vectors, fields = clusters()
    with Archive(tmp_path / "reversed") as other:
        other.add_vectors(vectors[::-1], {name: own[::-1] for name, own in fields.items()})
        for archive in (labelled, other):
            archive.split(seed=3)
        assert sides(other) == sides(labelled)
        other.split(seed=4)
        assert sides(other) != sides(labelled)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 9)), min_size=3, max_size=150),
    st.integers(0, 99),
)
def test_no_side_is_empty_or_far_from_its_share_of_any_label(groups, seed):
    shares = np.array([0.7, 0.2, 0.1])
    dealt = deal([Counter({name: n, ALL: n}) for name, n in groups], list(shares), seed)
    assert set(dealt) == {0, 1, 2}
    for label in "abc":
        counts = np.bincount(dealt, [n * (name == label) for name, n in groups], 3)
        assert counts == pytest.approx(shares * counts.sum(), abs=18)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"shares": {"train": 1}}, "two sides or more"),
        ({"shares": {"train": 0.8, "test": 0.8}}, "add up to 1.6"),
        ({"shares": {"train": 1, "test": 0}}, "share above 0"),
        ({"shares": {"train": 0.5, "Train": 0.5}}, "names that differ"),
        ({"field": "label"}, "take the place of the labels"),
        ({"field": "patient"}, "patient is not a field for a split"),
        ({"label": "grade"}, "there is no field 'grade'"),
        ({"where": {"patient": "p1"}}, "only 1 group"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_a_split_that_cannot_be_made_changes_nothing(labelled, choices, message):
    with pytest.raises(QueryError, match=message):
        labelled.split(**choices)
    assert not labelled.history()


def test_the_command_takes_shares_or_percentages(labelled, cli):
    done = cli("split", "-a", labelled.path, "a=80%", "b=20%", "--field", "fold")
    assert (done.status, "192 (80%)  48 (20%)" in done.out) == (0, True)
    made = json.loads(cli("split", "-a", labelled.path, "--json").out)
    assert made["sides"] == {"train": 192, "validation": 24, "test": 24}
    for wrong in (["train"], ["a=0.5", "a=0.5"], ["a=x,b=y"]):
        assert cli("split", "-a", labelled.path, *wrong).status == 2
