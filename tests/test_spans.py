import numpy as np
import pytest
from scipy import sparse

from fuzzymodels.matrices.spans import Span


def design(seed):
    """Crossed and nested categories, an intercept, a year with its powers and interactions, and zero columns."""
    random = np.random.default_rng(seed)
    rows = random.choice([15, 400])
    fine, other, year = random.integers(0, 40, rows), random.integers(0, 7, rows), 2000.0 + random.integers(0, 20, rows)
    levels = [np.eye(44)[fine], np.eye(7)[other], np.eye(10)[fine // 4]]
    numbers = [np.ones(rows), year, year**2, 1e-9 * random.normal(size=rows), 3 * year - 1, levels[1] * year[:, None]]
    return np.column_stack([part for part in levels + numbers if random.random() < 0.7] or levels)


@pytest.mark.parametrize("seed", range(40))
def test_a_span_agrees_with_the_singular_value_decomposition(seed):
    matrix, random = design(seed), np.random.default_rng(seed)
    span, lengths = Span(sparse.csr_array(matrix)), np.linalg.norm(matrix, axis=0)
    lengths[lengths == 0] = 1
    left, singular, axes = np.linalg.svd(matrix / lengths, full_matrices=False)
    rank = np.count_nonzero(singular > 1e-12)
    null = span.null.toarray()
    assert null.shape[1] == np.linalg.matrix_rank(null * lengths[:, None]) == matrix.shape[1] - rank
    assert (np.linalg.norm(matrix @ null, axis=0) <= 1e-12 * (lengths @ np.abs(null))).all()

    target = random.normal(size=len(matrix))
    assert matrix @ span.least_squares(target) == pytest.approx(left[:, :rank] @ (target @ left[:, :rank]), abs=1e-7)
    stretches = np.linalg.norm(span.factor() @ (axes[:rank] / lengths).T, axis=0)
    assert stretches == pytest.approx(singular[:rank], rel=1e-7)


def test_a_matrix_of_zeros_spans_nothing():
    span = Span(sparse.csr_array((3, 2)))
    assert span.null.toarray().tolist() == [[1, 0], [0, 1]]
    assert span.least_squares(np.ones(3)).tolist() == [0, 0]
    assert span.factor().shape == (0, 2)
