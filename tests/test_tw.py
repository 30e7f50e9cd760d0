import json
import os
import re
from contextlib import redirect_stderr
from dataclasses import replace

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from support import DATA, fuzzy_data, parts

import fuzzymodels as fm
import fuzzymodels.common.progress
import fuzzymodels.search.tw.patterns
from fuzzymodels.search.tw.spreads import best_spreads

BEST_KNOWN = json.loads((DATA / "tw" / "best_known_losses.json").read_text())  # from long searches, not proofs


def loss(coefficients, X, y):
    """By the public arithmetic, one term at a time."""
    fit = coefficients[0]
    for coefficient, name in zip(coefficients[1:], X, strict=True):
        fit = fm.add(fit, fm.multiply(coefficient, X[name], "weakest"), "weakest")
    return fm.squared_distance(fit, y).sum()


def stored(name):
    table = fm.read_table(DATA / "tw" / name)
    return table.drop(columns="y"), table["y"]


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_the_search_alone_meets_the_best_known_losses(name, solver):
    X, y = stored(name)
    fitted = fm.TWRegressor(solver=solver, prove=False).fit(X, y)
    assert fitted.objective_ <= 1.001 * BEST_KNOWN[name]
    assert fitted.objective_ == pytest.approx(loss(list(fitted.coefficients_), X, y), rel=1e-12)
    assert (fitted.result_.status, fitted.result_.solver) == ("best found", solver)
    assert 0 < fitted.result_.bound < BEST_KNOWN[name]
    for term, sign in fitted.signs_.items():
        assert min(sign * end for end in fitted.coefficients_[term].support) >= 0


def assert_proven(fitted, known):
    """`known` is the loss of allowed coefficients that were found in another way."""
    result = fitted.result_
    assert (result.status, result.message) == ("optimal", "")
    assert 0.999 * fitted.objective_ <= result.bound <= known
    assert result.gap == pytest.approx(1 - result.bound / fitted.objective_)


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_one_start_and_the_proof_meet_the_best_known_losses(name):
    """The default work is enough for up to three inputs."""
    X, y = stored(name)
    fitted = fm.TWRegressor(n_starts=1, prove=X.shape[1] > 3 or "auto", solver="highs").fit(X, y)
    assert_proven(fitted, BEST_KNOWN[name])
    assert fitted.objective_ == pytest.approx(loss(list(fitted.coefficients_), X, y), rel=1e-12)
    assert [stage.solver for stage in fitted.result_.stages if stage.name == "proof"] == ["fuzzymodels"]


def test_the_bound_covers_exactly_the_allowed_signs():
    X, y = fuzzy_data(1, rows=10, noise=1)
    patterns = [{"a": a, "b": b} for a in (1, -1) for b in (1, -1)]
    losses = [fm.TWRegressor(signs=signs, prove=False).fit(X, y).objective_ for signs in patterns]
    assert max(losses) > 1.1 * min(losses)
    for signs, known in zip(patterns, losses, strict=True):
        assert_proven(fm.TWRegressor(signs=signs).fit(X, y), known)
    assert_proven(fm.TWRegressor(n_starts=1).fit(X, y), min(losses))
    assert fm.TWRegressor(prove=False).fit(X, y).result_.bound <= min(losses)


def test_the_proof_finds_signs_that_the_search_missed(monkeypatch):
    X, y = fuzzy_data(0, rows=14)
    best = fm.TWRegressor(prove=False).fit(X, y)
    wrong = np.array([0.0, *(-sign for sign in best.signs_.values())])
    monkeypatch.setattr(fuzzymodels.search.tw.patterns, "starting_signs", lambda *_: (wrong, []))
    missed, proven = (fm.TWRegressor(prove=prove).fit(X, y) for prove in (False, True))
    assert missed.result_.bound <= best.objective_ < missed.objective_ / 2
    assert_proven(proven, best.objective_)
    assert (proven.signs_, proven.objective_) == (best.signs_, pytest.approx(best.objective_, rel=1e-6))
    assert fm.TWRegressor().build(X, y).loss() == pytest.approx(best.objective_, rel=1e-6)


def shared_limit(m):
    m.limit = pyo.Var()
    return [m.left["a"] <= m.limit, m.right["b"] <= m.limit, m.limit + m.left["intercept"] <= 0.1]


def tied_by_a_variable(m):
    m.t, m.unused = pyo.Var(), pyo.Var(bounds=(1, None))
    return [m.center["a"] == m.t, m.center["b"] == 2 * m.t, m.unused >= m.center["a"]]


# Each hook, and the same constraints on the coefficients alone.
RESTATED = {
    "a limit": (shared_limit, lambda m: [s + m.left["intercept"] <= 0.1 for s in (m.left["a"], m.right["b"])]),
    "equations": (tied_by_a_variable, lambda m: m.center["b"] == 2 * m.center["a"]),
    "abs": (
        lambda m: abs(m.center["a"]) + abs(m.center["b"]) <= 1.5,
        lambda m: [a * m.center["a"] + b * m.center["b"] <= 1.5 for a in (1, -1) for b in (1, -1)],
    ),
    "fixed": (lambda m: m.left["intercept"].fix(3), lambda m: m.left["intercept"] == 3),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", RESTATED)
def test_linear_constraints_are_proven(name, seed):
    (X, y), (hook, restated) = fuzzy_data(seed, rows=14), RESTATED[name]
    known = fm.TWRegressor(constraints=restated, prove=False).fit(X, y).objective_
    assert known > 1.002 * fm.TWRegressor(prove=False).fit(X, y).objective_
    fitted = fm.TWRegressor(constraints=hook, n_starts=1).fit(X, y)
    assert_proven(fitted, known)
    assert fitted.objective_ == pytest.approx(known, rel=1e-3)


@pytest.mark.parametrize("distance", ["diamond", fm.Distance(1, 2, -1.5)])
def test_weights_distances_crisp_columns_and_inputs_across_zero_are_proven(distance):
    X, y = fuzzy_data(3, rows=12, low=-5)
    X, counts = X.assign(b=X["b"].array.center), np.resize([2, 0, 1, 3], 12)
    rows = np.repeat(np.arange(12), counts)
    known = fm.TWRegressor(distance=distance, prove=False).fit(X.iloc[rows], y[rows]).objective_
    assert_proven(fm.TWRegressor(distance=distance, n_starts=1).fit(X, y, sample_weight=counts), known)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"loss": "huber"}, "a robust loss"),
        ({"extend": lambda m: None}, "a changed model"),
        ({"constraints": lambda m: m.core_order.deactivate()}, "own declaration"),
        ({"constraints": lambda m: setattr(m.left["intercept"], "domain", pyo.Reals)}, "own"),
        pytest.param({"constraints": lambda m: m.center["a"] ** 2 <= 9}, "linear", marks=pytest.mark.needs("ipopt")),
        pytest.param(
            {"constraints": lambda m: setattr(m.left["a"], "domain", pyo.Binary)},
            "continuous",
            marks=pytest.mark.needs("scip"),
        ),
    ],
)
def test_what_the_proof_does_not_cover_has_no_bound(options, reason):
    result = fm.TWRegressor(n_starts=2, prove=True, **options).fit(*fuzzy_data(0, 30, 1, noise=0.01)).result_
    assert (result.bound, result.gap) == (None, None)
    assert result.status != "optimal"
    assert reason in result.message


def test_the_solvers_limits_apply_to_the_proof(capsys):
    name = "tw_04_n24_p2.csv"
    loose, tight = (fm.TWRegressor(solver={"gap": gap}).fit(*stored(name)) for gap in (0.2, 1e-5))
    assert tight.result_.gap <= 1e-5 < 1e-3 < loose.result_.gap <= 0.2
    assert "best found: the best of 30 starts, not a proven optimum; the gap is within" in loose.summary()
    assert capsys.readouterr().out == ""
    fm.TWRegressor(solver={"log": True}).fit(*stored(name))
    assert "T_W proof: a gap of" in capsys.readouterr().out
    X, y = fuzzy_data(0, 40, 8, low=-7)  # its proof would take days
    late = fm.TWRegressor(n_starts=1, prove=True, solver={"time_limit": 1}).fit(X, y).result_
    assert "time limit" in late.message
    assert 0 <= late.bound < late.objective


@pytest.mark.parametrize("seed", [8, 10])
def test_more_work_is_advised_only_where_it_can_help(seed):
    X, y = fuzzy_data(seed, 15, 1)
    assert "prove=True" in fm.TWRegressor(prove=False).fit(X, y).result_.message
    unbounded = X.assign(constant=2.0, faint=fm.triangular(np.ones(15), 1e-13))
    usual, longer = (fm.TWRegressor(prove=effort).fit(unbounded, y).result_ for effort in ("auto", True))
    helps = longer.bound > usual.bound * (1 + 1e-9)
    assert usual.message.endswith("works on the gap for longer" if helps else "the proof can get no further")


@pytest.mark.needs("scip")
def test_a_global_solvers_bound_holds_for_given_signs_only():
    def binary_selectors(m):
        m.selector.domain = pyo.Binary
        for part in (m.core_low, m.core_high, m.left, m.right):
            for variable in part.values():
                variable.bounds = (variable.lb if variable.has_lb() else -10, 10)

    X, y = fuzzy_data(0, 4, 1, noise=0.5)
    ours = fm.TWRegressor(solver={"gap": 1e-5}).fit(X, y)
    by_scip = fm.TWRegressor(extend=binary_selectors, solver={"use": "scip", "time_limit": 60})
    assert by_scip.fit(X, y).result_.bound is None
    result = by_scip.set_params(signs=ours.signs_).fit(X, y).result_
    assert (result.status, result.bound) == ("optimal", pytest.approx(ours.result_.bound, rel=1e-4))


@pytest.mark.parametrize("value", ["yes", 1, None, np.ones(2)])
def test_prove_is_checked(value):
    with pytest.raises(fm.InputError, match='prove must be "auto", True or False'):
        fm.TWRegressor(prove=value).fit(*fuzzy_data(0))


@pytest.mark.parametrize("seed", range(6))
def test_noise_free_data_has_zero_loss(seed):
    X, y = fuzzy_data(seed, columns=1 + seed % 3, noise=0, low=[1, -7][seed % 2])
    result = fm.TWRegressor().fit(X, y).result_
    assert result.bound <= result.objective < 1e-12
    assert (result.status, result.gap) == ("optimal", 0)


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


def test_the_default_is_reproducible_and_needs_no_ipopt(request):
    X, y = fuzzy_data(1)
    first = fm.TWRegressor().fit(X, y)
    assert (parts(first) == parts(fm.TWRegressor().fit(X, y))).all()
    request.getfixturevalue("no_ipopt")
    alone = fm.TWRegressor().fit(X, y)
    assert (alone.result_.solver, alone.objective_) == ("highs", pytest.approx(first.objective_, rel=1e-5))
    assert re.search(r"status +optimal\n", alone.summary())
    assert "not a proven optimum" in fm.TWRegressor(prove=False).fit(X, y).summary()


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
    monkeypatch.setattr(fuzzymodels.common.progress, "DELAY", 0)
    fm.TWRegressor(n_starts=1).fit(*fuzzy_data(0))
    assert capsys.readouterr().err == ""
    screen, terminal = os.openpty()
    os.set_blocking(screen, False)
    termios.tcsetwinsize(terminal, (24, 80))
    with os.fdopen(terminal, "w") as stream, redirect_stderr(stream):
        fm.TWRegressor(n_starts=1).fit(*fuzzy_data(0))
        shown = os.read(screen, 4000)
        assert b"T_W starts" in shown
        assert b"T_W proof" in shown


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


def test_the_best_spread_of_each_point_beats_a_grid():
    random = np.random.default_rng(0)
    factors, weights = random.random(12) * (np.arange(12) % 3 > 0), random.lognormal(size=12)
    others, ideal = random.random((2, 50, 12))
    low = random.uniform(0, 1, 50) * random.integers(0, 2, 50)
    high = np.where(np.arange(50) % 2, np.inf, low + random.random(50))
    best = best_spreads(factors, others, ideal, weights, low, high)
    best = np.where(np.isnan(best), low, best)

    def losses(spreads):
        return (np.maximum(spreads[..., None] * factors, others) - ideal) ** 2 @ weights

    assert ((low <= best) & (best <= high)).all()
    assert (losses(best) <= losses(np.linspace(low, np.minimum(high, 10), 2000)).min(axis=0) + 1e-12).all()


@pytest.mark.parametrize("low", [1, -5])
def test_a_batch_of_steps_is_exact_and_agrees_with_the_solver(low):
    X, y = fuzzy_data(0, 20, low=low)
    estimator = fm.TWRegressor(constraints=tied_by_a_variable, prove=False, n_starts=1)
    declaration = estimator.declaration(estimator.sample(X, y, np.arange(1.0, 21)), fm.Solvers())
    descent, point = estimator.fitter(declaration, fm.Solvers()).minimise().minimum
    random, size = np.random.default_rng(0), descent.size
    z = point.z + 0.1 * random.normal(size=(5, len(point.z)))
    grams, step = descent.models.grams(z, descent.blocks), 1e-5 * random.normal(size=len(point.z))
    with_one = np.append(step[:size], 1)
    assert_allclose(with_one @ grams @ with_one, descent.losses(z + step), rtol=1e-12)
    optima, is_found = descent.small_qps.optima(z, grams)
    assert is_found.all()
    for start, gram, optimum in zip(z, grams, optima, strict=True):
        program = descent.models.around(descent.program, start, gram)
        assert program.violation(optimum) < 1e-7
        assert program.objective(optimum) == pytest.approx(program.objective(descent.solvers.solve(program).x))


@pytest.mark.parametrize("kind", ["bisquare", "trimmed"])
def test_a_robust_loss_resists_outliers_in_x(kind):
    random = np.random.default_rng(0)
    x = random.uniform(1, 5, 50)
    y = fm.triangular(2 + 3 * x + random.normal(0, 0.3, 50), random.uniform(0.5, 1, 50))
    x[:10] += 30
    robust = fm.TWRegressor(loss=kind, n_starts=4).fit(x[:, None], y)
    assert robust.coef_.center[0] == pytest.approx(3, abs=0.2)
    assert not robust.robust_weights_[:10].any()
