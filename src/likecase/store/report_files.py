"""The SRs and text files that have been met, and the images that each is the report of."""

from typing import NamedTuple

from likecase.arrays import Integers
from likecase.records import Location
from likecase.store.database import Database
from likecase.store.sources import location_of

TRIED = "reports tried up to"
COLUMNS = "source, member, stamp, accession, study, problem"
BY_ACCESSION = "terms CROSS JOIN postings ON term = terms.id WHERE name = 'accession' AND folded"


class ReportSource(NamedTuple):
    """A report file's place and keys. Its text may name the patient, so it is not kept."""

    source: int
    member: str
    stamp: str
    accession: str
    """Folded, or ""."""
    study: str
    """As in `Header.study_uid`, or ""."""
    problem: str
    """Why no study has it, or ""."""


class ReportFiles:
    """Stores report files, and finds those whose images have come."""

    def __init__(self, db: Database) -> None:
        self._db = db

    @property
    def tried_up_to(self) -> int:
        """The highest image id that has been given its study's report."""
        return int(self._db.setting(TRIED) or 0)

    def mark_tried(self, image: int) -> None:
        self._db.set(TRIED, image)

    def get(self, source: int, member: str) -> ReportSource | None:
        return next(iter(self._select("source = ? AND member = ?", source, member)), None)

    def save(self, file: ReportSource) -> None:
        """Keep what is known of a file, unless its source has been forgotten meanwhile."""
        sql = "REPLACE INTO report_files SELECT id, ?2, ?3, ?4, ?5, ?6 FROM sources WHERE id = ?1"
        self._db.execute_unshown(sql, *file)

    def location(self, file: ReportSource) -> Location | None:
        path = self._db.value("SELECT path FROM sources WHERE id = ?", file.source)
        return location_of(path) if path else None

    def due(self, *, after: int) -> list[ReportSource]:
        """Return the files that wait and now have images, and those that have later ones."""
        if not self._db.value("SELECT 1 FROM report_files LIMIT 1"):
            return []
        waiting = self._select(
            f"problem != '' AND (EXISTS (SELECT 1 FROM {BY_ACCESSION} = accession)"
            " OR EXISTS (SELECT 1 FROM series WHERE study_uid = report_files.study))"
        )
        later = f"EXISTS (SELECT 1 FROM {BY_ACCESSION} = accession AND image > ?)"
        if after < self._db.last_id("images"):
            return waiting + self._select(f"problem = '' AND {later}", after)
        return waiting

    def images_named(self, study: str, accession: str) -> tuple[Integers, Integers]:
        """Return the images with a `Header.study_uid`, and those with a folded accession number."""
        of_study = (
            "SELECT images.id FROM series JOIN images ON series = series.id WHERE study_uid = ?"
        )
        numbered = f"SELECT image FROM {BY_ACCESSION} = ?"
        return self._db.ids(of_study, study), self._db.ids(numbered, accession)

    def studies_since(self, image: int) -> list[int]:
        """Return the studies that have an image with a higher id."""
        sql = "SELECT DISTINCT study FROM images JOIN series ON series.id = series"
        return self._db.column(f"{sql} WHERE images.id > ? AND study NOT NULL", image)

    def _select(self, condition: str, *values: object) -> list[ReportSource]:
        rows = self._db.execute(f"SELECT {COLUMNS} FROM report_files WHERE {condition}", *values)
        return [ReportSource(*row) for row in rows]
