"""Case tables: which images to add, with their masks and fields."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.parse import unquote_to_bytes

from likecase.io.cells import column_values, unguard_cell
from likecase.io.entry import Entry
from likecase.io.limits import check_table_bytes
from likecase.io.sheets import Row, Sheet, column_name, open_sheet
from likecase.io.walk import absolute, located
from likecase.locations import is_url, server_of
from likecase.records import ID_FIELDS, Fields, Location, TableRow

SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
RESERVED = {"path", "mask", "frame", "mask_label"}
FRAME = re.compile(r"([0-9]{1,9})([.,]0+)?")
"""A column of whole numbers with gaps comes out of a data frame as 3.0."""
UNSPELLABLE = re.compile(r"[\\\ud800-\udfff]")
FILE_URL = re.compile(r"file://(?:/(?=[A-Za-z]:))?")


def is_table(path: Location) -> bool:
    """Tell whether a path that the user named is meant as a case table."""
    return Path(path).suffix.lower() in SUFFIXES and not os.path.isdir(path)


def read_table(path: Location) -> list[TableRow]:
    """Return the rows of a case table, whether or not their files exist.

    Raises ReadError, naming the line and the value, where a row makes no sense.
    """
    entry = Entry(located(path))
    entry.check_exists()
    with entry.guard():
        check_table_bytes(entry.size_on_disk())
        sheet = open_sheet(entry.read(gunzip=False), key="path")
        return _cases(sheet, _locator(entry.path))


def path_text(location: Location) -> str:
    """Spell a location so that a table gives it back, even if its name is not valid text."""
    if isinstance(location, Path) and (UNSPELLABLE.search(location.as_posix())):
        return location.as_uri()
    return str(location)


def _cases(sheet: Sheet, locate: Callable[[str], Location]) -> list[TableRow]:
    for name, count in Counter(filter(None, sheet.names)).items():
        if count > 1:
            raise ValueError(f'{count} columns are named "{name}"; rename all but one')
    rows = [
        (line, cells) for line, row in sheet.rows if (cells := _named((line, row), sheet.names))
    ]
    values = {
        name: column_values(
            (cells[name] for _, cells in rows if name in cells), decimal_comma=sheet.decimal_comma
        )
        for name in set(sheet.names) - RESERVED - set(ID_FIELDS)
    }
    cases = []
    for line, cells in rows:
        fields: Fields = {
            name: values[name][cell] if name in values else unguard_cell(cell)
            for name, cell in cells.items()
            if name in ID_FIELDS or cell in values.get(name, ())
        }
        try:
            cases.append(_case(cells, fields, locate))
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from error
    return cases


def _named(row: Row, names: list[str]) -> dict[str, str]:
    """Return a row's filled cells by column; none for the header repeated in joined tables."""
    line, cells = row
    if extra := next(filter(str.strip, cells[len(names) :]), None):
        raise ValueError(
            f'line {line}: "{extra[:40]}" lies past the last column; '
            "put quotation marks around a value that holds the separator"
        )
    named = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell.strip()}
    return {} if column_name(named.get("path", "")) == "path" else named


def _case(cells: dict[str, str], fields: Fields, locate: Callable[[str], Location]) -> TableRow:
    given = {name: unguard_cell(cells[name]) for name in RESERVED if name in cells}
    if "path" not in given:
        first = next(iter(cells.values()))
        raise ValueError(f'the row with "{first[:40]}" has no path; fill it in, or delete the row')
    frame = FRAME.fullmatch(given.get("frame", ""))
    if "frame" in given and not frame:
        raise ValueError(f'frame "{given["frame"][:40]}" must be a whole number, counted from 0')
    return TableRow(
        path=locate(given["path"]),
        fields=fields,
        frame=int(frame[1]) if frame else None,
        mask=locate(given["mask"]) if "mask" in given else None,
        mask_label=given.get("mask_label"),
    )


def _locator(table: Location) -> Callable[[str], Location]:
    """Return `located` for paths relative to a table, resolving each parent only once."""

    @cache
    def resolved(parent: str) -> Path:
        return Path(os.path.realpath(Path(table).parent / os.path.expanduser(parent)))

    def locate(text: str) -> Location:
        if start := FILE_URL.match(text):
            return absolute(os.fsdecode(unquote_to_bytes(text[start.end() :])))
        if is_url(text):
            return located(text)
        text = text.replace("\\", "/")
        if server := server_of(table):
            folder = posixpath.dirname(str(table).removeprefix(server))
            return server + posixpath.normpath(posixpath.join(folder, text))
        parent, name = os.path.split(text)
        path = resolved(parent) / name
        return absolute(path) if os.path.isdir(path) else path

    return locate
