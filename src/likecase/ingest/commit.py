"""Gather the readers' messages into steps, and commit those about once a second."""

import time
from collections import deque
from collections.abc import Callable
from functools import lru_cache, partial

from likecase.ingest.contours import import_contours
from likecase.ingest.intake import Intake
from likecase.ingest.tables import Rows
from likecase.io.masks import open_masks
from likecase.locations import inside
from likecase.records import Location, Problem, Report
from likecase.store import images, sources
from likecase.store.catalog import Catalog
from likecase.store.lesions import link_lesions
from likecase.store.sources import SourceState
from likecase.workers.jobs import DecodedImage, Finished, Job, LeftOut, Message

COMMIT_SECONDS = 1.0
IMAGES_A_STEP = 8
"""Masks are laid over a few images at a time, so that a long volume does not hold the lock."""


class Writer:
    """Each step leaves the catalog in a state from which a killed run resumes."""

    def __init__(self, catalog: Catalog, encoder: str, report: Report) -> None:
        self._catalog = catalog
        self._db = catalog.db
        self._encoder = encoder
        self._report = report
        self._open: dict[Job, Intake] = {}
        self._held_back: dict[Job, list[DecodedImage]] = {}
        """One member's images, until it is known to be sound."""
        self._steps: deque[Callable[[], None]] = deque()
        self._contours: list[tuple[Location, str]] = []
        self._open_mask = lru_cache(4)(open_masks)
        self._committed = time.monotonic()

    def take(self, job: Job, message: Message) -> None:
        if job not in self._open:
            self._open[job] = Intake(self._catalog, self._encoder, job, self._report)
        intake, seen = self._open[job], self._held_back.pop(job, [])
        if isinstance(message, LeftOut):
            intake.state.left_out.append(message)
            if seen and message.member in ("", seen[0].member):
                seen = []
        elif seen and (isinstance(message, Finished) or message.member != seen[0].member):
            self._steps.append(partial(intake.store, seen))
            seen = []
        if isinstance(message, DecodedImage):
            seen.append(message)
        if isinstance(message, Finished):
            self._steps.append(partial(self._finish, job, message))
        else:
            self._held_back[job] = seen

    def keep(self, job: Job, state: SourceState) -> None:
        """Account for a file that need not be read, though its rows may have changed."""
        self._account(job.location, state)
        self._report.unchanged += state.images
        if job.rows and (rows := Rows(job, state.tables)).have_changed:
            self._steps.append(partial(self._apply, job, rows))

    def commit(self, *, now: bool = False) -> None:
        """Write what is ready, if it has waited long enough."""
        if not now and time.monotonic() < self._committed + COMMIT_SECONDS:
            return
        while self._steps:
            with self._db.write():
                deadline = time.monotonic() + COMMIT_SECONDS
                while self._steps:
                    self._steps.popleft()()
                    if time.monotonic() > deadline:
                        break
                for intake in self._open.values():
                    intake.save_progress()
            self._committed = time.monotonic()

    def close(self) -> None:
        """Import SEG and RTSTRUCT, last of all, since they need their images."""
        self.commit(now=True)
        for location, member in self._contours:
            import_contours(self._db, location, member, self._report)
        with self._db.write():
            link_lesions(self._db)

    def _finish(self, job: Job, finished: Finished) -> None:
        intake = self._open.pop(job)
        intake.finish(finished)
        self._account(job.location, intake.state)
        if job.rows:
            self._apply(job, intake.rows)

    def _apply(self, job: Job, rows: Rows) -> None:
        ids = [image.id for image in images.at(self._db, job.location)]
        steps = [
            partial(
                rows.apply, self._db, ids[at : at + IMAGES_A_STEP], self._open_mask, self._report
            )
            for at in range(0, len(ids), IMAGES_A_STEP)
        ]
        self._steps.extendleft(reversed([*steps, partial(self._conclude, job, rows)]))

    def _conclude(self, job: Job, rows: Rows) -> None:
        problems, applied = rows.outcome()
        self._report.failed += problems
        sources.amend_state(self._db, job.location, tables=applied)

    def _account(self, location: Location, state: SourceState) -> None:
        for kind, member, reason in state.left_out:
            if kind == "outlines":
                self._contours.append((location, member))
            else:
                problems = self._report.skipped if kind == "skipped" else self._report.failed
                problems.append(Problem(inside(location, member), reason))
