import json
import os
import sys
from contextlib import redirect_stderr
from dataclasses import replace

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from support import DATA, fuzzy_data, parts

import fuzzymodels as fm
import fuzzymodels.progress

BEST_KNOWN = json.loads((DATA / "tw" / "best_known_losses.json").read_text())  # from long searches, not proofs


def loss(coefficients, X, y):
    """By the public arithmetic, one term at a time."""
    fit = coefficients[0]
    for coefficient, name in zip(coefficients[1:], X, strict=True):
        fit = fm.add(fit, fm.multiply(coefficient, X[name], "weakest"), "weakest")
    return fm.squared_distance(fit, y).sum()


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_the_best_known_losses(name, solver):
    table = fm.read_table(DATA / "tw" / name)
    X, y = table.drop(columns="y"), table["y"]
    fitted = fm.TWRegressor(solver=solver).fit(X, y)
    assert fitted.objective_ <= 1.001 * BEST_KNOWN[name]
    assert fitted.objective_ == pytest.approx(loss(list(fitted.coefficients_), X, y), rel=1e-12)
    assert (fitted.result_.status, fitted.result_.solver) == ("best found", solver)
    for term, sign in fitted.signs_.items():
        assert min(sign * end for end in fitted.coefficients_[term].support) >= 0


@pytest.mark.parametrize("seed", range(6))
def test_noise_free_data_has_zero_loss(seed):
    X, y = fuzzy_data(seed, columns=1 + seed % 3, noise=0, low=[1, -7][seed % 2])
    assert fm.TWRegressor().fit(X, y).objective_ < 1e-12


def test_any_mix_of_columns():
    random = np.random.default_rng(0)
    x = random.uniform(-5, 5, (3, 40))
    X = pd.DataFrame({"crisp": x[0], "interval": fm.interval(x[1], x[1] + 1), "triangle": fm.triangular(x[2], 0.5)})
    y = fm.crisp(1)
    for name, slope in zip(X, [fm.triangular(0.1, 0.3), fm.triangular(-2, 0.2), fm.interval(1, 1.5)], strict=True):
        y = fm.add(y, fm.multiply(slope, X[name], "weakest"), "weakest")
    fitted = fm.TWRegressor().fit(X, y)
    assert fitted.objective_ < 1e-12
    assert fitted.signs_ == {"interval": -1, "triangle": 1}


def test_the_default_is_reproducible_and_needs_no_ipopt(monkeypatch):
    X, y = fuzzy_data(1)
    first = fm.TWRegressor().fit(X, y)
    assert (parts(first) == parts(fm.TWRegressor().fit(X, y))).all()
    monkeypatch.setitem(sys.modules, "cyipopt", None)
    alone = fm.TWRegressor().fit(X, y)
    assert (alone.result_.solver, alone.objective_) == ("highs", pytest.approx(first.objective_, rel=1e-5))
    assert "not a proven optimum" in alone.summary()


def test_an_unidentified_spread_is_reported_with_its_range():
    data = replace(fm.load_dataset("sun_lu"), frame=fm.datasets.make_sun_lu(random_state=1))
    fitted = fm.TWRegressor().fit(data.X, data.y)
    low, high = fitted.unidentified_["intercept", "right"]
    assert low == fitted.intercept_.right == 0
    assert high == pytest.approx(1.5, abs=0.1)
    assert f"right 0.0000 to {high:.4f}" in fitted.summary()
    losses = [
        loss([fm.trapezoidal(*fitted.intercept_.parts[:3], r), *fitted.coef_], data.X, data.y)
        for r in (high, high + 0.1)
    ]
    assert losses[0] == pytest.approx(fitted.objective_, rel=1e-12)
    assert losses[1] > 1.0001 * fitted.objective_
    for hook in ("constraints", "extend"):
        bounded = fm.TWRegressor(**{hook: lambda m: m.right["intercept"] >= 0.4}).fit(data.X, data.y)
        assert bounded.unidentified_["intercept", "right"] == pytest.approx((0.4, high), rel=1e-4)


@pytest.mark.parametrize("low", [1, -7])
def test_the_built_model_is_exact(low):
    """At any coefficients, the constraints leave each fitted spread one value: the maximum."""
    X, y = fuzzy_data(2, rows=6, low=low)
    fitted = fm.TWRegressor().fit(X, y)
    model = fm.TWRegressor(signs=fitted.signs_).build(X, y)
    assert model.selector[next(iter(model.selector))].is_continuous()
    for part in fitted.parts_:
        for term, value in fitted.coefficients_.items():
            model.component(part)[term].fix(getattr(value, part))
    for sense in (1, -1):
        trial = model.clone()
        trial.objective.set_value(sense * sum(trial.fit_left[i] + trial.fit_right[i] for i in trial.rows))
        fm.solve(trial)
        assert_allclose([trial.fit_left[i].value for i in trial.rows], fitted.predict(X).left, atol=1e-7)
        assert pyo.value(trial.loss) == pytest.approx(fitted.objective_, rel=1e-6)


def test_limits_from_extend_guide_the_search(solver):
    X, y = fuzzy_data(3, rows=15)
    limit = 0.7 * y.left.max()

    def cap(m):
        m.cap = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_left[i] <= limit)

    fitted = fm.TWRegressor(extend=cap, n_starts=6, solver=solver).fit(X, y)
    assert fitted.predict(X).left.max() == pytest.approx(limit, rel=1e-5)
    assert fitted.objective_ == pytest.approx(loss(list(fitted.coefficients_), X, y), rel=1e-4)


@pytest.mark.needs("ipopt")
def test_hooks_that_only_ipopt_takes():
    X, y = fuzzy_data(4, rows=12, columns=1)

    def cover(m):
        m.cover = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_left[i] >= m.y_left[i])

    assert (fm.TWRegressor(extend=cover, n_starts=4).fit(X, y).predict(X).left >= y.left - 1e-5).all()
    with pytest.raises(fm.SolverUnavailableError):
        fm.TWRegressor(extend=cover, n_starts=4, solver="highs").fit(X, y)
    small = fm.TWRegressor(constraints=lambda m: m.center["a"] ** 2 <= 0.09, n_starts=2).fit(X, y)
    assert abs(small.coef_[0].center) == pytest.approx(0.3, abs=1e-5)


def test_a_named_solver_is_not_replaced_in_the_search(solver):
    def beyond_it(m):
        m.on = pyo.Var(domain=pyo.Binary if solver == "ipopt" else pyo.UnitInterval)
        return m.left["a"] <= m.on if solver == "ipopt" else m.left["a"] ** 2 <= m.on

    with pytest.raises(fm.SolverUnavailableError):
        fm.TWRegressor(constraints=beyond_it, solver=solver, n_starts=1).fit(*fuzzy_data(0, 8, 1))


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    termios = pytest.importorskip("termios")
    monkeypatch.setattr(fuzzymodels.progress, "DELAY", 0)
    fm.TWRegressor(n_starts=1).fit(*fuzzy_data(0))
    assert capsys.readouterr().err == ""
    screen, terminal = os.openpty()
    os.set_blocking(screen, False)
    termios.tcsetwinsize(terminal, (24, 80))
    with os.fdopen(terminal, "w") as stream, redirect_stderr(stream):
        fm.TWRegressor(n_starts=1).fit(*fuzzy_data(0))
        assert b"T_W starts" in os.read(screen, 1000)


def test_many_rows_fit_at_least_as_well_as_a_sample():
    X, y = fuzzy_data(5, rows=15_000)
    from_sample = fm.TWRegressor().fit(X[:500], y[:500])
    assert fm.TWRegressor().fit(X, y).objective_ < loss(list(from_sample.coefficients_), X, y)


@pytest.mark.parametrize("kind", ["bisquare", "huber"])
def test_a_robust_loss_resists_outliers(kind):
    errors = []
    for seed in range(9):
        X, y = fuzzy_data(seed, rows=50, columns=1, noise=0.1)
        truth = parts(fm.TWRegressor(n_starts=4).fit(*fuzzy_data(seed, rows=50, columns=1, noise=0)))[:2]
        robust = fm.TWRegressor(loss=kind, n_starts=4).fit(X, y + 10 * (np.arange(50) < 5))
        clean = fm.TWRegressor(n_starts=4).fit(X[5:], y[5:])
        errors.append([np.abs(parts(fit)[:2] - truth).mean() for fit in (robust, clean)])
        assert robust.robust_weights_[:5].max() < 0.05
    robust_error, clean_error = np.median(errors, axis=0)
    assert robust_error <= 2 * clean_error
