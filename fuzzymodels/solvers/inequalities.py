"""This module writes a program's linear rows and its bounds as one list of one-sided rows."""

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.matrices.storage import dense
from fuzzymodels.solvers.program import Program


class Inequalities:
    """`rows @ x <= ends` has a row for each finite end of row_lower <= matrix x <= row_upper and lower <= x <= upper.

    sources   the row of `matrix` that each comes from; the variables' bounds are numbered after those rows
    signs     -1 for a lower end, and 1 for an upper one
    """

    def __init__(self, matrix: Floats, row_lower: Floats, row_upper: Floats, lower: Floats, upper: Floats) -> None:
        self.lower, self.upper = lower, upper
        two_sided = np.concatenate([matrix, np.eye(len(lower))])
        ends = np.concatenate([-row_lower, -lower, row_upper, upper])
        finite = np.flatnonzero(np.isfinite(ends))
        self.sources: Ints = finite % len(two_sided)
        self.signs: Floats = np.where(finite < len(two_sided), -1.0, 1.0)
        self.rows: Floats = two_sided[self.sources] * self.signs[:, None]
        self.ends: Floats = ends[finite]

    @classmethod
    def of(cls, program: Program) -> "Inequalities":
        return cls(dense(program.matrix), program.row_lower, program.row_upper, program.lower, program.upper)
