"""This module finds what a sparse matrix's columns span, in time and memory that grow with its non-zeros.

A Cholesky factor of the Gram matrix shows which columns lie near the span of the others, but has lost the digits
that say how near. So each such column is replaced by its residual on the firm ones, which is computed from the
matrix itself. A residual that is only rounding shows an exact dependence. Any other is a column like the rest.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import qr
from scipy.sparse.linalg import splu

from fuzzymodels.common.arrays import Floats, Ints, blocks
from fuzzymodels.matrices.storage import (
    RANK_TOLERANCE,
    Matrix,
    column_lengths,
    dense,
    entries,
    is_crowded,
    is_dense,
    row_sizes,
    scaled_columns,
    scaled_rows,
    without_noise,
)

_FIRM = 1e-5  # the least squared distance of a firm column of length 1 from the span of those before it
_RIDGE = 1e-12  # keeps the pivot of a dependent column off 0
_NO_SHARE = 1e-14  # in a column of length 1
_PASSES = 3  # of a regression; the later ones remove the error of the ridge and of rounding
_BLOCK = 64  # columns whose dense shares are held at once


def least_squares(design: Floats, targets: Floats, sizes: Floats | None = None) -> Floats:
    """Solve dense least squares, whatever the columns' `sizes`. Of equal fits, it has the least norm in these."""
    sizes = column_lengths(design) if sizes is None else sizes
    units = np.where(sizes > 0, sizes, 1.0)
    left, singular, axes = np.linalg.svd(design / units, full_matrices=False)
    kept = singular > RANK_TOLERANCE
    slopes: Floats = (axes[kept] / singular[kept, None] / units).T @ (left[:, kept].T @ targets)
    return slopes


class Span:
    """A span satisfies   matrix @ basis = columns,   matrix = columns @ shares,   matrix @ null = 0.

    `columns` have length 1 and are far from dependent. Column k of `basis` stands for the matrix's column
    `owners[k]`, which kept the share `distances[k]` of its length. Each of the `dependent` ones has a column of `null`.
    """

    def __init__(self, matrix: Matrix, tolerance: float = RANK_TOLERANCE) -> None:
        lengths = column_lengths(matrix)
        units = np.where(lengths > 0, lengths, 1.0)
        identity = sparse.eye_array(len(lengths), format="csc")
        columns = sparse.csc_array(scaled_columns(matrix, 1 / units))
        gram = columns.T @ columns
        # Crowded columns come last, so that the factor stays sparse.
        owners = np.argsort(np.diff(gram.indptr), kind="stable")
        owners = owners[lengths[owners] > 0]
        self.owners = owners
        self.columns, self._gram = columns[:, owners], gram[owners][:, owners]
        basis, shares = identity[:, owners], identity[:, owners].T
        dependent = [np.flatnonzero(lengths == 0)]
        null = [identity[:, dependent[0]]]
        while len(leaning := np.flatnonzero(self._factorise() < _FIRM)):
            firm, near = np.setdiff1d(np.arange(len(self.owners)), leaning), self.columns[:, leaning]
            self.columns, self._gram = self.columns[:, firm], self._gram[firm][:, firm]
            self._factorise()
            leanings, residuals = self.regressions(near)
            directions = basis[:, leaning] - basis[:, firm] @ leanings
            sizes = column_lengths(residuals)
            is_real = sizes > tolerance * row_sizes(directions.T)
            null.append(directions[:, ~is_real])
            dependent.append(self.owners[leaning[~is_real]])
            kept, sizes = leaning[is_real], sizes[is_real]
            self.owners = self.owners[np.append(firm, kept)]
            self.columns = sparse.hstack([self.columns, scaled_columns(residuals[:, is_real], 1 / sizes)], format="csc")
            basis = sparse.hstack([basis[:, firm], scaled_columns(directions[:, is_real], 1 / sizes)], format="csc")
            shares = sparse.vstack([shares[firm] + leanings @ shares[leaning], scaled_rows(shares[kept], sizes)], "csr")
            if not len(kept):
                break
            self._gram = self.columns.T @ self.columns
        self._units = units
        self.distances = 1 / row_sizes(basis.T)
        self.basis, self.shares = scaled_rows(basis, 1 / units), scaled_columns(shares, units)
        self.null = scaled_rows(sparse.hstack(null), 1 / units)
        self.dependent = np.concatenate(dependent)

    def _factorise(self, ridge: float = _RIDGE) -> Floats:
        """Factor the Gram matrix, and return each column's squared distance from the span of those before it."""
        shifted = sparse.csc_array(self._gram + ridge * sparse.eye_array(self._gram.shape[0]))
        self._lu: Any = splu(shifted, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
        pivots: Floats = self._lu.U.diagonal()[self._lu.perm_c]
        return pivots

    def regressions(self, targets: Matrix) -> tuple[Matrix, Matrix]:
        """Regress each sparse target of length 1 on `columns`, and return the slopes and the residuals."""
        targets = sparse.csc_array(targets)
        found = [(sparse.csc_array((self.columns.shape[1], 0)), targets[:, :0])]
        for block in blocks(targets.shape[1], _BLOCK):
            slopes, residuals = sparse.csr_array((self.columns.shape[1], block.stop - block.start)), targets[:, block]
            for _ in range(_PASSES):
                slopes = without_noise(slopes + self._solved(residuals), _NO_SHARE)
                residuals = targets[:, block] - self.columns @ slopes
            found.append((slopes, residuals))
        return tuple(sparse.hstack(parts, format="csc") for parts in zip(*found, strict=True))

    def nearby(self, targets: Matrix, least: float, most: float) -> tuple[Ints, Matrix, Floats]:
        """Find the targets of length 1 at a distance between the two from the span, their slopes and distances."""
        targets = sparse.csc_array(targets)
        close = [np.empty(0, np.intp)]
        for block in blocks(targets.shape[1], _BLOCK):
            products = (self.columns.T @ targets[:, block]).toarray()
            inside = (products * self._lu.solve(products)).sum(axis=0)
            close.append(block.start + np.flatnonzero(1 - inside < _FIRM + most**2))
        leaning = np.concatenate(close)
        slopes, residuals = self.regressions(targets[:, leaning])
        distances = column_lengths(residuals)
        kept = (least < distances) & (distances < most)
        return leaning[kept], slopes[:, kept], distances[kept]

    def _solved(self, targets: Matrix) -> Matrix:
        return sparse.csr_array(without_noise(self._lu.solve((self.columns.T @ targets).toarray()), _NO_SHARE / 10))

    def least_squares(self, target: Floats) -> Floats:
        """Return the x of least |matrix x - target|, and the shortest such in units of the columns' lengths."""
        length = float(np.linalg.norm(target)) or 1.0
        slopes, _ = self.regressions(target[:, None] / length)
        x: Floats = length * (self.basis @ slopes.toarray()[:, 0])
        if self.null.shape[1]:
            x -= self.null @ Span(scaled_rows(self.null, self._units)).least_squares(self._units * x)
        return x

    def dual_length(self, r: Floats) -> float:
        """Return the length of the shortest u with matrix' u = r, for a matrix whose columns are independent."""
        in_basis = r @ self.basis
        return float(np.sqrt(abs(in_basis @ self._lu.solve(in_basis))))

    def factor(self) -> Matrix:
        """Return R with a row for each of `columns`, such that |R x| = |matrix x| for every x."""
        self._factorise(ridge=0.0)
        upper = sparse.csc_array(self._lu.U)
        return sparse.csr_array(scaled_rows(upper[:, self._lu.perm_c], 1 / np.sqrt(upper.diagonal())) @ self.shares)


def null_space(matrix: Matrix, tolerance: float = 1e-9) -> Matrix:
    """Return columns that span the directions along which every row, of size about 1, stays constant."""
    rows, size = matrix.shape
    if is_dense(matrix):
        if matrix.size == 0:
            return np.eye(size)
        directions, triangle, _ = qr(matrix.T, pivoting=True, check_finite=False)
        return directions[:, np.count_nonzero(np.abs(triangle.diagonal()) > tolerance) :]
    if is_crowded(matrix):
        return sparse.csr_array(null_space(dense(matrix), tolerance))
    # A variable in just one row, such as a slack, is solved for. That leaves a smaller core.
    row, column, value = entries(matrix)
    alone = np.flatnonzero((np.bincount(column, minlength=size)[column] == 1) & (abs(value) > tolerance))
    pivots = alone[np.unique(row[alone], return_index=True)[1]]
    core = matrix[np.setdiff1d(np.arange(rows), row[pivots])]
    in_core = np.flatnonzero(row_sizes(core.T) > tolerance)
    free = np.setdiff1d(np.arange(size), np.union1d(in_core, column[pivots]))
    identity = sparse.eye_array(size, format="csc")
    basis = sparse.hstack([identity[:, in_core] @ Span(core[:, in_core], tolerance).null, identity[:, free]])
    solved = scaled_rows(matrix[row[pivots]], -1 / value[pivots]) @ basis
    directions = basis + identity[:, column[pivots]] @ solved
    return scaled_columns(directions, 1 / row_sizes(directions.T))
