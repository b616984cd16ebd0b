import re

import numpy as np
from playwright.sync_api import expect

from likecase import Query
from tests.io import files
from tests.search.dots import box_around, write_dotted
from tests.web.browser import USUAL, at, drag, expect_hits, go, press, viewer


def test_options_and_feedback_are_in_a_url_that_reloads_and_goes_back(archive, visit):
    page = visit(archive, "#search?image=2")
    plain = archive.search(2, **USUAL)
    expect_hits(page, plain)
    colours = page.locator(".hits .tag").evaluate_all(
        "tags => tags.map(tag => [tag.title, tag.style.getPropertyValue('--label')])"
    )
    assert len(dict(colours)) == len(set(dict(colours).values())) == 12
    press(page, "More like hit 5")
    liked = archive.search(Query(2, like=[plain[4].id]), **USUAL)
    expect_hits(page, liked)
    press(page, "Less like hit 3")
    refined = archive.search(Query(2, like=[plain[4].id], unlike=[liked[2].id]), **USUAL)
    expect_hits(page, refined)
    page.reload()
    expect_hits(page, refined)
    page.go_back()
    expect_hits(page, liked)
    press(page, f"Take back like of image {plain[4].id}")
    expect_hits(page, plain)

    page.get_by_label("Patients").select_option("all")
    page.get_by_label("One hit per").select_option("image")
    page.get_by_label("Method").select_option("mean")
    expect_hits(page, archive.search(2, k=24, per="image", method="mean"))
    page.get_by_label("Threshold").fill("0")
    page.keyboard.press("Enter")
    expect(page.locator(".hits .card")).to_have_text([re.compile("exact")])
    page.get_by_label("Patients").select_option("other")
    press(page, "Remove the threshold")
    expect_hits(page, archive.search(2, per="image", method="mean", **USUAL))
    page.get_by_label("Patients").select_option("all")
    page.get_by_label("Method").select_option("")
    expect_hits(page, archive.search(2, k=24, per="image"))
    page.locator(".hits .picture").nth(5).click()
    expect_hits(page, archive.search(archive.search(2, per="image")[5].id, k=24, per="image"))


def test_a_box_an_outline_a_click_or_a_mask_file_searches_by_a_part(archive, visit):
    page = visit(archive, "#search?image=2")
    shown = viewer(page)
    press(page, "Search by a box")
    drag(shown, (80, 70), (40, 30))
    expect_hits(page, archive.search(Query(2, box=(40, 30, 80, 70)), **USUAL))
    page.get_by_label("Method").select_option("locate")
    expect(page.locator(".hits .card:has(.heat):has(rect.match)")).to_have_count(23)

    press(page, "Search by an outline")
    drag(shown, (50, 60), (90, 60), (90, 80), (50, 80))
    expect_hits(page, archive.search(Query(2, box=(50, 60, 90, 80)), method="locate", **USUAL))
    press(page, "Search by a structure that you click")
    page.mouse.click(*at(shown, 64.5, 64.5))
    picked = archive.outline_at(2, 64, 64).mask
    expect_hits(page, archive.search(Query(2, mask=picked), method="locate", **USUAL))

    page.keyboard.press("b")
    for key in ("Space", "Shift+ArrowRight", "Shift+ArrowDown", "Space"):
        page.keyboard.press(key)
    expect(page).to_have_url(re.compile(r"box=6[45],6[45],66,66"))

    mask = np.pad(np.ones((28, 28), bool), 50)
    press(page, "Regions (1)" if archive.regions(2) else "Regions")
    with page.expect_file_chooser() as chooser:
        press(page, "Search by a mask file")
    chooser.value.set_files({"name": "m.png", "mimeType": "", "buffer": files.picture_bytes(mask)})
    expect_hits(page, archive.search(Query(2, mask=mask), method="locate", **USUAL))
    expect(shown.locator("path.asked")).to_be_visible()


def test_a_metric_is_learned_and_used_and_a_label_suggested_with_its_cases(archive, visit):
    page = visit(archive, "#archive")
    page.get_by_label("Label by").select_option("body")
    expect(page.get_by_label("Field", exact=True)).to_have_value("body")
    press(page, "Learn")
    expect(page.locator(".metric")).to_contain_text("body: 4 classes on 72 images")
    go(page, "search?image=2")
    page.get_by_label("Learned", exact=True).select_option("body")
    expect_hits(page, archive.search(2, learned="body", **USUAL))
    suggestion = archive.suggest(2, "body")
    expect(page.locator(".suggestion .tag")).to_have_text(suggestion.value)
    page.locator(".witness").first.click()
    expect(viewer(page, "Hit")).to_contain_text(suggestion.evidence[0].fields["patient"])


def test_the_shape_method_shows_matched_missing_and_extra_components(archive, visit):
    archive.segment([each.cover.id for each in archive.browser.page(limit=8).groups])
    hit = archive.search(2, method="shape", **USUAL)[1]
    page = visit(archive, f"#search?image=2&method=shape&hit={hit.id}")
    counts = {kind: len(hit.details[kind]) for kind in ("matched", "missing", "extra")}
    assert counts["matched"]
    for kind, count in counts.items():
        expect(page.locator(f".components .{kind} .signature")).to_have_count(count)
        expect(viewer(page).locator(f"path.{kind}")).to_have_count(count * (kind != "extra"))
        expect(viewer(page, "Hit").locator(f"path.{kind}")).to_have_count(
            count * (kind != "missing")
        )


def test_one_key_accepts_a_found_box_as_a_region_or_rejects_it(empty, visit, tmp_path):
    dots = write_dotted(tmp_path / "scans", 12)
    empty.add(tmp_path / "scans/cases.csv")
    [image] = empty.ids(tmp_path / "scans/p0x.png")
    asked = empty.add_region(image, box=box_around(*dots["p0x.png"]), label="dot")
    page = visit(empty, f"#search?image={image}&region={asked.id}")
    first = empty.search(asked, **USUAL)[0]
    page.locator(f'.hits [data-id="{first.id}"] .picture').focus()
    page.keyboard.press("a")
    focused = page.locator(f'.hits .card:focus-within:not([data-id="{first.id}"])')
    expect(focused).to_be_visible()
    [accepted] = empty.regions(first.id)
    assert (accepted.box, accepted.label) == (first.box, "dot")

    second = int(focused.get_attribute("data-id"))
    page.keyboard.press("x")
    expect(page.get_by_role("button", name=f"Take back unlike of image {second}")).to_be_visible()
    expect(page.locator(f'.hits .card:focus-within:not([data-id="{second}"])')).to_be_visible()
    assert empty.regions(second) == []
    expect(page.locator(".hits .card.weak").first).to_contain_text("weak match")
