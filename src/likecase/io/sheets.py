"""A CSV file or a workbook as rows of text, from its header row on."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO, StringIO
from itertools import islice
from zipfile import ZipFile

from likecase.io.cells import unguard_cell
from likecase.io.limits import check_table_bytes

ZIP, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
SEPARATORS = "\t,;|"
"""Tab is first so that, in a table of one column, a comma is part of the path."""
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""With every code page to choose from, a short table is misread more often than not."""
MOST_TITLE_ROWS = 100

Row = tuple[int, list[str]]
"""The line number that an editor or a spreadsheet shows, and the cells."""


@dataclass(frozen=True)
class Sheet:
    names: list[str]
    rows: list[Row]
    decimal_comma: bool = False


def column_name(cell: str) -> str:
    name = unguard_cell(cell).strip().lower()
    return "mask_label" if name in ("mask label", "mask-label") else name


def open_sheet(content: bytes, *, key: str) -> Sheet:
    """Return the rows below the first that names the column `key`, or raise ValueError."""
    is_workbook = content.startswith((ZIP, COMPOUND_FILE))
    sheet = _from_workbook(content, key) if is_workbook else _from_text(content, key)
    if sheet is None:
        raise ValueError(f'no row names a "{key}" column; give that name to the column of images')
    return sheet


def _from_text(content: bytes, key: str) -> Sheet | None:
    from charset_normalizer import from_bytes

    decoded = from_bytes(content, cp_isolation=ENCODINGS).best()
    if decoded is None:
        raise ValueError("its text is in no encoding that can be told; save it as CSV in UTF-8")
    text = str(decoded).removeprefix("\ufeff")
    stated = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    start = text[: 2**20]

    def width(separator: str) -> int:
        with suppress(ValueError):
            return len(_header(_text_rows(start, separator, strict=False), key))
        return 0

    separator = max(stated[1] if stated else SEPARATORS, key=width)
    if not width(separator):
        return None
    rows = _text_rows(text, separator, strict=True)
    return Sheet(_header(rows, key), list(rows), decimal_comma=separator == ";")


def _text_rows(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    lines = StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}; check the quotation marks") from error


def _from_workbook(content: bytes, key: str) -> Sheet | None:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    if content.startswith(ZIP):
        check_table_bytes(sum(info.file_size for info in ZipFile(BytesIO(content)).infolist()))
    workbook = CalamineWorkbook.from_filelike(BytesIO(content))
    found = {}
    for about in workbook.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible:
            cells = workbook.get_sheet_by_name(about.name).to_python(skip_empty_area=False)
            rows = enumerate(([_as_text(cell) for cell in row] for row in cells), start=1)
            if names := _header(rows, key):
                found[about.name] = Sheet(names, list(rows))
    if len(found) > 1:
        raise ValueError(
            f'sheets {", ".join(found)} each have a "{key}" column; merge them, or hide all but one'
        )
    return next(iter(found.values()), None)


def _as_text(cell: object) -> str:
    """Spell a workbook's cell as its CSV export would, so that one set of rules reads both."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _header(rows: Iterable[Row], key: str) -> list[str]:
    """Consume the rows up to the header, and return its names; none if there is no header."""
    for _, cells in islice(rows, MOST_TITLE_ROWS):
        if key in (names := [column_name(cell) for cell in cells]):
            return names
    return []
