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
