"""Keeping in step with a real PACS, over DICOMweb and over the DICOM network."""

import json
import os
import shutil
import subprocess
import time
from contextlib import closing

import psutil
import pytest
from pydicom import uid

from likecase.dicomnet.settings import ReceiverSettings, Sender
from likecase.errors import QueryError
from likecase.ingest import pacs as syncing
from likecase.ingest.admission import ERASED
from likecase.ingest.receiving import receive
from likecase.io.inbox import Inbox
from tests.ingest.contents import hits, table
from tests.io import files
from tests.io.files import dicom_bytes, save
from tests.store.vectors import bytes_in

pytest.importorskip("requests")
pytest.importorskip("pynetdicom")

from likecase.dicomnet.receiver import Receiver
from likecase.io.remote import association, pacs_at, session
from tests.ingest.servers import Orthanc, certificate_in, free_port, on_loopback
from tests.ingest.test_pacs import instance
from tests.ingest.test_reports import structured


def patients(archive):
    return sorted(hit.fields["patient"] for hit in hits(archive))


@pytest.mark.parametrize("scheme", ["http", "dicom+move"])
def test_corrections_merges_and_deletions_are_followed_and_work_is_kept(
    pacs, empty, scheme, request, monkeypatch
):
    url = pacs.url if scheme == "http" else pacs.dicom_url.replace("dicom", scheme)
    if "move" in scheme:
        reception = ReceiverSettings(
            port=pacs.receiver_port, senders=(Sender("ORTHANC", "127.0.0.1"),)
        )
        receiver = Receiver(empty, reception, pytest.fail)
        request.addfinalizer(receiver.stop)
        receiver.start()

    def sync():
        report = empty.add(url, sync=True)
        return report.added, [problem.reason for problem in report.failed]

    slices = [instance(1, index) for index in range(files.SLICES)]
    outlines = files.segmentation(slices, files.label_volume())
    report = structured(PatientID="P1", StudyInstanceUID="2.1", SeriesInstanceUID="2.1.7")
    packed = dicom_bytes(instance(2), uid.JPEG2000Lossless)
    pacs.store(*slices, outlines, report, packed, *map(instance, (3, 4, 5, 6)))
    assert (sync(), sync(), len(empty.regions())) == ((10, []), (0, []), 4)
    image = {hit.fields["patient"]: hit.id for hit in hits(empty)}
    empty.label([image[name] for name in ("P2", "P3", "P5")], {"finding": "cyst"})
    assert "report" in empty.get(image["P1"]).fields

    for gone in ("2.2", "2.3", "2.4", "2.5", "2.6", "2.1.1.4", "2.1.7", outlines.SOPInstanceUID):
        pacs.delete(gone)
    pacs.store(
        instance(2, PatientID="P1", AccessionNumber="MERGED"),
        instance(3, StudyInstanceUID="2.33"),
        instance(6, 1, SeriesInstanceUID="2.6.2"),  # The study's counts stay as they were.
    )
    if "move" in scheme:  # There, that shows only once the study falls due.
        monkeypatch.setattr(syncing, "RELIST_SECONDS", 0)
    assert empty.add(url).added == 2  # Without sync, nothing is dropped.
    added, [problem] = sync()
    assert (added, f"--id {image['P5']}" in problem) == (0, True)
    assert patients(empty) == ["P1"] * 5 + ["P3", "P5", "P6"]
    merged, moved, kept = (empty.get(image[name]) for name in ("P2", "P3", "P5"))
    assert [hit.fields["finding"] for hit in (merged, moved, kept)] == ["cyst"] * 3
    assert (merged.fields["accession"], moved.missing, kept.missing) == ("MERGED", False, True)
    assert (empty.regions(), any("report" in hit.fields for hit in hits(empty))) == ([], False)
    assert b'"P4"' not in bytes_in(empty.path)
    assert len(list(Inbox(empty.path).files())) == (0 if scheme == "http" else 7)

    empty.remove(where={"patient": "P1"}), empty.remove([moved.id, kept.id])
    report = empty.add(url, sync=True)
    assert (report.added, [reason for _, reason in report.skipped]) == (0, [ERASED] * 2)
    empty.readmit("P1")
    assert (sync(), empty.add(url).added) == ((5, []), 1)


def test_what_a_pacs_both_offers_and_sends_is_one_image(pacs, empty):
    def send(*objects):
        for each in objects:
            receive(empty.catalog, empty.workers, dicom_bytes(each))
        return empty.add(Inbox(empty.path).folder).added

    pacs.store(instance(1), instance(2), instance(3))
    assert (send(instance(1)), empty.add(pacs.url, sync=True).added) == (1, 2)
    assert (send(instance(2), instance(3)), empty.add(pacs.url, sync=True).added) == (0, 0)
    assert empty.info().bytes >= len(bytes_in(empty.path))
    assert (empty.add(table(empty.path.parent / "a.csv", "path", pacs.url)).added, len(empty)) == (
        0,
        3,
    )
    pacs.delete("2.1"), pacs.delete("2.2"), pacs.store(instance(1, PatientID="P9"))
    empty.remove(empty.ids(where={"patient": "P3"}))
    assert (empty.add(pacs.url, sync=True).failed, empty.ids(), patients(empty)) == (
        [],
        [1],
        ["P9"],
    )


def test_a_quiet_round_is_cheap_and_a_failing_pacs_costs_nothing(pacs, empty, monkeypatch):
    pacs.store(*map(instance, range(1, 29)), *(instance(29, i) for i in range(6)), instance(30))
    spoil = None

    def change(path, answer):
        return spoil(path, answer) if spoil else answer

    def without(*uids):
        def hide(path, answer):
            found = [m for m in json.loads(answer[2]) if not set(uids) & set(str(m).split("'"))]
            return answer if "UID=" in path else (*answer[:2], json.dumps(found).encode())

        return hide

    with pacs.through(change) as (url, asked):
        assert empty.add(url, sync=True).added == 35
        assert sum("/series/2.29.1" in path for path, _ in asked) == 2  # Listed, and fetched whole.
        revision = empty.catalog.revision
        for sync in (True, True, False):
            asked.clear()
            assert (empty.add(url, sync=sync).added, len(asked)) == (0, 5)
        assert empty.catalog.revision == revision

        monkeypatch.setattr(syncing, "RELIST_SECONDS", 0)
        monkeypatch.setattr(syncing, "RELISTED_A_RUN", 0)
        for spoil, complaint in (  # noqa: B007 - `change` reads it.
            (lambda *_: (200, {}, b"[]"), "no longer lists 30 of 30"),
            (lambda *_: (500, {}, b""), "answered 500"),
            (lambda _, answer: (*answer[:2], answer[2][:-9]), "no DICOMweb answer"),
            (without("2.3"), ""),
        ):
            reasons = "".join(reason for _, reason in empty.add(url, sync=True).failed)
            assert (complaint in reasons, bool(reasons), len(empty)) == (True, bool(complaint), 35)
        for spoil in (without("2.29.1.3"), without("2.29.1")):  # noqa: B007
            empty.add(f"{url}/studies/2.29", sync=True)
            assert len(empty) == 35

        spoil = None
        for number in range(1, 13):
            pacs.delete(f"2.{number}")
        assert "no longer lists 12 of 30" in empty.add(url, sync=True).failed[0].reason
        monkeypatch.setenv("LIKECASE_MAX_DELETIONS", "12")
        assert (empty.add(url, sync=True).failed, len(empty)) == ([], 23)

        # An instance that takes another's place changes no count, and shows when it falls due.
        pacs.store(instance(29, 7)), pacs.delete("2.29.1.0")
        assert empty.add(url, sync=True).added == 0
        monkeypatch.setattr(syncing, "RELISTED_A_RUN", 50)
        assert (empty.add(url, sync=True).added, len(empty)) == (1, 23)


def test_with_a_limit_of_0_nothing_that_the_pacs_deletes_is_dropped(pacs, empty, monkeypatch):
    monkeypatch.setenv("LIKECASE_MAX_DELETIONS", "0")
    pacs.store(instance(1), instance(1, 1), instance(2))
    empty.add(pacs.url, sync=True)
    pacs.delete("2.1.1.1"), pacs.delete("2.2"), pacs.store(instance(3))
    report = empty.add(pacs.url, sync=True)
    assert (report.failed, patients(empty)) == ([], ["P1", "P1", "P2", "P3"])


def test_a_pacs_that_hangs_refuses_or_sends_elsewhere_is_explained(pacs, empty, monkeypatch):
    def reason(url, **options):
        [problem] = empty.add(url, sync=True, **options).failed
        return problem.reason

    pacs.store(instance(1))
    with monkeypatch.context() as patch, pacs.hanging():
        patch.setattr(session, "TIMEOUTS", (1, 0.3))
        patch.setattr(association, "SILENCE_SECONDS", 0.3)
        assert {reason(pacs.url), reason(pacs.dicom_url)} == {"the PACS does not answer"}
    assert "is this its DICOMweb address?" in reason(pacs.root)
    assert "serve --dicom-port" in reason(pacs.dicom_url.replace("dicom", "dicom+move"))
    for address in ("dicom://127.0.0.1:1", "dicom+get://A@127.0.0.1:1", "dicom://A@127.0.0.1:x"):
        with pytest.raises(QueryError, match="dicom://AET@HOST:PORT"):
            empty.add(address)
    with pytest.raises(QueryError, match="accession number"):
        empty.add(pacs.url, accession="*")


def test_a_study_that_always_fails_holds_up_no_other_and_linked_ones_are_looked_after(
    pacs, empty, monkeypatch
):
    pacs.store(instance(1, StudyDate="20240101"), instance(2), instance(3))
    with pacs.through(lambda path, a: (503, {}, b"") if "/2.1/" in path else a) as (url, _):
        report = empty.add(url, sync=True)
        assert (report.added, [path for path, _ in report.failed]) == (2, [f"{url}/studies/2.1"])
        pacs.delete("2.2")
        monkeypatch.setattr(syncing, "RELIST_SECONDS", 0)
        assert (empty.add(url, sync=True, dates=("2999", None)).failed, len(empty)) == ([], 1)


def test_no_match_is_lost_between_searches_that_follow_closely(pacs):
    pacs.store(instance(1), instance(2))
    with closing(pacs_at(pacs.dicom_url)) as over:
        assert {len(over.find(0, (), {}).matches) for _ in range(20)} == {2}


def test_pulling_over_tls_shows_a_certificate_and_checks_the_pacss(
    pacs, empty, tmp_path, monkeypatch
):
    ours, theirs = certificate_in(tmp_path, "likecase"), certificate_in(tmp_path, "pacs")
    files_of = {"Certificate": theirs[0], "PrivateKey": theirs[1], "TrustedCertificates": ours[0]}
    tls = {f"DicomTls{name}": str(path) for name, path in files_of.items()}
    secure = Orthanc(tmp_path, DicomTlsEnabled=True, **tls)
    secure.start()
    try:
        secure.store(instance(1, AccessionNumber="A1"), instance(2, AccessionNumber="A2"))
        url = secure.dicom_url.replace("dicom", "dicom+tls")
        monkeypatch.setenv("LIKECASE_DICOM_CERTIFICATE", str(ours[0]))
        monkeypatch.setenv("LIKECASE_DICOM_KEY", str(ours[1]))
        assert "LIKECASE_DICOM_CA" in empty.add(url).failed[0].reason
        monkeypatch.setenv("LIKECASE_DICOM_CA", str(theirs[0]))
        assert (empty.add(url, accession="A2").failed, patients(empty)) == ([], ["P2"])
    finally:
        secure.kill()


def test_dcmtks_archive_is_pulled_though_it_gives_no_counts(empty, tmp_path):
    if not shutil.which("dcmqrscp") and not os.environ.get("CI"):
        pytest.skip("DCMTK is not installed")
    port, stored = free_port(), tmp_path / "stored"
    objects = [instance(1), instance(1, 1), instance(2, Modality="MR")]
    paths = [save(stored / f"{number}.dcm", each) for number, each in enumerate(objects)]
    subprocess.run(["dcmqridx", stored, *paths], check=True)
    settings = f"NetworkTCPPort = {port}\nMaxPDUSize = 16384\nMaxAssociations = 4\n"
    settings += (
        f"HostTable BEGIN\nHostTable END\nAETable BEGIN\nQR {stored} R (9, 9mb) ANY\nAETable END\n"
    )
    command = ["dcmqrscp", "-c", save(tmp_path / "qr.cfg", settings.encode())]
    with psutil.Popen(command, env=os.environ | on_loopback(tmp_path)) as server:
        try:
            while not server.net_connections():
                time.sleep(0.02)
            report = empty.add(f"dicom://QR@127.0.0.1:{port}", modality="CT")
            assert (report.failed, patients(empty)) == ([], ["P1", "P1"])
            assert "refuses the call" in empty.add(f"dicom://NO@127.0.0.1:{port}").failed[0].reason
        finally:
            server.kill()
