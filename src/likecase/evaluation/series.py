"""Search with each labelled series of a cohort, for `evaluate` to judge."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likecase.arrays import Booleans, Integers
from likecase.errors import QueryError
from likecase.evaluation.protocol import Cohort, Protocol
from likecase.search import patients
from likecase.search.methods.series.learning import learned_score
from likecase.search.methods.series.query import stored_query
from likecase.search.methods.series.ranking import SeriesSearch
from likecase.search.methods.series.structures import stored_structures
from likecase.search.options import Options
from likecase.search.probe import SearchContext
from likecase.store.filters import Selection

DEEPEST = 200
"""How far a ranking of series is followed, since each has to be aligned."""


class SeriesAnswer(NamedTuple):
    row: int
    """The query's image in the cohort."""
    selection: Selection
    shown: list[tuple[int, float]]
    ranked: list[int]
    seconds: float


class SeriesTrials:
    """Samples the series that ask, and runs a search with each."""

    def __init__(
        self, context: SearchContext, cohort: Cohort, protocol: Protocol, options: Options
    ) -> None:
        self._context, self._cohort, self._protocol = context, cohort, protocol
        self._options = replace(options, where=None)
        self._outlined = protocol.outlines is not False and options.method != "image"
        self.depth = min(protocol.depth, DEEPEST)
        self.asked = self._sample(protocol.outlines or options.method == "shape")
        """The middle labelled scan of each series that asks."""

    def answers(self) -> Iterator[SeriesAnswer]:
        cohort, learned = self._cohort, self._options.learned
        for queries, answerers, teachers in cohort.rounds(learning=bool(learned)):
            for row in np.flatnonzero(queries & self.asked).tolist():
                yield self._answer(row, cohort.ids[answerers], cohort.ids[teachers])

    def _answer(self, row: int, only: Integers, teachers: Integers) -> SeriesAnswer:
        cohort, options, terms = self._cohort, self._options, self._context.catalog.terms
        started = time.perf_counter()
        query = stored_query(self._context, cohort.images[row].series, outlined=self._outlined)
        without = patients.select(query.probes, options, strict=False).without
        own = cohort.ids[cohort.patients == cohort.patients[row]]
        selection, learned = Selection(only, np.union1d(without, own)), None
        if options.learned:
            name = terms.known_field(options.learned)
            learned = learned_score(query, name, terms.labels(name).among(teachers), selection)

        def ranked(count: int | None) -> list[tuple[int, float]]:
            search = SeriesSearch(query, replace(options, k=count), selection, learned)
            return [(match.best_image(), distance) for distance, match in search.ranked()]

        shown = ranked(options.k)
        seconds = time.perf_counter() - started
        return SeriesAnswer(
            row, selection, shown, [image for image, _ in ranked(self.depth)], seconds
        )

    def _sample(self, needs_outlines: bool) -> Booleans:
        cohort, catalog = self._cohort, self._context.catalog
        rows: dict[int, list[int]] = {}
        for row, image in enumerate(cohort.images):
            if image.role == "scan":
                rows.setdefault(image.series, []).append(row)
        longer = catalog.images.series_of(catalog.images.in_longer_series()).tolist()
        able = [series for series in longer if series in rows]
        chosen: list[int] = []
        for series in np.random.default_rng(0).permutation(np.array(able, int)).tolist():
            if len(chosen) == self._protocol.queries:
                break
            if not needs_outlines or stored_structures(catalog, series):
                chosen.append(rows[series][len(rows[series]) // 2])
        if not chosen:
            has = "outlines on several slices" if able else "more than one image"
            raise QueryError(f"no labelled series has {has}")
        return np.isin(np.arange(len(cohort.ids)), chosen)
