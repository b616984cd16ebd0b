"""Take an object from the DICOM network into the archive's inbox."""

from pathlib import Path

from likecase.io.inbox import Inbox, read_received_header
from likecase.store.catalog import Catalog
from likecase.upkeep.received import relocate_inbox
from likecase.workers.pool import WorkerPool, patience_for

ORIGIN = "dicom://received"
"""What an error calls an object that has no file yet."""


def receive(catalog: Catalog, workers: WorkerPool, content: bytes) -> Path | None:
    """Keep a DICOM file's pixels and the tags that are read, and return where, once it is safe.

    None stands for an object that is not kept: an erased patient's, or one that holds no image,
    outlines or report. Raises ReadError if it is damaged, and OSError if the disk fails.
    """
    from likecase.io.dicom.reducing import has_pixels_of, reduced

    patience = patience_for(ORIGIN, len(content))
    kept = workers.call(reduced, content, ORIGIN, about=ORIGIN, patience=patience)
    if kept is None or catalog.exclusions.of_patient([kept.patient]):
        return None
    inbox = Inbox(catalog.folder)
    path = inbox.place_of(kept.study, kept.instance)
    # Anonymisers reuse UIDs. Under another id, only the same pixels make an object a correction.
    earlier = read_received_header(path)
    is_renamed = earlier and earlier.patient != kept.patient
    if is_renamed and not workers.call(has_pixels_of, path, kept.content, about=path):
        path = inbox.place_of(kept.study, kept.instance, kept.patient)
    if path.exists() and path.read_bytes() == kept.content:
        inbox.flush(path)
    else:
        inbox.write(path, kept.content)
    relocate_inbox(catalog)
    if catalog.exclusions.of_patient([kept.patient]):  # Erased meanwhile, maybe without this file.
        inbox.delete(path)
        return None
    return path
