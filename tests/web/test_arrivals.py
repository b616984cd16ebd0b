"""A server that keeps in step by itself, and opens the cases that a PACS viewer links to."""

import time

from playwright.sync_api import expect

from likecase.web import opening, rounds
from likecase.web.arrivals import ArrivalSettings
from tests.ingest.conftest import orthanc, pacs  # noqa: F401
from tests.ingest.test_pacs import instance
from tests.io.files import save
from tests.web.browser import press

ON_DEMAND = ArrivalSettings(every=0, dates=("2999", None))


def until(condition):
    while not condition():
        time.sleep(0.05)


def test_folders_keep_in_step_while_a_pacs_hangs(pacs, empty, serve, tmp_path, monkeypatch, caplog):  # noqa: F811
    monkeypatch.setattr(rounds, "IDLE_SHARE", 1)
    monkeypatch.setattr(opening, "WAIT_SECONDS", 0.1)
    (scans := tmp_path / "scans").mkdir()
    pacs.store(instance(1), instance(2))
    caplog.set_level("INFO", "likecase")
    with pacs.hanging():
        api = serve(empty, sources=(str(scans), pacs.url), arrivals=ArrivalSettings(every=0.2)).api
        save(scans / "P3/1.dcm", instance(3)), save(scans / "P3/cut.dcm", b"")
        until(lambda: len(empty) == 1)
        assert api.get("open?study_uid=2.1").json()["fetching"]
        assert api.get("indexing").json()["last_round"] is None
    until(lambda: len(empty) == 3)
    pacs.delete("2.2")
    until(lambda: len(empty) == 2 and api.get("indexing").json()["last_round"])
    [entry] = empty.catalog.log.entries(action="erase")
    assert (entry.user, entry.what) == ("(sync)", "deleted in the PACS")
    pacs.kill()
    until(lambda: api.get("indexing").json()["failed_rounds"])
    assert (len(empty), "1 failed" in caplog.text) == (2, True)
    assert not any(secret in caplog.text for secret in ("P3", "2.1", "2.2", "cut.dcm"))


def test_a_link_cannot_widen_what_is_fetched_and_only_an_admin_readmits(department):
    for named in ("accession=*", "accession=A%3F", "study_uid=../series", ""):
        assert department.reader.get(f"open?{named}").status_code == 400
    clients = department.editor, department.admin
    assert [c.post("readmit", json={"patient": "1"}).status_code for c in clients] == [403, 404]


def test_a_link_opens_a_case_and_fetches_it_first_and_an_admin_erases_and_readmits(
    pacs,  # noqa: F811
    empty,
    visit,
):
    reused = (instance(study, AccessionNumber="TWICE") for study in (2, 3))
    pacs.store(*(instance(1, i, AccessionNumber="A1") for i in range(3)), *reused, instance(4))
    page = visit(empty, "#open?accession=A1", sources=(pacs.url,), arrivals=ON_DEMAND)
    address, case = page.url.partition("/#")[0], page.get_by_role("complementary", name="The case")
    expect(page.get_by_role("application", name="Case viewer")).to_contain_text("Slice 2 of 3")
    expect(case).to_contain_text("P1")
    assert len(empty) == 3
    page.goto(f"{address}/?AccessionNumber=TWICE")
    page.get_by_role("link", name="P3").click()
    expect(case).to_contain_text("P3")
    page.goto(f"{address}/#open?accession=NONE")
    expect(page.get_by_text("There is no such case")).to_be_visible()

    def answer(button, patient):
        page.goto(f"{address}/#archive")
        press(page, f"{button} a patient")
        page.get_by_role("dialog").get_by_label("Patient id").fill(patient)
        press(page, button)
        expect(page.get_by_role("dialog")).to_be_hidden()
        page.goto(f"{address}/#open?study=2.1")

    page.goto(f"{address}/#archive")
    press(page, "Erase a patient")
    page.keyboard.type("p1\n")
    page.get_by_role("dialog", name="No image has that").get_by_role(
        "button", name="Cancel"
    ).click()
    expect(page.get_by_text("Nothing was erased.")).to_be_visible()
    page.keyboard.press("Escape")
    answer("Erase", "P1")
    expect(page.get_by_text("an erased patient's")).to_be_visible()
    answer("Readmit", "P1")
    expect(case).to_contain_text("P1")
    assert len(empty) == 5
