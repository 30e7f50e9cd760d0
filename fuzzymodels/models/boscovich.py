"""Boscovich's fuzzy line (Skrabanek, Marek and Pozdilkova 2021) has least absolute centres through the means.

The slopes are crisp, so row i has the fitted centre c_i and the intercept's spreads L and R and core width W.

    minimise    sum_i |c_i - y_i|
    subject to  sum_i (c_i - y_i) = 0,      L, R and W are the means of y's
"""

from typing import Any

import pyomo.core as pyo

from fuzzymodels.core import FuzzyRegressor, Model, pure, total


class BoscovichRegressor(FuzzyRegressor):
    """This LP fits a robust line of constant fuzziness. Inputs are crisp."""

    title = "Boscovich's fuzzy line"
    takes_fuzzy_inputs = False
    needs_intercept = True

    @pure
    def formulate(self, m: Model) -> None:
        parts = ["core_low", "left", "right"]
        if m.core_high.ctype is pyo.Var:
            parts.append("core_high")

        @m.Constraint(parts)
        def through_the_means(m: Model, part: str) -> Any:
            fit, y = m.component(f"fit_{part}"), m.component(f"y_{part}")
            return total(m, lambda i: fit[i] - y[i]) == 0

        @m.Constraint(list(m.terms)[1:])
        def crisp_slopes(m: Model, j: Any) -> Any:
            return m.left[j] + (m.core_high[j] - m.core_low[j]) + m.right[j] == 0

        m.objective = pyo.Objective(expr=total(m, lambda i: abs(m.fit_center[i] - m.y_center[i])))
