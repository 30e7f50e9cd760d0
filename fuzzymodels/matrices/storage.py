"""These operations take a matrix in dense or in sparse storage, and keep it there."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fuzzymodels.common.arrays import Floats, Ints

Matrix = Any  # numpy.ndarray, or a scipy.sparse array
DENSE_COLUMNS = 450  # for fewer variables, sparse storage is mostly overhead
WIDE = 80  # variables from which an interior point is found sooner than a vertex
RANK_TOLERANCE = 1e-12  # columns of size 1 that come closer than this to dependence are dependent
NEGLIGIBLE = 10 * RANK_TOLERANCE
_SPARSE_SHARE = 0.25  # of the entries
_DENSE_ADVANTAGE = 50  # dense products make so many multiplications in the time of a sparse one
_SPACING, _ENOUGH_ENTRIES = 101, 1000  # a prime, so as not to fall in step with the columns


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def dense(matrix: Matrix) -> Floats:
    array: Floats = matrix if is_dense(matrix) else matrix.toarray()
    return array


def numbers_of(matrix: Matrix) -> Floats:
    """Return the numbers that are stored, in any order."""
    numbers: Floats = matrix.ravel(order="K") if is_dense(matrix) else matrix.data
    return numbers


def sparse_row(values: Floats) -> Matrix:
    columns = np.flatnonzero(values != 0)
    return sparse.csr_array((values[columns], columns, [0, len(columns)]), shape=(1, len(values)))


def like(model: Matrix, matrix: Matrix) -> Matrix:
    """Return the matrix in the storage of the model."""
    return dense(matrix) if is_dense(model) else sparse.csr_array(matrix)


def identity_like(model: Matrix, size: int) -> Matrix:
    return np.eye(size) if is_dense(model) else sparse.eye_array(size, format="csr")


def outer_like(model: Matrix, column: Floats, row: Floats) -> Matrix:
    if is_dense(model):
        return column[:, None] * row
    rows, columns = np.flatnonzero(column), np.flatnonzero(row)
    starts = np.append(0, np.cumsum(column != 0)) * len(columns)
    values = np.outer(column[rows], row[columns]).ravel()
    return sparse.csr_array((values, np.tile(columns, len(rows)), starts), shape=(len(column), len(row)))


def unit_vector(position: int, size: int) -> Floats:
    vector = np.zeros(size)
    vector[position] = 1.0
    return vector


def column_of(matrix: Matrix, column: int) -> Floats:
    values: Floats = matrix[:, column] if is_dense(matrix) else matrix @ unit_vector(column, matrix.shape[1])
    return values


def entries(matrix: Matrix) -> tuple[Ints, Ints, Floats]:
    """Return the rows, columns and values of the non-zeros, row by row."""
    if is_dense(matrix):
        rows, columns = matrix.nonzero()
        return rows, columns, matrix[rows, columns]
    listed = sparse.csr_array(matrix)
    listed = listed if listed.has_sorted_indices else listed.sorted_indices()
    rows = np.repeat(np.arange(listed.shape[0]), np.diff(listed.indptr))
    kept = listed.data != 0
    return rows[kept], listed.indices[kept].astype(np.intp), listed.data[kept]


def counts_by_column(matrix: Matrix) -> Ints:
    """Count the non-zeros of each column."""
    counts: Ints = (matrix != 0).sum(axis=0)
    return counts


def used_columns(matrix: Matrix) -> Ints:
    return np.flatnonzero(matrix.any(axis=0) if is_dense(matrix) else counts_by_column(matrix))


def is_zero(matrix: Matrix) -> bool:
    return not (matrix if is_dense(matrix) else matrix.data).any()


def is_finite(matrix: Matrix) -> bool:
    return bool(np.isfinite(numbers_of(matrix)).all())


def is_mostly_zero(*matrices: Matrix) -> bool:
    """Tell whether most entries are zero. A large matrix is judged by a sample of them."""
    nonzeros = 0
    for matrix in matrices:
        numbers = numbers_of(matrix)
        step = _SPACING if len(numbers) > _SPACING * _ENOUGH_ENTRIES else 1
        nonzeros += step * int(np.count_nonzero(numbers[::step]))
    return bool(nonzeros <= _SPARSE_SHARE * sum(matrix.shape[0] * matrix.shape[1] for matrix in matrices))


def is_crowded(matrix: Matrix) -> bool:
    """Tell whether the products of its columns with each other are found sooner in dense storage."""
    if is_dense(matrix):
        return True
    counts = np.diff(sparse.csr_array(matrix).indptr).astype(float)
    return bool(_DENSE_ADVANTAGE * (counts @ counts) > matrix.shape[0] * matrix.shape[1] ** 2)


def compact(matrix: Matrix) -> Matrix:
    """Return the matrix in the storage that suits its products and factors."""
    return dense(matrix) if is_crowded(matrix) else matrix


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    if all(map(is_dense, matrices)):
        return np.concatenate(matrices)
    return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")


def side_by_side(matrices: Sequence[Matrix]) -> Matrix:
    if all(map(is_dense, matrices)):
        return np.concatenate(matrices, axis=1)
    return sparse.hstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")


def scaled_rows(matrix: Matrix, factors: Floats) -> Matrix:
    if is_dense(matrix):
        return matrix * factors[:, None]
    listed = sparse.csr_array(matrix)
    return _with_values(listed, listed.data * np.repeat(factors, np.diff(listed.indptr)))


def scaled_columns(matrix: Matrix, factors: Any) -> Matrix:
    if is_dense(matrix):
        return matrix * factors
    listed = sparse.csr_array(matrix)
    return _with_values(listed, listed.data * factors[listed.indices])


def _with_values(listed: Any, values: Floats) -> Any:
    changed = sparse.csr_array((values, listed.indices.copy(), listed.indptr.copy()), shape=listed.shape)
    changed.eliminate_zeros()
    return changed


def without_noise(values: Matrix, noise: Any) -> Matrix:
    """Put zeros where the values are no larger than their rounding error."""
    if is_dense(values):
        return values * (np.abs(values) > noise)
    if np.isscalar(noise):
        listed = sparse.csr_array(values)
        return _with_values(listed, without_noise(listed.data, noise))
    return sparse.csr_array(values * (abs(values) > noise))


def row_sizes(matrix: Matrix) -> Floats:
    """Return the largest magnitude in each row."""
    if 0 in matrix.shape:
        return np.zeros(matrix.shape[0])
    sizes: Floats = dense(abs(matrix).max(axis=1)).ravel()
    return sizes


def column_lengths(matrix: Matrix) -> Floats:
    lengths: Floats = np.sqrt((matrix**2).sum(axis=0))
    return lengths


def stored(matrix: Matrix) -> Matrix:
    """Return the matrix in the storage that suits its width."""
    if matrix.shape[1] > DENSE_COLUMNS:
        return sparse.csr_array(matrix)
    return dense(matrix)


def from_entries(rows: Any, columns: Any, values: Any, shape: tuple[int, int]) -> Matrix:
    """Build a matrix from coordinates; repeated ones add up."""
    where = np.asarray(rows, dtype=np.intp), np.asarray(columns, dtype=np.intp)
    if shape[1] > DENSE_COLUMNS:
        return sparse.csr_array((np.asarray(values, dtype=float), where), shape=shape)
    matrix = np.zeros(shape)
    np.add.at(matrix, where, values)
    return matrix


def diagonal(values: Floats) -> Matrix:
    return np.diag(values) if len(values) <= DENSE_COLUMNS else sparse.diags_array(values, format="csr")


def padded(matrix: Matrix, shape: tuple[int, int], first_column: int = 0) -> Matrix:
    """Place the matrix inside a larger one of zeros."""
    if matrix.shape == shape:
        return matrix
    if is_dense(matrix) and shape[1] <= DENSE_COLUMNS:
        larger = np.zeros(shape)
        larger[: len(matrix), first_column : first_column + matrix.shape[1]] = matrix
        return larger
    rows, columns, values = entries(matrix)
    return from_entries(rows, first_column + columns, values, shape)


def unit_rows(columns: Ints, size: int) -> Matrix:
    """Return the rows of the identity that pick these columns."""
    return from_entries(np.arange(len(columns)), columns, np.ones(len(columns)), (len(columns), size))


def product_without_noise(matrix: Matrix, basis: Matrix) -> Matrix:
    """Return matrix @ basis, without the entries that are negligible both beside their summands and in their row."""
    if len(basis.nonzero()[0]) == np.count_nonzero(basis.diagonal()):
        return scaled_columns(matrix, basis.diagonal())
    product = stored(matrix @ basis)
    rows, columns, values = entries(product)
    summands = (abs(matrix) @ abs(basis))[rows, columns] if len(rows) else values
    kept = np.abs(values) > NEGLIGIBLE * np.minimum(summands, row_sizes(product)[rows])
    return from_entries(rows[kept], columns[kept], values[kept], product.shape)
