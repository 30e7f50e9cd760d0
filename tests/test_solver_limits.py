"""Solvers that stop early, break down or fail to load: the point or the reason is kept."""

import os
import sys
from contextlib import suppress

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.solvers.plugins.solvers.BARON import BARONSHELL
from support import crisp_data, tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.solvers import runner
from fuzzymodels.solvers.active_set import on_active_set
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.limits import Limits
from fuzzymodels.solvers.polish import polish
from fuzzymodels.solvers.program import Program

WEIGHTS = np.random.default_rng(0).integers(1, 1000, (10, 60))
WORTH = WEIGHTS.mean(axis=0) + np.random.default_rng(1).uniform(0, 50, 60)
ROOM = WEIGHTS.sum(axis=1) // 2


def knapsack(domain=pyo.Binary):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(60), domain=domain)
    m.room = pyo.Constraint(range(10), rule=lambda m, i: WEIGHTS[i] @ list(m.x.values()) <= ROOM[i])
    m.objective = pyo.Objective(expr=WORTH @ list(m.x.values()), sense=pyo.maximize)
    return m


def needing(name, *values):
    return pytest.param(name, *values, marks=pytest.mark.needs(name))


@pytest.mark.parametrize(
    ("name", "options", "domain"),
    [
        ("highs", {"mip_max_improving_sols": 1}, pyo.Binary),
        ("highs", {"simplex_iteration_limit": 3, "simplex_strategy": 4}, pyo.UnitInterval),
        ("piqp", {"max_iter": 4}, pyo.UnitInterval),
        needing("scip", {"limits/solutions": 2}, pyo.Binary),
        needing("scip", {"limits/bestsol": 2}, pyo.Binary),
        needing("ipopt", {"max_iter": 3}, pyo.UnitInterval),
    ],
)
def test_a_solvers_own_limit_leaves_a_feasible_point(name, options, domain):
    m = knapsack(domain)
    result = fm.solve(m, {"use": name, "options": options})
    x = np.array([variable.value for variable in m.x.values()])
    assert (WEIGHTS @ x <= ROOM + 1e-6).all()
    assert result.objective == pytest.approx(WORTH @ x)
    assert result.objective > 0
    if domain is pyo.Binary:
        assert result.status == "best found"
        assert result.bound > result.objective


@pytest.mark.needs("ipopt")
def test_ipopts_own_limit_leaves_a_point_of_a_nonlinear_model():
    m = pyo.ConcreteModel()
    m.x, m.y = pyo.Var(initialize=-1.2), pyo.Var(initialize=1)
    m.objective = pyo.Objective(expr=100 * (m.y - m.x**2) ** 2 + (1 - m.x) ** 2)
    at_start = pyo.value(m.objective)
    result = fm.solve(m, {"use": "ipopt", "options": {"max_iter": 3}})
    assert result.status == "best found"
    assert 0 < result.objective < at_start


@pytest.mark.needs("scip")
def test_a_time_limit_does_not_reach_the_next_solve():
    program, scip = Compiled(knapsack(pyo.UnitInterval)).program, Solvers().installed("scip")
    with suppress(fm.SolveError):
        scip.solve(program, Limits(time_limit=1e-9), False)
    answer = scip.solve(program, Limits(), False)
    assert not answer.was_stopped
    assert -program.objective(answer.x) == pytest.approx(fm.solve(knapsack(pyo.UnitInterval)).objective)


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for BARON is a script")
def test_baron_is_told_the_shorter_time_limit(tmp_path, monkeypatch):
    seen, baron = tmp_path / "seen", tmp_path / "baron"
    baron.write_text(
        f"#!{sys.executable}\n"
        "import pathlib, re, sys\n"
        "problem = pathlib.Path(sys.argv[1]).read_text()\n"
        "print('BARON version 24.5.8')\n"
        f"if 'EpsR' in problem: pathlib.Path({str(seen)!r}).write_text(problem)\n"
        "else: pathlib.Path(re.search('TimName: \"(.*)\"', problem)[1]).write_text('p 1 1 1 1 0 0 1 1 0 0 0 0 0 0')\n"
    )
    baron.chmod(0o755)
    monkeypatch.setattr(BARONSHELL, "_default_executable", lambda _: str(baron))
    for options, least, most in [({}, 8, 50), ({"MaxTime": 7}, 7, 7)]:
        with pytest.raises(fm.SolveError):
            fm.solve(knapsack(), {"use": "baron", "time_limit": 50, "gap": 0.01, "options": options})
        assert least <= float(seen.read_text().partition("MaxTime:")[2].partition(";")[0]) <= most


def least_squares_in_a_box(matrix, target):
    size = matrix.shape[1]
    no_rows = np.zeros((0, size)), np.zeros(0), np.zeros(0)
    box = np.zeros(size), np.full(size, np.inf)
    return Program(*no_rows, *box, np.zeros(size, bool), np.zeros(size), -target @ matrix, matrix.T @ matrix)


def test_neither_polish_starts_after_the_time_limit():
    program, x = least_squares_in_a_box(np.eye(2), np.array([1.0, -1.0])), np.array([1.001, 0.0])
    assert polish(program, x, Limits()).x == pytest.approx([1, 0])
    assert on_active_set(program, x, np.zeros(0), Limits()).x == pytest.approx([1, 0])
    assert polish(program, x, Limits(0)) is None
    assert on_active_set(program, x, np.zeros(0), Limits(0)) is None


def test_a_point_whose_polish_is_cut_short_is_the_best_found(monkeypatch):
    def late(*arguments):
        monkeypatch.setattr(Limits, "seconds_left", 0.0)
        return polish(*arguments)

    monkeypatch.setattr(runner, "polish", late)
    found = Solvers().solve(least_squares_in_a_box(np.eye(2), np.array([1.0, -1.0])))
    assert found.was_stopped
    assert found.x == pytest.approx([1, 0], abs=1e-6)


def test_rounding_along_a_flat_direction_does_not_lose_a_right_answer():
    program = least_squares_in_a_box(np.array([[1.0, 1.0]]), np.array([2e-6]))
    program.cost[:] += [5e-14, -5e-14]
    assert on_active_set(program, np.full(2, 1e-6), np.zeros(0), Limits()).x.sum() == pytest.approx(2e-6)


@pytest.mark.needs("ipopt")
def test_ipopt_says_that_it_cannot_run_with_an_option():
    options = {"linear_solver": "ma57", "hsllib": "no_such_library"}
    with pytest.raises(fm.InputError, match="Invalid option"):
        fm.solve(knapsack(pyo.UnitInterval), {"use": "ipopt", "options": options})


@pytest.mark.parametrize(("name", "module"), [("ipopt", "cyipopt"), ("piqp", "piqp"), ("highs", "highspy")])
def test_a_failed_import_keeps_its_reason(name, module, no_ipopt, tmp_path, monkeypatch):
    (tmp_path / f"{module}.py").write_text("raise OSError('libstdc++ is too old')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, module, raising=False)
    row = fm.solver_table().loc[name]
    assert row.version == "cannot be loaded"
    assert "libstdc++ is too old" in row.install
    with pytest.raises(fm.SolverUnavailableError, match=r"cannot be loaded.*too old"):
        fm.solve(knapsack(pyo.UnitInterval), name)


@pytest.mark.parametrize("method", ["dense_cholesky", "sparse_ldlt"])
def test_piqp_takes_an_enum_by_its_name(method):
    X, y = crisp_data(0)
    fitted = fm.TanakaRegressor(solver={"use": "piqp", "options": {"kkt_solver": method}}).fit(X, y)
    assert fitted.objective_ == pytest.approx(tanaka_by_scipy(X, y))
    with pytest.raises(fm.InputError, match="kkt_solver"):
        fm.TanakaRegressor(solver={"use": "piqp", "options": {"kkt_solver": "fastest"}}).fit(X, y)
