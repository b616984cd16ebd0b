"""Search by words: in reports, and in pictures where the encoder has a text tower."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from likecase.arrays import Floats, Integers
from likecase.errors import QueryError
from likecase.language.expression import sought
from likecase.language.snippets import best_match, headline
from likecase.records import REPORT, Hit, Query
from likecase.search.options import Options
from likecase.search.patients import select_for_words
from likecase.search.probe import SearchContext
from likecase.search.survey import Survey
from likecase.store.catalog import Catalog
from likecase.store.filters import Says, Selection
from likecase.store.images import PICTURED
from likecase.store.reports import ReportMatches

UNREPORTED = 1.0
"""Added to the distance of an image that is found by its picture: more than any report's."""
FIRST_REPORTS = 32
NO_REPORTS = (
    "this archive has no reports; add a table with a report column, DICOM SR, or text files "
    "named for their accession numbers"
)

Found = tuple[float, int]
"""A distance and an image."""


def search_text(context: SearchContext, query: Query, options: Options) -> tuple[str, list[Hit]]:
    """Return the method's name and the hits for words alone. Call it inside `Catalog.read`."""
    catalog, text = context.catalog, query.text or ""
    refuse_what_needs_an_image(query, options)
    selection = select_for_words(context, query.patient, options)
    by_picture = options.method == "image"
    has_tower = context.encoder.has_text_tower
    if not has_tower and (by_picture or not _has_reports(context)):
        lacks = f"the encoder {context.encoder.name} has no text tower to find pictures with"
        raise QueryError(lacks if by_picture else f"{NO_REPORTS}; and {lacks}")
    found: list[Found] = []
    met: set[Hashable] = set()

    def take(groups: Iterator[tuple[float, Integers]]) -> None:
        for distance, images in groups:
            if distance > options.limit:
                return
            for image in _representatives(catalog, images, options, met):
                found.append((distance, image))
                if len(found) == options.most:
                    return

    if not by_picture:
        take(_by_report(catalog, _matches(context, text), selection))
    reported = len(found)
    if has_tower and len(found) < options.most:
        if not by_picture and catalog.reports.any():
            with_report = catalog.filters.passing({REPORT: {"min": None}})  # Any value.
            selection = replace(selection, without=np.union1d(selection.without, with_report))
        if len(selection.without) < len(catalog):
            offset = 0 if by_picture else UNREPORTED
            take(_by_picture(catalog, context.encoder.embed_text(text), selection, offset))
    stored = catalog.images.fetch([image for _, image in found])
    pictures = catalog.images.thumbnails([image.id for image in stored[:PICTURED]])
    hits = [
        image.as_hit(distance=distance, thumbnail=pictures.get(image.id))
        for image, (distance, _) in zip(stored, found, strict=True)
    ]
    for hit in hits[reported:]:
        hit.details["summary"] = "by its picture"
    add_snippets(catalog, hits[:reported], text)
    add_snippets(catalog, hits[reported:], None)
    return "image" if by_picture else "text", hits


def survey_reports(catalog: Catalog, text: str) -> Survey:
    """Count the reports, and those that match each statement, for BM25 over several archives."""
    reports = catalog.reports
    stating = tuple(len(reports.matching(each).terms) for each in sought(reports.parse(text)))
    return Survey(has_reports=reports.ever(), reports=len(reports), stating=stating)


def narrowed(context: SearchContext, options: Options, text: str) -> Options:
    """Return options that let through only the images whose reports match some words."""
    if not _has_reports(context):
        raise QueryError(NO_REPORTS)
    if not isinstance(where := options.where or {}, Mapping):
        return options  # The filter refuses it, and says why.
    return replace(options, where={**where, "": Says(text)})


def add_snippets(catalog: Catalog, hits: list[Hit], text: str | None) -> None:
    """Give each hit that has a report a line of it: what matches, or else its conclusion."""
    expression = None if text is None else catalog.reports.parse(text)
    for hit in hits:
        if (report := hit.fields.get(REPORT)) is None:
            continue
        if match := expression and best_match(str(report), expression):
            hit.details.update(snippet=match.snippet, assertion=match.assertion.name.lower())
        else:
            hit.details["snippet"] = headline(str(report))


def _has_reports(context: SearchContext) -> bool:
    return context.survey.has_reports if context.survey else context.catalog.reports.ever()


def _matches(context: SearchContext, text: str) -> ReportMatches:
    expression, survey = context.catalog.reports.parse(text), context.survey or Survey()
    counted = zip(sought(expression), survey.stating, strict=False)
    one_in = {statement: survey.reports / count for statement, count in counted if count}
    return context.catalog.reports.matching(expression, one_in)


def refuse_what_needs_an_image(query: Query, options: Options) -> None:
    """Raise QueryError if a query of words alone has an option that needs an image."""
    given = {
        "a mask": query.mask is not None,
        "a box": query.box is not None,
        "a frame": query.frame is not None,
        "unlike": bool(query.unlike),
        "a learned metric": bool(options.learned),
        f"the {options.method} method": options.method not in (None, "image"),
    }
    if needy := [name for name, is_given in given.items() if is_given]:
        raise QueryError(f"{needy[0]} needs an image, but the query has words alone")


def _by_report(
    catalog: Catalog, matches: ReportMatches, selection: Selection
) -> Iterator[tuple[float, Integers]]:
    """Yield each report's distance and its allowed images, the best first, then the latest."""
    distances, count = matches.distances.astype(np.float32), FIRST_REPORTS
    # Positive floats sort as their bits do, so one integer holds a distance and its place.
    waiting = distances.view(np.int32).astype(np.int64) << 32 | np.arange(len(distances))[::-1]
    while len(waiting):
        waiting.partition(min(count, len(waiting) - 1))
        batch = len(distances) - 1 - (np.sort(waiting[:count]) & 0xFFFFFFFF)
        waiting, count = waiting[count:], 4 * count
        terms, images = catalog.reports.images_of(matches.terms[batch])
        terms, images = terms[kept := selection.allows(images)], images[kept]
        starts, ends = (terms.searchsorted(matches.terms[batch], s) for s in ("left", "right"))
        for at in np.flatnonzero(ends > starts):
            yield float(distances[batch[at]]), images[starts[at] : ends[at]]


def _by_picture(
    catalog: Catalog, vector: Floats, selection: Selection, offset: float
) -> Iterator[tuple[float, Integers]]:
    """Yield every allowed scan, the nearest to a vector first."""
    count, done = 4 * FIRST_REPORTS, set[int]()
    while True:
        ids, distances = catalog.image_vectors.nearest(vector, count, selection)
        roles = catalog.images.groupings(ids)
        for image, distance in zip(ids.tolist(), distances.tolist(), strict=True):
            if image not in done and roles[image].role == "scan":
                done.add(image)
                yield offset + distance, np.array([image])
        if len(ids) < count:
            return
        count *= 8


def _representatives(
    catalog: Catalog, images: Integers, options: Options, met: set[Hashable]
) -> Iterator[int]:
    """Yield the image that stands for each group that has not been met. Series go by study."""
    if options.per == "image":
        yield from images.tolist()
        return
    for case in catalog.cases.covers(images):
        group = case.patient_key if options.per == "patient" else case.key
        if group not in met:
            met.add(group)
            yield case.image
