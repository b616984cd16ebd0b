"""One of the catalog's tables of vectors, as the current transaction sees it."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from likecase.arrays import Floats, Integers, batches
from likecase.store.database import Database, listed

VectorKind = Literal["image", "region", "close_up"]
BLOCK = 8192
"""How many vectors are handled at a time, where there may be millions."""


def table_of(encoder: int, kind: str) -> str:
    """Return the name of the table that holds one encoder's descriptors of one kind."""
    return f"descriptors_{encoder}_{kind}"


class Version(NamedTuple):
    """Tells states of a table apart, given that ids are never reused and vectors never change."""

    last: int
    """The highest id that was ever given out."""
    removals: int

    def extends(self, earlier: "Version") -> bool:
        """Tell whether this state differs from an earlier one by additions alone."""
        return self.removals == earlier.removals and self.last >= earlier.last


class VectorTable:
    """Reads one encoder's vectors of one kind."""

    def __init__(self, db: Database, encoder: int, kind: VectorKind, *, complete: bool) -> None:
        """Name the table. `complete` says that every image has a vector in it."""
        self.db = db
        self.encoder = encoder
        self.kind = kind
        self.name = table_of(encoder, kind)
        self._complete = complete
        self._type = None if kind == "image" else "<f2"
        owner = "image" if kind == "image" else "region"
        last = f"SELECT seq FROM sqlite_sequence WHERE name = '{owner}s'"
        if kind == "close_up":  # It comes some time after its region.
            last = f"SELECT max(id) FROM {self.name}"
        removals = f"SELECT value FROM settings WHERE name = '{owner}_removals'"
        self._version = f"SELECT ({last}), ({removals})"

    def version(self) -> Version:
        last, removals = self.db.execute(self._version).fetchone()
        return Version(last or 0, removals or 0)

    def ids(self, *, after: int = 0) -> Integers:
        # An index of the images is far shorter to read than their vectors.
        table = "images" if self.kind == "image" and self._complete else self.name
        if after:
            return self.db.ids(f"SELECT id FROM {table} WHERE id > ?", after)
        return self.db.ids(f"SELECT id FROM {table}")

    def fetch(self, ids: Sequence[int] | Integers) -> Floats:
        """Return float32 vectors in the order of their ids. Raises KeyError if one is missing."""
        if not len(ids):
            return np.zeros((0, 0), np.float32)
        sql = f"SELECT data FROM json_each(?) CROSS JOIN {self.name} v ON v.id = value"
        blobs = self.db.column(sql, listed(np.asarray(ids)))
        if len(blobs) < len(ids):
            raise KeyError(f"{len(ids) - len(blobs)} of the {self.kind}s have no vector")
        stored = self._type or self.db.value(
            "SELECT vector_type FROM encoders WHERE id = ?", self.encoder
        )
        if not self.db.writing:  # Once committed, it never changes.
            self._type = stored
        values = np.frombuffer(bytearray().join(blobs), stored)
        return values.reshape(len(ids), -1).astype(np.float32, copy=False)

    def blocks(self, ids: Integers) -> Iterator[tuple[Integers, Floats]]:
        return ((block, self.fetch(block)) for block in batches(ids, BLOCK))
