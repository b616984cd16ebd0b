"""Run a search: resolve the query, choose the method, filter, rank and group."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any, cast

from likecase.encoding import EncoderChoice
from likecase.errors import QueryError
from likecase.records import Example, Hit, Query
from likecase.search import patients
from likecase.search.learning.feedback import FeedbackRanker
from likecase.search.learning.ranker import LearnedRanker
from likecase.search.options import Options
from likecase.search.probe import Probe
from likecase.search.query import resolve
from likecase.search.ranking import Ranker, Search, best_hits
from likecase.store.catalog import Catalog

METHODS = {
    "image": "image",
    "region": "lesion.outlined",
    "locate": "lesion.outlined",
    "mean": "mean",
    "shape": "shape.ranker",
}
"""The module whose `ranker(search)` serves each method. It is imported when it is needed."""


def search(
    catalog: Catalog,
    encoder: EncoderChoice,
    given: Query | Example,
    options: Options,
    *,
    whole_series: bool = False,
) -> tuple[str, list[Hit]]:
    """Return the name of the method that was used, and the hits."""
    query = as_query(given)
    with catalog.db.read():
        probes = resolve(catalog, encoder, query, whole_series=whole_series)
        if whole_series or (len(probes) > 1 and options.method in (None, "image")):
            if (
                query.like
                or query.unlike
                or options.learned
                or options.method not in (None, "image")
            ):
                raise QueryError(
                    "a series search takes no other method, feedback or learned metric"
                )
            from likecase.search.methods.series import search_series

            selection = patients.select(catalog.db, probes, options)
            return "series", search_series(catalog, probes, options, selection)
        prepared = prepare(probes, query, options)
        ranker = ranker_for(prepared)
        return ranker.name, best_hits(prepared, ranker)


def as_query(given: Query | Example) -> Query:
    """Return a Query that has an image, and lists for its feedback."""
    query = given if isinstance(given, Query) else Query(given)
    like, unlike = _as_list(query.like), _as_list(query.unlike)
    if query.image is None:
        if not like:
            raise QueryError("a query needs an image, or examples that it is like")
        first = as_query(like.pop(0))
        query = replace(first, patient=query.patient or first.patient)
    return replace(query, like=like, unlike=unlike)


def prepare(probes: Sequence[Probe], query: Query, options: Options) -> Search:
    probe = one_slice(probes)
    catalog = probe.catalog
    like, unlike = (
        [one_slice(resolve(catalog, probe.encoder, as_query(each))) for each in examples]
        for examples in (query.like, query.unlike)
    )
    if (like or unlike) and options.method in ("mean", "shape"):
        raise QueryError(f"the {options.method} method takes no like or unlike")
    return Search(
        catalog, probe, options, patients.select(catalog.db, probes, options), like, unlike
    )


def ranker_for(search: Search) -> Ranker:
    method = search.options.method or ("image" if search.probe.mask is None else "region")
    ranker: Any = import_module(f"likecase.search.methods.{METHODS[method]}").ranker(search)
    if search.like or search.unlike:
        ranker = FeedbackRanker(search, ranker)
    if search.options.learned:
        ranker = LearnedRanker(search, ranker, search.options.learned)
    return cast("Ranker", ranker)


def one_slice(probes: Sequence[Probe]) -> Probe:
    """Return the only probe, or the one where a 3-D mask is largest."""
    if len(probes) == 1:
        return probes[0]
    if all(probe.mask is None for probe in probes):
        raise QueryError(f"the query has {len(probes)} frames; say which, or give a mask")
    return max(probes, key=lambda probe: 0 if probe.mask is None else int(probe.mask.sum()))


def _as_list(examples: Sequence[Example | Query] | Example | Query | None) -> list[Example | Query]:
    if isinstance(examples, list | tuple | set):
        return list(examples)
    if getattr(examples, "ndim", 0) == 1 and examples.dtype.kind in "iu":  # type: ignore[union-attr]
        return list(examples)  # type: ignore[arg-type]
    return [] if examples is None else [examples]  # type: ignore[list-item]
