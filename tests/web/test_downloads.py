import csv

import PIL.Image
import pytest

from tests.io import files

TABLE = {
    "path": "Okafor.png",
    "patient": "P0417",
    "nom": "Adaeze",
    "accession": "ACC-77",
    "birth_date": "1931-07-23",
    "exam_date": "2024-03-14",
    "comment": "lives at the mill",
    "label": "as P0417",
    "age": "92",
    "pathology": "glioma",
    "modality": "MR",
}
SECRETS = [*list(TABLE.values())[:8], "Mrs Eze", "her note", "her lesion"]


@pytest.fixture(params=["search", "collection"])
def export(request, empty, serve, tmp_path):
    """Return a function that asks for an export of one image, or for a route below that."""
    PIL.Image.fromarray(files.noise(64, 64, top=256, dtype="u1")).save(tmp_path / TABLE["path"])
    (tmp_path / "cases.csv").write_text(f"{','.join(TABLE)}\n{','.join(TABLE.values())}\n")
    empty.add(tmp_path / "cases.csv")
    region = empty.add_region(1, box=(10, 10, 40, 40), label="her lesion")
    empty.collections.save(empty.collections.create("Mrs Eze").id, 1, "her note")
    api = serve(empty).api

    def ask(below="", **choices):
        if request.param == "search":
            return api.post(f"search/export{below}", params=choices, json={"region": region.id})
        return api.get(f"collections/1/export{below}", params=choices)

    return ask


def fields_of(reply):
    [row] = csv.DictReader(reply.content.decode("utf-8-sig").splitlines())
    return {name: row[name] for name in TABLE if name in row}


@pytest.mark.parametrize("kind", ["csv", "html"])
def test_only_safe_fields_go_unasked(export, kind):
    reply = export(format=kind)
    assert [secret for secret in SECRETS if secret in reply.text + str(reply.headers)] == []
    assert all(kept in reply.text for kept in ("glioma", "90 or over"))


def test_the_listed_fields_are_those_that_go(export):
    listed = {field["name"]: field for field in export("/fields").json()}
    safe = {name for name in TABLE if name in listed and not listed[name]["withheld"]}
    assert safe == fields_of(export()).keys() == {"age", "pathology", "modality"}
    assert listed["label"] == {
        "name": "label",
        "withheld": "a value repeats an id or a name",
        "examples": ["as P0417"],
    }


def test_the_user_picks_fields(export):
    choices = {"include": ["Exam_Date", "comment"], "exclude": ["age", "modality"]}
    picked = {name: TABLE[name] for name in ("exam_date", "comment", "pathology")}
    assert fields_of(export(**choices)) == picked
    sheet = export(format="html", **choices).text
    assert [secret for secret in SECRETS if secret in sheet] == ["2024-03-14", "lives at the mill"]


def test_identify_sends_everything_as_it_is(export, tmp_path):
    assert fields_of(export(identify=True)) == TABLE | {"path": str(tmp_path / "Okafor.png")}
