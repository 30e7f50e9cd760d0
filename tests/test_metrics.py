import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import r2_score, root_mean_squared_error
from support import random_trapezoids

import fuzzymodels as fm
from fuzzymodels import metrics


@pytest.fixture
def pairs():
    random = np.random.default_rng(0)
    y, fit = random_trapezoids(random, 150, -1, 1), random_trapezoids(random, 150, -1, 1)
    y[:10], fit[5:15] = fm.interval(*y[:10].cut(1)), fm.triangular(fit[5:15].center, 0, 1)
    return y, fit


def test_overlap_criteria_match_quadrature(pairs):
    y, fit = pairs
    grid = np.linspace(-2.5, 3.5, 60001)[:, None]
    observed, predicted = y.membership(grid), fit.membership(grid)
    union = np.maximum(observed, predicted).sum(axis=0)
    assert_allclose(metrics.similarity.rows(y, fit), np.minimum(observed, predicted).sum(axis=0) / union, atol=3e-4)
    assert_allclose(
        metrics.error_index.rows(y, fit) * y.area, np.abs(observed - predicted).sum(axis=0) * 1e-4, atol=3e-4
    )


def test_membership_is_the_highest_level_of_inclusion(pairs):
    y, fit = pairs
    fit = fm.trapezoidal(fit.core_low, fit.core_high, 3 * fit.left, 3 * fit.right)
    levels = np.linspace(0, 1, 2001)
    holds = np.array([(fit.cut(h)[0] <= y.cut(h)[0]) & (fit.cut(h)[1] >= y.cut(h)[1]) for h in levels])
    assert 0.2 < holds.any(axis=0).mean() < 0.9
    assert_allclose(metrics.mean_membership.rows(y, fit), (holds * levels[:, None]).max(axis=0), atol=6e-4)


def test_band_criteria_by_hand():
    y, fit = [1, 4], fm.triangular([2, 3], [2, 1], [2, 4])
    assert metrics.total_uncertainty(y, fit) == 9
    assert metrics.mean_membership(y, fit) == pytest.approx((0.5 + 0.75) / 2)
    assert metrics.credibility(y, fit) == pytest.approx(0.5 / 2 + 0.75 / 2.5)
    assert metrics.confidence_index(y, fit) == pytest.approx(1 - 2 * 2 / (1 + 9 + 4 + 9))
    assert metrics.coverage([1, 8], fit) == 0.5


def test_undefined_rows_are_counted():
    y, fit = fm.triangular([1, 2, 3], [1, 0, 2]), fm.triangular([1, 2, 3], [2, 0, 1])
    assert_allclose(metrics.distance_criterion.rows(y, fit), [2, np.nan, 1])
    total = metrics.distance_criterion(y, fit)
    assert (total, total.left_out) == (3, 1)
    assert "left out: 1" in repr(total)
    assert np.isnan(metrics.error_index([1, 2, 3], fit))
    assert metrics.mean_membership([2 + 1e-15], fit[1:2]) == 1


def test_r2_is_the_ordinary_one_for_crisp_data():
    y, fit, weights = np.random.default_rng(1).random((3, 20))
    assert metrics.r2(y, fit, weights) == pytest.approx(r2_score(y, fit, sample_weight=weights))


def test_weights_repeat_rows_and_blocks_change_nothing(pairs):
    y, fit = pairs
    counts = np.random.default_rng(2).integers(0, 400, len(y))
    weighted, repeated = metrics.evaluate(y, fit, counts), metrics.evaluate(y.repeat(counts), fit.repeat(counts))
    assert weighted == pytest.approx(repeated)


@pytest.mark.parametrize(
    ("y", "fit", "message"),
    [
        ([1, 2], [1], "as many"),
        ([1, np.nan], [1, 2], "row 1"),
        (pd.Series([1, 2]), pd.Series([1, 2], [1, 0]), "indexes"),
    ],
)
def test_bad_pairs_are_refused(y, fit, message):
    with pytest.raises(fm.InputError, match=message):
        metrics.r2(y, fit)


def test_area_error_and_the_errors_of_the_ends():
    random = np.random.default_rng(3)
    y, fit, weights = random_trapezoids(random, 30, -1, 1), random_trapezoids(random, 30, -1, 1), random.random(30)
    grid = np.linspace(-3, 4, 14001)
    areas = [np.trapezoid(abs(a.membership(grid) - b.membership(grid)), grid) for a, b in zip(y, fit, strict=True)]
    assert fm.metrics.area_error.rows(y, fit) == pytest.approx(areas, abs=1e-4)
    assert fm.metrics.area_error(y, fit, weights) == pytest.approx(weights @ areas, abs=1e-3)
    for end, criterion in enumerate((fm.metrics.rmse_low, fm.metrics.rmse_high)):
        expected = root_mean_squared_error(y.support[end], fit.support[end], sample_weight=weights)
        assert criterion(y, fit, weights) == pytest.approx(expected)


def test_rounding_shows_as_zero():
    y, fit = fm.triangular([0.1 + 0.2], 0.1 + 0.2), fm.triangular([0.6], 0.3)
    assert fm.metrics.mean_membership(y.center, fit) == fm.metrics.distance_criterion(y, fit) == 0
