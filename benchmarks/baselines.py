"""What a user would write without this package."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo
from scipy import optimize, sparse


def with_ones(X):
    return np.c_[np.ones(len(X)), X]


def linprog_arguments(X, y):
    design = with_ones(X)
    size, terms = np.abs(design), design.shape[1]
    return {
        "c": np.r_[np.zeros(terms), size.sum(axis=0)],
        "A_ub": np.block([[design, -size], [-design, -size]]),
        "b_ub": np.r_[y, -y],
        "bounds": [(None, None)] * terms + [(0, None)] * terms,
    }


def tanaka_by_linprog(X, y):
    return optimize.linprog(**linprog_arguments(X, y))


def sparse_design(X):
    return sparse.csr_array(with_ones(pd.get_dummies(X, dtype=float)))


def sparse_tanaka(design, y):
    size, terms = abs(design), design.shape[1]
    return {
        "c": np.r_[np.zeros(terms), size.sum(axis=0)],
        "A_ub": sparse.block_array([[design, -size], [-design, -size]], format="csr"),
        "b_ub": np.r_[y, -y],
        "bounds": [(None, None)] * terms + [(0, None)] * terms,
    }


def sparse_least_absolute(design, y):
    (rows, terms), errors = design.shape, sparse.eye_array(len(y))
    return {
        "c": np.r_[np.zeros(terms), np.ones(2 * rows)],
        "A_eq": sparse.hstack([design, errors, -errors], format="csr"),
        "b_eq": y,
        "bounds": [(None, None)] * terms + [(0, None)] * 2 * rows,
    }


def selection_arguments(X, y, count, size):
    """Least absolute deviations with at most `count` slopes, as one MILP: coefficients, errors, then binaries."""
    lp, slopes = sparse_least_absolute(sparse.csr_array(with_ones(X)), y), X.shape[1]
    picks, binaries = sparse.eye_array(slopes, len(lp["c"]), k=1), -size * sparse.eye_array(slopes)
    rows = sparse.block_array([[lp["A_eq"], None], [picks, binaries], [-picks, binaries], [None, np.ones((1, slopes))]])
    lower, upper = np.r_[y, np.full(2 * slopes + 1, -np.inf)], np.r_[y, np.zeros(2 * slopes), count]
    is_binary = np.arange(rows.shape[1]) >= len(lp["c"])
    is_free = np.arange(rows.shape[1]) <= slopes
    return {
        "c": np.r_[lp["c"], np.zeros(slopes)],
        "constraints": optimize.LinearConstraint(rows, lower, upper),
        "bounds": optimize.Bounds(np.where(is_free, -np.inf, 0), np.where(is_binary, 1, np.inf)),
        "integrality": is_binary,
        "options": {"mip_rel_gap": 1e-7},
    }


def direct_pyomo_model(X, y):
    design = with_ones(X).tolist()
    m, terms = pyo.ConcreteModel(), range(len(design[0]))
    m.a, m.s = pyo.Var(terms), pyo.Var(terms, domain=pyo.NonNegativeReals)
    m.cover = pyo.ConstraintList()
    for row, value in zip(design, y.tolist(), strict=True):
        centre, spread = sum(m.a[j] * row[j] for j in terms), sum(m.s[j] * abs(row[j]) for j in terms)
        m.cover.add(centre - spread <= value)
        m.cover.add(centre + spread >= value)
    m.objective = pyo.Objective(expr=sum(m.s[j] * sum(abs(row[j]) for row in design) for j in terms))
    return m


def tanaka_by_pyomo(X, y):
    model = direct_pyomo_model(X, y)
    pyo.SolverFactory("highs").solve(model)
    return pyo.value(model.objective)


def tw_factors(X, y):
    """For positive inputs: least squares on the centres, which of its terms are positive, and for those signs
    the inputs' core ends and spreads that make the lower and the upper side of the fit."""
    low, high, left, right = np.stack([values.array.parts for _, values in X.items()], axis=2)
    start = np.linalg.lstsq(with_ones((low + high) / 2), y.center)[0]
    positive = np.r_[True, start[1:] > 0]
    low, high, left, right = with_ones(low), with_ones(high), np.c_[0 * y.left, left], np.c_[0 * y.left, right]
    lower, upper = np.where(positive, low, high), np.where(positive, high, low)
    below, above = np.where(positive, left, right), np.where(positive, right, left)
    return start, positive, (lower, below), (upper, above)


def tw_by_slsqp(X, y):
    """One SLSQP run on the vectorised exact loss, from least squares on the centres."""
    start, positive, (lower, below), (upper, above) = tw_factors(X, y)
    terms = len(start)

    def loss(v):
        b_low, b_high, b_left, b_right = v.reshape(4, terms)
        d_low, d_high = lower @ b_low - y.core_low, upper @ b_high - y.core_high
        d_left = np.maximum(lower * b_left, below * np.abs(b_low)).max(axis=1) - y.left
        d_right = np.maximum(upper * b_right, above * np.abs(b_high)).max(axis=1) - y.right
        cross = d_high @ d_right - d_low @ d_left
        return ((d_low @ d_low + d_high @ d_high) / 2 + (d_left @ d_left + d_right @ d_right) / 12 + cross / 3) / len(y)

    def shape(v):
        b_low, b_high, b_left, b_right = v.reshape(4, terms)
        return np.r_[b_high - b_low, np.where(positive, b_low - b_left, -b_high - b_right)[1:]]

    bounds, first = [(None, None)] * 2 * terms + [(0, None)] * 2 * terms, np.r_[start, start, np.full(2 * terms, 0.2)]
    options = {"maxiter": 500, "ftol": 1e-9}
    found = optimize.minimize(
        loss, first, method="SLSQP", bounds=bounds, constraints={"type": "ineq", "fun": shape}, options=options
    )
    return found.fun * len(y)


def tw_by_scip(X, y, gap, seconds, limit=10):
    """SCIP's bound and best loss, with a binary variable for each candidate for a fitted spread.

    It has the easier task: the signs are given, and no coefficient or spread may exceed `limit`.
    """
    from pyscipopt import Model

    _, positive, lower_side, upper_side = tw_factors(X, y)
    m, loss, sign = Model(), 0, np.where(positive, 1.0, -1.0)
    b_low, b_high, b_left, b_right = (
        np.array([m.addVar(lb=least, ub=limit) for _ in sign]) for least in (-limit, -limit, 0, 0)
    )
    for j in range(len(sign)):
        m.addCons(b_low[j] <= b_high[j])
        if j:
            m.addCons(b_low[j] >= b_left[j] if positive[j] else b_high[j] + b_right[j] <= 0)
    sides = [
        (lower_side, b_low, b_left, y.core_low, y.left, -1),
        (upper_side, b_high, b_right, y.core_high, y.right, 1),
    ]
    for (x_cores, x_spreads), b_core, b_spread, y_core, y_spread, outwards in sides:
        for i in range(len(X)):
            candidates = [*(x_cores[i] * b_spread), *(x_spreads[i] * sign * b_core)[1:]]
            picks = [m.addVar(vtype="B") for _ in candidates]
            d_core, d_spread, cost = (m.addVar(lb=None) for _ in range(3))
            m.addCons(sum(picks) == 1)
            for candidate, picked in zip(candidates, picks, strict=True):
                m.addCons(d_spread + y_spread[i] >= candidate)
                m.addCons(d_spread + y_spread[i] <= candidate + limit * (1 - picked))
            m.addCons(d_core == x_cores[i] @ b_core - y_core[i])
            m.addCons(cost >= d_core**2 / 2 + d_spread**2 / 12 + outwards * d_core * d_spread / 3)
            loss += cost
    m.setObjective(loss)
    m.setParams({"limits/gap": gap, "limits/time": seconds})
    m.hideOutput()
    m.optimize()
    return m.getDualbound(), m.getPrimalbound()
