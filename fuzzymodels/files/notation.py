"""This module knows how a cell writes a crisp or a fuzzy number."""

import re
from functools import cached_property
from typing import NamedTuple

from fuzzymodels.common.errors import InputError
from fuzzymodels.files.read_options import ReadOptions
from fuzzymodels.files.roles import CENTER

BOOLEANS = {"true": 1.0, "false": 0.0}
_EXPONENT = r"(?:[eE][-+]?\d+)?"
# This matches a number under any decimal and thousands mark.
_NUMBER = rf"[-+]?(?:\d+(?:[.,]\d+|\.)?|[.,]\d+|\d{{1,3}}(?:[.,'\u2019\s]\d{{3}})+(?:[.,]\d+)?){_EXPONENT}"
_CRISP = re.compile(_NUMBER)
_PRINTED = re.compile(
    rf"(?:(?P<center>{_NUMBER})|\[(?P<core>[^\]]+)\])\s*"
    rf"(?:(?:±|\+/?-)\s*(?P<spread>{_NUMBER})|-(?P<left>{_NUMBER})\s*/\s*\+(?P<right>{_NUMBER}))?"
)
_TUPLE = re.compile(r"\((.+)\)|\[(.+)\]")
_REPR = re.compile(r"FuzzyNumber\((.+)\)")
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_OTHER_MARK = {".": ",", ",": "."}


class Written(NamedTuple):
    """These are the numbers in a cell, still as text, and their roles. A bare tuple does not say its roles."""

    numbers: list[str]
    roles: tuple[str, ...] | None


def written(cell: str) -> Written | None:
    """Read `3`, `[2, 4]`, `3 ± 1`, `3 -1/+2`, `[2, 4] -1/+2` or `(3, 1)`. Any other text gives None."""
    cell = cell.replace("\u2212", "-")
    if _CRISP.fullmatch(cell):
        return Written([cell], (CENTER,))
    if wrapped := _REPR.fullmatch(cell):
        cell = wrapped[1]
    if printed := _PRINTED.fullmatch(cell):
        core = [printed["center"]] if printed["center"] else _members(printed["core"])
        spreads = [printed[side] or printed["spread"] or "0" for side in ("left", "right")]
        if printed["center"] or len(core) == 2:
            return Written([core[0], core[-1], *spreads], ("core_min", "core_max", "left_spread", "right_spread"))
    bare = _TUPLE.fullmatch(cell)
    members = _members(bare[1] or bare[2]) if bare else []
    return Written(members, None) if len(members) > 1 else None


def _members(text: str) -> list[str]:
    """Return the numbers between brackets, or none. A comma without a space is a decimal mark if others separate."""
    members = re.split(r";|,\s", text)
    members = [member.strip() for member in (members if len(members) > 1 else text.split(","))]
    return members if all(map(_CRISP.fullmatch, members)) else []


def is_number(cell: str) -> bool:
    return _CRISP.fullmatch(cell) is not None or cell.lower() in BOOLEANS or written(cell) is not None


class Marks:
    """This turns the text of a crisp number into a float, under one decimal and one thousands mark."""

    def __init__(self, decimal: str, thousands: str | None) -> None:
        self.decimal = decimal
        self.thousands = " " if thousands and thousands.isspace() else thousands

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        point = re.escape(self.decimal)
        grouped = rf"|\d{{1,3}}(?:{re.escape(self.thousands)}\d{{3}})+" if self.thousands else ""
        return re.compile(rf"[-+]?(?:(?:\d+{grouped})(?:{point}\d*)?|{point}\d+){_EXPONENT}")

    def number(self, text: str) -> float | None:
        if not self._pattern.fullmatch(text):
            return None
        digits = text.replace(self.thousands, "") if self.thousands else text
        return float(digits.replace(self.decimal, "."))


def decimal_mark(cells: list[str], customary: str, options: ReadOptions) -> str:
    """Return the user's mark, or that of most numbers that cannot be thousands, or else the customary one."""
    if options.decimal or options.thousands in _OTHER_MARK:
        return options.decimal or _OTHER_MARK[options.thousands or ""]
    other = _OTHER_MARK[customary]
    if other not in "".join(cells):
        return customary
    votes = {".": 0, ",": 0}
    unsure = {}
    for number in (number for cell in filter(None, map(written, cells)) for number in cell.numbers):
        mark = number[max(number.rfind("."), number.rfind(","))]
        if mark not in votes:
            continue
        if _COULD_BE_THOUSANDS.fullmatch(number) or number.count(mark) > 1:
            unsure[mark] = number
        else:
            votes[mark] += 1
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if other in unsure and customary not in unsure:
        raise InputError(
            f"In numbers such as {unsure[other]!r}, {other!r} could mark decimals or thousands. "
            f"Say which with --decimal '{other}' or --thousands '{other}' (decimal=, thousands=)."
        )
    return customary
