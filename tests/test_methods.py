"""The comparison methods, against recalled published fits and against programs that share no code with them."""

import itertools

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import least_squares, linprog, minimize, nnls
from sklearn.linear_model import ElasticNet
from support import DATA, awkward_data, crisp_data, fuzzy_data, fuzzy_output, parts

import fuzzymodels as fm

FREE, POSITIVE = [(None, None)], [(0, None)]


def classic(name):
    data = fm.load_dataset(name)
    return data.X, data.y


def with_ones(X):
    return np.c_[np.ones(len(X)), X]


def ols(design, target):
    return np.linalg.lstsq(design, target)[0]


def vertices(numbers):
    numbers = getattr(numbers, "array", numbers)
    return np.array([numbers.support[0], numbers.core_low, numbers.core_high, numbers.support[1]])


def least_absolute(design, target, bounds):
    rows = np.eye(len(design))
    cost = np.r_[np.zeros(design.shape[1]), np.ones(2 * len(design))]
    return linprog(cost, None, None, np.c_[design, rows, -rows], target, bounds + POSITIVE * 2 * len(design)).fun


@pytest.mark.parametrize(
    ("table", "estimator", "estimates", "objective", "area"),
    [
        ("five_points", fm.TanakaRegressor(), [3.85, 3.85, 2.1, 0], None, 12.4017),
        ("five_points", fm.VertexRegressor(), [3.11, 1.55, 4.95, 1.71, 6.79, 1.87], None, 10.1438),
        ("five_points", fm.KaoChyuRegressor(), [4.95, 3.0146, 1.8, 1.71, 0, 0], 9.6776, 9.6776),
        ("five_points", fm.HojatiRegressor(), None, 11.2, None),
        ("five_points", fm.ChenHsuehRegressor([0, 1]), None, 5.6, None),
        ("five_points", fm.SavicPedryczRegressor(), None, 21.2, None),
        ("five_points", fm.ChangLeeRegressor(), None, 19.1667, None),
        ("sakawa_yano", fm.SakawaYanoRegressor(0.5), [3.2005, 0.1703, 0.5788, 0.0806], 9.1319, None),
        ("sakawa_yano", fm.HojatiRegressor(), [3.4091, 0.4091, 0.5227, 0.0227], 23.3182, None),
        ("sakawa_yano", fm.KaoChyuRegressor(), [3.5724, 0.2403, 0.2403, 0.5193, 0, 0], None, 7.4879),
    ],
)
def test_the_classic_fits(table, estimator, estimates, objective, area):
    X, y = classic(table)
    estimator.fit(X, y)
    found = estimator.estimates_.tolist(), estimator.objective_, fm.metrics.area_error(y, estimator.predict(X))
    for value, expected in zip(found, (estimates, objective, area), strict=True):
        assert expected is None or value == pytest.approx(expected, abs=5e-5)
    assert estimator.result_.status == "optimal"


def test_the_houses_and_the_crews():
    houses = fm.TanakaRegressor(fit_intercept=False).fit(*classic("houses"))
    assert_allclose(houses.estimates_, [245.167, 37.634, 5.853, 0, 4.786, 0], atol=5e-4)
    crews = fm.LeastAbsoluteRegressor().fit(*classic("crews"))
    assert_allclose(parts(crews)[0], [-2.8273, -0.3878, -1.0125, 0.6185], atol=5e-5)


@pytest.mark.parametrize(
    ("estimator", "by_iregression"),
    [
        (fm.CenterRangeRegressor(), (1.762557, 1.700333)),
        (fm.CenterRangeRegressor(nonnegative=False), (1.762557, 1.700333)),
        (fm.VertexRegressor(), (2.046990, 1.856982)),
    ],
)
def test_interval_methods(estimator, by_iregression):
    table = fm.read_table(DATA / "intervals_generated.csv")
    fit = estimator.fit(table[["x1", "x2"]], table["y"]).predict(table)
    errors = fm.metrics.rmse_low(table["y"], fit), fm.metrics.rmse_high(table["y"], fit)
    assert errors == pytest.approx(by_iregression, abs=5e-7)


@pytest.mark.parametrize("seed", range(3))
def test_bands_against_scipy(seed):
    X, y = fuzzy_output(seed, 25, 2)
    design, (low, high), k = with_ones(X), y.cut(0.4), 0.6
    size = np.abs(design)
    cover, limits = np.block([[design, -k * size], [-design, -k * size]]), np.r_[low, -high]

    free = linprog(np.r_[0, 0, 0, size.sum(axis=0)], cover, limits, bounds=FREE * 6)
    assert fm.ChangLeeRegressor(0.4).fit(X, y).objective_ == pytest.approx(free.fun)

    centres, two_stages = ols(design, y.center), fm.SavicPedryczRegressor(0.4).fit(X, y)
    assert_allclose(parts(two_stages)[0], centres)
    spreads = linprog(size.sum(axis=0), cover[:, 3:], limits - cover[:, :3] @ centres)
    assert two_stages.objective_ == pytest.approx(spreads.fun)

    def squares(v):
        return np.mean(2 * (y.center - design @ v[:3]) ** 2 + 0.5 * (size @ v[3:]) ** 2)

    holds = {"type": "ineq", "fun": lambda v: limits - cover @ v}
    found = minimize(squares, np.ones(6), method="SLSQP", bounds=FREE * 3 + POSITIVE * 3, constraints=holds, tol=1e-10)
    assert fm.QuadraticTanakaRegressor(0.4, 2, 0.5).fit(X, y).objective_ == pytest.approx(25 * found.fun)


def test_chang_and_lees_band_narrows_and_ends_at_zero():
    x = np.repeat(np.arange(1.0, 11), 2)
    y = 2 * x + np.resize([1, -1], 20) * (6 - 0.5 * x)
    for symmetric in (True, False):
        fitted = fm.ChangLeeRegressor(symmetric=symmetric).fit(x[:, None], y)
        assert_allclose(fitted.predict([[4], [20]]).parts, [[8, 40], [8, 40], [4, 0], [4, 0]], atol=1e-9)
    with pytest.raises(AttributeError, match="estimates_"):
        _ = fitted.coef_


def test_chang_and_lees_two_spreads_are_tanakas_where_none_is_negative():
    X, y = crisp_data(4, 30, 2)
    held = fm.ChangLeeRegressor(symmetric=False, constraints=lambda m: [v >= 0 for v in (*m.left[:], *m.right[:])])
    tanaka = fm.TanakaRegressor(symmetric=False).fit(X, y)
    assert_allclose(held.fit(X, y).predict(X).parts, tanaka.predict(X).parts, atol=1e-7)


def test_peters_against_scipy():
    X, y = fuzzy_output(1, 20, 2)
    design, size, rows, (low, high) = with_ones(X), np.abs(with_ones(X)), np.eye(20), y.support
    budget = np.r_[0, 0, 0, size.sum(axis=0), np.full(20, 300 / 20)]
    matrix = np.vstack([np.c_[design, -size, 2 * rows], np.c_[-design, -size, 2 * rows], budget])
    bounds = FREE * 3 + POSITIVE * 3 + [(0, 1)] * 20
    found = linprog(np.r_[np.zeros(6), np.full(20, -1 / 20)], matrix, np.r_[low + 2, 2 - high, 305], bounds=bounds)
    fitted = fm.PetersRegressor(300, 2, 5).fit(X, y)
    assert fitted.objective_ == pytest.approx(-found.fun)
    assert np.mean(list(fitted.result_.variables["degree"].values())) == pytest.approx(-found.fun)
    with pytest.raises(fm.InfeasibleError, match="larger p0"):
        fm.PetersRegressor(0.1, 0.1).fit(X, y)


def test_an_outlier_widens_peters_band_less_than_tanakas():
    X, y = crisp_data(0, 100, 1)
    y[0] += 50
    peters, tanaka = fm.PetersRegressor().fit(X, y), fm.TanakaRegressor().fit(X, y)
    assert peters.tolerance_ == pytest.approx(np.abs(y - with_ones(X) @ ols(with_ones(X), y)).max())
    assert peters.statistics_["TU"] < tanaka.statistics_["TU"] / 2
    assert fm.metrics.coverage(y, peters.predict(X)) > 0.75


@pytest.mark.parametrize(("seed", "h", "low"), [(0, 0.6, 1), (1, 0.9, -3), (2, 0.8, -3)])
def test_sakawa_and_yano_use_the_exact_product_of_the_cuts(seed, h, low):
    X, y = fuzzy_data(seed, 20, 3, noise=3, low=low)
    X["crisp"] = np.random.default_rng(seed).normal(size=20)
    estimator = fm.SakawaYanoRegressor(h, constraints=lambda m: [m.spread["a"] >= 0.2, m.spread["b"] >= 3])
    fitted = estimator.fit(X, y)
    cuts = [(np.ones(20),) * 2, *(X[name].array.cut(h) for name in "abc"), (X["crisp"],) * 2]
    ends = [[b * x for b in number.cut(h) for x in cut] for number, cut in zip(fitted.coefficients_, cuts, strict=True)]
    lo, hi, (low, high) = np.min(ends, axis=1).sum(axis=0), np.max(ends, axis=1).sum(axis=0), y.cut(h)
    assert fitted.objective_ == pytest.approx((hi - lo).sum())
    assert max(np.max(lo - high), np.max(low - hi)) <= 1e-7
    model = estimator.build(X, y)
    assert fm.solve(model).objective == pytest.approx(fitted.objective_)
    assert estimator.fit_from(model, X, y).objective_ == pytest.approx((hi - lo).sum())


@pytest.mark.parametrize("seed", range(8))
def test_sakawa_and_yano_find_the_best_of_all_signs(seed):
    """For positive inputs, a coefficient's cut lies above zero, across it or below it."""
    random, h = np.random.default_rng(seed), 0.75
    centres = random.uniform(1, 9, (2, 12))
    X = pd.DataFrame({j: fm.triangular(centres[j], *random.random((2, 12))) for j in (0, 1)})
    y = fm.triangular(0.3 * centres[0] + centres[seed % 2] * random.uniform(-1, 1, 12), 0.2)
    x = [np.ones((2, 12)), *(np.array(X[j].array.cut(h)) for j in X)]
    optima = []
    for sides in itertools.product([(1, 1), (-1, 1), (-1, -1)], repeat=3):  # the signs of the cut's two ends
        lo = np.c_[np.transpose([v[int(s < 0)] for v, (s, _) in zip(x, sides, strict=True)]), np.zeros((12, 3))]
        hi = np.c_[np.zeros((12, 3)), np.transpose([v[int(s > 0)] for v, (_, s) in zip(x, sides, strict=True)])]
        bounds = [(0, None) if s > 0 else (None, 0) for s in np.transpose(sides).ravel()]
        matrix, limits = np.r_[lo, -hi, np.c_[np.eye(3), -np.eye(3)]], np.r_[y.cut(h)[1], -y.cut(h)[0], 0, 0, 0]
        optima.append(linprog((hi - lo).sum(axis=0), matrix, limits, bounds=bounds).fun)
    fitted = fm.SakawaYanoRegressor(h).fit(X, y)
    assert (fitted.objective_, fitted.result_.status) == (pytest.approx(min(filter(None, optima))), "optimal")


@pytest.mark.parametrize("seed", range(3))
def test_hojati_against_scipy_for_inputs_of_both_signs(seed):
    X, y = fuzzy_data(seed, 15, 2, low=-3)
    points = [with_ones(np.transpose([X[name].array.cut(0.25)[end] for name in X])) for end in (0, 1)]
    design = np.vstack([np.c_[x, side * 0.75 * np.abs(x)] for x in points for side in (-1, 1)])
    expected = least_absolute(design, np.concatenate(y.cut(0.25) * 2), FREE * 3 + POSITIVE * 3)
    for extend in (None, lambda m: None):
        fitted = fm.HojatiRegressor(0.25, extend=extend).fit(X, y)
        assert (fitted.objective_, fitted.result_.status) == (pytest.approx(expected), "optimal")


def test_chen_and_hsueh_against_scipy():
    X, y = fuzzy_output(2, 15, 2)
    design, levels = with_ones(X), [0, 0.3, 1]
    plus, minus = np.maximum(design, 0), np.maximum(-design, 0)
    ends = [[design, -(1 - h) * plus, -(1 - h) * minus] for h in levels]
    ends += [[design, (1 - h) * minus, (1 - h) * plus] for h in levels]
    target = np.concatenate([y.cut(h)[end] for end in (0, 1) for h in levels])
    expected = least_absolute(np.block(ends), target, FREE * 3 + POSITIVE * 6) / 6
    assert fm.ChenHsuehRegressor(levels).fit(X, y).objective_ == pytest.approx(expected)


def test_boscovich_against_scipy():
    X, y = fuzzy_output(3, 21, 2)
    y = y + fm.interval(np.zeros(21), np.linspace(0, 1, 21))
    fitted = fm.BoscovichRegressor().fit(X, y)
    assert fitted.objective_ == pytest.approx(least_absolute(X - X.mean(), y.center - y.center.mean(), FREE * 2))
    assert_allclose(np.mean(fitted.predict(X).parts, axis=1), np.mean(y.parts, axis=1))
    assert not fitted.coef_.area.any()


@pytest.mark.parametrize("seed", range(6))
def test_no_error_term_on_a_grid_beats_kao_and_chyus(seed):
    X, y = fuzzy_data(seed, 12, 2, noise=2) if seed % 2 else fuzzy_output(seed, 6, 1)
    y = fm.trapezoidal(y.core_low, y.core_high, y.left * np.geomspace(0.1, 10, len(y)), y.right)
    fitted = fm.KaoChyuRegressor().fit(X, y)
    assert_allclose(parts(fitted)[0], ols(with_ones(X.apply(fm.defuzzify)), y.centroid))
    fit, error = fitted.predict(X), fitted.intercept_
    assert min(fit.left.min() - y.left.min(), fit.right.min() - y.right.min()) >= -1e-9
    for spread, side in itertools.product(np.linspace(0, 12, 121), ("left", "right")):
        moved = {"left": fit.left, "right": fit.right}
        moved[side] = np.maximum(moved[side] - getattr(error, side), 0) + spread
        if moved[side].min() >= getattr(y, side).min():
            other = fm.trapezoidal(fit.core_low, fit.core_high, moved["left"], moved["right"])
            assert fm.metrics.area_error(y, other) >= fitted.objective_ - 1e-9


@pytest.mark.parametrize("seed", range(25))
def test_separate_regressions_on_awkward_data(seed):
    X, centres = awkward_data(seed)
    y = fm.triangular(centres, *np.random.default_rng(seed).uniform(0.2, 1, (2, len(X))))
    low, center, high, *logs = (
        with_ones(X) @ ols(with_ones(X), np.c_[vertices(y)[[0, 1, 3]].T, np.log(y.parts[2:]).T])
    ).T
    expected = {
        fm.VertexRegressor: (np.maximum(center - low, 0), np.maximum(high - center, 0)),
        fm.CenterRangeRegressor: (np.full(len(X), y.left.mean()), np.full(len(X), y.right.mean())),
        fm.FerraroRegressor: np.exp(logs),
    }
    for kind, spreads in expected.items():
        assert_allclose(kind().fit(X, y).predict(X).parts, [center, center, *spreads], atol=1e-6)
    for kind in (fm.SavicPedryczRegressor, fm.KaoChyuRegressor):
        assert_allclose(kind().fit(X, centres).predict(X).center, center, atol=1e-6)
    for kind in (fm.QuadraticTanakaRegressor, fm.ChangLeeRegressor, fm.SavicPedryczRegressor):
        assert fm.metrics.coverage(y, kind().fit(X, y).predict(X)) == 1
    for kind in (fm.PetersRegressor, fm.CoppiRegressor, fm.BoscovichRegressor, fm.HojatiRegressor):
        assert kind().fit(X, y).result_.status == "optimal"


def test_each_vertex_follows_the_same_vertex_of_the_inputs():
    X, y = fuzzy_data(0, 20, 2, low=-3)
    table = fm.VertexRegressor().fit(X, y).response_.table()
    for v, name in enumerate(["low", "core_low", "core_high", "high"]):
        assert_allclose(table[name], ols(with_ones(np.transpose([vertices(X[j])[v] for j in X])), vertices(y)[v]))


def test_widths_that_shrink():
    random = np.random.default_rng(0)
    low, u = random.normal(size=(2, 30)), random.uniform(0, 2, (2, 30))
    X = pd.DataFrame({j: fm.interval(low[j], low[j] + u[j]) for j in (0, 1)})
    width = 3 + u[0] - u[1] + random.normal(0, 0.1, 30)
    y = fm.interval(low[0] - width / 2, low[0] + width / 2)
    bounded, free = (fm.CenterRangeRegressor(flag).fit(X, y) for flag in (True, False))
    assert_allclose(bounded.estimates_[:, "width"], nnls(with_ones(u.T), width)[0], atol=1e-9)
    assert_allclose(free.estimates_[:, "width"], ols(with_ones(u.T), width))
    assert free.predict(pd.DataFrame({0: [0.0], 1: fm.interval([0], [50])})).area == [0]


@pytest.mark.parametrize(("seed", "intercept"), [(0, True), (1, True), (2, False)])
def test_no_local_search_beats_coppis_closed_form(seed, intercept):
    X, y = fuzzy_output(seed, 20, 2)
    y = fm.triangular(y.center, 9 * y.left + np.abs(X["a"].to_numpy()), y.right)

    def residuals(v):
        center = X @ v[:2] + v[2] * intercept
        d, left, right = y.center - center, v[3] * center + v[4] * intercept, v[5] * center + v[6] * intercept
        return np.r_[d, d - (y.left - left) / 2, d + (y.right - right) / 2]

    best = min(2 * least_squares(residuals, start).cost for start in np.random.default_rng(0).normal(size=(4, 7)))
    fitted = fm.CoppiRegressor(fit_intercept=intercept).fit(X, y)
    keys = [(term, "center") for term in ("a", "b", "intercept")]
    keys += itertools.product(("left", "right"), ("slope", "constant"))
    assert fitted.objective_ == pytest.approx(np.square(residuals([fitted.estimates().get(k, 0) for k in keys])).sum())
    assert fitted.objective_ == pytest.approx(best, rel=1e-5)
    assert fitted.objective_ <= best + 1e-9


@pytest.mark.parametrize("l1_ratio", [0, 0.7, 1])
@pytest.mark.filterwarnings("ignore:Objective did not converge", "ignore:Linear regression models with a zero l1")
def test_ridge_and_lasso_against_scikit_learn(l1_ratio):
    """For crisp data, the three vertices treble both the squares and the penalty."""
    X, y = crisp_data(0, 40, 5)
    ours = fm.LeastSquaresRegressor(alpha=60, l1_ratio=l1_ratio).fit(X, y)
    theirs = ElasticNet(alpha=60 / (2 * 40), l1_ratio=l1_ratio, tol=1e-13).fit(X, y)
    assert_allclose(parts(ours)[0], np.r_[theirs.intercept_, theirs.coef_], atol=1e-7)
    assert ((ours.coef_.center == 0) == (theirs.coef_ == 0)).all()
    assert (theirs.coef_ == 0).any() == (l1_ratio > 0)


def test_the_lasso_drops_a_fuzzy_input_with_its_spreads():
    X, y = fuzzy_data(0, 40, 2, tnorm="min")
    X["noise"] = fuzzy_data(9, 40, 1)[0]["a"]
    lasso = fm.LeastSquaresRegressor(alpha=60, l1_ratio=1).fit(X, y)
    assert parts(lasso)[:, 1:].any(axis=0).tolist() == [True, True, False]
    penalty = 60 * ([1, 0.5, 0.5, 1] @ np.abs(vertices(lasso.coef_))).sum()
    assert lasso.objective_ == pytest.approx(fm.squared_distance(lasso.predict(X), y, "diamond").sum() + penalty)


@pytest.mark.parametrize("kind", [fm.SavicPedryczRegressor, fm.SakawaYanoRegressor, fm.HojatiRegressor])
def test_a_fit_keeps_nothing_of_earlier_data(kind):
    X, y = fuzzy_data(0, 12, 1, noise=2)
    for inputs in (X.apply(fm.defuzzify), 2 * X.apply(fm.defuzzify), X)[: 2 + kind.takes_fuzzy_inputs]:
        options = {"signs": {"a": 1}} if kind.takes_fuzzy_inputs else {}
        traced, whole = (kind(0.7, extend=hook, **options).fit(inputs, y) for hook in (None, lambda m: None))
        assert (traced.result_.path, traced.objective_) == ("traced", pytest.approx(whole.objective_))


@pytest.mark.parametrize(
    "name", ["SavicPedrycz", "ChangLee", "Hojati", "SakawaYano", "Vertex", "CenterRange", "Ferraro", "Peters"]
)
def test_a_model_solved_elsewhere_gives_the_fit(name):
    estimator = getattr(fm, f"{name}Regressor")()
    X, y = fuzzy_data(1, 12, 2, noise=2) if estimator.takes_fuzzy_inputs else fuzzy_output(1, 12, 2)
    model = estimator.build(X, y)
    fm.solve(model, solver="highs")
    assert estimator.fit_from(model, X, y).objective_ == pytest.approx(estimator.fit(X, y).objective_)


def test_a_users_rule_reads_fuzzy_inputs_on_the_fast_path():
    class Weighted(fm.LinearRegressor):
        def formulate(self, m):
            def error(i):
                return (m.fit_center[i] - m.y_center[i]) ** 2 / fm.fuzzy_input(m, i, "a").area

            m.crisp = pyo.Constraint(m.terms, rule=lambda m, j: m.spread[j] + m.core_high[j] - m.core_low[j] == 0)
            m.objective = pyo.Objective(expr=fm.total(m, error))

    X, y = fuzzy_data(0, 20, 1)
    fitted, root = Weighted().fit(X, y), 1 / np.sqrt(X["a"].array.area)
    assert fitted.result_.path == "traced"
    assert_allclose(parts(fitted)[0], ols(with_ones(X["a"].array.center) * root[:, None], y.center * root))


X5 = np.arange(5.0)[:, None]


@pytest.mark.parametrize(
    ("estimator", "X", "y", "message"),
    [
        (fm.FerraroRegressor(), X5, fm.triangular(X5[:, 0], [1, 1, 0, 1, 1]), "left spread is 0 in row 2"),
        (fm.FerraroRegressor(), X5, fm.interval(X5[:, 0], 9), "triangular y, but in row 0"),
        (fm.CoppiRegressor(), X5, fm.interval(X5[:, 0], 9), "triangular y, but in row 0"),
        (fm.CoppiRegressor(), X5, fm.triangular(np.ones(5), X5[:, 0]), "no best fit"),
        *((fm.ChenHsuehRegressor(levels), X5, X5[:, 0], "levels must be") for levels in (3, [], [2], "01")),
        (fm.PetersRegressor(p0=-1), X5, X5[:, 0], "p0 must be"),
        (fm.QuadraticTanakaRegressor(k2=-1), X5, X5[:, 0], "k2 must be"),
        (fm.CenterRangeRegressor("no"), X5, X5[:, 0], "True or False"),
        (fm.LeastSquaresRegressor(alpha=-1), X5, X5[:, 0], "alpha must be"),
        (fm.LeastSquaresRegressor(l1_ratio=2), X5, X5[:, 0], "at most 1"),
    ],
)
def test_refusals_name_their_cause(estimator, X, y, message):
    with pytest.raises(fm.FuzzyModelsError, match=message):
        estimator.fit(X, y)
