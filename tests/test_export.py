"""Exported files load in other solvers, which find the optimum of our fit."""

import re
import shutil
import subprocess

import highspy
import pyomo.environ as pyo
import pytest
from support import fuzzy_output

import fuzzymodels as fm

PATIENCE = 30  # seconds, so that a solver that misreads a file cannot hang the tests


def whole_slope(m):
    m.steps = pyo.Var(domain=pyo.Integers, bounds=(-20, 20))
    m.whole = pyo.Constraint(expr=m.center["a"] == m.steps)


def with_constant(m):
    m.objective.expr = m.objective.expr + 7


ESTIMATORS = {
    "LP": fm.TanakaRegressor(0.5),
    "LP, maximised": fm.TanakaRegressor(problem="max"),
    "LP, with a constant": fm.TanakaRegressor(extend=with_constant),
    "LP, absolute": fm.LeastAbsoluteRegressor(),
    "MILP": fm.TanakaRegressor(extend=whole_slope),
    "QP": fm.LeeTanakaRegressor(),
    "QP, squares": fm.LeastSquaresRegressor(),
}


def by_highs(path):
    highs = highspy.Highs()
    highs.silent()
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    highs.setOptionValue("time_limit", PATIENCE)
    highs.run()
    return highs.getObjectiveValue()


def by_scip(path):
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.readProblem(str(path))
    model.setParam("limits/stallnodes", 200)  # it finds a QP's optimum long before it proves it
    model.setParam("limits/time", PATIENCE)
    model.optimize()
    return model.getObjVal()


def by_glpk(path):
    report = path.with_suffix(".txt")
    subprocess.run(
        ["glpsol", "--lp" if path.suffix == ".lp" else "--freemps", path, "-o", report], check=True, timeout=PATIENCE
    )
    return float(re.search(r"Objective:.*= (\S+)", report.read_text())[1])


def by_cbc(path):
    if not shutil.which("cbc"):
        pytest.skip("cbc is not installed")
    log = subprocess.run(["cbc", path, "solve"], check=True, timeout=PATIENCE, capture_output=True, text=True).stdout
    return float(re.findall(r"(?:Optimal objective|Objective value:)\s+(\S+)", log)[-1])


SOLVERS = {"highs": by_highs, "scip": by_scip, "glpk": by_glpk, "cbc": by_cbc}
# GLPK takes no squares, and CBC takes them in MPS only.
CASES = [
    pytest.param(kind, suffix, solver, marks=[pytest.mark.needs(solver)] if solver in ("scip", "glpk") else [])
    for kind in ESTIMATORS
    for suffix in ("lp", "mps")
    for solver in SOLVERS
    if not (kind.startswith("QP") and (solver == "glpk" or (solver, suffix) == ("cbc", "lp")))
]


@pytest.mark.parametrize(("kind", "suffix", "solver"), CASES)
def test_other_solvers_reach_the_same_optimum(tmp_path, kind, suffix, solver):
    X, y = fuzzy_output(4, 12, 2)
    y = y + fm.triangular(0, 4)
    path = tmp_path / f"model.{suffix}"
    fm.export(ESTIMATORS[kind], X, y, path)
    sign = -1 if (kind, suffix) == ("LP, maximised", "mps") else 1
    assert sign * SOLVERS[solver](path) == pytest.approx(ESTIMATORS[kind].fit(X, y).objective_, rel=1e-5)
