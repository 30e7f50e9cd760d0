"""The fitted output, sum_j B_j x_ij: as expressions in unknown coefficients, and as numbers."""

from typing import Any

import numpy as np

from fuzzymodels.arrays import Floats, blocks
from fuzzymodels.data.sample import Inputs
from fuzzymodels.data.table import Table
from fuzzymodels.formulations.algebra import Linear
from fuzzymodels.formulations.coefficients import Coefficients
from fuzzymodels.numbers.arithmetic import TNorm, plus, times
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.trapezoid import Trapezoid


def fitted_output(table: Table, coefficients: Coefficients) -> Trapezoid[Linear]:
    """Under the min t-norm. With x+ = max(x, 0) and x- = max(-x, 0), a crisp x gives

        core_low = B.core_low x+ - B.core_high x-        left  = B.left x+ + B.right x-
        core_high = B.core_high x+ - B.core_low x-       right = B.right x+ + B.left x-

    For a fuzzy x, each vertex of the product uses the same vertex of x if B is positive, and the opposite
    vertex if B is negative.
    """
    coef, negative = coefficients.symbols, coefficients.signs < 0
    ends = [coef.support[0], coef.core_low, coef.core_high, coef.support[1]]

    def vertex(this: int) -> Linear:
        opposite = 3 - this
        x_plus = np.where(negative, table.positive[opposite], table.positive[this])
        x_minus = np.where(negative, table.negative[opposite], table.negative[this])
        return Linear(x_plus @ ends[this].form - x_minus @ ends[opposite].form, table)

    low, core_low, core_high, high = map(vertex, range(4))
    return Trapezoid(core_low, core_high, core_low - low, high - core_high)


def observed_output(table: Table, coefficients: Coefficients) -> Trapezoid[Linear]:
    constant = np.eye(1, coefficients.size + 1, coefficients.size)
    return Trapezoid(*(Linear(selector[:, None] * constant, table) for selector in table.y.parts))


def predict(coefficients: FuzzyArray, x: Inputs, tnorm: TNorm) -> FuzzyArray:
    """The output for known coefficients. One more coefficient than columns is the intercept, first."""
    inputs = x.centers.shape[1]
    parts = np.array(coefficients.parts)
    slopes = parts[:, len(coefficients) - inputs :]
    intercept = parts[:, 0] if len(coefficients) > inputs else np.zeros(4)
    one_by_one = list(range(inputs) if tnorm == "weakest" else x.fuzzy)
    crisp = slopes.copy()
    crisp[:, one_by_one] = 0.0
    result = np.empty((4, len(x)))
    for rows in blocks(len(x), 8192):
        output: Trapezoid[Any] = Trapezoid(*intercept)
        if len(one_by_one) < inputs:
            output = plus(output, _crisp_products(Trapezoid(*crisp), x.centers[rows]))
        for column in one_by_one:
            output = plus(output, times(Trapezoid(*slopes[:, column]), x.column(column, rows), tnorm), tnorm)
        for target, part in zip(result, output.parts, strict=True):
            target[rows] = part
    return FuzzyArray(result)


def _crisp_products(b: Trapezoid[Floats], x: Floats) -> Trapezoid[Floats]:
    """The sum of `times` over crisp columns, as two matrix products."""
    x_plus, width = np.maximum(x, 0), b.core_high - b.core_low
    low, widths, left, right = (
        np.array([b.core_low, width, b.left, b.right]) @ x_plus.T
        + np.array([-b.core_high, width, b.right, b.left]) @ (x_plus - x).T
    )
    return Trapezoid(low, low + widths, left, right)
