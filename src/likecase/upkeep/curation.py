"""Export and import collections, their notes, the hierarchy and the synonyms."""

import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from likecase.arrays import Integers
from likecase.errors import QueryError
from likecase.hierarchy import Hierarchy
from likecase.io.entry import opaque_key
from likecase.io.private import write_private
from likecase.io.table import locator, path_text
from likecase.records import Location, Problem
from likecase.store.catalog import Catalog

TABLE, FILE = "cases.csv", "curation.json"


class _Member(BaseModel):
    path: str
    """As in the case table."""
    frame: int
    note: str


class _Curation(BaseModel):
    collections: dict[str, list[_Member]]
    hierarchy: list[str]
    """Empty for the starter."""
    synonyms: str


def write_curation(catalog: Catalog, ids: Integers, folder: Path) -> None:
    """Write the collections that hold any of some images, or all of them for a whole archive."""
    exported, collections = set(ids.tolist()), dict[str, list[_Member]]()
    for collection in catalog.collections.all():
        members = [
            _Member(path=path_text(hit.path), frame=hit.frame, note=hit.details["note"])
            for hit in catalog.collections.cases(collection.id)
            if hit.id in exported and not hit.displaced
        ]
        if members or len(ids) == len(catalog):
            # The user's private collection may have the name of a shared one.
            collections.setdefault(collection.name, []).extend(members)
    classes = [] if catalog.hierarchy is Hierarchy.starter() else list(catalog.hierarchy)
    said = _Curation(collections=collections, hierarchy=classes, synonyms=catalog.reports.synonyms)
    write_private(folder / FILE, said.model_dump_json(indent=1))


def as_table(source: Location) -> Location:
    """Return the case table of an export's folder, and any other source as it is."""
    whole = isinstance(source, Path) and all(os.path.isfile(source / n) for n in (TABLE, FILE))
    return Path(source, TABLE) if whole else source


def restore_curation(catalog: Catalog, sources: Iterable[Location]) -> list[Problem]:
    """Take in what lies beside the case table of each export. What the archive has is kept."""
    problems = []
    for table in sources:
        if isinstance(table, Path) and table.name == TABLE and table.with_name(FILE).is_file():
            file = table.with_name(FILE)
            try:
                content = file.read_bytes()
                lost = _restore(catalog, _Curation.model_validate_json(content), table, content)
            except ValidationError as error:
                fault = error.errors()[0]
                where = ".".join(map(str, fault["loc"])) or "its text"
                problems.append(Problem(file, f"cannot be read: {where}: {fault['msg']}"))
            except (OSError, QueryError) as error:
                problems.append(Problem(file, f"cannot be read: {error}"))
            else:
                reason = f"{lost:,} of its saved cases have no image in the archive"
                problems += [Problem(file, reason)] * bool(lost)
    return problems


def _restore(catalog: Catalog, said: _Curation, table: Path, content: bytes) -> int:
    """Import one export's curation, and return how many saved cases have no image.

    Once all of them have one, the file is never imported again, so later edits are not undone.
    """
    key, locate, lost = opaque_key(content), locator(table), 0
    if catalog.collections.has_imported(key):
        return 0
    places = {each.path: locate(each.path) for own in said.collections.values() for each in own}
    with catalog.edits.editing("import collections"):
        frames = {p: {i.frame: i.id for i in catalog.images.at(at)} for p, at in places.items()}
        if said.hierarchy:
            held = [] if catalog.hierarchy is Hierarchy.starter() else list(catalog.hierarchy)
            catalog.set_hierarchy(Hierarchy([*held, *said.hierarchy]))
        if said.synonyms not in (held_lines := catalog.reports.synonyms):
            joint = "\n[findings]\n" * bool(held_lines)
            catalog.reports.set_synonyms(held_lines + joint + said.synonyms)
        for name, members in said.collections.items():
            collection = catalog.collections.create(name).id
            notes = {hit.id: hit.details["note"] for hit in catalog.collections.cases(collection)}
            for member in members:
                if (image := frames[member.path].get(member.frame)) is None:
                    lost += 1
                elif member.note not in (note := notes.get(image, "")) or image not in notes:
                    catalog.collections.save(
                        collection, image, "\n\n".join(filter(None, (note, member.note)))
                    )
        if not lost:
            catalog.collections.mark_imported(key)
    return lost
