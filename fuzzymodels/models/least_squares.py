"""Fuzzy least squares under the min t-norm: Diamond's (1988), or in Xu and Li's (2001) or another distance.

    minimise  sum_i d(fit_i, y_i)^2

`Distance` states d^2 as a sum of four squares, so this is a QP.
"""

import pyomo.core as pyo

from fuzzymodels.base import LinearRegressor
from fuzzymodels.declaration.model import Model, fitted, observed, total
from fuzzymodels.numbers.distance import Distance, as_distance


class LeastSquaresRegressor(LinearRegressor):
    """Fuzzy least squares, a QP. Inputs and output may be crisp or fuzzy.

    distance   "diamond", "xu-li" or a `Distance`
    signs      {column: 1 or -1} keeps those coefficients on that side of zero; see `signs_`
    """

    title = "Fuzzy least squares"

    distance: str | Distance = "diamond"

    def formulate(self, m: Model) -> None:
        d = as_distance(self.distance)
        m.objective = pyo.Objective(expr=total(m, lambda i: d.squared(fitted(m, i), observed(m, i))))
