"""Case tables: which images to add, with their masks and fields."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from urllib.parse import unquote_to_bytes

from likecase.io.cells import NO_NUMBER, column_values, read_number, unguard_cell
from likecase.io.entry import Entry
from likecase.io.formats import TABLE_SUFFIXES
from likecase.io.limits import check_table_bytes
from likecase.io.sheets import Sheet, SheetRow, column_name, open_sheet
from likecase.io.walk import absolute, located
from likecase.locations import is_url, server_of
from likecase.records import ID_FIELDS, KEYS, Fields, Location, Shape, TableRow

RESERVED = {"path", "mask", "frame", "mask_label"}
NO_HEADER = 'no row names a "path" column'
NUMBER = "(id|number|num|no|nr)"
HEADINGS = {
    "image_uid": ["(sop|sopinstance|instance|image)uid"],
    "series_uid": ["series(instance)?uid"],
    "study_uid": ["study(instance)?uid"],
    "accession": [f"accession{NUMBER}?", f"acc{NUMBER}"],
    "patient": [
        *(f"pat(ient)?{NUMBER}", f"mrn|medicalrecord{NUMBER}", "patient"),
        f"(subject|participant){NUMBER}",
    ],
}
"""The usual names of each of `KEYS`, as patterns for their letters alone; the surest first."""
BOX_COLUMNS = {
    "corners": [
        *("xmin ymin xmax ymax", "minx miny maxx maxy", "x0 y0 x1 y1", "x1 y1 x2 y2"),
        "left top right bottom",
    ],
    "corner": [
        f"{corner} {size}"
        for corner in ("x y", "xmin ymin", "left top", "x0 y0", "x1 y1")
        for size in ("w h", "width height")
    ],
    "centre": [
        f"{centre} {size}"
        for centre in ("cx cy", "xcenter ycenter", "xcentre ycentre", "centerx centery")
        for size in ("w h", "width height")
    ],
}
"""By what the first two columns give. Beside corners, a width is the image's."""
FRAME = re.compile(r"([0-9]{1,9})([.,]0+)?")
"""A column of whole numbers with gaps comes out of a data frame as 3.0."""
UNSPELLABLE = re.compile(r"[\\\ud800-\udfff]")
FILE_URL = re.compile(r"file://(?:/(?=[A-Za-z]:))?")


def is_table(path: Location) -> bool:
    """Tell whether a path that the user named is meant as a case table."""
    return Path(path).suffix.lower() in (*TABLE_SUFFIXES, ".txt") and not os.path.isdir(path)


def read_table(path: Location) -> list[TableRow]:
    """Return the rows of a case table, whether or not their files exist.

    Raises ReadError, naming the line and the value, where a row makes no sense.
    """
    entry = Entry(located(path))
    entry.check_exists()
    with entry.guard():
        check_table_bytes(entry.size_on_disk())
        headers = (lambda names: "path" in names), (lambda names: bool(_key_columns(names)))
        if not (sheet := open_sheet(entry.read(gunzip=False), headers=headers)):
            raise ValueError(
                f"{NO_HEADER}, nor an accession number, a patient id or a UID; "
                "give one of those names to the column that says which images a row is about"
            )
        return _cases(sheet, locator(entry.path))


def path_text(location: Location) -> str:
    """Spell a location so that a table gives it back, even if its name is not valid text."""
    if isinstance(location, Path) and (UNSPELLABLE.search(location.as_posix())):
        return location.as_uri()
    return str(location)


def _key_columns(names: list[str]) -> dict[str, str]:
    """Return the column that holds each of `KEYS`, in their order."""
    letters = {re.sub(r"[\W_]", "", name.replace("#", "no")): name for name in names}
    found: dict[str, str] = {}
    for key in KEYS:
        for pattern, spelt in product(HEADINGS[key], letters):
            if re.fullmatch(pattern, spelt):
                found.setdefault(key, letters[spelt])
    return found


def _cases(sheet: Sheet, locate: Callable[[str], Location]) -> list[TableRow]:
    names = sheet.names
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise ValueError(f'{count} columns are named "{name}"; rename all but one')
    keys = _key_columns(names)
    if "path" in names:
        keys = {key: name for key, name in keys.items() if key in ID_FIELDS and key not in names}
    rows = {line: cells for line, row in sheet.rows if (cells := _named((line, row), names))}
    boxes = dict(_boxes(sheet, rows))
    texts = {*ID_FIELDS, *keys.values()}
    values = {
        name: column_values(
            (cells[name] for cells in rows.values() if name in cells),
            name=name,
            decimal_comma=sheet.decimal_comma,
        )
        for name in set(names) - RESERVED - texts
    }
    found_by = {*keys, *keys.values()}
    cases = []
    for line, cells in rows.items():
        fields: Fields = {
            name: values[name][cell] if name in values else unguard_cell(cell)
            for name, cell in cells.items()
            if name in texts or cell in values.get(name, ())
        }
        ids = {key: str(fields[name]) for key, name in keys.items() if name in fields}
        with _on_line(line):
            case = _case(cells, locate, has_path="path" in names)
        key = next(iter(ids.items()), None) if case.path is None else None
        if case.path is None:  # What finds the images is theirs already, and UIDs are not kept.
            fields = {name: value for name, value in fields.items() if name not in found_by}
        fields |= {
            name: ids[name] for name in ID_FIELDS if name in ids and (name, ids[name]) != key
        }
        cases.append(replace(case, fields=fields, shape=boxes.get(line), key=key, line=line))
    return cases


@contextmanager
def _on_line(line: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"line {line}: {error}") from error


def _named(row: SheetRow, names: list[str]) -> dict[str, str]:
    """Return a row's filled cells by column; none for the header repeated in joined tables."""
    line, cells = row
    if extra := next(filter(str.strip, cells[len(names) :]), None):
        raise ValueError(
            f'line {line}: "{extra[:40]}" lies past the last column; '
            "put quotation marks around a value that holds the separator"
        )
    named = {name: cell for name, cell in zip(names, cells, strict=False) if name and cell.strip()}
    heading = {"path": named.get("path", "")} if "path" in names else named
    return {} if all(column_name(cell) == name for name, cell in heading.items()) else named


def _case(cells: dict[str, str], locate: Callable[[str], Location], *, has_path: bool) -> TableRow:
    given = {name: unguard_cell(cells[name]) for name in RESERVED if name in cells}
    if has_path and "path" not in given:
        first = next(iter(cells.values()))
        raise ValueError(f'the row with "{first[:40]}" has no path; fill it in, or delete the row')
    frame = FRAME.fullmatch(given.get("frame", ""))
    if "frame" in given and not frame:
        raise ValueError(f'frame "{given["frame"][:40]}" must be a whole number, counted from 0')
    return TableRow(
        path=locate(given["path"]) if has_path else None,
        frame=int(frame[1]) if frame else None,
        mask=locate(given["mask"]) if "mask" in given else None,
        mask_label=given.get("mask_label"),
    )


def _boxes(sheet: Sheet, rows: dict[int, dict[str, str]]) -> Iterator[tuple[int, Shape]]:
    """Take the box columns out of the rows, and yield each line's box."""
    spelt = {re.sub(r"^(b?box|roi)|[\W_]|(px|pixels?)$", "", name): name for name in sheet.names}
    kinds = ((kind, each.split()) for kind, spellings in BOX_COLUMNS.items() for each in spellings)
    kind, words = next((each for each in kinds if spelt.keys() >= set(each[1])), ("", []))
    given = {line: [row.pop(spelt[w], "").strip() for w in words] for line, row in rows.items()}
    commas = sheet.decimal_comma and any("," in text for texts in given.values() for text in texts)
    numbers = {}
    for line, texts in given.items():
        if all(not text or NO_NUMBER.fullmatch(text) for text in texts):
            continue
        with _on_line(line):
            numbers[line] = _box(texts, kind, "," if commas else ".")
    # Two opposite corners in one pixel would outline nothing.
    relative = all(max(box) < 1.01 for box in numbers.values())
    for line, box in numbers.items():
        if box[:2] != box[2:]:  # Some data sets write four zeros for no finding.
            yield line, Shape(box, relative=relative)


def _box(texts: list[str], kind: str, mark: str) -> tuple[float, ...]:
    numbers = [float(n) for text in texts if (n := read_number(text, mark)) is not None]
    if len(numbers) < len(texts):
        raise ValueError(f"a box needs four numbers, but has: {'; '.join(texts)[:80]}")
    x, y, across, down = numbers
    if kind == "centre":
        x, y = x - across / 2, y - down / 2
    return (x, y, across, down) if kind == "corners" else (x, y, x + across, y + down)


def locator(table: Location) -> Callable[[str], Location]:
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
