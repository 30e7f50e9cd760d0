"""Fuzzy least absolute deviations (Zeng, Feng and Li 2017) make an LP.

With d_i = fit_i - y_i part by part:

    minimise  sum_i  (|d_i.core_low| + |d_i.core_high|) / 2  +  |d_i.left|  +  |d_i.right|

For triangles, the first term is the error of the centre.
"""

from typing import Any

import pyomo.core as pyo

from fuzzymodels.core import LinearRegressor, Model, pure, total


class LeastAbsoluteRegressor(LinearRegressor):
    """This LP fits each part by least absolute deviations. Inputs and output may be crisp or fuzzy.

    signs   {column: 1 or -1} keeps those coefficients on that side of zero; see `signs_`
    """

    title = "Fuzzy least absolute deviations"

    @pure
    def formulate(self, m: Model) -> None:
        def deviation(i: int) -> Any:
            core = abs(m.fit_core_low[i] - m.y_core_low[i]) + abs(m.fit_core_high[i] - m.y_core_high[i])
            spreads = abs(m.fit_left[i] - m.y_left[i]) + abs(m.fit_right[i] - m.y_right[i])
            return core / 2 + spreads

        m.objective = pyo.Objective(expr=total(m, deviation))
