import csv
import os
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likecase.errors import ReadError, UnavailableError
from likecase.io.cells import column_values, guard_cell, typed, unguard_cell
from likecase.io.table import is_table, read_table
from likecase.io.walk import absolute
from likecase.records import Shape, TableRow

CLEAN = (
    "path,mask,frame,mask_label,patient,label,size,date\n"
    "images/a 1.png,masks/a.png,3,1,007,méningiome à gauche,12.5,2024-03-14\n"
    "images/Müller.png,,,,12,kyste épidermoïde,3,2023-11-02\n"
)
SAVED = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "windows-1252": CLEAN.encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace("12.5", "12,5").encode(),
    "stated separator": ("sep=|\n" + CLEAN.replace(",", "|")).encode(),
    "spaces and capitals": CLEAN.replace(",", " , ").replace("pat", "PAT").encode(),
    "name in words": CLEAN.replace("mask_label", "Mask label").encode(),
    "title and empty rows": ("Cases; 2024\n\n" + CLEAN.replace("\n", "\n,,,\n")).encode(),
    "backslashes": CLEAN.replace("/", "\\").replace("images", ".\\images").encode(),
    "unit in the cells": CLEAN.replace("12.5", "12.5 mm").encode(),
    "serial dates": CLEAN.replace("2024-03-14", "45365").replace("2023-11-02", "45232").encode(),
    "dicom dates": CLEAN.replace("2024-03-14", "20240314").encode(),
    "index column": ("," + CLEAN.replace("\ni", "\n0,i")).encode(),
    "repeated header": (CLEAN + CLEAN.splitlines()[0]).encode(),
    "frame as a float": CLEAN.replace(",3,1", ",3.0,1").encode(),
    "day first": CLEAN.replace("2024-03-14", "14/03/2024")
    .replace("2023-11-02", "02/11/2023")
    .encode(),
}


@pytest.fixture
def cases(tmp_path):
    folder = absolute(tmp_path)
    first = {"patient": "007", "label": "méningiome à gauche", "size": 12.5, "date": "2024-03-14"}
    second = {"patient": "12", "label": "kyste épidermoïde", "size": 3, "date": "2023-11-02"}
    return [
        TableRow(folder / "images/a 1.png", first, 3, folder / "masks/a.png", "1"),
        TableRow(folder / "images/Müller.png", second),
    ]


def read(folder, content):
    (folder / "cases.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / "cases.csv")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(tmp_path, cases, way):
    assert read(tmp_path, SAVED[way]) == cases


def test_a_workbook_gives_what_its_csv_does(tmp_path, cases):
    header, first, second = (line.split(",") for line in CLEAN.splitlines())
    rows = [
        ["Teaching file"],
        [],
        header,
        [*first[:2], 3, 1, "007", first[5], 12.5, datetime(2024, 3, 14)],
        [second[0], None, None, None, 12.0, second[5], 3, date(2023, 11, 2)],
    ]
    assert read_table(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], cases=rows)) == cases


def test_a_workbook_names_its_own_line_numbers(tmp_path):
    rows = [[], [], ["path", "frame"], ["a.png", True]]
    with pytest.raises(ReadError, match='line 4: frame "TRUE"'):
        read_table(workbook(tmp_path / "a.xlsx", cases=rows))


def test_two_sheets_of_cases_are_not_chosen_between(tmp_path):
    rows = [["path"], ["a.png"]]
    with pytest.raises(ReadError, match="sheets train, test each have"):
        read_table(workbook(tmp_path / "a.xlsx", train=rows, test=rows))


def test_a_comma_belongs_to_the_path_in_a_table_of_one_column(tmp_path):
    assert read(tmp_path, "path\nhead, neck.png\n")[0].path.name == "head, neck.png"


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_paths_are_spelled_as_a_walk_would_spell_them(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    (tmp_path / "alias.png").symlink_to(tmp_path / "real/a.png")
    names = ["link", "link/", "link/a.png", "alias.png", "../b.png", ".", str(tmp_path / "c.png")]
    found = [case.path for case in read(tmp_path, "\n".join(["path", *names]))]
    assert found == [absolute(tmp_path / name) for name in names]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,label\na.png,x\n", 'no row names a "path" column'),
        ("", 'no row names a "path" column'),
        ("path,label\na.png,менингиома головного мозга".encode("cp1251"), "CSV in UTF-8"),
        ("path,Label,label\n", '2 columns are named "label"'),
        ('path,note\na,"two\nlines"\n,lost\n', 'line 4: the row with "lost" has no path'),
        ("path,frame\na.png,-1\n", 'line 2: frame "-1" must be a whole number'),
        ("path,label\na.png,glioma, high\n", 'line 2: "high" lies past the last column'),
        ('path,label\na.png,"open\nb.png,x\n', "line 2: .* check the quotation marks"),
    ],
)
def test_a_table_that_makes_no_sense_names_the_cause(tmp_path, content, message):
    with pytest.raises(ReadError, match=message):
        read(tmp_path, content)


def test_a_table_is_known_by_its_name_even_when_missing(tmp_path):
    assert is_table(tmp_path / "CASES.XLSX")
    assert not is_table(tmp_path / "scan.dcm")
    with pytest.raises(UnavailableError, match="no such file"):
        read_table(tmp_path / "cases.csv")


@pytest.mark.parametrize(
    ("cells", "decimal_comma", "values"),
    [
        (["1", "2.5", "-3", "1e-05", "large"], False, [1, 2.5, -3, 1e-5, "large"]),
        (["2", "2.0"], False, [2, 2.0]),
        (["4", "NaN", "#DIV/0!", "n/a"], False, [4, None, None, None]),
        (["1,200", "1,234.5"], False, [1200, 1234.5]),
        (["1.200", "0,5"], True, [1200, 0.5]),
        (["1.200", "0.5"], True, [1.2, 0.5]),
        (["1\xa0200", "3"], True, [1200, 3]),
        (["02.01.2024", "2.1.2024 00:00"], False, ["2024-01-02", "2024-01-02"]),
        (["01/02/2024", "01/13/2024"], False, ["2024-01-02", "2024-01-13"]),
    ],
)
def test_a_column_is_read_as_a_whole(cells, decimal_comma, values):
    found = column_values(cells, decimal_comma=decimal_comma)
    assert [repr(found.get(cell)) for cell in cells] == [repr(value) for value in values]


@pytest.mark.parametrize(
    ("cells", "decimal_comma"),
    [
        (["007", "12"], False),
        (["1.1", "1.10"], False),
        (["1,200", "3"], False),
        (["1.200", "3"], True),
        (["1,5", "2.5"], True),
        (["01/02/2024", "03/04/2024"], False),
        (["13/02/2024", "02/13/2024"], False),
        (["none", "NA"], False),
        (["1.2.840", "12E3", "1_000", "+4915112345", "1234567890123456789", "1e+999"], False),
    ],
)
def test_codes_and_ambiguous_cells_stay_text(cells, decimal_comma):
    assert column_values(cells, decimal_comma=decimal_comma) == {cell: cell for cell in cells}


@given(st.integers(-(10**14), 10**14) | st.floats(allow_nan=False, allow_infinity=False))
def test_a_number_reads_back_as_itself(number):
    assert repr(typed(guard_cell(number))) == repr(number)


@given(st.sampled_from("=+-@\t\r'"), st.text())
def test_a_guarded_cell_is_no_formula_and_reads_back(start, rest):
    cell = guard_cell(start + rest)
    assert cell.startswith("'")
    assert unguard_cell(cell) == start + rest


def test_an_export_reads_back_unchanged(tmp_path):
    fields = {"patient": "-7", "a": "=1+1", "b": "-5", "c": -5, "d": "'t Hart", "e": "\tx "}
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["path", *fields], map(guard_cell, ["@a", *fields.values()])])
    assert read_table(tmp_path / "a.csv") == [TableRow(absolute(tmp_path) / "@a", fields)]


@pytest.mark.parametrize("heading", ["size_mm", "Size mm", "Size (mm)", "size-mm", "SIZE [mm]"])
def test_a_heading_gives_one_field_and_its_unit(tmp_path, heading):
    cases = read(tmp_path, f"path;{heading}\na;12,5 mm\nb;3cm\nc;7\nd;n/a\n")
    assert [case.fields.get("size_mm") for case in cases] == [12.5, 30, 7, None]


@pytest.mark.parametrize(
    ("name", "cells"),
    [("size", ["12 mm", "3 cm"]), ("weight_kg", ["900 g"]), ("note", ["5 mm nodule"])],
)
def test_units_that_disagree_stay_text(name, cells):
    assert column_values(cells, name=name) == {cell: cell for cell in cells}


def test_only_a_column_of_dates_has_serial_numbers_read_as_dates():
    assert column_values(["45365"], name="study_date") == {"45365": "2024-03-14"}
    assert column_values(["45365"], name="candidate") == {"45365": 45365}
    assert column_values(["2024", "45365"], name="date") == {"2024": 2024, "45365": 45365}


def test_a_workbooks_number_keeps_the_zeros_that_it_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in ([], [None, "path", "patient", "size"], [None, "a.png", 7, 7]):
        book.active.append(row)
    book.active["C3"].number_format = "000"
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx")[0].fields == {"patient": "007", "size": 7}


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1250", "złamanie żebra, wątroba"),
        ("cp1250", "Dvořák: krvácení do střeva"),
        ("cp1250", "tüdőgyulladás műtét után"),
        ("cp1252", "lesión en el riñón"),
        ("cp1252", "blødning på højre side"),
        ("cp1252", "lesione è più grande"),
        ("cp1252", "the patient\u2019s scan: 5 µm, 3 cm²"),
        ("cp1254", "sol böbrekte kist, de\u011fi\u015fiklik yok"),
        ("cp1252", "Þórður Guðmundsson"),
        ("cp1257", "gerybinis pažeidimas, dešinio plaučio ląstelės"),
        ("utf-8", "é"),
        ("utf-16", "\u2020\u2020\u2020 肺結節"),
        ("utf-32", "é"),
    ],
)
@pytest.mark.parametrize("rows_before", [0, 3000])
def test_text_is_read_in_its_code_page(tmp_path, encoding, text, rows_before):
    content = "path,note\n" + "a.png,no finding in the lung\n" * rows_before + f'b.png,"{text}"\n'
    assert read(tmp_path, content.encode(encoding))[-1].fields == {"note": text}


def test_a_cell_may_be_long(tmp_path):
    report = "word " * 60_000 + "end"
    assert read(tmp_path, f'path,report\na.png,"{report}"\n')[0].fields == {"report": report}


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("x_min,y_min,x_max,y_max", "10,20,40,60"),
        ("XMin,XMax,YMin,YMax", "10,40,20,60"),
        ("x1,y1,x2,y2", "10.0,20.0,40.0,60.0"),
        ("x0,y0,x1,y1", "10,20,40,60"),
        ("x,y,width,height", "10,20,30,40"),
        ("Bbox [x,y,w,h]", "10,20,30,40"),
        ("bbox_left,bbox_top,bbox_width,bbox_height", "10,20,30,40"),
        ("x_center,y_center,w,h", "25,40,30,40"),
    ],
)
def test_box_columns_are_known_by_their_usual_spellings(tmp_path, heading, cells):
    first, second = read(tmp_path, f"path,{heading}\na.png,{cells}\nb.png,NaN,,,\n")
    assert (first.shape, first.fields, second.shape) == (Shape((10, 20, 40, 60)), {}, None)


def test_a_box_may_be_in_fractions_but_not_in_part(tmp_path):
    [case] = read(tmp_path, "path,xmin,ymin,xmax,ymax,width\na.png,0,.25,0.5,1,512\n")
    assert (case.shape, case.fields) == (Shape((0, 0.25, 0.5, 1), relative=True), {"width": 512})
    with pytest.raises(ReadError, match="line 2: a box needs four numbers"):
        read(tmp_path, "path,x,y,w,h\na.png,1,2,3,\n")


@pytest.mark.parametrize(
    "content", ['path,x,y,w,h\na,"1,100",2,3.5,4', "path;x;y;w;h\na;1.100;2;3,5;4"]
)
def test_a_boxs_numbers_may_have_marks_between_thousands(tmp_path, content):
    assert read(tmp_path, content)[0].shape == Shape((1100, 2, 1103.5, 6))
