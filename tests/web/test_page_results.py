"""A result says what it covered and when it is out of date, and no list is cut in silence."""

import csv

import numpy as np
from playwright.sync_api import expect

from likecase import Query
from tests.audit.conftest import clusters
from tests.io import files
from tests.web.browser import (
    USUAL,
    drop,
    expect_hits,
    expect_saved,
    go,
    in_both_browsers,
    press,
    type_filter,
    viewer,
)

SERIES = 150


def add_series(archive, numbers, **fields):
    vectors = np.random.default_rng(numbers[0]).normal(size=(len(numbers), 4))
    archive.add_vectors(vectors, {"path": [f"{number}.png" for number in numbers], **fields})


def scroll_to(page, image):
    """Scroll Browse down until it has an image's card, and return that."""
    script = "grid => { grid.scrollTop += 1e5; return new Promise(requestAnimationFrame); }"
    while not (card := page.locator(f".grid [data-id='{image}']")).count():
        page.locator(".grid").evaluate(script)
    return card


@in_both_browsers
def test_browse_keeps_its_place_when_fields_come_late_and_when_it_is_resized(empty, network, visit):
    add_series(empty, range(SERIES), site=["north", "south"] * (SERIES // 2))
    with network.holding("GET /api/facets"):
        page = visit(empty)
        card = scroll_to(page, SERIES)
        card.locator(".picture").focus()
        before = card.bounding_box()
    expect(page.get_by_label("site=north")).to_be_visible()
    assert card.bounding_box() == before
    for width in (768, 1920, 1024):
        page.set_viewport_size({"width": width, "height": 768})
        page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
        expect(card).to_be_in_viewport()
        expect(card.locator(".picture")).to_be_focused()


@in_both_browsers
def test_browse_and_hits_keep_up_with_an_archive_that_grows(empty, visit):
    add_series(empty, range(SERIES), patient=["a", "b", "c"] + [None] * (SERIES - 3))
    page = visit(empty, "#browse?per=patient")
    expect(page.locator(".lead")).to_contain_text("3 patients, and 147 series without a patient id")
    scroll_to(page, SERIES).locator(".picture").click()
    expect(page.locator(".coverage")).to_have_text("By whole image, among 150 images.")
    assert page.locator(".grid .card").count() < 60
    before = empty.search(SERIES, k=24)
    add_series(empty, range(SERIES, 2 * SERIES), site=["north", "south"] * (SERIES // 2))
    expect(page.get_by_text("The archive has changed since this search")).to_be_visible()
    expect_hits(page, before)
    press(page, "Search again")
    expect_hits(page, empty.search(SERIES, k=24))
    expect(page.get_by_text("The archive has changed")).to_be_hidden()
    page.go_back()
    expect(page.locator(f".grid [data-id='{SERIES}']")).to_be_in_viewport()
    scroll_to(page, 2 * SERIES)
    go(page, "audit")
    expect(page.get_by_label("Split").locator("option")).to_have_text(["None", "site"])


@in_both_browsers
def test_an_audit_shows_every_side_of_a_group_and_knows_when_it_is_old(empty, visit, tmp_path):
    picture = files.picture_bytes(files.noise().astype(np.uint8))
    for name in [*(f"train/cat/{n:04}" for n in range(10)), "test/dog/0002"]:
        files.save(tmp_path / f"set/{name}.png", picture)
    empty.add(tmp_path / "set", pattern="{split}/{diagnosis}/*")
    page = visit(empty, "#audit")
    press(page, "Run the audit")
    group = page.locator(".finding").first
    expect(group.locator(".path").filter(has_text="0002")).to_have_text(
        ["dog/0002.png", "cat/0002.png"]
    )
    press(page, "Show 3 more images")
    expect(group.locator(".card")).to_have_count(11)
    expect(page.get_by_role("link", name="Conflicting labels")).to_be_visible()

    old = page.get_by_text("This audit is out of date")
    group.get_by_role("button", name="Dismiss").click()
    expect_saved(page)
    expect(old).to_be_hidden()
    page.locator(".undo").click()
    expect(group.get_by_role("button", name="Dismiss")).to_have_attribute("aria-pressed", "false")
    empty.label(1, {"split": "validation"})
    expect(old).to_be_visible()
    press(page, "Run again")
    expect(page.locator(".conclusion")).to_contain_text("1 in validation")
    expect(old).to_be_hidden()


def test_an_audit_stays_when_a_field_arrives_that_it_could_have_used(empty, visit):
    vectors, fields = clusters(patients=24, each=2)
    empty.add_vectors(vectors, {name: fields[name] for name in ("path", "patient")})
    page = visit(empty, "#audit")
    press(page, "Run the audit")
    expect(page.locator(".conclusion")).to_be_visible()
    for field in ("label", "split"):
        empty.label(range(1, 25), {field: "train"})
        empty.label(range(25, 49), {field: "test"})
    expect(page.get_by_label("Split").locator("option")).to_contain_text(["split"])
    expect(page.get_by_text("This audit is out of date")).to_be_visible()
    expect(page.locator(".conclusion")).to_be_visible()


def test_an_audit_of_nothing_is_no_all_clear(empty, visit):
    page = visit(empty, "#audit")
    press(page, "Run the audit")
    expect(page.get_by_role("note")).to_contain_text("Nothing was compared")


def test_a_long_list_of_files_that_were_left_out_can_be_had_whole(empty, visit, tmp_path):
    for number in range(120):
        files.save(tmp_path / f"scans/={number}.xyz", b"no image")
    files.save(tmp_path / "scans/cases.csv", b"path,label\na.png,cyst\n")
    files.save(tmp_path / "scans/a.dcm", files.ct_slice())
    page = visit(empty, "#archive", sources=(str(tmp_path / "scans"),))
    page.get_by_text("Files that were left out (121)").click()
    expect(page.get_by_text("These are the first 100.")).to_be_visible()
    with page.expect_download() as download:
        press(page, "Download the whole list")
    with download.value.path().open(encoding="utf-8-sig") as table:
        reasons = {row["path"]: row["reason"] for row in csv.DictReader(table)}
    assert len(reasons) == 121
    assert "table" in reasons[str(tmp_path / "scans/cases.csv")]


def test_shape_says_what_it_covers_and_the_page_segments_the_archive(archive, visit):
    archive.remove(range(13, 73))
    image = min(set(archive.ids()) - {region.image for region in archive.regions()})
    page = visit(archive, f"#search?image={image}&method=shape")
    expect(page.get_by_role("alert")).to_contain_text("has been segmented")
    archive.segment([4, 7, 10])
    press(page, "Try again")
    expect(page.locator(".coverage")).to_contain_text("By shape, among 3 of 12 images")
    press(page, "Find regions in every image")
    expect(page.locator(".coverage")).to_contain_text("By shape, among 12 images")
    expect_hits(page, archive.search(image, method="shape", **USUAL))


def test_a_refused_search_offers_the_way_around_its_own_cause(archive, visit):
    page = visit(archive, "#search?image=2&where=learner=deleted")
    offers = page.locator(".hits [role=alert] button")
    expect(offers).to_have_text(["Try again"])
    for cause, remedy in [
        ("like=999", "Take back the marks"),
        ("unlike=3,999", "Take back the marks"),
        ("learned=body", "Search without the metric"),
    ]:
        go(page, f"search?image=2&{cause}")
        expect(offers).to_have_text([remedy, "Try again"])
        press(page, remedy)
        expect_hits(page, archive.search(2, **USUAL))

    drop(page, "unnamed.png", files.picture_bytes(files.noise().astype(np.uint8)))
    expect(viewer(page)).to_contain_text("unnamed.png")
    page.get_by_label("Patients").select_option("same")
    press(page, "Search all patients")
    expect(page.locator(".hits .card")).to_have_count(24)


def test_only_fields_with_classes_are_offered_for_learning_and_a_metric_can_go(empty, visit):
    vectors, fields = clusters(patients=24, each=2)
    empty.add_vectors(vectors, fields | {"columns": [512, 256] * 24})
    page = visit(empty, "#archive")
    expect(page.get_by_label("Field", exact=True).locator("option")).to_have_text(["label"])
    press(page, "Learn")
    press(page, "Delete the metric for label")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".metric")).to_have_count(0)
    assert empty.info().learned == []


@in_both_browsers
def test_a_mistyped_filter_is_mended_or_dropped_and_the_rest_of_the_search_stays(archive, visit):
    archive.label(None, {"grade": 1})
    archive.label(range(1, 37), {"grade": 2, "scan site": "North"})
    page = visit(archive, "#search?image=2&like=8&where=grade=2&where=modalty=CT")
    asked, where = Query(2, like=[8]), {"grade": 2}
    expect(page.get_by_role("button", name="Use modality=CT")).to_be_visible()
    press(page, "Remove this filter")
    expect_hits(page, archive.search(asked, where=where, **USUAL))
    expect(page.locator(".coverage")).to_contain_text(
        "among 36 of 72 images, leaving out the query's"
    )

    type_filter(page, "scan site=nort and grade=1-2")
    expect(page.get_by_text("No image has scan site=nort")).to_be_visible()
    expect(page.get_by_role("combobox", name="Filter")).to_have_value(
        "scan site=nort and grade=1-2"
    )
    press(page, "Use scan site=North and grade=1..2")
    expect(page.locator(".search .chip")).to_have_text(["scan site=North", "grade=1..2"])

    go(page, "browse?where=grade=1..2")
    page.get_by_text("grade", exact=False).and_(page.locator("summary")).click()
    page.get_by_label("grade=1", exact=True).click()
    expect(page.locator(".chip:visible")).to_have_text(["grade=1"])
    expect(page.locator(".grid .card")).to_have_count(12)
