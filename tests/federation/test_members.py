"""Members that are down, slow or different; what travels; and the command line."""

import json
import socket
import traceback
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likecase import Archive, ArchiveError, EncoderError, Federation, Query, QueryError
from likecase.features.image.encoder import Encoder
from likecase.federation.server import address_and_token
from tests.federation.parts import part_of, served

SECRET = "s3cr3t-t0k3n"


@pytest.fixture(scope="module")
def two(indexed, tmp_path_factory):
    """A folder and a server, with half of the images each."""
    folder = tmp_path_factory.mktemp("two")
    with ExitStack() as stack:
        whole = stack.enter_context(Archive(indexed))
        here = stack.enter_context(part_of(whole, folder / "here", range(1, 37)))
        there = stack.enter_context(part_of(whole, folder / "there", range(37, 73)))
        link = stack.enter_context(served(there))
        yield SimpleNamespace(here=here, there=there, link=link, address=link.split("/?")[0])


@pytest.fixture
def sent(monkeypatch):
    """The requests that go out."""
    requests, send = [], httpx.Client.send

    def noting(client, request, **options):
        requests.append(request)
        return send(client, request, **options)

    monkeypatch.setattr(httpx.Client, "send", noting)
    return requests


@contextmanager
def answering(status, content):
    """Yield the link of a server that is not likecase."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("location", "/elsewhere")
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/?token={SECRET}"
        finally:
            server.shutdown()


@contextmanager
def silent(*, listening):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        yield f"http://127.0.0.1:{port.getsockname()[1]}/?token={SECRET}"


@pytest.mark.parametrize(
    ("member", "reason"),
    [
        (lambda: silent(listening=False), "it cannot be reached"),
        (lambda: silent(listening=True), "it gave no answer in 1 s"),
        (lambda: answering(401, b""), "it refuses the token"),
        (lambda: answering(200, b"<html>"), "it does not answer as this version of likecase does"),
        (lambda: answering(302, b""), "it answered 302 Found"),
        (lambda: answering(500, json.dumps({"detail": f"bad {SECRET}"}).encode()), "bad TOKEN"),
    ],
)
def test_a_member_that_fails_is_named_without_its_token(two, caplog, member, reason):
    caplog.set_level("DEBUG")
    own = two.here.search(1, k=3)  # First, so that loading the index is not part of the timeout.
    with member() as link, Federation({"here": two.here, "north": link}, timeout=1) as sites:
        hits = sites.search(sites.get("here", 1), k=3)
        assert hits.unanswered == {"north": reason}
        assert [hit.id for hit in hits] == [hit.id for hit in own]
        assert "leave out north" in repr(hits) + hits._repr_html_()
        with pytest.raises(ArchiveError, match=f"north: {reason}") as raised:
            sites.get("north", 1)
    assert "left out 'north'" in caplog.text
    assert SECRET not in caplog.text + repr(sites) + "".join(
        traceback.format_exception(raised.value)
    )


@pytest.mark.parametrize(
    "link",
    [
        f"http://scans.example/?token={SECRET}",
        f"localhost:8642/?token={SECRET}",
        f"https://user:{SECRET}@localhost/",
        f"https://localhost:port/?token={SECRET}",
        f"https://localhost/token={SECRET}",
        f"ftp://localhost/?token={SECRET}",
        ("https://localhost", f"{SECRET}\nmore"),
        "https://localhost",
        {"http://scans.example": SECRET},
    ],
)
def test_a_bad_link_is_refused_and_not_repeated(link):
    with pytest.raises(QueryError, match=r"token|TOKEN") as raised:
        Federation(link if isinstance(link, dict) else [link])
    assert SECRET not in str(raised.value)


def test_members_with_different_encoders_are_refused(two, tmp_path):
    with Archive(tmp_path / "other") as other:
        other.add_vectors(np.eye(384)[:2], {"path": ["a", "b"]})
        with pytest.raises(EncoderError, match=r"here: dinov2.*other: external"):
            Federation({"here": two.here, "other": other})
        with Federation([other, two.link]) as sites, pytest.raises(EncoderError, match="different"):
            sites.search(np.eye(384)[0])


def test_a_query_is_encoded_once_and_only_its_descriptors_travel(two, sent, monkeypatch):
    image, encoded, encode = two.here.original(2), [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda e, p: encoded.append(p) or encode(e, p))
    query = replace(image, pixels=image.pixels[::-1])
    with Federation({"one": two.link, "two": address_and_token(two.link, None)}) as sites:
        hits = sites.search(query, k=5)
    assert len(encoded) == 1
    assert [hit.id for hit in hits] == [hit.id for hit in two.there.search(query, k=5)]
    assert {hit.archive for hit in hits} == {"one"}  # The same file in both is one hit.
    [body] = {request.content for request in sent if request.method == "POST"}
    [described] = json.loads(body)["image"]["slices"]
    assert len(b64decode(described["vector"])) == 4 * 384
    assert {name for name, value in described.items() if value} | {"position"} == {
        *("encoder", "vector", "codes", "placement", "role", "mean", "position"),
        *("digests", "series", "study"),
    }
    assert not any(str(told).encode() in body for told in (image.path, image.fields["patient"]))


def test_ids_are_never_taken_for_another_archives(two):
    with Federation([two.here.path, two.link]) as sites:
        assert sites.members == [str(two.here.path), two.address]
        foreign, own = sites.get(two.address, 40), sites.get(sites.members[0], 4)
        with pytest.raises(QueryError, match="each archive has its own ids"):
            sites.search(4)
    assert (isinstance(foreign.path, str), foreign.missing) == (True, False)
    assert two.here.ids(own) == [4]
    for use in (two.here.search, two.here.remove):
        with pytest.raises(QueryError, match=f"image 40 of {two.address}"):
            use(foreign)


def test_a_server_can_be_the_home_of_bare_ids_and_regions(two):
    region = two.there.regions()[0]
    with Federation({"here": two.here, "there": two.link}, home="there") as sites:
        assert sites.preview(40).thumbnail == two.there.get(40).thumbnail
        assert [(hit.archive, hit.id) for hit in sites.search(40, k=1)] == [("there", 40)]
        [hit] = sites.search(region, k=1, method="region")
        assert (hit.archive, hit.region.id) == ("there", region.id)


def test_a_fault_in_the_query_is_raised_and_a_lack_in_one_member_is_named(two, archive):
    archive.learn("finding")
    with Federation({"own": archive, "north": two.link}, home="own") as sites:
        with pytest.raises(QueryError, match="no field 'ward'"):
            sites.search(1, where={"ward": 3})
        assert "finding" in sites.search(1, learned="finding").unanswered["north"]
        assert "limit of 1,000 hits" in sites.search(1, k=1001).unanswered["north"]
        assert sites.search(1).unanswered == {}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_damaged_request_fails_a_member(two, sent):
    with Federation([two.here, two.link]) as sites:
        hit = sites.get(sites.members[0], 2)
        sites.search(Query(hit, box=(40, 40, 70, 80)), method="region", other_patients=True)
    request = sent[-1]
    odd = [None, "", "AAAA", "AAAAAAAA", -1, 10**30, [], [[1e300]], [[1], [1, 2]], {}, True]

    def places(value, path=()):
        yield path
        if isinstance(value, dict | list) and len(value) < 30:
            for key in value if isinstance(value, dict) else range(len(value)):
                yield from places(value[key], (*path, key))

    @settings(max_examples=60)
    @given(st.sampled_from([*places(json.loads(request.content))][1:]), st.sampled_from(odd))
    def ask(path, value):
        body = part = json.loads(request.content)
        for key in path[:-1]:
            part = part[key]
        part[path[-1]] = value
        assert client.post(request.url, json=body).status_code < 500

    headers = {"authorization": request.headers["authorization"]}
    with httpx.Client(headers=headers, trust_env=False) as client:
        ask()


def test_the_command_line_names_archives_and_fails_if_one_is_left_out(two, cli, monkeypatch):
    monkeypatch.setenv("LIKECASE_MEMBERS", f"north={two.link}")
    own = "-a", two.here.path
    done = cli("search", "40@north", *own, "--like", 1, "--json", "-k", 24)
    said = json.loads(done.out)
    assert (done.status, said["unanswered"]) == (0, {})
    assert {hit["archive"] for hit in said["hits"]} == {"north", str(two.here.path)}
    assert ",north," in cli("search", 1, *own, "--csv", "-k", 24).out
    with silent(listening=False) as link:
        done = cli("search", 1, *own, "--member", link)
    assert (done.status, done.out.split()[:3]) == (1, ["distance", "id", "archive"])
    assert done.err == f"these hits leave out {link.split('/?')[0]}: it cannot be reached\n"
