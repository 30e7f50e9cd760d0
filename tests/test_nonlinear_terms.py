"""A formula's parameters: known curves, SciPy's optima, and the joint model."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit, linprog, minimize_scalar
from support import tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.cli import main
from fuzzymodels.solvers.limits import Limits

T = np.linspace(0, 10, 20)
X = pd.DataFrame({"t": T})
DECAY = {"formula": "exp(-k * t)", "parameters": {"k": (0.01, 5)}}
Y = 2 + 5 * np.exp(-0.4 * T) + np.random.default_rng(0).normal(0, 0.1, 20)
FUZZY_Y = fm.triangular(Y, *np.random.default_rng(1).uniform(0.5, 0.9, (2, 20)))
CURVES = {
    "decay": ("exp(-k * t)", (0, 50), 0.37, lambda t, k: np.exp(-k * t)),
    "power": ("I(t**k)", (0.1, 4), 1.7, lambda t, k: t**k),
    "saturation": ("I(t / (k + t))", (0.1, 20), 2.5, lambda t, k: t / (k + t)),
}
WARM = {"mu_init": 1e-8, "bound_push": 1e-8, "bound_frac": 1e-8}


def decay(k):
    return np.exp(-k * T)[:, None]


def least(function, bounds=(0.1, 1)):
    return minimize_scalar(function, bounds=bounds, method="bounded", options={"xatol": 1e-9})


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("kind", [fm.TanakaRegressor, fm.OptimalHRegressor, fm.LeastSquaresRegressor, fm.TWRegressor])
def test_a_noise_free_curve_is_recovered_by_highs_alone(kind, curve):
    formula, bounds, k, function = CURVES[curve]
    fitted = kind(formula=formula, parameters={"k": bounds}, solver="highs").fit(X, 2 + 5 * function(T, k))
    assert fitted.parameters_["k"] == pytest.approx(k, rel=1e-5)
    assert_allclose(fitted.coefficients_.array.center, [2, 5], rtol=1e-4)
    assert (fitted.result_.status, fitted.result_.bound, fitted.result_.gap) == ("best found", None, None)
    assert "not a proven optimum" in fitted.result_.message


@pytest.mark.parametrize(("kind", "tnorm"), [(fm.LeastSquaresRegressor, "min"), (fm.TWRegressor, "weakest")])
def test_a_curve_of_a_fuzzy_input_is_recovered(kind, tnorm):
    ends = [(s := T + 1 + shift) / (2.5 + s) for shift in (-0.4, 0, 0.3, 0.9)]
    term = fm.trapezoidal(ends[1], ends[2], ends[1] - ends[0], ends[3] - ends[2])
    y = fm.multiply(fm.trapezoidal(7, 8, 0.2, 0.3), term, tnorm)
    estimator = kind(formula="I(s / (half + s))", parameters={"half": (0.1, 20)}, signs=[1], solver="highs")
    fitted = estimator.fit(pd.DataFrame({"s": fm.trapezoidal(T + 1, T + 1.3, 0.4, 0.6)}), y)
    assert fitted.parameters_["half"] == pytest.approx(2.5, rel=1e-4)


def test_two_parameters_and_weights_agree_with_curve_fit():
    weights = np.resize([1.0, 3.0, 0.5], 20)
    y = 1 + 6 / (1 + np.exp(-1.2 * (T - 4))) + np.random.default_rng(2).normal(0, 0.1, 20)
    expected = curve_fit(lambda t, a, b, k, c: a + b / (1 + np.exp(-k * (t - c))), T, y, [1, 6, 1, 4], weights**-0.5)[0]
    estimator = fm.LeastSquaresRegressor(
        formula="I(1 / (1 + exp(-k * (t - c))))", parameters={"k": (0.1, 9), "c": (0, 10)}
    )
    assert_allclose(list(estimator.fit(X, y, weights).parameters_.values()), expected[2:], rtol=1e-4)


def test_the_best_of_many_minima_is_found():
    t = np.random.default_rng(0).uniform(0, 10, 40)
    estimator = fm.TanakaRegressor(formula="sin(w * x0) + cos(w * x0)", parameters={"w": (0.1, 12)})
    assert estimator.fit(t[:, None], np.sin(7.3 * t + 1)).parameters_["w"] == pytest.approx(7.3)


def test_a_band_has_its_own_optimum_and_not_that_of_least_squares():
    fitted, expected = fm.TanakaRegressor(0.5, **DECAY).fit(X, Y), least(lambda k: tanaka_by_scipy(decay(k), Y, 0.5))
    assert (fitted.parameters_["k"], fitted.objective_) == pytest.approx((expected.x, expected.fun), rel=1e-5)
    assert abs(fm.LeastSquaresRegressor(**DECAY).fit(X, Y).parameters_["k"] - expected.x) > 1e-3


def test_a_maximum_is_searched_for_as_one():
    fitted = fm.TanakaRegressor(problem="max", **DECAY).fit(X, FUZZY_Y)
    expected = least(lambda k: -tanaka_by_scipy(decay(k), FUZZY_Y, problem="max"), (0.3, 0.5))
    assert fitted.objective_ == pytest.approx(-expected.fun, rel=1e-6)


def test_a_users_estimator_and_an_overridden_build_are_searched():
    class Minimax(fm.LinearRegressor):
        def formulate(self, m):
            m.margin = pyo.Var()
            m.below = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_center[i] + m.margin <= m.y_center[i])
            m.above = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_center[i] - m.margin >= m.y_center[i])
            m.objective = pyo.Objective(expr=m.margin, sense=pyo.maximize)

    class Floor(fm.TanakaRegressor):
        def build(self, X, y, sample_weight=None):
            m = super().build(X, y, sample_weight)
            m.center["intercept"].fix(0)
            m.spread["intercept"].fix(0)
            return m

    def largest_error(k):
        design = np.c_[np.ones(20), decay(k)]
        limits = np.c_[np.r_[design, -design], -np.ones(40)]
        return linprog([0, 0, 1], limits, np.r_[Y, -Y], bounds=(None, None)).fun

    assert Minimax(**DECAY).fit(X, Y).objective_ == pytest.approx(-least(largest_error).fun, rel=1e-5)
    expected = least(lambda k: tanaka_by_scipy(decay(k), Y, intercept=False), (0.01, 0.5))
    assert Floor(**DECAY).fit(X, Y).objective_ == pytest.approx(expected.fun, rel=1e-5)


def test_undefined_values_are_passed_over_and_an_end_of_the_range_is_reported():
    shifted = fm.LeastSquaresRegressor(formula="log(t - c)", parameters={"c": (-3, 30)}).fit(X, np.log(T + 0.7))
    assert shifted.parameters_["c"] == pytest.approx(-0.7)
    limited = fm.TanakaRegressor(formula="exp(-k * t)", parameters={"k": (0.01, 0.2)}).fit(X, Y)
    assert limited.parameters_ == {"k": 0.2}
    assert "k is at an end of its range" in limited.summary()


def test_one_number_fixes_a_parameter():
    fitted = fm.TanakaRegressor(formula="exp(-k * t)", parameters={"k": 0.3}).fit(X, Y)
    assert (fitted.parameters_, fitted.result_.status) == ({"k": 0.3}, "optimal")
    assert fitted.objective_ == pytest.approx(tanaka_by_scipy(decay(0.3), Y))


@pytest.mark.parametrize(
    ("formula", "parameters", "message"),
    [
        (None, {"k": (0, 1)}, "needs a formula"),
        ("exp(-k * t)", None, "Unknown column or parameter"),
        ("exp(-k * t)", [0, 1], "must be a dict"),
        ("exp(-k * t)", {"k": (1, 0)}, "finite range"),
        ("exp(-k * t)", {"k": (0, np.inf)}, "finite range"),
        ("exp(-k * t)", {"k": "fast"}, "finite range"),
        ("t", {"k": (0, 1)}, "not in the formula"),
        ("log(t)", {"t": (0, 1)}, "both a parameter and a column"),
        ("t / (k + t)", {"k": (0, 1)}, r"inside I\(\)"),
        ("center(t**k)", {"k": (1, 2)}, "cannot hold the parameter"),
        ("log(t - k)", {"k": (1, 2)}, "no finite value in row 0, with k ="),
    ],
)
def test_bad_parameters_are_named(formula, parameters, message):
    with pytest.raises(fm.InputError, match=message):
        fm.TanakaRegressor(formula=formula, parameters=parameters).fit(X, Y)


def test_a_model_that_is_infeasible_at_every_trial_names_its_conflict():
    estimator = fm.TanakaRegressor(constraints=lambda m: [m.spread["intercept"] <= -1], **DECAY)
    with pytest.raises(fm.InfeasibleError, match="trials of the parameters"):
        estimator.fit(X, Y)
    assert "spread[intercept]" in " ".join(fm.conflicts(estimator, X, Y)["statement"])


@pytest.mark.parametrize("kind", [fm.TanakaRegressor, fm.OptimalHRegressor, fm.TWRegressor])
def test_the_time_limit_ends_the_search_with_its_best_fit(kind, monkeypatch):
    seen = set()

    declaration = fm.FuzzyRegressor.declaration

    def counted(self, sample, solvers):
        seen.add(sample.features.parameters["k"])
        return declaration(self, sample, solvers)

    monkeypatch.setattr(fm.FuzzyRegressor, "declaration", counted)
    monkeypatch.setattr(Limits, "seconds", property(lambda _: 100.0 * len(seen)))  # a clock that counts trials
    fitted = kind(solver={"time_limit": 450}, **DECAY).fit(X, Y)
    assert len(seen) == 5
    assert "stopped at the time limit" in fitted.result_.message
    assert fitted.parameters_["k"] == pytest.approx(0.4, rel=0.1)


class FreeSpreads(fm.LinearParts):
    def output(self, m, x):
        spread = sum(m.spread[j] * abs(x[j]) for j in m.terms)
        return sum(m.center[j] * x[j] for j in m.terms), spread, spread


class Parts(fm.TanakaRegressor):
    def response(self, sample):
        return FreeSpreads(symmetric=True)


class RelativeToTheTerm(fm.TanakaRegressor):
    def formulate(self, m):
        super().formulate(m)
        m.objective.expr += fm.total(m, lambda i: m.x[i, "exp(-k * t)"] * m.fit_left[i])


FUZZY_X = pd.DataFrame({"t": fm.trapezoidal(T + 1, T + 1.2, 0.3, 0.5)})
SATURATION = {"formula": "I(t / (k + t))", "parameters": {"k": (0.1, 20)}}
JOINT = {
    "band": (fm.TanakaRegressor(0.3, **DECAY), X, Y),
    "outliers": (fm.TanakaRegressor(max_outliers=1, **DECAY), X, Y),
    "maximum": (fm.TanakaRegressor(problem="max", **DECAY), X, FUZZY_Y),
    "power": (fm.LeastSquaresRegressor(formula="I(t**k)", parameters={"k": (0.1, 3)}), X, FUZZY_Y),
    "absolute": (fm.LeastAbsoluteRegressor(**DECAY), X, FUZZY_Y),
    "across zero": (fm.LeastSquaresRegressor(formula="tanh(t - k)", parameters={"k": (0, 5)}), X, FUZZY_Y),
    "parts": (Parts(**DECAY), X, Y),
    "uses x": (RelativeToTheTerm(**DECAY), X, Y),
    "fuzzy input": (fm.LeastSquaresRegressor(**SATURATION), FUZZY_X, FUZZY_Y),
    "T_W": (fm.TWRegressor(n_starts=3, signs=[1], solver="highs", **DECAY), FUZZY_X[::3], FUZZY_Y[::3]),
}


@pytest.mark.parametrize("case", JOINT)
def test_solve_takes_the_joint_model_to_the_fit(case):
    estimator, inputs, y = JOINT[case]
    objective, k = estimator.fit(inputs, y).objective_, estimator.parameters_["k"]
    model = estimator.build(inputs, y)
    model.parameter["k"] = 1.05 * k
    assert fm.solve(model).objective == pytest.approx(objective, rel=1e-5)
    assert estimator.fit_from(model, inputs, y).parameters_["k"] == pytest.approx(k, rel=1e-2)


@pytest.mark.needs_program("ipopt")
@pytest.mark.parametrize("case", JOINT)
def test_ipopt_solves_the_joint_model_to_the_fit(case, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # on so small a model, Ipopt's threads only wait for each other
    estimator, inputs, y = JOINT[case]
    objective, k = estimator.fit(inputs, y).objective_, estimator.parameters_["k"]
    model = estimator.build(inputs, y)
    if case != "T_W":  # whose model has many local optima
        model.parameter["k"] = 1.05 * k
    found = pyo.SolverFactory("ipopt").solve(model, options=WARM if case == "T_W" else {})
    assert pyo.check_optimal_termination(found)
    assert pyo.value(model.objective) == pytest.approx(objective, rel=1e-5)
    assert estimator.fit_from(model, inputs, y).parameters_["k"] == pytest.approx(k, rel=1e-2)
    assert not model.parameter["k"].fixed


@pytest.mark.parametrize("case", ["across zero", "uses x", "T_W"])
def test_the_joint_model_at_other_values_is_the_model_for_those(case):
    estimator, inputs, y = JOINT[case]
    joint = estimator.build(inputs, y)
    held = type(estimator)(**estimator.get_params() | {"parameters": {"k": 0.7}}).build(inputs, y)
    joint.parameter["k"] = 0.7
    for variable in held.component_data_objects(pyo.Var):
        variable.value = joint.find_component(variable.name).value = 0.1 + len(variable.name) / 50
    for component in (*held.component_data_objects(pyo.Expression), held.objective):
        assert pyo.value(joint.find_component(component.name)) == pytest.approx(pyo.value(component), abs=1e-12)


def test_a_model_that_computes_from_its_terms_is_built_for_the_fitted_values():
    class TwoStages(fm.TanakaRegressor):
        def formulate(self, m):
            super().formulate(m)
            design = [[pyo.value(m.x[i, term]) for term in m.terms] for i in m.rows]
            for term, centre in zip(m.terms, np.linalg.lstsq(design, list(m.y_center.values()))[0], strict=True):
                m.center[term].fix(centre)

    fitted = TwoStages(**DECAY).fit(X, Y)
    model = fitted.build(X, Y)
    assert model.parameter["k"].fixed
    assert fm.solve(model).objective == pytest.approx(fitted.objective_)
    assert TwoStages(**DECAY).fit_from(model, X, Y).parameters_ == fitted.parameters_


def test_a_default_from_the_data_is_the_same_in_every_trial():
    class Relative(fm.TanakaRegressor):
        unit: float | None = None

        def formulate(self, m):
            super().formulate(m)
            m.objective.expr /= m.unit

        def declaration(self, sample, solvers):
            band = super().declaration(sample, solvers)
            unit = self.unit or fm.optimum(replace(band, constants={"unit": 1}), solvers).result.objective
            return replace(band, constants={"unit": unit})

    estimator = Relative(**DECAY).fit(X, Y)
    assert estimator.parameters_ == pytest.approx(fm.TanakaRegressor(**DECAY).fit(X, Y).parameters_, rel=1e-5)
    assert estimator.unit is None
    assert estimator.objective_ * estimator.unit_ == pytest.approx(fm.TanakaRegressor(**DECAY).fit(X, Y).objective_)


def test_a_saved_curve_predicts_and_refits(tmp_path):
    fitted = fm.TanakaRegressor(**DECAY).fit(X, Y)
    fm.save(fitted, tmp_path / "m.json")
    loaded, k = fm.load(tmp_path / "m.json"), fitted.parameters_["k"]
    expected = fitted.intercept_.center + fitted.coef_[0].center * np.exp(-k * 12)
    assert loaded.predict([[12.0]]).center == pytest.approx(expected)
    assert f"k = {k:.6g}" in loaded.summary()
    assert loaded.fit(X, Y).parameters_ == {"k": k}


def test_the_bootstrap_searches_in_every_resample():
    found = fm.bootstrap(fm.LeastSquaresRegressor(**DECAY), X, Y, 6).draws["k", "parameter"]
    rows = [np.random.default_rng(seed).choice(20, 20) for seed in np.random.SeedSequence(0).spawn(6)]
    draws = [curve_fit(lambda t, a, b, k: a + b * np.exp(-k * t), T[r], Y[r], [2, 5, 0.4])[0][2] for r in rows]
    assert_allclose(found, draws, rtol=1e-4)


@pytest.mark.parametrize("y", [Y, FUZZY_Y], ids=["scaled", "refitted"])
def test_each_level_of_a_sweep_is_the_fit_at_that_level(y):
    swept = fm.sweep_h(fm.TanakaRegressor(**DECAY), X, y, [0.0, 0.8]).loc[0.8]
    fitted = fm.TanakaRegressor(0.8, **DECAY).fit(X, y)
    expected = fitted.parameters_["k"], fitted.objective_, fitted.statistics_["credibility"]
    assert_allclose(swept[["parameter[k]", "objective", "credibility"]].astype(float), expected, rtol=1e-5)


@pytest.mark.parametrize("kind", [fm.TanakaRegressor, fm.OptimalHRegressor])
def test_diagnostics_hold_the_parameters_as_fitted(kind):
    estimator = kind(**DECAY)
    by_hand = decay(estimator.fit(X, Y).parameters_["k"])
    assert estimator.objective_ == pytest.approx(kind().fit(by_hand, Y).objective_)
    assert_allclose(fm.influence(estimator, X, Y), fm.influence(kind(), by_hand, Y), atol=1e-4)
    ranges = fm.coefficient_ranges(estimator, X, Y), fm.coefficient_ranges(kind(), by_hand, Y)
    assert_allclose(*(table[["low", "high"]] for table in ranges), atol=1e-7)


def test_a_searched_level_has_the_parameters_of_the_band_at_that_level(monkeypatch):
    monkeypatch.setattr("fuzzymodels.search.levels._GRID", [0.0, 0.3, 0.6])
    monkeypatch.setattr("fuzzymodels.search.levels._PRECISION", 0.1)
    fitted = fm.OptimalHRegressor(**DECAY).fit(X, FUZZY_Y)
    band = fm.TanakaRegressor(fitted.h_, **DECAY).fit(X, FUZZY_Y)
    assert fitted.h_ > 0
    assert (fitted.parameters_, fitted.credibility_) == (
        band.parameters_,
        pytest.approx(band.statistics_["credibility"]),
    )


def test_the_command_line_fits_draws_predicts_and_exports_a_curve(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X.assign(y=2 + 5 * np.exp(-0.4 * T), note="text").to_csv("data.csv", index=False)
    model = ["data.csv", "--target", "y", "--formula", "exp(-k * t)", "--parameters"]
    assert main(["fit", *model, "k=0:5", "--save", "m.json", "--plot", "fit.png", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["bound"], printed["parameters"]) == (None, {"k": pytest.approx(0.4)})
    (tmp_path / "new.csv").write_text("t\n12\n")
    assert main(["predict", "m.json", "new.csv", "-o", "out.csv"]) == 0
    assert pd.read_csv("out.csv")["y"].item() == pytest.approx(2 + 5 * np.exp(-4.8))
    assert main(["export", *model, "k=0:5", "-o", "joint.nl"]) == 0
    assert "parameter[k]" in (tmp_path / "joint.col").read_text()
    assert main(["fit", *model, "k=fast"]) != 0
    assert "NAME=LOW:HIGH" in capsys.readouterr().err
