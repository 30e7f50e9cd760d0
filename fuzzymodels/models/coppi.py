"""In Coppi, D'Urso, Giordani and Santoro's (2006) least squares, the spreads follow the fitted centre.

Row i has the fitted centre c_i = a.x_i and the spreads L_i = p c_i + q and R_i = u c_i + v. y_i has the centre y_i
and the spreads l_i and r_i, and d_i = y_i - c_i.

    minimise  sum_i d_i^2  +  (d_i - (l_i - L_i) / 2)^2  +  (d_i + (r_i - R_i) / 2)^2

This is not convex, but it has a closed form. It fits three outputs, y, y - l/2 and y + r/2, each by a constant plus
a multiple of a.x. That is regression of rank one, which the leading singular vector of their separate fits solves.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import UnboundedError
from fuzzymodels.core import Declaration, Fit, FuzzyRegressor, Model, Sample, Solvers, fit_at, pure, total
from fuzzymodels.matrices.spans import least_squares
from fuzzymodels.matrices.storage import dense
from fuzzymodels.responses.parts import line, require_triangles
from fuzzymodels.responses.response import Key, Response

_NO_TREND = 1e-12  # as a share of y; a smaller trend is none


class SpreadsOfTheCenter(Response):
    is_constrained = False

    def __init__(self, *, has_constants: bool) -> None:
        self.has_constants = has_constants

    def declare(self, m: Any) -> None:
        m.center = pyo.Var(m.terms)
        m.slope = pyo.Var(["left", "right"])  # p and u
        if self.has_constants:
            m.constant = pyo.Var(["left", "right"])  # q and v

    def output(self, m: Any, x: Any) -> tuple[Any, Any, Any]:
        c = line(m.center, x)
        L, R = (m.slope[side] * c + (m.constant[side] if self.has_constants else 0) for side in m.slope)
        return c, L, R


class CoppiRegressor(FuzzyRegressor):
    """The spreads are linear in the fitted centre. Inputs are crisp, and y triangular.

    `estimates_` has the "center" of each term, and the "slope" and "constant" of "left" and "right". Without an
    intercept there are no constants. A spread that comes out negative is predicted as 0. With a hook or another
    `formulate`, Ipopt solves the model from the closed form's point.
    """

    title = "Coppi's least squares, with spreads that follow the centre"
    takes_fuzzy_inputs = False

    def response(self, sample: Sample) -> SpreadsOfTheCenter:
        require_triangles(sample, "Coppi's method")
        return SpreadsOfTheCenter(has_constants=sample.has_intercept)

    @pure
    def formulate(self, m: Model) -> None:
        def squares(i: int) -> Any:
            d = m.y_center[i] - m.fit_center[i]
            return d**2 + (d - (m.y_left[i] - m.fit_left[i]) / 2) ** 2 + (d + (m.y_right[i] - m.fit_right[i]) / 2) ** 2

        m.objective = pyo.Objective(expr=total(m, squares))

    def choose(self, declaration: Declaration, solvers: Solvers) -> Declaration:
        """A solver sets out from the closed form's point."""
        with suppress(UnboundedError):
            optimum = _closed_form(declaration.sample)[0]
            return replace(
                declaration, start={key: optimum[key] for key in declaration.response.keys if key in optimum}
            )
        return declaration

    def solve(self, declaration: Declaration, solvers: Solvers) -> Fit:
        if type(self).response is not CoppiRegressor.response or not declaration.is_only(CoppiRegressor.formulate):
            return super().solve(self.choose(declaration, solvers), solvers)
        optimum, objective, rounding = _closed_form(declaration.sample)
        return fit_at(declaration, optimum, solvers, "closed form", objective, excess=0.0, rounding=rounding)


def _closed_form(sample: Sample) -> tuple[dict[Key, float], float, float]:
    """Return the global optimum, its objective and that one's rounding.

    Z and X are factors of the data, with the same sums of squares.
    """
    table, y = sample.table, sample.table.y
    outputs = np.array([y.center, y.center - y.left / 2, y.center + y.right / 2]).T
    factor, inputs = dense(table.factor), dense(table.centers)[:, int(sample.has_intercept) :]
    means = table.sums / table.sums[0] if sample.has_intercept else np.zeros(table.width)
    centred = factor - np.outer(factor[:, 0], means)
    Z, X = centred @ outputs, centred @ inputs

    B = least_squares(X, Z, np.linalg.norm(factor @ inputs, axis=0))
    noise = _NO_TREND * np.linalg.norm(factor @ outputs)
    _, trends, axes = np.linalg.svd(X @ B)
    w = axes[0] if trends[0] > noise else np.full(3, np.sqrt(1 / 3))
    if trends[0] > noise and abs(w[0]) * trends[0] <= noise:
        raise UnboundedError("Coppi's method has no best fit here: y's spreads follow the inputs, but not its centres.")

    a, multiples = B @ w * w[0], w / w[0]
    mean_y, mean_low, mean_high = means @ outputs
    p, u = 2 * (1 - multiples[1]), 2 * (multiples[2] - 1)
    q, v = 2 * (mean_y - mean_low) - p * mean_y, 2 * (mean_high - mean_y) - u * mean_y
    centers = np.r_[mean_y - means @ inputs @ a, a] if sample.has_intercept else a
    optimum: dict[Key, float] = {("center", term): value for term, value in zip(sample.terms, centers, strict=True)}
    optimum |= {("slope", "left"): p, ("slope", "right"): u, ("constant", "left"): q, ("constant", "right"): v}
    distance = float(np.linalg.norm(Z - np.outer(X @ a, multiples)))
    error = noise + _NO_TREND * float(np.linalg.norm(np.abs(factor @ inputs) @ np.abs(a)) * np.abs(multiples).max())
    return optimum, distance**2, (2 * distance + error) * error
