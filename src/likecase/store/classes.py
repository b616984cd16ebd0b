"""An archive's class hierarchy, and the images in each class."""

from pathlib import Path

from likecase.arrays import Integers
from likecase.hierarchy import CLASS_FIELD, Hierarchy, levels
from likecase.store.database import AMONG, Database, listed


def hierarchy_of(db: Database) -> Hierarchy:
    """Return the hierarchy that was loaded into the archive, or else the starter."""
    text = db.setting("hierarchy")
    return Hierarchy.starter() if text is None else Hierarchy.parse(text)


def load_hierarchy(db: Database, path: Path) -> None:
    """Replace the hierarchy. Images keep their classes, which are stored by name."""
    text = "\n".join(Hierarchy.load(path))
    with db.write():
        db.set("hierarchy", text)


def images_in(db: Database, name: str) -> Integers:
    """Return the ids, ascending, of a class and all below it; for "", of all that have a class."""
    path = levels(name) if name else ()

    def find() -> Integers:
        rows = db.execute("SELECT id, value FROM terms WHERE name = ?", CLASS_FIELD)
        terms = [term for term, value in rows if levels(str(value))[: len(path)] == path]
        return db.ids(f"SELECT image FROM postings WHERE term {AMONG}", listed(terms))

    return db.cached(("class", path), find)
