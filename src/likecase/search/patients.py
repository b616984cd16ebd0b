"""Decide which images a search may return."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

import numpy as np

from likecase.arrays import Integers
from likecase.errors import QueryError
from likecase.patient_ids import PatientId
from likecase.records import Image
from likecase.search.options import Options
from likecase.search.probe import Probe, SearchContext, lasting_keys
from likecase.search.survey import Survey
from likecase.store.catalog import Catalog
from likecase.store.filters import Selection, Where
from likecase.store.images import StoredImage
from likecase.store.passing import Passing


def select(probes: Sequence[Probe], options: Options, *, strict: bool = True) -> Selection:
    """Apply a search's filter and patient options, given the query's slices.

    Unless `strict`, a query whose patient is not known is taken for a new patient.
    """
    first, catalog, survey = probes[0], probes[0].catalog, probes[0].context.survey
    only = _passing(first.context, options.where)
    if not (options.other_patients or options.same_patient):
        return Selection(only)
    own, related = _own_and_related(probes)
    ids = _patient_ids(first, related)
    if strict and not first.patient and all(map(catalog.patients.is_shared, ids)):
        why = f" (several people have its id, {ids[0].identifier})" if ids else ""
        _refuse_as_unknown(
            f"from its header or the archive{why}", ", or add a patient column in a case table"
        )
    keys = {probe.keys for probe in probes if not isinstance(probe.subject, StoredImage)}
    keys.update(survey.series if survey else ())
    series = {image.series for image in related}
    studies = {image.study for image in related if image.study}
    if keys:
        series.update(catalog.images.series_with_keys(key for key, _ in keys))
        studies.update(catalog.images.studies_with_keys(key for _, key in keys if key))
    if options.other_patients:
        series |= catalog.patients.series_of_kin([*ids, *(survey.patient_ids if survey else ())])
        if not isinstance(first.subject, StoredImage):
            series |= catalog.patients.series_of_kin(first.patient_ids, in_header=True)
    without = catalog.images.of_series(series, studies=studies)
    if options.same_patient:
        theirs = _same_patient(first, own, ids)
        return Selection(theirs if only is None else theirs[only.holds(theirs)], without)
    return Selection(only, without)


def select_for_words(context: SearchContext, patient: str | None, options: Options) -> Selection:
    """Like `select`, for a query that has no image to tell its patient."""
    catalog, patients = context.catalog, context.catalog.patients
    only = _passing(context, options.where)
    if not (options.other_patients or options.same_patient):
        return Selection(only)
    if patient is None:
        _refuse_as_unknown("from words alone")
    ids = [PatientId(str(patient)), *(context.survey.patient_ids if context.survey else ())]
    if options.other_patients:
        return Selection(only, catalog.images.of_series(patients.series_of_kin(ids)))
    theirs = patients.images_of({number for each in ids for number in patients.named(each)})
    return Selection(theirs if only is None else theirs[only.holds(theirs)])


def survey_patients(context: SearchContext, probes: Sequence[Probe], patient: str | None) -> Survey:
    """Say what this archive knows of a query's patient: other ids, and copies of its pixels."""
    catalog, (_, related) = context.catalog, _own_and_related(probes)
    ids = {*(context.survey.patient_ids if context.survey else ())}
    if probes:
        ids.update(_patient_ids(probes[0], related))
    elif patient is not None:
        ids.add(PatientId(str(patient)))
    kin = catalog.images.groupings(catalog.images.of_series(catalog.patients.series_of_kin(ids)))
    one_each = {fact.patient_key: image for image, fact in kin.items()}
    known = (frozenset(catalog.patients.ids_of([image])) for image in one_each.values())
    return Survey(
        ids_of_copies=frozenset(catalog.patients.ids_of([image.id for image in related])),
        # A series may hold other people's frames too.
        patients=frozenset(own for own in known if any(_fitting(each, own) for each in ids)),
        series=frozenset(lasting_keys(catalog, series) for series in {i.series for i in related}),
    )


def fields_in(catalog: Catalog, where: Where | None) -> frozenset[str]:
    """Return the names in a filter that are fields of an archive."""
    names = set()
    for name in where if isinstance(where, Mapping) else ():
        with suppress(QueryError):
            catalog.terms.known_field(name)
            names.add(name)
    return frozenset(names)


def _passing(context: SearchContext, where: Where | None) -> Passing | None:
    """Return the images that pass a filter, or None if there is no filter.

    Nothing passes a filter on a field that only other members of a federation have.
    """
    if not where:
        return None
    catalog, survey = context.catalog, context.survey
    if not (lacked := survey and survey.fields - fields_in(catalog, where)):
        return catalog.filters.unsorted(where)
    if rest := {name: where[name] for name in where if name not in lacked}:
        catalog.filters.passing(rest)  # A fault in the rest is refused all the same.
    return Passing([np.zeros(0, np.int64)])


def _own_and_related(probes: Sequence[Probe]) -> tuple[list[StoredImage], list[StoredImage]]:
    """Return what the archive holds as the query, and then the same with its copies."""
    own = [image for probe in probes for image in _own(probe)]
    return own, own + [copy for probe in probes if probe.role != "blank" for copy in probe.copies]


def _own(probe: Probe) -> list[StoredImage]:
    """Return what the archive holds under the query's own name, unless that is someone else's."""
    subject = probe.subject
    if not isinstance(subject, Image):
        return [probe.twin] if probe.twin else []
    if not subject.path:
        return []
    patient = PatientId.of(subject.fields)
    held = (
        image for image in probe.catalog.images.at(subject.path) if image.frame == subject.frame
    )
    return [image for image in held if patient is None or image.header_patient in (None, patient)]


def _patient_ids(first: Probe, related: Sequence[StoredImage]) -> list[PatientId]:
    """Return the ids that the query's patient may have, the surest first."""
    if survey := first.context.survey:
        ids = sorted(survey.ids_of_copies)
    else:
        ids = first.catalog.patients.ids_of([image.id for image in related])
    if related[1:] or not isinstance(first.subject, StoredImage):
        ids = [*first.patient_ids, *ids]
    if first.patient:
        issuers = {each.identifier: each.issuer for each in reversed(ids)}
        ids.insert(0, PatientId(first.patient, issuers.get(first.patient, "")))
    return ids


def _same_patient(probe: Probe, own: list[StoredImage], ids: list[PatientId]) -> Integers:
    patients, unchanged = probe.catalog.patients, {copy.id for copy in probe.copies}
    ids = ids[:1] if probe.patient else ids
    if survey := probe.context.survey:
        return patients.images_of(_same_in_federation(probe.catalog, survey, ids))
    stored = [image.patient for image in own if image.patient and image.id in unchanged]
    if stored and not probe.patient:
        return patients.images_of(stored[:1])
    for each in ids:
        if len(named := patients.named(each)) > 1:
            _refuse_as_unclear(each, named.values())
        if named:
            return patients.images_of(named)
    return patients.images_of([])


def _same_in_federation(catalog: Catalog, survey: Survey, ids: list[PatientId]) -> list[int]:
    """Return this archive's numbers for the first patient whom an id names in any archive."""
    held = frozenset[PatientId]().union(*survey.patients)
    for given in ids:
        if len(named := {given} & held or _fitting(given, held)) > 1:
            _refuse_as_unclear(given, (each.issuer for each in named))
        while (linked := named.union(*(own for own in survey.patients if own & named))) != named:
            named = linked
        if named:
            return [
                number
                for each in named
                for number, issuer in catalog.patients.named(each).items()
                if issuer == each.issuer
            ]
    return []


def _fitting(given: PatientId, ids: Iterable[PatientId]) -> set[PatientId]:
    """Return the ids that one may stand for. An id without an issuer may be any issuer's."""
    same = (each for each in ids if each.identifier == given.identifier)
    return {each for each in same if not given.issuer or each.issuer in ("", given.issuer)}


def _refuse_as_unknown(why: str, more_advice: str = "") -> NoReturn:
    """Raise QueryError. The advice is a note, since it does not hold in the page."""
    error = QueryError(f"the query's patient is not known {why}", code="unknown_patient")
    error.add_note(f"give Query(..., patient=ID) or --patient{more_advice}")
    raise error


def _refuse_as_unclear(given: PatientId, issuers: Iterable[str]) -> NoReturn:
    named = sorted(set(filter(None, issuers)))
    who = f"issuers ({', '.join(named)}) have a patient" if named[1:] else "patients have the id"
    raise QueryError(f"several {who} {given.identifier}; search with an image that says which")
