"""In Hojati, Bector and Smimou's (2005) goal programme, the ends of the fit's h-cut should match those of y's.

With k = 1 - h, the fit at a crisp point x has the cut a.x -+ k c.|x|, and y_i has the cut [low_i, high_i].

    minimise  sum_i  |a.x_i - k c.|x_i| - low_i|  +  |a.x_i + k c.|x_i| - high_i|

With fuzzy inputs, each row counts twice: with x_i at the lower ends of its inputs' cuts, and at the upper ends.
"""

from typing import Any

import pyomo.core as pyo

from fuzzymodels.core import (
    BandRegressor,
    LinearRegressor,
    Model,
    Sample,
    fuzzy_input,
    fuzzy_terms,
    observed,
    pure,
    total,
)
from fuzzymodels.responses.coefficients import Shape


class HojatiRegressor(BandRegressor, LinearRegressor):
    """This LP fits both ends of the h-cut by least absolute deviations. Inputs may be fuzzy.

    h       the level, in [0, 1), of the cuts that should match
    signs   {column: 1 or -1} keeps those coefficients on that side of zero; see `signs_`
    """

    title = "Hojati, Bector and Smimou's goal programme"
    takes_fuzzy_inputs = True
    is_set_by_extremes = False
    criteria = LinearRegressor.criteria

    h: float = 0.0

    def coefficient_shape(self, sample: Sample) -> Shape:
        return "symmetric"

    @pure
    def formulate(self, m: Model) -> None:
        a, c, h = m.center, m.spread, self.h

        def deviations(i: int, center: Any, spread: Any) -> Any:
            low, high = observed(m, i).cut(h)
            return abs(center - (1 - h) * spread - low) + abs(center + (1 - h) * spread - high)

        if not fuzzy_terms(m):
            m.objective = pyo.Objective(expr=total(m, lambda i: deviations(i, m.fit_center[i], m.fit_left[i])))
            return

        def x(i: int, j: Any, end: int) -> Any:
            return fuzzy_input(m, i, j).cut(h)[end]

        def at_end(i: int, center: Any, end: int) -> Any:
            return deviations(i, center[i], sum(c[j] * abs(x(i, j, end)) for j in m.terms))

        m.center_at_low = pyo.Expression(m.rows, rule=lambda m, i: sum(a[j] * x(i, j, 0) for j in m.terms))
        m.center_at_high = pyo.Expression(m.rows, rule=lambda m, i: sum(a[j] * x(i, j, 1) for j in m.terms))
        both_ends = total(m, lambda i: at_end(i, m.center_at_low, 0) + at_end(i, m.center_at_high, 1))
        m.objective = pyo.Objective(expr=both_ends)
