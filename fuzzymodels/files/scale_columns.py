"""Beside a group of columns, one more may name the scale on which each number's sides are straight."""

import numpy as np
import pandas as pd

from fuzzymodels.files.groups import Variable
from fuzzymodels.files.roles import CENTER
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import on_scale

SCALE_SUFFIX = "_side_scale"


def take_scale_columns(variables: dict[str, Variable]) -> dict[str, int]:
    """Remove such columns from the variables, and return their positions by the names of their groups."""
    found = {}
    for key, variable in list(variables.items()):
        named = variables.get(key + SCALE_SUFFIX)
        if len(variable.columns) > 1 and named is not None and list(named.columns) == [CENTER]:
            found[variable.name] = variables.pop(key + SCALE_SUFFIX).columns[CENTER]
    return found


def on_named_scales(numbers: FuzzyArray, names: pd.Series) -> FuzzyArray:
    """An empty cell stands for the linear scale."""
    scaled = numbers.copy()
    for name in names.dropna().unique():
        rows = np.flatnonzero(names.isin([name]))
        scaled[rows] = on_scale(numbers[rows], str(name).strip() or "linear")
    return scaled
