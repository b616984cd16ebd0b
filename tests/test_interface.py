"""What a programmer meets: names, docstrings, layers, and queries that travel."""

import ast
import inspect
import pickle
import re
from pathlib import Path

import pytest

import likecase
from likecase import Archive, Query
from likecase.errors import QueryError
from tests.features.backbones.models import write_onnx

SOURCE = Path(likecase.__file__).parent
SQL = re.compile(
    r"\b(SELECT .* FROM|INSERT .*INTO|UPDATE \w+ SET|DELETE FROM|PRAGMA|VACUUM)\b", re.S
)


def test_only_the_store_speaks_sql():
    offenders = [
        f"{file.relative_to(SOURCE)}:{node.lineno}"
        for file in SOURCE.rglob("*.py")
        if not file.is_relative_to(SOURCE / "store")
        for node in ast.walk(ast.parse(file.read_text()))
        if (isinstance(node, ast.Constant) and SQL.search(str(node.value)))
        or (isinstance(node, ast.Attribute) and node.attr == "db")
        or (isinstance(node, ast.alias) and node.name == "sqlite3")
    ]
    assert offenders == []


def test_every_public_member_has_a_docstring(empty):
    public = [getattr(likecase, name) for name in likecase.__all__]
    public += [type(each) for each in (empty.browser, empty.collections, empty.hierarchy)]
    members = {each.__name__: each for each in public} | {
        f"{owner.__name__}.{name}": member
        for owner in public
        for name, member in vars(owner).items()
        if name[0] != "_" and (inspect.isroutine(member) or isinstance(member, property))
    }
    generated = re.compile(r"\w+\(")  # What a dataclass has in place of a docstring.
    assert [n for n, m in members.items() if not m.__doc__ or generated.match(m.__doc__)] == []


def test_targets_and_sources_may_be_iterators(archive, empty, cases):
    paths = [archive.get(image).path for image in (1, 2)]
    assert archive.ids(iter(paths)) == [1, 2]
    assert archive.label((path for path in paths), {"seen": 1}) == 2
    assert archive.remove(map(str, paths)) == 2
    assert empty.add(paths[0].parent.glob("*.dcm")).added == 3


@pytest.mark.parametrize(
    ("more", "options"),
    [
        ({}, {"other_patients": True}),
        ({}, {"same_patient": True}),
        ({}, {"method": "mean"}),
        ({}, {"method": "shape"}),
        ({"like": [9], "unlike": [20]}, {"per": "patient"}),
        ({"box": (40, 40, 70, 80)}, {"other_patients": True}),
        ({"box": (40, 40, 70, 80)}, {"method": "shape"}),
    ],
)
def test_a_described_query_is_plain_data_that_finds_the_same_hits(archive, tmp_path, more, options):
    if options.get("method") == "shape":
        archive.segment(range(1, 13))
    query = Query(archive.original(5), **more)
    sent = pickle.dumps(archive.describe(query, method=options.get("method")))
    assert str(query.image.path).encode() not in sent
    with Archive(archive.backup(tmp_path / "copy")) as elsewhere:
        hits = elsewhere.search(pickle.loads(sent), **options)
    expected = archive.search(query, **options)
    assert [(h.id, h.distance, h.box, h.exact) for h in hits] == [
        (h.id, h.distance, h.box, h.exact) for h in expected
    ]


def test_a_series_travels_too_but_not_to_another_encoder(archive, tmp_path):
    described = archive.describe(5, method="series")
    found, expected = archive.search(described), archive.search_series(5)
    assert [(h.id, h.distance) for h in found] == [(h.id, h.distance) for h in expected]
    with (
        Archive(tmp_path / "other", encoder=str(write_onnx(tmp_path / "model.onnx"))) as other,
        pytest.raises(QueryError, match="cannot be compared"),
    ):
        other.search(described)


def test_a_metric_can_be_forgotten_and_a_mistyped_field_is_suggested(archive):
    with pytest.raises(QueryError, match=r"no field 'findng' \(did you mean finding\?\)"):
        archive.learn("findng")
    archive.learn("finding")
    archive.search(1, learned="finding")
    archive.forget_learned("(Finding)")
    assert archive.info().learned == []
    with pytest.raises(QueryError, match="nothing has been learned"):
        archive.search(1, learned="finding")
    with pytest.raises(QueryError, match="no metric has been learned for finding"):
        archive.forget_learned("finding")
