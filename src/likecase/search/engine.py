"""Run a search: resolve the query, choose the method, filter, rank and group."""

from collections.abc import Sequence
from importlib import import_module
from typing import cast

from likecase.errors import QueryError
from likecase.records import REPORT, Example, Hit, Query
from likecase.search import describing, patients
from likecase.search.learning.feedback import FeedbackRanker
from likecase.search.learning.ranker import LearnedRanker
from likecase.search.options import METHODS, Options
from likecase.search.probe import Probe, SearchContext
from likecase.search.query import as_query, one_slice, resolve
from likecase.search.ranking import MethodRanker, Ranker, Search, VectorRanker, best_hits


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
            from likecase.search.methods.text import search_text

            return search_text(context, query, options)
        options = with_words(context, query, options)
        method, hits = _search_by_image(context, query, options, whole_series=whole_series)
        if any(REPORT in hit.fields for hit in hits):
            from likecase.search.methods.text import add_snippets

            add_snippets(context.catalog, hits, query.text)
        return method, hits


def with_words(context: SearchContext, query: Query, options: Options) -> Options:
    """Return options in which the words beside an image are a filter."""
    if query.text is None:
        return options
    from likecase.search.methods.text import narrowed

    return narrowed(context, options, query.text)


def _search_by_image(
    context: SearchContext, query: Query, options: Options, *, whole_series: bool
) -> tuple[str, list[Hit]]:
    probes = resolve(context, query, whole_series=whole_series)
    has_lesion = any(len(probe.parts) and not probe.parts_are_stored for probe in probes)
    if has_lesion and follows_lesions(query, options):
        from likecase.search.methods.series.follow import follow

        return "follow", follow(probes, query, options)
    if whole_series or (len(probes) > 1 and compares_series(options)):
        from likecase.search.methods.series import search_series

        return "series", search_series(probes, query, options)
    prepared = prepare(probes, query, options)
    ranker = ranker_for(prepared)
    return ranker.name, best_hits(prepared, ranker)


def follows_lesions(query: Query, options: Options) -> bool:
    """Tell whether a lesion, if the query has one, is followed through its patient's studies."""
    ranked_otherwise = options.method or options.learned or query.like or query.unlike
    return options.same_patient and not ranked_otherwise


def compares_series(options: Options) -> bool:
    """Tell whether a query of several slices is a series search."""
    return options.method in (None, "image")


def describe(context: SearchContext, given: Query | Example, method: str | None) -> Query:
    """Return a query whose images are plain descriptors, for any archive with this encoder."""
    with context.catalog.read():
        return describing.describe(context, given, method)


def prepare(probes: Sequence[Probe], query: Query, options: Options) -> Search:
    """Choose the query's slice, resolve its feedback, and select the images that may be hits."""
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
    """Return the method's ranker, inside those for feedback and for a learned metric."""
    own = method_ranker(search)
    ranker: VectorRanker = own
    if (search.like or search.unlike) and not own.is_taught:
        ranker = FeedbackRanker(search, own)
    learned = search.options.learned
    return LearnedRanker(search, ranker, learned) if learned else ranker


def method_ranker(search: Search) -> MethodRanker:
    """Return the ranker of the named method, or of the one that suits the query.

    A method that takes neither feedback nor a metric gives a plain `Ranker`.
    """
    method = search.options.method or ("image" if search.probe.mask is None else "region")
    module = import_module(f"likecase.search.methods.{METHODS[method].module}")
    return cast("MethodRanker", module.ranker(search))
