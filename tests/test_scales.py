"""Fuzzy numbers on a scale, against their definition on a fine grid."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import expit, logit

import fuzzymodels as fm

MAPS = {"linear": (lambda v: v, lambda z: z), "log": (np.log, np.exp), "logit": (logit, expit)}
LEVELS = (np.arange(20_000)[:, None] + 0.5) / 20_000


def shares(seed, rows=60):
    return fm.from_vertices(*np.sort(np.random.default_rng(seed).beta(0.6, 0.6, (4, rows)), axis=0))


def cuts(number, scale, h):
    forward, back = MAPS[scale]
    a, b, c, d = forward(np.array(number.vertices))
    return back(a + h * (b - a)), back(d + h * (c - d))


@pytest.mark.parametrize("scale", ["log", "logit"])
def test_a_number_is_exact_at_every_level(scale):
    plain = shares(0)
    curved = fm.on_scale(plain, scale)
    assert_allclose(curved.parts, plain.parts, atol=1e-12)
    for h in (0.1, 0.5, 0.9):
        low, high = cuts(plain, scale, h)
        assert_allclose(curved.cut(h), (low, high), rtol=1e-9)
        for degree in (curved.membership(low), curved.possibility(at_least=high), 1 - curved.necessity(at_most=high)):
            assert_allclose(degree, h, rtol=1e-6)
    assert (curved.membership(curved.core_low) == 1).all()
    assert not curved.membership(-1).any()
    assert curved.necessity(at_least=0).all()
    low, high = cuts(plain, scale, LEVELS)
    assert_allclose(curved.area, (high - low).mean(axis=0), rtol=1e-6)
    assert_allclose(curved.centroid, (high**2 - low**2).mean(axis=0) / 2 / curved.area, rtol=1e-6)
    assert_allclose(fm.defuzzify(curved, "expected"), (high + low).mean(axis=0) / 2, rtol=1e-6)
    assert curved[3].cut(0.5) == pytest.approx([end[3] for end in curved.cut(0.5)])


@pytest.mark.parametrize("of_y", MAPS)
@pytest.mark.parametrize("of_fit", ["log", "logit"])
def test_the_criteria_follow_the_curves(of_y, of_fit):
    plain_y, plain_fit = shares(1, 300), shares(2, 300)
    y, fit = fm.on_scale(plain_y, of_y), fm.on_scale(plain_fit, of_fit)
    (y_low, y_high), (low, high) = cuts(plain_y, of_y, LEVELS), cuts(plain_fit, of_fit, LEVELS)
    held = np.where((low <= y_low) & (y_high <= high), LEVELS, 0).max(axis=0)
    assert_allclose(fm.metrics.mean_membership.rows(y, fit), held, atol=1e-4)
    common = np.maximum(np.minimum(high, y_high) - np.maximum(low, y_low), 0).mean(axis=0)
    either = (high - low + y_high - y_low).mean(axis=0) - common
    assert_allclose(fm.metrics.similarity.rows(y, fit), common / either, atol=1e-6)
    squares = (LEVELS * ((low - y_low) ** 2 + (high - y_high) ** 2)).mean(axis=0)
    assert_allclose(fm.metrics.xu_li_error.rows(y, fit), squares, rtol=1e-5)


def test_a_crisp_value_has_its_membership_as_its_criterion():
    fit, y = fm.on_scale(shares(3), "logit"), np.linspace(0, 1, 60)
    assert_allclose(fm.metrics.mean_membership.rows(y, fit), fit.membership(y), atol=1e-9)


@pytest.mark.parametrize("scale", ["log", "logit"])
@pytest.mark.parametrize(("middle", "spread"), [(0, 1), (0, 3), (0, 20), (-10, 20)])
def test_the_distance_has_nine_digits(scale, middle, spread):
    back = MAPS[scale][1]
    number = fm.FuzzyNumber(middle, middle, spread, spread, list(MAPS).index(scale))
    exact = quad(
        lambda h: h * (back(middle - spread * (1 - h)) ** 2 + back(middle + spread * (1 - h)) ** 2), 0, 1, epsrel=1e-13
    )
    assert fm.squared_distance(number, 0) == pytest.approx(exact[0], rel=1e-9)


def test_a_small_row_beside_large_ones_is_judged_on_its_own():
    sizes = np.array([1e-9, 1e-9, 1e9])
    fit = fm.on_scale(fm.triangular(4 * sizes, 3 * sizes, 12 * sizes), "log")
    y = sizes * [2, 20, 8]
    assert_allclose(fm.metrics.mean_membership.rows(y, fit), [0.5, 0, 0.5])
    assert fm.metrics.coverage.rows(y, fit).tolist() == [1, 0, 1]
    assert fm.metrics.credibility(y, fit).left_out == 0


def test_a_column_keeps_each_rows_scale(tmp_path):
    plain = fm.triangular([4.0, 8.0], [3.0, 6.0], [12.0, 24.0])
    curved = fm.on_scale(plain, "log")
    both = pd.concat([pd.Series(plain), pd.Series(curved)], ignore_index=True).reindex(range(5))
    assert both.array.scale.tolist() == ["linear", "linear", "log", "log", "linear"]
    assert_allclose(both.array.cut(0.5)[0], [2.5, 5, 2, 4, np.nan])
    assert str(both[2]) == "4 -3/+12 (log)"
    assert both[2] != both[0]
    assert_allclose(both.sum().parts, (24, 24, 18, 72))
    assert pd.Series(list(both), dtype="fuzzy").equals(both)
    assert pickle.loads(pickle.dumps(both)).equals(both)
    assert plain.take([0, -1], allow_fill=True, fill_value=curved[1])[1] == curved[1]
    plain[0] = curved[0]
    assert (plain == curved).tolist() == [True, False]
    assert fm.on_scale(fm.interval(1, 2), "log") == fm.interval(1, 2)
    pytest.importorskip("pyarrow")
    both.to_frame("y").to_parquet(tmp_path / "both.parquet")
    assert pd.read_parquet(tmp_path / "both.parquet")["y"].equals(both)


def test_the_plot_shows_the_curve():
    number = fm.on_scale(fm.triangular(4, 3, 12), "log")
    values, degrees = fm.plot_membership(number, Figure().subplots()).lines[0].get_data()
    assert len(values) > 100
    assert_allclose(degrees, 1 - np.abs(np.log(np.array(values) / 4)) / np.log(4), atol=1e-12)


def test_a_number_outside_the_scale_is_refused():
    with pytest.raises(fm.InputError, match="from 0 to 2 in row 1, but the log scale"):
        fm.on_scale(fm.triangular([2.0, 1.0], 1), "log")
    with pytest.raises(fm.InputError, match="Unknown scale 'logs'"):
        fm.on_scale(fm.crisp(1), "logs")
