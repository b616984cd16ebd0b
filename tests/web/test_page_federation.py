"""The page of a server that has members."""

import socket

from playwright.sync_api import expect

from tests.federation.parts import part_of, served


def test_hits_name_their_archives_and_a_member_that_is_down_is_named(archive, visit, tmp_path):
    with (
        part_of(archive, tmp_path / "north", range(1, 73, 2)) as north,
        served(north) as link,
        socket.socket() as closed,
    ):
        archive.remove(range(1, 73, 2))
        closed.bind(("127.0.0.1", 0))
        down = f"south=http://127.0.0.1:{closed.getsockname()[1]}/?token=secret"
        page = visit(archive, "#search?image=2", members=(f"north={link}", down))
        expect(page.locator(".unanswered")).to_have_text(
            "These hits leave out south: it cannot be reached."
        )
        names = page.locator(".hits .member")
        assert set(names.all_inner_texts()) == {"north", "scans.likecase"}
        foreign = page.locator(".hits .card", has_text="north").first
        assert foreign.locator("a").get_attribute("href").startswith(link.split("?")[0] + "#case")
        expect(foreign.get_by_role("button")).to_have_count(0)
        picture = foreign.locator("image").first.get_attribute("href")
        image = int(picture.rpartition("=")[2])
        fetched = "url => fetch(url).then(r => r.arrayBuffer()).then(b => [...new Uint8Array(b)])"
        assert bytes(page.evaluate(fetched, picture)) == north.get(image).thumbnail
        assert link.partition("token=")[2] not in page.content()

        page.get_by_label("Archives").select_option("This one")
        expect(page.locator(".unanswered")).to_have_count(0)
        assert set(names.all_inner_texts()) == {"scans.likecase"}
