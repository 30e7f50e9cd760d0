"""Kao and Chyu's (2002) two stages fit a crisp line, and then one triangular error term that is added to it.

    1. over b:      minimise    sum_i (b.x_i - y_i)^2,  for the centroids of x_i and y_i
    2. over l, r:   minimise    sum_i the area between the memberships of y_i and of  b.x_i + (0, l, r)
                    subject to  L_i >= l_min,   R_i >= r_min

Row i has the fitted spreads L_i and R_i, and l_min and r_min are the least spreads of y. The second stage is not
convex, and `search/error_term.py` finds its global minimum.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import InputError
from fuzzymodels.core import (
    Declaration,
    Fit,
    FuzzyRegressor,
    Model,
    Solvers,
    best_centers,
    fit_at,
    fitted,
    observed,
    pure,
    total,
)
from fuzzymodels.data.sample import Inputs, Sample
from fuzzymodels.models.least_squares import squared_center_errors
from fuzzymodels.numbers.construct import crisp
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.responses.predictors import Coefficients
from fuzzymodels.responses.response import Key
from fuzzymodels.search.error_term import ErrorTerm, area_between, best_error_term

_SMOOTHING = 1e-10  # as a share of y: the Pyomo model rounds off |v| this near to 0, where it has no derivative


class KaoChyuRegressor(FuzzyRegressor):
    """The slopes are crisp, by least squares, and the fuzzy intercept has the least area error. Inputs may be fuzzy.

    `constraints=` holds in both stages. `extend=` and `build` have the second, in which the centres are fixed.
    With a hook or another `formulate`, Ipopt solves that from the point of the search.
    """

    title = "Kao and Chyu's two-stage regression"
    needs_intercept = True
    is_set_by_extremes = True  # wherever l_min or r_min binds

    def response(self, sample: Sample) -> MinResponse:
        """The first stage gives the coefficients of fuzzy inputs their signs."""
        return MinResponse(sample, "triangular", np.zeros(len(sample.terms)))

    @pure
    def formulate(self, m: Model) -> None:
        L, R, l_min, r_min = m.fit_left, m.fit_right, m.l_min, m.r_min
        m.least_left = pyo.Constraint(m.rows, rule=lambda m, i: L[i] >= l_min)
        m.least_right = pyo.Constraint(m.rows, rule=lambda m, i: R[i] >= r_min)
        for j in list(m.terms)[1:]:  # b is crisp, so the intercept's spreads are l and r
            m.left[j].fix(0)
            m.right[j].fix(0)

        def size(v: Any) -> Any:
            return pyo.sqrt(v**2 + m.rounded**2)

        m.objective = pyo.Objective(expr=total(m, lambda i: area_between(fitted(m, i), observed(m, i), size)))

    def declaration(self, sample: Sample, solvers: Solvers) -> Declaration:
        second, y = super().declaration(sample, solvers), sample.y
        if not isinstance(second.response, MinResponse) or second.response.shape != "triangular":
            raise InputError("Kao and Chyu's stages need their own response. For another, subclass fm.LinearRegressor.")
        line = best_centers(second.on_rows(_centroids(sample)), squared_center_errors, solvers, "least squares")
        signs = np.zeros(len(sample.terms))
        for j in sample.fuzzy_terms:
            signs[j] = -1 if line.get(("center", sample.terms[j]), 0) < 0 else 1
        level = float(np.max(np.abs(y.center) + y.area)) or 1.0
        constants = {"l_min": float(y.left.min()), "r_min": float(y.right.min()), "rounded": _SMOOTHING * level}
        return replace(second, response=second.response.with_signs(signs), fixed=line, constants=constants)

    def choose(self, declaration: Declaration, solvers: Solvers) -> Declaration:
        """A solver sets out from the best error term."""
        return _with_error_term(declaration, solvers)[0]

    def solve(self, declaration: Declaration, solvers: Solvers) -> Fit:
        started, term = _with_error_term(declaration, solvers)
        if not declaration.is_only(KaoChyuRegressor.formulate):
            return super().solve(started, solvers)
        # The search needs no derivatives, so its area is exact.
        exact = replace(
            started, constants={**started.constants, "rounded": _SMOOTHING**2 * started.constants["rounded"]}
        )
        values = {**started.fixed, **started.start}
        return fit_at(exact, values, solvers, "branch and bound", term.area, excess=term.excess, rounding=term.rounding)


def _centroids(sample: Sample) -> Sample:
    x = sample.x.centers.copy()
    for column, numbers in sample.x.fuzzy.items():
        x[:, column] = numbers.centroid
    return replace(sample, x=Inputs(x, {}), y=crisp(sample.y.centroid))


def _with_error_term(declaration: Declaration, solvers: Solvers) -> tuple[Declaration, ErrorTerm]:
    """Return the declaration started at the best error term for its line, and that term."""
    sample = declaration.sample
    b = crisp([declaration.fixed.get(("center", term), 0.0) for term in sample.terms])
    line = Coefficients(sample.terms, [], b, "min").predict(sample.x)
    term = best_error_term(line, sample.y, sample.row_weights, solvers.limits)
    start: dict[Key, float] = {("left", sample.terms[0]): term.left, ("right", sample.terms[0]): term.right}
    return replace(declaration, start=start), term
