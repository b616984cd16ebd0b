"""What a person does on the page, and sees there."""

import numpy as np
from playwright.sync_api import expect


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def viewer(page, name="Query"):
    """Return a viewer, once it shows a slice."""
    found = page.locator(".viewer").nth(["Query", "Hit"].index(name))
    expect(found).to_contain_text("Zoom")
    return found


def at(shown, x, y):
    """Return where a point of an image that is stored upright is on the screen."""
    canvas = shown.locator(".surface > canvas")
    box, (columns, rows) = canvas.bounding_box(), canvas.evaluate("c => [c.width, c.height]")
    return box["x"] + x * box["width"] / columns, box["y"] + y * box["height"] / rows


def drag(shown, *points):
    mouse = shown.page.mouse
    first, *others = [at(shown, *point) for point in points]
    mouse.move(*first)
    mouse.down()
    for point in others:
        mouse.move(*point)
    mouse.up()


def grey_levels(shown):
    script = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    return np.array(shown.locator(".surface > canvas").evaluate(script))[::4]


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
