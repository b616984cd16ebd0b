"""What a person decided about text that may be burned into images."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from likecase.records import Box
from likecase.store.conflicts import ConflictError, last_seen
from likecase.store.database import AMONG, Database, listed
from likecase.store.edits import current_user


class Clearance(NamedTuple):
    """One image's boxes to blank, and whether a person has passed it for publishing."""

    passed: bool = False
    """Whether the person saw nothing identifying, outside what is blanked."""
    blanked: tuple[Box, ...] = ()


class Clearances:
    """Stores the decisions by image, so a slice that arrives later has none."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, images: Iterable[int]) -> dict[int, Clearance]:
        found = dict.fromkeys(images, Clearance())
        sql = f"SELECT image, passed, blanked FROM clearances WHERE image {AMONG}"
        for image, passed, boxes in self._db.execute(sql, listed(found)):
            found[image] = Clearance(bool(passed), tuple(map(tuple, json.loads(boxes))))
        return found

    def set(self, images: Iterable[int], clearance: Clearance) -> None:
        """Store a decision, inside a write."""
        ids, revision = list(images), self._db.setting("writes")
        self._refuse_unblanking(ids, clearance)
        decision = clearance.passed, json.dumps(clearance.blanked), current_user(), revision
        sql = "INSERT OR REPLACE INTO clearances VALUES (?, ?, ?, ?, ?)"
        self._db.execute_many(sql, ((image, *decision) for image in ids))

    def _refuse_unblanking(self, images: list[int], clearance: Clearance) -> None:
        """Refuse to drop a box that another person drew meanwhile. It may cover a name."""
        if (seen := last_seen.get()) is None:
            return
        for user, revision, boxes in self._db.execute(
            "SELECT DISTINCT user, revision, blanked FROM clearances"
            f" WHERE image {AMONG} AND user != ? AND revision > ? ORDER BY revision DESC",
            *(listed(images), current_user(), seen),
        ).fetchall():
            if any(tuple(box) not in clearance.blanked for box in json.loads(boxes)):
                reason = f"{user} blanked a part of this series, and this would uncover it"
                raise ConflictError(reason, revision)
