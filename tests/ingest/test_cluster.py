"""Adding on a real two-node cluster. Each driver is a process, so that it can be killed."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from benchmarks.loopback_ray import loopback_cluster
from likecase import Archive
from likecase.errors import LikecaseError
from likecase.workers.ray.driver import places_on
from tests.features.backbones.models import write_onnx
from tests.io import files

pytest.importorskip("ray", reason="needs the extra ray")
psutil = pytest.importorskip("psutil")

IMAGES = 70 + 70 + 12
DRIVER = """
import json, sys
from likecase import Archive

folder, scans, address, pause_at = sys.argv[1:]
pauses = {int(pause_at)}

def pause(progress):
    if progress.images in pauses:
        pauses.clear()
        print("paused", flush=True)
        input()

report = Archive(folder).add(scans, ray=address, on_progress=pause)
print(json.dumps([report.added, [reason for _, reason in report.failed]]))
"""


@pytest.fixture(scope="module")
def cluster():
    with loopback_cluster([1, 1]) as started:
        yield started


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """A zip and a volume that are too long for one answer, small files, and a damaged one."""
    folder = tmp_path_factory.mktemp("scans")
    members = {f"{index}.dcm": files.dicom_bytes(files.ct_slice(index)) for index in range(70)}
    files.save(folder / "a.zip", files.zip_bytes(members))
    files.save(folder / "b.nii", files.nifti_bytes(files.noise(70, 24, 32)))
    for index in range(12):
        files.save(folder / f"c{index}.png", files.picture_bytes(files.noise(seed=100 + index)))
    files.save(folder / "d.dcm", members["0.dcm"][:-100])
    return folder


@pytest.fixture(scope="module")
def local(scans, tmp_path_factory):
    with Archive(tmp_path_factory.mktemp("local") / "archive") as archive:
        report = archive.add(scans)
    assert (report.added, len(report.failed)) == (IMAGES, 1)
    return contents(archive.path), [report.failed[0].reason]


def contents(folder):
    """All that is stored of each image but its ids, which follow the order of arrival."""
    with Archive(folder) as archive:
        stored = archive.catalog.db.execute(
            "SELECT path, member, page, frame, key, digest, geometry, v.data, p.data, jpeg, "
            "images.id FROM images JOIN sources ON sources.id = source "
            "JOIN series ON series.id = series JOIN descriptors_1_image v ON v.id = images.id "
            "LEFT JOIN descriptors_1_patches p ON p.id = images.id "
            "JOIN thumbnails t ON t.id = images.id ORDER BY path, frame"
        ).fetchall()
        return [(*row[:-1], archive.get(row[-1]).fields) for row in stored]


@contextmanager
def driving(cluster, folder, scans, *, pause_at=-1):
    command = [sys.executable, "-c", DRIVER, folder, scans, cluster.address, str(pause_at)]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, env=os.environ | cluster.environment, text=True, **pipes) as run:
        try:
            if pause_at >= 0:
                assert run.stdout.readline() == "paused\n", run.stderr.read()
            yield run
        finally:
            run.kill()


def outcome(driver):
    out, err = driver.communicate("\n", timeout=240)
    assert driver.returncode == 0, err
    return json.loads(out.splitlines()[-1])


def processes(cluster):
    return psutil.Process(cluster.pid).children(recursive=True)


def running(cluster, word):
    found = []
    for process in processes(cluster):
        with suppress(psutil.NoSuchProcess):
            found += [process] if word in " ".join(process.cmdline()) else []
    assert found
    return found


def test_a_cluster_makes_the_same_archive_as_a_local_run(cluster, scans, local, tmp_path):
    with driving(cluster, tmp_path, scans, pause_at=IMAGES) as driver:
        ends = {
            end.ip.removeprefix("::ffff:")
            for process in [*processes(cluster), psutil.Process(driver.pid)]
            for connection in process.net_connections()
            for end in filter(None, [connection.laddr, connection.raddr])
        }
        assert outcome(driver) == [IMAGES, local[1]]
    assert contents(tmp_path) == local[0]
    assert ends - {"::1"} == {"127.0.0.1"}


def test_killed_workers_lose_and_repeat_nothing(cluster, scans, local, tmp_path):
    with driving(cluster, tmp_path, scans, pause_at=10) as driver:
        for worker in running(cluster, "ray::Node"):
            worker.kill()
        assert outcome(driver) == [IMAGES, local[1]]
    assert contents(tmp_path) == local[0]


def test_a_killed_driver_resumes(cluster, scans, local, tmp_path):
    with driving(cluster, tmp_path, scans, pause_at=IMAGES - 10):
        pass
    committed = len(contents(tmp_path))
    assert 0 < committed < IMAGES
    with driving(cluster, tmp_path, scans) as driver:
        assert outcome(driver) == [IMAGES - committed, local[1]]
    assert contents(tmp_path) == local[0]


def test_a_decoder_that_dies_costs_its_file_alone(cluster, tmp_path):
    scans = tmp_path / "scans"
    files.save(scans / "a.nii", files.nifti_bytes(files.noise(300, 128, 128)))
    files.save(scans / "b.png", files.picture_bytes(files.noise()))
    with driving(cluster, tmp_path / "archive", scans, pause_at=2) as driver:
        decoders = running(cluster, "likecase.workers.process")
        max(decoders, key=lambda each: each.memory_info().rss).kill()  # It holds the volume.
        assert outcome(driver) == [1, ["the decoder crashed on it"]]


def test_a_node_that_cannot_load_the_encoder_says_why(cluster, scans, tmp_path):
    model = write_onnx(tmp_path / "model.onnx")
    Archive(tmp_path / "archive", encoder=str(model)).close()
    write_onnx(model, seed=1)
    with driving(cluster, tmp_path / "archive", scans) as driver:
        _, err = driver.communicate(timeout=240)
    assert f"the node at 127.0.0.1 failed: {model} has changed" in err


def test_the_other_node_finishes_when_one_is_lost(cluster, scans, local, tmp_path):
    """Last of those that use the cluster, since it leaves one node."""
    with driving(cluster, tmp_path, scans, pause_at=40) as driver:
        os.kill(cluster.raylets[1], signal.SIGKILL)
        assert outcome(driver) == [IMAGES, local[1]]
    assert contents(tmp_path) == local[0]


def test_a_wrong_address_fails_at_once(empty, scans):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(LikecaseError, match="cannot reach a Ray cluster"):
            empty.add(scans, ray=f"127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(LikecaseError, match="HOST:PORT"):
        empty.add(scans, ray="local")


def test_without_ray_the_error_names_the_extra(empty, scans, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(LikecaseError, match=r"\.\[ray\]"):
        empty.add(scans, ray="127.0.0.1:6379")


@pytest.mark.parametrize(
    ("resources", "alive", "expected"),
    [
        ({"CPU": 8.0}, True, [(8, 0)]),
        ({"CPU": 40.0}, True, [(13, 0), (13, 0), (14, 0)]),
        ({"CPU": 9.0, "GPU": 2.0}, True, [(4, 1), (5, 1)]),
        ({"GPU": 1.0}, True, []),
        ({"CPU": 8.0}, False, []),
    ],
)
def test_every_core_and_gpu_of_a_node_goes_to_one_worker(resources, alive, expected):
    node = {"NodeID": "a", "NodeManagerAddress": "b", "Alive": alive, "Resources": resources}
    assert [(place.cores, place.gpus) for place in places_on([node])] == expected
