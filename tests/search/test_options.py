"""Every front end offers what the registry declares, and means the same by it."""

import inspect
import json
import pydoc
from importlib import import_module

import pytest

from likecase import Archive, QueryError
from likecase.evaluation import evaluate
from likecase.search.options import METHODS, OPTIONS


@pytest.mark.parametrize("function", [Archive.search, Archive.search_series, evaluate])
def test_help_shows_every_option_with_its_default_and_meaning(function):
    parameters, shown = inspect.signature(function).parameters, pydoc.render_doc(function)
    assert (parameters["per"].default, "options" in parameters) == ("series", False)
    for name, option in OPTIONS.items():
        assert parameters[name].kind is inspect.Parameter.KEYWORD_ONLY
        assert f"{name}: {option.help}" in shown
    assert all(method.summary in shown for method in METHODS.values())


@pytest.mark.parametrize("caught_as", [QueryError, TypeError])
def test_a_mistyped_option_is_answered_with_the_nearest_name(empty, caught_as):
    with pytest.raises(caught_as, match="no option other_patient; did you mean other_patients"):
        empty.search(1, other_patient=True)
    with pytest.raises(caught_as, match="no option zzz; it has k, threshold, where"):
        empty.search_series(1, zzz=1)
    with pytest.raises(caught_as, match="did you mean on_progress"):
        evaluate(empty, "label", progress=print)


def test_the_query_may_be_given_by_name(archive):
    assert [hit.id for hit in archive.search(query=5, k=1)] == [5]


def test_every_method_has_a_ranker_and_every_option_a_method():
    for method in METHODS.values():
        assert callable(import_module(f"likecase.search.methods.{method.module}").ranker)
    assert {name for option in OPTIONS.values() for name in option.methods} <= METHODS.keys()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--k 3 --threshold 0.5 --per image", {"k": 3, "threshold": 0.5, "per": "image"}),
        ("-k 3 -w a=1 -w b>=2", {"k": 3, "where": {"a": ["1"], "b": {"min": "2"}}}),
        ("--other-patients --learned x", {"other_patients": True, "learned": "x"}),
        ("--same-patient --method mean", {"same_patient": True, "method": "mean"}),
        ("--clusters 4 --single-cluster", {"clusters": 4, "single_cluster": True}),
        ("--weights 1,0.5 --narrow head", {"weights": [1, 0.5], "narrow": "head"}),
        ("--narrow suggested", {"narrow": True}),
    ],
)
def test_flags_become_the_same_keywords(cli, empty, monkeypatch, flags, options):
    def search(self, query, **given):
        raise QueryError(json.dumps(given))

    empty.add_vectors([[1, 0]], {"path": ["/scan"], "a": [1], "b": [2]})
    monkeypatch.setattr(Archive, "search", search)
    said = cli("search", 1, "-a", empty.path, *flags.split()).err.removeprefix("error: ")
    assert json.loads(said) == {name: option.default for name, option in OPTIONS.items()} | options
