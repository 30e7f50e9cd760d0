"""The arguments that say which data to read, and how."""

from argparse import ArgumentParser
from typing import Any


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


LIST: dict[str, Any] = {"type": _names, "action": "extend", "metavar": "A,B"}


def add_training_data(command: ArgumentParser) -> None:
    group = add_file(command)
    group.add_argument("--target", metavar="NAME", help="the variable to explain")
    group.add_argument("--features", **LIST, help="the inputs; by default all other variables")
    group.add_argument("--ignore", **LIST, help="columns to leave out")
    group.add_argument("--categorical", **LIST, help="text columns to encode, with a term for each level")
    group.add_argument("--weights", metavar="NAME", help="a column of sample weights")


def add_file(command: ArgumentParser) -> Any:
    command.add_argument(
        "file", metavar="FILE", help="CSV, TSV or xlsx; - for standard input; dataset:NAME for a bundled data set"
    )
    group = command.add_argument_group(
        "data",
        "A fuzzy variable v is a group of columns: v and v_spread; v, v_left_spread and v_right_spread; "
        "v_min and v_max, with or without v; or v_core_min and v_core_max with both spreads or both ends.",
    )
    group.add_argument("--label", metavar="NAME", help="the column of row labels")
    group.add_argument("--crisp", **LIST, help="ordinary columns whose names look like part of a group")
    group.add_argument(
        "--group",
        action="append",
        metavar="V:ROLE=COLUMN,...",
        help="a group of other names, as y:center=mean,spread=sd",
    )
    group.add_argument("--drop-missing", action="store_true", help="leave out rows with an empty cell")
    group.add_argument("--encoding", default="utf-8-sig", help="if not UTF-8; for example cp1252 or utf-16")
    group.add_argument("--sheet", metavar="NAME", help="the worksheet, if several hold numbers")
    group.add_argument("--header", type=int, metavar="ROW", help="the row of the column names, if it is not found")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, if it is ambiguous")
    group.add_argument("--thousands", metavar="MARK", help="the mark that groups thousands")
    return group
