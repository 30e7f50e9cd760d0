"""Which columns make up which variable, by their names."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.arrays import Floats
from fuzzymodels.errors import InputError, unknown
from fuzzymodels.files.sheet import Sheet
from fuzzymodels.numbers.construct import from_vertices, trapezoidal

CENTER = "center"  # the role of the column without a suffix
SUFFIXES = ("right_spread", "left_spread", "core_min", "core_max", "spread", "min", "max")  # longest first
_AMBIGUOUS = ("left", "right")
_KINDS = {
    (CENTER,): "crisp",
    (CENTER, "spread"): "symmetric triangular",
    (CENTER, "left_spread", "right_spread"): "triangular",
    ("min", CENTER, "max"): "triangular by end points",
    ("min", "max"): "interval",
    ("core_min", "core_max", "left_spread", "right_spread"): "trapezoidal",
    ("min", "core_min", "core_max", "max"): "trapezoidal by end points",
}


def name_key(name: Any) -> str:
    """Names match whatever their letter case and spacing."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", str(name)).strip().casefold())


@dataclass
class Variable:
    name: str
    columns: dict[str, int] = field(default_factory=dict)

    def roles(self, sheet: Sheet) -> tuple[str, ...]:
        """The roles in the order of the variable's kind; an error if they are not those of any kind."""
        for roles in _KINDS:
            if set(roles) == set(self.columns):
                return roles
        listed = " and ".join(sheet.where(column) for column in self.columns.values())
        names = ",".join(sheet.names[column] for role, column in self.columns.items() if role != CENTER)
        escape = f"If these are ordinary columns, say so with --crisp {names!r} (crisp=)."
        if set(self.columns) & set(_AMBIGUOUS):
            raise InputError(
                f"In the header, {listed} could be spreads or end points. Rename them to {self.name}_left_spread and "
                f"{self.name}_right_spread, or to {self.name}_min and {self.name}_max, or map them with --group. "
                f"{escape}"
            )
        options = [[r for r in roles if r not in self.columns] for roles in _KINDS if set(roles) > set(self.columns)]
        lacking = [self.name if role == CENTER else f"{self.name}_{role}" for role in min(options, key=len, default=[])]
        problem = f"lacks {' and '.join(lacking)}" if lacking else "mixes two ways to write a fuzzy number"
        raise InputError(f"In the header, the group of {listed} {problem}. {escape}")

    def description(self, sheet: Sheet) -> str:
        roles = self.roles(sheet)
        sources = ", ".join(sheet.names[self.columns[role]] for role in roles)
        return _KINDS[roles] + (f" ({sources})" if len(roles) > 1 else "")

    def values(self, sheet: Sheet, numbers: Mapping[int, Floats], rows: pd.Index) -> Any:
        roles, part = self.roles(sheet), {role: numbers[column] for role, column in self.columns.items()}
        ends = [role for role in roles if "spread" not in role]

        def refuse(wrong: Any, role: str, reason: str) -> None:
            if wrong.any():
                row = int(wrong.argmax())
                raise InputError(f"Row {rows[row]}, {sheet.where(self.columns[role])}: {part[role][row]:g} {reason}.")

        for role in roles[len(ends) :]:
            refuse(part[role] < 0, role, "is a negative spread")
        for low, high in pairwise(ends):
            refuse(
                part[high] < part[low], high, f"is below {sheet.where(self.columns[low])}: the ends are out of order"
            )
        if len(roles) == 1:
            return part[CENTER]
        if len(ends) < len(roles):
            return trapezoidal(part[ends[0]], part[ends[-1]], part[roles[len(ends)]], part[roles[-1]])
        core = ends[1:-1] or ends
        return from_vertices(*np.array([part[ends[0]], part[core[0]], part[core[-1]], part[ends[-1]]]))


def find_variables(
    sheet: Sheet, columns: Mapping[str, int], single: Collection[int], groups: Mapping[str, Mapping[str, int]]
) -> dict[str, Variable]:
    """The variables by key, in the file's order. Columns in `single` join no group; `groups` are the user's."""
    variables = {name_key(name): Variable(name, dict(roles)) for name, roles in groups.items()}
    for variable in variables.values():
        for role in variable.columns:
            if role not in (CENTER, *SUFFIXES):
                raise unknown(f"role in the group {variable.name}:", role, (CENTER, *SUFFIXES))
    mapped = {column for roles in groups.values() for column in roles.values()}
    free = {key: column for key, column in columns.items() if column not in mapped}
    parts = {key: (key, CENTER) if column in single else _split(key) for key, column in free.items()}
    stems = [stem for stem, role in parts.values() if role != CENTER]
    for key, column in free.items():
        stem, role = parts[key]
        is_alone = role in _AMBIGUOUS and stems.count(stem) == 1 and stem not in free
        if is_alone or key in stems:  # as in turn_left, or temp_max beside temp_max_spread
            stem, role = key, CENTER
        if name_key(stem) in map(name_key, groups):
            raise InputError(f"The group {stem!r} has the name of {sheet.where(column)}: rename the group.")
        name = sheet.names[column]
        if role != CENTER:
            name = re.sub(r"([\s_]+[^\s_]+){%d}$" % (1 + role.count("_")), "", name)  # noqa: UP031
        variable = variables.setdefault(stem, Variable(name))
        variable.columns[role] = column
        if role == CENTER:
            variable.name = name
    return dict(sorted(variables.items(), key=lambda item: min(item[1].columns.values(), default=0)))


def _split(key: str) -> tuple[str, str]:
    for suffix in (*SUFFIXES, *_AMBIGUOUS):
        if key.endswith(f"_{suffix}") and len(key) > len(suffix) + 1:
            return key.removesuffix(f"_{suffix}"), suffix
    return key, CENTER
