import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from likecase import Archive
from likecase.errors import ArchiveError
from likecase.store import maintenance
from likecase.store.index.ivf import Ivf
from tests.ingest.contents import mask, table
from tests.io.files import ct_slice, dicom_bytes, save, zip_bytes
from tests.store.vectors import bytes_in, clustered, snapshot_of, traces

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


@pytest.mark.parametrize("seed", range(3))
def test_no_stray_copy_outlasts_a_removal_however_the_pages_were_shuffled(empty, seed):
    """Random keys split and merge pages, which leaves copies that `secure_delete` misses."""
    names = [f"name-{number}-" for number in np.random.default_rng(seed).permutation(3000)]
    vectors = clustered(len(names))[0]
    for start in range(0, len(names), 500):
        own = names[start : start + 500]
        fields = {"path": [f"/{name}" for name in own], "patient": own, "note": own}
        empty.add_vectors(vectors[start : start + 500], fields)
    with Archive(empty.path) as other:
        for turn in range(4):
            other.label(other.ids()[turn::7], {"turn": turn})  # It has those pages in its cache.
            gone = names[turn::5]
            stored = empty.catalog.image_vectors.fetch(empty.ids(where={"patient": gone}))
            empty.remove(where={"patient": gone})
            other.label(other.ids()[turn::3], {"after": turn})
            held = bytes_in(empty.path)
            assert set(re.findall(rb"name-[0-9]+-", held)).isdisjoint(map(str.encode, gone))
            assert not any(bytes(vector) in held for vector in stored[::20])
    assert (empty.check().damage, empty.check().repaired, len(empty)) == ([], [], 600)


def test_files_that_gave_no_image_are_forgotten_too(empty, tmp_path):
    scans, report = tmp_path / "scans", dicom_bytes(ct_slice())[:-200]
    save(scans / "Doe_Jane" / "1.dcm", ct_slice(PatientID="MRN417"))
    save(scans / "Doe_Jane" / "cut.dcm", report)
    save(scans / "Doe_Jane.txt", b"a letter")
    other = dicom_bytes(ct_slice(1, PatientID="MRN999"))
    save(scans / "all.zip", zip_bytes({"Doe_Jane/letter.txt": b"a letter", "1.dcm": other}))
    mask(tmp_path / "Doe_Jane.png", (2, 2, 9, 9))
    rows = "path,mask,patient", "scans/Doe_Jane/1.dcm,Doe_Jane.png,S417"
    empty.add(scans, table(tmp_path / "Doe_Jane.csv", *rows))
    [image] = empty.ids(where={"patient": "MRN417"})
    empty.redraw_region(empty.regions(image)[0].id, box=(1, 1, 5, 5))
    empty.collections.save(empty.collections.create("teaching").id, image, "Doe_Jane's biopsy")

    assert empty.remove(where={"patient": "MRN417"}) == 1
    assert traces(empty, b"Doe_Jane", b"MRN417", b"S417") == []
    assert [edit.action for edit in empty.history()] == ["create collection"]
    again = empty.add(scans / "all.zip")
    assert (again.added, len(again.skipped), len(empty)) == (0, 1, 1)


def test_removing_writes_nothing_to_the_temporary_folder(large, tmp_path):
    if not shutil.which("strace") and not os.environ.get("CI"):
        pytest.skip("strace is not installed")
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=openat", "-o", tmp_path / "calls"]
    remove = [sys.executable, "-B", "-m", "likecase", "remove", "-w", "site=3", "-a", large.path]
    subprocess.run([*trace, *remove], check=True)
    made = re.findall(r'"(.*)", .*O_(?:CREAT|TMPFILE)', (tmp_path / "calls").read_text())
    assert {Path(path).parent for path in made} == {large.path}


def test_check_finishes_a_removal_that_was_interrupted(archive, monkeypatch):
    secret = bytes(archive.get(1).path)
    with monkeypatch.context() as patch:
        patch.setattr(maintenance, "erase", lambda _: None)
        archive.remove(1)
    assert "erased" in archive.check().repaired[0]
    assert (traces(archive, secret), archive.check().repaired) == ([], [])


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
