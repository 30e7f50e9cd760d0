"""These arguments say which data to read, and how."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from typing import Any


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _cells(text: str) -> list[str]:
    return [cell.strip() for cell in text.split(",")]


def _rows(text: str) -> list[int]:
    if not all(cell.isdecimal() for cell in _cells(text)):
        raise ArgumentTypeError(f"takes a row number or two, not {text!r}; for a file without a header, use --names")
    return [int(cell) for cell in _cells(text)]


LIST: dict[str, Any] = {"type": _names, "action": "extend", "metavar": "A,B"}


def add_training_data(command: ArgumentParser) -> None:
    group = add_file(command)
    group.add_argument("--target", metavar="NAME", help="the variable to explain")
    group.add_argument("--features", **LIST, help="the inputs; by default all other variables")
    group.add_argument("--ignore", **LIST, help="columns to leave out")
    group.add_argument("--categorical", **LIST, help="text columns to encode, with a term for each level")
    group.add_argument("--weights", metavar="NAME", help="a column of sample weights")


def add_file(command: ArgumentParser) -> Any:
    """Every option is None unless it is given, so that a saved model's can stand in."""
    command.add_argument(
        "file",
        metavar="FILE",
        help="a text table, a workbook or Parquet; - for standard input; dataset:NAME for a bundled data set",
    )
    group = command.add_argument_group(
        "data",
        "A fuzzy variable v has cells such as 3 +/- 1 or [2, 4], or is a group of columns: v and v_spread; "
        "v, v_left_spread and v_right_spread; v_min and v_max, with or without v; or v_core_min and v_core_max "
        "with both spreads or both ends.",
    )
    group.add_argument("--label", metavar="NAME", help="the column of row labels")
    group.add_argument("--crisp", **LIST, help="ordinary columns whose names look like part of a group")
    group.add_argument(
        "--group",
        action="append",
        metavar="V:ROLE=COLUMN,...",
        help="a group of other names, as y:center=mean,spread=sd",
    )
    group.add_argument(
        "--tuples", action="append", metavar="[V=]ROLE,...", help="the roles in cells like (606, 100), as center,spread"
    )
    group.add_argument(
        "--linguistic", action="append", metavar="[V=]FILE", help="a table of terms such as 'low' and their numbers"
    )
    group.add_argument("--missing", **LIST, help="the cells that stand for no value, in place of NA and its like")
    group.add_argument("--drop-missing", action=BooleanOptionalAction, help="leave out rows with a missing value")
    _add_layout(command.add_argument_group("layout", "Only needed where the file leaves them open."))
    return group


def _add_layout(group: Any) -> None:
    group.add_argument("--encoding", help="if not UTF-8; for example cp1252 or utf-16")
    group.add_argument("--sheet", metavar="NAME", help="the worksheet, if several hold numbers")
    group.add_argument("--separator", metavar="MARK", help="tab, space, a comma, a semicolon or a bar")
    group.add_argument("--header", type=_rows, metavar="ROW[,ROW]", help="the row of the names, or variable over role")
    group.add_argument("--names", type=_cells, metavar="A,B", help="the names of all columns, if there is no header")
    group.add_argument("--units", action="store_true", default=None, help="the row under the names holds units")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if it is ambiguous")
    group.add_argument("--thousands", metavar="MARK", help="the mark that groups thousands")
