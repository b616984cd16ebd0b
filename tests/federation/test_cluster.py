"""Shards, and adding to one archive, on a real cluster of two nodes. One of them is killed."""

import csv
import json
import shutil
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.loopback_ray import loopback_cluster
from likecase import Archive, ArchiveError, Federation, LikecaseError, Query, QueryError, Shards
from likecase.federation.manifest import Manifest
from likecase.workers.ray import connection
from likecase.workers.ray.connection import connected, live_nodes
from likecase.workers.ray.tasks import task_size
from tests.features.backbones.models import write_onnx
from tests.federation.parts import assert_same
from tests.ingest.test_reports import study
from tests.io import files

PATIENTS = {1: "PX", 2: "PE"}


@pytest.fixture(scope="module")
def cluster():
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        if not find_spec("ray"):
            pytest.skip("needs the extra ray")
        started = stack.enter_context(loopback_cluster({"a": 1, "b": 1}))
        for name, value in started.environment.items():  # Ray reads them as it loads.
            patch.setenv(name, value)
        patch.setattr("likecase.federation.adding.TICK", 0.05)  # To kill at the first images.
        stack.enter_context(connected(started.address))
        yield started


@pytest.fixture(scope="module")
def table(cases, tmp_path_factory):
    """Eight of the simulated patients, with their masks."""
    with cases.open() as source:
        rows = list(csv.DictReader(source))[:24]
    for row in rows:
        row.update({name: cases.parent / row[name] for name in ("path", "mask") if row[name]})
    path = tmp_path_factory.mktemp("table") / "cases.csv"
    with path.open("w", newline="") as target:
        writer = csv.DictWriter(target, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="module")
def whole(table, tmp_path_factory):
    with Archive(tmp_path_factory.mktemp("whole") / "archive") as archive:
        archive.add(table)
        yield archive


@pytest.fixture(scope="module")
def shards(cluster, table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards") / "scans.shards"
    with Shards(folder, ray=cluster.address, count=2, timeout=120) as opened:
        report = opened.add(table)
        assert (report.added, report.failed, report.skipped) == (24, [], [])
        yield opened


def held(shards):
    """Return each shard's hits for its images, read from its own folder."""
    found = []
    for place in Manifest.read(shards.path).shards:
        with Archive(place.folder, create=False) as archive:
            found.append([archive.get(image) for image in archive.ids()])
    return found


def pictures(folder, count):
    for number in range(count):
        name = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        files.save(folder / f"{name}.png", files.picture_bytes(files.noise(seed=number)))
    return folder


def kill(cluster, disk):
    """End a node, and wait until the cluster knows."""
    cluster.kill(disk)
    with connected(cluster.address) as ray:
        while len(live_nodes(ray)) > len(cluster.raylets):
            time.sleep(0.1)


def test_shards_hold_whole_patients_and_give_the_hits_of_one_archive(shards, whole):
    first, second = ({hit.fields["patient"] for hit in own} for own in held(shards))
    assert (bool(first), bool(second), first & second) == (True, True, set())
    assert len(shards) == len(whole) == 24
    region = whole.regions()[0]
    path = whole.get(region.image).path
    for query, options in [
        (path, {"per": "image", "k": 24}),
        (path, {"other_patients": True, "where": {"modality": "MR"}}),
        (Query(path, mask=region.mask), {"method": "region"}),
    ]:
        assert_same(shards.search(query, **options), whole.search(query, **options), tolerance=1e-4)
    [hit] = shards.search(path, k=1)
    assert hit.archive in shards.members
    options = {"k": 4, "method": "image"}
    assert_same(shards.search_series(hit, **options), whole.search_series(region.image, **options))


def test_the_cluster_keeps_to_loopback(cluster, shards):
    processes = [psutil.Process(), *psutil.Process(cluster.keeper.pid).children(recursive=True)]
    ends = {
        end.ip.removeprefix("::ffff:")
        for process in processes
        for link in process.net_connections()
        for end in filter(None, [link.laddr, link.raddr])
    }
    assert ends - {"::1"} == {"127.0.0.1"}


def test_a_table_without_paths_gives_each_shard_only_its_own_rows(shards, table, tmp_path):
    patients = [own[0].fields["patient"] for own in held(shards)]
    rows = [f"{name},Nodule number{n}." for n, name in enumerate([*patients, "nobody"])]
    keyed = files.save(tmp_path / "reports.csv", "\n".join(["patient,report", *rows]).encode())
    report = shards.add(table, keyed)
    assert (report.added, report.unchanged, report.joined, report.failed) == (0, 24, 2, [])
    assert [reason[:7] for _, reason in report.skipped] == ["line 4:"]
    assert {hit.fields["patient"] for hit in shards.search(Query(text="nodule"))} == set(patients)
    for number, place in enumerate(Manifest.read(shards.path).shards):
        stored = b"".join(file.read_bytes() for file in Path(place.folder).glob("*.sqlite*"))
        assert [f"number{n}.".encode() in stored for n in range(3)] == [
            n == number for n in range(3)
        ]


def test_a_file_stays_in_its_shard_and_is_removed_from_it(shards, tmp_path):
    scans = pictures(tmp_path / "scans", 6)
    files.save(scans / "damaged.png", b"\x89PNG")
    files.save(scans / "README", b"pictures")
    report = shards.add(scans)
    assert (report.added, len(report.failed), len(report.skipped)) == (6, 1, 1)
    rows = [f"{file},Q" for file in scans.glob("?.png")]
    named = files.save(tmp_path / "named.csv", "\n".join(["path,patient", *rows]).encode())
    assert (shards.add(named).added, len(shards)) == (0, 30)
    [hit] = shards.search(scans / "a.png", per="patient", where={"patient": "Q"})
    with pytest.raises(QueryError, match="no field 'ward'"):
        shards.remove(where={"ward": 3})
    assert (shards.remove(hit), shards.remove(where={"patient": "Q"}), len(shards)) == (1, 5, 24)
    assert (shards.add(named).added, shards.readmit("Q"), shards.readmit("Q")) == (0, True, False)


def test_outlines_and_reports_find_their_images_from_the_command_line(shards, tmp_path, cli):
    for number in (1, 2):  # These two are dealt to different shards.
        study(tmp_path / str(number), series=1, number=number, PatientID=PATIENTS[number])
        files.save(tmp_path / f"ACC{number}.txt", f"Given Surname has cyst{number}.".encode())
    outline = {"cyst": [files.contour(10, files.rectangle(4, 4, 12, 12), refer=False)]}
    contours = files.structure_set(outline)
    contours.PatientID = PATIENTS[1]
    files.save(tmp_path / "contours.dcm", contours)
    done = cli("add", tmp_path, "-a", shards.path, "--json")
    said = json.loads(done.out)
    assert (said["added"], said["regions"], said["reports"]) == (4, 1, 2)
    assert (done.status, said["skipped"], said["failed"]) == (0, [], [])
    hits = shards.search(Query(text="cyst1 OR cyst2"))
    assert sorted(hit.archive for hit in hits) == shards.members
    assert shards.remove(tmp_path) == 4


def test_a_dead_node_is_named_and_adding_resumes_when_it_is_back(cluster, shards, whole, tmp_path):
    scans, path = pictures(tmp_path / "scans", 60), whole.get(1).path
    while_down = []

    def interrupt(progress):
        if progress.images and not while_down:
            kill(cluster, "b")
            while_down.append(shards.search(path, per="image", k=200))
            cluster.start("b", 1)

    report = shards.add(scans, on_progress=interrupt)
    [hits] = while_down
    assert list(hits.unanswered) == [shards.members[1]]
    assert {hit.archive for hit in hits} == {shards.members[0]}
    assert (report.added + report.unchanged, report.failed) == (60, [])
    paths = [hit.path for own in held(shards) for hit in own]
    assert len(paths) == len(set(paths)) == len(shards.search(path, per="image", k=200)) == 84


def test_a_node_that_stays_dead_costs_its_shard_alone(cluster, shards, whole, tmp_path, cli):
    scans, before = pictures(tmp_path / "scans", 60), len(held(shards)[0])
    with ThreadPoolExecutor(1) as thread, pytest.MonkeyPatch.context() as patch:

        def keep_searching():
            while not (hits := shards.search(whole.get(1).path, k=200, per="image")).unanswered:
                assert {hit.archive for hit in hits} == set(shards.members)
            return hits

        def interrupt(progress):
            if progress.images and "b" in cluster.raylets:
                searching = thread.submit(keep_searching)
                kill(cluster, "b")
                assert list(searching.result().unanswered) == [shards.members[1]]
                patch.setattr("likecase.federation.adding.time", SimpleNamespace(monotonic=later))

        def later():
            return time.monotonic() + 1000

        report = shards.add(scans, on_progress=interrupt)
    assert [problem.path for problem in report.failed] == [shards.members[1]]
    assert len(held(shards)[0]) - before == report.added > 0
    with pytest.raises(ArchiveError, match="likecase-disk=b, is down"):
        shards.add(scans)
    done = cli("search", whole.get(1).path, "-a", shards.path, "--timeout", 120, "--json")
    [said] = [line for line in done.out.splitlines() if line.startswith("{")]  # Ray prints too.
    assert (done.status, list(json.loads(said)["unanswered"])) == (1, [shards.members[1]])
    cluster.start("b", 1)


def test_a_shard_that_its_disk_has_lost_is_not_taken_for_empty(cluster, shards, whole, tmp_path):
    copy = shutil.copytree(shards.path, tmp_path / "copy", ignore=shutil.ignore_patterns("shard-*"))
    [place, _] = Manifest.read(copy).shards
    (copy / "shards.json").unlink()
    Manifest([place._replace(folder=str(tmp_path / "gone"))]).write(copy)
    with Federation([copy, whole], timeout=120) as sites:
        [reason] = sites.search(whole.get(1).path).unanswered.values()
    assert "there is no archive at" in reason
    with pytest.raises(ArchiveError, match="cannot change"):
        Shards(shards.path, count=3)


def test_one_archive_is_filled_from_the_cluster_though_a_node_dies(cluster, table, whole, empty):
    def interrupt(progress):
        if progress.images and "b" in cluster.raylets:
            cluster.kill("b")

    report = empty.add(table, ray=cluster.address, on_progress=interrupt)
    assert (report.added, report.failed, "b" in cluster.raylets) == (24, [], False)

    def contents(archive):
        hits = sorted(map(archive.get, archive.ids()), key=lambda hit: hit.path)
        ids, made = [hit.id for hit in hits], archive.catalog.descriptors
        return (
            [(hit.path, hit.fields, hit.thumbnail) for hit in hits],
            made.image_vectors.fetch(ids).tobytes(),
            list(map(made.patch_codes(ids).get, ids)),
        )

    assert contents(empty) == contents(whole)


def test_a_node_that_cannot_load_the_encoder_says_why(cluster, table, tmp_path):
    model = write_onnx(tmp_path / "model.onnx")
    with Archive(tmp_path / "archive", encoder=str(model)) as archive:
        write_onnx(model, seed=1)
        with pytest.raises(
            LikecaseError, match=f"a node of the cluster failed: {model} has changed"
        ):
            archive.add(table, ray=cluster.address)


def test_a_wrong_address_fails_at_once():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(LikecaseError, match="cannot reach a Ray cluster"):
            connection._join(None, f"127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(LikecaseError, match="HOST:PORT"):
        connection._join(None, "local")


def test_without_ray_the_error_names_the_extra(empty, table, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(LikecaseError, match=r"\.\[ray\]"):
        empty.add(table, ray="127.0.0.1:6379")


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([{"CPU": 8.0}, {"CPU": 40.0}, {}], (4, 0)),
        ([{"CPU": 2.0}, {"CPU": 40.0}], (2, 0)),
        ([{"CPU": 9.0, "GPU": 2.0}, {"CPU": 2.0}], (4, 1)),
    ],
)
def test_a_task_fits_every_node_that_is_to_work(nodes, expected):
    assert task_size(nodes) == expected
