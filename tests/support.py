"""Data generators, and reference solutions that share no code with the package."""

import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog

import fuzzymodels as fm

ROOT = Path(__file__).parents[1]
DATA = Path(__file__).parent / "data"


def documented_class(name):
    """The class of that name in docs/extending.md, whose block of code must stand alone."""
    page = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    (code,) = (block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if f"class {name}(" in block)
    assert len(code.splitlines()) < 60
    assert not re.search(r"\._[a-z]|from fuzzymodels", code)
    exec(code, vars(sys.modules[__name__]))  # so that pickle finds it
    return globals()[name]


def parts(estimator):
    return np.array(estimator.coefficients_.array.parts)


def crisp_data(seed, rows=40, columns=3):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, columns)), columns=list("abcdefgh")[:columns])
    return X, pd.Series(1 + X @ random.normal(size=columns) + random.normal(size=rows), name="y")


def fuzzy_output(seed, rows=40, columns=3):
    X, y = crisp_data(seed, rows, columns)
    return X, fm.triangular(y, *np.random.default_rng([seed, 1]).uniform(0.2, 1, (2, rows)))


def random_trapezoids(random, rows, low=-4, high=4):
    start = random.uniform(low, high, rows)
    return fm.trapezoidal(start, start + random.uniform(0, 1, rows), *random.uniform(0, 1, (2, rows)))


def fuzzy_data(seed, rows=30, columns=2, noise=0.2, tnorm="weakest", low=1):
    random = np.random.default_rng(seed)
    X, y = {}, fm.trapezoidal(0.5, 0.8, *random.uniform(0.3, 1.3, 2))
    for name in "abcdefgh"[:columns]:
        X[name], core = random_trapezoids(random, rows, low, 7), random.uniform(0.5, 2)
        slope = fm.trapezoidal(core, core + 0.2, *random.uniform(0, 0.3, 2)) * float(random.choice([-1, 1]))
        y = fm.add(y, fm.multiply(slope, X[name], tnorm), tnorm)
    shift, left, right = random.normal(0, noise, (3, rows))
    return pd.DataFrame(X), fm.trapezoidal(
        y.core_low + shift, y.core_high + shift, abs(y.left + left), abs(y.right + right)
    )


def awkward_data(seed):
    """Ties, dummies, large offsets, dependent columns, exact fits and too few rows, in random mixes."""
    random = np.random.default_rng(seed)
    shape = rows, _ = random.choice([2, 5, 12, 40, 300]), random.integers(1, 6)
    draws = [random.normal(size=shape), random.integers(-1, 4, shape), random.random(shape) < 0.15]
    X = 1.0 * [*draws, random.standard_t(1.5, shape), 2000 + random.integers(0, 20, shape)][seed % 5]
    X = np.column_stack([X, *[[], [X[:, 0]], [np.full(rows, 3)], [np.zeros(rows)], [X.sum(axis=1)]][seed // 5 % 5]])
    noise = [random.normal(size=rows), random.integers(-2, 3, rows), 0, random.standard_cauchy(rows)]
    return X, 1 + X @ random.integers(-2, 3, X.shape[1]) + noise[random.integers(4)]


def hard_selection():
    """Data, and a hook that picks 20 of its 60 inputs: a MILP that no solver finishes."""
    random = np.random.default_rng(0)
    X = random.uniform(0, 10, (200, 60))

    def select(m):
        inputs = list(m.terms)[1:]
        m.used = pyo.Var(inputs, domain=pyo.Binary)
        yield sum(m.used.values()) <= 20
        for term in inputs:
            yield from (m.spread[term] + sign * m.center[term] <= 10 * m.used[term] for sign in (1, -1))

    return X, X @ random.normal(size=60) + random.normal(size=200), select


def tanaka_by_scipy(X, y, h=0.0, *, intercept=True, kept=slice(None), problem="min"):
    """The symmetric LP's optimum, with the constraints of the rows in `kept`; None if infeasible."""
    X, y = np.asarray(X, dtype=float), y if isinstance(y, fm.FuzzyArray) else fm.crisp(np.asarray(y))
    X = np.c_[np.ones(len(X)), X] if intercept else X
    low, high = (y.core_low - (1 - h) * y.left)[kept], (y.core_high + (1 - h) * y.right)[kept]
    centre, reach, sign = X[kept], (1 - h) * np.abs(X[kept]), -1 if problem == "max" else 1
    limits = np.r_[high, -low] if problem == "conjunction" else np.r_[low, -high]
    bounds = [(None, None)] * X.shape[1] + [(0, None)] * X.shape[1]
    cost = np.r_[np.zeros(X.shape[1]), np.abs(X).sum(axis=0)]
    found = linprog(sign * cost, sign * np.block([[centre, -reach], [-centre, -reach]]), sign * limits, bounds=bounds)
    return sign * found.fun if found.status == 0 else None


def assert_lean_model_is_the_built_one(estimator, *data):
    """Each constraint and the objective has the same value at a random point, and each variable the same range."""
    built, lean = estimator.build(*data), estimator.build_lean(*data)
    variables = {variable.name: variable for variable in built.component_data_objects(pyo.Var)}
    for variable, value in zip(variables.values(), np.random.default_rng(0).uniform(1, 2, len(variables)), strict=True):
        variable.set_value(variable.value if variable.fixed else value, skip_validation=True)
    for variable in lean.component_data_objects(pyo.Var):
        twin = variables[variable.name]
        assert (variable.bounds, variable.domain, variable.fixed) == (twin.bounds, twin.domain, twin.fixed)
        variable.set_value(variable.value if variable.fixed else twin.value, skip_validation=True)

    def values(m):
        (objective,) = m.component_data_objects(pyo.Objective, active=True)
        found = {(objective.name, objective.sense): pyo.value(objective)}
        for row in m.component_data_objects(pyo.Constraint, active=True):
            found |= {(row.name, side): slack for side, slack in enumerate(sorted([row.lslack(), row.uslack()]))}
        return found

    assert values(lean) == pytest.approx(values(built), rel=1e-9, abs=1e-9)
