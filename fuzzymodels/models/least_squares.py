"""This is fuzzy least squares under the min t-norm: Diamond's (1988), or in Xu and Li's (2001) or another distance.

    minimise  sum_i d(fit_i, y_i)^2  +  alpha sum_v (l1_ratio |v| + (1 - l1_ratio) v^2 / 2)

`Distance` states d^2 as a sum of four squares, so this is a QP. v runs over the vertices of every coefficient but
the intercept: the ends of its support, and with half the weight each, the ends of its core. A penalty on the
centres alone would let the spreads take their place.
"""

from dataclasses import KW_ONLY
from typing import Any

import pyomo.core as pyo

from fuzzymodels.common.checks import check_number
from fuzzymodels.common.errors import InputError
from fuzzymodels.core import LinearRegressor, Model, fitted, observed, pure, total
from fuzzymodels.numbers.distance import Distance, as_distance


class LeastSquaresRegressor(LinearRegressor):
    """This QP is fuzzy least squares. Inputs and output may be crisp or fuzzy.

    distance   "diamond", "xu-li" or a `Distance`
    alpha      the weight of a penalty on the slopes, which depends on the units of the columns
    l1_ratio   0 for ridge regression, 1 for the lasso, and between them the elastic net
    signs      {column: 1 or -1} keeps those coefficients on that side of zero; see `signs_`
    """

    title = "Fuzzy least squares"

    distance: str | Distance = "diamond"
    _: KW_ONLY
    alpha: float = 0.0
    l1_ratio: float = 0.0

    @pure
    def formulate(self, m: Model) -> None:
        d = as_distance(self.distance)
        errors = total(m, lambda i: d.squared(fitted(m, i), observed(m, i)))
        slopes = list(m.terms)[int(self.fit_intercept) :] if self.alpha else []

        def cost(v: Any) -> Any:
            return self.l1_ratio * abs(v) + (1 - self.l1_ratio) * v**2 / 2

        supports = sum(cost(m.core_low[j] - m.left[j]) + cost(m.core_high[j] + m.right[j]) for j in slopes)
        cores = sum(cost(m.core_low[j]) + cost(m.core_high[j]) for j in slopes)
        m.objective = pyo.Objective(expr=errors + self.alpha * (supports + cores / 2))

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("alpha", self.alpha, 0)
        check_number("l1_ratio", self.l1_ratio, 0)
        if self.l1_ratio > 1:
            raise InputError(f"l1_ratio must be at most 1, not {self.l1_ratio!r}.")


@pure
def squared_center_errors(m: Model) -> None:
    """State crisp least squares for the centres, which is the first stage of several methods."""
    m.objective = pyo.Objective(expr=total(m, lambda i: (m.fit_center[i] - m.y_center[i]) ** 2))
