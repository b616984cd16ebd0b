import csv
import io
import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likecase import Archive, Query
from likecase.errors import QueryError
from likecase.render.plain import hit_json
from likecase.store.index import updating
from tests.audit.conftest import clusters
from tests.audit.test_duplicates import picture


def plain(answers):
    return [(hits.method, [(hit_json(hit), hit.thumbnail) for hit in hits]) for hits in answers]


@pytest.fixture(scope="module")
def mixed(indexed, cases, tmp_path_factory):
    """The simulated scans, with a copy, a blank picture and a report."""
    folder = tmp_path_factory.mktemp("many")
    with Archive(shutil.copytree(indexed, folder / "archive")) as archive:
        archive.add(shutil.copy(archive.get(4).path, folder / "copy.dcm"))
        archive.add(picture(folder / "blank.png", np.zeros((32, 32), np.uint8)))
        archive.label(74, {"patient": "blank's", "modality": "CT"})
        archive.label(7, {"report": "Impression: a small effusion."})
        yield archive


@settings(max_examples=25)
@given(
    st.lists(st.integers(1, 74), max_size=8),
    st.fixed_dictionaries(
        {},
        optional={
            "k": st.sampled_from([1, 3, 30, 100]),
            "per": st.sampled_from(["image", "series", "patient"]),
            "other_patients": st.booleans(),
            "threshold": st.sampled_from([0.05, 0.3, 3]),
            "where": st.sampled_from([{"modality": "CT"}, {"modality": "none"}]),
        },
    ),
)
def test_stored_images_get_just_what_a_loop_would(mixed, ids, options):
    looped = [mixed.search(image, **options) for image in ids]
    assert plain(mixed.search_many(ids, **options)) == plain(looped)


def test_every_kind_of_query_keeps_its_place(mixed):
    region = mixed.regions()[0]
    queries = [3, mixed.get(9), mixed.get(10).path, region, Query(text="effusion"), 3]
    queries += [Query(5), Query(5, like=[8]), mixed.original(2).pixels[4:], np.int64(6)]
    answers = mixed.search_many(iter(queries), k=4)
    assert plain(answers) == plain(mixed.search(query, k=4) for query in queries)
    answers[0][0].fields.clear()
    assert answers[5][0].fields


def test_an_indexed_archive_gives_what_a_loop_would(empty, monkeypatch):
    monkeypatch.setattr(updating, "INDEXED_FROM", 1000)
    empty.add_vectors(*clusters(patients=400))
    assert list(empty.path.glob("*.index"))
    empty.remove([2, 90])
    empty.add_vectors(
        clusters()[0][:2] + 0.1, {"path": ["/late/0", "/late/1"], "patient": ["x", "y"]}
    )
    ids = list(range(1, 1600, 40))
    for options in ({}, {"other_patients": True, "where": {"label": "cyst"}}):
        looped = [empty.search(image, **options) for image in ids]
        assert plain(empty.search_many(ids, **options)) == plain(looped)


def test_a_bad_query_is_named(mixed):
    with pytest.raises(QueryError, match=r"(?s)there is no image 999.*query 1,"):
        mixed.search_many([1, 999])
    with pytest.raises(QueryError, match="takes a list"):
        mixed.search_many("query.dcm")


def test_the_command_takes_a_folder_or_a_table_and_goes_on_after_a_failure(mixed, cli, tmp_path):
    for image in (1, 20):
        shutil.copy(mixed.get(image).path, tmp_path / f"{image}.dcm")
    (tmp_path / "README").write_text("Two queries.")
    done = cli("search-many", tmp_path, "-a", mixed.path, "-k", 2)
    rows = list(csv.DictReader(io.StringIO(done.out)))
    assert (done.status, [row["id"] for row in rows[::2]]) == (0, ["1", "20"])
    assert [row["query"] for row in rows[1::2]] == [str(tmp_path / f"{n}.dcm") for n in (1, 20)]
    (tmp_path / "q.csv").write_text("path,x,y,width,height\ngone.dcm,,,,\n1.dcm,40,40,30,30")
    done = cli("search-many", tmp_path / "q.csv", "-a", mixed.path, "--json")
    assert (done.status, "gone.dcm" in done.err) == (1, True)
    boxed = mixed.search(Query(1, box=(40, 40, 70, 70)))
    assert [hit["id"] for hit in json.loads(done.out)["hits"]] == [hit.id for hit in boxed]


def test_hits_and_the_archive_become_flat_tables(mixed):
    mixed.label(1, {"distance": "far"})
    hits = mixed.search(1, k=3)
    frame = hits.to_pandas()
    assert list(frame["distance"]) == [hit.distance for hit in hits]
    assert (frame["field_distance"][0], frame["modality"][0]) == ("far", hits[0].fields["modality"])
    assert not any(isinstance(cell, bytes | dict | list) for cell in frame.to_numpy().ravel())
    assert "x_min" in mixed.search(mixed.regions()[0]).to_pandas()
    assert list(mixed.search(1, where={"modality": "none"}).to_pandas()["id"]) == []
    scans = mixed.to_pandas(where={"modality": "CT"})
    assert list(scans["id"]) == mixed.ids(where={"modality": "CT"})
