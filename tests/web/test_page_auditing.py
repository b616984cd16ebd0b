from itertools import pairwise
from threading import Event

import pytest
from fastapi import HTTPException
from playwright.sync_api import expect

from likecase.web import jobs
from tests.audit.conftest import clusters
from tests.web.browser import press


@pytest.fixture
def faulty(empty):
    vectors, fields = clusters(patients=24, each=2)
    fields["label"][0] = "tumour"
    empty.add_vectors(vectors, fields | {"split": ["train"] * 47 + ["test"]})
    return empty


def test_each_finding_is_judged_and_that_is_remembered(faulty, visit):
    page = visit(faulty, "#audit")
    press(page, "Run the audit")
    findings = page.locator(".findings")
    expect(findings.locator("> :first-child")).to_contain_text("Not checked")
    expect(findings).to_contain_text("Patient p23: 1 in test, 1 in train")
    press(page, "Dismiss")
    expect(page.get_by_role("link", name="Leakage across split")).to_contain_text("0 of 1")
    page.get_by_role("link", name="Doubtful labels").click()
    doubted = page.locator(".finding", has_text="is tumour, but cyst is likelier")
    expect(doubted.locator(".card")).to_have_count(4)
    press(page, "Change to cyst")
    expect(doubted.get_by_role("button", name="Confirm")).to_have_attribute("aria-pressed", "true")
    expect(doubted.locator(".tag").first).to_have_text("cyst")
    assert (faulty.get(1).fields["label"], len(faulty)) == ("cyst", 48)
    page.reload()
    press(page, "Run the audit")
    expect(findings).to_contain_text("nothing found in 48 images; leakage cannot be ruled out")
    expect(page.get_by_role("button", name="Dismiss")).to_have_attribute("aria-pressed", "true")


def test_a_lasso_selects_for_labelling_saving_and_searching(faulty, visit):
    page = visit(faulty, "#map")
    expect(page.locator(".map .hint")).to_contain_text("48 images")
    box, points = page.locator(".plot").bounding_box(), faulty.map().points
    scale = 0.9 * min(box["width"], box["height"])

    def move(x, y):
        middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        page.mouse.move(middle[0] + scale * (x - 0.5), middle[1] + scale * (y - 0.5))

    move(*points[5].tolist())
    expect(page.locator(".plot .preview")).to_contain_text("none")
    ordered = sorted(points[:, 0].tolist())
    edge = max((b - a, (a + b) / 2) for a, b in pairwise(ordered[9:-9]))[1]
    move(1.04, -0.04)
    page.mouse.down()
    for corner in ((edge, -0.04), (edge, 1.04), (1.04, 1.04)):
        move(*corner)
    page.mouse.up()
    inside = [n + 1 for n in range(48) if points[n, 0] > edge]
    expect(page.get_by_text(f"{len(inside)} images selected")).to_be_visible()
    press(page, "Label")
    page.get_by_role("combobox", name="Field").fill("batch")
    page.get_by_role("textbox", name="Value").fill("<right>")
    page.keyboard.press("Enter")
    expect(page.locator(".map .legend")).to_contain_text(f"<right>{len(inside)}")
    assert faulty.ids(where={"batch": "<right>"}) == inside
    page.locator(".undo").click()
    expect(page.get_by_label("Colour by")).to_have_value("label")
    press(page, "Save")
    page.get_by_role("combobox", name="Collection").fill("Right")
    page.keyboard.press("Enter")
    expect(page.get_by_text("to “Right”")).to_be_visible()
    assert [hit.id for hit in faulty.collections.cases(1)] == inside
    press(page, "Find more like these")
    expect(page.locator(".hits .card").first).to_be_visible()


def test_a_reader_sees_the_audit_but_gives_no_verdict(department):
    verdict = {"kind": "outlier", "images": [1], "verdict": "dismissed"}
    assert department.reader.put("/audit/verdict", json=verdict).status_code == 403
    assert department.editor.put("/audit/verdict", json=verdict).status_code == 204
    whole = department.reader.post("/map/series", json={"images": [2]}).json()
    assert whole == sorted(department.reader.get("/images/2/series").json())
    assert department.reader.get("/audit", params={"label": "grade"}).status_code == 400


def test_a_long_job_says_how_far_it_is_and_only_so_many_may_wait(monkeypatch):
    monkeypatch.setattr(jobs, "WAIT_SECONDS", 0.01)
    queue, started, release = jobs.Jobs(), Event(), Event()

    def work(note):
        note("Counting", 1, 2)
        started.set()
        return release.wait()

    queue.poll(0, work)
    started.wait()
    assert [queue.poll(key, work).stage for key in range(jobs.MOST)] == ["Counting", "", "", ""]
    with pytest.raises(HTTPException, match="429"):
        queue.poll("another", work)
    release.set()
    monkeypatch.setattr(jobs, "WAIT_SECONDS", 60)
    assert queue.poll(0, work) is True
