"""Match shortlisted series until enough are found, and rank them."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

import numpy as np

from likecase.errors import QueryError
from likecase.records import Example, Hit, Query
from likecase.search import patients
from likecase.search.learning.fit import metric_for
from likecase.search.methods.series.focus import Focus
from likecase.search.methods.series.learning import LearnedScore, learned_score
from likecase.search.methods.series.match import SeriesMatch, StoredSeries, as_hits, load_series
from likecase.search.methods.series.query import SeriesQuery, prepare
from likecase.search.methods.series.shortlist import shortlist
from likecase.search.methods.series.structures import by_volumes
from likecase.search.options import Options
from likecase.search.probe import Probe
from likecase.search.query import as_query, resolve
from likecase.store.filters import Selection

BATCH = 4
SPARE = 4
"""At least this many series are aligned beyond those that are returned."""
EFFORT = 4000
"""And so many slices in all, since short series are cheap, and harder to tell apart."""
OVERHEAD = 40
"""What one more series costs, in slices."""

RankedMatch = tuple[float, SeriesMatch]


def search_series(probes: Sequence[Probe], given: Query, options: Options) -> list[Hit]:
    """Return a hit for each of the nearest series or patients. Call it inside `Catalog.read`."""
    query, catalog = prepare(probes, outlined=options.method != "image"), probes[0].catalog

    def examples(chosen: Iterable[Example | Query]) -> list[SeriesQuery]:
        resolved = (resolve(query.context, as_query(each), whole_series=True) for each in chosen)
        return [prepare(own, outlined=query.structures is not None) for own in resolved]

    selection = patients.select(query.probes, options)
    learned = None
    if options.learned:
        name, metric = metric_for(catalog, options.learned)
        learned = learned_score(query, name, metric.labels(catalog, name), selection)
    search = SeriesSearch(query, options, selection, learned)
    hits = as_hits(catalog, search.ranked(examples(given.like), examples(given.unlike)))
    for hit in hits if options.learned and not learned else ():
        hit.details["summary"] += f"; unlike what {options.learned} was learned from"
    return hits


class SeriesSearch:
    """Aligns shortlisted series with one query, until enough hits are found."""

    def __init__(
        self,
        query: SeriesQuery,
        options: Options,
        selection: Selection,
        learned: LearnedScore | None = None,
    ) -> None:
        if options.per == "image":
            raise QueryError("a series search gives one hit a series or a patient, not an image")
        if options.method not in (None, "image", "shape") or options.weights or options.narrow:
            raise QueryError(
                "a series search takes no method but image, for appearance alone, or shape, "
                "for structures alone; and neither weights nor narrow"
            )
        if options.method == "shape" and query.structures is None:
            raise QueryError("comparing series by shape needs a mask or outlines on several slices")
        self._query, self._options, self._selection = query, options, selection
        self._catalog, self._learned = query.context.catalog, learned
        self._by_shape = options.method == "shape"
        # Structures need no patch tokens, so with them an encoder that has none still serves.
        able = not query.structures or query.patches(int(query.areas.argmax()))
        focused = query.areas.any() and able and not self._by_shape
        self._focus = Focus(self._catalog, query, selection) if focused else None

    def ranked(
        self, like: Sequence[SeriesQuery] = (), unlike: Sequence[SeriesQuery] = ()
    ) -> list[RankedMatch]:
        """Return the best match of each of the nearest groups, with its distance."""
        options = self._options
        if self._by_shape and (like or unlike):
            raise QueryError("the shape method takes no like or unlike")
        best: dict[Hashable, RankedMatch] = {}
        effort = beyond = 0
        for aligned, stored in enumerate(self._candidates(like), 1):
            match = SeriesMatch(self._query, stored, self._focus)
            if self._by_shape and not match.pairing:
                continue
            found = self._distance(match, stored, like, unlike), match
            effort += len(match.stack.ids) + OVERHEAD
            beyond = beyond + 1 if found[0] > options.limit else 0
            if found[0] <= options.limit:
                group = self._patient(match) if options.per == "patient" else match.stack.series
                best[group] = min(best.get(group, found), found, key=_rank)
            enough = len(best) >= options.most + SPARE or beyond >= max(aligned / 2, 2 * SPARE)
            if enough and effort >= EFFORT:
                break
        return sorted(best.values(), key=_rank)[: int(min(options.most, len(best)))]

    def _distance(
        self,
        match: SeriesMatch,
        stored: StoredSeries,
        like: Sequence[SeriesQuery],
        unlike: Sequence[SeriesQuery],
    ) -> float:
        if self._by_shape and match.pairing:
            return match.pairing.distance
        distance = match.distance
        if like or unlike:
            liked = [distance, *(SeriesMatch(example, stored).distance for example in like)]
            distance = (min(liked) + float(np.mean(liked))) / 2
        if unlike:  # Giacinto and Roli's score: the share of the way to the nearest bad example.
            nearest = min(SeriesMatch(example, stored).distance for example in unlike)
            distance = distance / (distance + nearest) if nearest else 1.0
        return self._learned.distance(stored, distance) if self._learned else distance

    def _candidates(self, like: Sequence[SeriesQuery]) -> Iterator[StoredSeries]:
        """Yield every series that may be a hit, taking turns among the shortlists."""
        catalog, selection, lists = self._catalog, self._selection, []
        leads = self._focus.leads.tolist() if self._focus else []
        for query in (self._query, *like):
            if not self._by_shape:
                lists.append(shortlist(catalog, query, selection, leads))
            if query.structures:
                lists.append(iter(by_volumes(catalog, query.structures, selection)))
        if self._learned:
            lists.append(shortlist(catalog, self._query, self._learned.likeliest(selection), ()))
        new = _in_turn(lists)
        while batch := list(islice(new, BATCH)):
            yield from load_series(catalog, batch, selection)

    def _patient(self, match: SeriesMatch) -> int:
        image = int(match.stack.ids[match.allowed][0])
        return self._catalog.images.groupings([image])[image].patient_key


def _in_turn(shortlists: Sequence[Iterator[int]]) -> Iterator[int]:
    met = set()
    for series in chain.from_iterable(zip_longest(*shortlists)):
        if series is not None and series not in met:
            met.add(series)
            yield series


def _rank(found: RankedMatch) -> tuple[float, bool, bool, int]:
    """Return the key to sort matches by. Among exact copies, the query's own series is first."""
    distance, match = found
    stored = match.query.probes[0].stored
    own = stored is not None and stored.series == match.stack.series
    return distance, not match.exact, not own, match.stack.series
