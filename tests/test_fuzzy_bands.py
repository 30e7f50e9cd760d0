"""Bands on fuzzy inputs under either t-norm, against SciPy on every pattern of signs and every set of outliers."""

from itertools import combinations, product

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from support import crisp_data, fuzzy_output

import fuzzymodels as fm

# With positive inputs, the lower and the upper end of the support of (a, s) x use these ends of x.
PIECES = {"positive": (0, 1), "across": (1, 1), "negative": (1, 0)}


def positive_inputs(seed, rows=9, columns=2, spread=1.0):
    random = np.random.default_rng(seed)
    centers = random.uniform(2, 8, (columns, rows))
    half, left, right = random.uniform(0.05, 0.5, (3, columns, rows))
    X = pd.DataFrame(
        dict(zip("abc", map(fm.trapezoidal, centers - half / 2, centers + half / 2, left, right), strict=False))
    )
    y = 3 + random.choice([-1, -0.05, 0.05, 1], columns) @ centers + random.normal(0, 0.7, rows)
    return X, fm.triangular(y, *(spread * random.uniform(0.5, 1, (2, rows))))


def linear_forms(X, h):
    """Yield, for each piece, the forms in (a, s) of the cut's ends, the centre and the widths, and the piece's rows."""
    columns = [fm.crisp(np.ones(len(X)))] + [X[name].array for name in X]
    a, s = np.split(np.eye(2 * len(columns)), 2)
    for chosen in product(product((1, -1), PIECES), repeat=X.shape[1]):
        ends, limits = np.zeros((4, len(X), 2 * len(columns))), []
        for j, (x, (sign, piece)) in enumerate(zip(columns, [(0, "positive"), *chosen], strict=True)):
            core, support = x.core[:: sign or 1], [x.support[end] for end in PIECES[piece]]
            forms = a[j] - s[j], a[j], a[j], a[j] + s[j]
            ends += [np.outer(value, form) for value, form in zip((support[0], *core, support[1]), forms, strict=True)]
            if sign:
                sides = {"positive": [s[j] - a[j]], "across": [a[j] - s[j], -a[j] - s[j]], "negative": [a[j] + s[j]]}
                limits += [-sign * a[j], *sides[piece]]
        lo, hi = h * ends[1] + (1 - h) * ends[0], h * ends[2] + (1 - h) * ends[3]
        yield lo, hi, (ends[1] + ends[2]) / 2, ends[3] - ends[0], np.vstack([*limits, -s])


def tanaka_by_linprog(X, y, h, problem="min", dropped=0):
    sense, best = -1 if problem == "max" else 1, np.inf
    low, high = y.cut(h)
    for lo, hi, _, width, limits in linear_forms(X, h):
        rows = {"min": (lo, -hi, low, -high), "max": (-lo, hi, -low, high), "conjunction": (lo, -hi, high, -low)}
        for kept in combinations(range(len(y)), len(y) - dropped):
            first, second, *right_sides = (part[list(kept)] for part in rows[problem])
            matrix, right = np.vstack([first, second, limits]), np.concatenate([*right_sides, 0 * limits[:, 0]])
            found = linprog(sense * width.sum(axis=0) / 2, matrix, right, bounds=(None, None))
            best = min(best, found.fun if found.status == 0 else np.inf)
    return sense * best


def assert_covers(fit, X, y, h):
    (lo, hi), (low, high) = fit.predict(X).cut(h), y.cut(h)
    assert max((lo - low).max(), (high - hi).max()) < 1e-7


def test_the_classic_table():
    data = fm.load_dataset("sakawa_yano")
    assert fm.TanakaRegressor().fit(data.X, data.y).objective_ == pytest.approx(13.859375)
    weakest = fm.TWBandRegressor().fit(data.X, data.y)
    assert weakest.objective_ == pytest.approx(14.796758)
    assert (weakest.result_.status, weakest.result_.problem_class) == ("optimal", "MILP")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("problem", "spread"), [("min", 1), ("conjunction", 0.3), ("max", 9)])
def test_each_problem(seed, problem, spread):
    X, y = positive_inputs(seed, spread=spread)
    fit = fm.TanakaRegressor(0.4, problem=problem).fit(X, y)
    assert fit.result_.status == "optimal"
    assert fit.objective_ == pytest.approx(tanaka_by_linprog(X, y, 0.4, problem))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("problem", "spread"), [("min", 1), ("conjunction", 0.3), ("max", 4)])
def test_signs_and_outliers_are_chosen_together(seed, problem, spread):
    X, y = positive_inputs(seed, 8, 1, spread)
    y = y + np.where(np.arange(8) == X["a"].array.center.argmax(), 12 * (-1) ** seed, 0)
    estimator = fm.TanakaRegressor(0.2, problem=problem, max_outliers=2)
    fit = estimator.fit(X, y)
    assert fit.result_.status == "optimal"
    assert fit.objective_ == pytest.approx(tanaka_by_linprog(X, y, 0.2, problem, dropped=2))
    assert X["a"].array.center.argmax() in fit.outliers_
    assert fm.solve(estimator.build(X, y)).objective == pytest.approx(fit.objective_)


def test_a_gross_outlier_does_not_blur_the_others():
    X, y = positive_inputs(5, 9, 2)
    fits = [fm.TanakaRegressor(max_outliers=2).fit(X, y + size * (np.arange(9) == 4)) for size in (100, 1e9)]
    assert fits[0].outliers_ == fits[1].outliers_
    assert fits[0].objective_ == pytest.approx(fits[1].objective_)


def test_outliers_at_a_time_limit():
    X, y = positive_inputs(0, 400, 3)
    fit = fm.TanakaRegressor(max_outliers=40, solver={"time_limit": 1}).fit(X, y)
    kept = np.setdiff1d(np.arange(400), fit.outliers_)
    assert len(kept) >= 360
    assert "time limit" in fit.result_.message
    assert_covers(fit, X.iloc[kept], y[kept], 0)


@pytest.mark.parametrize("seed", range(3))
def test_the_quadratic_band(seed):
    X, y = positive_inputs(seed, columns=1)
    (low, high), values = y.cut(0.3), []
    for lo, hi, center, width, limits in linear_forms(X, 0.3):
        matrix, right = np.vstack([lo, -hi, limits]), np.concatenate([low, -high, 0 * limits[:, 0]])
        squares, target = np.vstack([center, width / 2]), np.r_[y.center, 0 * low]
        rows = {"type": "ineq", "fun": lambda v, matrix=matrix, right=right: right - matrix @ v}
        found = minimize(
            lambda v, A=squares, b=target: np.mean((A @ v - b) ** 2), [0, 0, 20, 0], constraints=rows, tol=1e-11
        )
        if (matrix @ found.x - right).max() < 1e-7:
            values.append(found.fun * len(target))
    assert fm.QuadraticTanakaRegressor(0.3).fit(X, y).objective_ == pytest.approx(min(values), rel=1e-5)


def test_lee_and_tanaka_between_its_two_goals():
    X, y = positive_inputs(1)
    narrow = fm.LeeTanakaRegressor(0, k1=0, k2=0.5, eps=0).fit(X, y)
    assert narrow.objective_ == pytest.approx(fm.TanakaRegressor(symmetric=False).fit(X, y).objective_)
    fit = fm.LeeTanakaRegressor(0.5, eps=0).fit(X, y)
    predicted = fit.predict(X)
    lo, hi = predicted.cut(0.5)
    assert fit.objective_ == pytest.approx(((predicted.center - y.center) ** 2 + hi - lo).sum())
    assert_covers(fit, X, y, 0.5)


@pytest.mark.parametrize("has_fuzzy_inputs", [True, False])
def test_the_most_credible_h_is_searched_for(has_fuzzy_inputs):
    X, y = positive_inputs(2, columns=1, spread=0)
    X, signs = (X, None) if has_fuzzy_inputs else (X.apply(fm.defuzzify), {"a": 1})
    fit = fm.OptimalHRegressor(signs=signs).fit(X, y)
    bands = [fm.TanakaRegressor(h, signs=signs).fit(X, y) for h in (fit.h_, 0, 0.2, 0.5, 0.8)]
    credibilities = [band.statistics_["credibility"] for band in bands]
    assert fit.z0_ is None
    assert fit.credibility_ == pytest.approx(credibilities[0])
    assert fit.credibility_ >= max(credibilities) - 1e-9


@pytest.mark.parametrize(
    "kind", [fm.TanakaRegressor, fm.LeeTanakaRegressor, fm.QuadraticTanakaRegressor, fm.TWBandRegressor]
)
def test_given_signs_hold(kind):
    X, y = positive_inputs(0)
    free, *fits = (kind(signs=signs).fit(X, y) for signs in (None, {"a": 1}, {"a": -1}))
    assert fits[0].coefficients_["a"].support[0] >= 0 >= fits[1].coefficients_["a"].support[1]
    assert free.objective_ <= min(fit.objective_ for fit in fits) * (1 + 1e-6)


def test_a_variant_must_opt_in():
    class Variant(fm.TanakaRegressor):
        def formulate(self, m):
            super().formulate(m)

    class Own(fm.BandRegressor):
        formulate = fm.QuadraticTanakaRegressor.formulate

    class Willing(Variant):
        takes_fuzzy_inputs = True

    X, y = positive_inputs(0)
    for kind in (Variant, Own, fm.ChangLeeRegressor, fm.SavicPedryczRegressor):
        with pytest.raises(fm.InputError, match=f"'a' is fuzzy, but {kind.__name__} takes crisp inputs"):
            kind().fit(X, y)
    assert Willing().fit(X, y).objective_ == pytest.approx(tanaka_by_linprog(X, y, 0))


def weakest_by_enumeration(x, y, h):
    """For one positive triangular input: an LP for each sign and each choice of the candidate that holds each side."""
    (low, high), best, ones, zeros = y.cut(h), np.inf, np.ones(len(y)), np.zeros(len(y))
    center = np.column_stack([ones, x.center, zeros, zeros])
    for sign in (1, -1):
        own = np.concatenate([x.left, x.right][::sign])
        candidates = np.zeros((3, 2 * len(y), 4))
        candidates[0, :, 2], candidates[1, :, 3], candidates[2, :, 1] = 1, np.tile(x.center, 2), sign * own
        spreads = np.eye(2 * len(y))
        largest = np.vstack([np.hstack([each, -spreads]) for each in candidates])
        one_sided = np.r_[0, -sign, 0, 1, zeros, zeros]
        for chosen in product(range(3), repeat=len(y)):  # x is symmetric, so both sides choose alike
            held = np.vstack([center, -center]) - (1 - h) * candidates[np.tile(chosen, 2), np.arange(2 * len(y))]
            matrix = np.vstack([np.hstack([held, 0 * spreads]), largest, one_sided])
            right = np.r_[low, -high, np.zeros(len(largest) + 1)]
            bounds = [(None, None)] * 2 + [(0, None)] * (2 + 2 * len(y))
            found = linprog(np.r_[0, 0, 0, 0, ones / 2, ones / 2], matrix, right, bounds=bounds)
            best = min(best, found.fun if found.status == 0 else np.inf)
    return best


@pytest.mark.parametrize("seed", range(4))
def test_the_weakest_band_against_enumeration(seed):
    random = np.random.default_rng(seed)
    spreads = random.uniform(0.1, 0.9, 5)
    x = fm.triangular(random.uniform(1, 8, 5), spreads, spreads)
    y = fm.triangular(x.center * ((-1) ** seed + random.normal(0, 0.3, 5)), *random.uniform(0, 1, (2, 5)))
    fit = fm.TWBandRegressor(0.3).fit(x, y)
    assert fit.result_.status == "optimal"
    assert fit.objective_ == pytest.approx(weakest_by_enumeration(x, y, 0.3))
    assert_covers(fit, x, y, 0.3)


def test_the_big_m_cuts_nothing_off():
    X, y = positive_inputs(3, 10)
    fit, values = fm.TWBandRegressor().fit(X, y), []
    for signs in product((1, -1), repeat=2):
        m = fm.TWBandRegressor(signs=signs).build(X, y)
        m.at_most.deactivate()
        spread = {"left": m.fit_left, "right": m.fit_right}
        m.loose = pyo.ConstraintList()
        for key in m.candidates:
            m.loose.add(spread[key[0]][key[1]] <= m.candidate[key] + 200 * (1 - m.selector[key]))
        values.append(fm.solve(m).objective)
    assert fit.objective_ == pytest.approx(min(values))


@pytest.mark.parametrize("seconds", [1e-3, 2])
@pytest.mark.parametrize("make", [fuzzy_output, positive_inputs])
def test_the_weakest_band_at_a_time_limit(make, seconds):
    X, y = make(0, 150, 3)
    fit = fm.TWBandRegressor(solver={"time_limit": seconds}).fit(X, y)
    result = fit.result_
    assert (result.status, result.problem_class) == ("best found", "MILP")
    assert "time limit" in result.message
    assert y.spread.sum() * (1 - 1e-9) <= result.bound < fit.objective_
    assert result.gap == pytest.approx(1 - result.bound / fit.objective_)
    assert_covers(fit, X, y, 0)


def test_one_term_makes_both_t_norms_agree():
    X, y = crisp_data(0, 12, 1)
    weakest, plain = (kind(fit_intercept=False).fit(X, y) for kind in (fm.TWBandRegressor, fm.TanakaRegressor))
    assert_allclose(weakest.estimates_, plain.estimates_)


def test_a_spread_that_sets_no_row_has_a_range():
    x = np.linspace(0.1, 2, 6)
    fit = fm.TWBandRegressor().fit(x[:, None], fm.triangular(3 * x, 1, 1))
    assert fit.intercept_.left == pytest.approx(1)
    assert fit.unidentified_ == {("x0", "spread"): pytest.approx((0, 0.5))}
    assert "not identified: spread 0" in str(fit.summary())
