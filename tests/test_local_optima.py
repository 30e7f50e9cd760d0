"""A local optimum is never a maximum or a saddle, and a model is called unbounded only with a proof."""

from dataclasses import replace

import numpy as np
import pyomo.environ as pyo
import pytest

import fuzzymodels as fm
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.ipopt import Ipopt
from fuzzymodels.solvers.pyomo_solver import PyomoSolver

pytestmark = pytest.mark.needs("ipopt")
FREE = (None, None)


def model(objective, bounds, start=0.0, rows=lambda *x: []):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(len(bounds)), bounds=lambda _, j: bounds[j], initialize=start)
    m.objective = pyo.Objective(expr=objective(*m.x.values()))
    m.rows = pyo.ConstraintList()
    for row in rows(*m.x.values()):
        m.rows.add(row)
    return m


BOX, UNIT = (-1, 1), (0, 1)
NO_MINIMA = {
    "blend": (lambda: model(lambda a, b: 10 + 8 * a * b, [UNIT] * 2, 0.5, lambda a, b: [a + b == 1]), 10),
    "maximum": (lambda: model(lambda x: -(x**2), [BOX]), -1),
    "product": (lambda: model(lambda x, y: (x * y - 1) ** 2, [FREE] * 2), 0),
    "cubic": (lambda: model(lambda x: x**3, [BOX]), -1),
    "cubic from above": (lambda: model(lambda x: x**3, [(-100, None)], 1.0), -1e6),
    "quartic": (lambda: model(lambda x: 100 - x**4, [BOX]), 99),
    "triple product": (lambda: model(lambda x, y, z: x * y * z, [BOX] * 3), -1),
    "corner": (lambda: model(lambda x, y, z: -x * y * z, [UNIT] * 3), -1),
    "touching bounds": (lambda: model(lambda x, y, z: 9 * x * y + 9 * x * z - y * z, [UNIT] * 3), -1),
    "top of a circle": (lambda: model(lambda x, y: y, [FREE] * 2, {0: 0, 1: 1}, lambda x, y: [x**2 + y**2 == 1]), -1),
    "bent valley": (lambda: model(lambda x, y: (y - x**2) * (y - 2 * x**2), [BOX, FREE]), -0.25),
    "beside a steep term": (lambda: model(lambda x, y: 1e6 * x**2 - y**2, [BOX] * 2), -1),
    "many at once": (lambda: model(lambda *x: sum((v**2 - 1) ** 2 for v in x), [FREE] * 40), 0),
}
MINIMA = {
    "quartic": (lambda: model(lambda x: 1 + x**4, [BOX]), 1),
    "corner": (lambda: model(lambda x, y: x * y, [UNIT] * 2), 0),
    "cubic at its bound": (lambda: model(lambda x: x**3, [UNIT]), 0),
    "valley": (lambda: model(lambda x, y: (x * y - 1) ** 2, [FREE] * 2, 1.0), 0),
    "not the global one": (lambda: model(lambda x: 1 + x**2 - 2 * x**3, [(-5, 5)], 0.01), 1),
    "thousands of variables": (lambda: model(lambda *x: sum(pyo.exp(v) - v for v in x), [FREE] * 2100, 0.1), 2100),
}


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("name", NO_MINIMA)
def test_a_stationary_point_that_is_no_minimum_is_left(name, warm):
    build, least = NO_MINIMA[name]
    program = Compiled(build()).program
    found = Solvers().solve(program, warm=warm)
    assert found.is_local
    assert program.objective(found.x) == pytest.approx(least, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("name", MINIMA)
def test_a_minimum_stands(name):
    build, least = MINIMA[name]
    result = fm.solve(build())
    assert (result.status, result.objective) == ("locally optimal", pytest.approx(least, abs=1e-6))


def test_a_maximised_objective_does_not_end_at_its_minimum():
    m = model(lambda x: x**2, [BOX])
    m.objective.sense = pyo.maximize
    assert fm.solve(m).objective == pytest.approx(1)


def test_a_saddle_that_the_solver_returns_to_is_not_called_optimal(monkeypatch):
    solve = Ipopt.solve
    monkeypatch.setattr(Ipopt, "solve", lambda self, p, *rest: solve(self, replace(p, start=0 * p.start), *rest))
    result = fm.solve(model(lambda x: (x**2 - 2) ** 2, [FREE]))
    assert result.status == "best found"
    assert result.objective < 4


@pytest.mark.parametrize("seed", range(20))
def test_no_small_feasible_step_improves_on_a_random_indefinite_form(seed):
    random = np.random.default_rng(seed)
    form, bounds = random.integers(-3, 6, (4, 4)), [BOX if free else UNIT for free in random.random(4) < 0.3]
    m = model(lambda *x: np.array(x) @ form @ np.array(x), bounds)
    result, x = fm.solve(m), np.array([v.value for v in m.x.values()])
    near = np.clip(x + 1e-2 * random.normal(size=(5000, 4)), *np.transpose(bounds))
    assert result.status in ("locally optimal", "optimal")
    assert np.einsum("ij,jk,ik->i", near, form, near).min() >= result.objective - 1e-6


UNBOUNDED = {
    "concave": lambda: model(lambda x: -(x**2), [FREE]),
    "cubic": lambda: model(lambda x: x**3, [FREE]),
    "product": lambda: model(lambda x, y: -x * y, [(0, None)] * 2, 1.0, lambda x, y: [x == 3 * y]),
    "linear beside a curve": lambda: model(lambda x, y: pyo.exp(y) - 2 * y - x, [FREE] * 2),
    "above a parabola": lambda: model(lambda x, y: x - y, [FREE] * 2, 0.0, lambda x, y: [y >= x**2]),
}


@pytest.mark.parametrize("name", UNBOUNDED)
def test_an_objective_that_falls_along_a_ray_is_unbounded(name):
    with pytest.raises(fm.UnboundedError):
        fm.solve(UNBOUNDED[name]())


@pytest.mark.needs("scip")
def test_a_ray_may_move_integers():
    m = model(lambda x, y: y**4 - x, [(0, None), BOX])
    m.x[0].domain = pyo.Integers
    with pytest.raises(fm.UnboundedError):
        fm.solve(m)


@pytest.mark.parametrize("name", ["ipopt", pytest.param("scip", marks=pytest.mark.needs("scip"))])
@pytest.mark.parametrize("objective", [lambda x: 1 / x, lambda x: 1e-30 * x**3 - x], ids=["asymptote", "far minimum"])
def test_a_solvers_word_is_no_proof_of_unboundedness(name, objective, monkeypatch):
    backend = Ipopt if name == "ipopt" else PyomoSolver
    solve = backend.solve

    def lost_without_a_box(self, program, *rest):
        if np.isinf(program.upper).any():
            raise self.failure("the iterates diverge", unbounded=True)
        return solve(self, program, *rest)

    monkeypatch.setattr(backend, "solve", lost_without_a_box)
    with pytest.raises(fm.SolveError, match="Give the variables bounds") as raised:
        fm.solve(model(objective, [(1, None)], 2.0), name)
    assert not isinstance(raised.value, fm.UnboundedError)


def test_a_sum_of_spreads_is_not_unbounded():
    class Band(fm.TWRegressor):
        def formulate(self, m):
            super().formulate(m)
            m.low = pyo.Constraint(m.rows, rule=lambda m, i: fm.fitted(m, i).support[0] <= fm.observed(m, i).support[0])
            m.top = pyo.Constraint(m.rows, rule=lambda m, i: fm.fitted(m, i).support[1] >= fm.observed(m, i).support[1])
            m.objective.expr = fm.total(m, lambda i: (m.fit_left[i] + m.fit_right[i]) / 2)

    data = fm.load_dataset("sakawa_yano")
    try:
        fitted = Band().fit(data.X, data.y)
    except fm.SolveError as error:
        refusal = str(error)
    else:
        assert fm.metrics.coverage(data.y, fitted.predict(data.X)) == 1
        return
    assert "unbounded" not in refusal
