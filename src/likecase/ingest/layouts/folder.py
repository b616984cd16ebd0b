"""Folders as the layouts see them, and the usual names of data sets' files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

from likecase.errors import ReadError
from likecase.io.cells import column_values
from likecase.io.entry import Entry
from likecase.io.limits import check_table_bytes
from likecase.io.sheets import open_sheet
from likecase.io.walk import absolute, natural_order
from likecase.locations import CATALOG_NAME
from likecase.records import ID_FIELDS, Fields, TableRow
from likecase.store.fields import RESERVED

LayoutItem = TableRow | Path | ReadError
"""What a layout yields: a row, a file that it has used and that is no scan, or a problem."""

PICTURE = re.compile(r"(.+)\.(png|jpe?g|bmp|tiff?|gif|webp)", re.I | re.S)
VOLUME = re.compile(r"(.+)\.(nii|nrrd|nhdr|mha|mhd|mg[hz]|npy)(\.gz)?", re.I | re.S)
DICOM = re.compile(r"(.+)\.(dcm|dicom)", re.I | re.S)
SPLIT = re.compile(r"(?<![a-z])(train(ing)?|val(id(ation)?)?|test(ing)?)(?![a-z])", re.I)
IMAGE_FOLDERS = {"image", "img", "jpegimage", "pngimage", "scan", "volume"}


def stem_of(name: str, *kinds: re.Pattern[str]) -> str | None:
    """Return a file's name without its extensions, if it is of these kinds, or else of any."""
    found = (kind.fullmatch(name) for kind in kinds or (PICTURE, VOLUME, DICOM))
    return next((match[1] for match in found if match), None)


def split_of(*names: str) -> Fields:
    """Return the split that the last of some names speaks of, such as train2017."""
    found = [words for name in names if len(words := SPLIT.findall(name)) == 1]
    return {"split": found[-1][0][0].lower()} if found else {}


@contextmanager
def reading(file: Path) -> Iterator[bytes]:
    """Yield an annotation file's content, and turn a failure to understand it into a ReadError."""
    entry = Entry(file)
    entry.check_exists()
    with entry.guard():
        check_table_bytes(entry.size_on_disk())
        try:
            yield entry.read(gunzip=False)
        except KeyError as error:
            raise ValueError(f"it lacks {error.args[0]}") from error


def fields_by(table: Path, key: str) -> dict[str, Fields]:
    """Return the rows of a data set's own table by one column; none if it lacks that."""
    with reading(table) as content:
        if not (sheet := open_sheet(content, headers=[lambda names: key in names])):
            return {}
    rows = [dict(zip(sheet.names, cells, strict=False)) for _, cells in sheet.rows]
    found: dict[str, Fields] = {row[key].strip(): {} for row in rows if key in row}
    for name in [name for name in sheet.names if name not in (key, *RESERVED, *ID_FIELDS)]:
        cells = {row[key].strip(): row[name] for row in rows if key in row and name in row}
        values = column_values(set(cells.values()) - {"", "n/a"}, name=name)
        for each, cell in cells.items():
            found[each] |= {name: values[cell]} if cell in values else {}
    return found


def starts_with(file: Path, pattern: bytes) -> bool:
    """Tell whether a pattern occurs early in a file."""
    try:
        with file.open("rb") as stream:
            return re.search(pattern, stream.read(2**16)) is not None
    except OSError:
        return False


@dataclass(frozen=True, eq=False)
class Folder:
    """A folder with a cached listing, and the way to it from the folder that the user named."""

    path: Path
    """With links followed, as `walk` spells it."""
    name: str
    parent: "Folder | None" = None
    """None for the folder that the user named. No layout looks outside that."""

    @property
    def names(self) -> tuple[str, ...]:
        """The way here from the folder that the user named."""
        return (*self.parent.names, self.name) if self.parent else ()

    @property
    def parents(self) -> list["Folder"]:
        return [self.parent, *self.parent.parents] if self.parent else []

    @property
    def split(self) -> Fields:
        """The split that the path names, if any. The top folder's name must be just that."""
        top = [self, *self.parents][-1].name
        return split_of(*([top] if SPLIT.fullmatch(top) else []), *self.names)

    @property
    def files(self) -> list[str]:
        return self._listing[0]

    @property
    def folder_names(self) -> list[str]:
        return self._listing[1]

    def folders(self) -> Iterator["Folder"]:
        for name in self.folder_names:
            if (inner := absolute(self.path / name)) not in (self.path, *self.path.parents):
                yield Folder(inner, name, self)

    def child(self, *names: str) -> "Folder | None":
        """Return the folder in this one that has one of some names, in any case."""
        wanted = {name.lower() for name in names}
        found = next((name for name in self.folder_names if name.lower() in wanted), None)
        return Folder(absolute(self.path / found), found, self) if found else None

    def walk(self, seen: set[Path] | None = None) -> Iterator["Folder"]:
        """Yield this folder and each below it, once."""
        seen = set() if seen is None else seen
        if self.path not in seen:
            seen.add(self.path)
            yield self
            for inner in self.folders():
                yield from inner.walk(seen)

    def images(self, *kinds: re.Pattern[str]) -> Iterator[tuple[str, Path]]:
        """Yield the stem and the path of each image file that lies directly in this folder."""
        return ((stem, self.path / name) for name in self.files if (stem := stem_of(name, *kinds)))

    @cached_property
    def _listing(self) -> tuple[list[str], list[str]]:
        """Files and folders, less hidden ones. The walk that follows reports what is unreadable."""
        _, folders, files = next(os.walk(self.path), ("", [], []))
        if CATALOG_NAME in files:
            return [], []
        files, folders = (
            sorted((name for name in names if not name.startswith(".")), key=natural_order)
            for names in (files, folders)
        )
        return files, folders


class PictureFinder:
    """Finds the images that an annotation file names: beside it, or under its folder's parent."""

    def __init__(self, folder: Folder, title: str = "") -> None:
        """Start at an annotation file's folder. Its `title` may name a folder or a split."""
        self._top, self._split = folder.parent or folder, folder.split | split_of(title)
        near = [folder, *filter(None, [folder.parent])]
        near += [each for top in near for each in top.folders() if _holds_images(each.name)]
        named = [each for top in near for each in top.folders() if self._is_named(each, title)]
        named += [each for top in named for each in top.folders() if _holds_images(each.name)]
        self._places = [folder, *named, *near]

    def find(self, *names: str) -> Path | None:
        """Return the nearest file with one of some relative paths, or the only one of its name."""
        ways = [name.replace("\\", "/").split("/") for name in names]
        for place, way in product(self._places, ways):
            if ".." not in way and os.path.isfile(path := place.path.joinpath(*way)):
                return absolute(path) if len(way) > 1 else path
        found = {path for way in ways for path in self._anywhere.get(way[-1], ())}
        return found.pop() if len(found) == 1 else None

    def _is_named(self, folder: Folder, title: str) -> bool:
        split = split_of(folder.name)
        return folder.name in re.split(r"[_.-]", title) or bool(split and split == self._split)

    @cached_property
    def _anywhere(self) -> dict[str, list[Path]]:
        """The files by name, but for those of another split."""
        found = defaultdict(list)
        for inner in self._top.walk():
            if not self._split or inner.split in ({}, self._split):
                for name in inner.files:
                    found[name].append(inner.path / name)
        return found


def _holds_images(name: str) -> bool:
    return name.lower().removesuffix("s") in IMAGE_FOLDERS
