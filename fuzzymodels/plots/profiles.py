"""A profile has the predictions as one input varies and the others are held."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.data.formula import Formula
from fuzzymodels.data.inputs import as_table
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy, trapezoidal
from fuzzymodels.numbers.scalar import FuzzyNumber

_POINTS = 400  # Under T_W the band bends wherever another term's spread takes over.
_FEW_VALUES = 50  # A pipeline may encode such a column, and then predicts at no other values.


class Profile:
    """A profile knows the columns of X that a fitted estimator or pipeline uses. Each is crisp, fuzzy or a category."""

    def __init__(self, estimator: Any, X: Any) -> None:
        table = as_table(X)
        features = getattr(estimator, "features_", None)
        self.estimator = estimator
        self.is_array = not isinstance(table, pd.DataFrame)
        self.frame = pd.DataFrame(table)
        categories = set()
        if features is not None:
            self.frame = pd.DataFrame(features.selected(table, "the model")).set_axis(features.names, axis=1)
            categories = {*map(str, features.levels)}
        elif self.is_array:
            self.frame = self.frame.add_prefix("x")
        self.names: list[Hashable] = self.frame.columns.tolist()
        if isinstance(features, Formula):
            self.names = [name for name in self.names if str(name) in features.parsed.names]
            categories |= {*features.parsed.categories}
        self.frame = self.frame.infer_objects()
        for name, values in self.frame.items():
            if values.dtype == object and any(isinstance(value, FuzzyNumber) for value in values):
                self.frame[name] = as_fuzzy(values.tolist())
        self.categories = [name for name in self.frame if str(name) in categories or _is_category(self.frame[name])]

    def known(self, name: Hashable) -> Hashable:
        if name not in self.names:
            raise unknown("input", name, self.names)
        return name

    def is_fuzzy(self, name: Hashable) -> bool:
        values = self.frame[name].array
        return isinstance(values, FuzzyArray) and bool(values.area.any())

    def levels(self, name: Hashable) -> list[Any]:
        return list(pd.Categorical(self.frame[name]).remove_unused_categories().categories)

    def positions(self, name: Hashable) -> Floats:
        """Return where each row stands on the axis: at its centre, or at the number of its level."""
        values = self.frame[name]
        if name in self.categories:
            codes = pd.Index(self.levels(name)).get_indexer(values)
            return np.where(codes < 0, np.nan, codes)
        is_fuzzy = isinstance(values.array, FuzzyArray)
        return np.asarray(values.array.center if is_fuzzy else values.to_numpy(float, na_value=np.nan))

    def typical(self, name: Hashable) -> Any:
        """Return the commonest level, or the lower median, which a column of zeros and ones holds too."""
        if name in self.categories:
            return self.frame[name].mode().iloc[0]
        middle = float(np.nanquantile(self.positions(name), 0.5, method="lower"))
        return self.values_at(name, np.array([middle]))[0]

    def grid(self, name: Hashable) -> Floats:
        x = self.positions(name)
        seen = np.unique(x[np.isfinite(x)])
        if name in self.categories:
            return seen
        bend = np.clip(0.0, seen[0], seen[-1])
        grid = np.union1d(np.linspace(seen[0], seen[-1], _POINTS), bend)
        return np.union1d(grid, seen) if len(seen) <= _FEW_VALUES else grid

    def values_at(self, name: Hashable, positions: Floats) -> Any:
        """A fuzzy input has its median core width and spreads at every position."""
        if name in self.categories:
            return pd.array(self.levels(name), dtype=self.frame[name].dtype)[positions.astype(np.intp)]
        if not self.is_fuzzy(name):
            return positions
        values = self.frame[name].array
        half, left, right = np.median([(values.core_high - values.core_low) / 2, values.left, values.right], axis=1)
        return trapezoidal(positions - half, positions + half, left, right)

    def predict(self, name: Hashable, values: Any, held: Mapping[Hashable, Any]) -> tuple[Ints, FuzzyArray]:
        """Return the positions of the values that have a prediction, and those predictions. 0 has none under 1 / x."""
        frame = self.frame.iloc[np.zeros(len(values), dtype=np.intp)].reset_index(drop=True)
        for other, value in held.items():
            frame[other] = as_fuzzy([value] * len(frame)) if isinstance(value, FuzzyNumber) else value
        frame[name] = values
        failures: list[ValueError] = []

        def defined(rows: Ints) -> list[tuple[Ints, FuzzyArray]]:
            part = frame.iloc[rows]
            try:
                with np.errstate(all="ignore"):
                    return [(rows, as_fuzzy(self.estimator.predict(part.to_numpy() if self.is_array else part)))]
            except ValueError as error:
                failures.append(error)
            return [each for half in np.array_split(rows, 2) for each in defined(half)] if len(rows) > 1 else []

        if not (found := defined(np.arange(len(frame)))):
            raise InputError(f"The model predicts at no value of {name!r}: {failures[0]}") from failures[0]
        return np.concatenate([rows for rows, _ in found]), FuzzyArray._concat_same_type([each for _, each in found])


def _is_category(values: pd.Series) -> bool:
    is_number = values.dtype.kind in "iuf" or infer_dtype(values) == "decimal"
    return not (is_number or isinstance(values.array, FuzzyArray))
