"""Words, whole cases and teaching sets, through REST and in the browser."""

import io
import re
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from likecase import Query
from likecase.store.fields import PATIENT_FIELDS
from tests.publishing.test_publish import PIXELS, saved_series, with_banner
from tests.web.browser import USUAL, drag, expect_hits, grey_levels, press

REPORT = "INDICATION: Cough.\nFINDINGS: A <b>cyst</b> is seen.\nIMPRESSION: Simple cyst."


@pytest.fixture
def lesion(archive):
    """An outline whose study has a report, and whose patient has a second study."""
    region = archive.regions()[0]
    archive.label(None, {"report": "Normal."})
    archive.label([region.image, 30, 40, 50], {"report": REPORT})
    patient = {n: v for n, v in archive.get(region.image).fields.items() if n in PATIENT_FIELDS}
    archive.label([hit.id for hit in archive.series(30)], patient | {"date": "1999-01-01"})
    archive.collections.save(archive.collections.create("Cysts").id, region.image, "See the wall.")
    return region


def test_rest_searches_by_words_and_opens_a_case(archive, lesion, api):
    hits = api.post("search", json={"text": "cysts"}).json()["hits"]
    assert [hit["details"]["snippet"] for hit in hits] == ["Simple [cyst]."] * 4
    beside = api.post("search", json={"image": 60, "text": "cyst"}).json()
    assert (beside["method"], len(beside["hits"])) == ("image", 4)
    assert api.post("search", json={"text": "(cyst"}).status_code == 400
    [finding] = api.post("findings", json={"images": [hit["id"] for hit in hits]}).json()
    assert (finding["name"], finding["cases"]) == ("cyst", 4)
    for form in ("csv", "html"):
        sent = api.post(f"search/export?format={form}", json={"text": "simple cyst"})
        assert (sent.status_code, "simple" in sent.text.lower()) == (200, False)
    case = api.get(f"images/{lesion.image}/case").json()
    assert [each["images"] for each in case["series"]] == [
        [hit.id for hit in archive.series(lesion.image)]
    ]
    assert (case["report"], case["notes"][0]["note"]) == (REPORT, "See the wall.")
    assert [each["lesion"] for each in case["lesions"]] == [lesion.lesion]
    assert [each["fields"]["date"] < "2000" for each in case["timeline"]] == [True, False]


def test_the_page_leads_from_words_to_a_case_and_on_to_its_lesion(archive, lesion, visit):
    page = visit(archive)
    page.get_by_label("Search reports").fill("cyst")
    page.keyboard.press("Enter")
    hits = archive.search(Query(text="cyst"))
    expect_hits(page, hits)
    expect(page.locator(".hits mark")).to_have_text(["cyst"] * 4)
    page.locator(".commoner").get_by_role("button", name="cyst").click()
    expect(page.locator(".commoner li")).to_have_count(4)
    [own] = [hit.id for hit in hits if hit.series == archive.get(lesion.image).series]
    page.locator(".hits").get_by_label(f"Open the case of image {own}", exact=True).click()
    expect(page.get_by_role("region", name="Report")).to_contain_text("A <b>cyst</b> is seen.")
    expect(page.get_by_role("region", name="Notes")).to_contain_text("See the wall.")
    expect(page.locator(".timeline li")).to_have_count(2)
    expect(page.locator(".case .viewer .mark.imported")).to_have_count(1)
    press(page, "Find alike to lesion 1")
    region = archive.case(own).lesions[0]
    expect_hits(page, archive.search(region, **USUAL))
    page.get_by_label("Search reports").fill("normal")
    page.keyboard.press("Enter")
    expect_hits(page, archive.search(Query(region, text="normal"), **USUAL))


def test_a_set_is_blanked_and_published_in_the_page_and_opens_from_disk(empty, visit, tmp_path):
    image = saved_series(empty, tmp_path / "scans", list(map(with_banner, PIXELS)))
    empty.label(image, {"label": "granuloma", "report": REPORT})
    empty.add_region(image, box=(30, 40, 50, 60))
    page = visit(empty, "#collections")
    press(page, "Publish")
    leaving = page.get_by_label("What will leave")
    expect(leaving).to_contain_text("Held back: it seems to have text burned in")
    press(page, f"Look at image {image}")
    drag(page.get_by_label("Series viewer"), (0.5, 0.5), (60, 10), (120, 18))
    press(page, "Apply")
    expect(leaving).to_contain_text("3 images, blanked")
    expect(leaving).not_to_contain_text("Cough")
    page.get_by_label("history", exact=True).click()
    expect(leaving).to_contain_text("Cough")
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_role("button", name="Publish").click()
    with zipfile.ZipFile(io.BytesIO(download.value.path().read_bytes())) as files:
        files.extractall(tmp_path)
        assert {each.date_time[0] for each in files.infolist()} == {1980}

    student, faults = page.context.new_page(), []
    student.on("pageerror", lambda error: faults.append(error))
    student.on("request", lambda sent: sent.url.startswith("file:") or faults.append(sent.url))
    student.goto((tmp_path / "teaching-set/index.html").as_uri())

    expect(student.locator("#place")).to_have_text("Slice 2 of 3")
    expect(student.locator("aside")).to_contain_text("Cough.")
    expect(student.locator("body")).not_to_contain_text(re.compile("granuloma|cyst"))
    expect(student.locator("path")).to_have_count(0)
    student.get_by_label("Preset").select_option("Lung")
    student.keyboard.press("ArrowDown")
    expect(student.locator("#place")).to_have_text("Slice 3 of 3")
    lung = np.clip((PIXELS[2] - 1024.0 + 600) * 255 / 1500 + 127.5, 0, 255)
    levels = grey_levels(student).reshape(128, 128)
    assert np.abs(levels - lung)[20:].max() <= 1
    assert np.ptp(levels[2:16, 2:110]) == 0
    press(student, "Show the answer")
    expect(student.locator("#answer")).to_contain_text("granuloma")
    expect(student.locator("path")).to_have_count(1)
    assert faults == []
