"""T_W fits and their proofs beside general solvers."""

from functools import partial
from importlib.util import find_spec

import baselines
import inputs
from cases import Case, label

import fuzzymodels as fm

GAP = 1e-3
SCIP_SECONDS = 12  # if it stops there, the true ratio is lower than the one shown
SCIP_TOLERANCE = 1e-5


def is_no_worse(ours, their_loss):
    return ours.result_.bound <= ours.objective_ <= their_loss * (1 + 1e-9)


def is_proven(ours, their_loss):
    return ours.result_.gap <= GAP and is_no_worse(ours, their_loss)


def agrees_with_scip(ours, theirs):
    their_bound, their_loss = theirs
    slack = 1 + SCIP_TOLERANCE
    return is_proven(ours, their_loss * slack) and their_bound <= ours.objective_ * slack


def tw_against_solvers(_):
    if find_spec("pyscipopt"):
        X, y = inputs.fuzzy(16, 1)
        ours, theirs = partial(fm.TWRegressor().fit, X, y), partial(baselines.tw_by_scip, X, y, GAP, SCIP_SECONDS)
        yield Case("T_W, proven", label(X, "fuzzy"), ours, "SCIP", theirs, agrees_with_scip, 1 / 100)
    for feature, rows, columns, prove, agrees, goal in [
        ("T_W, proven", 50, 3, "auto", is_proven, 25),
        ("T_W, prove=False", 50, 3, False, is_no_worse, 6),
        ("T_W, prove=True", 120, 5, True, is_proven, 150),
        ("T_W", 20_000, 5, "auto", is_no_worse, 1 / 2),
        ("T_W", 2000, 20, "auto", is_no_worse, 1),
    ]:
        X, y = inputs.fuzzy(rows, columns)
        ours, theirs = partial(fm.TWRegressor(prove=prove).fit, X, y), partial(baselines.tw_by_slsqp, X, y)
        yield Case(feature, label(X, "fuzzy"), ours, "one SLSQP run", theirs, agrees, goal)
