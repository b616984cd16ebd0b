from playwright.sync_api import expect

from tests.web.browser import expect_saved, press


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def test_people_sign_in_get_what_their_role_allows_and_are_asked_before_replacing(
    archive, network, department, browser_page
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
    note.press("End")
    note.press("!")  # To add to a note that one has seen replaces nobody's work.
    expect_saved(page)
    with network.holding("GET /api/(status|collections)"):
        path = f"collections/{shared}/images/2"
        colleague.put(path, params={"replace": 99}, json={"note": "And at the tail"})
        for answer, typed, kept in [("Cancel", "A", "And at the tail"), ("Replace", "B", "B")]:
            note.fill(typed)
            expect(page.locator(".failures q")).to_have_text(typed)
            press(page, "Retry")
            told = "colleague saved image 2 with the note “And at the tail”"
            expect(page.get_by_role("dialog")).to_contain_text(told)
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
