"""A declaration gives the same fit traced and whole, and whatever a symbolic row cannot stand for goes whole."""

import itertools
import math
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso
from support import assert_lean_model_is_the_built_one, crisp_data, fuzzy_data, parts

import fuzzymodels as fm

ROWS = 300


@pytest.fixture
def data():
    X, y = crisp_data(0, ROWS, 2)
    return X, fm.triangular(y + 12, *np.random.default_rng(0).uniform(0.2, 1, (2, ROWS))), np.resize([1, 2, 0, 3], ROWS)


def variant(change):
    class Variant(fm.TanakaRegressor):
        def formulate(self, m):
            super().formulate(m)
            change(m)

    return Variant(0.2)


def rule(function):
    return lambda m: m.add_component("more", pyo.Constraint(m.rows, rule=function))


def cost(function):
    def change(m):
        m.objective.expr += fm.total(m, lambda i: function(m, i))

    return change


def error(m, i):
    return m.fit_center[i] - m.y_center[i]


def tolerance(m):
    m.t = pyo.Var(domain=pyo.NonNegativeReals)
    m.near = pyo.Constraint(m.rows, rule=lambda m, i: abs(error(m, i)) <= m.t)
    m.objective.expr += 500 * m.t


def levels(m):
    m.width = pyo.Expression(m.rows, rule=lambda m, i: m.fit_left[i] + m.fit_right[i])
    m.wide = pyo.Constraint([1, 2], m.rows, rule=lambda m, k, i: m.width[i] >= 9 + k * m.x[i, "a"])


def new_objective(m):
    del m.objective

    @m.Objective(sense=pyo.maximize)
    def closeness(m):
        return -fm.total(m, lambda i: error(m, i) * error(m, i) + m.fit_left[i] + m.fit_right[i])


def budget(function, limit):
    return lambda m: m.add_component("budget", pyo.Constraint(expr=fm.total(m, lambda i: function(m, i)) <= limit))


def pulled(change):
    def both(m):
        m.objective.expr -= 2000 * m.center["a"]
        m.center["a"].setub(3)
        change(m)

    return both


TRACED = {
    "relative": rule(lambda m, i: m.fit_left[i] / m.y_center[i] >= 0.6),
    "function of data": rule(lambda m, i: m.fit_right[i] * pyo.log(m.y_center[i]) >= 14 + pyo.sin(m.x[i, "b"])),
    "ranged": rule(lambda m, i: (5, m.fit_left[i], 9 + m.y_left[i])),
    "coefficient in a row": rule(lambda m, i: m.left["a"] * abs(m.x[i, "a"]) + m.fit_right[i] >= 6),
    "condition on data": rule(lambda m, i: m.fit_left[i] >= pyo.Expr_if(m.x[i, "a"] >= 0, 5, 1)),
    "abs in a row": tolerance,
    "levels and an expression": levels,
    "squares": cost(lambda m, i: 3 * error(m, i) ** 2),
    "weighted squares": cost(lambda m, i: error(m, i) ** 2 / m.y_left[i] * m.weight[i]),
    "weighted abs": cost(lambda m, i: abs(error(m, i)) * m.y_center[i]),
    "abs of coefficients": lambda m: m.objective.set_value(m.objective.expr + 900 * abs(m.center["b"])),
    "another objective": new_objective,
    "linear budget": budget(lambda m, i: m.x[i, "a"] * error(m, i), -400),
    "abs budget": pulled(budget(lambda m, i: abs(error(m, i)), 450)),
    "squares budget": pulled(budget(lambda m, i: error(m, i) ** 2, 700)),
}


def stateful(make):
    def change(m):
        draw = make()
        m.more = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_left[i] >= draw())

    return change


def late_counter():
    count = 0

    def draw():
        nonlocal count
        count += 1
        return 6 * (count > 100)

    return draw


def late_list():
    seen = []
    return lambda: seen.append(0) or 6 * (len(seen) > 100)


def late_iterator():
    limits = iter([0] * 100 + [6] * ROWS)
    return lambda: next(limits)


def rare_draw():
    source = random.Random(0)
    return lambda: 6 * (source.random() > 0.98)


def swallowing(look):
    def limit(m, i):
        try:
            return 6 * look(m, i)
        except Exception:
            return 0

    return rule(lambda m, i: m.fit_left[i] >= limit(m, i))


def deactivated_by_reference(m):
    m.more = more = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_left[i] >= 6)
    more.deactivate()


def replaced(m):
    m.del_component("lower")
    m.lower = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_center[i] - m.fit_left[i] <= m.y_center[i] - 3)


def listed(m):
    for constraint in list(m.component_objects(pyo.Constraint))[:1]:
        constraint.deactivate()


def slack(m):
    m.slack = pyo.Var(m.rows, bounds=(0, 1))
    m.more = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_left[i] + m.slack[i] >= 7)


LIMITS = np.where(np.arange(ROWS) == 151, 6.0, 0.0)
WHOLE = {
    "set": rule(lambda m, i: m.fit_left[i] >= 6 * (i in {3, 151})),
    "range set": rule(lambda m, i: m.fit_left[i] >= 6 * (i in pyo.RangeSet(150, 152))),
    "arithmetic": rule(lambda m, i: m.fit_left[i] >= 6 * (i - 1 == 150)),
    "array": rule(lambda m, i: m.fit_left[i] >= LIMITS[i]),
    "text": rule(lambda m, i: m.fit_left[i] >= 6 * (f"{i}" == "151")),
    "type": rule(lambda m, i: m.fit_left[i] >= 6 * isinstance(i, int)),
    "label": rule(lambda m, i: m.fit_left[i] >= 6 * (m.label[i] == 151)),
    "value": rule(lambda m, i: m.fit_left[i] >= 6 if m.y_center[i] > 15 else pyo.Constraint.Skip),
    "type of a value": rule(lambda m, i: m.fit_left[i] >= 6 * isinstance(m.y_center[i], float)),
    "math": rule(lambda m, i: m.fit_left[i] >= 2 * math.log(m.y_center[i])),
    "numpy": rule(lambda m, i: m.fit_left[i] >= 2 * np.log(m.y_center[i])),
    "length": rule(lambda m, i: m.fit_left[i] >= len(m.rows) / 40),
    "reversed": lambda m: m.add_component("last", pyo.Constraint(expr=m.fit_left[next(reversed(m.rows))] >= 6)),
    "one row": lambda m: m.add_component("one", pyo.Constraint(expr=m.fit_left[151] >= 6)),
    "sum": lambda m: m.objective.set_value(sum(m.fit_left[i] + 9 * m.fit_right[i] for i in m.rows)),
    "total in a row": rule(lambda m, i: 30 * m.fit_left[i] >= fm.total(m, lambda k: m.y_left[k])),
    "deleted": lambda m: m.del_component(m.lower),
    "deactivated": lambda m: m.upper.deactivate(),
    "deactivated by reference": deactivated_by_reference,
    "replaced": replaced,
    "listed": listed,
    "slack": slack,
    "counter": stateful(late_counter),
    "list": stateful(late_list),
    "iterator": stateful(late_iterator),
    "random": stateful(rare_draw),
    "swallowed row": swallowing(lambda m, i: i == 151),
    "swallowed value": swallowing(lambda m, i: bool(2 * m.y_center[i] > 33)),
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.needs("ipopt")] * (n == "squares budget")) for n in TRACED | WHOLE]
)
def test_the_path_never_changes_the_fit(name, data, caplog):
    estimator = variant((TRACED | WHOLE)[name])
    fitted = estimator.fit(*data)
    assert fitted.result_.path == ("traced" if name in TRACED else "whole"), fitted.result_.path_reason
    assert bool(fitted.result_.path_reason) == (name in WHOLE)
    whole = variant((TRACED | WHOLE)[name]).set_params(extend=lambda m: None).fit(*data)
    assert fitted.objective_ == pytest.approx(whole.objective_, rel=1e-6)
    assert_allclose(parts(fitted), parts(whole), atol=1e-4)
    assert (
        fitted.objective_ != pytest.approx(variant(lambda m: None).fit(*data).objective_)
        or name == "deactivated by reference"
    )
    assert not caplog.records


@pytest.mark.parametrize("name", ["relative", "ranged", "abs in a row", "levels and an expression"])
def test_both_paths_give_the_same_duals(name, data):
    traced, whole = (variant(TRACED[name]).set_params(extend=hook).fit(*data) for hook in (None, lambda m: None))
    first, second = ({key: v for key, v in fit.result_.duals.items() if v} for fit in (traced, whole))
    assert first.keys() == second.keys()
    for constraint, duals in first.items():
        assert duals.keys() == second[constraint].keys()
        # Where many rows bind alike, only the sum of their duals is unique.
        assert sum(duals.values()) == pytest.approx(sum(second[constraint].values()), rel=1e-6, abs=1e-6)
    assert traced.binding_labels_.keys() == whole.binding_labels_.keys()


def test_a_traced_lasso_matches_scikit_learn():
    class Sparse(fm.LinearRegressor):
        alpha: float = 1.0

        def formulate(self, m):
            penalty = sum(abs(m.center[term]) for term in m.terms if term != "intercept")
            m.objective = pyo.Objective(expr=fm.total(m, lambda i: error(m, i) ** 2) + self.alpha * penalty)

    X, y = crisp_data(1, 20_000, 5)
    fitted = Sparse(alpha=0.3 * 2 * len(y)).fit(X, y)
    assert_allclose(fitted.coef_.center, Lasso(0.3, tol=1e-12).fit(X, y).coef_, atol=1e-8)
    assert (fitted.result_.path, parts(fitted)[2:].any()) == ("traced", False)


def test_a_variant_takes_fuzzy_inputs():
    class Ends(fm.LinearRegressor):
        def formulate(self, m):
            def errors(i):
                return sum(
                    (a - b) ** 2 for a, b in zip(fm.fitted(m, i).support, fm.observed(m, i).support, strict=True)
                )

            m.objective = pyo.Objective(expr=fm.total(m, errors))

    X, y = fuzzy_data(0, tnorm="min", low=-7)
    fitted = Ends().fit(X, y)
    assert fitted.objective_ == pytest.approx(np.square(np.subtract(fitted.predict(X).support, y.support)).sum())
    assert fitted.objective_ == pytest.approx(Ends(extend=lambda m: None).fit(X, y).objective_)


def test_traces_do_not_disturb_other_threads(data):
    def fit(name):
        return variant((TRACED | WHOLE)[name]).fit(*data).objective_

    names = ["relative", "set", "squares", "sum"] * 2
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, names)) == pytest.approx(list(map(fit, names)))


def test_our_own_traces_are_kept_apart_by_parameters_and_terms():
    X, y = crisp_data(2, 20, 2)
    for h, columns in itertools.product([0, 0.5], [["a", "b"], ["b", "a"], [1, "1.0"]]):
        table = X.set_axis(columns, axis=1)
        whole = fm.TanakaRegressor(h, extend=lambda m: None).fit(table, y)
        assert_allclose(parts(fm.TanakaRegressor(h).fit(table, y)), parts(whole), atol=1e-9)


@pytest.mark.parametrize(
    ("formulate", "message"),
    [
        (lambda self, fit, y, coef: None, r"formulate\(self, m\).*changelog"),
        (lambda self, m: None, "no active objective"),
        (lambda self, m: m.fit_center[0], "return nothing"),
        (lambda self, m: m.fit_centre, "formulate.* failed.*fit_centre"),
        (lambda self, m: fm.total(m, 3), "function of the row"),
    ],
)
def test_a_wrong_formulate_is_named(formulate, message):
    with pytest.raises(fm.InputError, match=message):
        type("Wrong", (fm.LinearRegressor,), {"formulate": formulate})().fit(*crisp_data(0))


def chosen_inputs(m):
    m.used = pyo.Var(["a", "b"], domain=pyo.Binary)
    m.switch = pyo.Constraint(["a", "b"], rule=lambda m, j: m.spread[j] <= 9 * m.used[j])
    m.center["b"].fix(0.5)
    m.objective.expr += 3 * m.used["a"] + 7


def in_a_block(m):
    m.part = pyo.Block()
    m.part.cap = pyo.Var(bounds=(0, 4))
    m.part.capped = pyo.Constraint(expr=m.spread["a"] <= m.part.cap)


EXPORTED = TRACED | {"integers": chosen_inputs, "a block": in_a_block, "a variable for each row": slack}


@pytest.mark.parametrize("name", EXPORTED)
def test_a_variant_is_exported_as_it_is_built(name, data):
    assert_lean_model_is_the_built_one(variant(EXPORTED[name]), *data)


@pytest.mark.parametrize("name", ["relative", "levels and an expression", "linear budget", "integers"])
def test_a_traced_linear_variant_is_exported_without_its_data(name, data):
    assert not hasattr(variant(EXPORTED[name]).build_lean(*data), "x")
