import getpass
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase import Archive
from likecase.errors import QueryError
from tests.features.backbones.models import write_onnx
from tests.ingest.contents import mask, outlines, picture, table


def state(archive):
    """All that an edit can change."""
    collections = archive.collections
    return (
        [archive.get(image).fields for image in (1, 2)],
        sorted((r.image, r.origin, r.label or "", r.box) for r in archive.regions([1, 2])),
        {
            each.name: {case.id: case.details["note"] for case in collections.cases(each.id)}
            for each in collections.all()
        },
    )


def test_the_log_says_who_did_what_and_when(archive):
    start = datetime.now(UTC)
    archive.label([1, 2], {"grade": 3})
    archive.label([1, 2], {"grade": 3})
    with archive.acting_as("reader two"):
        archive.add_region(1, box=(2, 2, 9, 9))
        archive.collections.save(archive.collections.create("teaching").id, 2, "rim")
    edits = archive.history()
    assert [(edit.user, edit.summary) for edit in edits] == [
        ("reader two", "save case: image 2"),
        ("reader two", "create collection: teaching"),
        ("reader two", "draw region: image 1"),
        (getpass.getuser(), "label: grade on images 1, 2"),
    ]
    assert all(start <= edit.time <= datetime.now(UTC) for edit in edits)
    assert edits[-1].changes[0] == ("label", 1, "grade", None, 3)
    assert [edit.action for edit in archive.history(1, user="reader two")] == ["draw region"]

    assert archive.undo().undoes == edits[-1].id  # One's own last edit, not the other user's.
    assert ("grade" in archive.get(1).fields, archive.collections.all()[0].size) == (False, 1)
    with pytest.raises(QueryError, match="no edit that could be undone"):
        archive.undo()


EDITS = {
    "label": lambda a, n: a.label([1, 1 + n % 2], {"grade": n or None, "patient": f"P{n}"}),
    "draw": lambda a, n: a.add_region(1 + n % 2, box=(n, 2, 9, 9), label="cyst"),
    "redraw": lambda a, n: [a.redraw_region(r.id, box=(1, n, 7, 7)) for r in a.regions(1)[:1]],
    "relabel": lambda a, n: [a.label_region(r.id, f"kind {n}") for r in a.regions(1)[-1:]],
    "delete": lambda a, n: [a.delete_region(r.id) for r in a.regions(1 + n % 2)[:1]],
    "create": lambda a, n: a.collections.create(f"set {n % 2}"),
    "note": lambda a, n: [a.collections.save(c.id, 1 + n % 2, f"{n}") for c in a.collections.all()],
    "drop": lambda a, n: [a.collections.delete(c.id) for c in a.collections.all()[:1]],
}


@pytest.fixture(scope="module")
def two_images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edits")
    mask(folder / "m.png", (1, 1, 6, 6), (14, 9, 20, 15))
    rows = [f"{picture(folder / f'{seed}.png', seed)},m.png" for seed in range(2)]
    model = write_onnx(folder / "model.onnx")  # Quick: each region that is restored is encoded.
    with Archive(folder / "archive", encoder=str(model)) as archive:
        archive.add(table(folder / "cases.csv", "path,mask", *rows))
        yield archive


@given(st.lists(st.tuples(st.sampled_from(list(EDITS)), st.integers(0, 3)), max_size=8))
def test_any_edits_can_be_undone_and_done_again(two_images, edits):
    archive, first = two_images, max((edit.id for edit in two_images.history(limit=1)), default=0)
    before = state(archive)
    for name, number in edits:
        EDITS[name](archive, number)
    after, made = state(archive), sum(edit.id > first for edit in archive.history())
    undoings = [archive.undo() for _ in range(made)]
    assert state(archive) == before
    for undoing in reversed(undoings):
        assert archive.undo(undoing.id).action.startswith("redo")
    assert state(archive) == after
    for _ in range(made):
        archive.undo()
    assert state(archive) == before


def test_an_edit_is_not_undone_over_a_later_one(archive):
    archive.label([1, 2], {"grade": 1})
    archive.label(2, {"grade": 2})
    later, earlier = archive.history()
    with pytest.raises(QueryError, match="has changed again"):
        archive.undo(earlier.id)
    assert [archive.get(image).fields["grade"] for image in (1, 2)] == [1, 2]
    archive.undo(later.id)
    with pytest.raises(QueryError, match="undone already"):
        archive.undo(later.id)


def test_an_imported_region_that_is_restored_follows_its_mask_again(empty, tmp_path):
    picture(tmp_path / "a.png")
    mask(tmp_path / "m.png", (1, 1, 6, 6))
    empty.add(cases := table(tmp_path / "cases.csv", "path,mask", "a.png,m.png"))
    empty.delete_region(1)
    empty.undo()
    mask(tmp_path / "m.png", (1, 1, 8, 7))
    empty.add(cases)
    assert outlines(empty) == [("a.png", 0, None, (1, 1, 8, 7))]


def test_the_command_lists_edits_and_undoes_one(archive, cli):
    cli("label", "--id", 1, "--set", "grade=2", "-a", archive.path)
    assert "label: grade on image 1" in cli("history", "-a", archive.path).out
    assert "undo label" in cli("history", "--undo", 1, "-a", archive.path).out
    listed = json.loads(cli("history", "--id", 1, "--json", "-a", archive.path).out)
    assert [(edit["undone"], edit["changes"][0]["after"]) for edit in listed] == [
        (False, None),
        (True, 2),
    ]
