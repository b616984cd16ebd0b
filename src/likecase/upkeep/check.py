"""Verify an archive, repair what is derived, and look for its originals."""

from dataclasses import dataclass, field
from pathlib import Path

from likecase.errors import ArchiveError
from likecase.features.extract import REVISION
from likecase.features.image.encoder import EXTERNAL
from likecase.locations import is_url, stamp_of
from likecase.store import maintenance
from likecase.store.catalog import Catalog
from likecase.upkeep.received import erase_received, relocate_inbox
from likecase.upkeep.relocate import PathLike, relocate
from likecase.workers.pool import WorkerPool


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
    displaced: list[int] = field(default_factory=list)
    """Images that their files no longer hold, and that are kept for the work done on them."""
    outdated: int = 0
    """Images that were described by an earlier version's rules. `reencode` is due for them."""

    @property
    def ok(self) -> bool:
        """Whether the archive is sound and has its originals, outdated or not."""
        return not (self.damage or self.missing or self.changed or self.displaced)


def check(
    catalog: Catalog, workers: WorkerPool, *, moved: tuple[PathLike, PathLike] | None = None
) -> Checkup:
    """Check the catalog, re-point what has moved, repair what is derived, and list what is lost."""
    found = Checkup()
    try:
        with catalog.read():
            found.damage = maintenance.find_damage(catalog)
    except ArchiveError as error:
        found.damage = [str(error.__cause__ or error)]
    if found.damage:
        return found
    relocate_inbox(catalog)
    erase_received(catalog)
    opened = catalog.descriptors.name != EXTERNAL
    if moved is not None:
        found.moved = relocate(catalog, workers if opened else None, *moved)
    found.repaired = maintenance.repair(catalog)
    for name, index in catalog.descriptors.indexes.items():
        if done := index.check():
            found.repaired.append(f"the index of {name}: {done}")
    if maintenance.erase(catalog):
        found.repaired.append("erased what removed images had left in the catalog")
    found.images = len(catalog)
    found.displaced = sorted(image.id for image in catalog.images.displaced())
    if opened:
        found.outdated = len(catalog.descriptors.images_before(REVISION))
        _look_for_originals(catalog, found)
    return found


def _look_for_originals(catalog: Catalog, found: Checkup) -> None:
    for path, state in catalog.sources.states().values():
        for file, then in (
            () if is_url(path) else {str(path): state.stamp, **state.companions}.items()
        ):
            if not (now := stamp_of(file)[0]):
                found.missing.append(Path(file))
            elif then and now != then:
                found.changed.append(Path(file))
