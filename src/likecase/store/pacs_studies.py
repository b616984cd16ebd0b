"""What each PACS last said of its studies, so that only those that changed are listed again."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from likecase.store.database import AMONG, Database, listed
from likecase.store.images import Ids

PROOF = "listed whole"


@dataclass
class KnownStudy:
    """What a PACS last said of a study as a whole."""

    uid: str
    day: str
    """As YYYYMMDD, or ""."""
    header: str
    """Changes when the PACS corrects the study's or its patient's attributes."""
    counts: str
    """Changes when it gains or loses objects; "" if the PACS does not say, or listed only some."""
    asked: list[str]
    """The modalities that were asked for; none stands for all."""
    modalities: list[str]
    """Those that it has."""
    listed: float
    """When its series and instances were last listed, in seconds since 1970."""
    done: bool = False
    """Whether all of those are known to have been read."""


class KnownSeries(NamedTuple):
    """What a PACS last said of a series."""

    header: str
    instances: list[str]
    """Their UIDs."""


class PacsStudies:
    """Stores those summaries, by the PACS's address and the study's `Header.study_uid`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def of(self, pacs: str, only: str | None = None) -> dict[str, KnownStudy]:
        """Return a PACS's studies, or `only` one, by their UIDs."""
        sql = "SELECT summary FROM pacs_studies WHERE pacs = ? AND study = coalesce(?, study)"
        rows = self._db.column(sql, pacs, only)
        return {study.uid: study for study in (KnownStudy(**json.loads(row)) for row in rows)}

    def series(self, pacs: str, study: str) -> dict[str, KnownSeries]:
        """Return a study's series by their UIDs."""
        sql = "SELECT series FROM pacs_studies WHERE pacs = ? AND study = ?"
        stored = json.loads(self._db.value(sql, pacs, study) or "{}")
        return {uid: KnownSeries(*each) for uid, each in stored.items()}

    def proof(self, query: str) -> str:
        """Return what stands for the last answer to a query that was shown to be whole."""
        return str(self._db.setting(f"{PROOF} {query}") or "")

    def set_proof(self, query: str, proof: str) -> None:
        self._db.set(f"{PROOF} {query}", proof)

    def save(
        self, pacs: str, study: str, summary: KnownStudy, series: dict[str, KnownSeries]
    ) -> None:
        sql = "REPLACE INTO pacs_studies VALUES (?, ?, ?, ?)"
        self._db.execute_unshown(sql, pacs, study, json.dumps(vars(summary)), json.dumps(series))

    def amend(self, pacs: str, study: str, summary: KnownStudy) -> None:
        """Renew a study's summary, unless it has been forgotten meanwhile."""
        sql = "UPDATE pacs_studies SET summary = ? WHERE pacs = ? AND study = ?"
        self._db.execute_unshown(sql, json.dumps(vars(summary)), pacs, study)

    def forget(self, pacs: str, study: str) -> None:
        self._db.execute("DELETE FROM pacs_studies WHERE pacs = ? AND study = ?", pacs, study)

    def forget_with(self, images: Ids) -> None:
        """Forget these images' studies, and those without images: nothing says whose they are."""
        series = f"SELECT series FROM images WHERE id {AMONG}"
        theirs = f"SELECT study_uid FROM series WHERE id IN ({series})"
        held = "EXISTS (SELECT 1 FROM series WHERE study_uid = pacs_studies.study)"
        sql = f"DELETE FROM pacs_studies WHERE NOT {held} OR study IN ({theirs})"
        self._db.execute(sql, listed(images))
