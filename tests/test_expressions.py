"""One Expr has the same value under every meaning of its operations."""

import math

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pytest

import fuzzymodels as fm
from fuzzymodels.expressions.expr import check, evaluate
from fuzzymodels.expressions.mixed_integer import MixedInteger
from fuzzymodels.expressions.smooth import Smooth

A, B = ["name", "a"], ["name", "b"]
CASES = {
    "kinks": (["-", ["max", A, B, 0.2], ["abs", ["min", A, B]]], lambda a, b: max(a, b, 0.2) - abs(min(a, b))),
    "steps": (
        ["+", [">", A, B], ["*", [">=", A, 0.0], B], ["<", B, 0.1]],
        lambda a, b: (a > b) + (a >= 0) * b + (b < 0.1),
    ),
    "switch": (["if", ["<=", A, B], ["neg", A], ["/", B, 4.0]], lambda a, b: -a if a <= b else b / 4),
    "idle branch": (["if", 0.0, ["name", "unknown"], A], lambda a, b: a),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("a", "b"), [(-0.7, 0.4), (0.9, -0.3), (0.1, 0.05)])
def test_the_operations_agree_with_python(case, a, b):
    expr, function = CASES[case]
    expected, values = pytest.approx(function(a, b), abs=1e-7), {"a": a, "b": b}
    assert evaluate(expr, lambda _, name: np.array([values[name]])) == expected
    m = pyo.ConcreteModel()
    m.x = pyo.Var(list(values), bounds=(-1, 1), initialize=values)
    assert pyo.value(evaluate(expr, lambda _, name: m.x[name], Smooth().apply)) == expected
    m.at = pyo.Constraint(list(values), rule=lambda m, name: m.x[name] == values[name])
    m.objective = pyo.Objective(expr=evaluate(expr, lambda _, name: m.x[name], MixedInteger(m, []).apply))
    for m.objective.sense in (pyo.minimize, pyo.maximize):
        assert fm.solve(m).objective == expected


@pytest.mark.parametrize("expr", [A, ["level", "a", "b"], ["transform", "C"], ["neg", 1.0], ["exp"], ["if", 1.0, 2.0]])
def test_a_saved_response_holds_nothing_of_a_formulas(expr):
    with pytest.raises(ValueError, match="is no tree"):
        check(expr, variables=1, inputs=1)


@pytest.mark.parametrize(
    ("formula", "term"),
    [
        ("maximum(t - k, 0)", lambda t, k: max(t - k, 0)),
        (
            "I(log2(t + k) * (t != 4) + expm1(-k) * (t > k))",
            lambda t, k: math.log2(t + k) * (t != 4) + math.expm1(-k) * (t > k),
        ),
        ("I(k * t + center(sqrt(t)))", lambda t, k: k * t + math.sqrt(t) - np.sqrt(np.arange(10)).mean()),
    ],
)
def test_a_joint_model_follows_its_parameter(formula, term):
    t = np.arange(10.0)
    estimator = fm.TanakaRegressor(formula=f"0 + {formula}", parameters={"k": (1, 6)})
    m = estimator.build(pd.DataFrame({"t": t}), np.where(t > 6, t, 0))
    assert not m.parameter["k"].fixed
    (label,) = m.terms
    m.parameter["k"], m.center[label], m.spread[label] = 2.5, 2, 3
    for i in m.rows:
        x = term(t[i], 2.5)
        assert (m.fit_center[i](), m.fit_left[i]()) == pytest.approx((2 * x, 3 * abs(x)))
