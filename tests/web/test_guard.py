import re
import signal
import ssl
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx
import pytest

from likecase import LikecaseError
from likecase.web.settings import Settings

READING_POSTS = {"search", "export_hits", "review_hits_export", "suggest", "preview", "outline"}
READING_POSTS |= {"findings", "review_teaching_set", "add_filter"}
READING_POSTS |= {"member_describe", "member_survey", "member_search", "whole_series"}
UPLOADING = {"pick_series", "upload", "upload_mask", "forget_upload"}


def operations(served):
    paths = served.api.get(f"{served.address}/openapi.json").json()["paths"]
    return [
        (about["operationId"], method, re.sub(r"\{\w+\}", "1", path))
        for path, methods in paths.items()
        for method, about in methods.items()
    ]


def test_nothing_is_served_without_the_token(archive, serve):
    served = serve(archive)
    others = [("", "get", path) for path in ("/", "/openapi.json", "/static/main.js", "/nothing")]
    for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": "Bearer é".encode()}):
        for _, method, path in operations(served) + others:
            assert served.stranger.request(method, path, headers=headers).status_code == 401
    assert served.stranger.get("/", params={"token": "é"}).status_code == 401


def test_the_token_is_exchanged_for_a_cookie_that_is_not_the_token(empty, serve):
    served = serve(empty)
    answer = served.stranger.get(served.link)
    cookie = answer.headers["set-cookie"].lower()
    assert (answer.status_code, answer.headers["location"]) == (303, "/")
    assert ("httponly" in cookie, "samesite=strict" in cookie) == (True, True)
    assert served.token not in cookie
    assert served.stranger.get("/api/archive").json()["images"] == 0


def test_the_link_that_opens_the_browser_works_once(empty, serve):
    served = serve(empty)
    link = served.server.single_use_link()
    assert [httpx.get(link, trust_env=False).status_code for _ in range(2)] == [303, 401]


def test_other_hosts_and_origins_are_refused_even_with_the_token(empty, serve):
    served = serve(empty)
    expected = [
        ("host", "other.example", 400),
        ("host", "127.0.0.1.other.example", 400),
        ("host", "[", 400),
        ("host", "localhost:1", 200),
        ("origin", "http://other.example", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
        ("origin", served.address, 200),
        ("sec-fetch-site", "same-site", 403),
        ("sec-fetch-site", "same-origin", 200),
    ]
    for name, value, status in expected:
        assert served.api.get("archive", headers={name: value}).status_code == status, value


def test_every_answer_forbids_foreign_content_and_caching(archive, serve):
    served = serve(archive)
    page, picture = served.api.get(served.address), served.api.get("images/1/thumbnail")
    for answer in (page, picture, served.stranger.get("/")):
        policy = answer.headers["content-security-policy"]
        assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)
        assert answer.headers["cache-control"] == "no-store"


def test_a_read_only_server_refuses_every_change_and_still_searches(archive, serve):
    served = serve(archive, read_only=True)
    for name, method, path in operations(served):
        if method != "get" and name not in READING_POSTS | UPLOADING:
            answer = served.api.request(method, served.address + path, json={})
            assert answer.json() == {"detail": "this server is read-only"}, name
    assert served.api.post("search", json={"image": 1}).json()["hits"][0]["id"] == 1


def test_no_request_can_name_a_path(api, cases):
    file = str(next(cases.parent.rglob("*.dcm")))
    for body in ({"image": file}, {"path": file}, {"like": [{"image": file}], "image": 1}):
        assert api.post("search", json=body).status_code == 422
    for body in ({"upload": file}, {"image": 1, "mask": file}):
        assert api.post("search", json=body).status_code == 404
    assert api.post("labels", json={"images": [file], "values": {"a": 1}}).status_code == 422
    assert api.post("indexing", json={"source": file}).status_code == 422
    assert api.post("indexing", json={}).status_code == 400


def test_input_past_a_limit_is_refused(archive, serve):
    api = serve(archive, max_upload_mib=1).api
    declared = api.post("uploads", content=bytes(2**20 + 1))
    streamed = api.post("masks", content=(bytes(2**18) for _ in range(5)))
    for answer in (declared, streamed):
        assert answer.status_code == 413
        assert answer.json()["detail"] == "this is past the limit of 1 MiB for an upload"
    assert api.post("search", json={"vector": [0.123456] * 300_000}).status_code == 413
    assert "1000" in api.post("search", json={"image": 1, "k": 1001}).json()["detail"]
    long = api.post("search", json={"image": 1, "outlines": [[[1, 1]] * 20_001]})
    assert "20,000 points" in long.json()["detail"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"host": "0.0.0.0"}, "unencrypted"),
        ({"host": "scans.example"}, "unencrypted"),
        ({"tls_proxy": True}, "--public-name"),
        ({"read_only": True, "sources": ("scans",)}, "cannot index"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_listens(options, reason):
    with pytest.raises(LikecaseError, match=reason):
        Settings(**options)


def test_behind_a_proxy_the_public_name_is_the_origin(empty, serve):
    served = serve(empty, tls_proxy=True, public_name="scans.example")
    assert served.link == f"https://scans.example/?token={served.token}"
    public = {"host": "scans.example", "origin": "https://scans.example"}
    assert served.api.get("archive", headers=public).status_code == 200
    assert served.api.get("archive", headers={"origin": "http://scans.example"}).status_code == 403
    assert (
        "Secure" in served.stranger.get("/", params={"token": served.token}).headers["set-cookie"]
    )


def test_it_serves_tls(empty, serve, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    with pytest.raises(LikecaseError, match="cannot use"):
        serve(empty, certificate=certificate, key=key)
    options = "-x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", "req", *options.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    link = serve(empty, certificate=certificate, key=key).link
    trust = ssl.create_default_context(cafile=certificate)
    answer = httpx.get(link, verify=trust, trust_env=False, follow_redirects=True)
    assert (answer.url.scheme, answer.status_code) == ("https", 200)


def test_the_command_prints_its_link_once_logs_no_request_and_stops_on_ctrl_c(cases, tmp_path):
    arguments = ["serve", cases, "--archive", tmp_path / "new", "--port", "0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "likecase", *arguments], **pipes) as process:
        try:
            address, token = process.stdout.readline().strip().split("/?token=")
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                client.get("/", params={"token": token})
                assert client.get("/api/indexing").json()["sources"] == [str(cases)]
                client.get("/api/images", params={"where": "patient=secret"})
            process.send_signal(signal.SIGINT)
            logs = "".join(process.communicate(timeout=60))
        finally:
            process.kill()
    assert process.returncode == 0
    assert not re.search(f"{token}|secret|Traceback", logs)


def test_ctrl_c_does_not_wait_for_a_request_that_never_ends(empty):
    program = """if True:
        import threading, likecase, likecase.cli
        def stuck(*_, **__):
            print("stuck", flush=True)
            threading.Event().wait()
        likecase.Archive.duplicates = stuck
        likecase.cli.main()
    """
    arguments = ["serve", "--archive", empty.path, "--port", "0", "--no-browser"]
    command = [sys.executable, "-c", program, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = urlsplit(process.stdout.readline().strip())
            bearer = {"authorization": link.query.replace("token=", "Bearer ")}
            with closing(HTTPConnection(link.netloc)) as connection:
                connection.request("GET", "/api/duplicates", headers=bearer)
                assert process.stdout.readline() == "stuck\n"
                process.send_signal(signal.SIGINT)
                assert process.wait(60) == 0
        finally:
            process.kill()


def test_the_command_names_what_is_wrong_and_makes_no_archive(archive, serve, cli, tmp_path):
    new = tmp_path / "new"
    assert "no archive" in cli("serve", "--archive", new).err
    assert "no such file" in cli("serve", tmp_path / "typo", "--archive", new).err
    assert not new.exists()
    taken = cli("serve", "--archive", archive.path, "--port", serve(archive).server.port)
    assert (taken.status, "in use" in taken.err) == (2, True)
