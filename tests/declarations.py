"""Seeded random declarations, whose fits must agree with an oracle that shares no code with the package.

`python tests/declarations.py FIRST LAST [FAMILY ...]` runs the seeds from FIRST up to but not including LAST. It
prints each disagreement, and then the counts by family.
"""

import sys
import time
import zlib
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import oracle
import pandas as pd
import pyomo.environ as pyo
from convex import Unsure
from oracle import LIMIT, MARGIN, PRICE, Problem
from scipy.interpolate import BSpline

import fuzzymodels as fm

FEASIBLE = 1e-6  # as a share of the largest y, like the next two
SAME_ARITHMETIC = 1e-6
SAME_PREDICTION = 1e-3  # an objective that is right to 1e-6 fixes its minimiser to about the root of that
SANE_SIZE = 30  # a prediction may be this many times the largest y, or the largest of the oracle's predictions
NUGGET = 1e-7
NEW_ROWS = 12
LEVELS = (8, 15), (20, 30), (12, 105), (55, 110)
MOST_LEVELS = 140, 290  # a case takes seconds, so only the built-in methods get this many
UNSURE = "oracle unsure"


class Declared(fm.LinearRegressor):
    """A user's model, which `oracle.Statement` states again in matrices."""

    problem: object = None

    def coefficient_shape(self, sample):
        return self.problem.shape

    def response(self, sample):
        if self.problem.linear_parts:
            return fm.LinearParts(symmetric=self.problem.shape == "symmetric")
        return super().response(sample)

    def formulate(self, m):
        extra = extra_cost(m, self.problem)
        m.objective = pyo.Objective(expr=loss(m, self.problem) + penalty(m, self.problem) + extra)
        constrain(m, self.problem)


def loss(m, problem):
    if problem.loss == "band":

        def slack(i):
            return m.extra[i] if problem.extra == "slack" else 0

        h = problem.h
        m.lower = pyo.Constraint(
            m.rows, rule=lambda m, i: fm.fitted(m, i).cut(h)[0] - slack(i) <= fm.observed(m, i).cut(h)[0]
        )
        m.upper = pyo.Constraint(
            m.rows, rule=lambda m, i: fm.fitted(m, i).cut(h)[1] + slack(i) >= fm.observed(m, i).cut(h)[1]
        )
        return fm.total(m, lambda i: (m.fit_core_high[i] - m.fit_core_low[i] + m.fit_left[i] + m.fit_right[i]) / 2)

    def size(error):
        if problem.loss == "insensitive":
            return (abs(error - MARGIN) + abs(error + MARGIN)) / 2 - MARGIN
        return error**2 if problem.loss == "squares" else abs(error)

    def errors(i):
        spreads = size(m.fit_left[i] - m.y_left[i]) + size(m.fit_right[i] - m.y_right[i])
        if problem.shape != "trapezoidal":
            return size(m.fit_center[i] - m.y_center[i]) + spreads
        return (size(m.fit_core_low[i] - m.y_core_low[i]) + size(m.fit_core_high[i] - m.y_core_high[i])) / 2 + spreads

    return fm.total(m, errors)


def penalty(m, problem):
    def of_part(a):
        if problem.penalty == "dense":
            return sum(float(entry) * a[j] * a[k] for (j, k), entry in np.ndenumerate(problem.gram))
        return sum(slope**2 if problem.penalty == "ridge" else abs(slope) for slope in a)

    if problem.penalty == "none":
        return 0
    slopes = list(m.terms)[1:]
    return problem.strength * sum(
        of_part([m.component(name)[j] for j in slopes]) for name in oracle.PARTS[problem.shape]
    )


def extra_cost(m, problem):
    if problem.extra == "none":
        return 0
    has_slacks = problem.extra == "slack"
    m.extra = pyo.Var(m.rows if has_slacks else ["all"], domain=pyo.NonNegativeReals)
    if problem.extra == "budget":
        sizes = dict(zip(m.terms, problem.sizes.tolist(), strict=True))

        @m.Constraint(list(m.terms)[1:], [1, -1])
        def within_budget(m, j, side):
            return side * sizes[j] * m.center[j] <= m.extra["all"]

    elif not (has_slacks and problem.loss == "band"):

        def allowed(i):
            return MARGIN + m.extra[i if has_slacks else "all"]

        m.not_above = pyo.Constraint(m.rows, rule=lambda m, i: m.fit_center[i] - m.y_center[i] <= allowed(i))
        m.not_below = pyo.Constraint(m.rows, rule=lambda m, i: m.y_center[i] - m.fit_center[i] <= allowed(i))
    return PRICE * (fm.total(m, lambda i: m.extra[i]) if has_slacks else m.extra["all"])


def constrain(m, problem):
    first, second = (m.center[j] for j in list(m.terms)[1:3])
    first_size, second_size = problem.sizes[1:3].tolist()
    if problem.constraint == "signs":
        m.rises = pyo.Constraint(expr=first >= 0)
        m.falls = pyo.Constraint(expr=second <= 0)
    elif problem.constraint == "bounds":
        first.bounds = -LIMIT / first_size, LIMIT / first_size
        second.bounds = -LIMIT / second_size, LIMIT / second_size
    elif problem.constraint == "equal effects":
        m.equal_effects = pyo.Constraint(expr=first_size * first == second_size * second)
    elif problem.constraint == "through the means":
        m.through_the_means = pyo.Constraint(expr=fm.total(m, lambda i: m.fit_center[i] - m.y_center[i]) == 0)


# The data. Each table holds the training rows and then the new ones.


@dataclass
class Table:
    """`x` has the vertices of the terms without the intercept, and `signal` is y without its noise."""

    frame: pd.DataFrame
    x: np.ndarray
    signal: np.ndarray
    gram: np.ndarray = None


def pick(random, *options):
    return options[random.integers(len(options))]


def crisp_table(columns, signal, gram=None):
    return Table(pd.DataFrame(columns).add_prefix("x"), np.array([columns] * 4), signal, gram)


def plain(random):
    shape = pick(random, 15, 25, 60) + NEW_ROWS, random.integers(2, 6)
    columns = random.normal(size=shape) if random.random() < 0.5 else random.uniform(1, 10, shape)
    return crisp_table(columns, 10 + columns @ random.normal(size=shape[1]))


def sized(random):
    table = plain(random)
    count = table.x.shape[2]
    exponents = random.integers(-12, 13, count) * (random.random(count) < 0.7)
    return crisp_table(table.x[0] * 10.0**exponents, table.signal)


def curve(random, rows):
    """Points that fill the range, then new points inside it, and a smooth function of them all."""
    t = np.r_[(np.arange(rows) + random.random(rows)) * 10 / rows, random.uniform(1, 9, NEW_ROWS)]
    return t, 3 + 2 * np.sin(t) + t / 3


def kernel(random):
    rows = pick(random, 12, 20, 30)
    t, signal = curve(random, rows)
    columns = np.exp(-pick(random, 0.1, 0.3, 1, 3) * (t[:, None] - t[:rows]) ** 2)
    return crisp_table(columns, signal, columns[:rows])


def spline(random):
    """The columns add up to the intercept's, so only the tie-break or a penalty fixes the coefficients."""
    t, signal = curve(random, pick(random, 30, 50))
    knots = np.r_[0, 0, 0, np.linspace(0, 10, random.integers(3, 8)), 10, 10, 10]
    return crisp_table(BSpline.design_matrix(t, knots, 3).toarray(), signal)


def polynomial(random):
    t, signal = curve(random, pick(random, 20, 40))
    return crisp_table(np.vander(t * pick(random, 0.01, 0.1, 1, 100), random.integers(3, 7), True)[:, 1:], signal)


def categories(random, levels=LEVELS):
    """Every level is in the training rows, and the new rows have known levels in new pairs."""
    counts = pick(random, *levels)
    rows = 2 * counts[1] + 10
    slope = random.uniform(1, 10, rows + NEW_ROWS)
    frame, columns, signal = pd.DataFrame({"x": slope}), [slope], slope
    for name, count in zip("gk", counts, strict=True):
        training = random.permutation(np.r_[np.arange(count), random.integers(count, size=rows - count)])
        levels = np.r_[training, random.integers(count, size=NEW_ROWS)]
        frame[name] = pd.Categorical(levels)
        columns.append(np.eye(count)[levels])
        signal = signal + random.normal(0, 3, count)[levels]
    return Table(frame, np.array([np.column_stack(columns)] * 4), signal)


def around(random, centers, size, has_cores):
    """The vertices of random fuzzy numbers with these centres."""
    left, right, half = size * random.uniform(0.1, 1, (3, len(centers)))
    half = half / 2 if has_cores else 0
    return np.array([centers - half - left, centers - half, centers + half, centers + half + right])


def as_fuzzy(vertices):
    return fm.trapezoidal(*oracle.parts(vertices))


def fuzzy_table(random, has_cores):
    """The first column is fuzzy, and the second sometimes."""
    rows = pick(random, 8, 12, 20) + NEW_ROWS
    frame, columns, signal = {}, [], 5
    for j in range(2):
        kind = pick(random, "positive", "negative", "across zero", "tiny")
        centers = random.uniform(*{"negative": (-9, -2), "across zero": (-2, 2)}.get(kind, (2, 9)), rows)
        signal = signal + pick(random, 0.05, 1, 1) * random.normal() * centers
        unit = 10.0 ** random.integers(-12, -5) if kind == "tiny" else 1
        is_fuzzy = j == 0 or random.random() < 0.35
        columns.append(unit * around(random, centers, 1 if is_fuzzy else 0, has_cores))
        frame[f"x{j}"] = as_fuzzy(columns[-1]) if is_fuzzy else columns[-1][0]
    return Table(pd.DataFrame(frame), np.stack(columns, axis=2), signal)


# The cases.


@dataclass
class Case:
    estimator: object
    problem: Problem
    frame: pd.DataFrame
    new: np.ndarray

    def fit(self):
        weights = None if (self.problem.weights == 1).all() else self.problem.weights
        return self.estimator.fit(self.frame.iloc[:-NEW_ROWS], as_fuzzy(self.problem.y), weights)

    def predict(self):
        fit = self.estimator.predict(self.frame.iloc[-NEW_ROWS:])
        return oracle.vertices({name: np.asarray(getattr(fit, name)) for name in oracle.PARTS["trapezoidal"]})

    def __str__(self):
        problem = self.problem
        response = "linear parts" if problem.linear_parts else "coefficients"
        choices = f"{problem.loss}, {problem.penalty}, {problem.extra}, {problem.constraint}"
        return f"{choices}; {problem.shape} {response}; {problem.x.shape[1]} x {problem.x.shape[2]}"


def new_case(random, table, estimator, has_cores=False, **choices):
    """`estimator` makes the estimator from the problem."""
    x = np.concatenate([np.ones((4, len(table.signal), 1)), table.x], axis=2)
    signal = table.signal[:-NEW_ROWS]
    centers = signal + random.normal(0, pick(random, 0.2, 1), len(signal))
    y = around(random, centers, pick(random, 0.5, 2), has_cores)
    weights = random.uniform(0.2, 3, len(signal)) if random.random() < 0.4 else np.ones(len(signal))
    problem = Problem(x[:, :-NEW_ROWS], y, weights, **choices)
    return Case(estimator(problem), problem, table.frame, x[:, -NEW_ROWS:])


def declared(columns, random):
    """A user's model. Kernel columns always get a penalty, without which their fit would be meaningless."""
    table = columns(random)
    penalties = {kernel: ("ridge", "lasso", "dense", "dense"), categories: ("none", "none", "ridge", "lasso")}
    choices = {
        "loss": pick(random, "squares", "absolute", "insensitive", "band"),
        "penalty": pick(random, *penalties.get(columns, ("none", "ridge", "lasso", "dense"))),
        "strength": pick(random, 0.01, 0.1, 1, 30),
        "shape": pick(random, "symmetric", "triangular"),
        "linear_parts": random.random() < 0.4,
        "h": pick(random, 0, 0.5),
        "extra": pick(random, "none", "none", "none", "minimax", "budget", "slack"),
        "constraint": pick(random, *["none"] * 4, "signs", "bounds", "equal effects", "through the means"),
        "gram": table.gram,
    }
    if choices["penalty"] == "dense" and table.gram is None:
        factor = random.normal(size=(table.x.shape[2], table.x.shape[2] + 2))
        choices["gram"] = factor @ factor.T / len(factor)
    elif choices["penalty"] == "dense" and choices["constraint"] in ("signs", "bounds", "equal effects"):
        # Under a singular penalty, huge coefficients evade such a constraint, and rounding decides the optimum.
        choices["gram"] = table.gram + NUGGET * np.eye(len(table.gram))
    return new_case(random, table, lambda problem: Declared(problem=problem), **choices)


def least_squares(problem):
    return fm.LeastSquaresRegressor(alpha=problem.strength, l1_ratio=problem.l1_ratio)


def shape_of(has_cores):
    return "trapezoidal" if has_cores else "triangular"


def penalised(l1_ratio, random):
    """The built-in ridge, lasso or elastic net."""
    table = pick(random, plain, sized, sized, kernel, kernel, spline, polynomial, categories)(random)
    has_cores = random.random() < 0.25
    choices = {"penalty": "vertices", "strength": pick(random, 0.01, 0.1, 1, 100), "l1_ratio": l1_ratio}
    return new_case(random, table, least_squares, has_cores, loss="diamond", shape=shape_of(has_cores), **choices)


BUILT_IN = {
    "diamond": least_squares,
    "absolute": lambda problem: fm.LeastAbsoluteRegressor(),
    "chen-hsueh": lambda problem: fm.ChenHsuehRegressor(),
    "hojati": lambda problem: fm.HojatiRegressor(problem.h),
    "band": lambda problem: fm.TanakaRegressor(problem.h, problem.shape == "symmetric"),
    "sakawa-yano": lambda problem: fm.SakawaYanoRegressor(problem.h),
    "vertex": lambda problem: fm.VertexRegressor(),
    "center-range": lambda problem: fm.CenterRangeRegressor(),
    "kao-chyu": lambda problem: fm.KaoChyuRegressor(),
    "tw": lambda problem: fm.TWRegressor(distance="diamond"),
}


def with_fuzzy_inputs(method, random):
    has_cores = random.random() < 0.3
    shapes = {"hojati": "symmetric", "sakawa-yano": "symmetric", "kao-chyu": "triangular", "tw": "trapezoidal"}
    if method == "band":
        shapes[method] = pick(random, "symmetric", "triangular")
    choices = {"loss": method, "shape": shapes.get(method, shape_of(has_cores)), "h": pick(random, 0, 0.5)}
    if method == "diamond" and random.random() < 0.5:
        choices |= {"penalty": "vertices", "strength": pick(random, 0.1, 10), "l1_ratio": pick(random, 0, 0.5, 1)}
    return new_case(random, fuzzy_table(random, has_cores), BUILT_IN[method], has_cores, **choices)


def declared_with_fuzzy_inputs(random):
    has_cores = random.random() < 0.3
    choices = {
        "loss": pick(random, "squares", "absolute", "insensitive", "band"),
        "penalty": pick(random, "none", "ridge", "lasso"),
        "strength": pick(random, 0.1, 10),
        "shape": shape_of(has_cores),
        "h": pick(random, 0, 0.5),
        "extra": pick(random, "none", "none", "minimax", "budget", "slack"),
    }
    table = fuzzy_table(random, has_cores)
    return new_case(random, table, lambda problem: Declared(problem=problem), has_cores, **choices)


def built_in_on_categories(random):
    method = pick(random, "diamond", "absolute", "chen-hsueh", "band")
    table = categories(random, (*LEVELS, MOST_LEVELS))
    if method == "band":
        choices = {"loss": method, "shape": "symmetric", "h": 0.5}
        return new_case(random, table, lambda problem: fm.TanakaRegressor(problem.h), **choices)
    return new_case(random, table, BUILT_IN[method], loss=method)


FAMILIES = {
    **{table.__name__: partial(declared, table) for table in (plain, sized, kernel, spline, polynomial, categories)},
    "ridge": partial(penalised, 0.0),
    "lasso": partial(penalised, 1.0),
    "elastic-net": partial(penalised, 0.5),
    "built-in-categories": built_in_on_categories,
    "fuzzy-declared": declared_with_fuzzy_inputs,
    **{f"fuzzy-{method}": partial(with_fuzzy_inputs, method) for method in BUILT_IN},
}


def generate(family, seed):
    return FAMILIES[family](np.random.default_rng([zlib.crc32(family.encode()), seed]))


# The comparisons. Each yields the kind of a disagreement, and its numbers.


def estimated_parts(fit):
    estimates = fit.estimates_
    names = estimates.index.get_level_values(1)
    return {name: estimates.to_numpy()[names == name] for name in names.unique()}


def compare_own_value(case, value, violation):
    objective = case.estimator.objective_
    if not abs(objective - value) <= case.problem.tolerance(value):
        yield "evaluation", f"objective_ is {objective:.10g}, and the estimates give {value:.10g}"
    if not violation <= FEASIBLE * np.abs(case.problem.y).max():
        yield "infeasible", f"the estimates break a constraint by {violation:.3g}"


def compare_optimum(case, feasible, is_exact, must_be_proven=True):
    objective, result = case.estimator.objective_, case.estimator.result_
    tolerance = case.problem.tolerance(feasible)
    if not objective <= feasible + tolerance or (is_exact and objective < feasible - tolerance):
        yield "objective", f"{objective:.10g} ({result.status}), and the oracle has {feasible:.10g}"
    if result.bound is not None and not result.bound <= feasible + tolerance:
        yield "bound", f"{result.bound:.10g}, and {feasible:.10g} is feasible"
    if must_be_proven and result.status != "optimal":
        yield "status", result.status


def compare_numbers(case, kind, ours, theirs, share):
    distance = np.abs(ours - theirs).max()
    if not distance <= share * max(np.abs(case.problem.y).max(), np.abs(theirs).max()):
        yield kind, f"off by {distance:.3g}"


def compare_size(case, ours, theirs=0):
    if not np.abs(ours).max() <= SANE_SIZE * max(np.abs(case.problem.y).max(), np.abs(theirs).max()):
        yield "prediction size", f"{np.abs(ours).max():.3g}"


def compare_convex(case):
    problem, named, ours = case.problem, estimated_parts(case.estimator), case.predict()
    extras = [] if problem.extra == "none" else list(dict(case.estimator.result_.variables["extra"]).values())
    yield from compare_own_value(case, *oracle.evaluate(problem, named, extras))
    from_estimates = oracle.predict(problem, oracle.vertices(named), case.new)
    yield from compare_numbers(case, "predict against estimates", ours, from_estimates, SAME_ARITHMETIC)
    answer = oracle.solve(problem)
    yield from compare_optimum(case, answer.value, answer.is_exact)
    theirs, determined = oracle.determined(problem, answer, case.new)
    yield from compare_size(case, ours, theirs)
    if "center" in determined:
        yield from compare_numbers(case, "new centres", oracle.center(ours), oracle.center(theirs), SAME_PREDICTION)
    if "spreads" in determined:
        widths = np.diff(ours, axis=0), np.diff(theirs, axis=0)
        yield from compare_numbers(case, "new spreads", *widths, SAME_PREDICTION)


def compare_separate(case):
    problem, named, ours = case.problem, estimated_parts(case.estimator), case.predict()
    program, names = oracle.separate_program(problem)
    z = np.concatenate([named[name] for name in names])
    yield from compare_own_value(case, program.value(z), program.violation(z))
    optimum = program.solve(problem.gap)
    yield from compare_optimum(case, optimum.value, is_exact=True)
    theirs = oracle.separate_centers(problem, optimum.z, case.new)
    yield from compare_numbers(case, "new centres", oracle.center(ours), theirs, SAME_PREDICTION)
    yield from compare_size(case, ours, theirs)


def compare_weakest(case):
    problem, ours = case.problem, case.predict()
    coefficients = oracle.vertices(estimated_parts(case.estimator))
    yield from compare_own_value(case, (oracle.weakest_residuals(problem, coefficients) ** 2).sum(), 0)
    yield from compare_optimum(case, oracle.weakest_search(problem), is_exact=False, must_be_proven=False)
    from_estimates = oracle.weakest_fit(coefficients, case.new)
    yield from compare_numbers(case, "predict against estimates", ours, from_estimates, SAME_ARITHMETIC)
    yield from compare_size(case, ours)


def compare_kao_chyu(case):
    problem, ours = case.problem, case.predict()
    coefficients = oracle.vertices(estimated_parts(case.estimator))
    yield from compare_own_value(case, *oracle.kao_chyu_evaluate(problem, coefficients))
    yield from compare_optimum(case, oracle.kao_chyu_search(problem), is_exact=False)
    from_estimates = oracle.predict(problem, coefficients, case.new)
    yield from compare_numbers(case, "predict against estimates", ours, from_estimates, SAME_ARITHMETIC)
    theirs = oracle.center(case.new) @ oracle.kao_chyu_line(problem)
    yield from compare_numbers(case, "new centres", oracle.center(ours), theirs, SAME_PREDICTION)


COMPARISONS = {
    "vertex": compare_separate,
    "center-range": compare_separate,
    "tw": compare_weakest,
    "kao-chyu": compare_kao_chyu,
}


def disagreements(case):
    """What is wrong with the case's fit, by kind. The kind UNSURE is the oracle's failure and not the package's."""
    try:
        case.fit()
        case.predict()
    except Exception as error:
        return {"exception": " ".join(repr(error).split())}
    found = {}
    try:
        for kind, numbers in COMPARISONS.get(case.problem.loss, compare_convex)(case):
            found[kind] = numbers
    except Unsure as error:
        found[UNSURE] = str(error)
    return found


def main(seeds, families):
    counts, is_wrong = [], False
    for family in families:
        kinds, wrong, start = Counter(), 0, time.perf_counter()
        for seed in seeds:
            case = generate(family, seed)
            found = disagreements(case)
            for kind, numbers in found.items():
                print(f"{family} {seed} {kind}: {numbers} [{case}]", flush=True)
            kinds.update(found.keys())
            wrong += bool(found.keys() - {UNSURE})
        is_wrong = is_wrong or wrong > 0
        seconds = time.perf_counter() - start
        counts.append(f"{family}: {wrong} of {len(seeds)} disagree, in {seconds:.1f} s {dict(kinds)}")
    print(*counts, sep="\n")
    return int(is_wrong)


if __name__ == "__main__":
    sys.exit(main(range(int(sys.argv[1]), int(sys.argv[2])), sys.argv[3:] or FAMILIES))
