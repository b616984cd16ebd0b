"""Commit the readers' messages, each file whole or not at all."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path

from likecase.errors import MaskError, ReadError
from likecase.ingest.cases import Rows
from likecase.ingest.jobs import Finished, Job, LeftOut, Message, Seen, location_in
from likecase.ingest.outlines import import_contours
from likecase.ingest.replacing import WorkAtStakeError, drop_images, store_images
from likecase.io.entry import opaque_key
from likecase.io.masks import open_masks
from likecase.records import Location, Problem, Report
from likecase.store import fields, images, sources
from likecase.store.catalog import Catalog
from likecase.store.lesions import link_lesions
from likecase.store.sources import SourceState, stamp_of

COMMIT_SECONDS = 1.0


@dataclass(eq=False)
class _Open:
    """A source that is being read."""

    job: Job
    rows: Rows
    state: SourceState
    seen: list[Seen] = field(default_factory=list)
    """Of one member, held back until it is known to be sound."""


class Writer:
    def __init__(self, catalog: Catalog, encoder: str, report: Report) -> None:
        self._catalog = catalog
        self._db = catalog.db
        self._encoder = encoder
        self._report = report
        self._open: dict[Job, _Open] = {}
        self._steps: list[Callable[[], None]] = []
        self._contours: list[tuple[Location, str]] = []
        self._open_mask = lru_cache(2)(open_masks)
        self._committed = time.monotonic()

    def take(self, job: Job, message: Message) -> None:
        if job not in self._open:
            state = SourceState(job.stamp, members=list(job.done))
            state.frames = None if job.frames is None else sorted(job.frames)
            self._open[job] = _Open(job, Rows(job.rows), state)
        source = self._open[job]
        member = None if isinstance(message, Finished) else message.member
        if isinstance(message, LeftOut):
            source.state.left_out.append(message)
            if not member or (source.seen and source.seen[0].member == member):
                source.seen = []
        elif source.seen and source.seen[0].member != member:
            self._steps.append(partial(self._store, source, source.seen))
            source.seen = []
        if isinstance(message, Seen):
            source.seen.append(message)
        elif isinstance(message, Finished):
            self._steps.append(partial(self._finish, source, message))

    def keep(self, job: Job, state: SourceState) -> None:
        """Account for a file that need not be read, though its rows may have changed."""
        self._account(job.location, state)
        self._report.unchanged += bool(state.images)
        if job.rows and (rows := Rows(job.rows)).fingerprint() != state.cases:
            self._steps.append(partial(self._conclude, _Open(job, rows, state)))

    def commit(self, *, now: bool = False) -> None:
        """Write what is ready, if it has waited long enough."""
        if not self._steps or not (now or time.monotonic() > self._committed + COMMIT_SECONDS):
            return
        steps, self._steps = self._steps, []
        with self._db.write():
            for step in steps:
                step()
            for source in self._open.values():
                if source.state.members:
                    self._save(source)
        self._committed = time.monotonic()

    def close(self) -> None:
        """Import SEG and RTSTRUCT, last of all, since they need their images."""
        self.commit(now=True)
        for location, member in self._contours:
            self._import_contours(location, member)
        with self._db.write():
            link_lesions(self._db)

    def _store(self, source: _Open, seen: list[Seen]) -> None:
        db, member = self._db, seen[0].member
        number = sources.source_id(db, source.job.location)
        old = images.select(db, "source = ? AND member = ?", number, member)
        earlier = fields.layers_of(db, [image.id for image in old]) if old else {}
        by_page = {image.page: earlier[image.id] for image in old}
        new = []
        for each in seen:
            assert each.encoding is not None
            header, layers = each.extract.header, by_page.get(each.page, {})
            layers["header"] = header.fields | (
                {} if header.role == "scan" else {"role": header.role}
            )
            layers["table"] = source.rows.fields(each.frame, layers.get("table", {}))
            place = number, member, each.page, each.frame, each.frames
            new.append(images.NewImage(*place, header, layers, each.encoding, each.extract))
        vector = new[0].encoding.vector
        self._catalog.claim(self._encoder, dimensions=len(vector), vector_type=vector.dtype.str)
        try:
            with db.write():
                self._report.added += store_images(db, new, old)
            source.state.members.append(member)
        except WorkAtStakeError as error:
            source.state.left_out.append(LeftOut("unavailable", member, str(error)))

    def _finish(self, source: _Open, finished: Finished) -> None:
        state = source.state
        spared = {member for kind, member, _ in state.left_out if kind in ("failed", "unavailable")}
        held = images.at(self._db, source.job.location)
        gone = [
            image
            for image in held
            if image.member not in spared
            and image.page >= len(finished.members.get(image.member, ()))
        ]
        try:
            if gone and "" not in spared:
                drop_images(self._db, gone)
        except WorkAtStakeError as error:
            state.left_out.append(LeftOut("unavailable", "", str(error)))
        if state.frames and finished.members and not held and not spared:
            count = max(frames.stop for frames in finished.members.values())
            reason = f"has frames 0 to {count - 1}, but the table asks for frame {state.frames[0]}"
            state.left_out.append(LeftOut("unavailable", "", reason))
        state.complete = all(kind != "unavailable" for kind, _, _ in state.left_out)
        state.companions, state.members, state.images = finished.companions, [], bool(held)
        self._account(source.job.location, state)
        self._conclude(source)
        del self._open[source.job]

    def _conclude(self, source: _Open) -> None:
        if source.job.rows:
            stored = images.at(self._db, source.job.location)
            applied = source.rows.apply(self._db, stored, self._open_mask, self._report)
            source.state.cases = source.rows.fingerprint() if applied else ""
        if source.job.stamp:
            self._save(source)

    def _save(self, source: _Open) -> None:
        sources.save_state(self._db, sources.source_id(self._db, source.job.location), source.state)

    def _account(self, location: Location, state: SourceState) -> None:
        for kind, member, reason in state.left_out:
            if kind == "outlines":
                self._contours.append((location, member))
            else:
                problems = self._report.skipped if kind == "skipped" else self._report.failed
                problems.append(Problem(location_in(location, member), reason))

    def _import_contours(self, location: Location, member: str) -> None:
        name = location_in(location, member)
        # Importing again is needed only if the file has changed, or images have come since.
        setting = f"contours {opaque_key(name)}"
        version = f"{stamp_of(location)[0]} {self._db.value('SELECT max(id) FROM images')}"
        if self._db.setting(setting) == version:
            self._report.unchanged += 1
            return
        try:
            masks = open_masks(Path(location), member)
            with self._db.write():
                self._report.regions += import_contours(self._db, masks, os.fsencode(name))
                self._db.set(setting, version)
        except MaskError as error:
            self._report.skipped.append(Problem(name, f"a mask: {error}"))
        except ReadError as error:
            self._report.failed.append(Problem(name, error.reason))
