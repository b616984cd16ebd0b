import sqlite3
from contextlib import closing

import numpy as np
import pytest

from likecase import Archive
from likecase.errors import ArchiveError
from likecase.store import database
from likecase.store.index.ivf import Ivf
from tests.store.vectors import clustered, snapshot_of, traces

pytestmark = pytest.mark.skipif("os.name == 'nt'", reason="locked files cannot be read there")


def test_nothing_is_left_of_a_scan_though_others_have_the_archive_open(archive):
    with Archive(archive.path) as other:
        patient = other.search(1)[0].fields["patient"]
        ids = archive.ids(where={"patient": patient})
        archive.label(ids, {"confidential_remark": "Jane Q. Example"})
        secrets = [b"Jane Q", b"jane q", b"confidential_remark"]
        for hit in map(archive.get, ids):
            vector = archive.catalog.image_vectors.fetch([hit.id]).astype("<f2")
            secrets += [bytes(hit.path), hit.thumbnail[-300:-200], vector.tobytes()[:64]]
        assert all(traces(archive, secret) for secret in secrets)
        archive.remove(where={"patient": patient})
        assert traces(archive, *secrets) == []
        assert not {hit.id for hit in other.search(72, k=72, per="image")} & set(ids)


def test_nothing_is_left_of_a_vector_in_the_index(large):
    before, image = snapshot_of(large), 1234
    vector = large.catalog.image_vectors.fetch([image])[0]
    secrets = vector.tobytes(), before.residuals[before.rows[image]].tobytes(), b"/batch0/1233.png"
    assert all(traces(large, secret) for secret in secrets)
    (large.path / "images.draft").write_bytes(secrets[1])  # As a killed rebuild leaves it.
    large.remove(image)
    assert traces(large, *secrets) == []
    assert len(snapshot_of(large).ids) == len(large)


def test_faiss_keeps_no_trace_of_what_it_is_rid_of():
    vectors, ids = clustered(700)[0], np.arange(700)
    never, once = Ivf.trained(vectors[:200]), Ivf.trained(vectors[:200])
    never.add(ids[:500], vectors[:500])
    once.add(ids, vectors)
    once.remove(ids[500:])
    assert once.serialised().tobytes() == never.serialised().tobytes()


def test_no_centroid_keeps_the_likeness_of_a_removed_series(large):
    likeness = clustered(1, world=3)[0]
    large.add_vectors(np.tile(likeness, (400, 1)), {"path": ["/still.avi"] * 400})
    assert (snapshot_of(large).centroids @ likeness[0]).max() > 0.999
    large.remove("/still.avi")
    assert (snapshot_of(large).centroids @ likeness[0]).max() < 0.8


def test_check_finishes_erasing_a_catalog_too_large_to_rewrite_each_time(empty, monkeypatch):
    monkeypatch.setattr(database, "REWRITTEN_BYTES", 0)
    names = [f"name-{number}-" for number in np.random.default_rng(0).permutation(3000)]
    fields = {"path": [f"/{name}" for name in names], "patient": names}
    vectors = clustered(len(names))[0]
    empty.add_vectors(vectors, fields)
    stored = empty.catalog.image_vectors.fetch(range(1, 3001, 10))
    empty.remove(where={"patient": names[::10]})
    assert "erased" in empty.check().repaired[0]
    assert traces(empty, *(name.encode() for name in names[::10]), *map(bytes, stored)) == []
    assert empty.check().repaired == []


def test_a_reader_that_holds_up_erasing_is_reported(archive):
    secret = bytes(archive.get(1).path)
    archive.catalog.db.execute("PRAGMA busy_timeout = 10")
    with closing(sqlite3.connect(archive.catalog.db.path)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM images")
        with pytest.raises(ArchiveError, match="are removed, but another program"):
            archive.remove(1)
    assert len(archive) == 71
    archive.check()
    assert traces(archive, secret) == []
