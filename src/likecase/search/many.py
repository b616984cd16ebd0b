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

from likecase.errors import LikecaseError, QueryError
from likecase.features.lesion.novelty import WEAK_IMAGE
from likecase.io.walk import absolute
from likecase.records import REPORT, Example, Hit, Query
from likecase.search import engine, patients
from likecase.search.options import Options
from likecase.search.probe import Probe, SearchContext
from likecase.search.query import as_query, resolve
from likecase.store.filters import Selection
from likecase.store.images import PICTURED, StoredImage
from likecase.workers.pool import usable_cores

BATCH = 4096
GROWTH = 1, 3, 12
"""Times the hits that are wanted: how many candidates a query gets in each round."""
MOST_SPARE = 64
"""Further candidates, to make up for those of the query's own patient."""
GROUPS = {"image": "id", "series": "series", "patient": "patient_key"}

Answer = tuple[str, list[Hit]] | LikecaseError
"""The method and its hits, or why there are none."""
Ranked = list[tuple[int, float]]


def search_many(
    context: SearchContext, queries: Iterable[Query | Example], options: Options
) -> Iterator[Answer]:
    """Yield what `search` gives for each query, in their order."""
    if isinstance(queries, str) or not isinstance(queries, Iterable):
        raise QueryError("search_many takes a list of queries; use search for a single one")

    def alone(query: Query | Example) -> Answer:
        try:
            return engine.search(context, query, options)
        except LikecaseError as error:
            return error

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
                yield ("image", shared.hits(image)) if image in shared.ranked else next(rest)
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
    """Ranks stored images as the engine would, and passes over those that need more than this."""

    def __init__(self, context: SearchContext, options: Options, ids: set[int]) -> None:
        self._context, self._options, self._images = context, options, context.catalog.images
        self.ranked: dict[int, Ranked] = {}
        self._held = {image.id: image for image in self._images.existing(list(ids))}
        copied = set(self._images.with_copies(list(self._held)).tolist())
        waiting = self._left_out([image for image in self._held.values() if image.id not in copied])
        passing = context.catalog.filters.passing(options.where) if options.where else None
        self._among = Selection(passing)
        self._passing = {*np.array([*waiting], int)[self._among.allows(np.array([*waiting], int))]}
        for growth in GROWTH:
            waiting = self._rank(waiting, growth * int(options.most) + 1) if waiting else {}
        self._weak = WEAK_IMAGE if context.encoder.is_default else np.inf
        self._hits = self._found()

    def hits(self, query: int) -> list[Hit]:
        found = []
        for image, distance in self.ranked[query]:
            hit = object.__new__(Hit)  # Copying is several times as quick as constructing.
            own = vars(hit)
            own.update(vars(self._hits[image]))
            own["fields"], own["details"] = own["fields"].copy(), own["details"].copy()
            own["distance"], own["exact"] = distance, image == query
            own["weak"] = distance > self._weak
            found.append(hit)
        return found

    def _left_out(self, queries: list[StoredImage]) -> dict[int, frozenset[int]]:
        """Return the images that each query may not find."""
        if not self._options.other_patients:
            return {query.id: frozenset() for query in queries}
        found: dict[int, frozenset[int]] = {}
        known: dict[Hashable, frozenset[int]] = {}
        options = Options(other_patients=True)
        for query in (each for each in queries if each.patient is not None):
            if (key := (query.patient, query.study)) not in known:
                probe = Probe(self._context, query)
                probe.copies = [query]
                known[key] = frozenset(patients.select([probe], options).without.tolist())
            found[query.id] = known[key]
        return found

    def _rank(self, waiting: dict[int, frozenset[int]], count: int) -> dict[int, frozenset[int]]:
        """Rank the queries for which so many candidates are enough, and return the others."""
        vectors, most = self._context.catalog.image_vectors, int(self._options.most)
        spare = min(max(map(len, waiting.values())), MOST_SPARE)
        ids, distances = vectors.nearest_many(vectors.fetch([*waiting]), count + spare, self._among)
        limit = np.inf if self._options.threshold is None else self._options.threshold
        candidates = {}
        for query, *row in zip(waiting, ids.tolist(), distances.tolist(), strict=True):
            own = [(query, 0.0)] * (query in self._passing and query not in waiting[query])
            out = waiting[query] | {query, -1}
            own += [
                each for each in zip(*row, strict=True) if each[0] not in out and each[1] <= limit
            ]
            is_all = (row[0][-1] < 0 or row[1][-1] > limit) and len(own) <= count
            candidates[query] = own[:count], is_all
        new = {image for own, _ in candidates.values() for image, _ in own} - self._held.keys()
        self._held |= {image.id: image for image in self._images.existing(list(new))}
        group_of = attrgetter(GROUPS[self._options.per])
        for query, (own, is_all) in candidates.items():
            welcome, firsts = ("scan", self._held[query].role), dict[int, tuple[int, float]]()
            for each in own:
                if (image := self._held[each[0]]).role in welcome:
                    firsts.setdefault(group_of(image), each)
                else:  # The engine puts it last.
                    is_all = False
            if is_all or len(firsts) >= most:
                self.ranked[query] = list(firsts.values())[:most]
        return {query: out for query, out in waiting.items() if query not in self.ranked}

    def _found(self) -> dict[int, Hit]:
        ids = list({image for ranked in self.ranked.values() for image, _ in ranked})
        pictures = self._images.thumbnails(ids)
        hits = [self._held[image].as_hit(thumbnail=pictures.get(image)) for image in ids]
        if any(REPORT in hit.fields for hit in hits):
            from likecase.search.methods.text import add_snippets

            add_snippets(self._context.catalog, hits, None)
        return dict(zip(ids, hits, strict=True))
