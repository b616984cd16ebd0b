"""Verify an archive, repair what is derived, and look for its originals."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from likecase.errors import ArchiveError
from likecase.features.image.encoder import EXTERNAL
from likecase.locations import is_url, stamp_of
from likecase.store import soundness
from likecase.store.catalog import Catalog
from likecase.store.database import UNERASED, Database
from likecase.store.sources import location_of
from likecase.upkeep.relocate import Place, move


@dataclass
class Checkup:
    """What `check` found and did."""

    images: int = 0
    damage: list[str] = field(default_factory=list)
    """Faults in the catalog itself. If there are any, nothing else was looked at or changed."""
    repaired: list[str] = field(default_factory=list)
    moved: int = 0
    """Files that were re-pointed."""
    missing: list[Path] = field(default_factory=list)
    """Originals that are gone, or out of reach. Those on a server are not asked for."""
    changed: list[Path] = field(default_factory=list)
    """Originals whose size or time is not what it was. `add` reads them again."""

    @property
    def ok(self) -> bool:
        """Whether nothing is left for a person to do."""
        return not (self.damage or self.missing or self.changed)


def check(catalog: Catalog, *, moved: tuple[Place, Place] | None = None) -> Checkup:
    db, found = catalog.db, Checkup()
    try:
        with db.read():
            found.damage = soundness.damage(db)
    except ArchiveError as error:
        found.damage = [str(error.__cause__ or error)]
    if found.damage:
        return found
    opened = catalog.encoder_name != EXTERNAL
    if moved is not None:
        found.moved = move(db, *moved, opened=opened)
    found.repaired = soundness.mend(db)
    for kind, vectors in (("image", catalog.image_vectors), ("region", catalog.region_vectors)):
        if done := vectors.check():
            found.repaired.append(f"the index of {kind} vectors: {done}")
    if db.setting(UNERASED):
        db.erase(however_large=True)
        found.repaired.append("erased what removed images had left in the catalog")
    found.images = len(catalog)
    if opened:
        _look_for_originals(db, found)
    return found


def _look_for_originals(db: Database, found: Checkup) -> None:
    in_use = "EXISTS (SELECT 1 FROM images WHERE source = sources.id)"
    parts = "json_extract(state, '$.stamp'), json_extract(state, '$.companions')"
    sql = f"SELECT path, {parts} FROM sources WHERE {in_use}"
    for stored, stamp, companions in db.execute(f"{sql} ORDER BY path").fetchall():
        if is_url(path := location_of(stored)):
            continue
        for file, then in {path: stamp, **json.loads(companions or "{}")}.items():
            now = stamp_of(file)[0]
            if not now and then != "":
                found.missing.append(Path(file))
            elif then is not None and now != then:
                found.changed.append(Path(file))
