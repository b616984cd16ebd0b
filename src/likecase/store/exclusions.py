"""What stays out of the archive: erased patients, and files that were removed by hand.

Only keyed hashes are stored. The key is the archive's own, so a hash means nothing elsewhere.
"""

import hmac
import secrets
from collections.abc import Iterable

from likecase.patient_ids import PatientId
from likecase.records import Location
from likecase.store.database import AMONG, Database, listed

KEY = "exclusion key"
HASH_BYTES = 16
REMOVED = 0
"""In place of an erasure's number: the mark of a file that only syncing passes over."""

Trait = tuple[str, object]
"""A kind and a value by which an erased patient's images are known where they have no id."""


class Exclusions:
    """Stores erasures. Each has a number, and a hash for each id and trait of one patient."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def __len__(self) -> int:
        """Count the erased patients."""
        return int(self._db.value("SELECT count(DISTINCT erasure) FROM exclusions WHERE erasure"))

    def any(self) -> bool:
        """Tell whether any patient is erased."""
        return bool(self._db.value("SELECT 1 FROM exclusions WHERE erasure LIMIT 1"))

    def of_patient(self, ids: Iterable[PatientId | None]) -> int | None:
        """Return the erasure that holds any of these ids. One without an issuer is any issuer's."""
        return next((n for each in ids if each for n in self._with_id(each)), None)

    def of_traits(self, traits: Iterable[Trait]) -> int | None:
        """Return the erasure that holds any of these traits."""
        sql = "SELECT erasure FROM exclusions WHERE mark = ?"
        return next((n for each in traits for n in self._db.column(sql, self._mark(*each))), None)

    def was_removed(self, location: Location, stamp: str) -> bool:
        """Tell whether a person removed what this version of a file gave."""
        return self.of_traits([("removed", (str(location), stamp))]) is not None

    # Call the rest inside a write.

    def add_patient(self, ids: Iterable[PatientId]) -> int:
        """Keep out the patient who has these ids, and return the erasure's number."""
        own = list(ids)
        last = self._db.value("SELECT max(erasure) FROM exclusions WHERE erasure")
        erasure = self.of_patient(own) or (last or 0) + 1
        self._make_key()
        self._insert(
            (self._mark("patient", each.identifier), self._issuer(each), erasure) for each in own
        )
        return erasure

    def add_traits(self, erasure: int, traits: Iterable[Trait]) -> None:
        """Add to an erasure, unless its patient has been readmitted meanwhile."""
        if self._db.value("SELECT 1 FROM exclusions WHERE erasure AND erasure = ?", erasure):
            self._insert((self._mark(*each), b"", erasure) for each in traits)

    def add_removed(self, files: Iterable[tuple[Location, str]]) -> None:
        """Note files, each with its stamp, that syncing must not bring back."""
        self._make_key()
        self._insert((self._mark("removed", (str(at), stamp)), b"", REMOVED) for at, stamp in files)

    def readmit(self, patient: PatientId) -> int:
        """Forget the erasures that hold an id, with all their other marks, and count them."""
        erasures = set(self._with_id(patient))
        self._db.execute(
            f"DELETE FROM exclusions WHERE erasure AND erasure {AMONG}", listed(erasures)
        )
        return len(erasures)

    def _with_id(self, patient: PatientId) -> list[int]:
        return self._db.column(
            "SELECT erasure FROM exclusions"
            " WHERE mark = ?1 AND (issuer = ?2 OR x'' IN (issuer, ?2))",
            *(self._mark("patient", patient.identifier), self._issuer(patient)),
        )

    def _issuer(self, patient: PatientId) -> bytes:
        return self._mark("issuer", tuple(patient)) if patient.issuer else b""

    def _mark(self, kind: str, value: object) -> bytes:
        key = self._db.setting(KEY) or b""
        return hmac.digest(key, ascii((kind, value)).encode(), "sha256")[:HASH_BYTES]

    def _make_key(self) -> None:
        if self._db.setting(KEY) is None:
            self._db.set(KEY, secrets.token_bytes(32))

    def _insert(self, rows: Iterable[tuple[bytes, bytes, int]]) -> None:
        self._db.execute_many("INSERT OR IGNORE INTO exclusions VALUES (?, ?, ?)", list(rows))
