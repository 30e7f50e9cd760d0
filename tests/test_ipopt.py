"""Both Ipopts, and the derivatives that they get."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import minimize_scalar, rosen

import fuzzymodels as fm
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.nonlinear import Nonlinear


@pytest.fixture(params=["cyipopt", "casadi"])
def settings(request):
    """Without cyipopt, both interfaces run CasADi's Ipopt."""
    return {"use": "ipopt", "solvers": {"ipopt": {"interface": request.param}}}


def valley(size=6, shift=0.0):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(size), initialize=0.5)
    z = [x - shift for x in m.x.values()]
    m.objective = pyo.Objective(expr=sum(100 * (z[j + 1] - z[j] ** 2) ** 2 + (1 - z[j]) ** 2 for j in range(size - 1)))
    return m


@pytest.mark.parametrize(
    "function",
    [
        *(getattr(pyo, name) for name in ("exp", "log", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh")),
        *(getattr(pyo, name) for name in ("asin", "acos", "atan", "asinh", "atanh")),
        lambda u: pyo.acosh(1 + u),
        lambda u: u**2.5 + 3**u + u**u,
        lambda u: pyo.Expr_if(u >= 0.3, pyo.sqrt(u), u**3),
        lambda u: pyo.Expr_if(pyo.inequality(0.1, u, 0.3), 1 / u, pyo.log(u)),
    ],
)
def test_derivatives_are_the_differences_of_pyomos_values(function):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(3))
    m.objective = pyo.Objective(expr=sum(k * function(m.x[0] * m.x[1] / k) for k in (1, 2)))
    m.rows = pyo.Constraint([0, 1], rule=lambda m, j: function(m.x[j] * m.x[2]) <= 9)
    compiled = Compiled(m, m.x.values())
    program, x, weights = compiled.program, np.array([0.5, 0.8, 0.45]), np.array([1.0, -2.0, 0.5])

    def lagrangian(point):
        compiled.load(point)
        return weights @ [pyo.value(m.objective), *(pyo.value(row.body) for row in m.rows.values())]

    def slopes(point):
        functions, columns = program.nonlinear.jacobian_pattern
        return np.bincount(columns, weights[functions] * program.nonlinear.jacobian(point))

    def differences(of):
        return np.array([(of(x + step) - of(x - step)) / 2e-6 for step in 1e-6 * np.eye(3)])

    hessian = np.zeros((3, 3))
    np.add.at(hessian, program.nonlinear.hessian_pattern, program.nonlinear.hessian(x, weights))
    assert weights @ [program.objective(x), *program.activity(x)] == pytest.approx(lagrangian(x))
    assert slopes(x) == pytest.approx(differences(lagrangian), rel=1e-6)
    assert hessian == pytest.approx(np.tril(differences(slopes)), rel=1e-5, abs=1e-8)


def test_a_step_function_has_no_derivative():
    m = valley()
    m.whole = pyo.Constraint(expr=pyo.floor(m.x[0]) <= 3)
    with pytest.raises(fm.InputError, match="floor"):
        fm.solve(m)


def test_a_condition_on_a_variable(settings):
    def huber(error, choose):
        return choose(error**2 <= 1, error**2, 2 * choose(error >= 0, error, -error) - 1)

    points = np.array([-4, 0.1, 0.5, 0.9, 7, 9])
    m = pyo.ConcreteModel()
    m.x = pyo.Var()
    m.objective = pyo.Objective(expr=sum(huber(m.x - point, pyo.Expr_if) for point in points.tolist()))
    best = minimize_scalar(lambda x: huber(x - points, np.where).sum())
    assert fm.solve(m, settings).objective == pytest.approx(best.fun)


def test_a_branch_may_be_undefined_where_it_is_not_taken(settings):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(initialize=0.5)
    m.limit = pyo.Constraint(expr=pyo.Expr_if(m.x >= 3, 9 + pyo.sqrt(m.x - 3), m.x**2) <= 2)
    m.objective = pyo.Objective(expr=-m.x)
    assert fm.solve(m, settings).objective == pytest.approx(-np.sqrt(2))


def test_threads(settings):
    def solved(shift):
        m = valley(4 + shift % 3, shift / 10)
        fm.solve(m, settings)
        return rosen([x.value - shift / 10 for x in m.x.values()])

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solved, range(8))) == pytest.approx(np.zeros(8), abs=1e-10)


def test_options_and_the_log(settings, capfd):
    assert fm.solve(valley(), settings | {"options": {"max_iter": 2}}).status == "best found"
    for options in ({"no_such_option": 1}, {"max_iter": 2.5}, {"max_iter": 2**32 + 5}, {"mu_strategy": "hasty"}):
        with pytest.raises(fm.InputError, match=next(iter(options))):
            fm.solve(valley(), settings | {"options": options})
    assert capfd.readouterr() == ("", "")
    fm.solve(valley(), settings | {"log": True})
    assert "inf_pr" in capfd.readouterr().out


def test_the_time_limit_leaves_a_point(settings):
    result = fm.solve(valley(3000), settings | {"time_limit": 3})
    assert result.status != "best found" or result.message == "stopped at the time limit"
    assert result.objective < rosen(np.full(3000, 0.5))


def test_an_error_in_a_callback_is_raised(settings, monkeypatch):
    monkeypatch.setattr(Nonlinear, "hessian", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fm.solve(valley(), settings)


INTERRUPTED = """
import signal, sys
import fuzzymodels as fm, pyomo.environ as pyo
signal.signal(signal.SIGINT, signal.default_int_handler)
m = pyo.ConcreteModel()
m.x = pyo.Var(range(2000), initialize=-1.2)
m.objective = pyo.Objective(expr=sum(100 * (m.x[j + 1] - m.x[j] ** 2) ** 2 + (1 - m.x[j]) ** 2 for j in range(1999)))
try:
    fm.solve(m, {"log": True, "solvers": {"ipopt": {"interface": sys.argv[1]}}})
except KeyboardInterrupt:
    sys.exit(7)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c(settings):
    command = [sys.executable, "-u", "-c", INTERRUPTED, settings["solvers"]["ipopt"]["interface"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        try:
            next(line for line in child.stdout if "inf_pr" in line)
            time.sleep(0.05)
            child.send_signal(signal.SIGINT)
            assert (child.communicate(timeout=60)[1], child.returncode) == ("", 7)
        finally:
            child.kill()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("hook", ["constraints", "extend"])
def test_a_band_covers_every_row(settings, hook, seed):
    random = np.random.default_rng(seed)
    X = random.uniform(1, 9, (12, 3))
    y = 100 + X @ [2, -1, 3] + random.normal(0, 0.3, 12)

    def ball(m):
        return sum(m.center[term] ** 2 for term in list(m.terms)[1:]) <= 13

    fitted = fm.TanakaRegressor(solver=settings, **{hook: ball}).fit(X, y)
    low, high = fitted.predict(X).support
    assert np.maximum(low - y, y - high).max() <= 1e-11
    assert fm.metrics.coverage(y, fitted.predict(X)) == 1


def test_an_lp_does_not_import_casadi():
    script = "import sys, fuzzymodels as fm; fm.TanakaRegressor().fit([[1], [2], [4]], [1, 3, 4]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "highspy" in modules
    assert not {"casadi", "cyipopt"} & set(modules)
