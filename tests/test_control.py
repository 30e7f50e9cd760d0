"""Bounds, limits, logs, interrupts, starts, and solvers that only Pyomo knows."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pyomo.environ as pyo
import pytest
from support import ROOT, crisp_data, fuzzy_data, hard_selection, tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.cli import main

BRANCHING = ["highs", pytest.param("scip", marks=pytest.mark.needs("scip"))]


def knapsack():
    m = pyo.ConcreteModel()
    m.take = pyo.Var(range(4), domain=pyo.Binary)
    m.room = pyo.Constraint(expr=np.array([5, 4, 6, 3]) @ list(m.take.values()) <= 10)
    m.objective = pyo.Objective(expr=1e6 * (7 + np.array([10, 40, 30, 50]) @ list(m.take.values())), sense=pyo.maximize)
    return m


@pytest.mark.parametrize("name", [*BRANCHING, pytest.param("glpk", marks=pytest.mark.needs("glpk"))])
def test_a_bound_is_in_the_users_units_and_sense(name):
    result = fm.solve(knapsack(), {"use": name, "time_limit": 60})
    assert (result.status, result.objective) == ("optimal", 97e6)
    assert (result.bound, result.gap) == pytest.approx((97e6, 0), abs=1e-6)


@pytest.mark.parametrize("name", BRANCHING)
@pytest.mark.parametrize("limit", [{"time_limit": 2}, {"gap": 1e6}])
def test_a_limit_gives_a_feasible_point_and_its_gap(name, limit):
    X, y, select = hard_selection()
    fitted = fm.TanakaRegressor(constraints=select, solver={"use": name, **limit}).fit(X, y)
    result = fitted.result_
    assert result.status == "best found"
    assert fm.metrics.coverage(y, fitted.predict(X)) == 1
    assert np.count_nonzero(fitted.coef_.center) <= 20
    assert 0 <= result.bound < fitted.objective_
    assert result.gap == pytest.approx(1 - result.bound / fitted.objective_)
    assert "gap" in fitted.summary()


@pytest.mark.parametrize("model", [fm.TanakaRegressor, fm.OptimalHRegressor, fm.LeastSquaresRegressor, fm.TWRegressor])
def test_no_time_for_any_point_raises(model):
    with pytest.raises(fm.SolveError, match="time limit of 0 s"):
        model(solver={"time_limit": 0}).fit(*crisp_data(0))


def test_the_time_limit_ends_searches():
    """Neither search would end within hours."""
    X, y = crisp_data(0, 300, 8)
    robust = fm.TanakaRegressor(max_outliers=40, solver={"time_limit": 0.5}).fit(X, y)
    assert robust.result_.status == "best found"
    assert fm.metrics.coverage(y, robust.predict(X)) >= 260 / 300
    searched = fm.TWRegressor(n_starts=10**7, solver={"time_limit": 0.5})
    assert "time limit" in searched.fit(*fuzzy_data(0)).result_.message


@pytest.mark.parametrize("name", BRANCHING)
def test_values_in_the_model_are_a_start(name):
    """With the least effort that a solver allows, only the start can be this good."""
    X, y, select = hard_selection()
    kept = np.argsort(-np.abs(np.linalg.lstsq(np.c_[X, np.ones(len(X))], y)[0][:-1]))[:20]
    model = fm.TanakaRegressor(constraints=select).build(X, y)
    for column, used in enumerate(model.used.values()):
        used.value = int(column in kept)
    result = fm.solve(model, {"use": name, "gap": 1e6})
    assert result.objective <= tanaka_by_scipy(X[:, kept], y) * (1 + 1e-9)


INTERRUPTED = """
import signal, sys
sys.path.insert(0, sys.argv[1])
import fuzzymodels as fm, support
signal.signal(signal.SIGINT, signal.default_int_handler)
X, y, select = support.hard_selection()
try:
    fm.TanakaRegressor(constraints=select, solver={"use": sys.argv[2]}).fit(X[:5], y[:5])
    print("ready", flush=True)
    fm.TanakaRegressor(constraints=select, solver={"use": sys.argv[2]}).fit(X, y)
except KeyboardInterrupt:
    sys.exit(7)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
@pytest.mark.parametrize("name", BRANCHING)
def test_ctrl_c_ends_a_solve_that_would_take_hours(name):
    with subprocess.Popen([sys.executable, "-c", INTERRUPTED, ROOT / "tests", name], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.wait(60) == 7
        finally:
            child.kill()


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("highs", "HiGHS"),
        *(
            pytest.param(n, w, marks=pytest.mark.needs(n))
            for n, w in [("ipopt", "iter"), ("scip", "SCIP Status"), ("glpk", "GLPK")]
        ),
    ],
)
def test_the_log_shows_and_says_that_it_is_scaled(name, word, liu_chen, capfd):
    fm.TanakaRegressor(solver={"use": name, "log": True}).fit(*liu_chen)
    log = capfd.readouterr().out
    assert word in log
    assert "scaled" in log


@pytest.mark.needs("scip")
def test_a_log_longer_than_a_pipe_does_not_block(capfd):
    X, y, select = hard_selection()
    settings = {"use": "scip", "log": True, "options": {"display/freq": 1, "limits/nodes": 700}}
    fm.TanakaRegressor(constraints=select, solver=settings).fit(X[:30, :40], y[:30])
    assert len(capfd.readouterr().out) > 2**16


def test_the_command_line_keeps_its_json_apart_from_the_log(capfd):
    assert main(["fit", "dataset:liu_chen", "--json", "--log", "--time-limit", "60", "--gap", "0.01"]) == 0
    out, log = capfd.readouterr()
    assert [json.loads(out)[key] for key in ("objective", "bound", "gap")] == pytest.approx([17, 17, 0])
    assert "HiGHS" in log
    assert main(["compare", "dataset:liu_chen", "--models", "tanaka", "--solvers", "highs", "--time-limit", "0"]) == 1


@pytest.mark.parametrize("settings", [{"time_limit": -1}, {"time_limit": "soon"}, {"gap": True}, {"log": "yes"}])
def test_bad_limits_are_refused(settings):
    with pytest.raises(fm.InputError, match=next(iter(settings))):
        fm.solve(knapsack(), settings)


@pytest.mark.parametrize("options", [{"threads": 1}, {"threads": 2}, {"presolve": False}])
def test_options_of_highs(pupils, options):
    fm.TanakaRegressor().fit(*pupils)
    fitted = fm.TanakaRegressor(solver={"use": "highs", "options": options}).fit(*pupils)
    assert fitted.objective_ == pytest.approx(tanaka_by_scipy(*pupils))


@pytest.mark.needs("ipopt")
def test_ipopt_takes_its_options_from_us_alone_and_silently(pupils, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ipopt.opt").write_text("max_iter 1\nprint_level 5\n")
    fitted = fm.TanakaRegressor(solver={"use": "ipopt", "options": {"max_cpu_time": 60, "max_iter": 1e3}}).fit(*pupils)
    assert fitted.objective_ == pytest.approx(tanaka_by_scipy(*pupils))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "name",
    [
        "appsi_highs",
        pytest.param("scip_persistent", marks=pytest.mark.needs("scip")),
        pytest.param("ipopt_v2", marks=pytest.mark.needs_program("ipopt")),
    ],
)
def test_any_name_that_pyomo_knows_needs_no_yaml(name, pupils):
    fitted = fm.TanakaRegressor(0.5, solver=name).fit(*pupils)
    assert (fitted.result_.solver, fitted.objective_) == (name, pytest.approx(tanaka_by_scipy(*pupils, 0.5)))
    wide = pyo.ConcreteModel()
    wide.x = pyo.Var(range(500), bounds=(0, 2))
    wide.pair = pyo.Constraint(expr=wide.x[5] + wide.x[6] == 1)
    wide.objective = pyo.Objective(expr=sum((j + 1) * x for j, x in wide.x.items()))
    assert fm.solve(wide, name).duals["pair"][None] == pytest.approx(6)
    with pytest.raises(fm.FuzzyModelsError):
        fm.solve(knapsack(), {"use": name, "options": {"no such option": [1]}})


@pytest.mark.parametrize("name", ["cbc", "appsi_cbc"])
def test_cbc_takes_no_milp_unless_told(name):
    from fuzzymodels.solvers.config import load_config

    assert load_config(name).solvers[name].handles == ("LP",)
    assert "MILP" in load_config({"solvers": {"cbc": {"handles": ["LP", "MILP"]}}}).solvers["cbc"].handles


@pytest.mark.needs("scip")
@pytest.mark.parametrize("hook", ["constraints", "extend"])
def test_sos_constraints_go_to_a_solver_that_takes_them(pupils, hook):
    X, y = pupils

    def one_input(m):
        m.size = pyo.Var(X.columns, bounds=(0, 10))
        m.only_one = pyo.SOSConstraint(var=m.size, sos=1)
        return [abs(m.center[name]) + m.spread[name] <= m.size[name] for name in X]

    result = fm.TanakaRegressor(**{hook: one_input}).fit(X, y).result_
    assert result.objective == pytest.approx(min(tanaka_by_scipy(X[[name]], y) for name in X))
    assert (result.solver, result.problem_class, result.status) == ("scip", "MILP", "optimal")
    with pytest.raises(fm.SolverUnavailableError, match="SOSConstraint, which highs cannot take"):
        fm.TanakaRegressor(solver="highs", **{hook: one_input}).fit(X, y)


@pytest.mark.needs_program("ipopt")
def test_suffixes_are_filled_or_reach_the_solver():
    m = pyo.ConcreteModel()
    m.x, m.y = pyo.Var(bounds=(1, 9)), pyo.Var()
    m.limit, m.objective = pyo.Constraint(expr=m.y >= 2), pyo.Objective(expr=3 * m.x + 5 * m.y)
    m.dual, m.rc, m.ipopt_zL_out = (pyo.Suffix(direction=pyo.Suffix.IMPORT) for _ in range(3))
    fm.solve(m)
    assert (m.dual[m.limit], m.rc[m.x]) == pytest.approx((5, 3))
    fm.solve(m, {"use": "nl", "solvers": {"nl": {"factory": "ipopt", "handles": ["LP"]}}})
    assert m.ipopt_zL_out[m.x] == pytest.approx(3)
