"""A result is optimal only if that is verified, whatever the scales."""

import differential
import numpy as np
import pyomo.environ as pyo
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, linprog, milp, minimize_scalar
from support import crisp_data, parts, tanaka_by_scipy

import fuzzymodels as fm
from fuzzymodels.solvers.optimality import Examination
from fuzzymodels.solvers.program import Program, Solution

SAMPLES = {"highs": range(12), "ipopt": range(12, 18), "glpk": range(18, 21), "scip": range(24, 26)}


@pytest.mark.parametrize(
    ("name", "seed", "solver"),
    [
        pytest.param(name, seed, solver, marks=pytest.mark.needs(solver))
        for solver, seeds in SAMPLES.items()
        for seed in seeds
        for name in differential.ESTIMATORS
        if differential.takes(solver, name)
    ],
)
def test_every_way_to_a_fit_agrees_with_scipy(name, seed, solver):
    assert differential.disagreements(name, seed, solver) == {}


def random_lp(seed):
    random = np.random.default_rng(seed)
    return random, random.uniform(0.1, 1, (6, 4)), random.uniform(1, 2, 6), -random.uniform(0.1, 1, 4)


@pytest.mark.parametrize("seed", range(10))
def test_no_scaling_changes_a_verdict(seed):
    random, A, b, c = random_lp(seed)
    right, wrong = linprog(c, A, b), linprog(c * [1, 1, 0, 0] + [0, 0, 1, 1], A, b * 0.99)
    errors = []
    for reach in (0, 20):
        rows, columns, objective = (10.0 ** random.uniform(-reach, reach, size) for size in (6, 4, 1))
        free, zeros = np.full(4, np.inf), np.zeros(4)
        program = Program(
            rows[:, None] * A * columns,
            -np.inf * rows,
            rows * b,
            zeros,
            free,
            zeros > 0,
            zeros,
            objective * c * columns,
        )
        duals = objective * right.ineqlin.marginals / rows
        good, bad = (Examination(program, x / columns).verdict(Solution(x, duals)) for x in (right.x, wrong.x))
        assert good.is_exact
        assert not bad.is_acceptable
        errors.append(bad.error)
    assert errors[0] == pytest.approx(errors[1])


@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_a_program_in_any_units_has_one_optimum(seed, integer):
    random, A, b, c = random_lp(seed)
    rows, columns = 10.0 ** random.integers(-12, 13, 6), 10.0 ** random.integers(-12, 13, 4)
    columns[0] = 1
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(4), bounds=(0, 1e30))
    m.x[0].domain = pyo.Integers if integer else pyo.Reals
    x = np.array(list(m.x.values())) * columns
    m.limits = pyo.Constraint(range(6), rule=lambda m, i: rows[i] * (A[i] @ x) <= 5 * rows[i] * b[i])
    m.objective = pyo.Objective(expr=c @ x)
    expected = milp(
        c, constraints=LinearConstraint(A, ub=5 * b), integrality=[integer, 0, 0, 0], options={"mip_rel_gap": 0}
    )
    result = fm.solve(m)
    assert (result.objective, result.bound, result.status) == (
        pytest.approx(expected.fun),
        pytest.approx(expected.fun),
        "optimal",
    )


def one_variable(objective, *constraints, **options):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(**options)
    m.objective = pyo.Objective(expr=objective(m.x))
    m.limits = pyo.ConstraintList(rule=[constraint(m.x) for constraint in constraints])
    return m


@pytest.mark.parametrize("far", [1e12, 1e20, 1e30])
def test_a_far_bound_that_binds_is_found(far, solver):
    assert fm.solve(one_variable(lambda x: -x, bounds=(0, far)), solver).objective == pytest.approx(-far)
    assert fm.solve(
        one_variable(lambda x: x, lambda x: x >= -far, lambda x: x <= 1), solver
    ).objective == pytest.approx(-far)


@pytest.mark.parametrize("gap", [1e-3, 1e-7])
def test_a_narrow_infeasibility_is_still_one(gap, solver):
    with pytest.raises(fm.InfeasibleError):
        fm.solve(one_variable(lambda x: x, lambda x: x >= 1 + 30 * gap, lambda x: x <= 1), solver)


@pytest.mark.parametrize("price", [1e9, 1e20])
def test_a_huge_cost_hides_no_other(pupils, price, solver):
    def penalty(m):
        m.t = pyo.Var(bounds=(0, 1))
        m.objective.expr += price * m.t

    assert fm.TanakaRegressor(extend=penalty, solver=solver).fit(*pupils).objective_ == pytest.approx(
        tanaka_by_scipy(*pupils)
    )


@pytest.mark.parametrize("unit", [1e8, 1e12, 1e20])
def test_lee_tanaka_in_large_units_has_the_narrowest_band_around_its_centres(unit, solver):
    X, y = crisp_data(0, 30, 2)
    X = (X + 4) * unit
    fitted = fm.LeeTanakaRegressor(eps=0, solver=solver).fit(X, y * unit)
    design, predicted = np.c_[np.ones(30), X / unit], fitted.predict(X) / unit
    narrowest = sum(linprog(design.sum(axis=0), -design, side * (y - predicted.center)).fun for side in (1, -1))
    assert (predicted.left + predicted.right).sum() == pytest.approx(narrowest, rel=1e-6)


def test_constants_that_meet_their_limit_up_to_rounding_hold(pupils, solver):
    X, y = pupils
    values = dict(zip(X, (0.7, 0.1, 0.1, 0.1), strict=True))

    def shares(m):
        for term, value in values.items():
            m.center[term].fix(value)
        total = sum(m.center[term] for term in X)
        return [total == 1, total - 1 == 0, *(m.core_low[term] <= m.core_high[term] for term in m.terms)]

    assert_allclose(fm.TanakaRegressor(constraints=shares, solver=solver).fit(X, y).coef_.center, list(values.values()))


@pytest.mark.parametrize("big", [10, 1e9, 1e13])
def test_a_big_m_does_not_leak(pupils, big):
    X, y = pupils

    def one_input(m):
        m.used = pyo.Var(X.columns, domain=pyo.Binary)
        yield sum(m.used.values()) <= 1
        for name in X:
            yield abs(m.center[name]) + m.spread[name] <= big * m.used[name]

    fitted = fm.TanakaRegressor(constraints=one_input).fit(X, y)
    assert fitted.objective_ == pytest.approx(min(tanaka_by_scipy(X[[name]], y) for name in X))
    assert (fitted.result_.status, fitted.result_.problem_class) == ("optimal", "MILP")


@pytest.mark.needs("ipopt")
class TestNonlinear:
    def test_a_steep_start_does_not_stop_the_solver_early(self, pupils):
        def extend(m):
            m.t = pyo.Var(bounds=(-1e3, 1e3), initialize=30)
            m.objective.expr += pyo.exp(m.t) - 2 * m.t

        fitted = fm.TanakaRegressor(extend=extend).fit(*pupils)
        assert fitted.objective_ == pytest.approx(tanaka_by_scipy(*pupils) + 2 - 2 * np.log(2))
        assert (fitted.result_.status, fitted.result_.bound, fitted.result_.gap) == ("locally optimal", None, None)

    @pytest.mark.parametrize("at", [0, 1, 1e3])
    @pytest.mark.parametrize("floor", [0, 5])
    def test_flat_minima(self, at, floor):
        model = one_variable(lambda x: (x - at) ** 4 + floor, bounds=(-1e4, 1e4), initialize=7)
        assert fm.solve(model).objective == pytest.approx(floor, abs=1e-8)

    def test_a_slope_that_is_undefined_at_the_start(self):
        m = pyo.ConcreteModel()
        m.x, m.y = pyo.Var(), pyo.Var()
        m.objective = pyo.Objective(expr=(m.x - 3) ** 2 + (m.y + 4) ** 2)
        m.disc = pyo.Constraint(expr=pyo.sqrt(m.x**2 + m.y**2) <= 1)
        assert fm.solve(m).objective == pytest.approx(16)

    def test_a_start_on_a_saddle_is_left(self):
        m = pyo.ConcreteModel()
        m.x, m.y = pyo.Var(bounds=(-1, 1)), pyo.Var(bounds=(-1, 1))
        m.objective = pyo.Objective(expr=m.x * m.y)
        assert fm.solve(m).objective == pytest.approx(-1)

    def test_iterates_that_run_uphill_are_no_proof_of_unboundedness(self):
        m = pyo.ConcreteModel()
        m.x, m.y = pyo.Var(initialize=1), pyo.Var(initialize=1)
        m.objective = pyo.Objective(expr=pyo.sqrt(m.x**2 + m.y**2) + 0.1 * m.x)
        with pytest.raises(fm.SolveError, match="test of optimality"):
            fm.solve(m)

    @pytest.mark.needs("scip")
    def test_a_global_solvers_claim_of_infeasibility_is_checked(self):
        # SCIP takes a logarithm to be undefined below 1e-9.
        with pytest.raises(fm.SolveError, match="infeasible, which it is not") as raised:
            fm.solve(one_variable(pyo.log, bounds=(0, 1e-10)), {"use": "scip", "time_limit": 5})
        assert not isinstance(raised.value, fm.InfeasibleError)

    @pytest.mark.needs("scip")
    def test_a_global_solvers_bound_is_dropped_if_its_own_point_beats_it(self):
        result = fm.solve(one_variable(lambda x: -1 / x, bounds=(0, 0.5)), {"use": "scip", "time_limit": 5})
        assert (result.status, result.bound, result.message) == ("best found", None, "scip gave no bound that holds")

    def test_a_local_failure_is_no_proof_of_infeasibility(self):
        beyond_a_hump = one_variable(lambda x: x, lambda x: x**3 - 3 * x - 3 >= 0, initialize=-1)
        assert fm.solve(beyond_a_hump).objective == pytest.approx(max(np.roots([1, 0, -3, -3]).real))
        hopeless = one_variable(lambda x: x, lambda x: pyo.exp(x) + x**2 <= -1, initialize=3)
        with pytest.raises(fm.SolveError, match="local solver") as raised:
            fm.solve(hopeless)
        assert not isinstance(raised.value, fm.InfeasibleError)
        assert hopeless.x.value == 3
        with pytest.raises(fm.InfeasibleError):
            fm.solve(one_variable(pyo.exp, lambda x: x >= 2, lambda x: x <= 1))

    @pytest.mark.parametrize(
        "term",
        [
            lambda x: pyo.log(-1 - x**2),
            lambda x: pyo.sqrt(-1 - x**2),
            lambda x: 1 / (x - x),
            lambda x: pyo.floor(x),
            lambda x: pyo.Expr_if(x >= 0, x, -x),
            lambda x: x * pyo.exp(pyo.exp(x + 1e3)),
            lambda x: x**x * float("inf"),
        ],
    )
    def test_a_hopeless_expression_gives_an_error_of_ours(self, term):
        with pytest.raises(fm.FuzzyModelsError):
            fm.solve(one_variable(term))

    def test_a_slack_nonlinear_constraint_costs_no_digits(self):
        data = differential.awkward(6)
        slack = fm.LeastSquaresRegressor(constraints=lambda m: m.left["intercept"] ** 2 <= 1e40).fit(data.X, data.y)
        assert slack.objective_ == pytest.approx(differential.oracle("least-squares", data), rel=1e-6)

    def test_spreads_that_the_objective_ignores_are_as_small_as_allowed(self, pupils):
        X, y = pupils

        def log_error(m):
            m.objective.expr = sum((pyo.log(m.y_center[i] + 1) - pyo.log(m.fit_center[i] + 1)) ** 2 for i in m.rows)

        assert not parts(fm.LeastSquaresRegressor(extend=log_error).fit(X, y))[2:].any()
        band = fm.TanakaRegressor(extend=log_error).fit(X, y).predict(X)
        design = np.c_[np.ones(28), X]
        assert band.spread.sum() == pytest.approx(
            linprog(design.sum(axis=0), -design, -abs(y - band.center)).fun, rel=1e-6
        )


class TestAbsoluteValues:
    @pytest.mark.parametrize(("model", "kind"), [(fm.TanakaRegressor, "LP"), (fm.LeastSquaresRegressor, "QP")])
    def test_an_l1_budget_is_its_linear_facets(self, model, kind):
        X, y = crisp_data(0, 40, 2)
        facets = model(
            constraints=lambda m: [s * m.center["a"] + t * m.center["b"] <= 0.3 for s in (1, -1) for t in (1, -1)]
        )
        budget = model(constraints=lambda m: abs(m.center["a"]) + abs(m.center["b"]) <= 0.3).fit(X, y)
        assert_allclose(parts(budget), parts(facets.fit(X, y)), atol=1e-9)
        assert (budget.result_.solver, budget.result_.problem_class, budget.result_.variables) == ("highs", kind, {})
        pyo.SolverFactory("highs").solve(built := budget.build(X, y))
        assert pyo.value(built.objective) == pytest.approx(budget.objective_, rel=1e-5)

    def test_in_an_objective_and_without_changing_the_model(self):
        def loss(x):
            return 3 * abs(x - 1) + abs(2 * x + 5) / 2 - (-abs(x)) + abs(x - 4) ** 2

        model = one_variable(loss, lambda x: abs(x - 2) - x <= 1)
        before = str(model.objective.expr)
        result = fm.solve(model)
        assert (result.objective, result.problem_class) == (pytest.approx(minimize_scalar(loss).fun), "QP")
        assert (str(model.objective.expr), list(model.component_map(pyo.Block))) == (before, [])

    @pytest.mark.parametrize(
        "model",
        [
            one_variable(lambda x: -abs(x), bounds=(-1, 2)),
            one_variable(lambda x: x, lambda x: abs(x) >= 1),
            one_variable(lambda x: x, lambda x: abs(x) == 1),
            one_variable(lambda x: x * abs(x)),
            one_variable(lambda x: abs(abs(x) - 1)),
        ],
    )
    def test_one_that_is_not_convex_is_refused(self, model):
        with pytest.raises(fm.InputError, match=r"abs\(\) that is not convex"):
            fm.solve(model)
