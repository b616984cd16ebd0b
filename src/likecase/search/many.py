"""Answer many queries at once.

Stored images that ask for whole images share their reads and their arithmetic. Any other query,
and any that this leaves in doubt, goes through the engine, on as many threads as there are cores.
"""

import os
from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from numbers import Integral
from operator import attrgetter

import numpy as np

from likecase.arrays import Integers
from likecase.errors import LikecaseError, QueryError
from likecase.features.lesion.novelty import WEAK_IMAGE
from likecase.io.walk import absolute
from likecase.records import REPORT, Example, Hit, Query
from likecase.render.hits import Hits
from likecase.search import engine, patients
from likecase.search.options import Options
from likecase.search.probe import Probe, SearchContext
from likecase.search.query import as_query, resolve
from likecase.store.filters import Selection
from likecase.store.images import PICTURED, StoredImage
from likecase.workers.pool import usable_cores

BATCH = 4096
GROWTH = 1, 4, 16, 64
"""Times the hits that are wanted: how many candidates a query gets in each round."""
GROUPS = {"image": "id", "series": "series", "patient": "patient_key"}

Ranked = list[tuple[int, float]]


def search_many(
    context: SearchContext, queries: Iterable[Query | Example], options: Options
) -> list[Hits]:
    """Return each query's hits, in their order, or raise the first query's error."""
    found = []
    for number, answer in enumerate(answer_each(context, queries, options)):
        if isinstance(answer, LikecaseError):
            answer.add_note(f"That is query {number}, counted from 0.")
            raise answer
        found.append(answer)
    return found


def answer_each(
    context: SearchContext, queries: Iterable[Query | Example], options: Options
) -> Iterator[Hits | LikecaseError]:
    """Yield each query's hits or its error, in their order."""
    if isinstance(queries, str) or not isinstance(queries, Iterable):
        raise QueryError("search_many takes a list of queries; use search for a single one")

    def alone(query: Query | Example) -> Hits | LikecaseError:
        try:
            method, hits = engine.search(context, query, options)
        except LikecaseError as error:
            return error
        return Hits(hits, method=method)

    waiting = iter(queries)
    while batch := list(islice(waiting, BATCH)):
        with context.catalog.read():
            ids = [_stored_image(context, query, options) for query in batch]
            shared = _Batch(context, options, set(ids))
        threads = ThreadPoolExecutor(usable_cores())
        try:
            others = (q for q, image in zip(batch, ids, strict=True) if image not in shared.ranked)
            rest = threads.map(alone, others)
            for image in ids:
                yield shared.hits(image) if image in shared.ranked else next(rest)
        finally:
            threads.shutdown(cancel_futures=True)


def _stored_image(context: SearchContext, given: Query | Example, options: Options) -> int:
    """Return the stored image that a query is, if it asks for whole images like it; or else 0."""
    plain = not (options.learned or options.same_patient) and options.method in (None, "image")
    if not plain or options.most > PICTURED:
        return 0
    if isinstance(given, Query):
        query = as_query(given) if given.image is not None else given
        marks = query.text, query.pick, query.frame, query.mask, query.box, query.patient
        if query.image is None or query.like or query.unlike or any(m is not None for m in marks):
            return 0
        given = query.image
    if isinstance(given, Hit):
        return 0 if given.region or given.box or given.archive else given.id
    if (
        isinstance(given, str | os.PathLike)
        and len(context.catalog.images.at(absolute(given))) == 1
    ):
        with suppress(LikecaseError):
            subjects = [probe.subject for probe in resolve(context, Query(given))]
            return subjects[0].id if isinstance(subjects[0], StoredImage) else 0
    is_id = isinstance(given, Integral) and not isinstance(given, bool)
    return int(given) if is_id and 0 < given < 2**63 else 0  # type: ignore[arg-type, operator]


class _Batch:
    """Ranks many stored images at once, as the engine would. It leaves out those it cannot."""

    def __init__(self, context: SearchContext, options: Options, ids: set[int]) -> None:
        self._context, self._options, self._images = context, options, context.catalog.images
        self.ranked: dict[int, Ranked] = {}
        self._held = {image.id: image for image in self._images.existing(list(ids))}
        copied = set(self._images.with_copies(list(self._held)).tolist())
        waiting = self._left_out([image for image in self._held.values() if image.id not in copied])
        passing = context.catalog.filters.passing(options.where) if options.where else None
        self._among = Selection(passing)
        for growth in GROWTH:
            waiting = self._rank(waiting, growth * int(options.most) + 2) if waiting else {}
        self._weak = WEAK_IMAGE if context.encoder.is_default else np.inf
        self._hits = self._found()

    def hits(self, query: int) -> Hits:
        found = Hits(method="image")
        for image, distance in self.ranked[query]:
            hit = object.__new__(Hit)  # Copying is several times as quick as constructing.
            own = vars(hit)
            own.update(vars(self._hits[image]))
            own["fields"], own["details"] = own["fields"].copy(), own["details"].copy()
            own["distance"], own["exact"] = distance, image == query
            own["weak"] = distance > self._weak
            found.append(hit)
        return found

    def _left_out(self, queries: list[StoredImage]) -> dict[int, Integers]:
        """Return the images that each query may not find."""
        if not self._options.other_patients:
            return dict.fromkeys((query.id for query in queries), Selection().without)
        found: dict[int, Integers] = {}
        known: dict[Hashable, Integers] = {}
        options = Options(other_patients=True)
        for query in (each for each in queries if each.patient is not None):
            if (key := (query.patient, query.study)) not in known:
                probe = Probe(self._context, query)
                probe.copies = [query]
                known[key] = patients.select([probe], options).without
            found[query.id] = known[key]
        return found

    def _rank(self, waiting: dict[int, Integers], count: int) -> dict[int, Integers]:
        """Rank the queries for which so many candidates are enough, and return the others."""
        options, vectors = self._options, self._context.catalog.image_vectors
        without = list(waiting.values()) if options.other_patients else []
        ids, distances = vectors.nearest_many(
            vectors.fetch([*waiting]), count, self._among, without
        )
        # A query finds itself first, whatever rounding or an equal vector would make of it.
        distances[ids == np.array([*waiting])[:, np.newaxis]] = -1
        order, most = distances.argsort(kind="stable"), int(options.most)
        ids, distances = np.take_along_axis(ids, order, 1), np.take_along_axis(distances, order, 1)
        if options.threshold is not None:
            ids[distances > options.threshold] = -1
        self._hold(ids[:, :most])
        group_of = attrgetter(GROUPS[options.per])
        for query, *row in zip(waiting, ids.tolist(), distances.clip(0).tolist(), strict=True):
            welcome, firsts = ("scan", self._held[query].role), dict[int, tuple[int, float]]()
            is_all = row[0][-1] < 0
            for image, distance in zip(*row, strict=True):
                if image < 0 or len(firsts) == most:
                    break
                if image not in self._held:
                    self._hold(ids)
                if (stored := self._held[image]).role in welcome:
                    firsts.setdefault(group_of(stored), (image, distance))
                else:  # The engine puts it last.
                    is_all = False
            if is_all or len(firsts) == most:
                self.ranked[query] = list(firsts.values())
        return {query: out for query, out in waiting.items() if query not in self.ranked}

    def _hold(self, ids: Integers) -> None:
        new = set(ids.ravel().tolist()).difference(self._held)
        self._held |= {image.id: image for image in self._images.existing(list(new))}

    def _found(self) -> dict[int, Hit]:
        ids = list({image for ranked in self.ranked.values() for image, _ in ranked})
        pictures = self._images.thumbnails(ids)
        hits = [self._held[image].as_hit(thumbnail=pictures.get(image)) for image in ids]
        if any(REPORT in hit.fields for hit in hits):
            from likecase.search.methods.text import add_snippets

            add_snippets(self._context.catalog, hits, None)
        return dict(zip(ids, hits, strict=True))
