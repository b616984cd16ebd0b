"""Work out what a teaching set would hold, and which series a person must look at first."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from likecase.arrays import Pixels
from likecase.errors import MaskError, QueryError, ReadError
from likecase.features.burned_in import BurnedInText, find_text
from likecase.io.identifying import Identifying, read_identifying
from likecase.language.sentences import sentences
from likecase.publishing.redacting import Redactor, is_identifier
from likecase.records import REPORT, Box, Fields, Hit, Image, Location, plain_name
from likecase.render.anonymous import (
    COLLECTION_NAME,
    EXAMPLES,
    LARGEST_NUMBER,
    NOTE,
    NUMBERS,
    UNLISTED,
    ExportField,
    anonymise,
    chosen_fields,
    fields_with_note,
    review_fields,
)
from likecase.store.catalog import Catalog
from likecase.store.clearances import Clearance
from likecase.store.images import StoredImage
from likecase.workers.originals import map_originals
from likecase.workers.pool import WorkerPool

HISTORY, REGION_LABEL = "history", "region_label"
"""The names under which a report's indication, and the labels of marks, are picked."""
UNTAUGHT = dict.fromkeys(("rows", "columns", "role", "split", "fold"), "of no use to a student")
EVERY_FIELD = "*"
RARE = 10
"""Text on fewer than one slice in ten counts only if it has a long line."""
UNTITLED = "Teaching cases"

Clearances = dict[int, Clearance]
"""By image."""


@dataclass(frozen=True)
class TeachingSeries:
    """A series that a collection has an image of."""

    images: list[int]
    """In anatomical order."""
    start: int
    """The image that it opens at: the one that was saved."""
    held: str | None
    """Why it is held back. None if it goes out."""
    suspect: int
    """The image to look at, if it is held back."""
    text: list[Box]
    """Around what looks like text in that image."""
    blanked: list[Box]
    passed: bool
    readable: bool = True


@dataclass(frozen=True)
class TeachingCase:
    """What goes out of one study. It is left out while all of its series are held back."""

    fields: Fields
    """The chosen ones, as they will be written."""
    series: list[TeachingSeries]
    marks: dict[int, str]
    """The outlines by id, each with its label if labels are chosen."""

    @property
    def going(self) -> list[TeachingSeries]:
        return [series for series in self.series if not series.held]


@dataclass(frozen=True)
class TeachingSet:
    """All that `publish` will write, and all that it will not."""

    title: str
    cases: list[TeachingCase]
    sent: list[ExportField]
    kept: list[ExportField]
    """The fields that could be picked, and stay."""

    @property
    def held(self) -> list[TeachingSeries]:
        """The series that are held back."""
        return [series for case in self.cases for series in case.series if series.held]


class Decision(NamedTuple):
    """What a person says of an image's series. None leaves that part as it is."""

    image: int
    blank: Sequence[Sequence[float]] | None = None
    passed: bool | None = None


def review(
    catalog: Catalog,
    workers: WorkerPool,
    collection: str | int,
    include: Collection[str],
    exclude: Collection[str],
    assuming: Sequence[Decision] = (),
) -> TeachingSet:
    """Read every original, and return the set with the safe fields and the included ones.

    The decisions in `assuming` are tried out, and not stored.
    """
    assumed = _clearances_after(catalog, assuming)
    chosen = catalog.collections.named(collection)
    name, saved = chosen.name, catalog.collections.cases(chosen.id)
    if not saved:
        raise QueryError(f"the collection {name!r} has no cases")
    by_case: dict[int, list[Hit]] = defaultdict(list)
    keys = catalog.cases.keys([hit.id for hit in saved])
    for hit in saved:
        by_case[keys[hit.id]].append(hit)
    judged = {each.name: each for each in review_fields(saved) if not is_identifier(each.name)}
    doubts = {own: each.withheld or UNTAUGHT.get(own) for own, each in judged.items()}
    doubts = {HISTORY: UNLISTED, **doubts, REGION_LABEL: UNLISTED, COLLECTION_NAME: UNLISTED}
    known = [*doubts, NOTE, REPORT, EVERY_FIELD]
    include, exclude = _as_spelt(include, known), _as_spelt(exclude, known)
    _refuse_unknown(include, known)
    include = doubts if EVERY_FIELD in include else include
    sent = chosen_fields([own for own, why in doubts.items() if not why], include, exclude)

    cases, title = [], name
    examples: dict[str, list[str]] = defaultdict(list)
    for hits in by_case.values():
        case, redactor = _review_case(catalog, workers, hits, doubts, assumed)
        title = redactor.redact(title)
        for own, value in [*case.fields.items(), *((REGION_LABEL, v) for v in case.marks.values())]:
            examples[own] += [str(value)] * (value != "")
        fields = {own: value for own, value in case.fields.items() if own in sent}
        marks = case.marks if REGION_LABEL in sent else dict.fromkeys(case.marks, "")
        cases.append(replace(case, fields=fields, marks=marks))
    examples[COLLECTION_NAME] = [title]
    listed = [
        ExportField(own, doubts[own], list(dict.fromkeys(examples[own]))[:EXAMPLES])
        for own in sorted(doubts, key=lambda own: doubts[own] is not None)
        if examples[own]
    ]
    return TeachingSet(
        title if COLLECTION_NAME in sent else UNTITLED,
        cases,
        [each for each in listed if each.name in sent],
        [each for each in listed if each.name not in sent],
    )


def clear_burned_in(
    catalog: Catalog, image: int, blank: Sequence[Sequence[float]] | None, passed: bool | None
) -> None:
    """Record the boxes to blank in an image's series, and whether a person has passed it."""
    with catalog.write():
        decided = _clearances_after(catalog, [Decision(image, blank, passed)])
        for clearance in set(decided.values()):
            catalog.clearances.set(decided, clearance)


def _clearances_after(catalog: Catalog, decisions: Sequence[Decision]) -> Clearances:
    """Return what some decisions, in turn, would make of their series' clearances."""
    decided: Clearances = {}
    for image, blank, passed in decisions:
        own = catalog.images.get(image)
        held = _clearances(catalog, catalog.images.of_series([own.series]).tolist(), decided)
        boxes = dict.fromkeys(box for each in held.values() for box in each.blanked)
        chosen = boxes if blank is None else [_checked(box, own) for box in blank]
        passed = all(each.passed for each in held.values()) if passed is None else passed
        decided |= dict.fromkeys(held, Clearance(passed, tuple(chosen)))
    return decided


def _clearances(catalog: Catalog, ids: list[int], assumed: Clearances) -> Clearances:
    return {image: assumed.get(image, held) for image, held in catalog.clearances.of(ids).items()}


def blanked(image: Image, boxes: Sequence[Box]) -> Pixels:
    """Return an image's pixels with some boxes black."""
    pixels = image.pixels.copy()
    for x0, y0, x1, y1 in boxes:
        pixels[y0:y1, x0:x1] = (np.nanmax if image.header.inverted else np.nanmin)(pixels)
    return pixels


def _checked(box: Sequence[float], image: StoredImage) -> Box:
    """Return a box in whole pixels. It may reach past the image, but not miss it."""
    rows, columns = image.placement.shape
    with suppress(TypeError, ValueError):
        x0, y0, x1, y1 = (max(float(value), 0) for value in box)
        x1, y1 = min(x1, columns), min(y1, rows)
        if x0 < x1 and y0 < y1:
            return int(x0), int(y0), math.ceil(x1), math.ceil(y1)
    raise MaskError(
        f"a box to blank is (x0, y0, x1, y1) in image {image.id}, which is {columns} x {rows}, "
        f"but this is {box!r}"
    )


def _as_spelt(names: Collection[str], known: Collection[str]) -> list[str]:
    """Return names as the fields spell them, so that a spreadsheet's heading will do."""
    spellings = {plain_name(each): each for each in known}
    listed = [names] if isinstance(names, str) else names
    return [name if name in known else spellings.get(plain_name(name), name) for name in listed]


def _refuse_unknown(include: Collection[str], known: Collection[str]) -> None:
    for name in sorted(chosen_fields((), include, ()).difference(known)):
        if is_identifier(name):
            raise QueryError(f"{name} is an identifier, which a teaching set never holds")
        raise QueryError(
            f"these cases have no field {name!r}; they have: {', '.join(sorted(set(known)))}"
        )


def _review_case(
    catalog: Catalog,
    workers: WorkerPool,
    hits: list[Hit],
    names: Collection[str],
    assumed: Clearances,
) -> tuple[TeachingCase, Redactor]:
    """Return a case with the named fields, and what took the identifiers out of them."""
    series: list[TeachingSeries] = []
    images, headers = [], []
    for number, start in {hit.series: hit.id for hit in reversed(hits)}.items():
        own = [each for each in catalog.images.in_series(number) if each.displaced is None]
        own = own if start in [each.id for each in own] else [catalog.images.get(start)]
        reviewed, said = _review_series(catalog, workers, own, start, assumed)
        series.insert(0, reviewed)
        images += own
        headers += said
    ids = [image.id for image in images]
    aliases = (each.identifier for each in catalog.patients.ids_of(ids))
    redactor = Redactor(images, headers, aliases)
    if not all(each.readable for each in series):  # Its names are not known, so no text may go.
        unread = "another series of its case cannot be read"
        held = [replace(each, held=each.held or unread, readable=False) for each in series]
        return TeachingCase({}, held, {}), redactor

    fields: Fields = {}
    for hit in reversed(hits):
        fields |= fields_with_note(anonymise(hit, names))
    if notes := [hit.details["note"] for hit in hits if hit.details["note"]]:
        fields[NOTE] = "\n\n".join(dict.fromkeys(notes))
    asked = (s.text for s in sentences(str(fields.get(REPORT, ""))) if s.section == "indication")
    if history := fields.get(HISTORY) or " ".join(asked):
        fields[HISTORY] = history
    fields = {
        name: v if _is_plain(name, v) else redactor.redact(str(v)) for name, v in fields.items()
    }
    outlines = [region for region in catalog.regions.on(ids) if region.origin != "automatic"]
    marks = {region.id: redactor.redact(region.label or "") for region in outlines}
    return TeachingCase(fields, series, marks), redactor


def _is_plain(name: str, value: object) -> bool:
    """Tell a measurement, which only looks like a year, from a number that may be an id."""
    return name in NUMBERS and isinstance(value, int | float) and value <= LARGEST_NUMBER


def _review_series(
    catalog: Catalog,
    workers: WorkerPool,
    images: list[StoredImage],
    start: int,
    assumed: Clearances,
) -> tuple[TeachingSeries, list[Identifying]]:
    """Judge a series. Text on one slice holds back all, since it may be missed on the next."""
    clearances = _clearances(catalog, [image.id for image in images], assumed)
    passed = all(each.passed for each in clearances.values())
    ids, boxes = [image.id for image in images], list(clearances[start].blanked)
    series = TeachingSeries(ids, start, None, start, [], boxes, passed)
    if images[0].digest is None:
        return replace(series, held="it was added as a vector", readable=False), []
    try:
        files = dict.fromkeys((image.path, image.member) for image in images)
        headers = {file: workers.call(read_identifying, *file, about=file[0]) for file in files}
        doubts = list(_doubts(workers, images, headers, clearances))
    except ReadError as error:
        return replace(series, held=f"its original: {error.reason}", readable=False), []
    if doubts:
        suspect, why, text = max(doubts, key=lambda doubt: (bool(doubt[2]), doubt[0] == start))
        series = replace(series, held=why, suspect=suspect, text=text)
    return series, list(headers.values())


def _doubts(
    workers: WorkerPool,
    images: list[StoredImage],
    headers: dict[tuple[Location, str], Identifying],
    clearances: Clearances,
) -> Iterator[tuple[int, str, list[Box]]]:
    """Yield each image that a person has yet to clear, with why, and where its text seems to be."""
    found = [
        each
        for clearance, run in groupby(images, lambda image: clearances[image.id])
        for each in map_originals(workers, partial(_text_in, clearance), list(run))
    ]
    # Among hundreds of slices, anatomy will line up a few marks somewhere by chance.
    is_common = sum(bool(text) for text, _ in found) >= len(images) / RARE
    for image, (text, is_long) in zip(images, found, strict=True):
        flag = headers[image.path, image.member].burned_in
        flag = "it is a screen save" if image.role == "screen" else flag
        if text and (is_long or is_common):
            yield image.id, "it seems to have text burned in", text
        elif flag and clearances[image.id] == Clearance():
            yield image.id, flag, []


def _text_in(clearance: Clearance, image: Image) -> BurnedInText:
    """Return the text outside what is blanked, unless a person has passed the image."""
    return BurnedInText([]) if clearance.passed else find_text(blanked(image, clearance.blanked))
