"""Every change goes one way: it shows how it stands, can be retried, and is undone by name."""

import re

import pytest
from playwright.sync_api import expect

from likecase import Query
from tests.web.browser import (
    USUAL,
    at,
    double_click,
    double_press,
    drag,
    expect_hits,
    expect_saved,
    go,
    in_both_browsers,
    press,
    viewer,
)

pytestmark = in_both_browsers
BOXES = (10, 10, 30, 30), (40, 40, 60, 60), (70, 70, 90, 90)


@pytest.fixture
def image(archive):
    """The id of an image that has no regions."""
    return min(set(archive.ids()) - {region.image for region in archive.regions()})


def with_regions(archive, visit, image):
    for box in BOXES:
        archive.add_region(image, box=box)
    page = visit(archive, f"#search?image={image}")
    press(page, "Regions (3)")
    return page


def boxes(archive, image):
    return sorted(region.box for region in archive.regions(image))


def test_redraw_is_armed_only_while_it_shows_and_rows_stay_in_place(archive, visit, image):
    page = with_regions(archive, visit, image)
    shown, banner = viewer(page), page.get_by_text("Draw region 1 anew.")
    press(page, "Redraw region 1")
    expect(banner).to_be_visible()
    page.get_by_role("link", name="Browse").click()
    page.go_back()
    expect(banner).to_be_hidden()
    press(page, "Search by a box")
    drag(shown, (100, 100), (120, 120))
    expect_hits(page, archive.search(Query(image, box=(100, 100, 120, 120)), **USUAL))
    assert boxes(archive, image) == list(BOXES)

    press(page, "Search by region 1")
    first = archive.regions(image)[0]
    expect(page).to_have_url(re.compile(f"region={first.id}$"))
    press(page, "Search by region 2")
    press(page, "Redraw region 1")
    press(page, "Box")
    drag(shown, (5, 5), (25, 35))
    expect_saved(page)
    redrawn = archive.regions(image)[-1]
    assert redrawn.box == (5, 5, 25, 35)
    expect(page.locator(".regions li b")).to_have_text(["1", "2", "3"])
    page.go_back()  # To the search with the region as it was.
    expect(page).to_have_url(re.compile(f"region={redrawn.id}$"))
    expect_hits(page, archive.search(redrawn, **USUAL))

    press(page, "Redraw region 1")
    double_press(page, "Delete region 1")
    expect(page.locator(".regions li")).to_have_count(2)
    expect(page).not_to_have_url(re.compile("region="))
    press(page, "Search by a box")
    drag(shown, (100, 100), (110, 120))
    expect_hits(page, archive.search(Query(image, box=(100, 100, 110, 120)), **USUAL))
    assert boxes(archive, image) == list(BOXES[1:])


def test_undo_and_redo_name_each_step_wherever_it_was_made(archive, visit, image):
    def state():
        found = [(r.origin, r.label or "", r.mask.tobytes()) for r in archive.regions(image)]
        return sorted(found), archive.get(image).fields

    page = visit(archive, f"#search?image={image}&box=90,90,96,96")
    shown, undo, start = viewer(page), page.locator(".undo"), state()
    place = f"{archive.get(image).fields['patient']}, {archive.get(image).path.name}"
    double_press(page, "Keep as a region")
    expect(undo).to_have_text(f"Undo keeping a region on {place}")
    kept = state()
    assert [origin for origin, _, _ in kept[0]] == ["drawn"]
    press(page, "Find regions")
    expect(undo).to_contain_text("Undo finding regions")
    page.keyboard.press("Control+z")
    expect_saved(page, f"Undid finding regions on {place}.")
    assert state() == kept
    press(page, "Find regions")
    expect(page.get_by_label("Label of region 2", exact=True)).to_be_visible()
    double_click(page, *at(shown, 93, 93))
    expect(page.get_by_label("Search by region 1", exact=True)).to_be_focused()
    page.get_by_label("Label of region 2", exact=True).fill("cyst")
    press(page, "Redraw region 2")
    drag(shown, (20, 20), (60, 20), (60, 50), (20, 50))
    expect(undo).to_contain_text("Undo redrawing region 2")
    assert (archive.regions(image)[-1].label, archive.regions(image)[-1].box) == (
        "cyst",
        (20, 20, 60, 50),
    )

    press(page, "Fields")
    press(page, "Set a label")
    expect(page.get_by_label("Value")).to_have_value(start[1]["class"])
    page.keyboard.press("Enter")
    press(page, "Set a label")
    assert state()[1] == start[1]
    page.keyboard.type("head/brain/infarct\n")
    expect(shown).to_contain_text("brain infarct")
    end = state()

    go(page, "search?image=70")
    for _ in range(5):  # As fast as the keys go: each must wait for the one before.
        page.keyboard.press("Control+z")
    expect_saved(page, f"Undid keeping a region on {place}.")
    expect(undo).to_be_disabled()
    assert state() == start
    for _ in range(5):
        page.keyboard.press("Control+Shift+z")
    expect_saved(page, f"Redid setting class to head/brain/infarct on {place}.")
    assert state() == end
    page.get_by_role("link", name="Show").click()
    expect(shown).to_contain_text("brain infarct")


def test_labels_typed_down_the_list_all_arrive_over_a_slow_network(archive, network, visit, image):
    page = with_regions(archive, visit, image)
    with network.holding("PUT /api/regions"):
        page.get_by_label("Label of region 1").click()
        page.keyboard.type("cyst\nliver\nleft ")
        expect_saved(page, "Saving…")
    expect(page.locator(".regions .state")).to_have_text(["Saved"] * 3)
    page.keyboard.type("kidney\n")
    expect_saved(page)
    assert [region.label for region in archive.regions(image)] == ["cyst", "liver", "left kidney"]
    page.locator(".undo").click()
    expect(page.get_by_label("Label of region 3")).to_have_value("")


def test_a_change_that_fails_says_so_and_a_retry_makes_it_once(archive, network, visit, image):
    page = visit(archive, f"#search?image={image}&box=90,90,96,96")
    failures = page.locator(".failures")
    with network.breaking("POST .*/regions", after_arrival=True):
        press(page, "Keep as a region")
        expect(failures).to_contain_text("Not saved: keeping a region")
        press(page, "Retry")
        expect_saved(page, "Not saved.")
    press(page, "Keep as a region")
    expect_saved(page)
    assert len(archive.regions(image)) == 1

    label = page.get_by_label("Label of region 1")
    with network.breaking("PUT"):
        label.fill("cyst")
        label.press("Enter")
        expect(page.locator(".regions .state")).to_have_text("Not saved")
        go(page, "search?image=70")
        failures.get_by_role("link", name="Show").click()
        expect(label).to_have_value("cyst")
    press(page, "Retry")
    expect_saved(page)
    assert archive.regions(image)[0].label == "cyst"

    with network.breaking("undo"):
        page.locator(".undo").click()
        expect(failures).to_contain_text("Not saved: undoing labelling region 1")
    press(page, "Retry")
    expect(label).to_have_value("")
    # This undoing is refused for good, and must not bar the way.
    archive.label_region(archive.regions(image)[0].id, "from elsewhere")
    page.locator(".undo").click()
    expect(failures).to_contain_text("has changed again")
    press(page, "Discard")
    expect(page.locator(".undo")).to_be_disabled()
    expect(label).to_have_value("from elsewhere")


def test_a_note_outlasts_a_reload_a_second_saving_and_a_rename(archive, visit):
    collections = archive.collections
    first, other = collections.create("Alpha").id, collections.create("Beta").id
    collections.save(first, 2, "Look at the rim")

    def note():
        return collections.cases(first)[0].details["note"]

    page = visit(archive, "#collections")
    box = page.get_by_label("Note on image 2")
    box.fill("Look at the centre")
    page.on("dialog", lambda asked: asked.accept())
    page.evaluate("location.reload()")
    expect(page.locator(".saving")).to_be_empty()
    expect(box).to_have_value("Look at the centre")
    assert note() == "Look at the centre"

    page.locator(".noted .picture").click()
    press(page, "Save to a collection")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_label("Note")).to_have_value("Look at the centre")
    dialog.get_by_label("Collection").fill("")
    dialog.get_by_label("Note").fill("And the tail")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Save to a collection")).to_be_focused()
    page.keyboard.press("Enter")
    expect(dialog.get_by_label("Note")).to_have_value("Look at the centre\nAnd the tail")
    press(page, "Save")
    expect_saved(page)
    assert note() == "Look at the centre\nAnd the tail"

    page.get_by_role("link", name="Collections").click()
    press(page, "Rename")
    dialog.get_by_label("Name").fill("Omega")
    page.keyboard.press("Enter")
    expect(page.locator(".collections a")).to_have_text(["Beta0", "Omega1"])
    expect(page.get_by_role("heading", name="Omega")).to_be_visible()
    page.get_by_role("link", name="Search", exact=True).click()
    press(page, "Save hit 1")
    expect(dialog.get_by_label("Collection")).to_have_value("Omega")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Collections").click()
    press(page, "Delete")
    dialog.get_by_role("button", name="Delete").click()
    expect(page.get_by_text("That collection is gone")).to_be_visible()
    assert [each.id for each in collections.all()] == [other]
    page.locator(".undo").click()
    expect(box).to_have_value("Look at the centre\nAnd the tail")


def test_a_note_never_replaces_a_newer_one_and_outlasts_its_card(archive, network, visit):
    collections = archive.collections
    collections.save(teaching := collections.create("Teaching").id, 2, "old")
    page = visit(archive, "#collections")
    box, failures = page.get_by_label("Note on image 2"), page.locator(".failures")
    expect(box).to_have_value("old")
    with network.holding("GET /api/status"):
        collections.save(teaching, 2, "from another tab")
        box.fill("old!")
        expect(failures).to_contain_text("“from another tab” meanwhile")
    press(page, "Discard")
    expect(box).to_have_value("from another tab")

    box.click()
    collections.discard(teaching, 2)
    expect(page.locator(".collections .quiet").first).to_have_text("0")
    page.keyboard.type(" and more")
    expect(failures).to_contain_text("took image 2 out")
    assert collections.cases(teaching) == []
    collections.delete(teaching)
    expect(page.get_by_text("No collections yet")).to_be_visible()
    expect(failures.locator("q")).to_have_text("from another tab and more")
