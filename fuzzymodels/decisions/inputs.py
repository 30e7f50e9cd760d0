"""This module checks the inputs that a user gives to `embed`, and sorts them into variables, choices and data."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pyomo.common.collections import ComponentMap

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.data.inputs import Features
from fuzzymodels.expressions.operations import changeable_in


@dataclass(frozen=True)
class EmbeddedInputs:
    """The keys are columns. `choices` has a binary or 0 for each level, and `owners` gives each variable's column."""

    variables: dict[Hashable, Any]
    choices: dict[Hashable, list[Any]]
    data: dict[Hashable, Any]
    owners: Any

    @classmethod
    def checked(cls, features: Features, inputs: Mapping[Hashable, Any]) -> "EmbeddedInputs":
        if not hasattr(inputs, "items"):
            raise InputError(f"inputs must be a dict with an entry for each of {features.names}.")
        inputs = dict(inputs.items())
        if missing := [name for name in features.names if name not in inputs]:
            raise InputError(f"inputs lacks {missing}, which the model was fitted on.")
        checked = cls({}, {}, {}, ComponentMap())
        for name in features.names:
            value = inputs[name]
            if name in features.levels and (isinstance(value, Mapping) or _is_pyomos(value)):
                checked.choices[name] = _choices(name, value, features.levels[name])
                checked._own(name, *checked.choices[name])
            elif _is_pyomos(value):
                if value.is_indexed() or not value.is_numeric_type():
                    raise InputError(f"The input {name!r} must be one variable or expression, not {value}.")
                checked.variables[name] = value
                checked._own(name, value)
            else:
                checked.data[name] = value
        return checked

    def _own(self, name: Hashable, *expressions: Any) -> None:
        for expression in expressions:
            self.owners.update((each, name) for each in changeable_in(expression))

    def row(self, features: Features) -> pd.DataFrame:
        """The row has the features' columns, with a stand-in for each that is not data."""
        cells = [self.data.get(name, features.levels.get(name, [0.0])[0]) for name in features.names]
        return pd.DataFrame([cells], columns=features.names)


def _is_pyomos(value: Any) -> bool:
    return hasattr(value, "is_indexed")


def _choices(name: Hashable, given: Any, levels: list[Any]) -> list[Any]:
    by_level = dict(given.items()) if isinstance(given, Mapping) or given.is_indexed() else {}
    are_binary = all(hasattr(variable, "is_binary") and variable.is_binary() for variable in by_level.values())
    if not (by_level and are_binary):
        raise InputError(f"{name!r} is a category: give one of {levels[:20]}, or binary variables indexed by them.")
    for level in by_level:
        if level not in levels:
            raise unknown(f"level of {name!r}:", level, levels)
    return [by_level.get(level, 0.0) for level in levels]
