"""Decide which images a search may return."""

from collections.abc import Sequence

from likecase.arrays import Integers
from likecase.errors import QueryError
from likecase.records import Image
from likecase.search.options import Options
from likecase.search.probe import Probe
from likecase.store import images
from likecase.store.database import AMONG, Database, listed
from likecase.store.filters import Selection, intersect, passing
from likecase.store.images import StoredImage

Patient = tuple[str, str | None]
"""An id, and its issuer if that is known."""


def select(
    db: Database, probes: Sequence[Probe], options: Options, *, strict: bool = True
) -> Selection:
    """The probes are the query's slices. Unless `strict`, an unknown patient is a new one."""
    only = passing(db, options.where) if options.where else None
    if not (options.other_patients or options.same_patient):
        return Selection(only)
    own = [image for probe in probes for image in _own(db, probe)]
    copies = [copy for probe in probes if probe.role != "blank" for copy in probe.copies]
    patients = _patients(probes[0], own, copies)
    if strict and not patients:
        raise QueryError(
            "the query's patient is not known from its header or the archive; give "
            "Query(..., patient=ID) or --patient, or add a patient column in a case table"
        )
    headers = [probe.subject.header for probe in probes if isinstance(probe.subject, Image)]
    series = {image.series for image in own + copies}
    series.update(
        db.column(f"SELECT id FROM series WHERE key {AMONG}", listed(h.series for h in headers))
    )
    if options.other_patients:
        # Any of these may be the same person, and so may an id whose issuer is missing.
        for patient, issuer in patients:
            sql = "SELECT series FROM images WHERE patient = ?1 AND coalesce(issuer = ?2, 1)"
            series.update(db.column(sql, patient, issuer))
    studies = {image.study for image in own + copies} | {header.study for header in headers}
    without = db.ids(
        f"SELECT id FROM images WHERE series {AMONG} OR study {AMONG}",
        *(listed(series), listed(filter(None, studies))),
    )
    if options.same_patient:
        theirs = _images_of(db, patients[0])
        only = theirs if only is None else intersect(only, theirs)
    return Selection(only, without)


def _own(db: Database, probe: Probe) -> list[StoredImage]:
    """What the archive holds under the query's own name, whether or not that has changed."""
    subject = probe.subject
    if isinstance(subject, Image) and subject.path:
        return [image for image in images.at(db, subject.path) if image.frame == subject.frame]
    return [subject] if isinstance(subject, StoredImage) else []


def _patients(probe: Probe, own: list[StoredImage], copies: list[StoredImage]) -> list[Patient]:
    """Return everyone whom the query is said to show, the most trusted first."""
    unchanged = {copy.id for copy in copies}
    header = probe.subject.fields if isinstance(probe.subject, Image) else {}
    named = [
        *((image.patient, image.issuer) for image in own if image.id in unchanged),
        (header.get("patient"), header.get("issuer")),
        *((image.patient, image.issuer) for image in own + copies),
    ]
    found = [
        (str(patient), (issuer and str(issuer)) or None) for patient, issuer in named if patient
    ]
    if probe.patient:
        found.insert(0, (probe.patient, dict(reversed(found)).get(probe.patient)))
    return list(dict.fromkeys(found))


def _images_of(db: Database, patient: Patient) -> Integers:
    identifier, issuer = patient
    issuers = db.column("SELECT DISTINCT issuer FROM images WHERE patient = ?", identifier)
    if issuer is None and len(issuers) == 1:
        issuer = issuers[0]
    elif issuer is None and issuers and None not in issuers:
        raise QueryError(
            f"several issuers have a patient {identifier} ({', '.join(issuers)}); "
            "search with an image that says which"
        )
    return db.ids("SELECT id FROM images WHERE patient = ? AND issuer IS ?", identifier, issuer)
