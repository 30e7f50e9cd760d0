"""Matrices that are dense for few variables, where sparse storage is mostly overhead, and sparse for many."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import qr

from fuzzymodels.arrays import Floats, Ints
from fuzzymodels.spans import RANK_TOLERANCE, Span
from fuzzymodels.storage import Matrix, dense, entries, is_crowded, is_dense, row_sizes, scaled_columns, scaled_rows

DENSE_COLUMNS = 450
WIDE = 80  # variables from which an interior point is found sooner than a vertex
NEGLIGIBLE = 10 * RANK_TOLERANCE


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


def unit_rows(columns: Ints, size: int) -> Matrix:
    """The rows of the identity that pick these columns."""
    return from_entries(np.arange(len(columns)), columns, np.ones(len(columns)), (len(columns), size))


def product_without_noise(matrix: Matrix, basis: Matrix) -> Matrix:
    """matrix @ basis, with zeros for entries that are negligible both beside their summands and in their row."""
    if len(basis.nonzero()[0]) == np.count_nonzero(basis.diagonal()):
        return scaled_columns(matrix, basis.diagonal())
    product = stored(matrix @ basis)
    rows, columns, values = entries(product)
    summands = (abs(matrix) @ abs(basis))[rows, columns] if len(rows) else values
    kept = np.abs(values) > NEGLIGIBLE * np.minimum(summands, row_sizes(product)[rows])
    return from_entries(rows[kept], columns[kept], values[kept], product.shape)


def null_space(matrix: Matrix, tolerance: float = 1e-9) -> Matrix:
    """Columns that span the directions along which every row, of size about 1, stays constant."""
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
