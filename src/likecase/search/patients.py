"""Decide which images a search may return."""

from collections.abc import Sequence

from likecase.arrays import Integers, intersect
from likecase.errors import QueryError
from likecase.patient_ids import PatientId
from likecase.records import Image
from likecase.search.options import Options
from likecase.search.probe import Probe
from likecase.store.filters import Selection
from likecase.store.images import StoredImage


def select(probes: Sequence[Probe], options: Options, *, strict: bool = True) -> Selection:
    """Apply a search's filter and patient options, given the query's slices.

    Unless `strict`, a query whose patient is not known is taken for a new patient.
    """
    first, catalog = probes[0], probes[0].catalog
    only = catalog.filters.passing(options.where) if options.where else None
    if not (options.other_patients or options.same_patient):
        return Selection(only)
    own = [image for probe in probes for image in _own(probe)]
    related = own + [copy for probe in probes if probe.role != "blank" for copy in probe.copies]
    ids = catalog.patients.ids_of([image.id for image in related])
    if related[1:] or not isinstance(first.subject, StoredImage):
        ids = [*first.patient_ids, *ids]
    if first.patient:
        issuers = {each.identifier: each.issuer for each in reversed(ids)}
        ids.insert(0, PatientId(first.patient, issuers.get(first.patient, "")))
    if strict and not first.patient and all(map(catalog.patients.is_shared, ids)):
        why = f" (several people have its id, {ids[0].identifier})" if ids else ""
        raise QueryError(
            f"the query's patient is not known from its header or the archive{why}; "
            "give Query(..., patient=ID) or --patient, or add a patient column in a case table"
        )
    keys = {probe.keys for probe in probes if not isinstance(probe.subject, StoredImage)}
    series = {image.series for image in related}
    studies = {image.study for image in related if image.study}
    if keys:
        series.update(catalog.images.series_with_keys(key for key, _ in keys))
        studies.update(catalog.images.studies_with_keys(key for _, key in keys if key))
    if options.other_patients:
        series |= catalog.patients.series_of_kin(ids)
        if not isinstance(first.subject, StoredImage):
            series |= catalog.patients.series_of_kin(first.patient_ids, in_header=True)
    if options.same_patient:
        theirs = _same_patient(first, own, ids)
        only = theirs if only is None else intersect(only, theirs)
    return Selection(only, catalog.images.of_series(series, studies=studies))


def _own(probe: Probe) -> list[StoredImage]:
    """Return what the archive holds under the query's own name, unless that is someone else's."""
    subject = probe.subject
    if not (isinstance(subject, Image) and subject.path):
        return [subject] if isinstance(subject, StoredImage) else []
    patient = PatientId.of(subject.fields)
    held = (
        image for image in probe.catalog.images.at(subject.path) if image.frame == subject.frame
    )
    return [image for image in held if patient is None or image.header_patient in (None, patient)]


def _same_patient(probe: Probe, own: list[StoredImage], ids: list[PatientId]) -> Integers:
    patients, unchanged = probe.catalog.patients, {copy.id for copy in probe.copies}
    stored = [image.patient for image in own if image.patient and image.id in unchanged]
    if stored and not probe.patient:
        return patients.images_of(stored[:1])
    for each in ids[:1] if probe.patient else ids:
        if len(named := patients.named(each)) > 1:
            issuers = sorted(set(filter(None, named.values())))
            who = (
                f"issuers ({', '.join(issuers)}) have a patient"
                if issuers[1:]
                else "patients have the id"
            )
            raise QueryError(
                f"several {who} {each.identifier}; search with an image that says which"
            )
        if named:
            return patients.images_of(named)
    return patients.images_of([])
