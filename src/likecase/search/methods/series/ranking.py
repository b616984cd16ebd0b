"""Align shortlisted series until enough are found, and turn the best into hits."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

import numpy as np

from likecase.errors import QueryError
from likecase.records import Hit
from likecase.search.methods.series.focus import Focus
from likecase.search.methods.series.match import Match
from likecase.search.methods.series.query import SeriesQuery, prepare
from likecase.search.methods.series.shortlist import shortlist
from likecase.search.options import Options
from likecase.search.probe import Probe
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection
from likecase.store.images import PICTURED, StoredImage

BATCH = 4
SPARE = 4
"""At least this many series are aligned beyond those that are returned."""
EFFORT = 4000
"""And so many slices in all, since short series are cheap, and harder to tell apart."""
OVERHEAD = 40
"""What one more series costs, in slices."""


def search_series(
    catalog: Catalog, probes: Sequence[Probe], options: Options, selection: Selection
) -> list[Hit]:
    """Return a hit for each of the nearest series or patients. Call it inside `Catalog.read`."""
    if options.per == "image":
        raise QueryError("a series search gives one hit a series or a patient, not an image")
    query = prepare(probes)
    focus = Focus(catalog, query, selection) if query.areas.any() else None
    limit = np.inf if options.threshold is None else options.threshold
    best: dict[Hashable, Match] = {}
    effort = beyond = 0
    for aligned, match in enumerate(_matches(catalog, query, selection, focus), 1):
        effort += len(match.stack.ids) + OVERHEAD
        beyond = beyond + 1 if match.distance > limit else 0
        if match.distance <= limit:
            group = _patient(catalog, match) if options.per == "patient" else match.stack.series
            best[group] = min(best.get(group, match), match, key=_rank)
        enough = len(best) >= options.most + SPARE or beyond >= max(aligned / 2, 2 * SPARE)
        if enough and effort >= EFFORT:
            break
    chosen = sorted(best.values(), key=_rank)[: int(min(options.most, len(best)))]
    stored = catalog.images.fetch([match.best_image() for match in chosen])
    pictures = catalog.images.thumbnails([image.id for image in stored[:PICTURED]])
    return [
        image.as_hit(
            distance=match.distance,
            exact=match.exact,
            details=match.details(),
            thumbnail=pictures.get(image.id),
            **(focus.explain(image, match.place) if focus and match.place else {}),
        )
        for image, match in zip(stored, chosen, strict=True)
    ]


def _matches(
    catalog: Catalog, query: SeriesQuery, selection: Selection, focus: Focus | None
) -> Iterator[Match]:
    candidates = shortlist(catalog, query, selection, focus.leads.tolist() if focus else ())
    while batch := list(islice(candidates, BATCH)):
        for stack in catalog.images.stacks(batch):
            yield Match(query, stack, catalog.image_vectors.fetch(stack.ids), selection, focus)


def _patient(catalog: Catalog, match: Match) -> int:
    image = int(match.stack.ids[match.allowed][0])
    return catalog.images.groupings([image])[image].patient_key


def _rank(match: Match) -> tuple[float, bool, bool, int]:
    """Among exact copies, the query's own series comes first."""
    subject = match.query.probes[0].subject
    own = isinstance(subject, StoredImage) and subject.series == match.stack.series
    return match.distance, not match.exact, not own, match.stack.series
