"""Fingers, narrow screens, the keyboard alone, and what axe-core finds."""

import re
from itertools import combinations

from playwright.sync_api import expect

from likecase import Query
from tests.web.browser import (
    USUAL,
    at,
    drag,
    expect_hits,
    expect_saved,
    go,
    in_both_browsers,
    press,
    rectangles,
    viewer,
)

TOUCH = """(surface, steps) => {
    for (const [type, pointerId, clientX, clientY] of steps)
        surface.dispatchEvent(
            new PointerEvent(type, { pointerId, clientX, clientY, pointerType: "touch" }));
}"""
CUT_OFF = """() =>
    [...document.querySelectorAll(":is(header, .bar, .status, .options, .verdict) *")]
    .filter((each) => each.checkVisibility() && !each.closest(".wide, .brand"))
    .filter((each) => {
        const { left, right } = each.getBoundingClientRect();
        const isCut = each.matches(".verdict .tag") && each.scrollWidth > each.clientWidth;
        return left < 0 || right > innerWidth || isCut;
    })
    .map((each) => each.outerHTML.slice(0, 80))"""
STILL = """() => document.getAnimations().forEach((each) => {
    const { endTime, duration } = each.effect.getComputedTiming();
    if (endTime < Infinity) return each.finish();
    each.pause();
    each.currentTime = duration / 2;
})"""
"""Ends what fades in, and stops what pulses where it is furthest from its usual look."""
SERIOUS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 150)}`)"""


@in_both_browsers
def test_two_fingers_zoom_and_leave_the_window_and_esc_cancels_a_drawing(archive, visit):
    image = archive.ids(where={"modality": "CT"})[1]
    page = visit(archive, f"#search?image={image}")
    shown = viewer(page)
    expect(shown).to_contain_text("W 400 L 40")
    x, y = at(shown, 64, 64)
    steps = [("down", 1, x - 40, y - 30), ("move", 1, x - 20, y), ("down", 2, x + 20, y)]
    steps += [
        ("move", 1, x - 60, y),
        ("move", 2, x + 60, y),
        ("up", 2, x + 60, y),
        ("move", 1, x, y),
        ("up", 1, x, y),
    ]
    shown.locator(".surface").evaluate(TOUCH, [[f"pointer{kind}", *rest] for kind, *rest in steps])
    expect(shown).to_contain_text("W 400 L 40Zoom 3.0")

    page.keyboard.press("r")
    pane = shown.locator(".pane").bounding_box()
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(pane["x"] + pane["width"] - 16, pane["y"] + 2)
    page.mouse.up()
    [reading] = rectangles(shown, ".drawing text")
    assert reading["x"] + reading["width"] <= pane["x"] + pane["width"]
    assert reading["y"] >= pane["y"]

    page.keyboard.press("0")
    page.keyboard.press("b")
    page.mouse.move(*at(shown, 20, 20))
    page.mouse.down()
    page.mouse.move(*at(shown, 50, 50))
    page.keyboard.press("Escape")
    page.mouse.up()
    drag(shown, (60, 60), (90, 90))
    expect(page).to_have_url(re.compile("box=60,60,90,90$"))
    page.go_back()
    expect(page).not_to_have_url(re.compile("box="))


@in_both_browsers
def test_a_lesion_is_found_compared_and_saved_by_keyboard_alone(archive, visit):
    page = visit(archive)
    keys = page.keyboard
    expect(page.locator(".grid .card")).to_have_count(24)
    image = int(page.locator(".grid .card").nth(1).get_attribute("data-id"))

    def tab_to(name, key="Tab"):
        target = page.get_by_role("button", name=name, exact=True)
        for _ in range(25):
            keys.press(key)
            if target.evaluate("target => target === document.activeElement"):
                return keys.press("Enter")
        raise AssertionError(f"{name} is too many stops away")

    for key in ("Tab", "Enter", "ArrowRight", "Enter"):
        keys.press(key)
    viewer(page)
    for key in (
        "b",
        "Shift+ArrowLeft",
        "Space",
        *["Shift+ArrowRight", "Shift+ArrowDown"] * 6,
        "Space",
    ):
        keys.press(key)
    expect(page).to_have_url(re.compile("box="))
    box = tuple(map(int, page.url.rpartition("box=")[2].split(",")))
    hits = archive.search(Query(image, box=box), **USUAL)
    expect_hits(page, hits)
    keys.press("c")
    viewer(page, "Hit")
    keys.press("ArrowRight")
    expect(page.get_by_label("Comparison", exact=True)).to_contain_text("Hit 2 of")
    tab_to("Save this hit")
    expect(page.get_by_role("dialog")).to_be_visible()
    keys.type("Teaching\n")
    expect_saved(page)
    expect(page.get_by_role("button", name="Save this hit")).to_be_focused()
    assert [case.id for case in archive.collections.cases(1)] == [hits[1].id]


@in_both_browsers
def test_every_screen_fits_a_tablet_and_axe_finds_nothing_serious(archive, network, visit, axe):
    region = archive.regions()[0]
    archive.label(region.image, {"report": "A cyst is seen."})
    archive.collections.save(archive.collections.create("Teaching").id, 2, "Look at the rim")
    hit = archive.search(region, **USUAL)[0]
    query = f"search?image={region.image}&region={region.id}"
    page = visit(archive)
    page.evaluate(axe)
    faults = []

    def check(ready):
        expect(page.locator(ready).first).to_be_visible()
        for width, height in ((1024, 768), (768, 1024)):
            page.set_viewport_size({"width": width, "height": height})
            faults.extend(f"{ready} at {width}: {each}" for each in page.evaluate(CUT_OFF))
        page.evaluate(STILL)
        faults.extend(f"{ready}: {each}" for each in page.evaluate(SERIOUS))

    check(".facets label")
    with network.holding("POST /api/search"):
        go(page, f"{query}&k=6")
        check(".witness")
    check(".hits .card")
    press(page, "Regions (1)")
    press(page, "Export")
    check("dialog")
    page.keyboard.press("Escape")
    press(page, "Redraw region 1")
    check(".viewer .caution")
    for fragment, ready in [
        (f"{query}&k=6&hit={hit.id}", ".pair"),
        ("search?text=cyst", ".hits mark"),
        (f"case?image={region.image}", ".timeline"),
        ("collections", "textarea"),
        ("map", ".legend button"),
        ("archive", ".figures"),
        ("audit", ".audit .notice"),
    ]:
        go(page, fragment)
        check(ready)
    press(page, "Run the audit")
    check(".conclusion")
    assert not faults, "\n".join(faults)


def test_the_numbers_of_regions_that_share_a_top_do_not_overlap(archive, visit):
    for bottom in range(40, 100, 10):
        archive.add_region(1, box=(60, 20, 64, bottom))
    page = visit(archive, "#search?image=1")
    page.get_by_role("button", name=re.compile(r"^Regions")).click()
    expect(page.locator(".viewer .number")).to_have_count(len(archive.regions(1)))
    for a, b in combinations(rectangles(viewer(page), ".number"), 2):
        assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= 0.8 * a["height"]
