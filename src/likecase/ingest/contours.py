"""Lay a SEG or an RTSTRUCT over the stored images that it belongs to."""

from collections.abc import Collection

from likecase.errors import MaskError, ReadError
from likecase.ingest.admission import ERASED, exclude_if_erased
from likecase.io.masks import open_masks
from likecase.locations import inside
from likecase.patient_ids import PatientId
from likecase.records import Location, Problem, Report
from likecase.regions.describe import with_vectors
from likecase.regions.importing import MaskJob, MaskTarget, import_regions, lay_masks, take_back
from likecase.store.catalog import Catalog
from likecase.store.sources import ContourImport
from likecase.workers.pool import WorkerPool

REGIONS_A_WRITE = 500


def import_contours(
    catalog: Catalog,
    workers: WorkerPool,
    file: tuple[Location, str],
    report: Report,
    *,
    gone: Collection[int],
) -> None:
    """Import a (file, member), if it has changed or images that it may outline have come since."""
    name, (location, member) = inside(*file), file
    state = catalog.sources.state_of(location)
    done = state.contours.get(member) if state else None
    if done is None or catalog.images.any_referred_to(
        done["references"], done["frame_of_reference"], after=done["last_image"]
    ):
        try:
            done = _import(catalog, workers, file, report, gone)
        except (ReadError, MaskError) as error:
            report.failed.append(Problem(name, getattr(error, "reason", str(error))))
            return
        with catalog.write():
            catalog.sources.amend_state(location, contours={member: done})
    elif not member and not done["problem"]:
        report.unchanged += 1
    if done["problem"]:
        report.skipped.append(Problem(name, f"a mask: {done['problem']}"))


def _import(
    catalog: Catalog,
    workers: WorkerPool,
    file: tuple[Location, str],
    report: Report,
    gone: Collection[int],
) -> ContourImport:
    references, space, patient = workers.call(_subject_of, *file, about=file[0])
    with catalog.read():
        last_image = catalog.images.last_id
        # Anonymisers give the same UIDs to different people.
        images = [
            image
            for image in catalog.images.referred_to(references, space)
            if not (patient and (own := image.header_patient)) or own.identifier == patient[0]
        ]
    jobs = [MaskJob(*file, [MaskTarget(image.placement) for image in images])] if images else []
    problem, fitted = "the images that it outlines are not in the archive", []
    if not images and exclude_if_erased(catalog, *file, patient):
        problem = ERASED
    for laid, image in zip(lay_masks(workers, jobs), images, strict=True):
        if isinstance(laid, ReadError):
            raise laid
        if isinstance(laid, MaskError):
            problem = str(laid)
        else:
            with catalog.read():
                fitted.append((image, with_vectors(catalog.descriptors, image, laid)))
    problem = "" if fitted else problem
    while fitted:
        with catalog.write():
            giver, count = catalog.annotation_files.register(inside(*file)), 0
            while fitted and count < REGIONS_A_WRITE:
                image, regions = fitted.pop(0)
                if catalog.images.existing([image.id]):
                    before = catalog.regions.given_by(giver, [image.id])[image.id]
                    given, new = import_regions(catalog, image, regions, giver, gone=gone)
                    take_back(catalog, giver, image.id, before - given)
                    report.regions, count = report.regions + new, count + len(regions)
    return ContourImport(
        last_image=last_image,
        references=sorted(references),
        frame_of_reference=space or "",
        problem=problem,
    )


def _subject_of(
    location: Location, member: str
) -> tuple[frozenset[str], str | None, PatientId | None]:
    """Return the images, the frame of reference and the patient that a file says it outlines."""
    masks = open_masks(location, member)
    return masks.references, masks.frame_of_reference, masks.patient
