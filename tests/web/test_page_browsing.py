import zipfile

from playwright.sync_api import expect

from tests.io import files
from tests.web.browser import USUAL, downloaded, expect_hits, go, press, viewer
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
    expect_hits(page, archive.search(image, **USUAL))
    page.go_back()
    expect(page.locator(".grid .card")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("colour=red\n")
    expect(page.get_by_text("There is no field 'colour'")).to_be_visible()
    page.go_back()
    expect(page.locator(".grid .card")).to_have_count(24)


def test_names_labels_and_notes_stay_text(empty, visit, tmp_path):
    empty.add(files.save(tmp_path / f"{MARKUP}.dcm", files.ct_slice(PatientID=MARKUP)))
    empty.label(1, {"label": MARKUP, "<b>": MARKUP})
    empty.add_region(1, box=(1, 1, 9, 9), label=MARKUP)
    empty.collections.save(empty.collections.create(MARKUP).id, 1, MARKUP)
    page = visit(empty)
    page.locator(".facets").get_by_text(MARKUP).first.click()
    expect(page.get_by_role("status").filter(has_text="image")).to_contain_text("· 1 image")
    page.locator(".grid .picture").click()
    expect(viewer(page)).to_contain_text(MARKUP)
    expect(page.locator(".hits .tag")).to_have_text(MARKUP)
    page.get_by_role("link", name="Collections").click()
    expect(page.get_by_label("Note on image 1")).to_have_value(MARKUP)
    expect(page.locator("main img")).to_have_count(0)


def test_cases_are_saved_with_notes_and_exported_without_ids(archive, visit):
    page = visit(archive, "#collections")
    expect(page.get_by_text("No collections yet")).to_be_visible()
    go(page, "search?image=2")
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
    page.get_by_label("Note on image 2").fill("Look at\nthe centre")
    page.keyboard.press("Tab")
    expect(page.locator(".noted .state")).to_have_text("Saved")
    press(page, "Export")
    going, staying = (page.get_by_role("group", name=name) for name in ("In the file", "Left out"))
    expect(staying.get_by_label("patient", exact=True)).not_to_be_checked()
    expect(going.get_by_label("finding")).to_be_checked()
    staying.get_by_label("collection_note").click()
    going.get_by_label("modality").click()
    expect(going.get_by_label("collection_note")).to_be_checked()
    sheet = downloaded(page).read_text()
    assert ("finding" in sheet, "modality" in sheet, "Teaching" in sheet) == (True, False, False)
    assert ("Look at\nthe centre" in sheet, archive.get(2).fields["patient"] in sheet) == (
        True,
        False,
    )
    assert "0.000" not in sheet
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
    expect_hits(page, archive.search(2, **USUAL))
    for name in ("Save", "Undo", "Set a label"):
        expect(page.get_by_role("button", name=name)).to_have_count(0)


def test_a_pacs_is_indexed_meanwhile_and_can_be_asked_for_more(empty, visit):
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
