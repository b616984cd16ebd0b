"""The URL, the viewer and the hits follow one state, so the query shown is the one searched."""

import re

import numpy as np
from playwright.sync_api import expect

from likecase import Query
from tests.io import files
from tests.web.browser import (
    USUAL,
    double_press,
    drag,
    drop,
    expect_hits,
    go,
    in_both_browsers,
    press,
    viewer,
)

pytestmark = in_both_browsers


def test_only_what_was_searched_with_is_shown_as_the_query(archive, visit):
    page = visit(archive)
    card = page.locator(".grid .card").first
    image = int(card.get_attribute("data-id"))
    card.locator(".picture").click()
    shown = viewer(page)
    page.keyboard.press("ArrowDown")
    expect(shown).to_contain_text("Not the query's slice")
    page.go_back()
    card.locator(".picture").click()
    expect(shown).to_contain_text(re.compile("Query.*Slice 2 of 3"))

    page.get_by_label("Method").select_option("image")
    page.get_by_label("Threshold").click()
    page.keyboard.type("0.9\n")
    expect(page.locator(".coverage")).to_contain_text("up to a distance of 0.9")
    press(page, "Search by a box")
    drag(shown, (40, 30), (80, 70))
    boxed = Query(image, box=(40, 30, 80, 70))
    expect_hits(page, archive.search(boxed, **USUAL))
    expect(page.get_by_label("Threshold")).to_have_value("")
    page.get_by_label("Method").select_option("mean")
    expect_hits(page, archive.search(image, method="mean", **USUAL))
    expect(shown.locator(".asked")).to_have_count(0)
    witnesses = [hit.fields["patient"] for hit in archive.suggest(image, "class").evidence]
    expect(page.locator(".witness")).to_have_count(len(witnesses))
    for witness, patient in zip(page.locator(".witness").all(), witnesses, strict=True):
        expect(witness).to_have_attribute("title", re.compile(patient))
    expect(page.locator(".witness .mark")).to_have_count(0)
    page.get_by_label("Method").select_option("")
    expect(shown.locator(".asked")).to_have_count(1)

    go(page, f"search?image={image}&box=40,30,80,70&threshold=0.9")
    drag(shown, (60, 60), (70, 70))
    expect(page).to_have_url(re.compile(r"image=\d+&box=60,60,70,70$"))
    go(page, f"search?image={image}&threshold=0.9")
    plain = archive.search(image, threshold=0.9, **USUAL)
    expect_hits(page, plain)
    double_press(page, "More like hit 2")
    expect_hits(page, archive.search(Query(image, like=[plain[1].id]), **USUAL))
    assert "threshold" not in page.url


def test_an_answer_that_comes_late_is_never_shown_for_a_newer_query(archive, network, visit):
    page = visit(archive, "#search?image=2&where=modality=CT,MR")
    shown, where = viewer(page), {"modality": ["CT", "MR"]}
    expect_hits(page, archive.search(2, where=where, **USUAL))
    slow, quick = archive.get(5), archive.get(11)
    with network.holding("POST /api/uploads") as sent:
        drop(page, "slow.dcm", slow.path.read_bytes())
        expect(page.get_by_role("dialog", name="Reading slow.dcm")).to_be_visible()
        assert sent.wait(30)
        with network.holding("POST /api/search"):
            go(page, "search?image=8&where=modality=CT,MR")
            expect(shown).to_contain_text(archive.get(8).fields["patient"])
            expect(page.locator(".hits .card")).to_have_count(0)
        expect(page.get_by_role("dialog")).to_have_count(0)
        drop(page, "slow.dcm", slow.path.read_bytes())
        drop(page, "quick.dcm", quick.path.read_bytes())
        expect(page.get_by_role("dialog")).to_contain_text(["Reading quick.dcm"])
    expect(shown).to_contain_text("Queryquick.dcm")
    expect_hits(page, archive.search(quick.path, k=24, where=where))
    page.reload()
    expect(shown).to_contain_text("Queryquick.dcm")


def test_a_comparison_keeps_its_place_and_says_when_slices_do_not_correspond(archive, visit):
    page = visit(archive, "#search?image=2&per=image&k=60")
    press(page, "Compare with hit 50")
    viewer(page, "Hit").hover()
    hit = archive.search(2, per="image", k=60, other_patients=True)[49].id
    page.keyboard.press("ArrowDown" if hit == archive.series(hit)[0].id else "ArrowUp")
    expect(viewer(page, "Hit")).to_contain_text("Not the hit's slice")
    press(page, "Close the comparison")
    expect(page.locator(".hits .picture").nth(49)).to_be_in_viewport()
    expect(page.locator(".hits .picture").nth(49)).to_be_focused()

    go(page, "search?image=2&k=1")
    page.locator(".witness").nth(3).click()
    page.reload()
    expect(viewer(page, "Hit")).to_contain_text(
        archive.suggest(2, "class").evidence[3].fields["patient"]
    )

    series = archive.series(10)
    drop(page, "part.zip", files.zip_bytes({s.path.name: s.path.read_bytes() for s in series[1:]}))
    expect(page.locator(".hits .card").first).to_contain_text("slices 2 to 3")
    press(page, "Compare with hit 1")
    query, hit, link = (
        viewer(page),
        viewer(page, "Hit"),
        page.get_by_role("button", name="Link the"),
    )
    expect(hit).to_contain_text("Slice 3 of 3")
    hit.hover()
    page.keyboard.press("ArrowUp")
    expect(query).to_contain_text("Slice 1 of 2")
    expect(link).to_have_attribute("aria-pressed", "true")
    page.keyboard.press("ArrowUp")
    expect(query.locator(".adrift")).to_be_visible()
    expect(link).to_have_attribute("aria-pressed", "mixed")
    page.keyboard.press("Escape")
    press(page, "This slice")
    expect(page.locator(".coverage")).to_contain_text("By whole image")
    expect(page.locator(".hits .card").first).to_have_attribute("data-id", str(series[1].id))
    assert len(archive) == 72


def test_a_preset_holds_from_a_blank_slice_and_its_menu_follows_the_window(empty, visit, tmp_path):
    blank = np.zeros_like(files.noise())
    slices = [
        files.ct_slice(i, None if i else blank, RescaleSlope=1, RescaleIntercept=-1024)
        for i in range(3)
    ]
    empty.add(files.save_series(tmp_path / "ct", slices))
    page = visit(empty, f"#search?image={empty.series(1)[0].id}")
    shown, menu = viewer(page), page.get_by_label("Preset")
    menu.focus()
    menu.select_option("Lung")
    page.keyboard.press("r")
    expect(page.get_by_role("button", name="Ruler")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("slider").fill("1")
    expect(shown).to_contain_text("Slice 2 of 3W 1500 L -600")
    expect(menu).to_have_value("Lung")
    page.keyboard.press("w")
    drag(shown, (5, 5), (15, 12))
    expect(menu).to_have_value("")
