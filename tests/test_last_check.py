"""The last check: it passes right answers, catches a broken reduction, and alone sets a status."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear
from sklearn.linear_model import Ridge
from support import ROOT, crisp_data, fuzzy_output, tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.engine import coordinates, first_coordinates, paths, reduced, working_set
from fuzzymodels.responses.form_entries import FormEntries
from fuzzymodels.solvers.certificate import Certificate
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.program import Program, Squares
from fuzzymodels.solvers.quick import QuickSolvers

FAILED = "the answer of the traced model failed the last check"


def kernel_data(gamma):
    x = np.linspace(0, 10, 30)
    return np.exp(-gamma * (x[:, None] - x) ** 2), np.sin(x) + x / 3 + np.random.default_rng(0).normal(0, 0.2, 30)


class Penalised(fm.LinearRegressor):
    form: object = None

    def formulate(self, m):
        a = [m.center[term] for term in list(m.terms)[1:]]
        penalty = sum(value * a[i] * a[j] for (i, j), value in np.ndenumerate(self.form) if value)
        m.objective = pyo.Objective(expr=fm.total(m, lambda i: (m.fit_center[i] - m.y_center[i]) ** 2) + 0.1 * penalty)


def kernel_ridge_optimum(K, y):
    ones = np.ones((len(y), 1))
    *a, b = np.linalg.solve(np.block([[K + 0.1 * np.eye(len(y)), ones], [ones.T, 0]]), np.r_[y, 0])
    return np.square(K @ a + b - y).sum() + 0.1 * (a @ K @ a)


def assert_optimal(fitted, value):
    result = fitted.result_
    assert (result.status, result.objective) == ("optimal", pytest.approx(value, rel=1e-6))
    assert result.bound <= value * (1 + 1e-9)


class TestRightAnswers:
    @pytest.mark.parametrize("gamma", [0.03, 0.3, 3])
    def test_kernel_ridge_has_its_closed_form(self, gamma):
        K, y = kernel_data(gamma)
        fitted = Penalised(K).fit(K, y)
        assert_optimal(fitted, kernel_ridge_optimum(K, y))
        assert fitted.result_.path == "traced"

    @pytest.mark.parametrize("gamma", [0.1, 1, 3, 10])
    @pytest.mark.parametrize("alpha", [0.001, 0.1, 10])
    def test_ridge_on_gaussian_columns_is_scikit_learns(self, gamma, alpha):
        K, y = kernel_data(gamma)
        theirs = Ridge(alpha).fit(K, y)
        value = np.square(theirs.predict(K) - y).sum() + alpha * theirs.coef_ @ theirs.coef_
        assert_optimal(Penalised(10 * alpha * np.eye(30)).fit(K, y), value)
        assert fm.LeastSquaresRegressor(alpha=alpha).fit(K, fm.triangular(y, 1 + K[0])).result_.status == "optimal"

    @pytest.mark.parametrize("size", [1e-12, 1e-7, 1e9])
    def test_ridge_beside_a_column_of_another_size(self, size):
        X, y = fuzzy_output(0, 20, 2)
        X = X.abs() * [size, 1]
        design, weight = np.c_[np.ones(20), X], np.sqrt(50) * np.eye(3)[1:]
        rows = [
            [[part, 0 * part, 0 * part], [part, -part, 0 * part], [part, 0 * part, part]] for part in (design, weight)
        ]
        matrix, target = np.block(rows[0] + rows[1]), np.r_[y.center, *y.support, np.zeros(6)]
        limits = np.repeat([-np.inf, 0, 0], 3), np.inf
        value = 2 * lsq_linear(matrix / np.linalg.norm(matrix, axis=0), target, limits, "bvls", tol=1e-14).cost
        assert_optimal(fm.LeastSquaresRegressor(alpha=100).fit(X, y), value)

    @pytest.mark.parametrize("estimator", [fm.TanakaRegressor(0.5), fm.LeastAbsoluteRegressor()])
    def test_two_large_categories_get_the_least_norm(self, estimator):
        random = np.random.default_rng(2)
        g, k = random.integers(140, size=600), random.integers(290, size=600)
        X = pd.DataFrame({"x": random.uniform(1, 10, 600), "g": pd.Categorical(g), "k": pd.Categorical(k)})
        y = X["x"].to_numpy() + random.normal(0, 3, 140)[g] + random.normal(0, 3, 290)[k] + random.normal(size=600)
        fitted = estimator.fit(X, y)
        design = np.c_[np.ones(600), pd.get_dummies(X).to_numpy(float)]
        sizes = np.sqrt(np.mean(design**2, axis=0)).clip(1e-9)
        shortest = np.linalg.lstsq(design / sizes, fitted.predict(X).center, rcond=1e-9)[0] / sizes
        assert_allclose(fitted.coefficients_.array.center, shortest, atol=1e-5)

    def test_a_band_on_fuzzy_inputs_covers_its_rows(self):
        data = fm.load_dataset("sakawa_yano")
        fitted = type("Opted", (fm.TanakaRegressor,), {"takes_fuzzy_inputs": True})().fit(data.X, data.y)
        assert_optimal(fitted, 13.859375)
        assert fm.metrics.coverage(data.y, fitted.predict(data.X)) == 1

    def test_kao_chyu_takes_the_least_of_equally_good_spreads(self):
        """Two crisp rows lose as much area from a wider fit as the two wide ones gain."""
        X, y = np.array([[0.0], [0], [1], [1]]), fm.triangular([0, 0, 1, 1], [0, 4, 0, 6])
        for rows, weights in ((slice(None), [2, 2, 3, 3]), (np.repeat([3, 0, 2, 1], [3, 2, 3, 2]), None)):
            fitted = fm.KaoChyuRegressor().fit(X[rows], y[rows], weights)
            assert (fitted.intercept_.left, fitted.intercept_.right, fitted.objective_) == pytest.approx((0, 0, 26))

    def test_a_tie_break_goes_to_a_solver_that_can_do_it(self):
        X, y = crisp_data(0, 20, 2)
        usual, other = (fm.TanakaRegressor(symmetric=False, solver=name).fit(X, y) for name in (None, "appsi_highs"))
        assert_allclose(other.estimates_, usual.estimates_, atol=1e-6)
        assert ("tie-break", "highs") in [(stage.name, stage.solver) for stage in other.result_.stages]

    def test_the_module_of_a_class_changes_nothing(self):
        class Capped(fm.CoppiRegressor):
            def formulate(self, m):
                super().formulate(m)
                m.slope["left"].fix(0)
                m.slope["right"].fix(0)

        class Floored(fm.TanakaRegressor):
            def response(self, sample):
                self.floor = float(sample.y.center.std())
                return super().response(sample)

            def formulate(self, m):
                super().formulate(m)
                m.floor = pyo.Constraint(expr=m.spread["intercept"] >= self.floor)

        Capped.__module__ = Floored.__module__ = "fuzzymodels.models.new"
        X, y = fuzzy_output(0)
        assert Capped().fit(X, y).estimates_["left", "slope"] == 0
        large, small = (Floored().fit(X, size * y.center).objective_ for size in (100, 1))
        assert large == pytest.approx(100 * small)


class TestBrokenReductions:
    """Each test breaks one step between the declared model and the estimates."""

    def test_rows_that_never_reach_the_solver(self, monkeypatch):
        monkeypatch.setattr(working_set.WorkingSet, "refine", lambda *_: False)
        X, y = crisp_data(0, 3000, 8)
        fitted = fm.TanakaRegressor().fit(X, y)
        assert_optimal(fitted, tanaka_by_scipy(X, y))
        assert (fitted.result_.path, fitted.result_.path_reason) == ("whole", FAILED)

    def test_without_a_feasible_point_the_fit_raises(self, monkeypatch):
        monkeypatch.setattr(working_set.WorkingSet, "refine", lambda *_: False)
        monkeypatch.setattr(paths, "MOST_WRITTEN_ROWS", 0)
        with pytest.raises(fm.SolveError, match=r"the prediction breaks (lower|upper) in row \d+ .* scale the columns"):
            fm.TanakaRegressor().fit(*crisp_data(0, 3000, 8))

    @pytest.mark.parametrize("rows", [paths.MOST_WRITTEN_ROWS, 0])
    def test_coordinates_that_ignore_the_penalty(self, rows, monkeypatch):
        monkeypatch.setattr(first_coordinates, "_own_value", lambda *_: 0.0)
        monkeypatch.setattr(paths, "MOST_WRITTEN_ROWS", rows)
        K, y = kernel_data(0.3)
        fitted = Penalised(K).fit(K, y)
        assert_optimal(fitted, kernel_ridge_optimum(K, y))
        assert fitted.result_.path == ("whole" if rows else "traced")

    @pytest.mark.parametrize(
        "estimator", [fm.LeastSquaresRegressor(), fm.TanakaRegressor(), fm.LeastAbsoluteRegressor()]
    )
    def test_a_column_that_is_lost_among_nearly_dependent_ones(self, estimator, monkeypatch):
        t = np.linspace(-1, 1, 21)
        years, y = np.vander(2010 + 10 * t, 4, True)[:, 1:], 5 * t**3 + np.random.default_rng(0).normal(0, 0.1, 21)
        right = estimator.fit(years, y).objective_
        monkeypatch.setattr(coordinates, "RANK_TOLERANCE", 1e-7)
        monkeypatch.setattr("fuzzymodels.engine.coordinates.NEGLIGIBLE", 1e-6)
        assert_optimal(estimator.fit(years, y), right * (1 + 1e-7))
        assert estimator.result_.path_reason == FAILED

    def test_a_loss_on_the_way_back_leaves_no_bound(self, monkeypatch):
        variables = coordinates.Coordinates.variables
        monkeypatch.setattr(coordinates.Coordinates, "variables", lambda self, z: 1.01 * variables(self, z))
        result = fm.LeastSquaresRegressor().fit(*crisp_data(0)).result_
        assert (result.status, result.bound, result.gap) == ("best found", None, None)
        assert "own variables" in result.message

    def test_a_tie_break_that_no_solver_can_do_is_reported(self, monkeypatch):
        def fail(*_):
            raise fm.SolveError("It broke down.")

        monkeypatch.setattr(reduced.ReducedProblem, "_break_tie", fail)
        result = fm.TanakaRegressor(symmetric=False).fit(*crisp_data(0)).result_
        assert result.status == "optimal"
        assert "one of several optima" in result.message

    def test_a_wrong_node_does_not_bound_the_search(self, monkeypatch):
        random = np.random.default_rng(0)
        x = fm.triangular(random.uniform(1, 5, 20), 0.3)
        y = x * fm.triangular(-2, 0.2) + fm.triangular(random.normal(size=20), 0.5)
        right, solve = fm.LeastAbsoluteRegressor().fit(x, y).objective_, QuickSolvers.solve

        def with_lost_rays(solvers, program, *arguments, **options):
            upper = np.where(program.cost == 0, np.maximum(program.lower, 0), program.upper)
            upper[2:] = np.where(np.isfinite(program.lower), upper, program.upper)[2:]
            return solve(solvers, replace(program, upper=upper), *arguments, **options)

        monkeypatch.setattr(QuickSolvers, "solve", with_lost_rays)
        assert_optimal(fm.LeastAbsoluteRegressor().fit(x, y), right)

    def test_an_algorithm_that_overstates_its_answer(self):
        class Boastful(fm.LeastSquaresRegressor):
            def solve(self, declaration, solvers):
                if not declaration.is_only(fm.LeastSquaresRegressor.formulate):
                    return super().solve(declaration, solvers)
                return fm.fit_at(declaration, {("center", "intercept"): 1.0}, solvers, "a guess", 0.0, excess=0.0)

        X, y = crisp_data(0)
        assert_optimal(Boastful().fit(X, y), fm.LeastSquaresRegressor().fit(X, y).objective_)

    def test_solve_checks_the_users_own_model(self, monkeypatch):
        m = pyo.ConcreteModel()
        m.x = pyo.Var(range(2))
        m.enough = pyo.Constraint(expr=m.x[0] + m.x[1] >= 3)
        m.cost = pyo.Objective(expr=m.x[0] ** 2 + m.x[1] ** 2)
        assert fm.solve(m).objective == pytest.approx(4.5)
        substituted = Program.substituted
        monkeypatch.setattr(Program, "substituted", lambda *arguments: substituted(*arguments).without_rows([0]))
        with pytest.raises(fm.SolveError, match="the estimates break enough"):
            fm.solve(m)


@pytest.mark.parametrize("seed", range(20))
def test_the_certificate_measures_a_newton_step(seed):
    """A point of least squares passes just if it is within 1e-6 of the optimum, however the columns lean."""
    random = np.random.default_rng(seed)
    mixing = np.linalg.qr(random.normal(size=(4, 4)))[0] * 10.0 ** random.integers(-6, 1, 4)[:, None]
    matrix, y = random.normal(size=(12, 4)) @ mixing * 10.0 ** random.integers(-9, 9, 4), random.normal(size=12)
    sizes, free, none = np.linalg.norm(matrix, axis=0), np.full(4, np.inf), np.zeros(0)
    program = Program(
        np.zeros((0, 4)), none, none, -free, free, free < 0, 0 * sizes, 0 * sizes, squares=Squares(matrix, -y)
    )
    best, step = np.linalg.lstsq(matrix / sizes, np.c_[y, random.normal(size=12)], rcond=0)[0].T / sizes
    unit = np.sqrt(program.objective(best)) / np.linalg.norm(matrix @ step)
    passes = [Certificate(program, best + np.sqrt(share) * unit * step, none).holds for share in (1e-7, 1e-5)]
    assert passes == [True, False]


@pytest.mark.parametrize(
    ("base", "settings", "message"),
    [
        (fm.TWRegressor, {"coefficient_shape": lambda *_: "symmetric"}, "'symmetric', but its response is trapezoidal"),
        (fm.KaoChyuRegressor, {"coefficient_shape": lambda *_: "symmetric"}, "its response is triangular"),
        (fm.FerraroRegressor, {"coefficient_shape": lambda *_: "trapezoidal"}, "its response is triangular"),
        (fm.LeastSquaresRegressor, {"response": lambda *_: fm.LinearParts()}, "signs= needs fuzzy coefficients"),
    ],
)
def test_a_setting_that_the_model_cannot_honour_is_refused(base, settings, message):
    estimator = type("Variant", (base,), settings)()
    if "signs" in message:
        estimator.set_params(signs={"a": 1})
    with pytest.raises(fm.InputError, match=message):
        estimator.fit(*fuzzy_output(0))


def test_the_time_limit_ends_a_trace(monkeypatch):
    class Slow(fm.VertexRegressor):
        def formulate(self, m):
            super().formulate(m)
            monkeypatch.setattr(Limits, "seconds", 2.0)

    monkeypatch.setattr(FormEntries, "apply", lambda *_: pytest.fail("The trace went on."))
    with pytest.raises(fm.SolveError, match="time limit of 1 s"):
        Slow(solver={"time_limit": 1}).fit(*fuzzy_output(0))


def test_nothing_else_sets_a_status_or_a_bound():
    setters = re.compile(r"(?<![\w.])Result\(|result_?\.(status|gap|bound) = ")
    files = [file for file in ROOT.glob("fuzzymodels/**/*.py") if setters.search(file.read_text(encoding="utf-8"))]
    assert sorted(file.name for file in files) == ["last_check.py", "saving.py"]  # the second reads a saved one
