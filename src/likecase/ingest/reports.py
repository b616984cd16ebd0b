"""Give studies their reports, without the names that their images' headers hold.

The catalog keeps no names, so a header is read again whenever a report is given to its study. Until
the images have come, a file's text is not stored either.
"""

import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from likecase.arrays import batches
from likecase.errors import NotAnImageError, ReadError
from likecase.ingest.admission import ERASED, exclude_if_erased
from likecase.io.identifying import Identifying, read_identifying
from likecase.io.reports import ReportFile, accession_in_name, looks_like_report, read_report
from likecase.locations import inside
from likecase.patient_ids import PatientId
from likecase.records import REPORT, Location, Problem, Report
from likecase.store.catalog import Catalog
from likecase.store.fields import Layers, fold, report_origin
from likecase.store.images import StoredImage
from likecase.store.report_files import ReportSource
from likecase.workers.pool import WorkerPool

WAITING = "a report whose study is not in the archive yet; it is read when the images come"
UNMATCHED = "not an image, and no study has its name as an accession number yet"
WRITE_SECONDS, STUDIES_A_WRITE = 1.0, 100
HELD_HEADERS = 256


class ReportCandidate(NamedTuple):
    """A file that gave no image, and may be a report."""

    location: Location
    member: str
    reason: str


class Scrubber:
    """Takes the names in DICOM headers out of reports, and caches the headers."""

    def __init__(self, workers: WorkerPool) -> None:
        self._workers = workers
        self._headers: LRUCache[int, Identifying] = LRUCache(HELD_HEADERS)

    def scrubbed(self, text: str, images: Iterable[StoredImage]) -> str:
        """Take out the names of these images' headers. Raises ReadError if one cannot be read."""
        in_dicom = (image for image in images if image.study or image.uid)
        for case, image in {image.study or -image.series: image for image in in_dicom}.items():
            if case not in self._headers:
                file = image.path, image.member
                try:
                    self._headers[case] = self._workers.call(read_identifying, *file, about=file[0])
                except ReadError as error:
                    why = f"its report is left out, as its names cannot be read: {error.reason}"
                    raise ReadError(image.path, why) from error
            text = self._headers[case].scrub(text)
        return text


class ReportImporter:
    """Gives SRs and text files to their studies, now or once the images have come."""

    def __init__(self, catalog: Catalog, workers: WorkerPool, report: Report) -> None:
        self._catalog, self._workers, self._report = catalog, workers, report
        self._files, self._scrubber = catalog.report_files, Scrubber(workers)
        self._ready: list[tuple[ReportSource, ReportFile | None, list[int]]] = []
        self._written = time.monotonic()

    def run(self, met: Sequence[ReportCandidate]) -> None:
        """Import the files that were met, and those that have waited for images which came."""
        catalog, files = self._catalog, self._files
        last, after = catalog.images.last_id, files.tried_up_to
        due = {file[:2]: file for file in files.due(after=after)}
        for each in met:
            source = catalog.sources.id_of(each.location)
            state = catalog.sources.state_of(each.location)
            if source is None or state is None:
                self._report.skipped.append(Problem(inside(*each[:2]), each.reason))
                continue
            held, is_due = files.get(source, each.member), due.pop((source, each.member), None)
            if held is None or held.stamp != state.stamp:
                self._import(ReportSource(source, each.member, state.stamp, "", "", WAITING), each)
            elif is_due or (held.problem and not (held.accession or held.study)):
                self._import(held, each)
            elif held.problem:
                self._leave(each)
            else:
                self._report.unchanged += not each.member
        for file in due.values():
            if location := files.location(file):
                self._import(file, ReportCandidate(location, file.member, ""))
        self._write()
        if after < last and catalog.reports.any():
            for studies in batches(files.studies_since(after), STUDIES_A_WRITE):
                with catalog.write():
                    catalog.filing.share_reports(studies)
        if after < last:
            with catalog.write():
                files.mark_tried(last)

    def _import(self, file: ReportSource, met: ReportCandidate) -> None:
        name, read, images = inside(met.location, met.member), None, []
        try:
            if (accession := accession_in_name(name)) is None:
                read = self._read(met)
                if exclude_if_erased(self._catalog, *met[:2], PatientId(read.patient, read.issuer)):
                    self._report.skipped.append(Problem(name, ERASED))
                    return
            accession = read.accession if read else accession
            file = file._replace(accession=fold(accession or ""), study=read.study if read else "")
            if found := self._images_of(file, name, read.patient if read else ""):
                read = read or self._read(met)
                read = read._replace(text=self._scrubber.scrubbed(read.text, found))
                images = [image.id for image in found]
                self._report.reports += bool(file.problem)
                file = file._replace(problem="")
            elif met.reason:
                self._leave(met)
        except ReadError as error:
            is_sound = isinstance(error, NotAnImageError)
            # It is said once, and again whenever the file is among those that are added.
            if file.problem and (met.reason or file.problem == WAITING):
                problems = self._report.skipped if is_sound else self._report.failed
                problems.append(Problem(name, error.reason))
            file = file._replace(problem=file.problem and "it could not be imported")
        self._ready.append((file, read, images))
        if time.monotonic() > self._written + WRITE_SECONDS:
            self._write()

    def _read(self, met: ReportCandidate) -> ReportFile:
        return self._workers.call(read_report, met.location, met.member, about=met.location)

    def _images_of(self, file: ReportSource, name: Location, patient: str) -> list[StoredImage]:
        """Return a report's images. Hospitals and anonymisers reuse accession numbers."""
        of_study, numbered = self._files.images_named(file.study, file.accession)
        images = self._catalog.images.existing(of_study if len(of_study) else numbered)
        if patient and images:
            said = [(i, {str(own.get("patient", "")) for own in i.layers.values()}) for i in images]
            if not (images := [image for image, ids in said if patient in ids or ids == {""}]):
                raise ReadError(
                    name, "a report whose study or accession number is another patient's"
                )
        if len({image.patient for image in images} - {None}) > 1:
            raise ReadError(name, "a report whose accession number several patients have")
        return images

    def _leave(self, met: ReportCandidate) -> None:
        """Report a file as skipped, since no study has it yet."""
        name = inside(met.location, met.member)
        reason = UNMATCHED if accession_in_name(name) else WAITING
        is_likely = looks_like_report(name, met.reason)
        self._report.skipped.append(Problem(name, reason if is_likely else met.reason))

    def _write(self) -> None:
        catalog, ready, self._ready = self._catalog, self._ready, []
        if ready:
            with catalog.write():
                for file, read, images in ready:
                    self._files.save(file)
                    if read and images:
                        given: Layers = {report_origin(read.key): {REPORT: read.text}}
                        held = dict(catalog.images.layers(images))
                        catalog.filing.set_layers({i: own | given for i, own in held.items()})
        self._written = time.monotonic()
