import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from likecase import Archive
from likecase.workers import pool
from tests.ingest.contents import everything, mask, picture, reasons, saved_again, table
from tests.io import files
from tests.io.files import ct_slice, dicom_bytes, nifti_bytes, noise, save

KILLS = int(os.environ.get("LIKECASE_KILLS", "3"))
GENEROUS = 300
LIKECASE = [sys.executable, "-m", "likecase"]

KILLED_ADD = """
import itertools, os, signal, sys
from likecase import Archive
from likecase.ingest import commit, tables
from likecase.store.database import Database

def execute(*arguments, real=Database.execute, count=itertools.count(1)):
    global executed
    if (executed := next(count)) == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)
    return real(*arguments)

Database.execute, commit.COMMIT_SECONDS, tables.ROWS_A_WRITE = execute, 0, 2
Archive(sys.argv[2]).add(*sys.argv[3:])
print(executed)
"""

FAULTY_DECODER = """
import os, pathlib, signal, sys, time

def misbehave(event, arguments):
    if event == "open" and str(arguments[0]).endswith("crash.png"):
        os.kill(os.getpid(), signal.SIGKILL)
    if event == "open" and str(arguments[0]).endswith("hang.png"):
        pathlib.Path(__file__).with_name(f"{os.getpid()}.hung").touch()
        time.sleep(3600)

sys.addaudithook(misbehave)
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + GENEROUS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def hung(tmp_path, monkeypatch):
    """Make new processes crash on crash.png and hang on hang.png; list those that hang."""
    folder = save(tmp_path / "site" / "sitecustomize.py", FAULTY_DECODER.encode()).parent
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return lambda: [pid for file in folder.glob("*.hung") if is_running(pid := int(file.stem))]


@pytest.fixture(scope="module")
def update(tmp_path_factory):
    """An archive with a person's work in it, sources that have changed since, and the outcome."""
    folder = tmp_path_factory.mktemp("update")
    scans, volume = folder / "scans", noise(5, 18, 22)
    with Archive(folder / "before") as archive:
        archive.add(picture(scans / "a.png"), save(scans / "b.nii", nifti_bytes(volume[:2])))
        archive.label(scans, {"finding": "cyst"})
        archive.add_region(archive.ids(scans / "a.png")[0], box=(2, 2, 9, 9))
    saved_again(scans / "a.png")
    save(scans / "b.nii", nifti_bytes(volume))
    slices = [ct_slice(index) for index in range(files.SLICES)]
    objects = [*slices, files.segmentation(slices, files.label_volume())]
    members = {f"{index}": dicom_bytes(each) for index, each in enumerate(objects)}
    save(scans / "ct.zip", files.zip_bytes(members))
    save(folder / "labels.nii", nifti_bytes(files.label_volume()))
    mask(folder / "m.png", (12, 9, 20, 15))
    rows = "path,mask,site", "scans/a.png,m.png,A", "scans/b.nii,labels.nii,B"
    sources = [table(folder / "cases.csv", *rows), scans]

    def add(archive, kill_at):
        shutil.copytree(folder / "before", archive)
        command = [sys.executable, "-c", KILLED_ADD, str(kill_at), archive, *sources]
        return subprocess.run(command, stdout=subprocess.PIPE, timeout=GENEROUS)

    statements = int(add(folder / "after", 0).stdout)
    with Archive(folder / "after") as archive:
        outcome = everything(archive)
        assert (len(archive), len(archive.regions())) == (11, 10)
    return SimpleNamespace(
        before=folder / "before", sources=sources, add=add, statements=statements, outcome=outcome
    )


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_killed_run_loses_nothing_and_resumes_to_the_same_archive(update, tmp_path, seed):
    """The moments are SQL statements, one from each stretch of the run, so they can be repeated."""
    moment = 1 + int((seed + random.Random(seed).random()) / KILLS * (update.statements - 10))
    assert update.add(tmp_path / "a", moment).returncode == -signal.SIGKILL
    with Archive(tmp_path / "a") as archive:
        assert len(archive.ids(where={"finding": "cyst"})) == 3
        assert [region.origin for region in archive.regions()].count("drawn") == 1
        assert archive.add(*update.sources).failed == []
        assert everything(archive) == update.outcome
        assert len({region.lesion for region in archive.regions()}) == 6


def test_two_writers_at_once_give_the_archive_that_one_would(update, tmp_path):
    folder = shutil.copytree(update.before, tmp_path / "a")
    command = [sys.executable, "-c", KILLED_ADD, "0", folder, *update.sources]
    writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [writer.wait(GENEROUS) for writer in writers] == [0, 0]
    with Archive(folder) as archive:
        assert everything(archive) == update.outcome


def test_a_decoder_that_crashes_or_hangs_costs_one_file(empty, tmp_path, hung, monkeypatch):
    for seed, name in enumerate(["a", "crash", "d", "hang", "z"]):
        picture(tmp_path / "scans" / f"{name}.png", seed)
    hours, now = itertools.count(3600, 3600), [0]

    def clock():
        """Time passes only while a decoder hangs."""
        now[0] = next(hours) if hung() else now[0]
        return now[0]

    monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=clock))
    report = empty.add(tmp_path / "scans")
    assert reasons(report.failed) == {
        "crash.png": "the decoder crashed on it",
        "hang.png": "the decoder hung on it",
    }
    assert (report.added, hung()) == (3, [])


@pytest.mark.parametrize("ctrl_c", [True, False])
def test_no_worker_outlives_ctrl_c_or_a_kill(tmp_path, hung, ctrl_c):
    for seed, name in enumerate(["a", "hang", *"stuvwxyz"]):
        picture(tmp_path / "scans" / f"{name}.png", seed)
    with subprocess.Popen(
        [*LIKECASE, "add", tmp_path / "scans", "--archive", tmp_path / "a"],
        stderr=subprocess.PIPE,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as adding:
        try:
            wait_until(hung)
            workers = [child.pid for child in psutil.Process(adding.pid).children()]
            if ctrl_c:
                os.killpg(adding.pid, signal.SIGINT)
                assert adding.wait(pool.PATIENCE / 2) == 130
                assert b"Traceback" not in adding.stderr.read()
                assert not any(map(is_running, workers))
        finally:
            adding.kill()
    wait_until(lambda: not any(map(is_running, workers)))


def add_on_small_disk(archive, sources, room):
    """Use a small tmpfs where one can be mounted, and else a limit on the size of a file."""
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    disk = archive.with_name("disk")
    disk.mkdir()
    mount = f'mount -t tmpfs -o size={room} tmpfs "$0"'
    if shutil.which("unshare") and not subprocess.run([*unshare, mount, disk]).returncode:
        script = f"""{mount} && a=$1 && shift && mv "$a" "$0/a" && "$@" --archive "$0/a"
            status=$?; mv "$0/a" "$a"; exit $status"""
        command = [*unshare, script, disk, archive, *LIKECASE, "add", *sources]
        return subprocess.run(command, capture_output=True, text=True, timeout=GENEROUS)
    return subprocess.run(
        [*LIKECASE, "add", *sources, "--archive", archive],
        capture_output=True,
        text=True,
        timeout=GENEROUS,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room // 4, room // 4)),
    )


def test_a_full_disk_is_a_clear_error_and_loses_nothing(update, tmp_path):
    folder = shutil.copytree(update.before, tmp_path / "a")
    room = sum(file.stat().st_size for file in folder.rglob("*")) + 100_000
    ran = add_on_small_disk(folder, update.sources, room)
    assert ran.returncode == 2
    [message] = ran.stderr.splitlines()
    assert message.startswith("error: ")
    assert "disk" in message
    with Archive(folder) as archive:
        assert len(archive.ids(where={"finding": "cyst"})) == 3
        archive.add(*update.sources)
        assert everything(archive) == update.outcome


def test_adding_and_searching_contact_no_network_address(update, tmp_path):
    """Traced in the kernel, so that native libraries and workers are seen too."""
    if not shutil.which("strace") and not os.environ.get("CI"):
        pytest.skip("strace is not installed")
    script = """
import likecase, sys
with likecase.Archive(sys.argv[1]) as archive:
    archive.add(*sys.argv[2:])
    assert archive.search(sys.argv[3] + "/a.png") and archive.search(archive.regions()[0])
"""
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,execve",
        "-o",
        tmp_path / "log",
    ]
    settings = {k: v for k, v in os.environ.items() if "TELEMETRY" not in k and "OFFLINE" not in k}
    command = [*trace, sys.executable, "-c", script, tmp_path / "a", *update.sources]
    subprocess.run(command, check=True, env=settings, timeout=GENEROUS)
    calls = (tmp_path / "log").read_text()
    assert "likecase.workers.process" in calls
    assert "AF_INET" not in calls
