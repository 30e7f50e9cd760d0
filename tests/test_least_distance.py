import numpy as np
import pytest

from fuzzymodels.matrices.least_distance import least_distance
from fuzzymodels.solvers.inequalities import Inequalities


def test_the_nearest_point_of_a_box_is_the_clipped_origin():
    lower, upper = np.array([1, -np.inf, -1, 4]), np.array([2, -3, np.inf, 4])
    limits = Inequalities(np.empty((0, 4)), np.empty(0), np.empty(0), lower, upper)
    point, multipliers = least_distance(limits.rows, limits.ends)
    assert point == pytest.approx([1, -3, 0, 4])
    assert np.bincount(limits.sources, -limits.signs * multipliers) == pytest.approx(2 * point)


@pytest.mark.parametrize(("low", "high", "end"), [(10, np.inf, 10), (-20, -5, -5)])
def test_the_nearest_point_of_a_slab_lies_along_its_normal(low, high, end):
    normal, free = np.array([3.0, 4.0]), np.full(2, np.inf)
    limits = Inequalities(normal[None], np.array([low]), np.array([high]), -free, free)
    assert least_distance(limits.rows, limits.ends)[0] == pytest.approx(end * normal / 25)


def test_a_row_that_conflicts_with_the_bounds_leaves_no_point():
    limits = Inequalities(np.ones((1, 2)), np.array([3.0]), np.array([np.inf]), np.zeros(2), np.ones(2))
    assert least_distance(limits.rows, limits.ends) is None
