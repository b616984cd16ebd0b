"""What a person does on the page, and sees there."""

import numpy as np
import pytest
from playwright.sync_api import expect

in_both_browsers = pytest.mark.parametrize("engine", ["chromium", "firefox"])
USUAL = {"k": 24, "other_patients": True}
"""The options of the page's search with a stored image."""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go(page, fragment):
    page.evaluate("fragment => { location.hash = fragment; }", fragment)


def expect_saved(page, text="Saved."):
    expect(page.locator(".saving span")).to_have_text(text)


def type_filter(page, text):
    page.get_by_role("combobox", name="Filter").fill(text)
    page.keyboard.press("Enter")


def viewer(page, name="Query"):
    """Return a viewer, once it shows a slice's original, and not the thumbnail that stands in."""
    found = page.locator(".viewer").nth(["Query", "Hit"].index(name))
    expect(found.locator(".surface > canvas")).to_be_visible()
    return found


def at(shown, x, y):
    """Return where a point of an image that is stored upright is on the screen."""
    canvas = shown.locator(".surface > canvas")
    expect(canvas).to_be_visible()
    box, (columns, rows) = canvas.bounding_box(), canvas.evaluate("c => [c.width, c.height]")
    return box["x"] + x * box["width"] / columns, box["y"] + y * box["height"] / rows


def rectangles(shown, selector):
    """Return where a viewer's marks are on the screen.

    They are found and measured in one step. A locator takes two, and a redraw between those
    replaces the mark that it has found.
    """
    script = """(viewer, selector) => [...viewer.querySelectorAll(selector)]
        .map((mark) => mark.getBoundingClientRect().toJSON())"""
    expect(shown.locator(selector).first).to_be_visible()
    return shown.evaluate(script, selector)


def drag(shown, *points):
    mouse = shown.page.mouse
    first, *others = [at(shown, *point) for point in points]
    mouse.move(*first)
    mouse.down()
    for point in others:
        mouse.move(*point)
    mouse.up()


def double_click(page, x, y):
    """Leave time between the clicks for the first to change the page."""
    if page.context.browser.browser_type.name == "chromium":
        page.mouse.dblclick(x, y, delay=150)
        return
    # Firefox, when it is driven, takes any two clicks for single ones.
    page.mouse.click(x, y)
    page.wait_for_timeout(150)
    second = """([x, y]) => ["click", "dblclick"].forEach((type) => document.elementFromPoint(x, y)
        .dispatchEvent(new MouseEvent(type, { detail: 2, bubbles: true, cancelable: true })))"""
    page.evaluate(second, [x, y])


def double_press(page, name):
    box = page.get_by_role("button", name=name, exact=True).bounding_box()
    double_click(page, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def grey_levels(shown):
    script = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    return np.array(shown.locator("canvas").evaluate(script))[::4]


def expect_hits(page, hits):
    """Wait until the cards are these hits, in this order, with their distances."""
    assert hits
    expect(page.locator(".hits .distance")).to_have_text([f"{hit.distance:.3f}" for hit in hits])
    shown = page.locator(".hits .card").evaluate_all("all => all.map(c => Number(c.dataset.id))")
    assert shown == [hit.id for hit in hits]


def drop(page, name, content):
    script = """([name, bytes]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
    }"""
    expect(page.locator(".top")).to_be_visible()
    page.evaluate(script, [name, list(content)])


def downloaded(page):
    """Confirm the open export dialog, and return the file."""
    with page.expect_download() as download:
        page.get_by_role("dialog").get_by_role("button", name="Export").click()
    return download.value.path()
