import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support import crisp_data, parts

import fuzzymodels as fm
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.program import Program

EVERY_LP_SOLVER = ["highs", *(pytest.param(name, marks=pytest.mark.needs(name)) for name in ("ipopt", "glpk", "scip"))]


def toy(objective=lambda m: -m.x - 2 * m.y, constraint=lambda m: m.x + m.y <= 4, domain=pyo.NonNegativeReals):
    m = pyo.ConcreteModel()
    m.x, m.y = pyo.Var(domain=pyo.NonNegativeReals), pyo.Var(domain=domain)
    m.objective, m.limit = pyo.Objective(rule=objective), pyo.Constraint(rule=constraint)
    return m


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (toy(), "LP"),
        (toy(domain=pyo.Binary), "MILP"),
        (toy(lambda m: (m.x - m.y) ** 2), "QP"),
        (toy(lambda m: 1e-20 * m.x**2 + m.y**2 + 3e-10 * m.x * m.y), "NLP"),
        (toy(lambda m: m.x * m.y), "NLP"),
        (toy(constraint=lambda m: pyo.exp(m.x) <= 2), "NLP"),
        (toy(lambda m: m.x**2 + m.y, domain=pyo.Binary), "MINLP"),
    ],
)
def test_classification(model, expected):
    assert Compiled(model).program.problem_class == expected


@pytest.mark.parametrize("name", EVERY_LP_SOLVER)
@pytest.mark.parametrize("size", [1e-10, 1, 1e15])
def test_any_model_solves_at_any_scale(name, size):
    model = toy(constraint=lambda m: m.x + m.y <= 4 * size)
    result = fm.solve(model, name)
    assert (result.solver, result.status) == (name, "optimal")
    assert (model.x.value / size, model.y.value / size, result.objective / size) == pytest.approx((0, 4, -8), abs=1e-9)
    assert result.duals["limit"][None] == pytest.approx(-2)


@pytest.mark.parametrize("name", EVERY_LP_SOLVER)
def test_failures_raise_and_load_nothing(name):
    infeasible, unbounded = toy(constraint=lambda m: m.x + m.y <= -1), toy(constraint=lambda m: m.x - m.y <= 4)
    with pytest.raises(fm.InfeasibleError):
        fm.solve(infeasible, name)
    with pytest.raises(fm.UnboundedError):
        fm.solve(unbounded, name)
    assert infeasible.x.value is unbounded.x.value is None


def test_an_unbounded_qp_raises(solver):
    with pytest.raises(fm.UnboundedError):
        fm.solve(toy(lambda m: m.x**2 - m.y, lambda m: m.x <= m.y), solver)


@pytest.mark.parametrize("model", [fm.TanakaRegressor, fm.LeeTanakaRegressor])
def test_a_stopped_solve_raises(solver, model):
    limit = {"highs": {"time_limit": 1e-9}, "ipopt": {"max_iter": 1}}[solver]
    estimator = model(solver={"use": solver, "options": limit})
    with pytest.raises(fm.SolveError, match="stopped before"):
        estimator.fit(*crisp_data(0))
    assert not hasattr(estimator, "coef_")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("hihgs", "Did you mean 'highs'"),
        ({"clases": {}}, "Did you mean 'classes'"),
        ({"classes": {"SOCP": ["highs"]}}, "Unknown problem class"),
        ({"classes": {"NLP": ["highs"]}}, "cannot take"),
        ({"classes": {"LP": "highs"}}, "must be a list"),
        ({"solvers": {"highs": {"optoins": {}}}}, "Did you mean 'options'"),
        ({"solvers": {"mine": {"interface": "magic", "handles": ["LP"]}}}, "Unknown interface"),
        ({"options": {"time_limit": 1}}, "name it with `use`"),
        ("absent.yaml", "Cannot read"),
        (3, "must be a name"),
    ],
)
def test_bad_settings_are_errors(settings, message):
    with pytest.raises(fm.InputError, match=message):
        fm.solve(toy(), settings)


def test_a_misspelt_option_is_an_error(solver):
    with pytest.raises(fm.InputError, match="time_limt"):
        fm.solve(toy(), {"use": solver, "options": {"time_limt": 5}})


def test_a_missing_solver_comes_with_its_install_command():
    settings = {"use": "ghost", "solvers": {"ghost": {"handles": ["LP"], "install": "pip install ghost-solver"}}}
    with pytest.raises(fm.SolverUnavailableError, match="pip install ghost-solver"):
        fm.solve(toy(), settings)


def test_without_cyipopt_a_nonlinear_hook_runs_on_the_ipopt_of_casadi(monkeypatch, pupils):
    monkeypatch.setitem(sys.modules, "cyipopt", None)
    assert fm.solver_table().loc["ipopt", "version"].endswith("(CasADi)")
    fitted = fm.TanakaRegressor(constraints=lambda m: [m.center["creativity"] ** 2 <= 0.01]).fit(*pupils)
    linear = fm.TanakaRegressor(constraints=lambda m: [(-0.1, m.center["creativity"], 0.1)]).fit(*pupils)
    assert (fitted.result_.solver, fitted.objective_) == ("ipopt", pytest.approx(linear.objective_))


def test_without_any_ipopt_a_nonlinear_hook_raises(no_ipopt, pupils):
    with pytest.raises(fm.SolverUnavailableError, match="pip install casadi"):
        fm.TanakaRegressor(constraints=lambda m: [m.center["creativity"] ** 2 <= 0.01]).fit(*pupils)


def test_a_named_solver_is_never_replaced(pupils):
    with pytest.raises(fm.SolverUnavailableError, match="NLP, which highs cannot take"):
        fm.TanakaRegressor(solver="highs", constraints=lambda m: m.center["creativity"] ** 2 <= 1).fit(*pupils)


@pytest.mark.needs("glpk")
def test_another_solver_takes_only_yaml(tmp_path, monkeypatch, pupils):
    path = tmp_path / "mine.yaml"
    path.write_text("classes: {LP: [gnu]}\nsolvers:\n  gnu: {factory: glpk, options: {tmlim: 60}}\n")
    fitted = fm.TanakaRegressor(0.5, symmetric=False, solver=path).fit(*pupils)
    assert [(stage.name, stage.solver) for stage in fitted.result_.stages] == [("fit", "gnu"), ("tie-break", "highs")]
    assert_allclose(parts(fitted), parts(fm.TanakaRegressor(0.5, symmetric=False).fit(*pupils)), atol=1e-8)
    monkeypatch.setenv("FUZZYMODELS_SOLVERS", str(path))
    assert fm.solver_table().loc["gnu", "used for"] == "LP"
    with pytest.raises(fm.SolveError, match="nonsense"):
        fm.solve(toy(), {"use": "gnu", "options": {"nonsense": 1}})


@pytest.mark.needs("ipopt")
@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_a_smooth_constraint_matches_slsqp(pupils, unit):
    X, y = pupils

    def smooth(m):
        centres, spreads = (sum((v / unit) ** 2 for v in part.values()) for part in (m.center, m.spread))
        return [pyo.exp(centres) <= 1.3, pyo.sqrt(spreads) <= 0.3]

    fitted, design = fm.TanakaRegressor(constraints=smooth).fit(X, unit * y), np.c_[np.ones(len(X)), X]
    limits = [
        lambda v: design @ v[5:] - np.abs(design @ v[:5] - y),
        lambda v: [np.log(1.3) - v[:5] @ v[:5], 0.09 - v[5:] @ v[5:]],
    ]
    bounds, limits = [(None, None)] * 5 + [(0, None)] * 5, [{"type": "ineq", "fun": limit} for limit in limits]
    reference = minimize(
        lambda v: design.sum(axis=0) @ v[5:], np.full(10, 0.1), bounds=bounds, constraints=limits, tol=1e-12
    )
    assert (fitted.result_.solver, fitted.result_.status) == ("ipopt", "locally optimal")
    assert fitted.objective_ / unit == pytest.approx(reference.fun, rel=1e-6)


@pytest.mark.needs("ipopt")
@pytest.mark.parametrize("name", ["exp", "log", "sqrt", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"])
def test_smooth_functions(name):
    function, bound = getattr(pyo, name), 1.5 if name == "acosh" else 0.5
    model = toy(lambda m: m.y - m.x, lambda m: function(m.x) <= function(bound))
    model.x.bounds = bound - 0.4, bound + 0.4
    assert fm.solve(model).objective == pytest.approx(-bound)


def test_a_variable_with_only_zero_coefficients_gets_a_value():
    model = toy(lambda m: (m.x + 0.0 * m.y - 1) ** 2 + 3, lambda m: m.x <= 4)
    assert (fm.solve(model).objective, model.y.value) == pytest.approx((3, 0))


def test_unusable_models_are_refused():
    twice, logical = toy(), toy()
    twice.other = pyo.Objective(expr=twice.x)
    logical.on = pyo.BooleanVar()
    logical.rule = pyo.LogicalConstraint(expr=logical.on)
    bad = {"several active": twice, "LogicalConstraint": logical, "NaN": toy(constraint=lambda m: np.nan * m.x <= 1)}
    for message, model in bad.items():
        with pytest.raises(fm.InputError, match=message):
            fm.solve(model)


def test_a_qp_that_aborts_plain_highs():
    """Nearly dependent rows in free variables: HiGHS's own starting basis for this QP is singular."""
    rows = np.array([[3.842e-2, -1, 2.474e-8], [-1, -3.842e-2, 0]])
    free, cost = np.full(3, np.inf), np.array([2e-8, 2.8e-8, -2.167e-3])
    limits = -np.array([1.486, 1.262] * 2), np.full(4, np.inf)
    program = Program(np.r_[rows, -rows], *limits, -free, free, free < 0, np.zeros(3), cost, np.eye(3))
    assert_allclose(Solvers("highs").solve(program).x, -cost, atol=1e-12)


def test_threads(solver):
    def fit(seed):
        return parts(fm.TanakaRegressor(symmetric=False, solver=solver).fit(*crisp_data(seed, 200)))

    with ThreadPoolExecutor(8) as pool:
        assert_allclose(list(pool.map(fit, range(24))), list(map(fit, range(24))), atol=1e-12)


def test_solvers_print_nothing(solver):
    code = (
        f"import fuzzymodels as f; d = f.load_dataset('liu_chen'); f.OptimalHRegressor(solver={solver!r}).fit(d.X, d.y)"
    )
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert finished.stdout == finished.stderr == b""
