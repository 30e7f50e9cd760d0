"""Matrices that are dense for few variables, where sparse storage is mostly overhead, and sparse for many."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import qr

from fuzzymodels.arrays import Floats, Ints

Matrix = Any  # numpy.ndarray or scipy.sparse.csr_array
DENSE_COLUMNS = 450
RANK_TOLERANCE = 1e-12  # columns of size 1 that come closer than this to dependence are dependent
NEGLIGIBLE = 10 * RANK_TOLERANCE
_SPARSE_SHARE = 0.25  # of the entries


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def counts_by_column(matrix: Matrix) -> Ints:
    """How many non-zeros each column has."""
    counts: Ints = (matrix != 0).sum(axis=0)
    return counts


def is_mostly_zero(matrix: Matrix) -> bool:
    return bool(counts_by_column(matrix).sum() <= _SPARSE_SHARE * matrix.shape[0] * matrix.shape[1])


def stored(matrix: Matrix) -> Matrix:
    """The matrix in the storage that suits its width."""
    if matrix.shape[1] > DENSE_COLUMNS:
        return sparse.csr_array(matrix)
    return matrix if is_dense(matrix) else matrix.toarray()


def from_entries(rows: Any, columns: Any, values: Any, shape: tuple[int, int]) -> Matrix:
    """A matrix from coordinates; repeated ones add up."""
    where = np.asarray(rows, dtype=np.intp), np.asarray(columns, dtype=np.intp)
    if shape[1] > DENSE_COLUMNS:
        return sparse.csr_array((np.asarray(values, dtype=float), where), shape=shape)
    matrix = np.zeros(shape)
    np.add.at(matrix, where, values)
    return matrix


def diagonal(values: Floats) -> Matrix:
    return np.diag(values) if len(values) <= DENSE_COLUMNS else sparse.diags_array(values, format="csr")


def entries(matrix: Matrix) -> tuple[Ints, Ints, Floats]:
    """Rows, columns and values of the non-zeros, row by row."""
    if is_dense(matrix):
        rows, columns = matrix.nonzero()
        return rows, columns, matrix[rows, columns]
    listed = sparse.csr_array(matrix).sorted_indices().tocoo()
    kept = listed.data != 0
    return listed.row[kept].astype(np.intp), listed.col[kept].astype(np.intp), listed.data[kept]


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    if all(map(is_dense, matrices)):
        return np.concatenate(matrices)
    return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")


def padded(matrix: Matrix, shape: tuple[int, int], first_column: int = 0) -> Matrix:
    """The matrix inside a larger one of zeros."""
    if matrix.shape == shape:
        return matrix
    if is_dense(matrix) and shape[1] <= DENSE_COLUMNS:
        larger = np.zeros(shape)
        larger[: len(matrix), first_column : first_column + matrix.shape[1]] = matrix
        return larger
    rows, columns, values = entries(matrix)
    return from_entries(rows, first_column + columns, values, shape)


def dense(matrix: Matrix) -> Floats:
    array: Floats = matrix if is_dense(matrix) else matrix.toarray()
    return array


def unit_rows(columns: Ints, size: int) -> Matrix:
    """The rows of the identity that pick these columns."""
    return from_entries(np.arange(len(columns)), columns, np.ones(len(columns)), (len(columns), size))


def scaled_rows(matrix: Matrix, factors: Floats) -> Matrix:
    return matrix * factors[:, None] if is_dense(matrix) else sparse.csr_array(matrix * factors[:, None])


def scaled_columns(matrix: Matrix, factors: Any) -> Matrix:
    return matrix * factors if is_dense(matrix) else sparse.csr_array(matrix * factors[None, :])


def without_noise(values: Matrix, noise: Any) -> Matrix:
    """With zeros where the values are no larger than their rounding error."""
    if is_dense(values):
        return values * (np.abs(values) > noise)
    return sparse.csr_array(values * (abs(values) > noise))


def product_without_noise(matrix: Matrix, basis: Matrix) -> Matrix:
    """matrix @ basis, with zeros for entries that are negligible both beside their summands and in their row."""
    if len(basis.nonzero()[0]) == np.count_nonzero(basis.diagonal()):
        return scaled_columns(matrix, basis.diagonal())
    product = stored(matrix @ basis)
    rows, columns, values = entries(product)
    summands = (abs(matrix) @ abs(basis))[rows, columns] if len(rows) else values
    kept = np.abs(values) > NEGLIGIBLE * np.minimum(summands, row_sizes(product)[rows])
    return from_entries(rows[kept], columns[kept], values[kept], product.shape)


def row_sizes(matrix: Matrix) -> Floats:
    """The largest magnitude in each row."""
    if 0 in matrix.shape:
        return np.zeros(matrix.shape[0])
    sizes: Floats = dense(abs(matrix).max(axis=1)).ravel()
    return sizes


def null_space(matrix: Matrix, tolerance: float = 1e-9) -> Matrix:
    """Columns that span the directions along which every row, of size about 1, stays constant."""
    rows, size = matrix.shape
    if is_dense(matrix):
        if matrix.size == 0:
            return np.eye(size)
        directions, triangle, _ = qr(matrix.T, pivoting=True, check_finite=False)
        return directions[:, np.count_nonzero(np.abs(triangle.diagonal()) > tolerance) :]
    # A variable in just one row, such as a slack, is solved for. That leaves a small dense core.
    row, column, value = entries(matrix)
    alone = np.flatnonzero((np.bincount(column, minlength=size)[column] == 1) & (abs(value) > tolerance))
    pivots = alone[np.unique(row[alone], return_index=True)[1]]
    core = matrix[np.setdiff1d(np.arange(rows), row[pivots])]
    in_core = np.unique(core.nonzero()[1])
    free = np.setdiff1d(np.arange(size), np.union1d(in_core, column[pivots]))
    identity = sparse.eye_array(size, format="csc")
    core_directions = null_space(core[:, in_core].toarray(), tolerance) if len(in_core) else np.empty((0, 0))
    basis = sparse.hstack([identity[:, in_core] @ sparse.csr_array(core_directions), identity[:, free]])
    solved = scaled_rows(matrix[row[pivots]], -1 / value[pivots]) @ basis
    return stored(basis + identity[:, column[pivots]] @ solved)
