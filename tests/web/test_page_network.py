"""The page when the server, or a PACS behind it, is slow or gone."""

from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from threading import Event

from playwright.sync_api import expect

from likecase.workers import bulkhead
from tests.io import files
from tests.web.browser import USUAL, expect_hits, go, in_both_browsers, press
from tests.web.pacs import pacs_of


@in_both_browsers
def test_an_outage_is_shown_and_the_page_recovers_by_itself(archive, network, visit):
    page = visit(archive, "#search?image=2")
    expect_hits(page, archive.search(2, **USUAL))
    with network.breaking("/api/"):
        go(page, "search?image=8")
        expect(page.locator(".search .message")).to_contain_text("The server does not answer")
        expect(page.locator(".status")).to_contain_text("The server does not answer")
    expect_hits(page, archive.search(8, **USUAL))
    expect(page.get_by_text("The server does not answer")).to_have_count(0)


@in_both_browsers
def test_a_pacs_that_hangs_holds_up_nothing_but_its_own_originals(
    empty, visit, tmp_path, monkeypatch
):
    monkeypatch.setattr(bulkhead, "MOST_READS", 99)
    answers = Event()
    answers.set()
    studies = [
        files.ct_slice(
            n,
            StudyInstanceUID=f"1.{n}",
            SeriesInstanceUID=f"1.{n}.1",
            RescaleSlope=1,
            RescaleIntercept=-1024,
        )
        for n in range(6)
    ]
    with pacs_of(*studies, answers=answers) as (url, _):
        empty.add(url)
        empty.add(
            files.save(
                tmp_path / "own.dcm", files.ct_slice(9, RescaleSlope=1, RescaleIntercept=-1024)
            )
        )
        answers.clear()
        try:
            page = visit(empty, "#search?image=1")
            shown = page.get_by_label("Query viewer")
            for image in range(1, 7):  # As many as a browser has connections.
                go(page, f"search?image={image}")
                expect(page.locator(".hits .card").first).to_have_attribute("data-id", str(image))
                expect(shown).to_contain_text("Thumbnail; loading the original")
            go(page, "search?image=7")
            expect(shown).to_contain_text("W 400 L 40")
            page.go_back()
            expect(shown).to_contain_text("Thumbnail; loading the original")
        finally:
            answers.set()
        expect(shown).to_contain_text("W 400 L 40")

    go(page, "search?image=1")
    notice = shown.get_by_text("Showing the thumbnail, not the original")
    expect(notice).to_be_visible()
    picture, told = shown.locator(".pane").bounding_box(), notice.bounding_box()
    assert told["y"] >= picture["y"] + picture["height"]
    press(page, "Try again")
    expect(shown.locator("image")).to_be_visible()


def test_requests_for_a_pacs_that_hangs_cannot_take_all_threads(empty, serve, monkeypatch):
    monkeypatch.setattr(bulkhead, "MOST_READS", 1)
    monkeypatch.setattr(bulkhead, "STALLED_SECONDS", 0.2)
    (answers := Event()).set()
    with pacs_of(files.ct_slice(), answers=answers) as (url, _), ThreadPoolExecutor(50) as users:
        empty.add(url)
        api = serve(empty).api
        answers.clear()
        try:
            asked = as_completed([users.submit(api.get, "images/1/pixels") for _ in range(50)])
            refused = [each.result() for each in islice(asked, 49)]
            assert api.get("archive").json()["images"] == 1
        finally:
            answers.set()
        assert all("yet to answer" in each.json()["detail"] for each in refused)
        assert next(asked).result().status_code == 200
