import json
import sqlite3
from contextlib import closing, suppress
from datetime import date, timedelta

import numpy as np
import pytest

from likecase import Archive
from likecase.store import access_log
from tests.ingest.contents import all_bytes


@pytest.fixture
def log(cli):
    def read(archive, *options):
        return json.loads(cli("log", "--json", "-a", archive.path, *options).out)

    return read


def lines(entries):
    return [(entry["user"], entry["action"], entry["what"]) for entry in entries]


def images(entry):
    return [image for first, last in entry["images"] for image in range(first, last + 1)]


def test_it_says_who_did_what_and_keeps_nothing_of_an_erased_patient(archive, department, log, cli):
    patient = archive.get(1).fields["patient"]
    archive.label(1, {"report": f"Pleural effusion in {patient}"})
    reader, editor, admin = department.reader, department.editor, department.admin
    own = f"patient={patient}"
    asked = {"text": f"effusion {patient}", "where": [own]}
    theirs = archive.ids(where={"patient": patient})
    start = len(log(archive))

    assert [hit["id"] for hit in reader.post("search", json=asked).json()["hits"]]
    for image in theirs:
        reader.get(f"images/{image}/pixels")
    reader.get("facets", params={"where": own})
    reader.get("indexing")
    reader.post("search/export?identify=true", json={"image": 1, "k": 1})
    reader.post("labels", json={"images": [1], "values": {"grade": 2}})
    editor.post("labels", json={"images": [1], "values": {"grade": patient}})
    editor.get(f"images/{max(set(archive.ids()) - set(theirs))}")
    admin.get("export", params={"where": own})
    department.stranger.get(f"/api/{patient}", params={"token": department.tokens["admin"]})
    department.stranger.get("/", params={"token": department.tokens["reader"]})

    entries = log(archive)[start:]
    assert lines(entries) == [
        ("reader", "search", "search"),
        ("reader", "view", "get pixels"),
        ("reader", "view", "facets"),
        ("reader", "export", "export hits"),
        ("reader", "refuse", "label"),
        ("editor", "change", "label"),
        ("editor", "view", "get image"),
        ("admin", "export", "export archive"),
        (None, "refuse", "request"),
        ("reader", "sign-in", "page"),
    ]
    searched, viewed, _, exported = entries[:4]
    assert searched["detail"] == "words: effusion …; filters: patient"
    assert (viewed["times"], images(viewed), viewed["patients"]) == (3, theirs, [patient])
    assert exported["detail"] == "with: image 1; fields that may identify"
    assert {entry["address"] for entry in entries} == {"127.0.0.1"}
    assert lines(log(archive, "--user", "Editor")) == lines(entries[5:7])
    assert log(archive, "--patient", patient)[1:] == [entries[n] for n in (0, 1, 2, 3, 5, 7)]
    today = date.today()
    around = "--since", today - timedelta(1), "--until", today + timedelta(1)
    assert (log(archive, *around), log(archive, "--date", "2020-01-01")) == (log(archive), [])
    assert "write a date as" in cli("log", "--since", "Monday", "-a", archive.path).err

    admin.post("remove", json={"where": [own]})
    reader.post("search", json=asked)
    reader.get("images", params={"where": f"{patient}={patient}"})
    [erased] = log(archive, "--action", "erase")
    assert (erased["user"], images(erased), erased["patients"]) == ("admin", theirs, [])
    kept = all_bytes(archive.path).lower() + cli("log", "-a", archive.path).out.lower().encode()
    for secret in (patient.lower(), *department.tokens.values()):
        assert secret.encode() not in kept


def test_a_patients_entries_follow_a_correction_and_outlast_an_image(empty, log, tmp_path):
    assert log(empty, "--patient", "P1") == []
    empty.add_vectors(np.eye(3), {"path": ["/a", "/b", "/c"], "patient": ["P1", "P1", "P2"]})
    for image in (1, 3, 20250314):
        empty.catalog.log.record("search", f"number {image % 10}", [image])
    empty.remove(1)
    empty.label(3, {"patient": "P1"})
    entries = log(empty, "--patient", "P1")
    assert [entry["what"] for entry in entries] == ["number 1", "number 3", "remove", "label"]
    assert {name for entry in entries for name in entry["patients"]} == {"P1"}
    assert b"20250314" not in all_bytes(empty.path)  # It is no image, so it may be an id.
    with Archive(empty.backup(tmp_path / "backup")) as copy:
        assert log(copy) == log(empty)


def test_what_is_rolled_back_is_not_logged(empty):
    def fail(what):
        with suppress(KeyError), empty.catalog.write():
            empty.catalog.log.record("change", what)
            raise KeyError

    with empty.catalog.write():
        empty.catalog.log.record("change", "kept")
        fail("a part")
    fail("a whole")
    assert [entry.what for entry in empty.catalog.log.entries()] == ["kept"]


def test_it_waits_for_no_write_and_nothing_is_shown_unlogged(archive, department, monkeypatch):
    def search():
        return department.reader.post("search", json={"image": 1})

    with archive.catalog.write():
        assert search().status_code == 200
        assert len(list(archive.catalog.log.entries(action="search"))) == 1

    monkeypatch.setattr(access_log, "BUSY_SECONDS", 0)
    archive.catalog.log.close()
    with closing(sqlite3.connect(archive.path / access_log.LOG_NAME)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        refused = search()
        assert (refused.status_code, "cannot be written" in refused.text) == (503, True)
        assert department.stranger.get("/health").status_code == 503
    assert department.stranger.get("/health").status_code == 200
    assert search().status_code == 200
