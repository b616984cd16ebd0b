import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from pydicom import uid

from likecase import Archive
from likecase.dicomnet.settings import ReceiverSettings, Sender
from likecase.errors import LikecaseError, QueryError
from tests.ingest.contents import hits
from tests.ingest.servers import certificate_in, free_port
from tests.ingest.test_reports import SCRUBBED, structured
from tests.io.files import ct_slice, dicom_bytes, noise, save
from tests.store.vectors import bytes_in

pytest.importorskip("pynetdicom")

from likecase.dicomnet.receiver import Receiver
from likecase.io.inbox import Inbox
from likecase.io.remote import association

SENDER = Sender("PACS", "127.0.0.1")


@pytest.fixture
def send(tmp_path):
    """Send objects with DCMTK's storescu, and return the status that each got."""
    # pynetdicom installs a program of the same name.
    program = shutil.which("storescu", path=os.defpath)
    if program is None and not os.environ.get("CI"):
        pytest.skip("DCMTK is not installed")

    def run(port, *objects, title="PACS", called="LIKECASE", options=()):
        paths = [save(tmp_path / f"out/{n}.dcm", each) for n, each in enumerate(objects)]
        command = [program, "-d", "-nh", "-R", "-aet", title, "-aec", called, *options]
        done = subprocess.run(
            [*command, "127.0.0.1", str(port), *paths],
            capture_output=True,
            env={"TCP_NODELAY": "1"},
            check=False,
        )
        return [int(s, 16) for s in re.findall(rb"DIMSE Status +: 0x(\w{4})", done.stderr)]

    return run


@pytest.fixture
def listen(empty):
    with ExitStack() as stack:

        def start(senders=(SENDER,), **options):
            arrived = []
            receiver = Receiver(
                empty, ReceiverSettings(port=0, senders=senders, **options), arrived.append
            )
            stack.callback(receiver.stop)
            receiver.start()
            return SimpleNamespace(port=receiver.port, arrived=arrived, counts=receiver.counts)

        yield start


def test_objects_are_kept_without_names_follow_the_archive_and_go_with_their_patient(
    empty, listen, send, tmp_path
):
    port, inbox = listen().port, Inbox(empty.path)
    other = {"PatientID": "MRN9", "StudyInstanceUID": "1.9", "SOPInstanceUID": "1.9.1"}
    theirs = {"PatientID": "MRN417", "StudyInstanceUID": "1.2.1"}
    packed = dicom_bytes(ct_slice(1, **theirs), uid.JPEGLSLossless)
    objects = ct_slice(0, **theirs), packed, structured(**theirs), ct_slice(2, **other)
    assert send(port, *objects, options=["-xt"]) == [0] * 4
    report = empty.add(inbox.folder)
    assert (report.added, report.reports, report.failed) == (3, 1, [])
    first, second = (empty.get(i) for i in empty.ids(where={"patient": "MRN417"}))
    assert (SCRUBBED in first.fields["report"], first.series) == (True, second.series)
    assert not re.search(b"Surname|19610423", bytes_in(empty.path))

    # Sent again with another id, the same pixels are a correction. Others are another patient's.
    [corrected] = empty.ids(where={"patient": "MRN9"})
    renamed, namesake = (
        ct_slice(seed, **other | {"PatientID": name}) for seed, name in ((2, "MRN8"), (3, "MRN7"))
    )
    assert send(port, renamed, namesake) == [0, 0]
    assert (empty.add(inbox.folder).added, empty.get(corrected).fields["patient"]) == (1, "MRN8")

    with Archive(empty.backup(tmp_path / "restored")) as copy:
        assert (copy.check().ok, copy.remove(corrected)) == (True, 1)
        assert all(hit.path.is_relative_to(copy.path) and not hit.missing for hit in hits(copy))
        assert (len(list(Inbox(copy.path).files())), len(list(inbox.files()))) == (4, 5)
    assert np.array_equal(empty.original(corrected).pixels, noise(seed=2))

    assert send(port, ct_slice(4, **theirs)) == [0]  # It is not indexed yet.
    assert empty.remove(where={"patient": "MRN417"}) == 2
    assert send(port, ct_slice(5, **theirs), structured(**theirs)) == [association.DISCARDED] * 2
    assert (len(list(inbox.files())), b"MRN417" in bytes_in(empty.path)) == (2, False)


def test_only_listed_senders_are_heard(empty, listen, send):
    listening = listen((SENDER, Sender("OTHER", "127.0.0.2")))
    for wrong in ({"title": "STRANGER"}, {"title": "OTHER"}, {"called": "ANY-SCP"}):
        assert send(listening.port, ct_slice(), **wrong) == []
    elsewhere = listen((Sender("PACS", "127.0.0.2"),))
    assert send(elsewhere.port, ct_slice()) == []
    assert (listening.counts, elsewhere.counts) == ({"refused": 3}, {"refused": 1})
    assert sum(entry.times for entry in empty.catalog.log.entries(action="refuse")) == 4
    assert not Inbox(empty.path).folder.exists()


def test_what_is_not_safe_on_disk_is_not_acknowledged(empty, listen, send, monkeypatch):
    listening = listen()
    assert send(listening.port, ct_slice(Rows=400)) == [association.NOT_UNDERSTOOD]

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert send(listening.port, ct_slice()) == [association.NO_RESOURCES]
    monkeypatch.setattr(association, "MAX_OBJECT_BYTES", 2**17)
    assert send(listening.port, ct_slice(0, noise(700, 700))) == []
    assert (listening.arrived, list(Inbox(empty.path).files(drafts=True))) == ([], [])
    assert send(listening.port, ct_slice()) == [0]


def test_tls_takes_only_signed_senders_and_a_silent_one_holds_up_no_other(listen, send, tmp_path):
    ours, theirs = certificate_in(tmp_path, "likecase"), certificate_in(tmp_path, "pacs")
    port = listen(certificate=ours[0], key=ours[1], authorities=theirs[0]).port

    def showing(certificate, key):
        return ["+tls", key, certificate, "-pw", "+cf", ours[0]]

    with socket.create_connection(("127.0.0.1", port)):
        assert send(port, ct_slice(), options=showing(*theirs)) == [0]
    for options in ([], ["+tla", "+cf", ours[0]], showing(*ours)):
        assert send(port, ct_slice(), options=options) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dicom-port 0", "needs --dicom-allow"),
        ("--dicom-allow PACS@127.0.0.1", "need --dicom-port"),
        ("--dicom-port 0 --dicom-allow 127.0.0.1", "AET@HOST"),
        ("--dicom-port 0 --dicom-allow PACS@127.0.0.1 --read-only", "read-only"),
        ("--dicom-port 0 --dicom-allow PACS@127.0.0.1 --dicom-certificate none", "certificates"),
        ("--dicom-port 0 --dicom-allow PACS@127.0.0.1 --since 2024", "narrow a PACS"),
    ],
)
def test_senseless_options_are_refused(cli, tmp_path, options, message):
    ran = cli("serve", "--no-browser", "--port", 0, "-a", tmp_path / "a", *options.split())
    assert (ran.status, message in ran.err) == (2, True)


def test_a_network_without_tls_must_be_asked_for_and_a_taken_port_is_explained(empty, listen):
    with pytest.raises(QueryError, match="unencrypted"):
        ReceiverSettings(port=0, senders=(SENDER,), host="192.0.2.1")
    with pytest.raises(LikecaseError, match="already in use"):
        Receiver(empty, ReceiverSettings(port=listen().port, senders=(SENDER,)), print)


def test_a_server_indexes_what_it_acknowledged_before_a_kill_and_stops_cleanly(send, tmp_path):
    port, said = free_port(), b""
    command = [sys.executable, "-m", "likecase", "serve", "--no-browser", "--port", "0"]
    command += ["-a", tmp_path / "a", "--dicom-port", str(port), "--dicom-allow", "PACS@127.0.0.1"]
    for index, ending in enumerate((signal.SIGKILL, signal.SIGTERM)):
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as server:
            try:
                address, token = server.stdout.readline().decode().strip().split("/?token=")
                assert send(port, ct_slice(index, PatientID="MRN417")) == [0]
                bearer = {"authorization": f"Bearer {token}"}
                with httpx.Client(headers=bearer, trust_env=False, verify=False) as api:
                    while index and api.get(f"{address}/api/archive").json()["images"] < 2:
                        time.sleep(0.1)
            finally:
                server.send_signal(ending)
            said += server.stderr.read()
    assert server.returncode == 0
    assert not re.search(rb"MRN417|1\.2\.3|Surname|Traceback", said)
