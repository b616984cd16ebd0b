"""Listing a PACS that caps its answers, and splitting what it sends."""

import json
from datetime import date, timedelta
from fnmatch import fnmatchcase
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

pytest.importorskip("requests")

import requests

from likecase.io.remote import pacs_at
from likecase.io.remote.dicomweb import TAGS, listing, open_file
from likecase.io.remote.listed import PacsFilter
from likecase.io.remote.multipart import split_parts
from likecase.io.remote.query import ATTRIBUTES, FindResult, look_up
from likecase.io.remote.studies import list_studies
from tests.ingest.servers import Orthanc, answering
from tests.ingest.test_pacs import instance
from tests.io.files import dicom_bytes


def study(number, day=0, time="", patient=None):
    said = {"StudyInstanceUID": f"2.{number}", "PatientID": patient or f"P{number}"}
    said |= {"StudyDate": f"{date(2020, 1, 1) + timedelta(day):%Y%m%d}", "StudyTime": time}
    return dict.fromkeys(ATTRIBUTES[0], "") | said


def passes(match, filters):
    """Match as PS3.4 C.2.2.2 says, which has no wild cards for UIDs."""
    for key, wanted in filters.items():
        if key in ("StudyDate", "StudyTime"):
            first, _, last = wanted.partition("-")
            if not (match[key] and first <= match[key] <= (last or "a")):
                return False
        elif not (match[key] == wanted if "UID" in key else fnmatchcase(match[key], wanted)):
            return False
    return True


class Capped:
    address = "dicom://PACS@127.0.0.1"

    def __init__(self, studies, cap, *, says):
        self.studies, self.cap, self.says, self.asked = studies, cap, says, 0

    def find(self, level, within, filters, *, stated=0):
        self.asked += 1
        found = [match for match in self.studies if passes(match, filters)]
        matches = {match["StudyInstanceUID"]: match for match in found[: self.cap]}
        return FindResult(matches, self.says and len(found) > self.cap)


TRAITS = st.tuples(st.integers(0, 3), st.sampled_from(["080000", "093015", "120000", "235959"]))


@given(st.lists(TRAITS, max_size=60), st.sampled_from([3, 7, 10, 99]), st.booleans())
def test_every_study_is_found_behind_a_cap(traits, cap, says):
    studies = [study(number, *own) for number, own in enumerate(traits)]
    found = list_studies(Capped(studies, cap, says=says), PacsFilter())
    assert (len(found.studies), found.problems) == (len(studies), [])


def test_studies_that_cannot_be_told_apart_are_an_error():
    alike = [study(number, patient="P") for number in range(25)]
    for says in (True, False):
        [problem] = list_studies(Capped(alike, 10, says=says), PacsFilter()).problems
        assert "at most 10 studies" in problem.reason
    assert list_studies(Capped(alike[:7], 10, says=False), PacsFilter()).problems == []


def test_a_tested_answer_is_not_tested_again_but_later_studies_still_show():
    pacs = Capped([study(number, number) for number in range(10)], 10, says=False)
    proof, pacs.asked = list_studies(pacs, PacsFilter()).proof, 0
    assert (list_studies(pacs, PacsFilter(), proof=proof).proof, pacs.asked) == (proof, 2)
    pacs.studies += [study(10, 9), study(11, 2)]
    assert len(list_studies(pacs, PacsFilter(), proof=proof).studies) == 12


def served(studies, *, cap, pages, filters=True):
    """Answer as a server that gives up to `cap` at once, and refuses a limit above 200."""

    def answer(path):
        query = dict(parse_qsl(urlsplit(path).query))
        limit, offset = int(query.pop("limit")), int(query.pop("offset")) * pages
        del query["includefield"]
        found = [match for match in studies if not filters or passes(match, query)][offset:]
        page = [{TAGS[k]: {"Value": [v]} for k, v in m.items()} for m in found[: min(cap, limit)]]
        more = {"Warning": "299 pacs: There are additional results that can be requested"}
        return 400 if limit > 200 else 200, more if found[cap:] else {}, json.dumps(page).encode()

    return answering(answer)


@pytest.mark.parametrize("server", [{"cap": 100, "pages": False}, {"cap": 200, "pages": True}])
def test_a_server_that_warns_and_ignores_offsets_or_limits_its_pages_is_listed_whole(server):
    with served([study(number, number // 9) for number in range(250)], **server) as (url, _):
        found = list_studies(pacs_at(url), PacsFilter())
    assert (len(found.studies), found.problems) == (250, [])


def test_one_that_ignores_filters_too_is_an_error_at_once():
    studies = [study(number, number) for number in range(250)]
    with served(studies, cap=100, pages=False, filters=False) as (url, asked):
        [problem] = list_studies(pacs_at(url), PacsFilter()).problems
    assert ("at most 100 studies" in problem.reason, len(asked) < 20) == (True, True)


def test_one_that_pages_and_ignores_filters_is_believed():
    studies = [study(number) for number in range(250)]
    with served(studies, cap=200, pages=True, filters=False) as (url, _):
        assert list_studies(pacs_at(url), PacsFilter())[:2] == (
            {match["StudyInstanceUID"]: match for match in studies},
            [],
        )
        assert look_up(pacs_at(url), ("2.249",)) == studies[249]


def test_an_orthanc_with_limits_is_listed_whole(pacs, tmp_path, monkeypatch):
    limited = Orthanc(tmp_path, LimitFindResults=10, LimitFindInstances=10)
    monkeypatch.setenv("LIKECASE_PACS_URL", limited.url)
    limited.start()
    try:
        limited.store(*(instance(number) for number in range(1, 24)))
        limited.store(*(instance(24, index) for index in range(14)))
        limited.store(*(instance(25, i, SeriesInstanceUID=f"2.25.{i}") for i in range(13)))
        assert len({file.location for file in listing(limited.url, PacsFilter())}) == 23 + 14 + 13
        if pytest.importorskip("pynetdicom"):
            found = list_studies(over := pacs_at(limited.dicom_url), PacsFilter())
            over.close()
            assert (len(found.studies), found.problems) == (25, [])
    finally:
        limited.kill()


@pytest.mark.parametrize("syntax", ["1.2.840.10008.1.2.4.110", "1.2.840.10008.1.2.8.1"])
def test_an_instance_is_kept_as_it_came(syntax):
    content = dicom_bytes(instance(1), syntax)
    kind = {"Content-Type": 'multipart/related; type="application/dicom"; boundary="a b"'}
    with answering(lambda _: (200, kind, b"--a b\r\n\r\n" + content + b"\r\n--a b--")) as (url, _):
        assert open_file(f"{url}/studies/1/series/2/instances/3").read() == content


@given(st.lists(st.text("\r\n-ed", max_size=30), min_size=1, max_size=4), st.integers(1, 40))
def test_parts_survive_any_chunking_and_none_is_cut_short(texts, size):
    parts = [text.encode() for text in texts]
    body = b"".join(b"--edge\r\nA: b\r\n\r\n" + part + b"\r\n" for part in parts) + b"--edge--"
    assert (
        list(split_parts((body[i : i + size] for i in range(0, len(body), size)), b"edge")) == parts
    )
    came = []
    with pytest.raises(requests.RequestException):
        came.extend(split_parts([body[:-size]], b"edge"))
    assert came == parts[: len(came)]
