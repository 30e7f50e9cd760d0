"""This module writes the dual of an LP whose variables are mostly errors, as in least absolute deviations.

An error is a variable that is not negative, has a cost, and stands in one row. In the dual it only bounds that row's
multiplier y. So the dual has as few rows as the LP has other variables, and one pivot can flip many errors' signs.

    maximise  b.y    subject to  y A = c,    with the bounds of the other variables among the rows of A
"""

from dataclasses import dataclass

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.matrices.storage import entries
from fuzzymodels.solvers.program import Program


@dataclass(frozen=True)
class Dual:
    """`program` is the dual, as a minimum. Error k is the variable `errors[k]`, with `slopes[k]` in row `rows[k]`."""

    primal: Program
    program: Program
    others: Ints
    errors: Ints
    rows: Ints
    slopes: Floats

    @classmethod
    def of(cls, primal: Program) -> "Dual | None":
        """Return the dual, or None if few variables are errors, or a row has a range or two errors of one sign."""
        rows, columns, values = entries(primal.matrix)
        is_error = (np.bincount(columns, minlength=primal.size) == 1) & (primal.cost > 0)
        is_error &= (primal.lower == 0) & (primal.upper == np.inf)
        others, of_error = np.flatnonzero(~is_error), is_error[columns]
        own_rows, slopes = rows[of_error], values[of_error]
        count, far = len(primal.row_lower), np.full(len(others), np.inf)
        lower = np.concatenate([primal.row_lower, primal.lower[others], -far])
        upper = np.concatenate([primal.row_upper, far, primal.upper[others]])
        has_lower, has_upper = np.isfinite(lower), np.isfinite(upper)
        if not 0 < 2 * len(others) <= primal.size or (has_lower & has_upper & (lower != upper)).any():
            return None
        if np.bincount(2 * own_rows + (slopes > 0)).max() > 1:
            return None

        matrix = np.hstack([np.zeros((len(others), count)), np.eye(len(others)), np.eye(len(others))])
        matrix[np.searchsorted(others, columns[~of_error]), rows[~of_error]] = values[~of_error]
        least, most = np.where(has_upper, -np.inf, 0.0), np.where(has_lower, np.inf, 0.0)
        prices = primal.cost[columns[of_error]] / slopes
        np.minimum.at(most, own_rows[slopes > 0], prices[slopes > 0])
        np.maximum.at(least, own_rows[slopes < 0], prices[slopes < 0])
        b, c, zeros = np.select([has_lower, has_upper], [lower, upper]), primal.cost[others], np.zeros(len(lower))
        program = Program(matrix, c, c, least, most, integer=zeros > 0, start=zeros, cost=-b)
        return cls(primal, program, others, columns[of_error], own_rows, slopes)

    def point(self, row_duals: Floats) -> Floats:
        """Return the LP's optimum, from the multipliers of the dual's rows."""
        primal, x = self.primal, np.zeros(self.primal.size)
        x[self.others] = np.clip(-row_duals, primal.lower[self.others], primal.upper[self.others])
        activity = primal.activity(x)
        shortfall = np.clip(activity, primal.row_lower, primal.row_upper) - activity
        x[self.errors] = np.maximum(shortfall[self.rows] / self.slopes, 0.0)
        return x
