"""Chen and Hsueh's (2007) LP finds the least absolute deviations of the cuts' ends, averaged over K levels.

At the level k, the fit of row i has the cut [lo_ik, hi_ik], and y_i has the cut [low_ik, high_ik].

    minimise  sum_i  sum_k (|lo_ik - low_ik| + |hi_ik - high_ik|) / 2K
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import InputError
from fuzzymodels.core import LinearRegressor, Model, fitted, observed, pure, total


class ChenHsuehRegressor(LinearRegressor):
    """This LP fits the cuts at several levels by least absolute deviations. Inputs and output may be crisp or fuzzy.

    levels   the levels of the cuts, from 0 to 1. With only one, the data does not fix every part.
    signs    {column: 1 or -1} keeps those coefficients on that side of zero; see `signs_`
    """

    title = "Chen and Hsueh's fuzzy regression"

    levels: Sequence[float] = (0.0, 1.0)

    @pure
    def formulate(self, m: Model) -> None:
        K = len(self.levels)

        def gaps(i: int, level: float) -> Any:
            (lo, hi), (low, high) = fitted(m, i).cut(level), observed(m, i).cut(level)
            return abs(lo - low) + abs(hi - high)

        m.objective = pyo.Objective(expr=total(m, lambda i: sum(gaps(i, float(k)) for k in self.levels) / (2 * K)))

    def check_parameters(self) -> None:
        super().check_parameters()
        levels = np.array(self.levels, dtype=object)
        if levels.ndim != 1 or not len(levels) or not all(isinstance(k, Real) and 0 <= float(k) <= 1 for k in levels):
            raise InputError(f"levels must be a list of numbers from 0 to 1, such as [0, 0.5, 1], not {self.levels!r}.")
