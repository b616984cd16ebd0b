import numpy as np
from playwright.sync_api import expect

from tests.io import files
from tests.web.browser import at, drag, drop, grey_levels, press, viewer


def test_the_viewer_windows_reads_and_measures_real_values(empty, visit, tmp_path):
    slices = [files.ct_slice(i, RescaleSlope=1, RescaleIntercept=-1024) for i in range(3)]
    empty.add(files.save_series(tmp_path / "ct", slices))
    first, second, _ = (each.id for each in empty.series(1))
    page = visit(empty, f"#search?image={first}")
    shown = viewer(page)
    expect(shown.locator(".letter")).to_have_text(["A", "L", "P", "R"])
    page.mouse.move(*at(shown, 5.5, 7.5))
    expect(shown).to_contain_text(f"{empty.original(first).pixels[7, 5]:.0f} HU at 5, 7")
    page.mouse.wheel(0, 100)
    values = empty.original(second).pixels
    expect(shown).to_contain_text(f"{values[7, 5]:.0f} HU at 5, 7Slice 2 of 3")

    page.get_by_label("Preset").select_option("Lung")
    expect(shown).to_contain_text("W 1500 L -600")
    expected = np.clip((values.ravel() + 1350.0) / 1500 * 255, 0, 255)
    assert np.abs(grey_levels(shown) - expected).max() <= 0.51
    press(page, "Invert")
    assert np.abs(255 - grey_levels(shown) - expected).max() <= 0.51
    drag(shown, (5, 5), (15, 12))
    expect(shown).not_to_contain_text("W 1500")
    expect(shown).not_to_contain_text("L -600")

    page.keyboard.press("r")
    drag(shown, (2, 3), (17, 13))  # 15 columns of 0.8 mm, and 10 rows of 0.5 mm.
    expect(shown).to_contain_text("13.0 mm")
    held = at(shown, 17, 13)
    page.keyboard.press("+")
    expect(shown).to_contain_text("Zoom 1.3×")  # noqa: RUF001
    assert np.allclose(at(shown, 17, 13), held, atol=1)
    page.keyboard.press("p")
    target = at(shown, 12, 8)
    drag(shown, (10, 9), (12, 8))
    assert np.allclose(at(shown, 10, 9), target, atol=1)
    page.keyboard.press("0")
    expect(shown).to_contain_text("W 400 L 40Zoom 1.0")


def test_a_slice_that_is_stored_turned_is_shown_upright(empty, visit):
    page = visit(empty)
    expect(page.get_by_text("The archive is empty so far")).to_be_visible()
    drop(page, "notes.txt", b"no image")
    expect(page.locator(".toasts")).to_contain_text(
        "notes.txt: the file cannot be used: not an image"
    )
    # Along a row is toward the patient's front, and down a column toward the right.
    turned = files.ct_slice(ImageOrientationPatient=[0, -1, 0, -1, 0, 0])
    drop(page, "turned.dcm", files.dicom_bytes(turned))
    shown = viewer(page)
    box = shown.locator(".surface > canvas").bounding_box()
    assert np.isclose(box["width"] / box["height"], (18 * 0.5) / (22 * 0.8), atol=0.01)
    page.mouse.move(box["x"] + box["width"] - 3, box["y"] + 3)  # The patient's left, in front.
    expect(shown).to_contain_text(f"{files.noise()[0, 21]} at 21, 0")


def test_query_and_hit_share_zoom_and_window_until_they_are_unlinked(archive, visit):
    page = visit(
        archive, f"#search?image={archive.ids(where={'modality': 'CT'})[1]}&where=modality=CT"
    )
    press(page, "Compare with hit 1")
    query, hit = viewer(page), viewer(page, "Hit")
    query.hover()
    for key in "3++":
        page.keyboard.press(key)
    expect(hit).to_contain_text("W 1800 L 400Zoom 1.6")
    page.keyboard.press("ArrowRight")
    expect(page.get_by_label("Comparison", exact=True)).to_contain_text("Hit 2 of")
    expect(hit).to_contain_text("W 1800 L 400Zoom 1.6")
    press(page, "Link the viewers")
    query.hover()
    page.keyboard.press("0")
    expect(query).to_contain_text("Zoom 1.0")
    expect(hit).to_contain_text("Zoom 1.6")
    page.keyboard.press("Escape")
    expect(hit).to_be_hidden()
