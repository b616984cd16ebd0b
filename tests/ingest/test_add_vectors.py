from pathlib import Path

import numpy as np
import pytest

from likecase.errors import ArchiveError, EncoderError, QueryError
from likecase.ingest import vectors as adding

THREE = np.array([[3, 4], [0, 2], [-1, 0]])
PATHS = ["/a.png", Path("/b.png"), "s3://bucket/c.png"]


@pytest.mark.parametrize("kind", [np.int8, np.float16, np.float32, np.float64])
def test_vectors_are_compared_by_cosine_as_given(empty, kind):
    fields = {"path": PATHS, " Site": np.array(["x", "y", ""]), "age": [40, np.nan, 7.5]}
    assert empty.add_vectors(np.asfortranarray(THREE.astype(kind)), fields).added == 3
    hits = empty.search(np.array([0.0, 9.0]))
    assert [hit.path for hit in hits] == [Path("/b.png"), Path("/a.png"), "s3://bucket/c.png"]
    assert [hit.distance for hit in hits] == pytest.approx([0, 0.2, 1], abs=1e-6)
    assert [hit.fields for hit in hits] == [{"site": "y"}, {"site": "x", "age": 40}, {"age": 7.5}]


def test_a_path_or_a_series_field_makes_a_series_across_batches(empty, monkeypatch):
    monkeypatch.setattr(adding, "BATCH", 2)
    empty.add_vectors(THREE, {"path": ["/v"] * 3, "frame": [2, 0, 1]})
    assert [hit.id for hit in empty.series(1)] == [2, 3, 1]
    empty.add_vectors(THREE, {"path": PATHS, "series": [1, 1, 1], "patient": ["p", "q", "p"]})
    assert [hit.id for hit in empty.series(4)] == [4, 6]
    assert (len(empty), empty.info().series, empty.info().patients) == (6, 3, 2)
    assert empty.check().repaired == []


def test_adding_again_replaces_only_what_changed_and_keeps_labels(empty):
    empty.add_vectors(THREE, {"path": PATHS, "site": ["x", "y", "z"]})
    empty.label(2, {"seen": "yes"})
    db = empty.catalog.db
    with db.write():
        db.execute("INSERT INTO collections (id, name) VALUES (1, 'teaching')")
        db.execute("INSERT INTO members VALUES (1, 2, 'a note')")
    report = empty.add_vectors([[3, 4], [1, 1], [-1, 0]], {"path": PATHS, "site": ["x", "y", "w"]})
    assert (report.added, report.unchanged, empty.ids()) == (2, 1, [1, 4, 5])
    assert empty.get(4).fields == {"site": "y", "seen": "yes"}
    assert db.execute("SELECT image, note FROM members").fetchall() == [(4, "a note")]
    assert empty.ids(where={"site": ["z", "w"]}) == [5]
    assert empty.check().repaired == []


@pytest.mark.parametrize(
    ("vectors", "fields", "message"),
    [
        ([1, 2, 3], {"path": PATHS}, r"shape \(count, dimensions\)"),
        ([[1], [1, 2], [3]], {"path": PATHS}, "same number of dimensions"),
        ([[1, 1], [1, 2], [0, 0]], {"path": PATHS}, "vector 2 is zero"),
        ([[1, 1], [1, 2], [np.nan, 1]], {"path": PATHS}, "vector 2 is zero, or holds NaN"),
        (THREE, {"site": [1, 2, 3]}, "needs a path"),
        (THREE, PATHS, "must map"),
        (THREE, {"path": PATHS[:2]}, "list of 3 values"),
        (THREE, {"path": "abc"}, "list of 3 values"),
        (THREE, {"path": ["/a", "/b", None]}, "vector 2 needs a path"),
        (THREE, {"path": ["/a", "/b", ""]}, "vector 2 has the path ''"),
        (THREE, {"path": PATHS, "frame": [0, 0, -1]}, "frame -1"),
        (THREE, {"path": ["/a"] * 3, "frame": [0, 1, 1]}, "frame 1 of /a is given more than once"),
        (THREE, {"path": PATHS, "site": [1, 2, []]}, "text, a number or a date"),
        (THREE, {"path": PATHS, "a": PATHS, "A": PATHS}, "differ only in case"),
    ],
)
def test_bad_input_adds_nothing(empty, monkeypatch, vectors, fields, message):
    monkeypatch.setattr(adding, "BATCH", 2)
    with pytest.raises(QueryError, match=message):
        empty.add_vectors(vectors, fields)
    assert len(empty) == 0


def test_kinds_of_vector_are_not_mixed(empty, archive):
    empty.add_vectors(THREE, {"path": PATHS})
    with pytest.raises(ArchiveError, match="2-d external vectors"):
        empty.add_vectors(np.eye(3), {"path": PATHS})
    with pytest.raises(ArchiveError, match="cannot be compared"):
        archive.add_vectors(np.ones((3, 384)), {"path": PATHS})
    with pytest.raises(EncoderError, match="made elsewhere"):
        empty.search(np.arange(64.0).reshape(8, 8))
