"""Estimators whose fitted band covers the observations."""

from collections.abc import Hashable
from typing import Any

from fuzzymodels.checks import check_flag, check_number
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import InfeasibleError, unknown
from fuzzymodels.estimators.base import BAND_CRITERIA, Job
from fuzzymodels.estimators.driver import NO_ROWS, Fit
from fuzzymodels.estimators.linear import LinearRegressor
from fuzzymodels.estimators.outliers import worst_rows
from fuzzymodels.formulations.algebra import Problem
from fuzzymodels.formulations.coefficients import Shape
from fuzzymodels.formulations.hooks import Hook
from fuzzymodels.formulations.possibilistic import TANAKA_PROBLEMS, Fuzzy, lee_tanaka
from fuzzymodels.solvers.config import SolverChoice


class BandRegressor(LinearRegressor):
    """Crisp inputs, triangular coefficients, and constraints on each observation's h-cut."""

    takes_fuzzy_inputs = False
    criteria = BAND_CRITERIA
    h: float
    symmetric = False

    def coefficient_shape(self, sample: Sample) -> Shape:
        return "symmetric" if self.symmetric else "triangular"

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("h", self.h, 0, 1)
        check_flag("symmetric", self.symmetric)

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        return {"h": f"{self.h_:g}"}, {}

    def _solve(self, job: Job) -> tuple[Fit, dict[str, Any]]:
        return self.driver(job).fit(), {"h_": float(self.h)}


class TanakaRegressor(BandRegressor):
    """Tanaka's minimum-fuzziness fit, an LP.

    h              the membership, in [0, 1), that every observation must reach
    symmetric      whether each coefficient has one spread, or a left and a right one
    problem        "min"; for fuzzy y also "max" (the band lies inside every observation) and
                   "conjunction" (the band touches every observation)
    max_outliers   how many rows may stay outside the band; `outliers_` has their labels
    """

    title = "Tanaka's fuzzy regression"

    def __init__(
        self,
        h: float = 0.0,
        symmetric: bool = True,
        *,
        problem: str = "min",
        max_outliers: int = 0,
        fit_intercept: bool = True,
        solver: SolverChoice = None,
        constraints: Hook = None,
        extend: Hook = None,
    ) -> None:
        super().__init__(fit_intercept=fit_intercept, solver=solver, constraints=constraints, extend=extend)
        self.h = h
        self.symmetric = symmetric
        self.problem = problem
        self.max_outliers = max_outliers

    def formulate(self, fit: Fuzzy, y: Fuzzy, coef: Fuzzy) -> Problem:
        return TANAKA_PROBLEMS[self.problem](fit, y, self.h)

    def check_parameters(self) -> None:
        super().check_parameters()
        check_number("max_outliers", self.max_outliers, 0, whole=True)
        if not isinstance(self.problem, str) or self.problem not in TANAKA_PROBLEMS:
            raise unknown("problem", self.problem, TANAKA_PROBLEMS)

    def details(self) -> tuple[dict[str, str], dict[Hashable, str]]:
        lines = super().details()[0]
        if self.problem != "min":
            lines["problem"] = self.problem
        if self.max_outliers:
            lines["rows left out"] = ", ".join(map(str, self.outliers_)) or "none"
        return lines, {}

    def dropped_rows(self, job: Job, driver: Any) -> frozenset[int]:
        check_number("max_outliers", self.max_outliers, 0, len(job.sample), whole=True)
        return worst_rows(driver, self.max_outliers) if self.max_outliers else NO_ROWS

    def _build(self, job: Job) -> Any:
        model = super()._build(job)
        if self.max_outliers and not self.overrides_build:
            driver = self.driver(job)
            for row in job.sample.positions[sorted(self.dropped_rows(job, driver))]:
                for name in driver.relations:
                    model.component(name)[row].deactivate()
        return model

    def _solve(self, job: Job) -> tuple[Fit, dict[str, Any]]:
        driver = self.driver(job)
        try:
            dropped = self.dropped_rows(job, driver)
            fit = driver.fit(dropped)
        except InfeasibleError as error:
            if self.problem == "max":
                raise InfeasibleError(f"{error} The max problem needs a line through every h-cut of y.") from None
            raise
        outliers = job.sample.labels[job.sample.positions[sorted(dropped)]].tolist() if dropped else []
        return fit, {"h_": float(self.h), "outliers_": outliers}


class LeeTanakaRegressor(BandRegressor):
    """Lee and Tanaka's QP: Tanaka's band, with centres drawn towards least squares.

    k1 weighs the centres' squared errors, k2 the band's width and eps the squared spreads. Squares are
    added to widths, so the fit depends on the units of the data.
    """

    title = "Lee and Tanaka's fuzzy regression"

    def __init__(
        self,
        h: float = 0.0,
        k1: float = 1.0,
        k2: float = 1.0,
        *,
        eps: float = 1e-5,
        fit_intercept: bool = True,
        solver: SolverChoice = None,
        constraints: Hook = None,
        extend: Hook = None,
    ) -> None:
        super().__init__(fit_intercept=fit_intercept, solver=solver, constraints=constraints, extend=extend)
        self.h = h
        self.k1 = k1
        self.k2 = k2
        self.eps = eps

    def formulate(self, fit: Fuzzy, y: Fuzzy, coef: Fuzzy) -> Problem:
        return lee_tanaka(fit, y, coef, self.h, self.k1, self.k2, self.eps)

    def check_parameters(self) -> None:
        super().check_parameters()
        for name in ("k1", "k2", "eps"):
            check_number(name, getattr(self, name), 0)
