"""Sakawa and Yano's (1992) LP for fuzzy inputs finds the narrowest fit whose h-cut meets that of every observation.

With k = 1 - h, a coefficient's cut is a -+ k c and an input's is x -+ k f. Where both are positive,

    lo_i = (a - k c).(x_i - k f_i),      hi_i = (a + k c).(x_i + k f_i)

    minimise    sum_i (hi_i - lo_i)
    subject to  lo_i <= high_i,      hi_i >= low_i,      for y_i's cut [low_i, high_i]

For other signs, [lo_i, hi_i] is still the sum of the cuts' products. The search of the signs finds the best LP.
"""

from typing import Any

import pyomo.core as pyo

from fuzzymodels.core import BandRegressor, LinearRegressor, Model, Sample, fitted, observed, pure, total
from fuzzymodels.responses.coefficients import Shape
from fuzzymodels.responses.cuts import CutResponse, cut_inputs
from fuzzymodels.responses.response import BoundResponse
from fuzzymodels.search.signs import open_response


class SakawaYanoRegressor(BandRegressor, LinearRegressor):
    """This is the narrowest fit that touches every observation at the level h. Inputs may be fuzzy.

    h       the level, in [0, 1), of the cuts that must meet
    signs   {column: 1 or -1} keeps those coefficients' h-cuts on that side of zero; see `signs_`

    The product of two fuzzy numbers has curved sides. The model has its exact h-cut, while `predict` joins its
    core and its support by straight lines, as for every method.
    """

    title = "Sakawa and Yano's fuzzy regression"
    takes_fuzzy_inputs = True
    criteria = LinearRegressor.criteria

    h: float = 0.0

    def coefficient_shape(self, sample: Sample) -> Shape:
        return "symmetric"

    def response(self, sample: Sample) -> BoundResponse:
        return CutResponse(
            open_response(cut_inputs(sample, self.h), self.coefficient_shape(sample), self.signs), self.h, sample
        )

    @pure
    def formulate(self, m: Model) -> None:
        @m.Constraint(m.rows)
        def lower(m: Model, i: int) -> Any:
            (lo, _), (_, high) = fitted(m, i).cut(self.h), observed(m, i).cut(self.h)
            return lo <= high

        @m.Constraint(m.rows)
        def upper(m: Model, i: int) -> Any:
            (_, hi), (low, _) = fitted(m, i).cut(self.h), observed(m, i).cut(self.h)
            return hi >= low

        def width(i: int) -> Any:
            lo, hi = fitted(m, i).cut(self.h)
            return hi - lo

        m.objective = pyo.Objective(expr=total(m, width))
