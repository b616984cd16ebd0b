from playwright.sync_api import expect

from likecase import Query
from tests.io.files import zip_bytes
from tests.search.test_series_choice import study
from tests.web.browser import drop, expect_hits, press


def test_an_upload_names_its_series_and_one_can_be_picked(api):
    sent = api.post("/uploads", content=zip_bytes(study())).json()
    assert [(each["number"], each["frames"]) for each in sent["series"]] == [(1, 2), (2, 3), (3, 4)]
    refused = api.post("/search", json={"upload": sent["upload"]})
    assert (refused.status_code, "FLAIR" in refused.json()["detail"]) == (400, True)
    picked = api.post(f"/uploads/{sent['upload']}/series/flair").json()
    assert picked["frames"] == 4
    assert api.post("/search", json={"upload": picked["upload"]}).json()["method"] == "series"
    assert api.post(f"/uploads/{sent['upload']}/series/9").status_code == 400


def test_a_series_shows_its_structures_takes_feedback_and_is_picked_from_a_zip(archive, visit):
    image = archive.regions()[0].image
    page = visit(archive, f"#search?image={image}&series=1&k=4")
    hits = archive.search_series(image, k=4, other_patients=True)
    expect_hits(page, hits)
    expect(page.locator(".suggestion")).to_contain_text(
        str(archive.suggest_series(image, "class").value).split("/")[-1]
    )
    press(page, "Compare with hit 1")
    [pair] = hits[0].details["matched"]
    for side in ("query", "hit"):
        expect(page.locator(".structures summary")).to_contain_text(f"{pair[side]['volume']:g} ml")
    press(page, "Less like this")
    expect_hits(
        page, archive.search_series(Query(image, unlike=[hits[0]]), k=4, other_patients=True)
    )

    drop(page, "study.zip", zip_bytes(study()))
    dialog = page.get_by_role("dialog", name="study.zip holds 3 series")
    dialog.get_by_label("Series").select_option("3")
    dialog.get_by_role("button", name="Search").click()
    expect(page.locator(".viewer").first).to_contain_text("Slice 3 of 4")
