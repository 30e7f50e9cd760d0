"""This module solves many small positive definite systems at once.

numpy's own solver calls LAPACK once for each system, which at these sizes costs far more than the arithmetic.
"""

import numpy as np

from fuzzymodels.common.arrays import Floats


def solved(matrices: Floats, right_sides: Floats) -> Floats:
    """Solve a stack of systems by Gaussian elimination. A positive definite matrix needs no pivoting."""
    size = matrices.shape[1]
    table = np.concatenate([matrices, right_sides], axis=2).transpose(1, 2, 0).copy()  # the systems vary fastest
    for j in range(size):
        row = table[j, j + 1 :]
        row /= table[j, j]
        table[j + 1 :, j + 1 :] -= table[j + 1 :, j, None] * row
    solutions: Floats = table[:, size:]
    for j in range(size - 1, 0, -1):
        solutions[:j] -= table[:j, j, None] * solutions[j]
    return solutions.transpose(2, 0, 1)
