"""Problems that minimise a distance between the observed and the fitted output."""

from fuzzymodels.formulations.algebra import Linear, Objective, Problem, absolute, squares, total
from fuzzymodels.numbers.distance import Distance
from fuzzymodels.numbers.trapezoid import Trapezoid


def least_squares(fit: Trapezoid[Linear], y: Trapezoid[Linear], distance: Distance) -> Problem:
    """sum_i d(y_i, fit_i)^2, for Diamond's (1988), Xu and Li's (2001) or another quadratic distance."""
    return Problem(minimize=sum(factor * squares(error) for factor, error in distance.as_squares(fit, y)))


def least_absolute(fit: Trapezoid[Linear], y: Trapezoid[Linear]) -> Problem:
    """Zeng, Feng and Li (2017): sum_i |d.centre| + |d.left| + |d.right|, with d = fit_i - y_i.

    For trapezoids, the first term is the mean over the two ends of the core.
    """
    low, high = fit.core_low - y.core_low, fit.core_high - y.core_high
    core = absolute(low) if (high - low).is_zero else (absolute(low) + absolute(high)) / 2
    return Problem(minimize=core + _spread_error(fit.left, y.left) + _spread_error(fit.right, y.right))


def _spread_error(fitted: Linear, observed: Linear) -> Linear | Objective:
    # A fitted spread is never negative, so against a crisp side it is its own absolute value.
    return total(fitted) if observed.is_zero else absolute(fitted - observed)
