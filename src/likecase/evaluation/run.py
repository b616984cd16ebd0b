"""Search an archive with its own labelled images, and judge the answers."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from likecase.archive import Archive
from likecase.arrays import Booleans, Integers
from likecase.errors import MaskError, QueryError
from likecase.evaluation import metrics
from likecase.evaluation.protocol import Cohort, Protocol
from likecase.evaluation.result import CURVE_RANKS, Evaluation, ScoredQuery
from likecase.records import Hit, Query
from likecase.search import engine
from likecase.search.keywords import takes_options
from likecase.search.learning.fit import using_metric
from likecase.search.learning.precision import average_precision, precision_by_rank
from likecase.search.options import DEFAULT_K, Options
from likecase.search.probe import SearchContext
from likecase.search.query import resolve
from likecase.search.ranking import Search, best_candidates, best_hits
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection


@takes_options
def evaluate(
    archive: Archive,
    protocol: Protocol | str,
    options: Options,
    *,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Evaluation:
    """Measure a search, whose options are `Archive.search`'s, against a field or a Protocol.

    No query is answered by its own patient, and a learned metric is fitted again without them.
    """
    protocol = Protocol(protocol) if isinstance(protocol, str) else protocol
    if options.same_patient or isinstance(options.narrow, str):
        raise QueryError("an evaluation takes neither same_patient nor a given class to narrow by")
    if protocol.teachers and options.method != "locate":
        raise QueryError("teachers are for the locate method")
    options = replace(options, k=options.k or DEFAULT_K, other_patients=True)
    catalog = archive.catalog
    with catalog.read():
        cohort = Cohort(catalog, protocol, options)
        if protocol.series:
            return _evaluate_series(archive.context, cohort, protocol, options, on_progress)
        outlines = (
            catalog.regions.largest_outlines()
            if _asks_with_outlines(catalog, protocol, options)
            else None
        )
        asked = _sample(cohort, outlines, protocol.queries)
        judge = _Judge(archive.context, cohort, replace(options, where=None), protocol.depth)
        teaching = cohort.teaching(protocol.teachers)
        trials: list[ScoredQuery | None] = []
        for queries, answerers, teachers in cohort.rounds(learning=bool(options.learned)):
            if not (queries & asked).any():
                continue
            only, taught_by = cohort.ids[answerers & ~teaching], cohort.ids[answerers & teaching]
            learned = options.learned
            with using_metric(catalog, learned, cohort.ids[teachers]) if learned else nullcontext():
                for row in np.flatnonzero(queries & asked).tolist():
                    outline = outlines and outlines[cohort.images[row].id]
                    trials.append(judge.ask(row, outline or None, only, taught_by))
                    on_progress(len(trials), int(asked.sum()))
    method = options.method or ("region" if outlines else "image")
    return _evaluation(protocol, options, method, cohort, trials)


def _evaluate_series(
    context: SearchContext,
    cohort: Cohort,
    protocol: Protocol,
    options: Options,
    on_progress: Callable[[int, int], None],
) -> Evaluation:
    from likecase.evaluation.series import SeriesTrials

    asking, trials = SeriesTrials(context, cohort, protocol, options), []
    judge = _Judge(context, cohort, options, asking.depth)
    for row, selection, shown, ranked, seconds in asking.answers():
        trials.append(judge.score(row, None, selection, shown, ranked, seconds))
        on_progress(len(trials), int(asking.asked.sum()))
    method = f"series by {options.method}" if options.method else "series"
    return _evaluation(protocol, options, method, cohort, trials)


def _evaluation(
    protocol: Protocol,
    options: Options,
    method: str,
    cohort: Cohort,
    trials: list[ScoredQuery | None],
) -> Evaluation:
    if not (judged := [trial for trial in trials if trial]):
        raise QueryError(f"no query shares its {protocol.field} with a patient who may answer it")
    return Evaluation(protocol, options, method, len(cohort.ids), judged, len(trials) - len(judged))


class _Judge:
    """Runs single queries, and scores their rankings against the cohort's labels."""

    def __init__(
        self, context: SearchContext, cohort: Cohort, options: Options, depth: int
    ) -> None:
        self._context, self._cohort, self._options, self._depth = context, cohort, options, depth

    def ask(
        self, row: int, outline: int | None, only: Integers, teachers: Integers
    ) -> ScoredQuery | None:
        """Run and score one query. Return None if nothing that may answer it is relevant.

        Only the outlines of `teachers` teach, since a hit's own would give its place away.
        """
        started = time.perf_counter()
        search = self._prepare(row, outline, only)
        search = replace(search, teachers=Selection(teachers, search.selection.without))
        hits: list[Hit] = []
        try:
            ranker = engine.ranker_for(search)
            hits = best_hits(search, ranker)
            shown = [(hit.id, hit.distance) for hit in hits]
            seconds = time.perf_counter() - started
            deep = replace(search, options=replace(self._options, k=self._depth))
            ranked = [candidate.image for candidate in best_candidates(deep, ranker)]
        except MaskError:  # The method found nothing to go by, which counts against it.
            shown, ranked, seconds = [], [], time.perf_counter() - started
        trial = self.score(row, outline, search.selection, shown, ranked, seconds)
        if trial is None or outline is None or self._options.method != "locate":
            return trial
        regions = self._context.catalog.regions
        truth, label = regions.on([hit.id for hit in hits]), regions.get(outline).label
        placed = sum(metrics.is_placed(hit, truth, label) for hit in hits)
        return replace(trial, placed=placed / self._options.most)

    def score(
        self,
        row: int,
        outline: int | None,
        selection: Selection,
        shown: list[tuple[int, float]],
        ranked: list[int],
        seconds: float,
    ) -> ScoredQuery | None:
        cohort, k = self._cohort, int(self._options.most)
        allowed, alike = selection.allows(cohort.ids), cohort.labels == cohort.labels[row]
        if not (relevant := len(np.unique(cohort.units[allowed & alike]))):
            return None
        hits = alike[np.searchsorted(cohort.ids, ranked)]
        found = int(alike[np.searchsorted(cohort.ids, [image for image, _ in shown])].sum())
        reachable = min(relevant, self._depth)
        return ScoredQuery(
            image=cohort.images[row].id,
            outline=outline,
            label=str(cohort.values[cohort.labels[row]]),
            patient=int(cohort.patients[row]),
            fold=0 if cohort.folds is None else int(cohort.folds[row]),
            shown=shown,
            seconds=seconds,
            precision=found / k,
            recall=found / relevant,
            average_precision=average_precision(hits, reachable),
            chance=relevant / len(np.unique(cohort.units[allowed])),
            by_rank=precision_by_rank(hits, CURVE_RANKS),
            by_recall=metrics.precision_by_recall(hits, reachable),
        )

    def _prepare(self, row: int, outline: int | None, only: Integers) -> Search:
        cohort, image = self._cohort, self._cohort.images[row]
        example = self._context.catalog.regions.get(outline) if outline else image.id
        query = Query(example, patient=None if image.patient else f"unknown {image.series}")
        search = engine.prepare(resolve(self._context, query), query, self._options)
        own = cohort.ids[cohort.patients == cohort.patients[row]]
        return replace(search, selection=Selection(only, np.union1d(search.selection.without, own)))


def _asks_with_outlines(catalog: Catalog, protocol: Protocol, options: Options) -> bool:
    if protocol.outlines is not None:
        return protocol.outlines
    if options.method == "shape":
        return "automatic" not in catalog.regions.counts()
    return options.method in ("region", "locate")


def _sample(cohort: Cohort, outlines: dict[int, int] | None, most: int) -> Booleans:
    able = [
        image.role == "scan" and (outlines is None or image.id in outlines)
        for image in cohort.images
    ]
    if not any(able):
        raise QueryError(
            "no labelled image is a scan"
            if outlines is None
            else "no labelled image has an outline to search with; add masks, or for the shape "
            "method run `likecase segment`"
        )
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(able))[:most]
    return np.isin(np.arange(len(able)), chosen)
