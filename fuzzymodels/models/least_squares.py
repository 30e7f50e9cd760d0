"""Fuzzy least squares under the min t-norm: Diamond's (1988), or in Xu and Li's (2001) or another distance.

    minimise  sum_i d(fit_i, y_i)^2  +  alpha sum_v (l1_ratio |v| + (1 - l1_ratio) v^2 / 2)

`Distance` states d^2 as a sum of four squares, so this is a QP. v runs over the vertices of every coefficient but
the intercept: the ends of its support, and with half the weight each, the ends of its core. A penalty on the
centres alone would let the spreads take their place.
"""

from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.arrays import Floats
from fuzzymodels.base import LinearRegressor
from fuzzymodels.checks import check_number
from fuzzymodels.declaration.model import Declaration, Model, fitted, observed, total
from fuzzymodels.errors import InfeasibleError, InputError
from fuzzymodels.numbers.distance import Distance, as_distance
from fuzzymodels.reductions.chain import Chain
from fuzzymodels.reductions.paths import problem_of
from fuzzymodels.reductions.report import tie_breaks
from fuzzymodels.responses.response import Key
from fuzzymodels.solvers.dispatch import Dispatcher
from fuzzymodels.spans import RANK_TOLERANCE


class LeastSquaresRegressor(LinearRegressor):
    """Fuzzy least squares, a QP. Inputs and output may be crisp or fuzzy.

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


def regression(design: Floats, targets: Floats, sizes: Floats) -> Floats:
    """Crisp least squares, whatever the columns' `sizes`. Of equal fits, it has the least norm in those units."""
    units = np.where(sizes > 0, sizes, 1.0)
    left, singular, axes = np.linalg.svd(design / units, full_matrices=False)
    kept = singular > RANK_TOLERANCE
    slopes: Floats = (axes[kept] / singular[kept, None] / units).T @ (left[:, kept].T @ targets)
    return slopes


def least_squares_centers(declaration: Declaration, dispatcher: Dispatcher) -> dict[Key, float]:
    """The first stage of a two-stage method: the variables that move the centres, fitted under `constraints=`.

    There are none if those constraints conflict. The second stage has them too, and can say which.
    """

    def formulate(m: Model) -> None:
        m.objective = pyo.Objective(expr=total(m, lambda i: (m.fit_center[i] - m.y_center[i]) ** 2))

    first = replace(declaration, formulate=formulate, extend=None, override=None, fingerprint="centres")
    try:
        chain = Chain(problem_of(first), dispatcher.by_class())
        optimum = chain.solve(goals=partial(tie_breaks, chain), stage="least squares")
    except InfeasibleError:
        return {}
    values, response = chain.coordinates.variables(optimum.z), declaration.response
    return {response.keys[column]: float(values[column]) for column in response.center_columns}
