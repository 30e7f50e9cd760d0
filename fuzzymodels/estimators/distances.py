"""Estimators that minimise a distance, under the min t-norm."""

from fuzzymodels.estimators.linear import LinearRegressor
from fuzzymodels.estimators.signs import Signs
from fuzzymodels.formulations.algebra import Problem
from fuzzymodels.formulations.distances import least_absolute, least_squares
from fuzzymodels.formulations.hooks import Hook
from fuzzymodels.formulations.possibilistic import Fuzzy
from fuzzymodels.numbers.distance import Distance, as_distance
from fuzzymodels.solvers.config import SolverChoice


class LeastSquaresRegressor(LinearRegressor):
    """Fuzzy least squares, a QP. Inputs and output may be crisp or fuzzy.

    distance   "diamond", "xu-li" or a `Distance`
    signs      {column: 1 or -1} fixes the side of zero of those coefficients; `signs_` has the ones used
    """

    title = "Fuzzy least squares"

    def __init__(
        self,
        distance: str | Distance = "diamond",
        *,
        signs: Signs = None,
        fit_intercept: bool = True,
        solver: SolverChoice = None,
        constraints: Hook = None,
        extend: Hook = None,
    ) -> None:
        super().__init__(fit_intercept=fit_intercept, solver=solver, constraints=constraints, extend=extend)
        self.distance = distance
        self.signs = signs

    def formulate(self, fit: Fuzzy, y: Fuzzy, coef: Fuzzy) -> Problem:
        return least_squares(fit, y, as_distance(self.distance))


class LeastAbsoluteRegressor(LinearRegressor):
    """Fuzzy least absolute deviations, an LP. Inputs and output may be crisp or fuzzy.

    signs   {column: 1 or -1} fixes the side of zero of those coefficients; `signs_` has the ones used
    """

    title = "Fuzzy least absolute deviations"

    def __init__(
        self,
        *,
        signs: Signs = None,
        fit_intercept: bool = True,
        solver: SolverChoice = None,
        constraints: Hook = None,
        extend: Hook = None,
    ) -> None:
        super().__init__(fit_intercept=fit_intercept, solver=solver, constraints=constraints, extend=extend)
        self.signs = signs

    def formulate(self, fit: Fuzzy, y: Fuzzy, coef: Fuzzy) -> Problem:
        return least_absolute(fit, y)
