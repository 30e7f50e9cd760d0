"""Kao and Chyu's (2002) two stages: a crisp line, and then one triangular error term that is added to it.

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

from fuzzymodels.base import Attributes, FuzzyRegressor, Job
from fuzzymodels.data.sample import Inputs, Sample
from fuzzymodels.declaration.model import Declaration, Model, fitted, observed, total
from fuzzymodels.errors import InputError
from fuzzymodels.metrics import area_error, totals
from fuzzymodels.models.least_squares import least_squares_centers
from fuzzymodels.numbers.construct import crisp
from fuzzymodels.reductions.problem import direct_result
from fuzzymodels.reductions.report import Fit
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.responses.predictors import Coefficients
from fuzzymodels.responses.response import Key, Prepared
from fuzzymodels.search.error_term import area_between, best_error_term

_ROUNDED = 1e-10  # as a share of y: the Pyomo model rounds off |v| this near to 0, where it has no derivative


class KaoChyuRegressor(FuzzyRegressor):
    """Crisp slopes by least squares, and the fuzzy intercept with the least area error. Inputs may be fuzzy.

    `constraints=` holds in both stages. `extend=` and `build` have the second, in which the centres are fixed.
    With a hook or in a subclass, Ipopt solves that from the point of the search.
    """

    title = "Kao and Chyu's two-stage regression"
    is_set_by_extremes = True  # wherever l_min or r_min binds

    def response(self, sample: Sample) -> MinResponse:
        """The first stage gives the coefficients of fuzzy inputs their signs."""
        return _unsigned(sample)

    def formulate(self, m: Model) -> None:
        L, R, l_min, r_min = m.fit_left, m.fit_right, min(m.y_left.values()), min(m.y_right.values())
        m.least_left = pyo.Constraint(m.rows, rule=lambda m, i: L[i] >= l_min)
        m.least_right = pyo.Constraint(m.rows, rule=lambda m, i: R[i] >= r_min)
        for j in list(m.terms)[1:]:  # b is crisp, so the intercept's spreads are l and r
            m.left[j].fix(0)
            m.right[j].fix(0)
        rounded = _ROUNDED * (max(abs(m.y_center[i]) + observed(m, i).area for i in m.rows) or 1.0)

        def size(v: Any) -> Any:
            return pyo.sqrt(v**2 + rounded**2)

        m.objective = pyo.Objective(expr=total(m, lambda i: area_between(fitted(m, i), observed(m, i), size)))

    def check_parameters(self) -> None:
        super().check_parameters()
        if not self.fit_intercept:
            raise InputError("Kao and Chyu's error term is part of the intercept, so the method needs fit_intercept.")

    def _first_stage(self, job: Job) -> dict[Key, float]:
        sample = job.sample
        x = sample.x.centers.copy()
        for column, numbers in sample.x.fuzzy.items():
            x[:, column] = numbers.centroid
        centroids = replace(sample, x=Inputs(x, {}), y=crisp(sample.y.centroid))
        return least_squares_centers(super()._declaration(job, _unsigned(centroids)), job.dispatcher)

    def _prepared(self, job: Job) -> Prepared:
        sample, response = job.sample, super()._prepared(job)
        if not isinstance(response, MinResponse) or response.shape != "triangular":
            raise InputError("Kao and Chyu's stages need their own response. For another, subclass fm.LinearRegressor.")
        line, signs = self._first_stage(job) if sample.x.fuzzy else {}, np.zeros(len(sample.terms))
        for j in sample.fuzzy_terms:
            signs[j] = -1 if line.get(("center", sample.terms[j]), 0) < 0 else 1
        return MinResponse(sample, "triangular", signs)

    def _second_stage(self, job: Job, response: Prepared) -> tuple[Declaration, float]:
        """With the line fixed and the error term at its best, and the most by which that can miss the optimum."""
        sample, line = job.sample, self._first_stage(job)
        b = crisp([line.get(("center", term), 0.0) for term in sample.terms])
        fit = Coefficients(sample.terms, [], b, "min").predict(sample.x)
        left, right, excess = best_error_term(fit, sample.y, sample.row_weights, job.dispatcher.limits)
        start = {("left", sample.terms[0]): left, ("right", sample.terms[0]): right}
        return replace(super()._declaration(job, response), fixed=line, start=start), excess

    def _declaration(self, job: Job, response: Prepared) -> Declaration:
        return self._second_stage(job, response)[0]

    def _solve(self, job: Job) -> tuple[Fit, Attributes]:
        sample, response = job.sample, self._prepared(job)
        if not super()._declaration(job, response).is_unchanged:
            return super()._solve(job)
        declaration, excess = self._second_stage(job, response)
        optimum = {**declaration.fixed, **declaration.start}
        values = np.array([optimum.get(key, 0.0) for key in response.keys])
        predictor = response.predictor(values, 0 * values)
        area = totals([area_error], sample.y, predictor.predict(sample.x), sample.weights)["area_error"]
        result = direct_result("branch and bound", float(area), excess, job.dispatcher)
        return Fit(predictor, result), self._attributes(response)


def _unsigned(sample: Sample) -> MinResponse:
    return MinResponse(sample, "triangular", np.zeros(len(sample.terms)))
