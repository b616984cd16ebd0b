"""List the files under a folder."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from likecase.errors import ReadError, UnavailableError
from likecase.io.remote import normalised_url
from likecase.locations import CATALOG_NAME, is_url
from likecase.records import Location


def absolute(path: str | os.PathLike[str]) -> Path:
    """Return the one spelling under which a file is known.

    Links among its folders are followed. A link to the file itself is not: in a data set
    under git-annex or DVC, the link carries the name, the folder and the neighbours.
    """
    given = Path(os.path.expanduser(path))
    if os.path.isdir(given):
        return Path(os.path.realpath(given))
    return Path(os.path.realpath(given.parent), given.name)


def located(source: str | os.PathLike[str]) -> Location:
    """Like `absolute`, for what may be a URL."""
    return normalised_url(source) if is_url(source) else absolute(source)


def is_dicomdir(location: Location) -> bool:
    return isinstance(location, Path) and location.name.upper() == "DICOMDIR" and location.is_file()


def files_of(source: Path, *, seen: set[Path] | None = None) -> Iterable[Path | ReadError]:
    """Return the files that a path stands for: a folder's, those a DICOMDIR lists, or itself."""
    if is_dicomdir(source):
        from likecase.io.dicom.directory import listed_files

        try:
            return listed_files(source)
        except ReadError as error:
            return [error]
    return walk(source, seen=seen) if os.path.isdir(source) else [source]


def natural_order(name: str) -> list[str]:
    """Return a sort key under which 2.dcm comes before 10.dcm."""
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), name), name]


def split_number(name: str) -> tuple[tuple[str, str], int] | None:
    """Return what stands before and after the last number in a file's stem, and that number."""
    stem, suffix = os.path.splitext(name)
    found = re.fullmatch(r"(|.*[^0-9])([0-9]{1,15})([^0-9]*)", stem, re.DOTALL)
    return found and ((found[1], found[3] + suffix), int(found[2]))


def walk(folder: Path, *, seen: set[Path] | None = None) -> Iterator[Path | ReadError]:
    """Yield every file under a folder, and an error for what cannot be listed.

    Each folder is visited once, so loops of links end. Archives are passed over.
    """
    seen = set() if seen is None else seen
    if folder in seen:
        return
    seen.add(folder)
    try:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
    except OSError as error:
        yield UnavailableError(folder, (error.strerror or "cannot be listed").lower())
        return
    if CATALOG_NAME in entries:
        return
    for name in sorted(entries, key=natural_order):
        if not os.path.isdir(entries[name]):
            yield folder / name
        elif name != ".git" and (inner := absolute(folder / name)) not in folder.parents:
            yield from walk(inner, seen=seen)
