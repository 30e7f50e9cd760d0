"""The search over the signs of fuzzy inputs' coefficients, and other searches' ties and duals."""

import itertools

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import differential_evolution, linprog
from support import fuzzy_data, parts, random_trapezoids

import fuzzymodels as fm
import fuzzymodels.search.signs
from fuzzymodels.engine.reduced import ReducedProblem
from fuzzymodels.search.one_sided import OneSided
from fuzzymodels.search.ray_search import RaySearch
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.quick import QuickSolvers

BOTH = [fm.LeastSquaresRegressor, fm.LeastAbsoluteRegressor]


def loss(model, predicted, y):
    if model is fm.LeastSquaresRegressor:
        return fm.squared_distance(predicted, y, "diamond").sum()
    return np.abs(np.subtract(predicted.parts, y.parts)).sum(axis=1) @ [0.5, 0.5, 1, 1]


def weak_inputs(seed, columns, rows=20, level=6):
    """Correlated inputs of little effect and a wide y, so that no sign is clear."""
    random = np.random.default_rng(seed)
    centers = random.uniform(level - 4, level + 4, (rows, 1)) + random.normal(size=(rows, columns))
    X = pd.DataFrame({j: fm.triangular(centers[:, j], *random.uniform(0, 1.5, (2, rows))) for j in range(columns)})
    y = 5 + centers @ random.normal(0, 0.4, columns) + random.normal(size=rows)
    return X, fm.triangular(y, *(random.uniform(2, 5, (2, rows)) * np.abs(centers.mean(axis=1)) / 6))


@pytest.mark.parametrize("model", BOTH)
@pytest.mark.parametrize("level", [8, 0])
@pytest.mark.parametrize("seed", range(4))
def test_no_pattern_of_signs_is_better(model, seed, level):
    X, y = weak_inputs(seed, 3, level=level)
    fitted = model().fit(X, y)
    every = [model(signs=signs).fit(X, y).objective_ for signs in itertools.product([1, -1], repeat=3)]
    assert fitted.objective_ <= min(every) * (1 + 1e-7)
    assert fitted.objective_ == pytest.approx(loss(model, fitted.predict(X), y), rel=1e-8)
    assert (fitted.result_.status, fitted.result_.bound) == ("optimal", pytest.approx(fitted.objective_, rel=1e-6))
    assert fm.solve(model(signs=fitted.signs_).build(X, y)).objective == pytest.approx(fitted.objective_, rel=1e-6)


@pytest.mark.parametrize("level", [8, 0])
@pytest.mark.parametrize("seed", range(3))
def test_a_global_search_on_the_arithmetic_finds_nothing_better(seed, level):
    X, y = weak_inputs(seed, 1, 12, level)
    x_low, x_high = X[0].array.support

    def squares(v):
        ends = [(v[1] + side)[:, None] * x for side in (-v[3], v[5]) for x in (x_low, x_high)]
        low, high = np.min(ends, axis=0) + (v[0] - v[2])[:, None], np.max(ends, axis=0) + (v[0] + v[4])[:, None]
        center = v[0][:, None] + v[1][:, None] * X[0].array.center
        return np.square([low - y.support[0], center - y.center, high - y.support[1]]).sum(axis=(0, 2))

    box = [(-20, 20), (-3, 3), *[(0, 10), (0, 3)] * 2]
    best = differential_evolution(squares, box, rng=0, tol=1e-7, vectorized=True, updating="deferred", polish=False).fun
    assert fm.LeastSquaresRegressor().fit(X, y).objective_ == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("model", BOTH)
@pytest.mark.parametrize("low", [1, -4])
@pytest.mark.parametrize("slope", [fm.triangular(0.5, 2), fm.trapezoidal(-1, 0.3, 0.5, 2), fm.triangular(-0.2, 0.1, 1)])
def test_a_coefficient_across_zero_is_recovered(model, low, slope):
    X = pd.DataFrame({"x": random_trapezoids(np.random.default_rng(0), 30, low, 4)})
    y = X["x"] * slope + 3
    fitted = model().fit(X, y)
    assert_allclose(fitted.coef_[0].parts, slope.parts, atol=1e-6)
    assert fitted.signs_ == {"x": None}
    assert_allclose(model(extend=lambda m: None).fit(X, y).coef_[0].parts, slope.parts, atol=1e-6)
    assert model(signs={"x": 1}).fit(X, y).coef_[0].support[0] >= 0
    assert "held at zero" in fm.TWRegressor(n_starts=3).fit(X, y).summary()


def wide_output(seed, columns, rows):
    """y is as wide as the inputs' spreads are, but hardly follows their centres: the relaxation is then poor."""
    random = np.random.default_rng(seed)
    centers, spreads = random.uniform(4, 12, (rows, columns)), random.uniform(0, 3, (rows, columns))
    X = pd.DataFrame({j: fm.triangular(centers[:, j], spreads[:, j]) for j in range(columns)})
    y = centers @ random.normal(0, 0.2, columns) + random.normal(size=rows)
    return X, fm.triangular(y, spreads @ random.uniform(0.5, 2, columns))


def least_absolute_by_vertices(X, y, negative):
    """For positive inputs, where `negative[j]` of coefficient j's three vertices lie below zero."""
    columns, rows = X.shape[1], len(y)
    ends = np.array([[x.array.support[0], x.array.center, x.array.support[1]] for _, x in X.items()])
    vertices, bounds = np.zeros((3, rows, columns + 1, 3)), [(None, None)] * 3
    for k in range(3):
        vertices[k, :, 0, k] = 1
    for j, k in itertools.product(range(columns), range(3)):
        vertices[k, :, j + 1, k] = ends[j, 2 - k if k < negative[j] else k]
        bounds.append((None, 0) if k < negative[j] else (0, None))
    low, center, high = vertices.reshape(3, rows, -1)
    errors, order = np.eye(3 * rows), np.kron(np.eye(columns + 1), [[1, -1, 0], [0, 1, -1]])
    return linprog(
        np.r_[np.zeros(len(bounds)), np.ones(6 * rows)],
        np.c_[order, np.zeros((len(order), 6 * rows))],
        np.zeros(len(order)),
        np.c_[np.r_[center - low, center, high - center], errors, -errors],
        np.r_[y.left, y.center, y.right],
        bounds + [(0, None)] * 6 * rows,
    ).fun


@pytest.mark.parametrize("seed", range(4))
def test_branching_matches_every_place_of_zero_among_the_vertices(seed):
    X, y = wide_output(seed, 3, 15)
    fitted = fm.LeastAbsoluteRegressor().fit(X, y)
    every = [least_absolute_by_vertices(X, y, negative) for negative in itertools.product(range(4), repeat=3)]
    assert fitted.objective_ == pytest.approx(min(every), rel=1e-6)
    assert fitted.result_.stages[0].solves > 5


def test_eight_inputs_are_searched_to_the_end_and_more_only_so_far(monkeypatch):
    monkeypatch.setattr(fuzzymodels.search.signs, "_WORK", 0)
    X, y = wide_output(1, 9, 14)
    assert fm.LeastSquaresRegressor().fit(X.iloc[:, :8], y).result_.status == "optimal"
    fitted = fm.LeastSquaresRegressor().fit(X, y)
    assert (fitted.result_.status, "not all signs" in fitted.summary()) == ("best found", True)
    assert fitted.result_.bound < fitted.objective_ == pytest.approx(loss(type(fitted), fitted.predict(X), y))


def test_many_rows_across_zero_give_a_true_fit_but_no_proof():
    X = pd.DataFrame({"x": random_trapezoids(np.random.default_rng(0), 3000)})
    y = X["x"] * fm.triangular(0.5, 2) + 3
    fitted = fm.LeastSquaresRegressor().fit(X, y)
    assert (fitted.result_.status, fitted.result_.bound) == ("best found", None)
    assert fitted.objective_ == pytest.approx(loss(type(fitted), fitted.predict(X), y), abs=1e-9)
    assert fitted.score(X, y) > 0.9999


def test_a_gross_outlier_does_not_blur_the_search():
    X, y = fuzzy_data(0, tnorm="min")
    mild, gross = (fm.LeastAbsoluteRegressor().fit(X, y + size * (np.arange(30) == 5)) for size in (100, 1e12))
    assert_allclose(parts(gross), parts(mild), atol=1e-5)


@pytest.mark.needs("scip")
@pytest.mark.parametrize("model", [*BOTH, fm.TWRegressor])
def test_an_integer_in_a_hook_is_the_best_of_its_values(model):
    X, y = fuzzy_data(1, 20, 1)

    def steps(m):
        m.k = pyo.Var(domain=pyo.Integers, bounds=(-9, 9))
        return m.center["a"] == 0.7 * m.k

    estimator = model(n_starts=2) if model is fm.TWRegressor else model()
    each = [
        estimator.set_params(constraints=lambda m, k=k: m.center["a"] == 0.7 * k).fit(X, y).objective_
        for k in range(-3, 4)
    ]
    assert estimator.set_params(constraints=steps).fit(X, y).objective_ == pytest.approx(min(each), rel=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_equally_good_outliers_do_not_depend_on_the_order_of_the_rows(seed):
    random = np.random.default_rng(seed)
    X, y, order = np.arange(8.0)[:, None], 1.0 * random.integers(0, 3, 8), random.permutation(8)
    estimator = fm.TanakaRegressor(max_outliers=1 + seed % 2)
    assert_allclose(parts(estimator.fit(X, y)), parts(estimator.fit(X[order], y[order])), atol=1e-9)


@pytest.mark.parametrize("part", ["center", "spread"])
def test_the_duals_of_the_most_credible_h_are_slopes_of_its_credibility(part):
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (20, 2))
    y = X @ [1, 2] + random.normal(size=20)

    def fit(limit):
        return fm.OptimalHRegressor(constraints=lambda m: {"c": m.component(part)["x0"] >= limit}).fit(X, y)

    limit = {"center": 1.5, "spread": 0.3}[part]
    slope = (fit(limit + 1e-4).objective_ - fit(limit - 1e-4).objective_) / 2e-4
    assert fit(limit).result_.duals == {"user_constraints": {"c": pytest.approx(slope, rel=2e-3)}}
    assert len(fm.binding_observations(fit(limit))) > 0


def without_quick_solves(monkeypatch):
    monkeypatch.setattr(QuickSolvers, "solve", Solvers.solve)


def many_intervals(seed, rows, columns, level):
    random = np.random.default_rng(seed)
    centers, radii = level + random.normal(0, 0.3, (rows, columns)), random.uniform(0.002, 0.01, (rows, columns))
    X = pd.DataFrame({j: fm.interval(c - r, c + r) for j, (c, r) in enumerate(zip(centers.T, radii.T, strict=True))})
    slopes = random.normal(size=columns)
    middle, radius = centers @ slopes + random.normal(0, 0.3, rows), radii @ np.abs(slopes) * 0.7
    return X, fm.interval(middle - radius, middle + radius)


@pytest.mark.parametrize("seed", range(3))
def test_with_more_inputs_than_rows_no_single_flip_of_a_sign_gains(seed, monkeypatch):
    monkeypatch.setattr(fuzzymodels.search.signs, "_WORK", 0)
    X, y = many_intervals(seed, 12, 20, level=3)
    fitted = fm.LeastSquaresRegressor().fit(X, y)
    assert ("signs", "piqp") in [(stage.name, stage.solver) for stage in fitted.result_.stages]
    assert fitted.objective_ == pytest.approx(loss(type(fitted), fitted.predict(X), y))
    signs = {name: sign or 1 for name, sign in fitted.signs_.items()}
    flipped = [fm.LeastSquaresRegressor(signs=signs | {j: -signs[j]}).fit(X, y).objective_ for j in X]
    assert fitted.result_.bound <= fitted.objective_ <= min(flipped) * (1 + 1e-7)


@pytest.mark.parametrize("constraints", [None, lambda m: [m.center[0] + m.center[1] == 0.4, m.left[1] <= 0.1]])
@pytest.mark.parametrize(
    ("model", "rows", "level"),
    [(fm.LeastAbsoluteRegressor, 25, 6), (fm.LeastAbsoluteRegressor, 700, 6), (fm.LeastSquaresRegressor, 70, 0)],
)
def test_quick_solves_of_the_nodes_change_no_fit(model, rows, level, constraints, monkeypatch):
    X, y = weak_inputs(3, 2, rows, level)
    if not level:  # so that enough rows cross zero for a wide relaxation
        X = pd.DataFrame({j: fm.triangular(x.array.center / 4, x.array.left, x.array.right) for j, x in X.items()})
    quick = model(constraints=constraints).fit(X, y)
    assert "signs" in [stage.name for stage in quick.result_.stages]
    assert (quick.result_.status, quick.result_.gap) == ("optimal", pytest.approx(0, abs=1e-6))
    without_quick_solves(monkeypatch)
    assert_allclose(parts(quick), parts(model(constraints=constraints).fit(X, y)), atol=1e-5)


@pytest.mark.parametrize("trapezoids", [False, True])
def test_non_negative_steps_give_the_loss_of_each_pattern_of_signs(trapezoids):
    X, y = weak_inputs(0, 3, level=1)
    X["crisp"] = np.random.default_rng(0).normal(size=20)
    y = y + fm.interval(0, 1) if trapezoids else y
    estimator = fm.LeastSquaresRegressor("xu-li")
    declaration = estimator.declaration(estimator.sample(X, y), fm.Solvers())
    one_sided = OneSided(declaration.response, ReducedProblem.of(declaration, fm.Solvers()))
    for signs in itertools.product([1, -1], repeat=3):
        fitted = estimator.set_params(signs=[*signs, None]).fit(X, y)
        assert one_sided.attempt(np.array([0, *signs, 0]), np.inf)[0] == pytest.approx(fitted.objective_)


def test_the_best_node_is_solved_in_full_after_a_gross_outlier_among_many_rows(monkeypatch):
    monkeypatch.setattr(fuzzymodels.search.signs, "_FEW_ROWS", 0)
    X, y = fuzzy_data(0, tnorm="min")
    stages = fm.LeastAbsoluteRegressor().fit(X, y + 1e9 * (np.arange(30) == 5)).result_.stages
    assert {"signs", "fit"} <= {stage.name for stage in stages}


def test_a_node_that_the_solver_fails_on_does_not_end_the_search(monkeypatch):
    X, y = wide_output(0, 3, 15)
    best, solve, calls = fm.LeastAbsoluteRegressor().fit(X, y).objective_, RaySearch.solve, itertools.count()

    def failing(search, node):
        if any(last - first > 1 for first, last in node) and next(calls) % 4 == 0:
            raise fm.SolveError("No answer passed the test of optimality.")
        return solve(search, node)

    monkeypatch.setattr(RaySearch, "solve", failing)
    fitted = fm.LeastAbsoluteRegressor().fit(X, y)
    assert next(calls) > 0
    assert (fitted.objective_, fitted.result_.status) == (pytest.approx(best), "optimal")


def test_a_repeated_input_and_fewer_rows_than_terms():
    X, y = weak_inputs(117, 3, 4, level=0)
    X["again"] = X[0]
    fitted = fm.LeastAbsoluteRegressor().fit(X, y)
    every = [fm.LeastAbsoluteRegressor(signs=s).fit(X, y).objective_ for s in itertools.product([1, -1], repeat=4)]
    assert fitted.result_.bound <= fitted.objective_ <= min(every) * (1 + 1e-7)


@pytest.mark.parametrize("seed", [0, 1, 22, 71])
def test_an_exact_fit_is_proven_by_interior_points(seed):
    X = pd.DataFrame({"x": random_trapezoids(np.random.default_rng(seed), 100, -1, 0)})
    fitted = fm.LeastSquaresRegressor().fit(X, X["x"] * fm.triangular(0.5, 2) + 3)
    assert ("signs", "piqp") in [(stage.name, stage.solver) for stage in fitted.result_.stages]
    assert fitted.result_.status == "optimal"
    assert_allclose(fitted.coef_[0].parts, [0.5, 0.5, 2, 2], atol=1e-6)
