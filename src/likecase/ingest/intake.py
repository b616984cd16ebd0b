"""Bring the catalog in line with one source, as it is read."""

from collections.abc import Sequence

from likecase.ingest.discover import no_such_frame
from likecase.ingest.replacing import WorkAtStakeError, drop_images, store_images
from likecase.ingest.tables import Rows
from likecase.records import Report
from likecase.store import fields, images, sources
from likecase.store.catalog import Catalog
from likecase.store.images import NewImage, StoredImage
from likecase.store.sources import SourceState
from likecase.workers.jobs import TRANSIENT, DecodedImage, Finished, Job, LeftOut

KEPT = "the archive keeps the images that it gave before"


class Intake:
    """Its methods are called inside a write."""

    def __init__(self, catalog: Catalog, encoder: str, job: Job, report: Report) -> None:
        self._catalog, self._db = catalog, catalog.db
        self._encoder, self._job, self._report = encoder, job, report
        earlier = sources.state_of(self._db, job.location) or SourceState()
        self.rows = Rows(job, earlier.tables)
        self.state = SourceState(
            job.stamp,
            images=earlier.images,
            frames=None if job.frames is None else sorted(job.frames),
            members=list(job.done),
            tables={table: said | {"fingerprint": ""} for table, said in earlier.tables.items()},
        )
        self._saved = len(job.done)

    def store(self, seen: Sequence[DecodedImage]) -> None:
        """Store all the images of one member, in the place of those that it gave before."""
        db, member = self._db, seen[0].member
        source = sources.source_id(db, self._job.location)
        old = images.select(db, "source = ? AND member = ?", source, member)
        layers = fields.layers_of(db, [image.id for image in old]) if old else {}
        by_page = {image.page: layers[image.id] for image in old}
        new = [self._new_image(source, each, by_page.get(each.page, {})) for each in seen]
        vector = new[0].encoding.vector
        self._catalog.claim(self._encoder, dimensions=len(vector), vector_type=vector.dtype.str)
        try:
            with db.write():
                self._report.added += store_images(db, new, old)
        except WorkAtStakeError as error:
            self.state.left_out.append(LeftOut("unavailable", member, str(error)))
        else:
            self.state.members.append(member)

    def save_progress(self) -> None:
        """Note the members that are in, so that a long zip resumes where it was."""
        if len(self.state.members) > self._saved:
            self._saved = len(self.state.members)
            self._save()

    def finish(self, finished: Finished) -> None:
        state = self.state
        held = images.at(self._db, self._job.location)
        self._drop_lost([i for i in held if i.page >= len(finished.members.get(i.member, ()))])
        if state.frames and finished.members and not held and not state.left_out:
            count = max(frames.stop for frames in finished.members.values())
            state.left_out.append(LeftOut("unavailable", "", no_such_frame(state.frames[0], count)))
        state.complete = all(kind not in TRANSIENT for kind, _, _ in state.left_out)
        state.companions, state.members, state.images = finished.companions, [], bool(held)
        if self._job.stamp:
            self._save()

    def _new_image(self, source: int, seen: DecodedImage, layers: fields.Layers) -> NewImage:
        assert seen.encoding is not None
        header = seen.extract.header
        layers["header"] = header.fields | ({} if header.role == "scan" else {"role": header.role})
        layers["table"] = self.rows.fields(seen.frame, layers.get("table", {}))
        place = source, seen.member, seen.page, seen.frame, seen.frames
        return NewImage(*place, header, layers, seen.encoding, seen.extract)

    def _drop_lost(self, lost: list[StoredImage]) -> None:
        """Drop what a sound file no longer has. Half a copy may look like no image at all."""
        left_out = self.state.left_out
        for index, (kind, member, reason) in enumerate(left_out if lost else ()):
            others = [i for i in lost if member and not f"{i.member}/".startswith(f"{member}/")]
            if len(others) < len(lost) and kind not in TRANSIENT:
                left_out[index] = LeftOut("failed", member, f"{reason or 'a mask'}; {KEPT}")
            lost = others
        try:
            if lost:
                drop_images(self._db, lost)
        except WorkAtStakeError as error:
            left_out.append(LeftOut("unavailable", "", str(error)))

    def _save(self) -> None:
        sources.save_state(self._db, sources.source_id(self._db, self._job.location), self.state)
