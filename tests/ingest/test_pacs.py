import json
import ssl
import sys
from threading import Timer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from pydicom import uid

from likecase import Archive
from likecase.errors import LikecaseError, QueryError, ReadError
from tests.ingest.contents import all_bytes, everything, hits, outlines
from tests.io import files
from tests.io.files import ct_slice, dicom_bytes, noise

pytest.importorskip("requests")

from likecase.io.remote import dicomweb
from likecase.io.remote.listed import PacsFilter
from tests.ingest.servers import PASSWORD, answering, certificate_in


def instance(study, index=0, **tags):
    uids = {
        "StudyInstanceUID": f"2.{study}",
        "SeriesInstanceUID": f"2.{study}.1",
        "SOPInstanceUID": f"2.{study}.1.{index}",
        "PatientID": f"P{study}",
    }
    return ct_slice(index, noise(seed=100 * study + index), **uids | tags)


def listed(url, modality=None, dates=None):
    found = dicomweb.listing(url, PacsFilter.of(modality, dates))
    return sorted(each.location.rpartition("/")[2] for each in found)


def test_a_pacs_gives_what_its_files_would_and_only_new_instances_are_fetched(
    pacs, empty, tmp_path
):
    objects = [dicom_bytes(ct_slice(0), uid.JPEG2000Lossless), dicom_bytes(ct_slice(1))]
    pacs.store(*objects)
    report = empty.add(pacs.url)
    assert (report.added, report.failed) == (2, [])
    assert hits(empty)[0].path == f"{pacs.url}/studies/1.2.3/series/1.2.3.4/instances/1.2.3.4.1"
    with Archive(tmp_path / "local") as local:
        local.add(files.save_series(tmp_path / "files", objects))
        assert list(everything(empty).values()) == list(everything(local).values())

    pacs.store(ct_slice(2))
    report = empty.add(f"{pacs.url}/")
    assert (report.added, report.unchanged) == (1, 2)
    for secret in (PASSWORD, "Surname", "19610423"):
        assert secret.encode() not in all_bytes(empty.path)


def test_originals_come_on_demand_and_thumbnails_outlive_the_pacs(pacs, empty):
    pacs.store(ct_slice(0))
    empty.add(pacs.url)
    [hit] = hits(empty)
    assert np.array_equal(empty.original(hit.id).pixels, noise(seed=0))
    pacs.kill()
    with pytest.raises(ReadError, match=f"{hit.path}: the PACS does not answer"):
        empty.original(hit.id)
    assert empty.search(noise(seed=0))[0].thumbnail == hit.thumbnail
    [problem] = empty.add(pacs.url).failed
    assert (problem, len(empty)) == ((pacs.url, "the PACS does not answer"), 1)


def test_a_url_removes_a_study_or_the_whole_pacs(pacs, empty):
    pacs.store(instance(1), instance(11), instance(11, 1))
    empty.add(pacs.url)
    assert empty.remove(f"{pacs.url}/studies/2.1") == 1
    assert empty.remove(pacs.url) == 2
    assert b"dicom-web" not in all_bytes(empty.path)


def test_modality_dates_and_a_studys_url_narrow_the_listing(pacs):
    pacs.store(
        instance(1, StudyDate="20230228"),
        instance(1, 1, StudyDate="20230228", Modality="MR", SeriesInstanceUID="2.1.2"),
        instance(2, StudyDate="20240101", Modality="MR"),
        instance(3, StudyDate=""),
    )
    assert listed(pacs.url, "mr") == ["2.1.1.1", "2.2.1.0"]
    assert listed(pacs.url, "CT,MR", (None, "2023-02")) == ["2.1.1.0", "2.1.1.1"]
    assert listed(pacs.url, "MR", ("2024", None)) == ["2.2.1.0"]
    assert listed(pacs.url, dates=("2023-03-01", "2023-12-31")) == []
    assert listed(f"{pacs.url}/studies/2.1") == ["2.1.1.0", "2.1.1.1"]
    assert listed(f"{pacs.url}/studies/2.1/series/2.1.2") == ["2.1.1.1"]


def test_every_page_of_a_search_is_read(pacs, monkeypatch):
    monkeypatch.setattr(dicomweb, "PAGE", 2)
    pacs.store(*(instance(study) for study in range(1, 6)), *(instance(6, i) for i in range(5)))
    assert len(set(listed(pacs.url))) == len(listed(pacs.url)) == 10


def test_seg_and_rtstruct_become_regions(pacs, empty):
    slices = [ct_slice(index) for index in range(files.SLICES)]
    contours = files.structure_set({"cord": [files.contour(0, files.rectangle(2, 3, 8, 9))]})
    contours.update(
        files.item(
            PatientID="007",
            StudyInstanceUID="1.2.3",
            SeriesInstanceUID="1.2.3.6",
            SOPInstanceUID="1.2.3.6.1",
        )
    )
    pacs.store(contours, files.segmentation(slices, files.label_volume()), *slices)
    report = empty.add(pacs.url)
    assert (report.added, report.regions, report.failed) == (5, 5, [])
    assert [label for _, _, label, _ in outlines(empty)] == [
        "cord",
        "liver",
        "cyst",
        "liver",
        "cyst",
    ]


def test_a_run_gives_up_on_a_pacs_that_goes_down_and_the_next_resumes(pacs, empty):
    pacs.store(*(instance(1, i, SeriesInstanceUID=f"2.1.{i // 10}") for i in range(100)))

    def kill_after_the_first(progress):
        if progress.images:
            pacs.kill()

    report = empty.add(pacs.url, on_progress=kill_after_the_first)
    assert 0 < report.added == len(empty) < 100
    assert len(report.failed) < 15
    assert report.failed[-1].path == pacs.root
    assert "add it again to resume" in report.failed[-1].reason
    pacs.start()
    again = empty.add(pacs.url)
    assert (again.added, again.unchanged, again.failed) == (100 - report.added, report.added, [])


def test_a_short_outage_is_waited_out(pacs, empty, monkeypatch):
    monkeypatch.setenv("LIKECASE_RETRY_SECONDS", "120")
    pacs.store(instance(1), instance(1, 1))
    restart = Timer(3, pacs.start)

    def interrupt_once_listed(progress):
        if not progress.listing and restart.ident is None:
            pacs.kill()
            restart.start()

    report = empty.add(pacs.url, on_progress=interrupt_once_listed)
    restart.join()
    assert (report.added, report.failed) == (2, [])


def test_an_export_of_a_pacs_is_read_back(pacs, empty, tmp_path):
    pacs.store(instance(1), instance(2))
    empty.add(pacs.url)
    empty.label(hits(empty)[0].id, {"finding": "cyst"})
    with Archive(tmp_path / "copy") as copy:
        assert copy.add(empty.export(tmp_path / "out")).failed == []
        assert everything(copy) == everything(empty)


def test_a_wrong_password_is_explained_and_not_repeated(pacs, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("LIKECASE_PACS_PASSWORD", "wrong-horse")
    ran = cli("add", pacs.url, "--archive", tmp_path / "a")
    assert ran.status == 1
    assert "401 Unauthorized; set LIKECASE_PACS_URL" in ran.out
    assert "wrong-horse" not in ran.out + ran.err


def nothing(path):
    return 204, {}, b""


def matches(*found):
    body = [{tag: {"Value": [value]} for tag, value in each.items()} for each in found]
    return 200, {"Content-Type": "application/dicom+json"}, json.dumps(body).encode()


def test_credentials_go_only_to_the_server_they_are_for(empty, monkeypatch, tmp_path):
    monkeypatch.setenv("LIKECASE_PACS_TOKEN", "sesame\n")
    monkeypatch.setenv("NETRC", str(files.save(tmp_path / "netrc", b"default login a password b")))
    with answering(nothing) as (ours, asked), answering(nothing) as (other, asked_other):
        monkeypatch.setenv("LIKECASE_PACS_URL", ours)
        report = empty.add(ours, other)
    assert [reason for _, reason in report.failed] == ["holds no files"] * 2
    assert ([sent for _, sent in asked], [sent for _, sent in asked_other]) == (
        ["Bearer sesame"],
        [None],
    )


def test_a_redirect_is_not_followed(empty):
    with (
        answering(nothing) as (other, asked_other),
        answering(lambda path: (302, {"Location": other}, b"")) as (url, _),
    ):
        [problem] = empty.add(url).failed
    assert ("redirects" in problem.reason, asked_other) == (True, [])


def test_a_malformed_token_is_not_quoted(empty, monkeypatch):
    monkeypatch.setenv("LIKECASE_PACS_TOKEN", "sesame\nmore")
    with answering(nothing) as (url, _):
        monkeypatch.setenv("LIKECASE_PACS_URL", url)
        [problem] = empty.add(url).failed
    assert "sesame" not in problem.reason


@pytest.mark.parametrize(
    "url",
    [
        "http://reader:sesame@127.0.0.1:{port}/dicom-web",
        "http://sesame@127.0.0.1:{port}/dicom-web",
        "http://127.0.0.1:{port}/dicom-web?token=sesame",
    ],
)
def test_credentials_in_a_url_are_refused_unseen(url, cli, tmp_path):
    with answering(nothing) as (plain, asked):
        url = url.format(port=urlsplit(plain).port)
        table = files.save(tmp_path / "cases.csv", f"path\n{url}\n".encode())
        direct, in_table = (cli("add", each, "--archive", tmp_path / "a") for each in (url, table))
    assert (direct.status, in_table.status, asked) == (2, 1, [])
    for ran in (direct, in_table):
        assert "credentials in the environment" in ran.out + ran.err
        assert "sesame" not in ran.out + ran.err
    assert b"sesame" not in all_bytes(tmp_path / "a")


def test_a_certificate_must_be_trusted(empty, tmp_path, monkeypatch):
    certificate, key = certificate_in(tmp_path, "pacs")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with answering(nothing, tls=tls) as (url, asked):
        [problem] = empty.add(url).failed
        assert ("certificate is not trusted" in problem.reason, asked) == (True, [])
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
        assert (empty.add(url).failed, len(asked)) == ([(url, "holds no files")], 1)


def test_a_pacs_that_caps_pages_ignores_filters_and_breaks_off_an_answer(empty):
    studies = [{"0020000D": f"2.{n}", "00080020": f"202{n}0101"} for n in (1, 2, 3)]
    cut = set()

    def answer(path):
        route, offset = (
            urlsplit(path).path,
            int(parse_qs(urlsplit(path).query).get("offset", "0")[0]),
        )
        if route.endswith("/studies"):
            return matches(*studies[offset : offset + 1])
        study = route.split("/")[3]
        if route.endswith("/series"):  # These two levels ignore the offset.
            return matches({"0020000E": f"{study}.1", "00080060": "CT"})
        if route.endswith("/instances"):
            return matches({"00080018": f"{study}.1.0"})
        body = b"--b\r\n\r\n" + dicom_bytes(instance(int(study[2:]))) + b"\r\n--b--"
        headers = {"Content-Type": "multipart/related; boundary=b", "Content-Length": len(body)}
        whole = study in cut or cut.add(study)
        return 200, headers, body if whole else body[:-200]

    with answering(answer) as (url, _):
        report = empty.add(url, dates=("2022", None))
    assert ([hit.fields["patient"] for hit in hits(empty)], report.failed) == (["P2", "P3"], [])


def test_a_web_page_is_not_a_pacs(empty):
    with answering(lambda path: (200, {}, b"<html>")) as (url, _):
        [problem] = empty.add(url).failed
    assert "no DICOMweb answer" in problem.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"modality": "CT"}, "every source must be a PACS"),
        ({"dates": ("2024", None)}, "every source must be a PACS"),
        ({"modality": "C*"}, "modality takes DICOM codes"),
        ({"dates": ("2023-02-29", None)}, "a date is written like"),
        ({"dates": ("2024", "2023")}, "comes after the last"),
    ],
)
def test_a_senseless_narrowing_is_refused(options, message, empty, tmp_path):
    with pytest.raises(QueryError, match=message):
        empty.add(tmp_path, **options)


def test_the_missing_extra_is_named(empty, monkeypatch):
    for name in ("likecase.io.remote.dicomweb", "likecase.io.remote.session"):
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "requests", None)
    with (
        answering(nothing) as (url, _),
        pytest.raises(LikecaseError, match=r'install "\.\[pacs\]"'),
    ):
        empty.add(url)
