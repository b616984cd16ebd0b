import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase import Archive
from likecase.arrays import unit
from likecase.store.filters import Selection
from likecase.store.index import building, updating
from likecase.store.index.ivf import Ivf
from likecase.store.index.scan import SnapshotSearcher
from likecase.store.passing import Passing
from likecase.store.vectors import closest
from tests.store.vectors import INDEXED_FROM, SIZE, add, clustered, nearest, recall, snapshot_of

STORED = clustered(SIZE)[0]
UNSEEN = clustered(60, seed=99)[0]
FILTERS = [None, {"site": 3}, {"organ": 3}, {"site": (0, 7)}, {"site": 3, "organ": [1, 2]}]


def elsewhere(work):
    """Run in another thread, which has its own connection."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_an_archive_gets_an_index_by_itself_as_it_grows(empty, early_index):
    add(empty, INDEXED_FROM - 1, seed=1)
    before = empty.search(UNSEEN[0])
    assert snapshot_of(empty) is None
    empty.add_vectors([-UNSEEN[0]], {"path": ["/last"]})
    assert len(snapshot_of(empty).ids) == INDEXED_FROM
    assert [(h.id, h.distance) for h in empty.search(UNSEEN[0])] == [
        (h.id, h.distance) for h in before
    ]
    if os.name == "posix":
        assert {file.stat().st_mode & 0o777 for file in empty.path.iterdir()} == {0o600}


@given(st.dictionaries(st.integers(0, 300) | st.just(70_000), st.integers(0, 3)))
def test_a_filters_lists_hold_the_same_ids_sorted_or_not(values):
    ids = np.array(sorted(values), np.int64)
    passing = Passing([ids[[values[each] == n for each in ids]] for n in range(4)])
    asked = np.r_[0:310, 69_999:70_002]
    assert asked[passing.holds(asked)].tolist() == passing.ids.tolist() == ids.tolist()
    arrays = [*passing._lists, passing.ids, *[passing.marks] * passing.is_wide]
    assert sum(each.nbytes for each in arrays) <= passing.nbytes


@pytest.mark.parametrize("where", FILTERS)
def test_recall_holds_for_unseen_queries(large, where):
    assert recall(large, UNSEEN, where=where) >= 0.98


@pytest.mark.parametrize("where", FILTERS)
def test_recall_holds_through_faiss(large, through_faiss, where, monkeypatch):
    calls, search = [], Ivf.search
    monkeypatch.setattr(Ivf, "search", lambda *given: calls.append(1) or search(*given))
    assert recall(large, UNSEEN, where=where) >= 0.98
    assert len(calls) >= len(UNSEEN)


@pytest.mark.parametrize("route", ["large", "through_faiss"])
@pytest.mark.parametrize("field", ["site", "organ"])
def test_a_range_finds_as_much_unsorted_as_sorted(large, request, route, field, monkeypatch):
    request.getfixturevalue(route)
    unsorted = recall(large, UNSEEN, where={field: (3, 4)})
    monkeypatch.setattr(SnapshotSearcher, "_estimated", lambda *_: None)
    assert unsorted >= recall(large, UNSEEN, where={field: (3, 4)}) > 0.97


def test_recall_holds_for_queries_unlike_anything_stored(large):
    assert recall(large, clustered(60, world=7)[0]) >= 0.98


@pytest.mark.parametrize("route", ["large", "through_faiss"])
def test_a_patient_is_left_out_whole(large, request, route):
    request.getfixturevalue(route)
    for image in (1, 777, SIZE):
        scores = STORED @ STORED[image - 1]
        scores[(image - 1) // 20 * 20 :][:20] = -1
        found = [hit.id for hit in large.search(image, other_patients=True)]
        assert found == (1 + np.argsort(-scores)[:10]).tolist()


def test_recall_holds_when_the_querys_whole_cluster_is_left_out(empty, early_index):
    """The clusters are so small that those in its list are no guide to the next best."""
    random, clusters = np.random.default_rng(0), np.arange(SIZE) % 200
    vectors = unit(random.normal(size=(200, 256))[clusters] + random.normal(0, 0.5, (SIZE, 256)))
    empty.add_vectors(vectors, {"path": [f"/{row}" for row in range(SIZE)], "patient": clusters})
    found = []
    for row in range(60):
        truth = 1 + np.argsort(np.where(clusters == row, 1, -vectors @ vectors[row]))[:10]
        found += [hit.id in truth for hit in empty.search(row + 1, other_patients=True)]
    assert np.mean(found) >= 0.98


def test_a_search_does_not_load_faiss_for_little(large):
    script = "import sys, likecase; likecase.Archive(sys.argv[1]).search(1); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script, large.path], text=True)
    assert "likecase.store.index.scan" in loaded.split()
    assert "faiss" not in loaded.split()


@pytest.mark.parametrize("route", ["large", "through_faiss"])
def test_as_many_are_returned_as_are_allowed(large, request, route):
    request.getfixturevalue(route)
    everything = nearest(large, UNSEEN[0], SIZE + 5)
    assert sorted(everything.ids) == list(range(1, SIZE + 1))
    np.testing.assert_allclose(everything.distances, np.sort(1 - STORED @ UNSEEN[0]), atol=1e-6)
    furthest = Selection(without=np.sort(everything.ids[:-7]))
    assert nearest(large, UNSEEN[0], 10, furthest).ids.tolist() == everything.ids[-7:].tolist()
    assert len(nearest(large, UNSEEN[0], 1500).ids) == 1500
    assert not len(nearest(large, UNSEEN[0], 10, Selection(np.zeros(0, int))).ids)
    assert len(large.search(UNSEEN[0], k=len(large))) == SIZE


def test_k_series_come_back_when_one_fills_the_neighbourhood(large):
    slices = UNSEEN[0] + np.random.default_rng(0).normal(0, 0.01, (900, UNSEEN.shape[1]))
    large.add_vectors(slices, {"path": ["/volume.nii"] * len(slices)})
    assert len(snapshot_of(large).ids) == SIZE + 900
    hits = large.search(UNSEEN[0])
    assert hits[0].path.name == "volume.nii"
    assert [hit.id for hit in hits[1:]] == (1 + np.argsort(-STORED @ UNSEEN[0])[:9]).tolist()


@pytest.mark.parametrize("indexed", [True, False])
def test_many_queries_give_what_each_gives_alone(large, empty, indexed):
    archive = large if indexed else empty
    add(archive, 150, seed=3)
    for among in (Selection(), Selection(np.arange(1, 9), np.array([2]))):
        ids, distances = archive.catalog.image_vectors.nearest_many(UNSEEN[:20], 10, among)
        for row, query in enumerate(UNSEEN[:20]):
            alone = nearest(archive, query, 10, among)
            padding = 10 - len(alone.ids)
            assert ids[row].tolist() == alone.ids.tolist() + [-1] * padding
            np.testing.assert_allclose(
                distances[row], [*alone.distances, *[np.inf] * padding], atol=1e-6
            )


def test_ties_go_to_the_lowest_ids():
    found = closest(np.arange(100, 0, -1), np.r_[np.ones(99), 0], 4)
    assert found.ids.tolist() == [1, 2, 3, 4]


def test_a_few_new_vectors_are_searched_without_touching_the_index(large):
    before = snapshot_of(large).file.stamp
    large.search(1)
    with Archive(large.path) as other:
        new = add(other, 100, seed=1)
    assert large.search(new[5])[0].id == SIZE + 6
    assert snapshot_of(large).file.stamp == before


def test_adding_and_removing_fold_into_the_same_lists(large, through_faiss, monkeypatch):
    before = snapshot_of(large)
    monkeypatch.setattr(building, "build", None)
    add(large, 500, seed=1)
    large.remove(where={"site": 3})
    after = snapshot_of(large)
    assert sorted(after.ids) == large.ids()
    kept = np.diff(after.starts) > 0
    np.testing.assert_array_equal(after.centroids[kept], before.centroids[kept])
    assert recall(large, UNSEEN) >= 0.98


def test_the_index_is_trained_again_when_the_collection_drifts(large):
    add(large, 600, seed=1, world=1)
    assert snapshot_of(large).training.size == SIZE + 600
    assert recall(large, clustered(60, seed=5, world=1)[0]) >= 0.98


def test_the_index_goes_when_little_is_left(large):
    large.remove(where={"site": (1, 9)})
    assert snapshot_of(large) is None
    assert recall(large, UNSEEN) == 1


def test_a_replaced_vector_is_not_returned_before_the_index_knows(large, monkeypatch):
    assert large.search(STORED[0])[0].id == 1
    monkeypatch.setattr(large.catalog, "maintain", lambda: None)
    large.add_vectors([UNSEEN[0]], {"path": ["/batch0/0.png"]})
    assert 1 in snapshot_of(large).ids
    assert sorted(nearest(large, STORED[0], 2 * SIZE).ids) == list(range(2, SIZE + 2))


def test_a_search_folds_in_a_tail_that_has_grown_long(large, monkeypatch):
    large.search(1)
    monkeypatch.setattr(large.catalog, "maintain", lambda: None)
    new = add(large, INDEXED_FROM, seed=1)
    assert large.search(new[0])[0].id == SIZE + 1
    assert len(snapshot_of(large).ids) == SIZE + INDEXED_FROM


@pytest.mark.parametrize("indexed", [True, False])
def test_an_older_transaction_keeps_its_own_state(large, empty, indexed):
    archive = large if indexed else empty
    old = add(archive, 300, seed=3)
    ids = archive.ids()

    def change():
        add(archive, 400, seed=4)
        archive.add_vectors([-old[0]], {"path": ["/batch3/0.png"]})
        return len(nearest(archive, old[0], 2 * SIZE).ids)

    with archive.catalog.db.read():
        nearest(archive, old[0])
        assert elsewhere(change) == len(ids) + 400
        assert sorted(nearest(archive, old[0], 2 * SIZE).ids) == ids
    assert sorted(nearest(archive, old[0], 2 * SIZE).ids) == archive.ids()


def test_what_is_rolled_back_is_forgotten(large):
    def undone():
        with large.catalog.db.write():
            large.add_vectors([UNSEEN[0]], {"path": ["/undone"]})
            assert large.search(UNSEEN[0])[0].id == SIZE + 1
            raise InterruptedError

    with pytest.raises(InterruptedError):
        undone()
    large.add_vectors([UNSEEN[1]], {"path": ["/kept"]})
    assert large.search(UNSEEN[1])[0].distance < 1e-6


def test_threads_search_while_others_add_and_remove(large, through_faiss):
    def search(row):
        while not writing.done():
            [hit, *rest] = large.search(STORED[row], where={"site": row})
            assert (hit.id, len(rest)) == (row + 1, 9)

    def write():
        for seed in (1, 2):
            add(large, 250, seed=seed)
            large.remove(f"/batch{seed}")

    with ThreadPoolExecutor(3) as pool:
        writing = pool.submit(write)
        list(pool.map(search, range(2)))
        writing.result()


def flip(share):
    def spoil(path):
        data = bytearray(path.read_bytes())
        data[int(share * (len(data) - 1))] ^= 0xFF
        path.write_bytes(data)

    return spoil


SPOILERS = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "first byte": flip(0),
    "a residual": flip(0.4),
    "the header": flip(0.9995),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_a_spoilt_index_is_rebuilt_unasked_even_while_open(large, spoil):
    expected = [hit.id for hit in large.search(UNSEEN[0])]
    spoil(large.path / "images.index")
    assert [hit.id for hit in large.search(UNSEEN[0])] == expected
    snapshot_of(large).file.verify()


def test_decay_that_keeps_the_files_time_never_reaches_faiss(large, through_faiss):
    path, sealed = large.path / "images.index", snapshot_of(large).file.sealed
    data = path.read_bytes()
    start = data.index(snapshot_of(large).file.arrays["ivf"].tobytes())
    path.write_bytes(data[: start + 4] + b"\xff" * 64 + data[start + 68 :])
    os.utime(path, ns=(sealed, sealed))
    assert recall(large, UNSEEN) >= 0.98
    snapshot_of(large).file.verify()


@pytest.mark.parametrize("dimensions", [48, 7])
def test_another_archives_index_is_replaced(large, empty, dimensions):
    add(empty, SIZE, seed=1, dimensions=dimensions)
    shutil.copy2(empty.path / "images.index", large.path)
    assert recall(large, UNSEEN) >= 0.98


@pytest.mark.parametrize("diverges", [False, True])
def test_a_catalog_from_an_older_backup_is_searched_as_it_is(large, large_folder, diverges):
    add(large, 300, seed=1)
    large.remove(list(range(1, 50)))
    large.close()
    shutil.copy(large_folder / "likecase.sqlite", large.path)
    with Archive(large.path) as restored:
        if diverges:
            restored.catalog.maintain = lambda: None
            new = add(restored, 400, seed=2)
            restored.add_vectors([UNSEEN[0]], {"path": ["/batch0/99.png"]})
            assert restored.search(new[0])[0].id == SIZE + 1
        assert restored.search(STORED[0])[0].id == 1
        assert sorted(nearest(restored, UNSEEN[0], 2 * SIZE).ids) == restored.ids()
        restored.check()
        assert sorted(snapshot_of(restored).ids) == restored.ids()


def test_searches_and_removals_work_with_no_room_for_an_index(large, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert large.remove(1) == 1
    assert recall(large, UNSEEN[:5]) == 1
    assert not [*large.path.glob("*.index"), *large.path.glob("*.draft")]


@pytest.mark.parametrize(
    "vectors",
    [
        np.ones((INDEXED_FROM, 8)),
        clustered(INDEXED_FROM, dimensions=1)[0],
        np.eye(20)[np.arange(INDEXED_FROM) % 20],
    ],
    ids=["all alike", "one dimension", "one-hot"],
)
def test_degenerate_collections_are_searched_rightly(empty, early_index, through_faiss, vectors):
    empty.add_vectors(vectors, {"path": [f"/{row}" for row in range(len(vectors))]})
    assert snapshot_of(empty) is not None
    assert [round(hit.distance, 5) for hit in empty.search(vectors[3])] == [0] * 10


def test_regions_get_an_index_of_their_own(archive, monkeypatch, early_index):
    db, regions = archive.catalog.db, archive.catalog.region_vectors
    width = regions.fetch([regions.ids()[0]]).shape[1]
    made = clustered(INDEXED_FROM, dimensions=width)[0].astype("<f2")
    columns = "image, origin, key, area, x0, y0, x1, y1, mask, shape"
    with db.write():
        for vector in made:
            copy = f"INSERT INTO regions ({columns}) SELECT {columns} FROM regions LIMIT 1"
            last = db.execute(copy).lastrowid
            archive.catalog.descriptors.put("region", [(last, vector.tobytes())])
    archive.catalog.maintain()
    assert (archive.path / "regions.index").exists()
    assert regions.nearest(made[-1], 1, Selection()).ids.tolist() == [last]
    archive.delete_region(last)
    monkeypatch.setattr(updating, "update", None)
    assert last not in regions.nearest(made[-1], 5, Selection()).ids
