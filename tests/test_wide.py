"""Many terms. The sparse path must give what the dense one gives, and what linprog does."""

import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy import sparse
from scipy.optimize import linprog
from support import DATA

import fuzzymodels as fm
from fuzzymodels.common.catalog import IN_ALL, MODELS
from fuzzymodels.data import sample


def levels_data(seed, rows, *counts):
    random = np.random.default_rng([seed, rows])
    X = pd.DataFrame({"x": random.uniform(-2, 6, rows)})
    y = 2 * X.x.to_numpy() + [random.normal(size=rows), random.integers(-2, 3, rows)][seed % 2]
    for name, count in zip("gh", counts, strict=False):
        codes = (count * random.random(rows) ** 1.5).astype(int)
        X[name], y = pd.Categorical(codes, range(count)), y + random.normal(0, 3, count)[codes]
    return X, y


def design_of(X):
    return sparse.csr_array(np.c_[np.ones(len(X)), pd.get_dummies(X, dtype=float)])


def tanaka_optimum(design, y):
    size, terms = abs(design), design.shape[1]
    rows, bounds = sparse.block_array([[design, -size], [-design, -size]]), [(None, None)] * terms + [(0, None)] * terms
    return linprog(np.r_[np.zeros(terms), size.sum(axis=0)], rows, np.r_[y, -y], bounds=bounds).fun


def least_absolute_optimum(design, y):
    """By the dual, which has a variable between -1 and 1 for each row."""
    return -linprog(-y, A_eq=design.T, b_eq=np.zeros(design.shape[1]), bounds=(-1, 1)).fun


@pytest.mark.parametrize(("rows", "counts"), [(300, (250,)), (2500, (120,)), (4000, (300,)), (1500, (150, 90))])
@pytest.mark.parametrize("seed", range(2))
def test_many_levels_give_the_optimum_of_linprog(seed, rows, counts):
    X, y = levels_data(seed, rows, *counts)
    band, median = fm.TanakaRegressor().fit(X, y), fm.LeastAbsoluteRegressor().fit(X, y)
    assert band.objective_ == pytest.approx(tanaka_optimum(design_of(X), y), rel=1e-7)
    assert median.objective_ == pytest.approx(least_absolute_optimum(design_of(X), y), rel=1e-7)
    assert fm.metrics.coverage(y, band.predict(X)) == 1
    assert np.abs(median.predict(X).center - y).sum() == pytest.approx(median.objective_)
    assert (band.result_.status, median.result_.status) == ("optimal", "optimal")


class Relative(fm.TanakaRegressor):
    """Rules that multiply the fit by columns of data."""

    def formulate(self, m):
        super().formulate(m)
        m.least = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_left[i] / (1 + m.y_center[i] ** 2) >= 0.001)
        m.budget = pyo.Constraint(expr=fm.total(m, lambda i: abs(m.fit_center[i] - m.y_center[i])) <= 1e4)
        m.objective.expr += fm.total(m, lambda i: abs(m.x[i, "x"]) * m.fit_right[i])


ESTIMATORS = [
    *(getattr(fm, MODELS[name])() for name in IN_ALL),
    fm.SupportVectorRegressor("linear"),
    fm.TanakaRegressor(0.5, symmetric=False, fit_intercept=False),
    fm.TanakaRegressor(max_outliers=1),
    fm.TanakaRegressor(extend=lambda m: [m.x[0, "g=3"] * m.spread["x"] <= 5]),
    fm.LeastAbsoluteRegressor(constraints=lambda m: [m.center["g=0"] == 0]),
    fm.LeastSquaresRegressor(formula="g + g:x + I(x ** 2)"),
    Relative(),
]
OTHERS = fm.FuzzyRegressor, fm.BandRegressor, fm.LinearRegressor, fm.TWRegressor


@pytest.mark.parametrize("estimator", [e for e in ESTIMATORS if type(e) not in OTHERS], ids=lambda e: type(e).__name__)
def test_sparse_storage_changes_no_estimate(estimator, monkeypatch):
    X, y = levels_data(0, 150, 14)
    y = fm.triangular(y, *np.random.default_rng(0).uniform(0.2, 1, (2, len(y))))
    expected = estimator.fit(X, y).estimates_, estimator.objective_, estimator.aliased_, estimator.predict(X)
    monkeypatch.setattr(sample, "_MANY_COLUMNS", 0)
    estimator.fit(X, y)
    assert sparse.issparse(estimator.features_.read(X).stored)
    assert estimator.objective_ == pytest.approx(expected[1], rel=1e-6)
    assert estimator.estimates_.to_numpy() == pytest.approx(expected[0].to_numpy(), abs=1e-5)
    assert estimator.aliased_ == expected[2]
    assert np.array(estimator.predict(X).parts) == pytest.approx(np.array(expected[3].parts), abs=1e-5)


@pytest.mark.parametrize("estimator", [fm.TWBandRegressor(), fm.SupportVectorRegressor()], ids=repr)
def test_sparse_storage_changes_no_slow_fit(estimator, monkeypatch):
    X, y = levels_data(0, 24, 12)
    expected = estimator.fit(X, y).objective_
    monkeypatch.setattr(sample, "_MANY_COLUMNS", 0)
    assert sparse.issparse(fm.LeastSquaresRegressor().sample(X, y).x.stored)
    assert estimator.fit(X, y).objective_ == pytest.approx(expected, rel=1e-6)


def test_sparse_storage_changes_no_tw_fit(monkeypatch):
    """T_W has no tie-break, so its aliased estimates are not compared."""
    X, y = levels_data(0, 150, 14)
    y = fm.triangular(y, *np.random.default_rng(0).uniform(0.2, 1, (2, len(y))))
    expected = fm.TWRegressor(n_starts=1, prove=False).fit(X, y)
    monkeypatch.setattr(sample, "_MANY_COLUMNS", 0)
    fitted = fm.TWRegressor(n_starts=1, prove=False).fit(X, y)
    assert fitted.objective_ == pytest.approx(expected.objective_, rel=1e-6)
    assert np.array(fitted.predict(X).parts) == pytest.approx(np.array(expected.predict(X).parts), abs=1e-4)


@pytest.mark.parametrize("estimator", [fm.TanakaRegressor, fm.LeastAbsoluteRegressor, fm.LeastSquaresRegressor])
def test_powers_of_a_year_beside_many_levels_fit_as_well_as_centred_ones(estimator):
    X, y = levels_data(2, 1500, 240)
    t = np.random.default_rng(0).integers(-10, 11, len(y))
    y, shape = y + 0.01 * t**3, {"formula": "g + t + I(t ** 2) + I(t ** 3)"}
    centred, raw = (estimator(**shape).fit(X.assign(t=t + shift), y) for shift in (0.0, 2010.0))
    if estimator is fm.TanakaRegressor:  # its spreads depend on the origin, so only the centres' span is the same
        hold = {"constraints": lambda m: [m.spread[j] == 0 for j in m.terms if "t" in j and j != "intercept"]}
        centred, raw = (estimator(**shape, **hold).fit(X.assign(t=t + shift), y) for shift in (0.0, 2010.0))
    assert raw.objective_ == pytest.approx(centred.objective_, rel=1e-6)


@pytest.mark.parametrize("estimator", [fm.TanakaRegressor(), fm.LeastAbsoluteRegressor(formula="x + g")])
def test_memory_grows_with_the_nonzeros(estimator):
    X, y = levels_data(0, 12_000, 1500)
    estimator.fit(X, y)
    tracemalloc.start()
    estimator.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000 * 1500 * 8 / 3  # a third of one dense copy of the inputs


@pytest.mark.parametrize("formula", [None, "x + id", "x + a:b"])
def test_too_many_terms_are_refused_by_name(formula):
    rows = np.arange(12_000)
    X = pd.DataFrame({"x": rows % 7, "id": pd.Categorical(rows), "a": pd.Categorical(rows % 99)})
    X["b"] = pd.Categorical(rows % 101)
    cause = "'a:b' alone makes 9,999" if formula == "x + a:b" else "'id' alone makes 12,000"
    with pytest.raises(fm.InputError, match=f"the limit is 5,000. {cause}"):
        fm.TanakaRegressor(formula=formula).fit(X, 1.0 * rows)
    assert fm.TanakaRegressor(formula="x").fit(X, 1.0 * rows).terms_ == ["intercept", "x"]


@pytest.mark.parametrize("estimator", [fm.TanakaRegressor, fm.LeeTanakaRegressor])
def test_a_start_from_piqp_changes_no_estimate(estimator):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 6, (400, 45))
    y = X @ random.normal(size=45) + random.normal(size=400)
    started, alone = estimator().fit(X, y), estimator(solver={"start": None}).fit(X, y)
    assert [{stage.solver for stage in e.result_.stages} for e in (started, alone)] == [{"piqp", "highs"}, {"highs"}]
    assert started.result_.solver == "highs"
    assert started.estimates_.to_numpy() == pytest.approx(alone.estimates_.to_numpy(), abs=1e-7)
    assert estimator(solver="piqp").fit(X, y).objective_ == pytest.approx(alone.objective_, rel=1e-8)


def test_an_infeasible_wide_model_is_said_to_be():
    X, y = levels_data(0, 600, 120)
    with pytest.raises(fm.InfeasibleError):
        fm.TanakaRegressor(constraints=lambda m: [sum(m.spread.values()) <= 1e-3]).fit(X, y)


def at_most(count, big):
    def select(m):
        m.used = pyo.Var(list(m.terms)[1:], domain=pyo.Binary)
        limits = [abs(m.center[j]) <= big * used for j, used in m.used.items()]
        return [*limits, sum(m.used.values()) <= count]

    return select


@pytest.mark.parametrize(("seed", "big"), [(0, 10), (1, 1e3), (2, 1e9)])
def test_selection_on_many_rows_is_the_best_of_all_subsets(seed, big):
    random = np.random.default_rng(seed)
    X = random.normal(size=(700, 6)) + random.normal(size=(700, 1))
    y = X @ random.normal(size=6) + random.standard_t(3, 700)
    subsets = (sparse.csr_array(np.c_[np.ones(700), X[:, chosen]]) for chosen in combinations(range(6), 3))
    fitted = fm.LeastAbsoluteRegressor(constraints=at_most(3, big)).fit(X, y)
    assert fitted.objective_ == pytest.approx(min(least_absolute_optimum(design, y) for design in subsets))
    assert (fitted.result_.status, fitted.result_.problem_class) == ("optimal", "MILP")
    assert np.count_nonzero(fitted.coef_.center) == sum(fitted.result_.variables["used"].values()) == 3
    with pytest.raises(fm.InfeasibleError):
        fm.LeastAbsoluteRegressor(constraints=at_most(-1, big)).fit(X, y)


@pytest.mark.parametrize(("count", "solver"), [(200, "highs"), (900, "piqp")])
def test_least_squares_on_a_category_gives_its_means(count, solver):
    X, y = levels_data(0, 4 * count, count)
    fitted = fm.LeastSquaresRegressor().fit(X[["g"]], y)
    means = pd.Series(y).groupby(X.g, observed=True).transform("mean")
    assert fitted.predict(X[["g"]]).center == pytest.approx(means.to_numpy(), abs=1e-9)
    assert (fitted.result_.solver, fitted.result_.status) == (solver, "optimal")


@pytest.mark.needs("ipopt")
@pytest.mark.parametrize("seed", range(2))
def test_a_wide_band_qp_is_that_of_ipopt(seed):
    X, y = levels_data(seed, 900, 160)
    ours, theirs = (fm.LeeTanakaRegressor(solver=solver).fit(X, y) for solver in (None, "ipopt"))
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=1e-9)
    assert ours.predict(X).center == pytest.approx(theirs.predict(X).center, abs=1e-6)


def test_levels_without_rows_move_no_estimate():
    codes, y = np.loadtxt(DATA / "empty_levels.csv", delimiter=",", skiprows=1).T
    X = pd.DataFrame({"g": pd.Categorical(codes.astype(int), range(40))})
    fitted = fm.LeastSquaresRegressor().fit(X, y)
    without = fm.LeastSquaresRegressor().fit(X.apply(lambda g: g.cat.remove_unused_categories()), y).estimates_
    assert fitted.estimates_.to_numpy() == pytest.approx(without.reindex(fitted.estimates_.index).fillna(0), abs=1e-3)


def test_storage_changes_no_tie_break_among_gross_outliers(monkeypatch):
    X, y = levels_data(0, 3500, 110, 20)
    y = y + np.random.default_rng(0).standard_cauchy(len(y))
    expected = fm.TanakaRegressor().fit(X, y).estimates_
    monkeypatch.setattr(sample, "_MANY_COLUMNS", np.inf)
    assert fm.TanakaRegressor().fit(X, y).estimates_.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)


def test_a_degenerate_wide_qp_is_solved():
    """Integer noise in large units: many rows bind, and the spreads' cost is near the rounding of the centres'."""
    X, y = levels_data(1, 1500, 160)
    X, y = X[["g"]].assign(h=pd.Categorical(X.g.cat.codes // 5)), 1e6 * (y - 2 * X.x)
    fitted = fm.LeeTanakaRegressor().fit(X, y)
    assert fm.metrics.coverage(y, fitted.predict(X)) == 1
    pull = 1 + 1e-5 * fitted.predict(X).area.max()  # on a level's centre: k2, and eps times a spread
    assert fitted.predict(X).center == pytest.approx(y.groupby(X.g, observed=True).transform("mean"), abs=pull)
