"""Fits of one band model at many levels h."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels import metrics
from fuzzymodels.errors import InfeasibleError
from fuzzymodels.estimators.base import Job
from fuzzymodels.estimators.driver import Fit
from fuzzymodels.estimators.tanaka import TanakaRegressor
from fuzzymodels.formulations.coefficients import SPREADS
from fuzzymodels.formulations.prediction import predict
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.solvers.compile import Compiled


class Levels:
    """Where the scaling law holds, every level follows from the fit at h = 0. Elsewhere each is solved."""

    def __init__(self, estimator: Any, job: Job) -> None:
        self.estimator, self.job = estimator, job
        self._fits: dict[float, Fit] = {}

    def estimator_at(self, h: float) -> Any:
        estimator = copy(self.estimator)
        estimator.h = h
        return estimator

    @cached_property
    def follow_scaling_law(self) -> bool:
        """Raising h only divides the spreads by 1 - h: true of Tanaka's own LP for a crisp y, as long as
        the user's constraints involve neither spreads nor h."""
        estimator = self.estimator
        is_plain = type(estimator).formulate is TanakaRegressor.formulate and estimator.extend is None
        if not is_plain or estimator.overrides_build or self.job.sample.y.area.any():
            return False
        if estimator.constraints is None:
            return True
        try:
            texts = {self._constraint_text(float(h)) for h in np.linspace(0, 0.99, 12)}
        except InfeasibleError:
            return False
        return len(texts) == 1 and None not in texts

    def fit(self, h: float) -> Fit:
        if h > 0 and self.follow_scaling_law:
            return _scaled(self.fit(0.0), h)
        if h not in self._fits:
            self._fits[h] = self.estimator_at(h)._solve(self.job)[0]
        return self._fits[h]

    def statistics(self, h: float, criteria: tuple[metrics.Criterion, ...]) -> dict[str, metrics.Total]:
        sample = self.job.sample
        return metrics.totals(criteria, sample.y, predict(self.fit(h).coefficients, sample.x, "min"), sample.weights)

    def _constraint_text(self, h: float) -> str | None:
        """The user's constraints at level h, written out; None if they involve a spread."""
        model = self.estimator_at(h).formulation(self.job.sample).model_without_rows()
        compiled = Compiled(model)
        spreads = [
            v for name in SPREADS if model.component(name).ctype is pyo.Var for v in model.component(name).values()
        ]
        constrained = {id(variable) for variable in compiled.variables}
        if any(id(v) in constrained or v.fixed or v.bounds != (0, None) or not v.is_continuous() for v in spreads):
            return None
        bounds = [(v.bounds, v.fixed and v.value) for v in model.component_data_objects(pyo.Var)]
        return str([bounds, [str(c.expr) for c in compiled.constraints]])


def _scaled(fit: Fit, h: float) -> Fit:
    low, high, left, right = fit.coefficients.parts
    duals = {name: {i: dual / (1 - h) for i, dual in by_index.items()} for name, by_index in fit.result.duals.items()}
    result = replace(fit.result, objective=fit.result.objective / (1 - h), duals=duals)
    result.set_bound(None if fit.result.bound is None else fit.result.bound / (1 - h))
    return Fit(FuzzyArray(np.array([low, high, left / (1 - h), right / (1 - h)])), result)
