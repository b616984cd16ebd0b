"""Describe an archive's images again, by today's rules or with another encoder.

The new descriptors are gathered beside the old, which searches go on using. One transaction
switches over once none is missing, so a run that is killed resumes where it was.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from filelock import FileLock, Timeout

from likecase.arrays import Integers, batches
from likecase.encoding import describe_encoder, loader_of, recognised
from likecase.errors import ArchiveError, EncoderError
from likecase.features.extract import REVISION, thumbnail_picture
from likecase.features.image.encoder import DEFAULT, EXTERNAL
from likecase.locations import inside, stamp_of
from likecase.records import Problem
from likecase.regions.close_ups import close_up, due_regions
from likecase.regions.describe import region_vectors
from likecase.regions.lesions import link_lesions
from likecase.store import maintenance
from likecase.store.catalog import Catalog
from likecase.store.descriptors import FROM_THUMBNAIL, Descriptors, EncoderRecord
from likecase.store.filing import FramePlace, NewImage
from likecase.store.images import StoredImage
from likecase.upkeep.rereading import pixel_turns, refit_regions
from likecase.workers.circuit_breaker import CircuitBreaker
from likecase.workers.jobs import DecodedImage, Finished, Job, LeftOut
from likecase.workers.local import run_locally
from likecase.workers.originals import CHANGED
from likecase.workers.pool import WorkerPool

COMMIT_SECONDS = 1.0
IMAGES_A_WRITE = 256
KEPT, STAND_IN = "it keeps its earlier descriptors", "it is described from its thumbnail"


@dataclass
class Reencoded:
    """What one call of `reencode` did."""

    encoder: str | None
    """The archive's encoder from now on."""
    images: int = 0
    """That were read and described again."""
    missing: list[Problem] = field(default_factory=list)
    """Originals that are gone or have changed, and what became of their images."""


def reencode(
    catalog: Catalog,
    workers: WorkerPool,
    wanted: str | None,
    on_progress: Callable[[int, int], None],
) -> Reencoded:
    """Describe an archive again, with the `wanted` encoder or its own. One run at a time."""
    catalog.refuse_if_read_only()
    try:
        with FileLock(catalog.folder / "reencode.lock", timeout=0, mode=0o600):
            target = _target(catalog, wanted)
            if target is None:
                return Reencoded(catalog.descriptors.name)
            return _Run(catalog, workers, target, on_progress).finish()
    except Timeout:
        raise ArchiveError(f"{catalog.folder} is being re-encoded by another program") from None


def _target(catalog: Catalog, wanted: str | None) -> EncoderRecord | None:
    """Return the encoder to end with: the one named, that of a run that stopped, or the current."""
    pending = catalog.encoders.pending
    current = catalog.descriptors.encoder
    held = [record for record in (pending and pending.encoder, current) if record]
    if current and current.name == EXTERNAL:
        if wanted:
            raise EncoderError("this archive holds vectors that were made elsewhere, and no pixels")
        return None
    if wanted is None:
        if not held or held[0].model:
            return held[0] if held else None
        wanted = DEFAULT
    known = filter(None, (recognised(wanted, record) for record in held))
    return next(known, None) or describe_encoder(wanted)


class _Run:
    """One re-encoding, which fills a second set of descriptors and then switches to it."""

    def __init__(
        self,
        catalog: Catalog,
        workers: WorkerPool,
        target: EncoderRecord,
        on_progress: Callable[[int, int], None],
    ) -> None:
        self._catalog, self._workers, self._on_progress = catalog, workers, on_progress
        self._target, self._load = target, cache(loader_of(target))
        self._old = catalog.descriptors
        self._same_encoder = self._old.name == target.name
        self._result = Reencoded(target.name)
        self._reasons: dict[tuple[int, str], str] = {}
        """Why a (source, member) could not be read."""
        self._tried: set[int] = set()
        """The regions whose originals have been asked for."""
        self._done = self._total = 0

    def finish(self) -> Reencoded:
        catalog = self._catalog
        new = self._pending()
        tried = np.zeros(0, np.int64)
        # Images may be added meanwhile, so go round until the switch finds none missing.
        while new is not None:
            due = np.setdiff1d(self._due(new), tried)
            self._total += len(due)
            self._read(new, due)
            catalog.join_lone_slices()
            tried = np.union1d(tried, due)
            if self._same_encoder and not len(new.image_vectors.ids()):  # Nothing could be read.
                self._fall_back(None, due)
                with catalog.write():
                    catalog.encoders.drop(new)
                break
            self._fall_back(new, np.intersect1d(new.undescribed_images(), tried))
            self._carry_over(new)
            self._describe_regions(new)
            self._close_up(new)
            for index in new.indexes.values():
                index.maintain()
            with catalog.write():
                if self._same_encoder and not len(self._due(new)):
                    self._carry_over(new)
                if not len(new.undescribed_images()):
                    self._describe_regions(new)
                    catalog.encoders.drop(self._old)
                    break
        self._close_up(catalog.descriptors)
        catalog.encoders.delete_other_indexes()
        catalog.maintain()
        maintenance.compact(catalog)
        return self._result

    def _pending(self) -> Descriptors | None:
        """Return the descriptors to fill: those of a run that stopped, new ones, or none."""
        encoders = self._catalog.encoders
        outdated = not self._same_encoder or len(self._old.images_before(REVISION))
        if outdated:
            self._load()  # A model that cannot be used fails before anything has changed.
        with self._catalog.write():
            pending = encoders.pending
            if pending and outdated and pending.name == self._target.name:
                pending.record(self._target)
                return pending
            if pending:
                encoders.drop(pending)
            new = encoders.create(self._target) if outdated else None
        encoders.delete_other_indexes()
        return new

    def _due(self, new: Descriptors) -> Integers:
        """Return the images whose originals have yet to be read."""
        with self._catalog.read():
            due = new.undescribed_images()
            outdated = self._old.images_before(REVISION) if self._same_encoder else due
        return np.intersect1d(due, outdated)

    def _read(self, new: Descriptors, due: Integers) -> None:
        images, breaker = self._catalog.images, CircuitBreaker()
        by_source = images.by_source(due)
        wanted: dict[Job, dict[tuple[str, int], StoredImage]] = {}

        def jobs() -> Iterator[Job]:
            for ids in by_source.values():
                if own := [image for image in images.existing(ids) if image.displaced is None]:
                    frames = frozenset(image.frame for image in own)
                    job = Job(own[0].path, *stamp_of(own[0].path), named=True, frames=frames)
                    wanted[job] = {(image.member, image.page): image for image in own}
                    yield job

        ready: list[tuple[StoredImage, DecodedImage]] = []
        committed = time.monotonic()
        allowed = breaker.allowed(jobs())
        with closing(run_locally(self._workers, allowed, len(by_source), self._load)) as answers:
            for answer in answers:
                if answer:
                    breaker.note(*answer)
                match answer:
                    case job, DecodedImage() as decoded:
                        if stored := wanted[job].get((decoded.member, decoded.page)):
                            ready.append((stored, decoded))
                    case job, LeftOut(_, member, reason):
                        self._reasons[next(iter(wanted[job].values())).source, member] = reason
                    case job, Finished():
                        del wanted[job]
                if len(ready) >= IMAGES_A_WRITE or time.monotonic() > committed + COMMIT_SECONDS:
                    self._commit(new, ready)
                    ready, committed = [], time.monotonic()
        self._commit(new, ready)

    def _commit(self, new: Descriptors, ready: list[tuple[StoredImage, DecodedImage]]) -> None:
        """Store the descriptors, with the header and the thumbnail as they are read today."""
        catalog = self._catalog
        turns = pixel_turns(catalog, self._workers, [(old, new.extract) for old, new in ready])
        decoded = {stored.id: image for stored, image in ready if stored.id in turns}
        with catalog.write():
            renewed, before = {}, catalog.images.existing(list(decoded))
            for stored in before:
                image = decoded[stored.id]
                place = FramePlace(
                    stored.source, stored.member, stored.page, stored.frame, image.frames
                )
                read = NewImage.of(place, image.extract)
                if stored.displaced is None:
                    renewed[stored.id] = read._replace(layers=stored.layers | read.layers)
                if image.encoding is not None:
                    new.put_images({stored.id: image.encoding}, revision=REVISION)
            catalog.filing.rewrite(renewed)
            for stored in (each for each in before if each.id in renewed):
                refit_regions(catalog, stored, turns[stored.id])
        self._result.images += len(decoded)
        self._advance(len(decoded))

    def _fall_back(self, new: Descriptors | None, ids: Integers) -> None:
        """Report images whose originals could not be read, and keep them findable."""
        catalog, outcome = self._catalog, KEPT if self._same_encoder else STAND_IN
        problems = dict.fromkeys(self._result.missing)
        for batch in batches(ids, IMAGES_A_WRITE):
            for image in catalog.images.existing(batch):
                known = (self._reasons.get((image.source, each)) for each in (image.member, ""))
                reason = next(
                    filter(None, known), CHANGED if stamp_of(image.path)[0] else "not read"
                )
                problems[Problem(inside(image.path, image.member), f"{reason}; {outcome}")] = None
            if new is not None and not self._same_encoder:
                thumbnails = catalog.images.thumbnails(batch)
                made = self._load().encode([thumbnail_picture(j) for j in thumbnails.values()])
                with catalog.write():
                    still = {image.id for image in catalog.images.existing(batch)}
                    encodings = {i: e for i, e in zip(thumbnails, made, strict=True) if i in still}
                    new.put_images(encodings, revision=FROM_THUMBNAIL)
            elif new is not None:
                with catalog.write():
                    new.copy_images(self._old, batch)
            self._advance(len(batch))
        self._result.missing = list(problems)

    def _carry_over(self, new: Descriptors) -> None:
        """Copy the descriptors that the same encoder made by today's rules."""
        if self._same_encoder:
            ids = np.setdiff1d(new.undescribed_images(), self._old.images_before(REVISION))
            for batch in batches(ids, 8 * IMAGES_A_WRITE):
                with self._catalog.write():
                    new.copy_images(self._old, batch)

    def _describe_regions(self, new: Descriptors) -> None:
        catalog = self._catalog
        for batch in batches(new.undescribed_regions(), IMAGES_A_WRITE):
            on_image = defaultdict(list)
            vectors: dict[int, bytes] = {}
            with catalog.read():
                for region in catalog.regions.existing(batch):
                    on_image[region.image].append(region)
                for image in catalog.images.fetch(list(on_image)):
                    made = region_vectors(new, image, (r.mask for r in on_image[image.id]))
                    vectors.update(zip((r.id for r in on_image[image.id]), made, strict=True))
            with catalog.write():
                still = catalog.regions.labels(list(vectors))
                new.put("region", ((region, vectors[region]) for region in still))

    def _close_up(self, descriptors: Descriptors) -> None:
        """Measure the regions, and give them the close-ups that they lack."""
        link_lesions(self._catalog, self._catalog.regions.unlinked(or_unmeasured=True))
        due = due_regions(self._catalog, descriptors)
        due = {region: wanted for region, wanted in due.items() if region not in self._tried}
        self._tried.update(due)
        self._total += len(due)
        for count in close_up(self._catalog, self._workers, descriptors, self._load, due):
            self._advance(count)

    def _advance(self, count: int) -> None:
        self._done += count
        self._on_progress(self._done, self._total)
