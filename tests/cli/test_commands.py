import csv
import io
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import typer

from likecase.cli import build_app
from likecase.render.sheet import card_of

HEAVY = {"numpy", "cv2", "pydicom", "onnxruntime", "faiss", "scipy", "fastapi", "torch"}


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "likecase", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & HEAVY


def test_help_imports_no_heavy_library():
    assert imported_by("--help") == set()


def test_help_names_values_and_not_their_python_types(cli):
    commands = [[name] for name in typer.main.get_command(build_app()).commands]
    shown = "".join(cli(*name, "--help").out for name in (*commands, ["users", "add"]))
    assert not re.search(r"<(str|int|float|path|list)", shown)
    assert all(part in shown for part in ("--id ID", "--show FIELD", "--role reader|editor|admin"))


@pytest.mark.parametrize("command", [["search", 1], ["evaluate"], ["audit"], ["duplicates"]])
def test_a_page_without_a_folder_is_refused_before_the_work(cli, tmp_path, command):
    done = cli(*command, "--html", tmp_path / "typo" / "page.html")
    assert (done.status, "there is no folder" in done.err) == (2, True)


def test_advice_for_the_command_line_follows_the_cause(cli, empty):
    empty.add_vectors(np.eye(2), {"path": ["/a", "/b"]})
    cause, advice = cli("search", 1, "--other-patients", "-a", empty.path).err.splitlines()
    assert ("patient is not known" in cause, "--patient" in cause) == (True, False)
    assert "--patient" in advice


def test_a_field_may_be_spelt_as_its_column_was(cli, archive, tmp_path):
    for body in ("head", "chest"):
        archive.label(None, {"teaching_point": body}, where={"body": body})
    name, page = "Teaching point", tmp_path / "page.html"
    for command in (
        ["learn", name],
        ["search", 1, "--learned", name, "--suggest", name, "--show", name],
        ["evaluate", name, "--queries", 3, "--html", page],
    ):
        done = cli(*command, "-a", archive.path)
        assert (done.status, done.err) == (0, "")


def test_a_search_by_stored_image_needs_no_encoder(archive):
    assert imported_by("search", 1, "-a", archive.path) <= {"numpy", "cv2"}


def test_search_prints_the_same_hits_in_every_form(cli, archive, tmp_path):
    expected = archive.search(4, k=3, where={"age": (30, 90)}, other_patients=True)
    ids = [hit.id for hit in expected]
    asked = "search", archive.get(4).path, "-a", archive.path, "-k", 3
    asked += "--where", "age=30..90", "--other-patients"
    printed = json.loads(cli(*asked, "--json").out)
    assert printed["method"] == "image"
    assert [hit["id"] for hit in printed["hits"]] == ids
    assert {"path", "frame", "fields", "distance", "exact", "box"} <= printed["hits"][0].keys()
    assert [int(row["id"]) for row in csv.DictReader(io.StringIO(cli(*asked, "--csv").out))] == ids
    table = cli(*asked, "--html", tmp_path / "sheet.html").out
    assert [int(line.split()[1]) for line in table.splitlines()[1:]] == ids
    page = (tmp_path / "sheet.html").read_text()
    assert page.count("data:image/jpeg") == 4
    assert not re.search(r"<script|https?:", page)
    assert (tmp_path / "sheet.html").stat().st_mode & 0o077 == 0


def test_a_sheet_draws_outlines_boxes_and_heat(cli, archive, tmp_path):
    sheet = tmp_path / "sheet.html"
    cli("search", 4, "--box", "40,40,70,70", "-k", 24, "-a", archive.path, "--html", sheet)
    assert all(part in sheet.read_text() for part in ("<path d=", "<rect x=", "data:image/png"))


def test_overlays_turn_with_the_thumbnail(archive):
    # Columns run to the back, and rows to the patient's right: transposed, then mirrored.
    affine = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
    card = card_of(replace(archive.get(1), shape=(30, 20), affine=affine))
    matrix = np.array(card["turn"].split(), float).reshape(3, 2)
    assert card["grid"] == (30, 20)
    assert ([[0, 0, 1], [20, 30, 1]] @ matrix).tolist() == [[30, 0], [0, 20]]


def test_users_text_stays_text(cli, archive, tmp_path):
    label = "=1+1<script>\x1b[2J'; DROP TABLE images"
    assert cli("label", "--id", 1, "--set", f"label={label}", "-a", archive.path).status == 0
    asked = "search", 1, "-a", archive.path, "--where", f"label={label}"
    assert "\x1b" not in cli(*asked, "--html", tmp_path / "sheet.html").out
    assert "<script>" not in (tmp_path / "sheet.html").read_text()
    assert next(csv.DictReader(io.StringIO(cli(*asked, "--csv").out)))["label"] == f"'{label}"
    assert json.loads(cli(*asked, "--json").out)["hits"][0]["fields"]["label"] == label


def test_a_label_hides_a_tag_until_it_is_taken_back(cli, archive):
    cli("label", "--id", 1, "--set", "modality=XX", "--set", "patient=007", "-a", archive.path)
    assert archive.ids(where={"modality": "XX", "patient": "007"}) == [1]
    cli("label", "--id", 1, "--set", "modality=", "-a", archive.path)
    assert archive.get(1).fields["modality"] in ("CT", "MR")


def test_info_learn_and_remove(cli, archive, cases):
    assert "72 images, 24 series, 24 known patients" in cli("info", "-a", archive.path).out
    assert "body: 4 classes on 72 images" in cli("learn", "body", "-a", archive.path).out
    assert cli("remove", cases.parent / "SIM-5-0001", "-a", archive.path).status == 0
    assert cli("remove", cases.parent / "SIM-5-000", "-a", archive.path).status == 1
    assert cli("remove", "-a", archive.path).status == 2
    assert json.loads(cli("info", "--json", "-a", archive.path).out)["images"] == 69
    assert "has changed" in cli("search", 40, "--learned", "body", "-a", archive.path).err
    assert [cli("learn", "body", "--forget", "-a", archive.path).status for _ in "ab"] == [0, 2]
    assert not archive.info().learned


@pytest.mark.parametrize("command", [["info"], ["search", "1"], ["remove", "x"], ["learn", "x"]])
def test_only_adding_creates_an_archive(cli, tmp_path, command):
    done = cli(*command, "--archive", tmp_path / "typo")
    assert (done.status, done.err.startswith("error: there is no archive")) == (2, True)
    assert not (tmp_path / "typo").exists()


def test_an_add_that_cannot_start_creates_no_archive(cli, tmp_path):
    done = cli("add", tmp_path, "--modality", "CT", "-a", tmp_path / "new")
    assert (done.status, "must be a PACS" in done.err) == (2, True)
    assert not (tmp_path / "new").exists()


def test_a_table_for_stored_images_says_what_it_changed(cli, archive, tmp_path):
    (tmp_path / "more.csv").write_text(f"path,grade\n{archive.get(1).path},2")
    assert "set fields on 1 image\n" in cli("add", tmp_path / "more.csv", "-a", archive.path).out


@pytest.mark.parametrize(
    "command", [["search", 1], ["label", "--set", "a=b"], ["remove"], ["collect", "x"], ["segment"]]
)
def test_a_filter_that_selects_nothing_or_is_refused_says_what_it_may_mean(cli, archive, command):
    def complaint(where):
        return cli(*command, "--where", where, "-a", archive.path).err

    assert "did you mean body=chest?" in complaint("body=chets")
    assert "did you mean body=chest?" in complaint("boddy=chest").splitlines()[1]
    assert complaint("patient=SIM-5-0001") == ""


def test_a_file_named_like_an_id_is_a_file(cli, archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PIL.Image.radial_gradient("L").save("1", "PNG")
    assert not json.loads(cli("search", 1, "--json", "-a", archive.path).out)["hits"][0]["exact"]
