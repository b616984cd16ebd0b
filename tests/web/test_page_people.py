from playwright.sync_api import expect

from tests.web.browser import expect_saved, press


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def test_people_sign_in_get_what_their_role_allows_and_are_asked_before_replacing(
    archive, department, browser_page
):
    page, colleague = browser_page(department), department.colleague
    shared = colleague.post("collections", json={"name": "Teaching", "shared": True}).json()["id"]
    colleague.put(f"collections/{shared}/images/2", json={"note": "Look at the rim"})

    page.goto(f"{department.address}/#collections")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("wrong, or has been revoked")
    sign_in(page, department.tokens["reader"])
    expect(page.get_by_text("Look at the rim")).to_be_visible()
    expect(page.locator(".account")).to_have_text("readerreader")
    for name in ("Rename", "Publish", "Take out image 2"):
        expect(page.get_by_role("button", name=name)).to_have_count(0)
    page.locator(".account").click()
    press(page, "Sign out")
    sign_in(page, department.tokens["editor"])
    expect(page.locator(".account")).to_contain_text("editor")

    # A link on another site, as in a PACS viewer, finds the user signed in.
    page.goto("about:blank")
    page.set_content(f'<a href="{department.address}/#collections">Similar cases</a>')
    page.get_by_role("link").click()
    note = page.get_by_label("Note on image 2")
    expect(note).to_have_value("Look at the rim")
    colleague.put(f"collections/{shared}/images/2", json={"note": "And at the tail"})
    for answer, typed, kept in [("Cancel", "A", "And at the tail"), ("Replace", "B", "B")]:
        note.fill(typed)
        note.blur()
        expect(page.get_by_role("dialog")).to_contain_text("colleague saved image 2 with the note")
        expect(page.get_by_role("dialog")).to_contain_text("And at the tail")
        press(page, answer)
        expect_saved(page, "Not saved." if answer == "Cancel" else "Saved.")
        expect(note).to_have_value(typed)
        assert archive.collections.cases(shared)[0].details["note"] == kept

    page.locator(".noted .picture").click()
    press(page, "Save to a collection")
    page.get_by_role("dialog").get_by_label("Collection").fill("Mine")
    expect(page.get_by_text("private until you share it")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_text("Saved to")).to_be_visible()
    page.get_by_role("link", name="Collections").click()
    page.get_by_role("link", name="Mine private").click()
    assert len(colleague.get("collections").json()) == 1
    press(page, "Share")
    expect(page.get_by_text("shared by editor")).to_be_visible()
    assert len(colleague.get("collections").json()) == 2
