import re
import time

import pytest
from fastapi import APIRouter

from likecase import LikecaseError
from likecase.store import users
from likecase.web import app
from likecase.web.settings import Settings
from tests.ingest.contents import all_bytes
from tests.io.files import noise, picture_bytes


def status(client, path="/api/archive", **options):
    return client.get(path, **options).status_code


def test_every_route_states_its_role_and_refuses_those_below_it(department):
    paths = department.reader.get(f"{department.address}/openapi.json").json()["paths"]
    needed = {}
    for path, methods in paths.items():
        url = department.address + re.sub(r"\{\w+\}", "999999", path)
        for method, operation in methods.items():
            [security] = operation["security"]
            needed[method, path] = role = max(security["token"], key=users.ROLES.index)
            below = users.ROLES[: users.ROLES.index(role)]
            for name, expected in [("api", 401), *((each, 403) for each in below)]:
                answer = getattr(department, name).request(method, url, json={})
                assert answer.status_code == expected, (name, method, path)
            if role != "admin":  # An unknown key or id keeps the route from doing anything.
                answer = getattr(department, role).request(method, url, json={"unknown": 1})
                assert answer.status_code not in (401, 403), (method, path)
    for route in [("post", "/api/remove"), ("get", "/api/export"), ("post", "/api/indexing")]:
        assert needed[route] == "admin"
    assert (needed["post", "/api/labels"], needed["post", "/api/search"]) == ("editor", "reader")
    assert department.admin.post("remove", json={"images": [1]}).json() == {"count": 1}


@pytest.mark.parametrize("listed", [True, False])
def test_a_server_with_a_route_that_states_no_role_does_not_start(empty, monkeypatch, listed):
    router = APIRouter()
    router.get("/forgotten", include_in_schema=listed)(lambda: None)
    monkeypatch.setattr(app.monitoring, "router", router)
    with pytest.raises(TypeError, match=r"/forgotten .* role"):
        app.create_app(empty, Settings())


def test_tokens_last_are_kept_as_hashes_and_are_revoked_at_once(empty, serve, cli, monkeypatch):
    def run(*arguments):
        return cli("users", *arguments, "-a", empty.path)

    first = serve(empty)
    first.stranger.get(first.link)
    assert (status(first.api, "archive"), status(first.stranger)) == (200, 200)
    token = run("add", "night.shift", "--role", "editor").out.split()[-1]
    assert (status(first.api, "archive"), status(first.stranger)) == (401, 401)

    browser = first.client()
    answer = browser.post("/?accession=A1", data={"token": token})
    assert (answer.status_code, answer.headers["location"]) == (303, "/?accession=A1")
    [session] = browser.cookies.values()
    assert browser.get("/api/archive").json()["user"] == "night.shift"
    for secret in (token, *session.split(".")[::2]):
        assert secret.encode() not in all_bytes(empty.path)
        assert status(first.client(token=secret)) == (200 if secret == token else 401)

    second = serve(empty)
    assert "token" not in second.link
    cookie = {"cookie": f"likecase-{second.server.port}={session}"}
    assert status(second.client(token=token)) == status(second.stranger, headers=cookie) == 200
    proof, end, signature = session.split(".")
    assert empty.catalog.users.with_session(f"{proof}.{int(end) + 1}.{signature}") is None
    with monkeypatch.context() as later:
        later.setattr(time, "time", lambda: int(end) + 1)
        assert empty.catalog.users.with_session(session) is None

    assert "a user already" in run("add", "Night.Shift").err
    renewed = run("add", "Night.Shift", "--role", "admin", "--replace").out.split()[-1]
    assert run("list").out.split() == ["name", "role", "night.shift", "admin"]
    assert (status(browser), status(first.client(token=token))) == (401, 401)
    browser.get("/", params={"token": renewed})
    assert status(browser) == 200
    assert run("remove", "night.shift").status == 0
    # With the last user gone, the token of the run stays void.
    for client in (browser, first.client(token=renewed), first.client(token=first.token)):
        assert status(client) == 401
    for mistake in (("remove", "nobody"), ("add", "a\nb"), ("add", "x", "--role", "chief")):
        assert run(*mistake).status == 2


def test_the_user_header_counts_only_when_told_and_only_from_the_proxy(archive, department, serve):
    header = {"x-remote-user": "EDITOR"}
    assert status(department.stranger, headers=header) == 401
    served = serve(archive, user_header="X-Remote-User", proxy_addresses=("127.0.0.1",))
    overview = served.stranger.get("/api/archive", headers=header).json()
    assert (overview["user"], overview["can_sign_out"]) == ("editor", False)
    assert status(served.stranger) == 401
    assert status(served.stranger, headers={"x-remote-user": "visitor"}) == 403
    assert status(served.stranger, headers=[("x-remote-user", "admin"), *header.items()]) == 400
    assert status(served.client(token=department.tokens["reader"])) == 200
    assert [e.detail for e in archive.catalog.log.entries(user="visitor")] == ["403 forbidden"]

    elsewhere = serve(archive, user_header="X-Remote-User", proxy_addresses=("127.0.0.2",))
    assert status(elsewhere.stranger, headers=header | {"x-forwarded-for": "127.0.0.2"}) == 401
    assert next(archive.catalog.log.entries(limit=1)).address == "127.0.0.1"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"user_header": "X-User"}, "needs --proxy-address"),
        ({"user_header": "X User", "proxy_addresses": ("::1",)}, "a header's name"),
        ({"proxy_addresses": ("0.0.0.0/0",)}, "every address"),
        ({"proxy_addresses": ("proxy",)}, "does not appear to be"),
    ],
)
def test_a_proxy_must_be_named_exactly(options, reason):
    with pytest.raises(LikecaseError, match=reason):
        Settings(**options)


def test_uploads_and_undo_belong_to_their_user(department):
    own, other = department.editor, department.admin
    upload = own.post("uploads", content=picture_bytes(noise())).json()["upload"]
    other.delete(f"uploads/{upload}")
    answers = [each.get(f"uploads/{upload}/0/pixels") for each in (own, other)]
    answers.append(other.post("search", json={"upload": upload}))
    assert [answer.status_code for answer in answers] == [200, 404, 404]

    own.post("labels", json={"images": [1], "values": {"grade": 2}})
    [edit] = other.get("edits").json()
    assert edit["user"] == "editor"
    undoings = [each.post(f"edits/{edit['id']}/undo") for each in (other, own)]
    assert [answer.status_code for answer in undoings] == [403, 200]


def test_a_collection_is_private_until_it_is_shared(archive, department):
    own, other = department.editor, department.colleague
    made = own.post("collections", json={"name": "Unready"}).json()
    path = f"collections/{made['id']}"
    own.put(f"{path}/images/1", json={"note": "a hunch"})
    assert (made["shared"], made["owner"]) == (False, "editor")

    def seen_by(client):
        asked = "collections", "edits", "edits?image=1", "images/1/case", path, f"{path}/export"
        return [bool(re.search("Unready|a hunch|save case", client.get(a).text)) for a in asked]

    assert seen_by(own)[:5] == [True] * 5
    assert not any(seen_by(other) + seen_by(department.admin))
    assert b"a hunch" not in department.admin.get("export").content
    changes = other.patch(path, json={"shared": True}), other.delete(f"{path}/images/1")
    assert [answer.status_code for answer in (*changes, other.delete(path))] == [404] * 3

    own.delete(path)
    own.post(f"edits/{own.get('edits').json()[0]['id']}/undo")
    assert (own.get("collections").json()[0]["size"], any(seen_by(other))) == (1, False)

    namesake = other.post("collections", json={"name": "Unready"}).json()["id"]
    assert own.patch(path, json={"shared": True}).json()["shared"]
    assert seen_by(department.reader)[:5] == [True] * 5
    for client, number, shared, cause in [
        (other, namesake, True, "another collection is called"),
        (other, made["id"], False, "only the person who made"),
    ]:
        assert cause in client.patch(f"collections/{number}", json={"shared": shared}).text
    other.put(f"{path}/images/2", json={})
    assert "holds work by colleague" in own.patch(path, json={"shared": False}).text


def test_nobody_replaces_another_persons_work_unasked(archive, department):
    first, second = department.editor, department.colleague
    collection = first.post("collections", json={"name": "Cysts", "shared": True}).json()["id"]
    note = f"collections/{collection}/images/1"
    drawn = first.post("images/1/regions", json={"box": [5, 5, 30, 30]}).json()["id"]
    region = f"regions/{drawn}"

    def labels(value):
        return {"images": [1, 2], "values": {"grade": value}}

    # What replaces nothing needs no asking.
    assert second.put(f"{region}/label", json={"label": "cyst"}).is_success
    assert first.put(note, json={}).is_success
    assert second.put(note, json={"note": "thin wall"}).is_success
    assert second.post("labels", json=labels(1)).is_success
    assert first.post("labels", json=labels(1)).is_success
    assert second.post("labels", json=labels(2)).is_success
    assert first.put("images/1/clearance", json={"blank": [[0, 0, 9, 9]]}).is_success

    for client, method, path, body, told in [
        (first, "POST", "labels", labels(3), "colleague set grade to “2” .* and 1 more"),
        (first, "PUT", note, {"note": "thick wall"}, "colleague saved image 1 .*“thin wall”"),
        (first, "PUT", f"{region}/label", {"label": "mass"}, "colleague labelled .*“cyst”"),
        (second, "PUT", f"{region}/shape", {"box": [6, 6, 20, 20]}, "editor drew a region"),
        (second, "DELETE", f"regions/{drawn + 1}", None, "editor labelled .*“mass”"),
        (second, "PUT", "images/1/clearance", {"passed": True}, "editor blanked a part"),
        (second, "PATCH", f"collections/{collection}", {"name": "Mine"}, "editor named .*Cysts"),
        (second, "DELETE", f"collections/{collection}", None, "editor saved .*“thick wall”"),
    ]:
        before = archive.history(limit=1)
        refused = client.request(method, path, json=body)
        assert (refused.status_code, archive.history(limit=1)) == (409, before), path
        assert re.search(told, refused.json()["detail"])
        edit = refused.json()["edit"]
        answers = [client.request(method, path, json=body, params={"replace": edit - 1})]
        answers.append(client.request(method, path, json=body, params={"replace": edit}))
        assert [answer.status_code < 300 for answer in answers] == [False, True], path
    assert archive.get(2).fields["grade"] == 3
