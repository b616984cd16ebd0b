"""A CSV file or a workbook as rows of text, from its header row on."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO, StringIO
from itertools import islice
from zipfile import ZipFile

from likecase.io.limits import MAX_TABLE_BYTES, check_table_bytes
from likecase.records import plain_name

ZIP, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
SEPARATORS = "\t,;|"
"""Tab is first so that, in a table of one column, a comma is part of the path."""
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1250", "cp1254", "cp1257"]
OTHER_ENCODINGS = ["cp1251", "cp1253", "cp932", "cp949", "gb18030"]
"""A short table in one of these is too often taken for another, so it is refused."""
NOT_LATIN = re.compile(rb"[\x80-\xff]{3}")
ASCII_WORDS = re.compile(rb"(?<=[\t\n ,;|])[\t\r\n -~]+[\t\n ,;|]")
"""They say nothing of the encoding, and in English would outvote a few Czech names."""
ZEROS_FORMAT = re.compile(rb'formatCode="00+"')
MOST_TITLE_ROWS = 100

SheetRow = tuple[int, list[str]]
"""The line number that an editor or a spreadsheet shows, and the cells."""
IsHeader = Callable[[list[str]], bool]
"""Tells the header row by its column names."""


@dataclass(frozen=True)
class Sheet:
    """A table's column names, and the rows below them."""

    names: list[str]
    rows: list[SheetRow]
    decimal_comma: bool = False


def column_name(cell: str) -> str:
    """Return a heading as size_mm. After an apostrophe, as in an export, it is taken as spelt."""
    return cell[1:].strip().lower() if cell.startswith("'") else plain_name(cell)


def open_sheet(content: bytes, *, headers: Sequence[IsHeader]) -> Sheet | None:
    """Return the rows below a header. Each test of a header is tried only if those before fail."""
    if content.startswith((ZIP, COMPOUND_FILE)):
        sheets = _workbook_cells(content)
        found = (_from_workbook(sheets, is_header) for is_header in headers)
    else:
        text = decoded(content)
        found = (_from_text(text, is_header) for is_header in headers)
    return next(filter(None, found), None)


def decoded(content: bytes) -> str:
    """Return the text of a file, in whichever of `ENCODINGS` it has."""
    import chardet

    words = ASCII_WORDS.sub(b"", content)
    possible = ENCODINGS + (OTHER_ENCODINGS if NOT_LATIN.search(words) else [])
    found = chardet.detect(words, include_encodings=possible, compat_names=False)
    if found["encoding"] not in ENCODINGS:
        raise ValueError(
            "its text is in no encoding that can be told; save it as text or CSV in UTF-8"
        )
    return content.decode(found["encoding"])


def _from_text(text: str, is_header: IsHeader) -> Sheet | None:
    csv.field_size_limit(MAX_TABLE_BYTES)
    stated = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    start = text[: 2**20]

    def width(separator: str) -> int:
        with suppress(ValueError):
            return len(_header(_text_rows(start, separator, strict=False), is_header))
        return 0

    separator = max(stated[1] if stated else SEPARATORS, key=width)
    if not width(separator):
        return None
    rows = _text_rows(text, separator, strict=True)
    return Sheet(_header(rows, is_header), list(rows), decimal_comma=separator == ";")


def _text_rows(text: str, separator: str, *, strict: bool) -> Iterator[SheetRow]:
    lines = StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}; check the quotation marks") from error


def _workbook_cells(content: bytes) -> dict[str, list[list[str]]]:
    """Return the rows of each visible sheet."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    styles = b""
    if content.startswith(ZIP):
        package = ZipFile(BytesIO(content))
        check_table_bytes(sum(info.file_size for info in package.infolist()))
        styles = package.read("xl/styles.xml") if "xl/styles.xml" in package.NameToInfo else b""
    workbook = CalamineWorkbook.from_filelike(BytesIO(content))
    sheets = {}
    for about in workbook.sheets_metadata:
        if about.visible == SheetVisibleEnum.Visible:
            cells = workbook.get_sheet_by_name(about.name).to_python(skip_empty_area=False)
            sheets[about.name] = [[_as_text(cell) for cell in row] for row in cells]
    if ZEROS_FORMAT.search(styles):
        _pad_with_zeros(sheets, content)
    return sheets


def _pad_with_zeros(sheets: dict[str, list[list[str]]], content: bytes) -> None:
    """Spell the number 7 as 007 where its format shows that. Calamine does not read formats."""
    from openpyxl import load_workbook

    workbook = load_workbook(BytesIO(content), read_only=True, data_only=True)
    for name in sheets.keys() & {sheet.title for sheet in workbook.worksheets}:
        workbook[name].reset_dimensions()  # Some programs state a wrong extent.
        for texts, cells in zip(sheets[name], workbook[name].iter_rows(), strict=False):
            for index, (text, cell) in enumerate(zip(texts, cells, strict=False)):
                if text.isdecimal() and cell.data_type == "n" and set(cell.number_format) == {"0"}:
                    texts[index] = text.zfill(len(cell.number_format))


def _from_workbook(sheets: dict[str, list[list[str]]], is_header: IsHeader) -> Sheet | None:
    found = {}
    for name, cells in sheets.items():
        rows = enumerate(cells, start=1)
        if names := _header(rows, is_header):
            found[name] = Sheet(names, list(rows))
    if len(found) > 1:
        raise ValueError(
            f"sheets {', '.join(found)} each have a column that names images; "
            "merge them, or hide all but one"
        )
    return next(iter(found.values()), None)


def _as_text(cell: object) -> str:
    """Spell a workbook's cell as its CSV export would, so that one set of rules reads both."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _header(rows: Iterable[SheetRow], is_header: IsHeader) -> list[str]:
    """Consume the rows up to the header, and return its names; none if there is no header."""
    for _, cells in islice(rows, MOST_TITLE_ROWS):
        if is_header(names := [column_name(cell) for cell in cells]):
            return names
    return []
