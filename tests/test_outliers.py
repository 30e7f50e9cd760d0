"""`max_outliers` against enumeration, a big-M MILP and the search that takes any model."""

import itertools

import numpy as np
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from support import parts

import fuzzymodels as fm
from fuzzymodels.search import keep_or_drop, outliers

KINDS = ["normal", "uniform", "heavy tails", "outliers", "ties", "collinear"]


def noisy(seed, rows, columns, kind):
    random = np.random.default_rng([seed, KINDS.index(kind)])
    X, noise = random.uniform(-2, 6, (rows, columns)), random.normal(size=rows)
    if kind == "uniform":
        noise = random.uniform(-1, 1, rows)
    elif kind == "heavy tails":
        noise = random.standard_t(2, rows)
    elif kind == "outliers":
        noise[:3] += 12, -9, 10
    elif kind == "ties":
        X, noise = X.round(), noise.round()
    elif kind == "collinear":
        X[:, -1] = 2 * X[:, 0]
    return X, 3 + X @ random.integers(-3, 4, columns) + noise


def band_lp(X, y, weights=1.0):
    """The cost, G and b of: minimise cost.v so that G v >= b, for v the centres and then the spreads."""
    design = np.c_[np.ones(len(X)), X]
    sizes = np.abs(design)
    cost = np.r_[0 * sizes[0], (weights * sizes.T).sum(axis=1)]
    return cost, np.block([[design, sizes], [-design, sizes]]), np.r_[y, -y]


def by_milp(X, y, limit, weights=1.0, most_slope=None):
    (cost, G, b), rows, terms = band_lp(X, y, weights), len(y), X.shape[1] + 1
    exemptions = 10 * np.ptp(y) * np.tile(np.eye(rows), (2, 1))
    is_binary = np.r_[0 * cost, np.ones(rows)]
    bounds = [(None, None), (None, most_slope)] + [(None, None)] * (terms - 2) + [(0, None)] * terms + [(0, 1)] * rows
    arguments = np.r_[cost, np.zeros(rows)], np.vstack([-np.c_[G, exemptions], is_binary]), np.r_[-b, limit]
    return linprog(*arguments, bounds=bounds, integrality=is_binary, options={"mip_rel_gap": 1e-9}).fun


def stage_names(fitted):
    return [stage.name for stage in fitted.result_.stages]


def without_the_lp_search(monkeypatch):
    monkeypatch.setattr(outliers, "_MOST_VARIABLES", 0)


@pytest.mark.parametrize("kind", KINDS)
def test_outliers_match_the_milp(kind):
    X, y = noisy(0, 40, 2, kind)
    fitted = fm.TanakaRegressor(max_outliers=5).fit(X, y)
    assert fitted.objective_ == pytest.approx(by_milp(X, y, 5), rel=1e-5)
    assert (fitted.result_.status, fitted.result_.bound) == ("optimal", pytest.approx(fitted.objective_))
    assert "outliers" in stage_names(fitted)
    assert sum(stage.solves for stage in fitted.result_.stages) < 100


@pytest.mark.parametrize("seed", range(6))
def test_the_outliers_are_a_smallest_of_the_best_sets(seed):
    X, y = noisy(seed, 9, 1, "ties")
    (cost, G, b), optima = band_lp(X, y), {}
    for dropped in itertools.chain.from_iterable(itertools.combinations(range(9), count) for count in range(4)):
        kept = np.tile(~np.isin(np.arange(9), dropped), 2)
        optima[dropped] = linprog(cost, -G[kept], -b[kept], bounds=[(None, None)] * 2 + [(0, None)] * 2).fun
    best = [dropped for dropped, value in optima.items() if value < min(optima.values()) + 1e-9]
    found = tuple(fm.TanakaRegressor(max_outliers=3).fit(X, y).outliers_)
    assert found in best and len(found) == len(best[0])


@pytest.mark.parametrize("solver", [None, pytest.param("scip", marks=pytest.mark.needs("scip"))])
@pytest.mark.parametrize("hook", ["constraints", "extend"])
def test_outliers_with_weights_and_hooks(hook, solver):
    X, y = noisy(1, 25, 2, "outliers")
    weights = np.random.default_rng(0).uniform(0.2, 5, 25)

    def extend(m):
        m.cap = pyo.Constraint(expr=m.center["x0"] <= -3.5)

    hooks = {"constraints": lambda m: m.center["x0"] <= -3.5, "extend": extend}
    fitted = fm.TanakaRegressor(max_outliers=4, solver=solver, **{hook: hooks[hook]}).fit(X, y, weights)
    assert fitted.objective_ == pytest.approx(by_milp(X, y, 4, weights, -3.5), rel=1e-5)
    assert fitted.result_.solver == (solver or "highs")


@pytest.mark.parametrize("kind", ["normal", "ties", "collinear"])
@pytest.mark.parametrize(
    "estimator",
    [
        fm.TanakaRegressor(0.4, symmetric=False),
        fm.TanakaRegressor(problem="max"),
        fm.TanakaRegressor(problem="conjunction"),
        fm.TanakaRegressor(constraints=lambda m: m.spread["x0"] == m.spread["x1"]),
        fm.SavicPedryczRegressor(),
        fm.ChangLeeRegressor(),
    ],
    ids=["asymmetric", "max", "conjunction", "equation", "Savic-Pedrycz", "Chang-Lee"],
)
def test_both_searches_for_outliers_give_the_same_fit(estimator, kind, monkeypatch):
    X, y = noisy(2, 16, 2, kind)
    y = fm.triangular(y, 1.5 if estimator.problem == "max" else 0.2)
    quick = estimator.set_params(max_outliers=2).fit(X, y).estimates_
    assert "outliers" in stage_names(estimator)
    without_the_lp_search(monkeypatch)
    assert_allclose(quick, estimator.fit(X, y).estimates_, atol=1e-6)


def test_outliers_among_many_rows(monkeypatch):
    X, y = noisy(3, 5000, 2, "uniform")
    quick = fm.TanakaRegressor(max_outliers=3).fit(X, y)
    without_the_lp_search(monkeypatch)
    assert quick.outliers_ == fm.TanakaRegressor(max_outliers=3).fit(X, y).outliers_


def test_a_column_of_years_with_constraints_keeps_the_quick_search():
    X, y = noisy(9, 30, 2, "normal")
    X[:, 1] += 2000
    fitted = fm.TanakaRegressor(max_outliers=4, constraints=lambda m: m.center["x0"] <= 50).fit(X, y)
    assert fitted.objective_ == pytest.approx(by_milp(X, y, 4), rel=1e-5)
    assert sum(stage.solves for stage in fitted.result_.stages) < 100


def test_a_breakdown_leaves_the_outliers_to_the_solver(monkeypatch):
    monkeypatch.setattr(keep_or_drop, "_MOST_STEPS", -1)
    X, y = noisy(4, 20, 1, "normal")
    assert fm.TanakaRegressor(max_outliers=3).fit(X, y).objective_ == pytest.approx(by_milp(X, y, 3), rel=1e-5)


def test_too_few_outliers_for_the_max_problem():
    X, y = noisy(5, 20, 1, "outliers")
    with pytest.raises(fm.InfeasibleError, match="a line through every"):
        fm.TanakaRegressor(problem="max", max_outliers=2).fit(X, fm.triangular(y, 3))


@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize("size", [1e6, 1e10, 1e14])
def test_gross_outliers_do_not_blur_the_choice_of_the_others(size, rows):
    X, y = noisy(6, rows, 2, "normal")
    shift = np.r_[1, -0.3, np.zeros(rows - 2)]
    mild, gross = (fm.TanakaRegressor(max_outliers=5).fit(X, y + each * shift) for each in (100, size))
    assert gross.outliers_ == mild.outliers_
    assert_allclose(parts(gross), parts(mild), atol=1e-6)


@pytest.mark.parametrize("batches", [0, 3, 12])
def test_a_search_for_outliers_that_is_cut_short_has_a_valid_bound(batches, monkeypatch):
    X, y = noisy(7, 400, 3, "uniform")
    best = fm.TanakaRegressor(max_outliers=6).fit(X, y).objective_
    search = keep_or_drop.KeepOrDrop.search
    calls = itertools.count()
    monkeypatch.setattr(keep_or_drop.KeepOrDrop, "search", lambda self, _: search(self, lambda: next(calls) >= batches))
    result = fm.TanakaRegressor(max_outliers=6).fit(X, y).result_
    assert result.status == "best found"
    assert best / 2 < result.bound <= best <= result.objective * (1 + 1e-9)


def test_a_gap_ends_the_search_for_outliers_with_a_valid_bound():
    X, y = noisy(8, 60, 3, "normal")
    best = fm.TanakaRegressor(max_outliers=6).fit(X, y).objective_
    result = fm.TanakaRegressor(max_outliers=6, solver={"gap": 0.1}).fit(X, y).result_
    assert result.bound < best <= result.objective * (1 + 1e-9)
    assert result.gap <= 0.1 + 1e-6
