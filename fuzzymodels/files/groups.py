"""The columns' names say which of them make up which variable."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import InputError
from fuzzymodels.files.names import name_key
from fuzzymodels.files.roles import CENTER, KINDS, ROLES, faults, kind_of, role_of, trapezoid
from fuzzymodels.files.sheet import Sheet
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import assemble

# A column with one of these suffixes must be part of a group. The longest come first.
_SUFFIXES = ("right_spread", "left_spread", "core_min", "core_max", "spread", "min", "max")
_AMBIGUOUS = ("left", "right")
# Other spellings, as in y.min, YMin and y_lower, count only where they complete a group.
_ANY_ROLE = "|".join(word.replace("_", r"[\s_.]*") for word in ROLES)
_OTHER_SPELLING = re.compile(rf"(?P<stem>.+?)(?:[\s_.]+|(?=[A-Z][a-z]))(?P<role>(?i:{_ANY_ROLE}))")


@dataclass
class Variable:
    name: str
    columns: dict[str, int] = field(default_factory=dict)

    def roles(self, sheet: Sheet) -> tuple[str, ...]:
        """Return the roles in the order of the variable's kind, or raise if they are not those of any kind."""
        if kind := kind_of(self.columns):
            return kind
        listed = " and ".join(sheet.where(column) for column in self.columns.values())
        names = ",".join(sheet.names[column] for role, column in self.columns.items() if role != CENTER)
        escape = f"If these are ordinary columns, say so with --crisp {names!r} (crisp=)."
        if set(self.columns) & set(_AMBIGUOUS):
            raise InputError(
                f"In the header, {listed} could be spreads or end points. Rename them to {self.name}_left_spread and "
                f"{self.name}_right_spread, or to {self.name}_min and {self.name}_max, or map them with --group. "
                f"{escape}"
            )
        options = [[r for r in roles if r not in self.columns] for roles in KINDS if set(roles) > set(self.columns)]
        lacking = [self.name if role == CENTER else f"{self.name}_{role}" for role in min(options, key=len, default=[])]
        problem = f"lacks {' and '.join(lacking)}" if lacking else "mixes two ways to write a fuzzy number"
        raise InputError(f"In the header, the group of {listed} {problem}. {escape}")

    def description(self, sheet: Sheet) -> str:
        roles = self.roles(sheet)
        sources = ", ".join(sheet.names[self.columns[role]] for role in roles)
        units = sorted({sheet.units[column] for column in self.columns.values() if column in sheet.units})
        if len(units) > 1:
            raise InputError(f"The columns {sources} make one variable, but have the units {units}. Convert them.")
        return KINDS[roles] + (f" ({sources})" if len(roles) > 1 else "") + "".join(f", in {unit}" for unit in units)

    def values(self, sheet: Sheet, numbers: Mapping[int, Any], rows: pd.Index) -> Any:
        part = {role: numbers[column] for role, column in self.columns.items()}
        if len(part) == 1:
            return part[CENTER]
        for role, values in part.items():
            if isinstance(values, FuzzyArray):
                raise InputError(
                    f"The cells of {sheet.where(self.columns[role])} are fuzzy, and its name makes it one part of "
                    f"{self.name!r}. Keep the columns apart with --crisp (crisp=)."
                )
        for is_wrong, role, lower in faults(part):
            if is_wrong.any():
                row = int(np.argmax(is_wrong))
                reason = f"is a negative {'range' if 'range' in role else 'spread'}"
                if lower:
                    reason = f"is below {sheet.where(self.columns[lower])}: the ends are out of order"
                raise InputError(f"Row {rows[row]}, {sheet.where(self.columns[role])}: {part[role][row]:g} {reason}.")
        return assemble(trapezoid(part))


def find_variables(
    sheet: Sheet, columns: Mapping[str, int], single: Collection[int], groups: Mapping[str, Mapping[str, int]]
) -> dict[str, Variable]:
    """Return the variables by key, in the file's order. Columns in `single` join no group; `groups` are the user's."""
    mapped = {column for roles in groups.values() for column in roles.values()}
    variables = _by_suffix(sheet, {key: column for key, column in columns.items() if column not in mapped}, single)
    _join_other_spellings(variables, single, reserved=set(map(name_key, groups)))
    for name, roles in groups.items():
        if name_key(name) in variables:
            column = min(variables[name_key(name)].columns.values())
            raise InputError(f"The group {name!r} has the name of {sheet.where(column)}: rename the group.")
        variables[name_key(name)] = Variable(name, dict(roles))
    return dict(sorted(variables.items(), key=lambda item: min(item[1].columns.values(), default=0)))


def has_suffix(name: str) -> bool:
    """Tell whether the name binds its column to a group."""
    return _split(name_key(name))[1] != CENTER


def could_join(name: str) -> bool:
    """Tell whether the name has a role in one of the other spellings."""
    return not has_suffix(name) and _OTHER_SPELLING.fullmatch(name) is not None


def _by_suffix(sheet: Sheet, columns: Mapping[str, int], single: Collection[int]) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    parts = {key: (key, CENTER) if column in single else _split(key) for key, column in columns.items()}
    stems = Counter(stem for stem, role in parts.values() if role != CENTER)
    for key, column in columns.items():
        stem, role = parts[key]
        is_alone = role in _AMBIGUOUS and stems[stem] == 1 and stem not in columns
        if is_alone or key in stems:  # as in turn_left, or temp_max beside temp_max_spread
            stem, role = key, CENTER
        name = sheet.names[column]
        if role != CENTER:
            name = re.sub(rf"([\s_]+[^\s_]+){{{1 + role.count('_')}}}$", "", name)
        variable = variables.setdefault(stem, Variable(name))
        variable.columns[role] = column
        if role == CENTER:
            variable.name = name
    return variables


def _join_other_spellings(variables: dict[str, Variable], single: Collection[int], reserved: Collection[str]) -> None:
    members: dict[str, list[tuple[str, re.Match[str]]]] = defaultdict(list)
    for key, variable in variables.items():
        is_free = list(variable.columns) == [CENTER] and variable.columns[CENTER] not in single
        if is_free and (match := _OTHER_SPELLING.fullmatch(variable.name)):
            members[name_key(match["stem"])].append((key, match))
    taken = set(reserved)
    for stem, matches in members.items():
        group = variables.get(stem, Variable(matches[0][1]["stem"]))
        if stem in taken or taken & {key for key, _ in matches}:
            continue
        is_complete = len(group.columns) > 1 and kind_of(group.columns)
        if is_complete or any(column in single for column in group.columns.values()):
            continue
        added = [(role_of(match["role"]) or "", variables[key].columns[CENTER]) for key, match in matches]
        roles = [*group.columns, *(role for role, _ in added)]
        # Beside a plain price, price_range is more likely a class of prices than a width.
        is_doubtful = CENTER in group.columns and any("range" in role for role in roles)
        if len(roles) > 1 and kind_of(roles) and not is_doubtful:
            for key, _ in matches:
                del variables[key]
            variables[stem] = Variable(group.name, group.columns | dict(added))
            taken |= {stem, *(key for key, _ in matches)}


def _split(key: str) -> tuple[str, str]:
    for suffix in (*_SUFFIXES, *_AMBIGUOUS):
        if key.endswith(f"_{suffix}") and len(key) > len(suffix) + 1:
            return key.removesuffix(f"_{suffix}"), suffix
    return key, CENTER
