"""`fm.maximum` and `fm.minimum`, against SciPy and brute force."""

import numpy as np
import pyomo.environ as pyo
import pytest
from scipy.optimize import linprog, minimize

import fuzzymodels as fm


def data(rows=60):
    random = np.random.default_rng(3)
    X = random.normal(size=(rows, 2))
    center = 1 + X @ [2, -1] + random.standard_t(3, rows)
    return X, fm.triangular(center, random.uniform(0.1, 1, rows), random.uniform(0.1, 1, rows))


def with_loss(loss, **parameters):
    class Model(fm.LeastSquaresRegressor):
        def formulate(self, m):
            m.objective = pyo.Objective(expr=fm.total(m, lambda i: loss(m.y_center[i] - m.fit_center[i], m, i)))

    return Model(**parameters)


# Each loss comes with its pieces, as pairs of a slope in the error and a constant.
LOSSES = {
    "check": (lambda e, m, i: fm.maximum(0.8 * e, -0.2 * e), lambda y: [(0.8, 0), (-0.2, 0)]),
    "by a minimum": (lambda e, m, i: -2 * fm.minimum([e, -e / 2]), lambda y: [(-2, 0), (1, 0)]),
    "insensitive": (lambda e, m, i: fm.maximum(abs(e) - 0.5, 0), lambda y: [(1, -0.5), (-1, -0.5), (0, 0)]),
    "beyond the support": (
        lambda e, m, i: fm.maximum(0, 0.7 * (e - m.y_left[i]), 0.3 * (-e - m.y_right[i])),
        lambda y: [(0, 0), (0.7, -0.7 * y.left), (-0.3, -0.3 * y.right)],
    ),
    "four pieces": (
        lambda e, m, i: fm.maximum(e, -e, 3 * e - 2, -3 * e - 2),
        lambda y: [(1, 0), (-1, 0), (3, -2), (-3, -2)],
    ),
    "an idle piece": (lambda e, m, i: fm.maximum(e, -e, -1), lambda y: [(1, 0), (-1, 0)]),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_convex_loss_is_scipys_lp(name):
    (loss, pieces), (X, y) = LOSSES[name], data()
    design, weights = np.c_[np.ones(len(X)), X], np.linspace(1, 2, len(X))
    matrix = np.vstack([np.c_[-slope * design, -np.eye(len(X))] for slope, _ in pieces(y)])
    limits = np.concatenate([-slope * y.center - constant for slope, constant in pieces(y)])
    best = linprog(np.r_[0, 0, 0, weights], matrix, limits, bounds=(None, None)).fun
    fitted = with_loss(loss).fit(X, y, sample_weight=weights)
    assert (fitted.result_.status, fitted.result_.problem_class) == ("optimal", "LP")
    assert fitted.objective_ == pytest.approx(best)
    assert fitted.result_.path == "traced" or name in ("four pieces", "an idle piece")
    model = with_loss(loss).build(X, y, sample_weight=weights)
    pyo.SolverFactory("appsi_highs").solve(model)
    assert pyo.value(model.objective) == pytest.approx(best)


def test_a_squared_hinge_is_a_qp():
    X, y = data()
    fitted = with_loss(lambda e, m, i: fm.maximum(e, 0) ** 2 + 0.1 * e**2).fit(X, y)

    def loss(b):
        errors = y.center - b[0] - X @ b[1:]
        return np.sum(np.maximum(errors, 0) ** 2 + 0.1 * errors**2)

    assert (fitted.result_.problem_class, fitted.objective_) == ("QP", pytest.approx(minimize(loss, np.zeros(3)).fun))


def test_a_maximum_in_the_rows_constraints_is_traced():
    class Band(fm.TanakaRegressor):
        def formulate(self, m):
            @m.Constraint(m.rows)
            def covers(m, i):
                fit, y = fm.fitted(m, i).support, fm.observed(m, i).support
                return fm.minimum(y[0] - fit[0], fit[1] - y[1]) >= 0

            m.objective = pyo.Objective(expr=fm.total(m, lambda i: m.fit_left[i]))

    X, y = data(300)
    fitted = Band().fit(X, y)
    assert fitted.result_.path == "traced"
    assert fitted.predict(X).left.sum() == pytest.approx(fm.TanakaRegressor().fit(X, y).predict(X).left.sum())


@pytest.mark.parametrize("hook", ["constraints", "extend"])
def test_either_of_two_limits_takes_a_binary(hook):
    X, y = data(20)

    def slopes(m):
        return [m.center[term] for term in list(m.terms)[1:]]

    def either(m):
        for slope in slopes(m):
            slope.bounds = -9, 9
        return fm.minimum(slopes(m)[0], -slopes(m)[1]) <= 0

    cases = [lambda m: slopes(m)[0] <= 0, lambda m: slopes(m)[1] >= 0]
    best = min(fm.TanakaRegressor(constraints=case).fit(X, y).objective_ for case in cases)
    fitted = fm.TanakaRegressor(**{hook: either}).fit(X, y)
    assert (fitted.result_.problem_class, fitted.objective_) == ("MILP", pytest.approx(best))
    with pytest.raises(fm.InputError, match=r"give center\[.*\], center\[.*\] a lower and an upper bound"):
        fm.TanakaRegressor(**{hook: lambda m: fm.maximum(slopes(m)) >= 5}).fit(X, y)


@pytest.mark.parametrize("seed", range(6))
def test_nested_extremes_are_those_of_a_grid(seed):
    a = np.random.default_rng(seed).integers(-3, 4, 8).tolist()

    def value(x, z, largest, smallest):
        first = largest(a[0] * x + z, smallest(x + a[1], a[2] * z), a[3])
        return first - 2 * largest(x - z, a[4] * z, abs(x + a[5])) + a[6] * smallest(x, z + a[7])

    m = pyo.ConcreteModel()
    m.x, m.z = (pyo.Var(domain=pyo.Integers, bounds=(-4, 4)) for _ in range(2))
    m.objective = pyo.Objective(expr=value(m.x, m.z, fm.maximum, fm.minimum))
    best = min(value(x, z, max, min) for x in range(-4, 5) for z in range(-4, 5))
    assert fm.solve(m).objective == pytest.approx(best, abs=1e-9)


def test_numbers_parameters_and_fixed_variables():
    assert (fm.maximum(1, 3.5, 2), fm.minimum(np.array([4, 2])), fm.maximum(7)) == (3.5, 2, 7)
    m = pyo.ConcreteModel()
    m.p, m.fixed, m.x = pyo.Param(initialize=2, mutable=True), pyo.Var(), pyo.Var([0, 1], bounds=(1, None))
    m.fixed.fix(5)
    m.objective = pyo.Objective(expr=fm.maximum(m.p, 1) * fm.maximum(m.x) + fm.minimum(m.fixed, 9) * m.x[0])
    assert fm.solve(m).objective == pytest.approx(7)
    for wrong in [(), ([],), ("a", 1), (m.x, 0), (np.ones(2), 0)]:
        with pytest.raises(fm.InputError, match=r"fm\.maximum takes"):
            fm.maximum(*wrong)


def test_pythons_max_names_ours():
    with pytest.raises(fm.InputError, match=r"fm\.maximum and fm\.minimum"):
        with_loss(lambda e, m, i: max(e, 0)).fit(*data())
    with pytest.raises(fm.InputError, match=r"fm\.maximum and fm\.minimum"):
        fm.TanakaRegressor(constraints=lambda m: min(m.center.values()) >= 0).fit(*data())
