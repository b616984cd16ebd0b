import zipfile

import numpy as np
from playwright.sync_api import expect

from tests.io import files
from tests.web.browser import downloaded, expect_hits, press, viewer
from tests.web.pacs import pacs_of

MARKUP = '<img src=x onerror="alert(1)">, "a"..b'


def test_browsing_by_patient_series_and_field_leads_to_a_search_in_one_click(archive, visit):
    page = visit(archive)
    expect(page.get_by_text("24 patients · 24 series · 72 images")).to_be_visible()
    page.get_by_label("modality=MR", exact=True).check()
    expect(page.locator(".grid .card")).to_have_count(
        len(archive.ids(where={"modality": "MR"})) // 3
    )
    press(page, "Remove modality=MR")
    press(page, "Patients")
    page.get_by_role("link", name="1 series").first.click()
    expect(page.locator(".grid .card")).to_have_count(1)
    image = int(page.locator(".grid .card").get_attribute("data-id"))
    page.locator(".grid .picture").click()
    expect_hits(page, archive.search(image, k=24, other_patients=True))
    page.go_back()
    expect(page.locator(".grid .card")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("colour=red\n")
    expect(page.get_by_role("alert")).to_contain_text("there is no field 'colour'")
    press(page, "Clear the filters")
    expect(page.locator(".grid .card")).to_have_count(24)


def test_a_long_grid_keeps_few_cards_and_its_place(empty, visit):
    paths = [f"{number}.png" for number in range(1000)]
    empty.add_vectors(np.random.default_rng(0).normal(size=(1000, 4)), {"path": paths})
    page = visit(empty)
    grid, last = page.locator(".grid"), page.locator(".grid [data-id='1000']")
    page.locator(".picture").first.focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".picture").nth(1)).to_be_focused()
    while not last.count():
        grid.evaluate(
            "grid => { grid.scrollTop += 1e5; return new Promise(requestAnimationFrame); }"
        )
    assert page.locator(".card").count() < 60
    last.locator(".picture").click()
    expect_hits(page, empty.search(1000, k=24))
    page.go_back()
    expect(last).to_be_in_viewport()


def test_names_labels_and_notes_stay_text(empty, visit, tmp_path):
    empty.add(files.save(tmp_path / f"{MARKUP}.dcm", files.ct_slice(PatientID=MARKUP)))
    empty.label(1, {"label": MARKUP, "<b>": MARKUP})
    empty.add_region(1, box=(1, 1, 9, 9), label=MARKUP)
    empty.collections.save(empty.collections.create(MARKUP).id, 1, MARKUP)
    page = visit(empty)
    page.locator(".facets").get_by_text(MARKUP).first.click()
    expect(page.get_by_role("status").filter(has_text="image")).to_have_text("1 image")
    page.locator(".grid .picture").click()
    expect(viewer(page)).to_contain_text(MARKUP)
    expect(page.locator(".hits .tag")).to_have_text(MARKUP)
    page.get_by_role("link", name="Collections").click()
    expect(page.get_by_label("Note on image 1")).to_have_value(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def test_cases_are_saved_with_notes_and_exported_without_ids(archive, visit):
    page = visit(archive, "#collections")
    expect(page.get_by_text("No collections yet")).to_be_visible()
    page.evaluate("location.hash = 'search?image=2'")
    press(page, "Save to a collection")
    page.get_by_role("dialog").get_by_label("Collection").fill("Teaching")
    page.get_by_role("dialog").get_by_label("Note").fill("Look at the rim")
    press(page, "Save")
    expect(page.get_by_text("Saved to “Teaching”.")).to_be_visible()
    press(page, "Export")
    page.get_by_label("Format").select_option("csv")
    page.get_by_label("Include paths").check()
    assert ".dcm" in downloaded(page).read_text()
    page.get_by_role("link", name="Collections").click()
    page.get_by_label("Note on image 2").fill("Look at the centre")
    page.keyboard.press("Tab")
    expect(page.get_by_text("The note is saved.")).to_be_visible()
    press(page, "Export")
    going, staying = (page.get_by_role("group", name=name) for name in ("In the file", "Left out"))
    expect(staying.get_by_label("patient", exact=True)).not_to_be_checked()
    expect(going.get_by_label("finding")).to_be_checked()
    staying.get_by_label("collection_note").click()
    going.get_by_label("modality").click()
    expect(going.get_by_label("collection_note")).to_be_checked()
    sheet = downloaded(page).read_text()
    assert ("finding" in sheet, "modality" in sheet, "Teaching" in sheet) == (True, False, False)
    assert ("Look at the centre" in sheet, archive.get(2).fields["patient"] in sheet) == (
        True,
        False,
    )
    press(page, "Take out image 2")
    press(page, "Take out")
    expect(page.get_by_text("No cases yet")).to_be_visible()
    page.get_by_role("link", name="Archive").click()
    press(page, "Export the archive")
    assert "likecase-export/cases.csv" in zipfile.ZipFile(downloaded(page)).namelist()


def test_a_read_only_page_shows_notes_and_offers_no_change(archive, visit):
    archive.collections.save(archive.collections.create("Teaching").id, 2, "Look at the rim")
    page = visit(archive, "#collections", read_only=True)
    expect(page.get_by_text("Look at the rim")).to_be_visible()
    page.locator(".noted .picture").click()
    expect_hits(page, archive.search(2, k=24, other_patients=True))
    for name in ("Save", "Undo", "Set a label"):
        expect(page.get_by_role("button", name=name)).to_have_count(0)


def test_a_pacs_is_indexed_meanwhile_and_the_thumbnail_stands_in_when_it_is_down(empty, visit):
    with pacs_of(files.ct_slice(RescaleSlope=1, RescaleIntercept=-1024)) as (url, asked):
        page = visit(empty, sources=(url,))
        page.locator(".grid .picture").click()
        expect(viewer(page)).to_contain_text("W 400 L 40")
        page.get_by_role("link", name="Archive").click()
        press(page, "Look for new images")
        page.get_by_label("Since").fill("2019-05-06")
        press(page, "Add what is new")
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page.get_by_text("Added 0 images")).to_be_visible()
        assert any("StudyDate=20190506-" in path for path, _ in asked)
    page.get_by_role("link", name="Search", exact=True).click()
    page.reload()
    expect(viewer(page)).to_contain_text("Showing the thumbnail, not the original")
    expect(viewer(page).locator("image")).to_be_visible()
    expect_hits(page, empty.search(1))
