import json
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from support import DATA, fuzzy_data

import fuzzymodels as fm
from fuzzymodels.numbers.distance import as_distance
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.search.proof import AUTOMATIC_ALLOWANCE, Solution, Statement, box_tree, prove
from fuzzymodels.search.proof.boxes import Boxes
from fuzzymodels.search.proof.first_box import first_region
from fuzzymodels.search.proof.frame import Frame
from fuzzymodels.search.proof.sign_bounds import CoreBounds
from fuzzymodels.solvers.inequalities import Inequalities

BEST_KNOWN = json.loads((DATA / "tw" / "best_known_losses.json").read_text())
GAP = 1e-3


def problem(X, y, *, weights=None, intercept=True, distance="xu-li", constraints=lambda *parts: []):
    """A statement and a poor start. `constraints(core_low, core_high, left, right)` gives (lower, row, upper)."""
    sample = fm.TWRegressor(fit_intercept=intercept).sample(X, y, weights)
    terms = len(sample.terms)
    low, high, left, right = np.eye(4 * terms).reshape(4, terms, -1)

    def sides(signs, rows):
        return WeakestResponse(sample.take(rows), signs).sides

    def limits(signs):
        shape = np.r_[high - low, (low - left)[signs > 0], -(high + right)[signs < 0]]
        rows = [(0, row, np.inf) for row in shape] + constraints(low, high, left, right)
        lower, matrix, upper = (np.array(part, dtype=float) for part in zip(*rows, strict=True))
        return Inequalities(matrix, lower, upper, np.repeat([-np.inf, 0], 2 * terms), np.full(4 * terms, np.inf))

    statement = Statement(len(X), sample.fuzzy_terms, as_distance(distance), sides, limits)
    for signs in patterns(statement, terms):
        allowed = limits(signs)
        found = linprog(np.zeros(4 * terms), allowed.rows, allowed.ends, bounds=(None, None))
        if found.success:
            return statement, solution(statement, signs, found.x)


def patterns(statement, terms):
    for free in product((1.0, -1.0), repeat=len(statement.free)):
        signs = np.zeros(terms)
        signs[statement.free] = free
        yield signs


def solution(statement, signs, v):
    return Solution(signs, v, statement.sides(signs, slice(None)).loss(statement.distance, v))


def stored(name):
    table = fm.read_table(DATA / "tw" / name)
    return table.drop(columns="y"), table["y"]


def triangles(seed, rows, columns):
    X, y = fuzzy_data(seed, rows, columns, low=2)
    return X.apply(lambda x: fm.triangular(x.array.center, x.array.left, x.array.right)), fm.triangular(
        y.center, y.left, y.right
    )


def loss_by_arithmetic(v, X, y, weights=None, intercept=True, distance="xu-li", constraints=None):
    low, high, left, right = v.reshape(4, -1)
    coefficients = list(fm.trapezoidal(low, np.maximum(low, high), left, right))
    fit = coefficients.pop(0) if intercept else fm.crisp(0)
    for coefficient, name in zip(coefficients, X, strict=True):
        fit = fm.add(fit, fm.multiply(coefficient, X[name], "weakest"), "weakest")
    return np.sum(np.asarray(fm.squared_distance(fit, y, distance)) * (1 if weights is None else weights))


def checked(X, y, settings=None, **options):
    """A proof from the poor start, whose solution is feasible and has the loss that it claims."""
    statement, start = problem(X, y, **options)
    proof = prove(statement, start, **{"allowance": AUTOMATIC_ALLOWANCE} | (settings or {}))
    best = proof.solution
    limits = statement.limits(best.signs)
    rows, ends = limits.rows, limits.ends
    sizes = np.abs(rows) @ np.abs(best.v) + np.abs(ends)
    assert (rows @ best.v - ends <= 1e-9 * sizes + 1e-13 * np.abs(best.v).max()).all()
    assert best.loss == pytest.approx(loss_by_arithmetic(best.v, X, y, **options), rel=1e-7, abs=1e-22 * start.loss)
    assert 0 <= proof.bound <= best.loss
    return proof


def assert_proves(proof, known):
    """`known` is the loss of feasible coefficients that were found in another way."""
    assert proof.is_optimal
    assert proof.bound <= known
    assert proof.solution.loss * (1 - GAP) <= proof.bound


@pytest.mark.parametrize("name", BEST_KNOWN)
def test_the_stored_instances_are_proved_from_a_poor_start(name):
    X, y = stored(name)
    assert_proves(checked(X, y, {"allowance": None} if X.shape[1] > 3 else None), BEST_KNOWN[name])


@pytest.mark.parametrize(("seed", "rows", "columns"), [(0, 30, 2), (1, 30, 2), (2, 30, 2), (3, 50, 3)])
def test_triangular_data_is_proved_although_the_halves_are_linked(seed, rows, columns):
    X, y = triangles(seed, rows, columns)
    assert_proves(checked(X, y), fm.TWRegressor(prove=False, n_starts=2).fit(X, y).objective_)


def mixed_columns(seed):
    X, y = fuzzy_data(seed, rows=14, low=-5)
    return X.assign(b=X["b"].array.center), y


def linked(low, high, left, right):
    return [(0, left[1] - right[1], 0), (-np.inf, high[0] + left[0] - low[1], 0.5), (0.3, high[1] - low[1], np.inf)]


def linked_in_pyomo(m):
    one = "intercept"
    return [
        m.left["a"] == m.right["a"],
        m.core_high[one] + m.left[one] - m.core_low["a"] <= 0.5,
        m.core_high["a"] - m.core_low["a"] >= 0.3,
    ]


WEIGHTS = np.random.default_rng(0).lognormal(size=14)
CASES = {
    "plain": (fuzzy_data(0, 14), {}),
    "negative inputs": ((-fuzzy_data(1, 14)[0], fuzzy_data(1, 14)[1]), {}),
    "across zero": (fuzzy_data(2, 14, 1, low=-3), {}),
    "crisp column": (mixed_columns(3), {}),
    "triangles": (triangles(1, 14, 2), {}),
    "weights": (fuzzy_data(4, 14), {"weights": WEIGHTS}),
    "diamond": (fuzzy_data(5, 14), {"distance": "diamond"}),
    "leaning away": (fuzzy_data(6, 14), {"distance": fm.Distance(1, 2, -1.5)}),
    "no intercept": (fuzzy_data(7, 14), {"intercept": False}),
    "constraints": (fuzzy_data(8, 14), {"constraints": linked}),
}


def searched(X, y, weights=None, intercept=True, distance="xu-li", constraints=None):
    estimator = fm.TWRegressor(
        prove=False, n_starts=2, fit_intercept=intercept, distance=distance, constraints=constraints and linked_in_pyomo
    )
    return estimator.fit(X, y, sample_weight=weights).objective_


@pytest.mark.parametrize("case", CASES)
def test_the_bound_is_below_what_the_search_finds(case):
    data, options = CASES[case]
    assert_proves(checked(*data, **options), searched(*data, **options))


def points_in(loss, lower, upper, near, random):
    """Uniform, on corners, and around the points `near`; the feasible ones, and their losses."""
    shape, width = (100, len(lower)), upper - lower
    close = [x + width * random.normal(size=shape) * 10 ** random.uniform(-4, -0.5, (100, 1)) for x in near]
    points = np.vstack([lower + width * random.random(shape), lower + width * random.integers(0, 2, shape), *close])
    points = np.clip(points, lower, upper)
    points = points[(points @ loss.rows.T <= loss.ends).all(axis=1)]
    return points, loss.value(points)


@pytest.mark.parametrize("case", CASES)
def test_no_bound_exceeds_the_loss_in_its_box_and_shrinking_drops_no_better_point(case, monkeypatch):
    random, seen = np.random.default_rng(0), {"points": 0, "better": 0, "cut off": 0}

    class Watched(box_tree.Relaxation):
        def minorant(self):
            q, boxes = super().minorant(), self.boxes
            bounds = box_tree.box_bounds(boxes, q)
            for i in random.permutation(len(boxes))[:4]:
                points, values = points_in(self.loss, boxes.lower[i], boxes.upper[i], (q.x[i], q.point[i]), random)
                if len(points):
                    assert bounds[i] <= values.min() + 1e-9
                    cutoff = np.quantile(values, random.uniform(0, 0.5))
                    lower, upper = (ends[i] for ends in box_tree.shrunk(boxes, q, cutoff))
                    is_kept = ((lower <= points) & (points <= upper)).all(axis=1)
                    assert is_kept[values < cutoff - 1e-9].all()
                    for name, count in zip(seen, (len(points), sum(values < cutoff), sum(~is_kept)), strict=True):
                        seen[name] += count
            return q

    monkeypatch.setattr(box_tree, "Relaxation", Watched)
    data, options = CASES[case]
    # No sampled point would meet an equation.
    inequalities = {"constraints": lambda *parts: linked(*parts)[1:]} if "constraints" in options else {}
    assert checked(*data, **options | inequalities).is_optimal
    assert min(seen.values()) > 500


@pytest.mark.parametrize("case", [case for case in CASES if case != "constraints"])
def test_the_first_box_holds_every_better_point_and_the_frame_keeps_the_loss(case):
    data, options = CASES[case]
    statement, start = problem(*data, **options)
    best, random = prove(statement, start, gap=0.1).solution, np.random.default_rng(0)
    frame = Frame(
        statement.sides(best.signs, slice(None)), statement.limits(best.signs), statement.distance, 2 * best.loss
    )
    region = first_region(frame.whole, 1.0)
    width, x = region.upper - region.lower, frame.coordinates(best.v)
    near = [x, frame.coordinates(best.v + np.repeat([-0.002, 0.002, 0, 0], len(best.signs)))]
    points, values = points_in(frame.whole, region.lower - width, region.upper + width, near * 20, random)
    assert np.count_nonzero(values <= 1) > 50
    assert ((region.lower <= points) & (points <= region.upper))[values <= 1].all()
    for point, value in zip(points[::200], values[::200], strict=True):
        assert value * frame.unit == pytest.approx(loss_by_arithmetic(frame.variables(point), *data, **options))


def test_merged_boxes_cover_the_original_ones():
    random = np.random.default_rng(0)
    lower = random.random((50, 3))
    boxes = Boxes(lower, lower + 0.1, lower, random.random(50))
    merged = boxes.merged(7)
    covers = ((merged.lower[:, None] <= boxes.lower) & (boxes.upper <= merged.upper[:, None])).all(axis=2)
    assert len(merged) == 7
    assert (covers & (merged.bound[:, None] <= boxes.bound)).any(axis=0).all()


def test_each_patterns_optimum_respects_the_bounds_of_its_partial_patterns():
    X, y = fuzzy_data(1, rows=10, noise=1)
    statement, start = problem(X, y)
    cores, optima = CoreBounds(statement, start.signs), []
    cores.add(slice(4))
    cores.add(slice(4, None))
    for signs in patterns(statement, 3):
        fixed = prove(replace(statement, free=[]), solution(statement, signs, start.v))
        optima.append(fixed.solution.loss)
        assert (fixed.solution.signs == signs).all()
        bounds = [cores.bound(signs * decided) for decided in ([0, 0, 0], [0, 1, 0], [0, 1, 1])]
        assert 0 < bounds[0] <= bounds[1] * (1 + 1e-9) <= bounds[2] * (1 + 2e-9) < fixed.solution.loss
    assert_proves(prove(statement, start), min(optima))


def test_a_constraint_can_rule_out_the_best_signs():
    X, y = fuzzy_data(0, 12, 1)
    sign = checked(X, y).solution.signs[1]
    proof = checked(X, y, constraints=lambda low, high, *spreads: [(0.2, -sign * (low[1] + high[1]), np.inf)])
    known = (
        fm.TWRegressor(prove=False, n_starts=2, constraints=lambda m: -sign * m.center["a"] >= 0.1).fit(X, y).objective_
    )
    assert proof.solution.signs[1] == -sign
    assert_proves(proof, known)


def by_scip(statement, signs, limit=30):
    """SCIP's optimum, from the maximum written with binary selectors."""
    from pyscipopt import Model

    sides, distance, m = statement.sides(signs, slice(None)), statement.distance, Model()
    v, terms, loss = np.array([m.addVar(lb=-limit, ub=limit) for _ in range(4 * sides.terms)]), sides.terms, 0
    limits = statement.limits(signs)
    for row, end in zip(limits.rows, limits.ends, strict=True):
        m.addCons(row @ v <= end)
    for i, (a, b) in enumerate(zip(sides.plus.T, sides.minus.T, strict=True)):
        e, d, cost = (m.addVar(lb=None) for _ in range(3))
        picks, t = [m.addVar(vtype="B") for _ in a], d + sides.y_spread[i]
        m.addCons(sum(picks) == 1)
        for candidate, picked in zip(a * v[sides.on[:, 0]] + b * v[sides.on[:, 1]], picks, strict=True):
            m.addCons(t >= candidate)
            m.addCons(t <= candidate + limit * (1 - picked))
        m.addCons(e == a[:terms] @ v[:terms] - b[:terms] @ v[terms : 2 * terms] - sides.y_core[i])
        m.addCons(cost >= distance.core * e**2 + distance.spread * d**2 - distance.cross * e * d)
        loss += sides.weights[i] * cost
    m.setObjective(loss)
    m.setParam("limits/gap", 1e-5)
    m.hideOutput()
    m.optimize()
    return np.inf if m.getStatus() == "infeasible" else m.getObjVal()


@pytest.mark.needs("scip")
@pytest.mark.parametrize(
    ("data", "options"),
    [
        (fuzzy_data(0, 4, 1, noise=0.5), {}),
        (fuzzy_data(1, 4, 1, noise=0.5, low=-5), {"distance": "diamond"}),
        (triangles(2, 4, 1), {"weights": WEIGHTS[:4]}),
        (fuzzy_data(3, 4, 1, noise=0.5), {"constraints": linked}),
    ],
)
def test_scip_agrees(data, options):
    proof, statement = checked(*data, {"gap": 1e-5}, **options), problem(*data, **options)[0]
    optimum = min(by_scip(statement, signs) for signs in patterns(statement, 2))
    assert (proof.bound, proof.solution.loss) == pytest.approx((optimum, optimum), rel=1e-4)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e9, 1), (1e-9, 1e9), (1, 1e-12)])
def test_units_do_not_matter(x_unit, y_unit):
    X, y = fuzzy_data(0, 14)
    known = checked(X, y).solution.loss * y_unit**2
    assert_proves(checked(X.assign(a=X["a"] * x_unit), y * y_unit), known)


def awkward_columns():
    X, y = fuzzy_data(9, 15, 1)
    random, site = np.random.default_rng(9), np.arange(15) % 3
    x, levels = random.uniform(1, 3, 15), {f"site {level}": 1.0 * (site == level) for level in range(3)}
    return {
        "offset": (X.assign(a=X["a"] + 1e5), y),
        "offset output": (X, y + 1e7),
        "years": (X.assign(year=2000.0 + np.arange(15)), y),
        "all zero": (X.assign(zero=0.0), y),
        "constant": (X.assign(three=3.0), y),
        "collinear": (X.assign(x=x, twice=2 * x), y),
        "repeated fuzzy": (X.assign(again=X["a"]), y),
        "categories": (X.assign(**levels), y + site),
        "categories and crisp y": (X.assign(**levels), fm.crisp(y.center + site)),
        "intervals": (X.assign(a=fm.interval(X["a"].array.core_low, X["a"].array.core_high)), y),
    }


@pytest.mark.parametrize("case", awkward_columns())
def test_awkward_columns_are_proved(case):
    X, y = awkward_columns()[case]
    assert_proves(checked(X, y), searched(X, y))


def test_without_a_finite_box_the_cores_bound_stands():
    X, y = fuzzy_data(9, 15, 1)
    X = X.assign(constant=fm.interval(np.full(15, 2.0), np.full(15, 2.0)), faint=fm.triangular(np.ones(15), 1e-13))
    proof = checked(X, y)
    assert not proof.is_optimal
    assert 0 < proof.bound < searched(X, y)


def test_nothing_to_fit():
    proof = checked(pd.DataFrame({"zero": np.zeros(5)}), fuzzy_data(0, 5)[1], intercept=False)
    assert_proves(proof, proof.solution.loss)


@pytest.mark.parametrize("seed", range(3))
def test_an_exact_fit_is_found_and_is_optimal(seed):
    proof = checked(*fuzzy_data(seed, 12, 1 + seed % 2, noise=0))
    assert proof.is_optimal
    assert proof.solution.loss < 1e-20


def test_the_allowance_is_kept_and_the_result_is_reproducible():
    name, allowance = "tw_08_n60_p4.csv", 5_000_000
    first, second = (checked(*stored(name), {"allowance": allowance}) for _ in range(2))
    assert (first.bound, first.work, first.solution.v.tolist()) == (
        second.bound,
        second.work,
        second.solution.v.tolist(),
    )
    assert not first.is_optimal
    assert first.boxes > 0
    assert first.work < 1.1 * allowance
    assert 0 < first.bound < BEST_KNOWN[name]


@pytest.mark.parametrize(("rows", "columns"), [(20_000, 5), (2000, 20)])
def test_a_proof_out_of_reach_costs_little_and_still_has_a_bound(rows, columns):
    samples = [fuzzy_data(seed, rows, 5) for seed in range(columns // 5)]
    X, y = pd.concat([X for X, _ in samples], axis=1, ignore_index=True), samples[0][1]
    proof = prove(*problem(X, y), allowance=AUTOMATIC_ALLOWANCE)
    assert (proof.boxes, proof.is_optimal) == (0, False)
    assert proof.work < 0.025 * AUTOMATIC_ALLOWANCE
    noise = fm.squared_distance(y, fuzzy_data(0, rows, 5, noise=0)[1]).sum()
    assert 0.2 * noise < proof.bound < noise


@pytest.mark.parametrize("polls", [0, 1, 5, 15, 30])
def test_a_stopped_proof_has_a_valid_bound(polls):
    name, answers, gaps = "tw_13_weak.csv", iter([False] * polls + [True] * 2), []
    proof = checked(*stored(name), {"should_stop": lambda: next(answers), "progress": gaps.append})
    assert not proof.is_optimal
    assert proof.bound < BEST_KNOWN[name]
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[-1] == proof.gap == pytest.approx(1 - proof.bound / proof.solution.loss)
