"""Keep erased patients out, whether a header, a table or only their pixels say who they are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from likecase.errors import NotAnImageError, ReadError
from likecase.io.inbox import Inbox
from likecase.patient_ids import PatientId
from likecase.records import Extract, Fields, Location, TableRow
from likecase.store import maintenance
from likecase.store.catalog import Catalog
from likecase.store.exclusions import Trait
from likecase.store.fields import fold
from likecase.workers.jobs import Job

ERASED = "an erased patient's; it stays out until they are readmitted"


def admitted(catalog: Catalog, job: Job, *, sync: bool) -> Iterator[Job | ReadError]:
    """Yield a job, or an error if its file is known to be an erased patient's.

    With `sync`, a file that a person has removed yields nothing.
    """
    exclusions = catalog.exclusions
    if sync and exclusions.was_removed(job.location, job.stamp):
        state = catalog.sources.state_of(job.location)
        if not (state and state.complete):
            return
    if not exclusions.any():
        yield job
        return
    theirs = [row for row in job.rows if exclusions.of_patient([stated_id(row.case)])]
    frames = {row.case.frame for row in theirs}
    stored = catalog.images.at(job.location) if theirs else []
    if held := [image.id for image in stored if frames & {None, image.frame}]:
        # A slip in a table must not cost anyone's work, so the images stay and its rows do not.
        reason = f"a table gives image {held[0]} to an erased patient; remove it, or readmit them"
        yield ReadError(job.location, reason)
        yield replace(job, rows=tuple(row for row in job.rows if row not in theirs))
    elif None in frames or exclusions.of_traits([_file_trait(job)]):
        yield NotAnImageError(job.location, ERASED)
    else:
        yield job


def erasure_of(
    catalog: Catalog, job: Job, frame: int, extract: Extract, *, is_held: bool
) -> int | None:
    """Return the erasure that keeps an image out, if any. `is_held`: its file has it already."""
    header, exclusions = extract.header, catalog.exclusions
    stated = [stated_id(row.case) for row in job.rows if row.case.frame in (None, frame)]
    own = PatientId.of(header.fields)
    if (erasure := exclusions.of_patient([own, *stated])) or is_held or any(stated):
        return erasure
    traits: list[Trait] = [("pixels", extract.digest)]
    if own is None:
        accession = fold(header.fields.get("accession", ""))
        traits += [("accession", accession), ("study_uid", header.study_uid)]
        traits += [("series_uid", header.series_uid), ("image_uid", header.uid)]
    return exclusions.of_traits(traits)


def without_erased(catalog: Catalog, rows: Iterable[TableRow]) -> list[TableRow]:
    """Drop erased patients' rows from a table without paths, and keep out what their keys name.

    The keys are spelt as the catalog holds them. Call it inside a write.
    """
    if not catalog.exclusions.any():
        return list(rows)
    kept = []
    for row in rows:
        if not (erasure := catalog.exclusions.of_patient([stated_id(row)])):
            kept.append(row)
        elif row.key and row.key[0] != "patient":
            catalog.exclusions.add_traits(erasure, [row.key])
    return kept


def exclude_file(catalog: Catalog, job: Job, erasure: int) -> None:
    """Forget a file that is all an erased patient's, and mark it to be skipped. In a write."""
    catalog.sources.forget(list(filter(None, [catalog.sources.id_of(job.location)])))
    if (inbox := Inbox(catalog.folder)).holds(job.location):
        inbox.delete(job.location)
    else:
        catalog.exclusions.add_traits(erasure, [_file_trait(job)])


def exclude_if_erased(
    catalog: Catalog, location: Location, member: str, patient: PatientId | None
) -> bool:
    """Tell whether a report or outlines are an erased patient's, and if so forget their file."""
    if not (erasure := catalog.exclusions.of_patient([patient])):
        return False
    if not member and (state := catalog.sources.state_of(location)):
        with catalog.write():
            exclude_file(catalog, Job(location, state.stamp, 0), erasure)
            maintenance.note_removal(
                catalog
            )  # Its path was stored before it was known whose it is.
    return True


def stated_id(said: TableRow | Fields) -> PatientId | None:
    """Return the id that a person gave. Unlike a header's, it is never taken for a placeholder."""
    fields = said if isinstance(said, dict) else said.fields
    if isinstance(said, TableRow) and said.key and said.key[0] == "patient":
        fields = fields | {"patient": said.key[1]}
    if "patient" not in fields:
        return None
    return PatientId(str(fields["patient"]), str(fields.get("issuer", "")))


def _file_trait(job: Job) -> Trait:
    """Return a file's mark. It changes with the file, and with its patient in the tables."""
    frames = None if job.frames is None else sorted(job.frames)
    stated = [(row.case.frame, *each) for row in job.rows if (each := stated_id(row.case))]
    return "file", (str(job.location), job.stamp, frames, stated)
