"""What an archive holds, in numbers."""

from dataclasses import dataclass
from pathlib import Path

from likecase.locations import stamp_of
from likecase.records import Value
from likecase.store import terms
from likecase.store.catalog import Catalog

COMMONEST = 5


@dataclass(frozen=True)
class FieldSummary:
    values: int
    commonest: dict[Value, int]
    """With how many images have each."""


@dataclass(frozen=True)
class Info:
    path: Path
    format: int
    encoder: str | None
    bytes: int
    images: int
    series: int
    patients: int
    regions: dict[str, int]
    """By origin."""
    fields: dict[str, FieldSummary]
    learned: list[str]


def summarise(catalog: Catalog) -> Info:
    db = catalog.db

    def count() -> Info:
        patients = "SELECT DISTINCT patient, issuer FROM images WHERE patient IS NOT NULL"
        values = db.execute("SELECT name, count(*) FROM terms GROUP BY name").fetchall()
        return Info(
            path=db.folder,
            format=db.value("PRAGMA user_version"),
            encoder=catalog.encoder_name,
            bytes=sum(stamp_of(file)[1] for file in db.folder.iterdir()),
            images=len(catalog),
            series=db.value("SELECT count(*) FROM series"),
            patients=db.value(f"SELECT count(*) FROM ({patients})"),
            regions=dict(db.execute("SELECT origin, count(*) FROM regions GROUP BY origin")),
            fields={
                name: FieldSummary(distinct, terms.value_counts(db, name, limit=COMMONEST))
                for name, distinct in values
            },
            learned=db.column("SELECT field FROM metrics ORDER BY field"),
        )

    return db.cached("info", count)
