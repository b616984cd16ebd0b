"""Create a catalog's tables, or bring those of an earlier format up to date.

A step runs in the caller's transaction, with foreign keys off. It needs no original and no encoder.
"""

import json
import os
from collections.abc import Callable
from typing import Any

from likecase.store import schema
from likecase.store.database import BATCH, Database
from likecase.store.descriptors import EncoderRecord, Encoders
from likecase.store.fields import GIVEN, HEADER, Filed, Layers, table_origin
from likecase.store.filing import COLUMNS, VALUES, Filing
from likecase.store.index.table import table_of
from likecase.store.measurements import Measurements
from likecase.store.patients import Patients
from likecase.store.reports import Reports
from likecase.store.sources import AnnotationFiles, location_of

REBUILT = "images", "series", "collections"
"""The tables of format 1 that are copied into new ones."""


def migrate(db: Database, version: int) -> None:
    """Take a catalog from a format, or from 0 if it is new, to the current one."""
    if not version:
        _create_tables(db)
        Encoders(db).create()
    for step in STEPS[version - 1 :] if version else ():
        step(db)


def _create_tables(db: Database) -> None:
    for statement in schema.STATEMENTS:
        db.execute(statement)


def _from_format_1(db: Database) -> None:
    """Turn the flat list of images into patients, studies, series and images."""
    for name, kind in (
        ("image_vectors", "image"),
        ("patches", "patches"),
        ("region_vectors", "region"),
    ):
        db.execute(
            f"ALTER TABLE {name} RENAME {'codes' if kind == 'patches' else 'vector'} TO data"
        )
        db.execute(f"ALTER TABLE {name} ADD revision INTEGER NOT NULL DEFAULT 1")
        db.execute(f"ALTER TABLE {name} RENAME TO {table_of(1, kind)}")
    db.execute("ALTER TABLE regions ADD first_id INTEGER")
    db.execute("ALTER TABLE metrics ADD encoder INTEGER NOT NULL DEFAULT 1")
    for index in db.column("SELECT name FROM sqlite_schema WHERE name GLOB 'images_by_*'"):
        db.execute(f"DROP INDEX {index}")
    db.execute("PRAGMA legacy_alter_table = ON")  # Other tables go on referring to the old names.
    for table in REBUILT:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    db.execute("PRAGMA legacy_alter_table = OFF")
    _create_tables(db)

    names = "encoder", "dimensions", "vector_type"
    names_of_model = "encoder model", "encoder preprocessing", "encoder projection"
    pinned = [db.setting(name) for name in (*names, *names_of_model)]
    Encoders(db).create(EncoderRecord(*pinned) if pinned[0] else None)
    for name, keys in db.execute("SELECT * FROM settings WHERE name GLOB 'dismissed *'").fetchall():
        sql = "INSERT OR IGNORE INTO dismissals SELECT id, ? FROM old_images WHERE id = ?"
        db.execute_many(sql, ((key, int(name.split()[1])) for key in keys.split()))
    db.execute(
        "DELETE FROM settings WHERE name GLOB 'dismissed *' OR name GLOB 'encoder*'"
        " OR name IN ('dimensions', 'vector_type')"
    )

    db.execute(
        "INSERT INTO studies (key) SELECT DISTINCT study FROM old_images WHERE study NOT NULL"
    )
    db.execute(
        "INSERT INTO series (id, key, study) SELECT old_series.id, old_series.key, max(studies.id)"
        " FROM old_images JOIN old_series ON old_series.id = series"
        " LEFT JOIN studies ON studies.key = study GROUP BY 1"
    )
    db.execute("INSERT INTO collections (id, name) SELECT id, name FROM old_collections")
    _copy_images(db)
    _link_imported_regions(db)
    Measurements(db).mark_tried(db.last_id("regions"))  # They are left to `reencode`.
    Reports(db).rebuild()
    # Each table and SEG is applied once more by the next `add` that names it, and changes nothing.
    db.execute("UPDATE sources SET state = json_remove(state, '$.tables', '$.contours')")
    for table in REBUILT:
        last = db.last_id(f"old_{table}")
        db.execute(f"DROP TABLE old_{table}")
        db.execute("DELETE FROM sqlite_sequence WHERE name = ?", table)
        db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", table, last)


def _copy_images(db: Database) -> None:
    files, after = AnnotationFiles(db), 0
    while rows := db.execute(
        "SELECT old.id, series, series.study, old.fields, layers, json_extract(state, '$.tables'),"
        " source, member, page, frame, role, position, instance, digest, stored_digest, mean, uid,"
        " space, geometry FROM old_images old JOIN series ON series.id = series"
        " JOIN sources ON sources.id = source WHERE old.id > ? ORDER BY 1 LIMIT ?",
        *(after, BATCH),
    ).fetchall():
        filed = {}
        for image, series, study, fields, layered, tables, *rest in rows:
            layers = json.loads(layered) if layered else {HEADER: json.loads(fields)}
            if rest[-1] is None:  # Without a geometry, it came from `add_vectors`.
                layers[GIVEN] = layers.pop(HEADER)
            filed[image] = Filed(
                series, study, _by_table(layers, json.loads(tables or "{}"), files)
            )
        columns, identities = Filing(db).file(filed)
        sql = f"INSERT INTO images ({COLUMNS}, id) VALUES ({VALUES}, ?)"
        db.execute_many(sql, ((*row[6:], *columns[row[0]], row[0]) for row in rows))
        Patients(db).update(new=identities)
        after = rows[-1][0]


def _by_table(layers: Layers, tables: dict[str, Any], files: AnnotationFiles) -> Layers:
    """Split the one layer that all tables shared, by the columns that each was known to have."""
    for name, value in layers.pop("table", {}).items():
        givers = [table for table, said in tables.items() if name in said["fields"]]
        origins = [table_origin(files.register(location_of(os.fsencode(t)))) for t in givers]
        for origin in origins or [GIVEN]:
            layers.setdefault(origin, {})[name] = value
    return layers


def _link_imported_regions(db: Database) -> None:
    """Link each imported region to the tables that name its mask, or else to its SEG."""
    files = AnnotationFiles(db)
    for region, mask, tables in db.execute(
        "SELECT regions.id, file, json_extract(state, '$.tables') FROM regions"
        " JOIN images ON images.id = image JOIN sources ON sources.id = source WHERE file NOT NULL"
    ):
        named = json.loads(tables or "{}").items()
        givers = [os.fsencode(table) for table, said in named if os.fsdecode(mask) in said["masks"]]
        rows = [(region, files.register(location_of(giver))) for giver in givers or [mask]]
        db.execute_many("INSERT INTO region_imports VALUES (?, ?)", rows)


STEPS: list[Callable[[Database], None]] = [_from_format_1]
"""The first turns format 1 into format 2, and so on."""
