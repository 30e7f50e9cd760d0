import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fuzzymodels as fm
from fuzzymodels.files import source

CLEAN = "x,y,y_spread\n1,8.5,1.25\n2,-6,0\n3,9.5,2\n"
EXPECTED = [[1, 2, 3], [fm.triangular(8.5, 1.25), -6, fm.triangular(9.5, 2)]]


def read(text, **options):
    return fm.read_table(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(file)
    return file.getvalue()


ROWS = [["x", "y", "y_spread"], [1, 8.5, 1.25], [2, -6, 0], [3, 9.5, 2]]
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'x,y,y_spread\n1,"8,5","1,25"\n2,-6,0\n3,"9,5",2\n',
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Strength, by batch, spring, 2024, final\n\n" + CLEAN,
    "padded title": "Strength,,\nExported,2024,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n  \n"),
    "empty columns": "".join(f",{line.replace(',', ',,')},\n" for line in CLEAN.splitlines()),
    "empty named column": CLEAN.replace("\n", ",\n").replace(",\n", ",notes\n", 1),
    "pandas index": ",x,y,y_spread\n0,1,8.5,1.25\n1,2,-6,0\n2,3,9.5,2\n",
    "pandas index twice": "Unnamed: 0,x,y,y_spread\n0,1,8.5,1.25\n1,2,-6,0\n2,3,9.5,2\n",
    "R write.csv": '"","x","y","y_spread"\n"1",1,8.5,1.25\n"2",2,-6,0\n"3",3,9.5,2\n',
    "R write.table": '"x"\t"y"\t"y_spread"\n"1"\t1\t8.5\t1.25\n"2"\t2\t-6\t0\n"3"\t3\t9.5\t2\n',
    "case and spaces": CLEAN.replace("x,y,y_spread", " X , Y, y Spread ").replace(",8.5", ", 8.5 "),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "workbook": workbook(notes=[["About these data"]], data=[["Title"], [], *([None, *row] for row in ROWS)]),
    "numbers as text": workbook(data=[[str(cell).replace(".", ",") for cell in row] for row in ROWS]),
}


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_files_read_alike(form):
    table = read(FORMS[form])
    assert [name.lower() for name in table] == ["x", "y"]
    assert [values.tolist() for _, values in table.items()] == EXPECTED


@pytest.mark.parametrize(
    ("header", "row", "number", "kind"),
    [
        ("v,v_left_spread,v_right_spread", "3,1,2", (3, 3, 1, 2), "triangular"),
        ("v_max,v,v_min", "5,3,2", (3, 3, 1, 2), "triangular by end points"),
        ("v_min,v_max", "2,5", (2, 5, 0, 0), "interval"),
        ("v_core_min,v_core_max,v_left_spread,v_right_spread", "3,4,1,2", (3, 4, 1, 2), "trapezoidal"),
        ("v_min,v_core_min,v_core_max,v_max", "2,3,4,6", (3, 4, 1, 2), "trapezoidal by end points"),
    ],
)
def test_column_groups(header, row, number, kind):
    table = read(f"{header}\n{row}\n")
    assert table["v"][0].parts == number
    assert table.attrs["read_as"]["v"].startswith(f"{kind} (")


def test_options():
    text = "city,Région,mean,sd,credit_spread,turn_left,note\nNA,north,1,2,-3,4,a\n007,south,5,6,7,8,b\n"
    options = {"label": "city", "categorical": "RÉGION", "crisp": "credit_spread", "ignore": "note"}
    table = read(text.encode("cp1252"), encoding="cp1252", groups={"y": {"center": "mean", "spread": "sd"}}, **options)
    assert list(table.index) == ["NA", "007"]
    assert table.loc["NA"].to_dict() == {
        "Région": "north",
        "y": fm.triangular(1, 2),
        "credit_spread": -3,
        "turn_left": 4,
    }
    assert table["Région"].dtype == "category"
    assert list(read(text, columns=["sd", "MEAN"])) == ["sd", "mean"]
    assert read("a;b\n1.234;2.000.000,5\n", thousands=".").loc[0].tolist() == [1234, 2000000.5]
    assert list(read("0,1\n5,6\n", header=1)) == ["0", "1"]
    assert read("y,2019,2020\n1,2,3\n4,5,6\n").shape == (2, 3)
    assert read(workbook(a=ROWS, b=ROWS[:3]), sheet="b").shape == (2, 2)


def test_missing_rows_are_dropped_only_on_request():
    table = read(CLEAN + "4,NA,1\n5,1,1\n6,2\n", drop_missing=True)
    assert (list(table.index), table.attrs["dropped"]) == ([0, 1, 2, 4], 2)


REFUSED = {
    r"column B \('y_spread'\) lacks y\. .*--crisp": "x,y_spread\n1,2\n",
    "lacks y_right_spread": "y,y_left_spread\n1,2\n",
    "mixes two ways": "y,y_spread,y_min\n1,2,0\n",
    "could be spreads or end points": "y,y_left,y_right\n1,2,3\n",
    r"Row 6, column C \('y_spread'\): -1 is a negative spread": "Title\n\n" + CLEAN.replace(",2\n", ",-1\n"),
    r"Row 3, column B \('v_max'\): 1 is below column A": "v_min,v_max\n1,2\n3,1\n",
    r"Row 4, column B \('y'\): '9\.5o' is not a number\. Correct": CLEAN.replace("9.5", "9.5o"),
    r"Row 2, column B \('y'\): 'B\.5' is not": CLEAN.replace("8.5", "B.5"),
    r"Row 4, .*'9\.5' is not a number\. The decimal mark": "x;y\n1;8,5\n2;7,5\n3;9.5\n",
    "could mark decimals or thousands": "x;y\n1;1.234\n2;12.500\n",
    r"column A \('x'\) and column C \('X'\) have the same name": "x,y,X\n1,2,3\n",
    "holds text. Leave it out with --ignore 'c'.*--label.*--categorical": "x,c\n1,a\n2,b\n",
    r"Row 3, column B \('y'\): the value is missing.*1 of 3": CLEAN.replace("-6", ""),
    r"Row 3, column B \('y'\): the value is infinite": CLEAN.replace("-6", "inf"),
    "Row 3, column D: this cell stands under no name": CLEAN.replace("-6", "-6,5"),
    "Row 402 has more cells": "x,y\n" + "1,2\n" * 400 + "1,2,3,4\n",
    "no row above it names the columns": "1,2\n3,4\n",
    "Row 4 sums up": ",x\na,1\nb,5\nTotal,6\n",
    "Row 8 sums up": "x,y\n" + "1,2.5\n" * 6 + "6,15\n",
    "no complete row": "x,y\n",
    "is empty": "",
    "--encoding": "é,y\n1,2\n".encode("cp1252"),
    "not utf-8 text": CLEAN.encode("utf-16"),
    "--sheet": workbook(a=ROWS, b=ROWS),
    r"Row 3, column B \('y'\): '2020-01-01 00:00:00' is not": workbook(a=[*ROWS[:2], [1, pd.Timestamp("2020"), 1]]),
    "not a readable workbook or": workbook(a=ROWS)[:500],
    "not a readable workbook:": b"\xd0\xcf\x11\xe0",
    "the limit is 10000": ",".join(f"c{i}" for i in range(10_001)) + "\n" + "1," * 10_001,
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_is_wrong_or_ambiguous_is_refused(message):
    with pytest.raises(fm.InputError, match=message):
        read(REFUSED[message])


def test_size_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    (tmp_path / "large.csv").write_text(CLEAN * 1000)
    for large in (tmp_path / "large.csv", io.StringIO(CLEAN * 1000), io.BytesIO(workbook(a=ROWS))):
        with pytest.raises(fm.InputError, match="limit"):
            fm.read_table(large)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_written_tables_read_back(tmp_path, suffix):
    values = np.random.default_rng(0).random((4, 3))
    columns = {
        "=cmd()": fm.triangular(*values[:3]),
        "temp_max": fm.trapezoidal(0, *values[1:]),
        "range": fm.interval(0, values[0]),
        "-x": values[0],
    }
    frame, path = pd.DataFrame(columns, index=["=1+1", "'@a", "#N/A"]), tmp_path / f"table.{suffix}"
    frame = frame.rename(index={"'@a": "@a"}) if suffix in ("xlsx", "parquet") else frame
    fm.write_table(frame, path)
    back = fm.read_table(path)
    assert (list(back), list(back.index)) == (list(frame), list(frame.index))
    for name in frame:
        assert fm.squared_distance(back[name], frame[name]).max() < 1e-28
    if suffix == "xlsx":
        assert {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row} <= {
            "s",
            "n",
            "inlineStr",
        }
    elif suffix != "parquet":
        assert not any(
            cell.startswith("=") for cell in path.read_text().replace("\t", ",").replace("\n", ",").split(",")
        )
