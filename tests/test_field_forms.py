"""The forms in which fuzzy data comes, and files that could be misread."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from test_reading import CLEAN, EXPECTED, ROWS, read, workbook

import fuzzymodels as fm

WIND = {"wind": ["[2, 6]", "[3, 9]"], "power": ["[10, 55]", "[18, 90]"]}
XY = {"x": ["1.0", "2.0"], "y": ["5.0", "7.5"]}
SCALE = {"none": 0, "Low": fm.triangular(1, 1), "very high": fm.interval(4, 5)}
READ = {
    "CR under a title": ("Title\r\rx,y\r1,5\r2,7.5\r", {}, XY),
    "quoted title": ('a, "b\nc"\n\nx,y\n1,5\n2,7.5\n', {}, XY),
    "export details": ("Exported,2024\nx,y\n1,5\n2,7.5\n", {}, XY),
    "one fuzzy column": ("my y\n3 ± 1\n", {}, {"my y": ["3 ± 1"]}),
    "aligned": ("  x    y\n  1    5\n  2  7.5\n", {}, XY),
    "savetxt": ("# x y\n1 5\n2 7.5\n", {}, XY),
    "write.table": ('"x" "y"\n"1" 1 5\n"2" 2 7.5\n', {}, XY),
    "write.table, bare": ("x y\n1 1 5\n2 2 7,5\n", {}, XY),
    "no header": ("1\t5\n2\t7.5\n", {"names": ["x", "y"]}, XY),
    "other names": ("a,b\n1,5\n2,7.5\n", {"names": ["x", "y"], "header": 1}, XY),
    "units": ("x,y\nmm,kN/m²\n1,5\n2,7.5\n", {}, XY),
    "some units": ("x,y\n,°C\n1,5\n2,7.5\n", {}, XY),
    "rare units": ("x,y\nrod,stone\n1,5\n2,7.5\n", {"units": True}, XY),
    "rare units, by row": ("x,y\nrod,stone\n1,5\n2,7.5\n", {"units": True, "header": 1}, XY),
    "own missing mark": ("x,y\n1,5\n3,-999\n4,?\n2,7.5\n", {"missing": ["?", "-999"], "drop_missing": True}, XY),
    "two rows": (",wind,wind,power,power\n,min,max,min,max\nmon,2,6,10,55\ntue,3,9,18,90\n", {}, WIND),
    "merged": ("wind,,power,\nlower,upper,lower,upper\nm/s,m/s,kW,kW\n2,6,10,55\n3,9,18,90\n", {}, WIND),
    "pandas levels": (",wind,wind,power,power\n,min,max,min,max\nday,,,,\nmon,2,6,10,55\ntue,3,9,18,90\n", {}, WIND),
    "two rows, one crisp": ("x,y,y\n,center,spread\n1,5,1\n", {}, {"x": ["1.0"], "y": ["5 ± 1"]}),
    "midpoints": ("wind_mid,wind_range,power.min,power.max\n4,4,10,55\n6,6,18,90\n", {}, WIND),
    "range as a role": ("a,b\n4,4\n", {"groups": {"v": {"mid": "a", "range": "b"}}}, {"v": ["[2, 6]"]}),
    "half range": ("a,b\n4,4\n", {"groups": {"v": {"center": "a", "half_range": "b"}}}, {"v": ["[0, 8]"]}),
    "a lone TempMax": ("TempMax,y_lower\n4,1\n", {}, {"TempMax": ["4.0"], "y_lower": ["1.0"]}),
    "a part by its name": ("YMin,YMax\n1,4\n", {"columns": "YMax"}, {"YMax": ["4.0"]}),
    "pairs": ('y\n"(606, 100)"\n', {"tuples": "center,spread"}, {"y": ["606 ± 100"]}),
    "triples": ("x;y\n1;(1,5, 2, 4)\n", {"tuples": {"y": "min,center,max"}}, {"x": ["1.0"], "y": ["2 -0.5/+2"]}),
    "terms": ("y\nlow\nNone\nVery High\n", {"linguistic": SCALE}, {"y": ["1 ± 1", "0", "[4, 5]"]}),
    "grades": ("x,y\n1,1\n", {"linguistic": {"y": {1: fm.interval(0, 2)}}}, {"x": ["1.0"], "y": ["[0, 2]"]}),
    "NA among levels": (
        "g,y\nNone,1\nNA,2\n",
        {"categorical": "g", "drop_missing": True},
        {"g": ["None"], "y": ["1.0"]},
    ),
    "NA as a level": ("g,y\nNA,2\n", {"categorical": "g", "missing": []}, {"g": ["NA"], "y": ["2.0"]}),
    "a grade called Average": (",y\nPoor,2\nGood,4\nAverage,9\n", {}, {"y": ["2.0", "4.0", "9.0"]}),
    "every digit": ("x\n0.000000000000000012345\n", {}, {"x": ["1.2345e-17"]}),
    "every digit, as text": ("x\n\u22120.000000000000000012345\n", {}, {"x": ["-1.2345e-17"]}),
}


@pytest.mark.parametrize("form", READ)
def test_forms_are_read(form):
    text, options, expected = READ[form]
    assert {name: list(map(str, values)) for name, values in read(text, **options).items()} == expected


def with_xlsxwriter():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        page = book.add_worksheet()
        for position, row in enumerate([*ROWS, [4, "=B4+1", 1]]):
            page.write_row(position, 0, row)
    return file.getvalue()


REFUSED = [
    ("\ta\tb\tc\n1\t41\t5\t\t2\n2\t55\t6\t\t4\n", {"columns": ["a", "b"]}, "under no name"),
    ("a\tb\tc\n1\t5\t\t2\n2\t6\t\t4\n", {"columns": ["a"]}, "under no name"),
    ("a\t\tb\tc\n1\t5\t2\n", {"columns": ["a", "b"]}, "stray separator"),
    ("a b c\n1 2 3\n4 6\n", {"columns": ["a", "b"]}, "Row 3 has fewer cells"),
    ("x,y\nrod,stone\n1,5\n", {}, "could both be the header"),
    ("a,1,2\nb,3,4\n", {}, "--names"),
    ("x,y\n1,2\n3,4\n5\n", {}, "Row 4, column B.*missing"),
    ("y\n1,5\n2,5\n", {}, "under no name"),
    ("1,2,3\n", {"names": ["x", "y"]}, "has 2 names"),
    ("1,2\n3,4\n", {"names": ["x", "y"], "header": 1}, "would replace"),
    ("y,y_spread\nmm,%\n5,1\n", {}, "have the units"),
    ('y\n"(606, 100)"\n', {}, "--tuples 'y=center,spread'"),
    ('y\n"[5, 3]"\n', {}, "out of order"),
    ("y\n3 ± -1\n", {}, "negative spread"),
    ("y\nlow\nlwo\n", {"linguistic": SCALE}, "Row 3.*Unknown term 'lwo'"),
    ("y\n1\n", {"linguistic": {1: fm.interval(0, 2)}}, "would change every column"),
    ('x,y\n1,2\n"3,4\n', {}, "never closed"),
    ("g,y\na,1\nb,2\nc,4\nMean,2.33\n", {"ignore": "g"}, "Row 5 sums up"),
    (",y\na,1\nb,2\nTotal,3\nMean,1.5\n", {}, "Row 4 sums up"),
    (workbook(a=[*ROWS, ["=A4+1", "=B4+1", "=C4"]]), {"drop_missing": True}, "Row 5.*never computed"),
    (workbook(a=[["x", "z"], [1, "=A2^2"]]), {}, "Row 2.*never computed"),
    (with_xlsxwriter(), {}, "Row 5, column B.*never computed"),
    (workbook(a=[["x", "g"], [1, "a"], [2, "#REF!"]]), {"categorical": "g"}, "Row 3.*#REF!"),
    (workbook(a=[["x", "g"], [1, "a"], [2, "#N/A"]]), {"categorical": "g"}, "Row 3.*missing"),
    (b"\x1f\x8b\x08broken", {}, "compressed"),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSED, ids=[case[2] for case in REFUSED])
def test_what_could_be_misread_is_refused(content, options, message):
    with pytest.raises(fm.InputError, match=message):
        read(content, **options)


def test_every_printed_form_reads_back():
    numbers = fm.trapezoidal([3, -2, 3e-9, -3, 2], [3, 4, 3e-9, -3, 4], [0, 0, 1e9, 1, 1], [0, 0, 1e9, 2.5, 2])
    for show in (str, repr):
        assert read("y\tx\n" + "".join(f"{show(number)}\t1\n" for number in numbers))["y"].tolist() == list(numbers)


@pytest.mark.parametrize("suffix", ["xls", "ods", "parquet", "zip"])
def test_other_formats(tmp_path, suffix):
    path, frame = tmp_path / f"table.{suffix}", pd.DataFrame(ROWS[1:], columns=ROWS[0])
    if suffix == "xls":
        book = xlwt.Workbook()
        page = book.add_sheet("data")
        for (row, column), value in np.ndenumerate(np.array(ROWS, dtype=object)):
            page.write(row, column, value)
        book.save(path)
    elif suffix == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("table.csv", CLEAN)
    else:
        (frame.to_excel if suffix == "ods" else frame.to_parquet)(path, index=False)
    assert [values.tolist() for _, values in fm.read_table(path).items()] == EXPECTED


@pytest.mark.parametrize("name", ["table.xls", "table.json", "table.csv.gz", "table"])
def test_a_format_that_is_not_written_is_refused(tmp_path, name):
    with pytest.raises(fm.InputError, match="must end in"):
        fm.write_table(read(CLEAN), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_an_xls_column_of_uncomputed_formulas_is_not_taken_for_an_empty_one(tmp_path):
    book, path = xlwt.Workbook(), tmp_path / "book.xls"
    sheet = book.add_sheet("data")
    rows = [["x", "twice", "notes", "y"], *([x, xlwt.Formula(f"2*A{x + 1}"), "", x * x] for x in (1, 2, 3))]
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)
    with pytest.raises(fm.InputError, match=r"Row 2, column B \('twice'\): this formula was never computed"):
        fm.read_table(path)
    assert fm.read_table(path, ignore="twice").to_dict("list") == {"x": [1, 2, 3], "y": [1, 4, 9]}


def test_a_cell_beyond_the_limit_is_refused_with_its_row():
    with pytest.raises(fm.InputError, match="Row 3 cannot be split into cells"):
        fm.read_table(io.StringIO(f"x,y\n1,2\n3,{'4' * 131_073}\n"))
