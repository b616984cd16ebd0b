"""Write what the readers report to the catalog, about once a second."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from likecase.features.extract import REVISION
from likecase.ingest.admission import ERASED, erasure_of, exclude_file
from likecase.ingest.discover import no_such_frame
from likecase.ingest.displaced import drawings_fit, transfer_work
from likecase.ingest.matching import ImageKey, recognisable, same_pixels
from likecase.ingest.reports import ReportCandidate
from likecase.ingest.tables import TableImporter
from likecase.io.inbox import Inbox
from likecase.io.reports import looks_like_report, may_be_report
from likecase.locations import inside, is_gone
from likecase.records import Encoding, Location, Problem, Report
from likecase.store.catalog import Catalog
from likecase.store.descriptors import EncoderRecord
from likecase.store.fields import Layers
from likecase.store.filing import FramePlace, NewImage
from likecase.store.images import StoredImage
from likecase.store.sources import SourceState
from likecase.workers.jobs import TRANSIENT, DecodedImage, Finished, Job, LeftOut, Message
from likecase.workers.reading import MASK

COMMIT_SECONDS = 1.0
IMAGES_AN_INSERT = 256
KEPT = "the archive keeps the images that it gave before"
WITHHELD = "some of its images are an erased patient's, and stay out"


@dataclass
class _OpenFile:
    """A source that is being read."""

    state: SourceState
    saved: int
    """How many of its members the catalog knows to be in."""
    held_back: list[DecodedImage]
    """One member's images, until it is known to be sound."""
    erasure: int | None = None
    """That of a patient whose images it holds, and which were kept out."""


class _InsertBatch:
    """New images, held back inside a write so that they are inserted together.

    Inserting one image takes some fifty statements, and so does inserting hundreds.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._images: list[tuple[NewImage, Encoding]] = []
        self._keys: set[object] = set()
        self._calls: list[Callable[[], None]] = []

    def has_any(self, keys: Iterable[object]) -> bool:
        """Tell whether any that wait have one of these digests or UIDs."""
        return not self._keys.isdisjoint(keys)

    def add(self, images: Iterable[tuple[NewImage, Encoding]], keys: Iterable[object]) -> None:
        self._images += images
        self._keys.update(keys)
        if len(self._images) >= IMAGES_AN_INSERT:
            self.insert()

    def after_insert(self, call: Callable[[], None]) -> None:
        """Call something once those that wait are in."""
        if self._images:
            self._calls.append(call)
        else:
            call()

    def insert(self) -> None:
        waiting, calls = self._images, self._calls
        self._images, self._keys, self._calls = [], set(), []
        if waiting:
            images, encodings = zip(*waiting, strict=True)
            ids = self._catalog.filing.insert(images)
            by_id = dict(zip(ids, encodings, strict=True))
            self._catalog.descriptors.put_images(by_id, revision=REVISION)
        for call in calls:
            call()


class Committer:
    """Stores decoded images and their files' states. A killed run resumes from any commit."""

    def __init__(
        self, catalog: Catalog, encoder: str, tables: TableImporter, report: Report
    ) -> None:
        self._catalog, self._encoder, self._tables, self._report = catalog, encoder, tables, report
        self._inbox = Inbox(catalog.folder)
        self._open: dict[Job, _OpenFile] = {}
        self._steps: deque[Callable[[], None]] = deque()
        self._batch = _InsertBatch(catalog)
        self._committed = time.monotonic()
        self.contours: list[tuple[Location, str]] = []
        """The SEGs and RTSTRUCTs that were met, as (file, member). They need their images first."""
        self.gave_anything: dict[Location, bool] = {}
        """For each source that the user named, whether it gave an image, outlines or a failure."""
        self.lowest_changed = sys.maxsize
        """The lowest id among the stored images whose headers were read again."""
        self.reports: list[ReportCandidate] = []
        """The SRs and text files that were met. They too need their images first."""

    def take(self, job: Job, message: Message) -> None:
        """Note what a reader says. A member is stored once all its images have come."""
        file = self._open.get(job) or self._open.setdefault(job, self._opened(job))
        images = file.held_back
        if isinstance(message, LeftOut):
            file.state.left_out.append(message)
            if images and message.member in ("", images[0].member):
                file.held_back = []
        elif images and (isinstance(message, Finished) or message.member != images[0].member):
            self._steps.append(partial(self._store, job, images, self._deleted_holders(images)))
            file.held_back = []
        if isinstance(message, DecodedImage):
            file.held_back.append(message)
        elif isinstance(message, Finished):
            self._steps.append(
                partial(self._batch.after_insert, partial(self._finish, job, message))
            )

    def keep(self, job: Job, state: SourceState) -> None:
        """Account for a file that need not be read, though its rows may have changed."""
        self._account(job, state)
        self._report.unchanged += state.images

    def commit(self, *, now: bool = False) -> None:
        """Write what is ready, if it has waited long enough."""
        if not now and time.monotonic() < self._committed + COMMIT_SECONDS:
            return
        while self._steps:
            with self._catalog.write():
                deadline = time.monotonic() + COMMIT_SECONDS
                self._steps.popleft()()
                while self._steps and time.monotonic() < deadline:
                    self._steps.popleft()()
                self._batch.insert()
                # Note the members that are in, so that a long zip resumes where it was.
                for job, file in self._open.items():
                    if len(file.state.members) > file.saved:
                        self._save(job, file)
        self._committed = time.monotonic()

    def _opened(self, job: Job) -> _OpenFile:
        earlier = self._catalog.sources.state_of(job.location) or SourceState()
        frames = None if job.frames is None else sorted(job.frames)
        state = SourceState(job.stamp, images=earlier.images, frames=frames, members=list(job.done))
        return _OpenFile(state, len(job.done), [])

    def _deleted_holders(self, images: Sequence[DecodedImage]) -> set[int]:
        """Return the sources that had these pixels and are gone, without holding the write lock."""
        holders = self._catalog.images.holders(*_recognisable(images))
        return {source for (source, _), location in holders.items() if is_gone(location)}

    def _admitted(self, job: Job, decoded: Sequence[DecodedImage]) -> Sequence[DecodedImage]:
        """Leave out erased patients' images. It runs in the write, so no removal can race it."""
        catalog, member, file = self._catalog, decoded[0].member, self._open[job]
        if not catalog.exclusions.any():
            return decoded
        here = catalog.images.in_member(catalog.sources.id_of(job.location) or 0, member)
        digests, pages = {image.digest for image in here}, set()
        for image in decoded:
            is_held = image.extract.digest in digests
            if erasure := erasure_of(catalog, job, image.frame, image.extract, is_held=is_held):
                file.erasure, file.state.withheld = erasure, True
                pages.add(image.page)
        catalog.filing.displace([image.id for image in here if image.page in pages])
        return [image for image in decoded if image.page not in pages]

    def _store(self, job: Job, decoded: Sequence[DecodedImage], deleted: set[int]) -> None:
        """Store one member's images. Those that the archive knows keep their ids and their work."""
        catalog, member = self._catalog, decoded[0].member
        if not (decoded := self._admitted(job, decoded)):
            return
        digests, uids = _recognisable(decoded)
        if self._batch.has_any([*digests, *uids]):
            self._batch.insert()
        # An instance that a PACS both offers and has sent is one image, in the received file.
        if (twin := self._inbox.twin_of(job.location)) and catalog.sources.has_images(twin):
            return
        [source] = catalog.sources.register([job.location])
        new = [_new_image(source, image) for image in decoded]
        encodings = [image.encoding for image in decoded if image.encoding]
        vector = encodings[0].vector
        catalog.descriptors.claim(EncoderRecord(self._encoder, len(vector), vector.dtype.str))

        def with_rows(index: int, earlier: Layers) -> NewImage:
            layers = self._tables.with_rows(
                job, new[index].place.frame, earlier | new[index].layers
            )
            return new[index]._replace(layers=layers)

        old = here = catalog.images.in_member(source, member)
        holders = catalog.images.holders(digests, uids)
        self._open[job].state.members.append(member)
        if not (here or holders):
            images = [(with_rows(index, {}), each) for index, each in enumerate(encodings)]
            self._batch.add(images, [*digests, *uids])
            self._report.added += len(images)
            return
        self._batch.insert()

        # Another file's image is taken only if that file no longer has it.
        keys = list(map(ImageKey.of, new))
        deleted |= {n for (n, _), at in holders.items() if self._inbox.twin_of(at) == job.location}
        for file in sorted(holders.keys() - {(source, member)}):
            old = old + catalog.images.in_member(*file, only_displaced=file[0] not in deleted)
        pairs = {i: old[j] for i, j in same_pixels(keys, list(map(ImageKey.of, old))).items()}
        thumbnails = (
            catalog.images.thumbnails([image.id for image in pairs.values()]) if old else {}
        )
        same = {
            i: former for i, former in pairs.items() if _is_same(former, decoded[i], thumbnails)
        }
        paired, pages = {image.id for image in pairs.values()}, {image.page for image in decoded}
        catalog.filing.displace([i.id for i in here if i.id not in paired and i.page in pages])
        catalog.filing.rewrite(
            {former.id: with_rows(i, former.layers) for i, former in same.items()}
        )
        fresh = [index for index in range(len(new)) if index not in same]
        ids = dict(
            zip(fresh, catalog.filing.insert([with_rows(i, {}) for i in fresh]), strict=True)
        )
        catalog.descriptors.put_images({ids[i]: encodings[i] for i in fresh}, revision=REVISION)
        for index in pairs.keys() - same.keys():  # The same pixels, but shown or stored otherwise.
            former, later = pairs[index], catalog.images.get(ids[index])
            transfer_work(catalog, former, later, drawings=drawings_fit(former, later))

        if emptied := {image.source for image in pairs.values()} & deleted:
            catalog.sources.forget(emptied)
        self.lowest_changed = min([self.lowest_changed, *paired])
        self._report.added += len(fresh)
        self._report.moved += sum(ImageKey.of(o)[:2] != keys[i][:2] for i, o in same.items())

    def _finish(self, job: Job, finished: Finished) -> None:
        """Record a file's final state, once its images are stored."""
        file = self._open.pop(job)
        state, held = file.state, self._catalog.images.at(job.location)
        self._displace(
            state, [i for i in held if i.page >= len(finished.members.get(i.member, ()))]
        )
        if state.frames and finished.members and not held and not state.left_out:
            count = max(frames.stop for frames in finished.members.values())
            state.left_out.append(LeftOut("unavailable", "", no_such_frame(state.frames[0], count)))
        state.complete = all(kind not in TRANSIENT for kind, _, _ in state.left_out)
        state.companions, state.members, state.images = finished.companions, [], bool(held)
        if file.erasure and not held and state.complete:
            exclude_file(self._catalog, job, file.erasure)
            state.left_out = []
        elif job.stamp:
            self._save(job, file)
        self._account(job, state)

    def _displace(self, state: SourceState, lost: list[StoredImage]) -> None:
        """Mark the images that a file no longer holds as displaced.

        If the file or the member could not be read, its images stay: it may be half copied.
        """
        for index, (kind, member, reason) in enumerate(state.left_out if lost else ()):
            others = [i for i in lost if member and not f"{i.member}/".startswith(f"{member}/")]
            if len(others) < len(lost) and kind not in TRANSIENT:
                state.left_out[index] = LeftOut("failed", member, f"{reason or 'a mask'}; {KEPT}")
            lost = others
        self._catalog.filing.displace([image.id for image in lost])

    def _save(self, job: Job, file: _OpenFile) -> None:
        [source] = self._catalog.sources.register([job.location])
        self._catalog.sources.save_state(source, file.state)
        file.saved = len(file.state.members)

    def _account(self, job: Job, state: SourceState) -> None:
        """Report a file's problems, and queue its rows, contours and reports."""
        for kind, member, reason in state.left_out:
            if kind == "outlines":
                self.contours.append((job.location, member))
            elif kind == "skipped" and may_be_report(inside(job.location, member), reason):
                self.reports.append(ReportCandidate(job.location, member, reason))
            else:
                problems = self._report.skipped if kind == "skipped" else self._report.failed
                problems.append(Problem(inside(job.location, member), reason))
        if state.withheld:
            self._report.skipped.append(Problem(job.location, WITHHELD if state.images else ERASED))
        if job.source is not None:
            gave = (
                state.images
                or state.withheld
                or any(
                    kind != "skipped" or looks_like_report(inside(job.location, member), reason)
                    for kind, member, reason in state.left_out
                )
            )
            self.gave_anything[job.source] = self.gave_anything.get(job.source) or gave
        if any(member and reason == MASK for _, member, reason in state.left_out):
            self._report.hints.append(f"{job.location} holds masks; unpack it to bring them in")
        if job.rows and (state.images or not state.withheld):
            self._tables.queue(job, state)


def _new_image(source: int, image: DecodedImage) -> NewImage:
    place = FramePlace(source, image.member, image.page, image.frame, image.frames)
    return NewImage.of(place, image.extract)


def _recognisable(images: Sequence[DecodedImage]) -> tuple[list[bytes], set[str]]:
    return recognisable([ImageKey.of(_new_image(0, image)) for image in images])


def _is_same(stored: StoredImage, image: DecodedImage, thumbnails: dict[int, bytes]) -> bool:
    """Tell whether an image is stored and shown as before, so that its descriptors still fit."""
    now = image.extract.digest, image.extract.stored_digest, image.extract.thumbnail
    return now == (stored.digest, stored.stored_digest, thumbnails[stored.id])
