import pytest


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("age", "45", 45),
        ("size", "12.5", 12.5),
        ("code", "007", "007"),
        ("code", "'12", "12"),
        ("seen", "14 Mar 2024", "2024-03-14"),
        ("patient", "1.10", "1.10"),
    ],
)
def test_the_page_and_the_command_type_a_value_as_a_table_does(
    archive, api, cli, name, typed, value
):
    api.post("labels", json={"images": [1], "values": {name: typed}})
    cli("label", "--id", 2, "--set", f"{name}={typed}", "-a", archive.path)
    assert [archive.get(image).fields[name] for image in (1, 2)] == [value, value]


def test_an_edit_is_listed_and_undone(archive, api):
    api.post("labels", json={"images": [1], "values": {"grade": 2}})
    [edit] = api.get("edits", params={"image": 1}).json()
    assert (edit["summary"], edit["undone"]) == ("label: grade on image 1", False)
    assert api.post(f"edits/{edit['id']}/undo").json()["undoes"] == edit["id"]
    assert "grade" not in archive.get(1).fields
    assert [api.post(f"edits/{n}/undo").status_code for n in (edit["id"], 99)] == [400, 404]


def test_a_change_that_is_sent_again_under_its_key_is_made_once(archive, department):
    def draw(client, key):
        sent = client.post(
            "images/1/regions", json={"box": [1, 1, 9, 9]}, headers={"idempotency-key": key}
        )
        return sent.json()["id"], sent.headers["edits"]

    before = len(archive.regions(1))
    first = draw(department.editor, "one")
    assert draw(department.editor, "one") == first
    assert first[1] == str(archive.history()[0].id)
    assert len({first, draw(department.editor, "two"), draw(department.colleague, "one")}) == 3
    assert len(archive.regions(1)) == before + 3


def test_a_region_is_found_under_any_id_that_it_has_had(archive, api):
    first = archive.add_region(1, box=(1, 1, 9, 9)).id
    second = archive.redraw_region(first, box=(2, 2, 9, 9)).id
    third = api.put(f"regions/{first}/shape", json={"box": [3, 3, 9, 9]}).json()["id"]
    assert [api.get(f"regions/{each}").json()["id"] for each in (first, second)] == [third, third]
    assert api.get("images/1").json()["regions"][-1]["first_id"] == first
    api.delete(f"regions/{second}")
    assert api.get(f"regions/{first}").json() == {"detail": f"region {first} has been deleted"}
