import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from sklearn.base import clone
from sklearn.linear_model import QuantileRegressor
from support import awkward_data, crisp_data, fuzzy_data, fuzzy_output, parts, random_trapezoids

import fuzzymodels as fm

BOTH = [fm.LeastSquaresRegressor, fm.LeastAbsoluteRegressor]


def test_crisp_least_squares_is_ordinary_least_squares(solver):
    X, y = crisp_data(0)
    fitted = fm.LeastSquaresRegressor(solver=solver).fit(X, y)
    assert_allclose(parts(fitted)[0], np.linalg.lstsq(np.c_[np.ones(40), X], y)[0], atol=1e-10)
    assert not parts(fitted)[2:].any()


def test_diamond_matches_bounded_least_squares(solver):
    X, y = fuzzy_output(1)
    design = np.c_[np.ones(40), X]
    plus, minus = np.maximum(design, 0), np.maximum(-design, 0)
    matrix = np.block([[design, -plus, -minus], [design, 0 * plus, 0 * plus], [design, minus, plus]])
    reference = lsq_linear(
        matrix, np.r_[y.support[0], y.center, y.support[1]], ([-np.inf] * 4 + [0] * 8, np.inf), "bvls"
    )
    fitted = fm.LeastSquaresRegressor(solver=solver).fit(X, y)
    assert_allclose(parts(fitted)[[0, 2, 3]].ravel(), reference.x, atol=1e-8)
    assert fitted.objective_ == pytest.approx(2 * reference.cost)


@pytest.mark.parametrize("offset", [1e4, 1e8])
def test_inputs_far_from_zero_keep_their_slope(offset, solver):
    X, y = crisp_data(2)
    for model in BOTH:
        assert_allclose(model(solver=solver).fit(X + offset, y).coef_.center, model().fit(X, y).coef_.center, atol=1e-5)


@pytest.mark.parametrize("model", BOTH)
def test_spreads_on_negative_inputs_are_recovered(model, solver):
    x = -np.arange(1.0, 11)
    fitted = model(solver=solver).fit(x[:, None], fm.triangular(1 + 2 * x, 0.3 * np.abs(x)))
    assert_allclose(parts(fitted), [[1, 2], [1, 2], [0, 0.3], [0, 0.3]], atol=1e-10)


@pytest.mark.parametrize("model", BOTH)
@pytest.mark.parametrize("low", [1, -7])
def test_noise_free_trapezoids_are_fitted_exactly(model, low):
    X, y = fuzzy_data(3, noise=0, tnorm="min", low=low)
    assert_allclose(model().fit(X, y).predict(X).parts, y.parts, atol=1e-8)


@pytest.mark.parametrize("model", BOTH)
def test_the_sign_search_matches_enumeration(model):
    X, y = fuzzy_data(4, tnorm="min", low=-7)
    X["weak"] = fuzzy_data(5)[0]["a"]
    every = [model(signs=signs).fit(X, y).objective_ for signs in itertools.product([1, -1], repeat=3)]
    assert model().fit(X, y).objective_ == pytest.approx(min(every))


@pytest.mark.parametrize("model", [*BOTH, fm.TWRegressor])
def test_constraints_can_force_the_other_signs(model):
    X, y = fuzzy_data(6, rows=15)
    signs = model().fit(X, y).signs_
    forced = model(constraints=lambda m: [sign * m.center[name] <= -0.1 for name, sign in signs.items()]).fit(X, y)
    opposite = {name: -sign for name, sign in signs.items()}
    assert {name: np.sign(forced.coefficients_[name].center) for name in signs} == opposite
    assert forced.objective_ <= clone(forced).set_params(signs=opposite).fit(X, y).objective_ * (1 + 1e-6)


def test_objectives_equal_the_distances_of_the_predictions():
    X, y = fuzzy_data(7, low=-7)
    for distance in ("diamond", "xu-li"):
        fitted = fm.LeastSquaresRegressor(distance).fit(X, y)
        assert fitted.objective_ == pytest.approx(fm.squared_distance(y, fitted.predict(X), distance).sum())
    fitted = fm.LeastAbsoluteRegressor().fit(X, y)
    errors = np.abs(np.subtract(fitted.predict(X).parts, y.parts)).sum(axis=1)
    assert fitted.objective_ == pytest.approx(errors @ [0.5, 0.5, 1, 1])


@pytest.mark.parametrize("kind", ["normal", "heavy", "ties", "sorted"])
def test_grouped_rows_match_quantile_regression(kind):
    random = np.random.default_rng(8)
    X = random.integers(0, 4, (2000, 3)) * 1.0 if kind == "ties" else random.standard_t(3, (2000, 3))
    noise = {"heavy": random.standard_cauchy(2000), "ties": random.integers(-1, 2, 2000)}.get(
        kind, random.normal(size=2000)
    )
    y, weights = X @ [1, -2, 0] + noise, random.integers(1, 4, 2000)
    X, y = (X[np.argsort(y)], np.sort(y)) if kind == "sorted" else (X, y)
    reference = QuantileRegressor(alpha=0).fit(X, y, weights)
    fitted = fm.LeastAbsoluteRegressor().fit(X, y, weights)
    assert fitted.objective_ == pytest.approx(weights @ np.abs(y - reference.predict(X)), rel=1e-9)


def test_grouped_rows_equal_the_whole_model():
    X, y = fuzzy_data(9, rows=400, tnorm="min")
    fast = fm.LeastAbsoluteRegressor(constraints=lambda m: [m.center["intercept"] >= 2]).fit(X, y)
    assert fast.objective_ == pytest.approx(fm.solve(fast.build(X, y)).objective, rel=1e-8)


def test_many_tied_rows_fit_as_their_distinct_ones_with_weights():
    random = np.random.default_rng(0)
    X = random.integers(0, 3, (210_000, 3)).astype(float)
    y = X @ [1, 2, -1] + random.integers(-1, 3, len(X)) * (X[:, 0] + 1)
    distinct, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
    few = fm.LeastAbsoluteRegressor().fit(distinct[:, :3], distinct[:, 3], counts)
    assert fm.LeastAbsoluteRegressor().fit(X, y).objective_ == pytest.approx(few.objective_, rel=1e-9)


@pytest.mark.parametrize("rows", [40, 3000])
def test_a_gross_outlier_does_not_blur_a_least_absolute_fit(rows):
    X, y = crisp_data(10, rows)
    mild, gross = (fm.LeastAbsoluteRegressor().fit(X, y + size * (y.index == 5)) for size in (100, 1e12))
    assert_allclose(parts(gross), parts(mild), atol=1e-6)


@pytest.mark.parametrize("model", BOTH)
@pytest.mark.parametrize("seed", range(25))
def test_awkward_data_gives_one_objective(model, seed, solver):
    X, y = awkward_data(seed)
    y = fm.triangular(y, *np.random.default_rng(seed).integers(0, 3, (2, len(y))))
    other = model(solver=solver).fit(X[::-1] * 1e7, y[::-1])
    assert other.objective_ == pytest.approx(model().fit(X, y).objective_, rel=1e-7, abs=1e-8)


@pytest.mark.parametrize("signs", [{"z": 1}, {"a": 0}, [1]])
def test_bad_signs_are_refused(signs):
    with pytest.raises(fm.InputError, match="sign"):
        fm.LeastSquaresRegressor(signs=signs).fit(*fuzzy_data(0))


def test_categories_do_not_depend_on_their_order():
    X, y = crisp_data(11)
    fits = []
    for levels in ("pqr", "rqp"):
        X["group"] = pd.Categorical(np.resize(list("pqr"), 40), list(levels))
        fits.append(fm.TanakaRegressor().fit(X, y))
    assert fits[0].terms_[-3:] == ["group=p", "group=q", "group=r"]
    assert_allclose(fits[0].predict(X).parts, fits[1].predict(X).parts, atol=1e-9)
    with pytest.raises(fm.InputError, match="'s' in row 0"):
        fits[0].predict(X.assign(group="s"))


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize("seed", range(10))
def test_exact_trapezoidal_fits_break_their_ties_alike(rows, seed, solver):
    random = np.random.default_rng(seed)
    X, y = random.integers(-1, 4, (rows, 2)), random_trapezoids(random, rows)
    whole = fm.LeastSquaresRegressor(solver=solver, extend=lambda m: None).fit(X, y)
    assert_allclose(parts(whole), parts(fm.LeastSquaresRegressor().fit(X, y)), atol=1e-7)
