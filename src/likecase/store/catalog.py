"""An open catalog: its transactions, and one repository for each kind of record."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from likecase.hierarchy import Hierarchy
from likecase.locations import INBOX_NAME, stamp_of
from likecase.records import REPORT, Value
from likecase.store import schema
from likecase.store.access_log import AccessLog
from likecase.store.browse import Browser
from likecase.store.cases import Cases
from likecase.store.clearances import Clearances
from likecase.store.collections import Collections
from likecase.store.conflicts import refuse_overwriting
from likecase.store.database import Database
from likecase.store.descriptors import Descriptors, Encoders, Metrics
from likecase.store.edits import Edits
from likecase.store.exclusions import Exclusions
from likecase.store.filing import Filing
from likecase.store.filters import Filters
from likecase.store.images import Images
from likecase.store.keyed_rows import KeyedRows
from likecase.store.measurements import Measurements
from likecase.store.pacs_studies import PacsStudies
from likecase.store.patients import Patients
from likecase.store.pictures import Pictures
from likecase.store.regions import Regions
from likecase.store.report_files import ReportFiles
from likecase.store.reports import Reports
from likecase.store.sources import AnnotationFiles, Sources
from likecase.store.terms import Terms
from likecase.store.users import Users
from likecase.store.vectors import VectorSet

COMMONEST = 5


@dataclass(frozen=True)
class FieldSummary:
    """How many values a field has, and the commonest with how many images have each."""

    values: int
    commonest: dict[Value, int]


@dataclass(frozen=True)
class Info:
    """What an archive holds, in numbers."""

    path: Path
    format: int
    encoder: str | None
    bytes: int
    images: int
    series: int
    studies: int
    patients: int
    regions: dict[str, int]
    """By origin."""
    fields: dict[str, FieldSummary]
    learned: list[str]


class Catalog:
    """An archive's database. Its attributes are the repositories that other layers use."""

    def __init__(self, folder: Path, *, create: bool) -> None:
        self.folder = folder
        self.db = db = Database(folder, create=create)
        """For `store` alone."""
        self.read, self.write, self.cached = db.read, db.write, db.cached
        self.read_only, self.refuse_if_read_only = db.read_only, db.refuse_if_read_only
        self.explained = db.explained
        self.sources, self.annotation_files = Sources(db), AnnotationFiles(db)
        self.patients, self.images, self.filing = Patients(db), Images(db), Filing(db)
        self.terms, self.filters, self.browser = Terms(db), Filters(db), Browser(db)
        self.regions, self.encoders, self.metrics = Regions(db), Encoders(db), Metrics(db)
        self.edits, self.measurements = Edits(db), Measurements(db)
        self.keyed_rows = KeyedRows(db)
        self.reports, self.report_files = Reports(db), ReportFiles(db)
        self.cases, self.clearances = Cases(db), Clearances(db)
        self.pictures = Pictures(db)
        self.exclusions, self.pacs_studies = Exclusions(db), PacsStudies(db)
        self.log = AccessLog(db)
        self.collections = Collections(db, self.edits, self.log)
        self.users = Users(db, self.log)
        self.edits.on_edit = self._check_and_log

    def __len__(self) -> int:
        return int(self.db.setting("images") or 0)

    @property
    def revision(self) -> int:
        """A number that rises whenever any process changes what the archive shows."""
        return int(self.db.setting("writes") or 0)

    @property
    def descriptors(self) -> Descriptors:
        """What the encoder in use has made."""
        return self.encoders.current

    @property
    def image_vectors(self) -> VectorSet:
        return self.descriptors.image_vectors

    @property
    def region_vectors(self) -> VectorSet:
        return self.descriptors.region_vectors

    @property
    def hierarchy(self) -> Hierarchy:
        """The classes that were loaded into the archive, or else the starter."""
        text = self.db.setting("hierarchy")
        return Hierarchy.starter() if text is None else Hierarchy.parse(text)

    def set_hierarchy(self, hierarchy: Hierarchy) -> None:
        """Replace the classes. Images keep theirs, which are stored by name."""
        with self.write():
            self.db.set("hierarchy", "\n".join(hierarchy))

    def info(self) -> Info:
        def count() -> Info:
            return Info(
                path=self.folder,
                format=schema.FORMAT,
                encoder=self.descriptors.name,
                bytes=_size_on_disk(self.folder),
                images=len(self),
                series=self.db.value("SELECT count(*) FROM series"),
                studies=self.db.value("SELECT count(*) FROM studies"),
                patients=len(self.patients),
                regions=self.regions.counts(),
                fields={
                    name: FieldSummary(
                        self.terms.distinct(name),
                        {} if name == REPORT else self.terms.value_counts(name, limit=COMMONEST),
                    )
                    for name in self.terms.field_names()
                },
                learned=self.metrics.fields(),
            )

        return self.cached("info", count)

    def join_lone_slices(self) -> None:
        """Make one series of each scan whose slices have a series UID each."""
        for scan in self.filing.lone_slices():
            with self.write():
                self.filing.join_series(*scan)

    def maintain(self) -> None:
        """Bring the derived indexes up to date. Call it after writing, outside any transaction."""
        for index in self.descriptors.indexes.values():
            index.maintain()

    def close(self) -> None:
        self.log.close()
        self.db.close()
        self.encoders.forget()

    def _check_and_log(self, edit: int, action: str, images: list[int]) -> None:
        refuse_overwriting(self.db, edit)
        self.log.record("change", action, images, detail=f"edit {edit}")


def _size_on_disk(archive: Path) -> int:
    """Return the bytes of an archive's own files, and of those that it has received."""
    studies = archive.glob(f"{INBOX_NAME}/*")
    return _size_of_files(archive) + sum(_size_of_study(each, stamp_of(each)) for each in studies)


def _size_of_files(folder: Path) -> int:
    return sum(stamp_of(file)[1] for file in folder.glob("*"))


@lru_cache(2**17)
def _size_of_study(folder: Path, _stamp: object) -> int:
    """Add up a study only when its folder has changed, since there may be millions of files."""
    return _size_of_files(folder)
