import itertools

import numpy as np
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support import awkward_data, crisp_data, fuzzy_output, parts, tanaka_by_scipy

import fuzzymodels as fm


def test_the_education_data(pupils, solver):
    fitted = fm.TanakaRegressor(h=0.5, solver=solver).fit(*pupils)
    assert fitted.objective_ == pytest.approx(13.0749, abs=5e-5)
    assert_allclose(
        parts(fitted)[[0, 2]], [[0.3405, 0.1614, 0.5617, -0.4746, 0.0857], [0, 0, 0.3707, 0.0243, 0.4662]], atol=5e-5
    )
    assert {stage.solver for stage in fitted.result_.stages} == {solver}
    for text in ("math_achievement = (0.3405)", "13.0749", "TU           26.1498", "MDM", "IC", "credibility"):
        assert text in fitted.summary()


@pytest.mark.parametrize("rows", [15, 600])
@pytest.mark.parametrize("make", [crisp_data, fuzzy_output])
@pytest.mark.parametrize(("symmetric", "intercept"), list(itertools.product([True, False], repeat=2)))
def test_the_optimum_matches_scipy(make, rows, symmetric, intercept):
    X, y = make(rows, rows)
    fitted = fm.TanakaRegressor(0.4, symmetric, fit_intercept=intercept).fit(X, y)
    assert fitted.objective_ == pytest.approx(tanaka_by_scipy(X, y, 0.4, intercept=intercept), rel=1e-9)
    assert fitted.objective_ == pytest.approx(fitted.predict(X).spread.sum(), rel=1e-12)
    assert fm.metrics.mean_membership.rows(y, fitted.predict(X)).min() == pytest.approx(0.4, abs=1e-9)


@pytest.mark.parametrize("seed", range(50))
def test_awkward_data_gives_one_answer(seed, solver):
    X, y = awkward_data(seed)
    random, symmetric = np.random.default_rng(seed), seed % 2 == 0
    order, units = random.permutation(len(y)), 10.0 ** random.integers(-10, 13, X.shape[1] + 1)
    plain = fm.TanakaRegressor(0.3, symmetric).fit(X, y)
    other = fm.TanakaRegressor(0.3, symmetric, solver=solver).fit(X[order] * units[1:], y[order] * units[0])
    sizes = np.r_[1, np.abs(X).max(axis=0) + 1e-3] / (np.abs(y).max() or 1)
    assert_allclose(parts(other) * np.r_[1, units[1:]] / units[0] * sizes, parts(plain) * sizes, atol=1e-7)
    assert plain.objective_ == pytest.approx(tanaka_by_scipy(X, y, 0.3), rel=1e-7, abs=1e-7)


def test_ties_go_to_least_squares_and_then_the_least_norm(solver):
    # Every line between these rows has the same spread; y = x is the closest.
    X, y = np.array([[0], [0], [1], [1], [2], [2]]), np.array([-0.5, 0.5, -1, 3, 1.5, 2.5])
    fixed = fm.TanakaRegressor(solver=solver, constraints=lambda m: m.spread["x0"] == 0)
    assert_allclose(parts(fixed.fit(X, y))[[0, 2]], [[0, 1], [2, 0]], atol=1e-9)
    twice = fm.TanakaRegressor(solver=solver).fit(np.c_[X, 10 * X], y)
    assert twice.coef_.center[0] == pytest.approx(10 * twice.coef_.center[1])


def test_an_exact_fit_has_no_spread(solver):
    X, _ = crisp_data(0, 500)
    fitted = fm.TanakaRegressor(0.5, solver=solver).fit(X, 2 + X @ [1, 0, -3])
    assert_allclose(parts(fitted)[0], [2, 1, 0, -3], atol=1e-12)
    assert (fitted.objective_, fitted.statistics_["MDM"], fitted.statistics_["credibility"].left_out) == (0, 1, 500)


def test_a_large_level_does_not_hide_the_noise(solver):
    X, y = crisp_data(1, 300)
    shifted = fm.TanakaRegressor(solver=solver).fit(X, y + 1e9)
    assert shifted.objective_ == pytest.approx(tanaka_by_scipy(X, y), rel=1e-5)


@pytest.mark.parametrize("symmetric", [True, False])
def test_the_working_set_equals_the_whole_model(symmetric):
    X, y = fuzzy_output(3, 1500)
    hook = {"constraints": lambda m: [m.center["a"] >= 0.5, m.left["b"] == 2 * m.right["c"]]}
    fast, whole = (fm.TanakaRegressor(0.2, symmetric, **hook, extend=e).fit(X, y) for e in (None, lambda m: None))
    assert_allclose(parts(fast), parts(whole), atol=1e-8)
    model = fast.build(X, y)
    assert len(model.lower) == len(model.upper) == 1500
    pyo.SolverFactory("highs").solve(model)
    assert pyo.value(model.objective) == pytest.approx(fast.objective_, rel=1e-7)


@pytest.mark.parametrize("problem", ["max", "conjunction"])
def test_the_other_problems_for_fuzzy_y(problem, solver):
    X, y = crisp_data(4, 400)
    X["rare"] = np.arange(400) == 123
    y = fm.triangular(y, 5 if problem == "max" else 0.5)
    fitted = fm.TanakaRegressor(0.2, problem=problem, solver=solver).fit(X, y)
    assert fitted.objective_ == pytest.approx(tanaka_by_scipy(X, y, 0.2, problem=problem), rel=1e-8)


def test_infeasible_fits_raise(solver):
    X, y = fuzzy_output(0)
    with pytest.raises(fm.InfeasibleError, match="max problem"):
        fm.TanakaRegressor(problem="max", solver=solver).fit(X, y)
    with pytest.raises(fm.InfeasibleError):
        fm.TanakaRegressor(fit_intercept=False, solver=solver).fit([[0.0], [1.0]], [1e-10, 1e-10])


def test_binary_selection_matches_enumeration(pupils):
    X, y = pupils

    def two_inputs(m):
        m.used = pyo.Var(X.columns, domain=pyo.Binary)
        yield sum(m.used.values()) <= 2
        for name in X:
            yield from (m.spread[name] + sign * m.center[name] <= 10 * m.used[name] for sign in (1, -1))

    fitted = fm.TanakaRegressor(constraints=two_inputs).fit(X, y)
    by_pair = {pair: tanaka_by_scipy(X[list(pair)], y) for pair in itertools.combinations(X, 2)}
    assert (fitted.result_.solver, fitted.result_.problem_class) == ("highs", "MILP")
    assert fitted.objective_ == pytest.approx(min(by_pair.values()))
    assert tuple(name for name in X if fitted.result_.variables["used"][name]) == min(by_pair, key=by_pair.get)


def test_many_added_variables_keep_the_tie_break(solver):
    def soften(m):
        m.slack = pyo.Var(m.rows, domain=pyo.NonNegativeReals)
        for i in m.rows:
            m.lower[i] = m.lower[i].body - m.slack[i] <= m.lower[i].upper
            m.upper[i] = m.upper[i].body + m.slack[i] >= m.upper[i].lower
        m.objective.expr += 5 * sum(m.slack.values())

    X, y = crisp_data(5, 500, 2)
    plain = fm.TanakaRegressor(symmetric=False, extend=soften).fit(X, y)
    other = fm.TanakaRegressor(symmetric=False, extend=soften, solver=solver).fit(X[::-1], y[::-1] * 1e-8)
    assert_allclose(parts(other) * 1e8, parts(plain), atol=1e-5)
    assert_allclose(plain.coef_.center, np.linalg.lstsq(np.c_[np.ones(500), X], y)[0][1:], atol=0.2)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("problem", ["min", "max"])
def test_leaving_rows_out_matches_enumeration(count, problem):
    X, y = crisp_data(6, 14, 1)
    y[3] += 15
    y, X.index = fm.triangular(y, 4), [f"r{row}" for row in range(14)]
    kept = {out: np.delete(np.arange(14), out) for out in itertools.combinations(range(14), count)}
    optima = {out: value for out, rows in kept.items() if (value := tanaka_by_scipy(X, y, kept=rows, problem=problem))}
    best = (max if problem == "max" else min)(optima, key=optima.get)
    fitted = fm.TanakaRegressor(problem=problem, max_outliers=count).fit(X, y)
    assert fitted.objective_ == pytest.approx(optima[best])
    assert fitted.outliers_ == [f"r{row}" for row in best]
    assert "r3" in fitted.summary()
    assert fm.solve(fitted.build(X, y)).objective == pytest.approx(optima[best])


def test_influence_matches_refits():
    X, y = crisp_data(7, 120, 2)
    gains = [1 - tanaka_by_scipy(X, y, kept=np.arange(120) != row) / tanaka_by_scipy(X, y) for row in range(120)]
    assert_allclose(fm.influence(fm.TanakaRegressor(), X, y), gains, atol=1e-9)


def test_lee_tanaka_matches_slsqp(solver):
    X, y = fuzzy_output(8, 25, 1)
    design, (low, high) = np.c_[np.ones(25), X], y.cut(0.3)
    plus, minus = np.maximum(design, 0), np.maximum(-design, 0)

    def band(v):
        return design @ v[:2], plus @ v[2:4] + minus @ v[4:], plus @ v[4:] + minus @ v[2:4]

    def loss(v):
        centre, left, right = band(v)
        return 2 * np.sum((y.center - centre) ** 2) + 3 * 0.7 * np.sum(left + right) + 1e-5 * v[2:] @ v[2:]

    def slack(v):
        centre, left, right = band(v)
        return np.r_[low - centre + 0.7 * left, centre + 0.7 * right - high]

    bounds = [(None, None)] * 2 + [(0, None)] * 4
    reference = minimize(loss, np.ones(6), bounds=bounds, constraints={"type": "ineq", "fun": slack}, tol=1e-12)
    assert fm.LeeTanakaRegressor(0.3, 2, 3, solver=solver).fit(X, y).objective_ == pytest.approx(
        reference.fun, rel=1e-7
    )


@pytest.mark.parametrize("h", [-0.1, 1, np.nan, "0.5", None])
def test_h_must_lie_in_the_unit_interval(pupils, h):
    with pytest.raises(fm.InputError, match=r"h must be a number in \[0, 1\)"):
        fm.TanakaRegressor(h).fit(*pupils)
