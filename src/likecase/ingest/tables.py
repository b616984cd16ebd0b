"""Apply case tables' rows to the images that they name."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from likecase.errors import MaskError, ReadError
from likecase.ingest.discover import no_such_frame
from likecase.io.entry import opaque_key
from likecase.io.masks import MaskFile, check_spans
from likecase.io.remote import stamp_anywhere
from likecase.records import Fields, Location, Problem, Report
from likecase.regions.importing import import_regions, regions_in
from likecase.store import fields, images
from likecase.store.database import AMONG, Database, listed
from likecase.store.images import StoredImage
from likecase.store.sources import Applied
from likecase.workers.jobs import Job, Row

OpenMask = Callable[[Location], MaskFile]


class Rows:
    """The rows that name one file. A table takes back what it said before, and nothing else."""

    def __init__(self, job: Job, earlier: Mapping[str, Applied]) -> None:
        self._location = job.location
        self._earlier = earlier
        self._by_frame: dict[int | None, list[Row]] = defaultdict(list)
        by_table = defaultdict(list)
        for row in job.rows:
            self._by_frame[row.case.frame].append(row)
            by_table[row.table].append(row)
        self._now = {table: _said(rows) for table, rows in by_table.items()}
        self._problems: dict[Location, str] = {}
        self._frames: set[int] = set()
        self._count = 0
        others = {mask for t in earlier.keys() - self._now.keys() for mask in earlier[t]["masks"]}
        self._former_masks = {
            table: {os.fsencode(mask) for mask in earlier[table]["masks"] if mask not in others}
            for table in earlier.keys() & self._now.keys()
        }

    @property
    def have_changed(self) -> bool:
        return any(self._earlier.get(table) != said for table, said in self._now.items())

    def fields(self, frame: int, held: Fields) -> Fields:
        """Return an image's table layer, given the one that it has."""
        rows = self._of(frame)
        tables = self._earlier.keys() & {row.table for row in rows}
        former = {name for table in tables for name in self._earlier[table]["fields"]}
        kept = {name: value for name, value in held.items() if name not in former}
        return kept | {name: value for row in rows for name, value in row.case.fields.items()}

    def apply(self, db: Database, ids: Sequence[int], open_mask: OpenMask, report: Report) -> None:
        """Set fields and import masks on some of the file's images."""
        stored = images.select(db, f"id {AMONG} ORDER BY frame", listed(ids))
        before = fields.layers_of(db, ids)
        changed: dict[int, fields.Layers] = {}
        for image in stored:
            held = before[image.id].get("table", {})
            if (table := self.fields(image.frame, held)) != held:
                changed[image.id] = before[image.id] | {"table": table}
            report.regions += self._import_masks(db, image, open_mask)
            self._frames.add(image.frame)
            self._count = image.placement.frames
        if changed:
            fields.replace_layers(db, changed)

    def outcome(self) -> tuple[list[Problem], dict[str, Applied]]:
        """Return what went wrong, and what to remember. After a problem, they are applied again."""
        absent = [f for f in self._by_frame if f is not None and f not in self._frames]
        if absent and self._frames:
            self._problems[self._location] = no_such_frame(absent[0], self._count)
        if not self._problems:
            return [], self._now
        unsettled = {
            table: Applied(
                fingerprint="",
                fields=said["fields"],
                masks=sorted({*said["masks"], *self._earlier.get(table, said)["masks"]}),
            )
            for table, said in self._now.items()
        }
        return [Problem(*problem) for problem in self._problems.items()], unsettled

    def _of(self, frame: int) -> list[Row]:
        return self._by_frame.get(None, []) + self._by_frame.get(frame, [])

    def _import_masks(self, db: Database, image: StoredImage, open_mask: OpenMask) -> int:
        rows = self._of(image.frame)
        cases = {row.case.mask: row.case for row in rows if row.case.mask}
        wanted, files = [], set()
        for mask, case in cases.items():
            if mask in self._problems:
                continue
            file = os.fsencode(mask)
            try:
                if case.frame is None:
                    check_spans(open_mask(mask), image.placement)
                wanted += regions_in(open_mask(mask), image, file, case.mask_label)
                files.add(file)
            except (ReadError, MaskError) as error:
                self._problems[mask] = error.reason if isinstance(error, ReadError) else str(error)
        if len(files) == len(cases):  # A mask is not taken back for one that cannot be read.
            files.update(*(self._former_masks.get(t, ()) for t in {row.table for row in rows}))
        return import_regions(db, image, wanted, files) if files else 0


def _said(rows: Sequence[Row]) -> Applied:
    cases = [row.case for row in rows]
    masks = list(dict.fromkeys(case.mask for case in cases if case.mask))
    return Applied(
        fingerprint=opaque_key(*cases, *map(stamp_anywhere, masks)),
        fields=sorted({name for case in cases for name in case.fields}),
        masks=sorted(map(str, masks)),
    )
