"""Which constraints make a model infeasible."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo
from sklearn.base import clone

from fuzzymodels.errors import InfeasibleError
from fuzzymodels.estimators.base import Job
from fuzzymodels.estimators.driver import Driver
from fuzzymodels.estimators.linear import LinearRegressor
from fuzzymodels.estimators.optimal_h import OptimalHRegressor
from fuzzymodels.estimators.signs import starting_signs
from fuzzymodels.estimators.tw import TWRegressor
from fuzzymodels.formulations.algebra import Problem
from fuzzymodels.solvers.conflict import irreducible
from fuzzymodels.solvers.program import Program
from fuzzymodels.tables import ResultTable

_STRUCTURE = ("core_order", "error", "at_least")  # constraints that only define the model's own variables
Item = tuple[str, int]  # ("constraint", row of the program) or ("bound", column)


def conflicts(estimator: Any, X: Any, y: Any, *, sample_weight: Any = None) -> ResultTable:
    """Constraints, bounds and observations that cannot all hold, but can without any one of them.

    Empty if the model is feasible. There may be other conflicts besides.
    """
    try:
        clone(estimator).fit(X, y, sample_weight)
    except InfeasibleError:
        estimator = estimator.band() if isinstance(estimator, OptimalHRegressor) else estimator
        job = estimator.job(X, y, sample_weight)
        # The signs of fuzzy inputs' coefficients are blamed only if nothing else conflicts.
        for signs in (np.zeros(len(job.sample.terms)), starting_signs(job.sample, estimator.signs)[0]):
            driver = _driver(estimator, job, signs)
            if not driver.is_feasible(driver.base):
                return ResultTable(_explained(driver), columns=["kind", "name", "statement"])
        raise
    return ResultTable([], columns=["kind", "name", "statement"])


class _NoObjective(LinearRegressor):
    coefficient_shape = TWRegressor.coefficient_shape

    def formulate(self, fit: Any, y: Any, coef: Any) -> Problem:
        return Problem(minimize=0)


def _driver(estimator: Any, job: Job, signs: Any) -> Driver:
    if not isinstance(estimator, TWRegressor):
        driver: Driver = estimator.driver(job, signs)
        return driver
    formulation = _NoObjective().formulation(job.sample, signs)
    model = estimator.constraint_model(job, formulation.coefficients)
    model.no_objective = pyo.Objective(expr=0)
    return Driver(formulation, job.dispatcher, model)


def _explained(driver: Driver) -> list[tuple[str, Any, str]]:
    compiled, base, coordinates, sample = (driver.compiled, driver.base, driver.coordinates, driver.formulation.sample)
    size, is_spread = len(coordinates.origin), coordinates.coefficients.is_spread
    is_data = driver.data_rows()[: len(compiled.constraints)] >= 0
    rows = [row for row in np.flatnonzero(~is_data).tolist() if compiled.row_key(row)[0] not in _STRUCTURE]
    usual = np.where(is_spread, 0.0, -np.inf)
    bounded = (compiled.program.lower[:size] != usual) | (compiled.program.upper[:size] < np.inf)
    items = [("constraint", row) for row in rows] + [("bound", column) for column in np.flatnonzero(bounded).tolist()]

    def only(kept: list[Item]) -> Program:
        lower, upper, relaxed = base.lower.copy(), base.upper.copy(), set(items) - set(kept)
        for column in (index for kind, index in relaxed if kind == "bound"):
            lower[column], upper[column] = (
                (usual - coordinates.origin)[column] / coordinates.lift[column, column],
                np.inf,
            )
        return replace(base, lower=lower, upper=upper).without_rows([i for kind, i in relaxed if kind == "constraint"])

    # Constraints that conflict among themselves are the simpler explanation, so look there first.
    everyone = range(len(sample))
    dropped = everyone if driver.relations and not driver.is_feasible(base, everyone) else ()
    found = irreducible(items, lambda kept: driver.is_feasible(only(kept), dropped))
    explained = []
    for kind, index in found:
        owner = compiled.constraints[index] if kind == "constraint" else compiled.variables[index]
        ends = (
            f"{compiled.program.lower[index]:g} <= {owner.name} <= {compiled.program.upper[index]:g}"
            if kind == "bound"
            else ""
        )
        explained.append((kind, owner.name, ends or " ".join(str(owner.expr).split())))
    for row in () if dropped else driver.conflicting_rows(only(found)):
        explained.append(("observation", sample.labels[sample.positions[row]], f"y = {sample.y[row]}"))
    return explained
