"""The comparison methods: each beside `lstsq` on a million rows, and Peters's beside a direct Pyomo model."""

from functools import partial

import baselines
import inputs
import numpy as np
import pyomo.environ as pyo
from cases import Case, close, label

import fuzzymodels as fm

PETERS = {"p0": 1e5, "tolerance": 100.0}


def peters_by_pyomo(X, y, p0, tolerance):
    design = baselines.with_ones(X).tolist()
    m, rows, terms = pyo.ConcreteModel(), range(len(design)), range(len(design[0]))
    m.a, m.c, m.t = pyo.Var(terms), pyo.Var(terms, domain=pyo.NonNegativeReals), pyo.Var(rows, bounds=(0, 1))
    m.soft = pyo.ConstraintList()
    for i, (row, value) in enumerate(zip(design, y.tolist(), strict=True)):
        centre, spread = sum(m.a[j] * row[j] for j in terms), sum(m.c[j] * abs(row[j]) for j in terms)
        m.soft.add(centre - spread - (1 - m.t[i]) * tolerance <= value)
        m.soft.add(centre + spread + (1 - m.t[i]) * tolerance >= value)
    mean = sum(m.t.values()) / len(rows)
    m.narrow = pyo.Constraint(expr=sum(m.c[j] * sum(abs(row[j]) for row in design) for j in terms) <= (1 - mean) * p0)
    m.objective = pyo.Objective(expr=mean, sense=pyo.maximize)
    pyo.SolverFactory("highs").solve(m)
    return pyo.value(m.objective)


def comparison_methods(_):
    """lstsq solves another problem, so each fit is checked by what must hold between the two."""
    X, centres = inputs.crisp(1_000_000, 10, "heavy tails")
    y = fm.triangular(centres, *np.random.default_rng(2027).uniform(0.2, 1, (2, len(X))))
    design = baselines.with_ones(X)

    def covers(fit, _):
        return fm.metrics.coverage(y, fit) == 1

    def touches(fit, _):
        return ((fit.support[0] <= y.support[1] + 1e-6) & (fit.support[1] >= y.support[0] - 1e-6)).all()

    def same_centres(fit, line):
        return close(fit.center, line)

    def is_closer(fit, line):
        return np.abs(centres - fit.center).sum() <= np.abs(centres - line).sum()

    def is_near(fit, line):
        return np.abs(fit.center - line).mean() < 0.01

    models = {
        "quadratic Tanaka": (fm.QuadraticTanakaRegressor(), covers),
        "Savic-Pedrycz": (fm.SavicPedryczRegressor(), lambda *both: covers(*both) and same_centres(*both)),
        "Chang-Lee": (fm.ChangLeeRegressor(), covers),
        "Sakawa-Yano": (fm.SakawaYanoRegressor(0.5), touches),
        "Hojati": (fm.HojatiRegressor(), is_closer),
        "Chen-Hsueh": (fm.ChenHsuehRegressor(), is_closer),
        "Boscovich": (fm.BoscovichRegressor(), is_closer),
        "vertex": (fm.VertexRegressor(), same_centres),
        "centre and range": (fm.CenterRangeRegressor(), same_centres),
        "Coppi": (fm.CoppiRegressor(), is_near),
        "Ferraro": (fm.FerraroRegressor(), same_centres),
        "ridge": (fm.LeastSquaresRegressor(alpha=10), is_near),
        "lasso": (fm.LeastSquaresRegressor(alpha=10, l1_ratio=1), is_near),
    }
    for name, (model, holds) in models.items():

        def agrees(fitted, theirs, holds=holds):
            return holds(fitted.predict(X), design @ theirs[0])

        ours, theirs = partial(model.fit, X, y), partial(np.linalg.lstsq, design, centres)
        yield Case(name, label(X, "fuzzy y"), ours, "lstsq", theirs, agrees, 10)

    few, values = inputs.crisp(2000, 10, "sorted")
    ours, theirs = (
        partial(fm.PetersRegressor(**PETERS).fit, few, values),
        partial(peters_by_pyomo, few, values, **PETERS),
    )
    yield Case("Peters", label(few, "sorted"), ours, "direct Pyomo", theirs, lambda a, b: close(a.objective_, b), 1.25)
