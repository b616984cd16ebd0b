"""What a person decided about text that may be burned into images."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from likecase.records import Box
from likecase.store.database import AMONG, Database, listed


class Clearance(NamedTuple):
    passed: bool = False
    """Whether the person saw nothing identifying, outside what is blanked."""
    blanked: tuple[Box, ...] = ()


class Clearances:
    """A decision belongs to an image, so a slice that arrives later has none."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, images: Iterable[int]) -> dict[int, Clearance]:
        found = dict.fromkeys(images, Clearance())
        sql = f"SELECT image, passed, blanked FROM clearances WHERE image {AMONG}"
        for image, passed, boxes in self._db.execute(sql, listed(found)):
            found[image] = Clearance(bool(passed), tuple(map(tuple, json.loads(boxes))))
        return found

    def set(self, images: Iterable[int], clearance: Clearance) -> None:
        rows = ((image, clearance.passed, json.dumps(clearance.blanked)) for image in images)
        self._db.execute_many("INSERT OR REPLACE INTO clearances VALUES (?, ?, ?)", rows)
