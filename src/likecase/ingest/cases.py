"""Apply a case table's rows to the images that they name."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from likecase.errors import MaskError, ReadError
from likecase.ingest.jobs import Row
from likecase.ingest.outlines import import_outlines
from likecase.io.entry import opaque_key
from likecase.io.masks import MaskFile, check_spans
from likecase.records import Fields, Problem, Report
from likecase.store import fields, images
from likecase.store.database import Database
from likecase.store.sources import stamp_of


class Rows:
    """The rows that name one file."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._by_frame: dict[int | None, list[Row]] = defaultdict(list)
        for row in rows:
            self._by_frame[row.case.frame].append(row)

    def of(self, frame: int) -> list[Row]:
        return self._by_frame.get(None, []) + self._by_frame.get(frame, [])

    def fields(self, frame: int, earlier: Fields) -> Fields:
        """Return an image's table layer. What other tables said under other names stays."""
        rows = self.of(frame)
        kept = {name: earlier[name] for name in earlier if all(name not in r.columns for r in rows)}
        return kept | {name: value for row in rows for name, value in row.case.fields.items()}

    def fingerprint(self) -> str:
        """Return a key that changes with the rows, or with the masks that they name."""
        masks = (row.case.mask and stamp_of(row.case.mask) for row in self._rows)
        return opaque_key(*(row.case for row in self._rows), *masks)

    def apply(
        self,
        db: Database,
        stored: Sequence[images.StoredImage],
        open_mask: Callable[[Path], MaskFile],
        report: Report,
    ) -> bool:
        """Set fields and import masks. Return whether all went well."""
        before = fields.layers_of(db, [image.id for image in stored])
        changed: dict[int, fields.Layers] = {}
        for image in stored:
            earlier = before[image.id].get("table", {})
            if (table := self.fields(image.frame, earlier)) != earlier:
                changed[image.id] = before[image.id] | {"table": table}
        if changed:
            fields.replace_layers(db, changed)

        problems: dict[Path, str] = {}
        for image in stored:
            for mask, case in {row.case.mask: row.case for row in self.of(image.frame)}.items():
                if mask is None or mask in problems:
                    continue
                try:
                    if case.frame is None:
                        check_spans(open_mask(mask), image.placement)
                    outlines = open_mask(mask).outlines(image.placement)
                except (ReadError, MaskError) as error:
                    problems[mask] = error.reason if isinstance(error, ReadError) else str(error)
                else:
                    file, label = os.fsencode(mask), case.mask_label
                    report.regions += import_outlines(db, image, outlines, file, label)
        frames = {image.frame for image in stored}
        for frame in self._by_frame.keys() - frames - {None} if stored else ():
            count = stored[0].placement.frames
            reason = f"has frames 0 to {count - 1}, but the table asks for frame {frame}"
            problems[Path(stored[0].path)] = reason
        report.failed += [Problem(*problem) for problem in problems.items()]
        return not problems
