"""Run a search: resolve the query, choose the method, filter, rank and group."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, cast

from likecase.errors import QueryError
from likecase.records import Example, Hit, Query
from likecase.search import patients
from likecase.search.learning.feedback import FeedbackRanker
from likecase.search.learning.ranker import LearnedRanker
from likecase.search.methods import text
from likecase.search.options import METHODS, Options
from likecase.search.probe import Probe, SearchContext
from likecase.search.query import as_query, one_slice, resolve
from likecase.search.ranking import Ranker, Search, best_hits


def search(
    context: SearchContext,
    given: Query | Example,
    options: Options,
    *,
    whole_series: bool = False,
) -> tuple[str, list[Hit]]:
    """Return the name of the method that was used, and the hits."""
    query = as_query(given)
    with context.catalog.read():
        if query.image is None:
            return text.search_text(context, query, options)
        options = text.narrowed(context.catalog, options, query.text)
        method, hits = _search_by_image(context, query, options, whole_series=whole_series)
        text.add_snippets(context.catalog, hits, query.text)
        return method, hits


def _search_by_image(
    context: SearchContext, query: Query, options: Options, *, whole_series: bool
) -> tuple[str, list[Hit]]:
    probes = resolve(context, query, whole_series=whole_series)
    if _follows(probes, query, options):
        from likecase.search.methods.series.follow import follow

        return "follow", follow(probes, query, options)
    if whole_series or (len(probes) > 1 and options.method in (None, "image")):
        from likecase.search.methods.series import search_series

        return "series", search_series(probes, query, options)
    prepared = prepare(probes, query, options)
    ranker = ranker_for(prepared)
    return ranker.name, best_hits(prepared, ranker)


def _follows(probes: Sequence[Probe], query: Query, options: Options) -> bool:
    """Tell whether a lesion is to be followed through its patient's other studies."""
    ranked_otherwise = options.method or options.learned or query.like or query.unlike
    return options.same_patient and not ranked_otherwise and any(len(p.parts) for p in probes)


def describe(context: SearchContext, given: Query | Example, method: str | None) -> Query:
    """Return a query whose images are plain descriptors, for any archive with this encoder."""
    query = as_query(given)
    if query.image is None:
        return query
    with context.catalog.read():
        probes = resolve(context, query, whole_series=method == "series")
        as_series = method == "series" or (method is None and len(probes) > 1)
        if as_series and not any(len(probe.parts) for probe in probes):
            from likecase.search.methods.series.query import with_stored_outlines

            probes, _ = with_stored_outlines(probes)
        # A search by lesion looks close up at a mask's largest slice, and at those beside it.
        largest = probes.index(one_slice(probes)) if any(len(p.parts) for p in probes) else 0
        return Query(
            [
                probe.described(shapes=method == "shape", close_up=abs(index - largest) <= 1)
                for index, probe in enumerate(probes)
            ],
            text=query.text,
            patient=query.patient,
            like=[describe(context, each, method) for each in query.like],
            unlike=[describe(context, each, method) for each in query.unlike],
        )


def prepare(probes: Sequence[Probe], query: Query, options: Options) -> Search:
    probe = one_slice(probes)
    catalog = probe.catalog
    like, unlike = (
        [one_slice(resolve(probe.context, as_query(each))) for each in examples]
        for examples in (query.like, query.unlike)
    )
    if (like or unlike) and options.method and not METHODS[options.method].takes_feedback:
        raise QueryError(f"the {options.method} method takes no like or unlike")
    selection = patients.select(probes, options)
    return Search(catalog, probe, options, selection, like, unlike, slices=probes)


def ranker_for(search: Search) -> Ranker:
    method = search.options.method or ("image" if search.probe.mask is None else "region")
    module = import_module(f"likecase.search.methods.{METHODS[method].module}")
    ranker: Any = module.ranker(search)
    if (search.like or search.unlike) and not getattr(ranker, "is_taught", False):
        ranker = FeedbackRanker(search, ranker)
    if search.options.learned:
        ranker = LearnedRanker(search, ranker, search.options.learned)
    return cast("Ranker", ranker)
