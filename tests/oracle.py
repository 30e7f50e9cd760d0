"""The models of `declarations.py`, stated again in numpy. Nothing here imports the package.

Fuzzy numbers are arrays whose first axis holds the four vertices: the support's lower end, the core's two ends, and
the support's upper end. Inputs have the shape (4, rows, terms), and the intercept is their first term.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from convex import Optimum, Program, Rows
from scipy.optimize import least_squares, minimize

TOLERANCE = 1e-6
ROUNDING = 1e-10  # the floor of the tolerance, as a share of the weighted sum of 1 + y^2
CERTIFIED = 0.2  # the share of the tolerance that the oracle's own gap may take
MARGIN = 0.2  # errors below this are free under the epsilon-insensitive loss, and need no slack
PRICE = 3.0  # the cost of one unit of an extra variable
LIMIT = 0.5  # a bounded coefficient moves a row by this at most
DIAMOND = np.array([1, 0.5, 0.5, 1])
PARTS = {
    "symmetric": ("center", "spread"),
    "triangular": ("center", "left", "right"),
    "trapezoidal": ("core_low", "core_high", "left", "right"),
}


@dataclass
class Problem:
    """A declaration and its data. `loss` is a user's loss, or the name of a built-in method."""

    x: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    loss: str
    shape: str = "triangular"
    linear_parts: bool = False
    h: float = 0.0
    penalty: str = "none"
    strength: float = 0.0
    l1_ratio: float = 0.0
    gram: np.ndarray = None
    extra: str = "none"
    constraint: str = "none"

    @property
    def sizes(self):
        return np.abs(self.x).max(axis=(0, 1))

    @property
    def fuzzy_terms(self):
        return np.flatnonzero((self.x[0] != self.x[3]).any(axis=0))

    def tolerance(self, value):
        return TOLERANCE * abs(value) + ROUNDING * self.weights @ (1 + center(self.y) ** 2)

    def gap(self, value):
        return CERTIFIED * self.tolerance(value)


def center(number):
    return (number[1] + number[2]) / 2


def parts(number):
    return number[1], number[2], number[1] - number[0], number[3] - number[2]


def cut(number, h):
    return h * number[1] + (1 - h) * number[0], h * number[2] + (1 - h) * number[3]


def vertices(named):
    """The numbers that have these parts, in any of the three shapes."""
    low, high = (named.get(end, named.get("center")) for end in ("core_low", "core_high"))
    left, right = (named.get(side, named.get("spread")) for side in ("left", "right"))
    return np.array([low - left, low, high, high + right])


def extreme_products(coefficient, x):
    """For the least and the greatest product of two intervals: the coefficient's end, and the input's value."""
    products = np.array([end * value for end in coefficient for value in x])
    return [(corner // 2, np.where(corner % 2, x[1], x[0])) for corner in (products.argmin(0), products.argmax(0))]


def interval_product(coefficient, x):
    products = [end * value for end in coefficient for value in x]
    return np.min(products, axis=0), np.max(products, axis=0)


def predict(problem, coefficients, x):
    """The vertices of the fit under the min t-norm, or of linear parts with their spreads clipped at 0."""
    if problem.linear_parts:
        low, core, _, high = coefficients @ x[0].T
        return np.array([np.minimum(low, core), core, core, np.maximum(high, core)])
    low, high = interval_product(coefficients[[0, 3]], x[[0, 3]])
    core_low, core_high = interval_product(coefficients[[1, 2]], x[[1, 2]])
    return np.array([low, core_low, core_high, high]).sum(axis=2)


class Statement:
    """A problem as a convex program, on the piece where products take the same corners as they do at `like`.

    The variables are each part of the coefficients in turn, and then the extra ones. `like` has the vertices of
    some coefficients, and the program's value at those is the model's own.
    """

    def __init__(self, problem, like):
        self.problem, self.like = problem, like
        _, rows, terms = problem.x.shape
        names = PARTS[problem.shape]
        extras = {"none": 0, "slack": rows}.get(problem.extra, 1)
        identity = np.eye(len(names) * terms + extras)
        self.named = {name: identity[k * terms : (k + 1) * terms] for k, name in enumerate(names)}
        self.extras = identity[len(names) * terms :]
        self.coefficients = vertices(self.named)
        self.program = Program(len(identity))
        if problem.linear_parts:
            self.fit = problem.x[0] @ self.coefficients
            self.program.inequalities.add(np.vstack(self.fit[:-1] - self.fit[1:]))
        else:
            (low, high), core = self.fitted_cut(0), self.fitted_cut(1)
            self.fit = np.array([low, *core, high])
            order = np.vstack(self.coefficients[:-1] - self.coefficients[1:])
            self.program.limits.add(order[order.any(axis=1)])
        self.add_loss()
        self.add_penalty()
        self.add_extra()
        self.add_constraint()

    def fitted_cut(self, h):
        low, high = cut(self.coefficients, h)
        corners = extreme_products(cut(self.like, h), cut(self.problem.x, h))
        return [(x * (end == 0)) @ low + (x * (end == 1)) @ high for end, x in corners]

    def add_loss(self):
        problem, program, fit = self.problem, self.program, self.fit
        y, w, h = problem.y, problem.weights, problem.h
        (lo, hi), (low, high) = cut(fit, h), cut(y, h)
        if problem.loss in ("squares", "absolute", "insensitive"):
            rows = program.squares if problem.loss == "squares" else program.absolutes
            for fitted, observed, share in zip(parts(fit), parts(y), (0.5, 0.5, 1, 1), strict=True):
                rows.add(fitted, observed, share * w, MARGIN if problem.loss == "insensitive" else 0)
        elif problem.loss == "diamond":
            for fitted, observed, share in zip(fit, y, DIAMOND, strict=True):
                program.squares.add(fitted, observed, share * w)
        elif problem.loss == "band":
            slack = self.extras if problem.extra == "slack" else 0
            program.cost += w @ (fit[3] - fit[0]) / 2
            program.inequalities.add(lo - slack, low)
            program.inequalities.add(-hi - slack, -high)
        elif problem.loss == "chen-hsueh":
            program.absolutes.add(np.vstack(fit), y.ravel(), np.tile(w, 4) / 4)
        elif problem.loss == "sakawa-yano":
            lo, hi = self.fitted_cut(h)
            program.cost += w @ (hi - lo)
            program.inequalities.add(lo, high)
            program.inequalities.add(-hi, -low)
        elif problem.loss == "hojati":
            for x in cut(problem.x, h):
                middle, half = x @ self.named["center"], (1 - h) * np.abs(x) @ self.named["spread"]
                program.absolutes.add(middle - half, low, w)
                program.absolutes.add(middle + half, high, w)
        else:
            raise ValueError(problem.loss)

    def add_penalty(self):
        problem, program = self.problem, self.program
        if problem.penalty == "vertices":
            for vertex, share in zip(self.coefficients, DIAMOND * problem.strength, strict=True):
                if problem.l1_ratio > 0:
                    program.absolutes.add(vertex[1:], 0, share * problem.l1_ratio)
                if problem.l1_ratio < 1:
                    program.squares.add(vertex[1:], 0, share * (1 - problem.l1_ratio) / 2)
        for part in self.named.values():
            if problem.penalty == "ridge":
                program.squares.add(part[1:], 0, problem.strength)
            elif problem.penalty == "lasso":
                program.absolutes.add(part[1:], 0, problem.strength)
            elif problem.penalty == "dense":
                values, axes = np.linalg.eigh(problem.gram)
                # An eigenvalue of 0 would let a huge coefficient turn the rounding of a kernel's columns into a gain.
                values = np.maximum(values, np.finfo(float).eps * values.max())
                program.squares.add((axes * np.sqrt(values)).T @ part[1:], 0, problem.strength)

    def add_extra(self):
        problem, program, extras = self.problem, self.program, self.extras
        program.cost += PRICE * (problem.weights @ extras if problem.extra == "slack" else extras.sum(axis=0))
        program.limits.add(-extras)
        for side in (1, -1):
            if problem.extra == "budget":
                effects = problem.sizes[:, None] * center(self.coefficients)
                program.inequalities.add(side * effects[1:] - extras)
            elif problem.extra == "minimax" or (problem.extra == "slack" and problem.loss != "band"):
                program.inequalities.add(side * center(self.fit) - extras, side * center(problem.y) + MARGIN)

    def add_constraint(self):
        problem, program, centers = self.problem, self.program, center(self.coefficients)
        if problem.constraint == "signs":
            program.limits.add([-centers[1], centers[2]])
        elif problem.constraint == "bounds":
            for side in (1, -1):
                program.limits.add(side * centers[1:3], LIMIT / problem.sizes[1:3])
        elif problem.constraint == "equal effects":
            program.equations.add(problem.sizes[1] * centers[1] - problem.sizes[2] * centers[2])
        elif problem.constraint == "through the means":
            shares = problem.weights / problem.weights.sum()
            program.equations.add(shares @ center(self.fit), shares @ center(problem.y))


def evaluate(problem, named, extras):
    """The declared objective at these parts and extra variables, and the most by which a constraint is broken."""
    z = np.concatenate([*(named[name] for name in PARTS[problem.shape]), extras])
    program = Statement(problem, vertices(named)).program
    return program.value(z), program.violation(z)


def sign_patterns(problem, term):
    """A coefficient from each piece on which its product is linear, and whether those pieces are all there are."""
    low, high = cut(problem.x[:, :, term], problem.h if problem.loss == "sakawa-yano" else 0)
    one_sided = [np.array([1.0, 2, 3, 4]), np.array([-4.0, -3, -2, -1])]
    if ((low < 0) & (high > 0)).any():
        return one_sided, False
    if problem.loss == "sakawa-yano":
        return [*one_sided, np.array([-1.0, 0, 0, 1])], True
    across = [np.array([-1.0, 1, 2, 3]), np.array([-3.0, -2, -1, 1])]
    if problem.shape == "trapezoidal":
        across.append(np.array([-2.0, -1, 1, 2]))
    return one_sided + across, True


@dataclass
class Answer:
    """`value` is feasible. It is also the optimum if `is_exact`."""

    value: float
    is_exact: bool
    statement: Statement = None
    optimum: Optimum = None


def solve(problem):
    """The best of the convex programs for each pattern of signs of the fuzzy inputs' coefficients."""
    terms = [] if problem.loss == "hojati" else problem.fuzzy_terms
    patterns = [sign_patterns(problem, term) for term in terms]
    is_exact, answers = all(is_complete for _, is_complete in patterns), []
    for pattern in product(*(pieces for pieces, _ in patterns)):
        like = np.tile([[1.0], [2], [3], [4]], problem.x.shape[2])
        for term, coefficient in zip(terms, pattern, strict=True):
            like[:, term] = coefficient
        statement = Statement(problem, like)
        for level, term in product([problem.h] if problem.loss == "sakawa-yano" else [0, 1], terms):
            for end, value in zip(cut(statement.coefficients, level), cut(like, level), strict=True):
                statement.program.limits.add(-np.sign(value[term]) * end[term])
        optimum = statement.program.solve(problem.gap)
        answers.append(Answer(optimum.value, is_exact, statement, optimum))
    return min(answers, key=lambda answer: answer.value)


def determined(problem, answer, new):
    """The vertices of the new rows' predictions, and which of "center" and "spreads" the problem determines."""
    statement, z, design = answer.statement, answer.optimum.z, problem.x[0]
    if len(problem.fuzzy_terms):
        return predict(problem, statement.coefficients @ z, new), ()
    is_squares = problem.loss in ("squares", "diamond")
    is_curved = problem.penalty in ("ridge", "dense") or (problem.penalty == "vertices" and problem.l1_ratio < 1)
    # Beside a huge column a penalty is below rounding, and so cannot choose among the optima of a linear loss.
    if problem.penalty != "none" and not is_squares and problem.sizes.max() > 1e3:
        return predict(problem, statement.coefficients @ z, new), ()
    if not is_squares:
        goal = Rows(len(z))
        goal.add(center(statement.fit), center(problem.y), problem.weights)
        z = statement.program.best_tie(answer.optimum, goal, problem.gap)
    coefficients = statement.coefficients @ z
    scales = np.sqrt(np.average(design**2, axis=0, weights=problem.weights))
    if is_curved or np.linalg.matrix_rank(design / scales, rtol=1e-6) == len(scales):
        return predict(problem, coefficients, new), ("center", "spreads") if is_squares else ("center",)
    if (problem.penalty, problem.extra, problem.constraint) != ("none", "none", "none"):
        return predict(problem, coefficients, new), ()
    least_norm = np.linalg.lstsq(design / scales, design @ center(coefficients), rcond=1e-9)[0] / scales
    return predict(problem, coefficients - center(coefficients) + least_norm, new), ("center",)


# Vertex and centre-and-range are separate regressions, each a (design, target, weight, whether it is nonnegative).


def regressions(problem, x):
    y = problem.y
    if problem.loss == "vertex":
        if problem.shape == "trapezoidal":
            names = ("low", "core_low", "core_high", "high")
            return {name: (x[v], y[v], DIAMOND[v], False) for v, name in enumerate(names)}
        return {name: (x[v], y[v], 1, False) for v, name in ((0, "low"), (1, "center"), (3, "high"))}
    widths, spreads = x[2] - x[1], (x[1] - x[0] + x[3] - x[2]) / 2
    widths[:, 0] = spreads[:, 0] = 1
    ranges = {"width": (widths, y[2] - y[1]), "left": (spreads, y[1] - y[0]), "right": (spreads, y[3] - y[2])}
    nonnegative = {name: (design, target, 1, True) for name, (design, target) in ranges.items() if target.any()}
    return {"center": (center(x), center(y), 1, False), **nonnegative}


def separate_program(problem):
    """The program of those regressions, and the names of its variables' parts."""
    lines, terms = regressions(problem, problem.x), problem.x.shape[2]
    program = Program(len(lines) * terms)
    blocks = np.split(np.eye(len(lines) * terms), len(lines))
    for block, (design, target, share, is_nonnegative) in zip(blocks, lines.values(), strict=True):
        program.squares.add(design @ block, target, share * problem.weights)
        if is_nonnegative:
            program.limits.add(-block)
    return program, list(lines)


def separate_centers(problem, z, new):
    lines = regressions(problem, new)
    slopes = dict(zip(lines, np.split(z, len(lines)), strict=True))
    cores = [name for name in lines if name in ("center", "core_low", "core_high")]
    return np.mean([lines[name][0] @ slopes[name] for name in cores], axis=0)


# T_W and Kao and Chyu's method are not convex, so a local search gives a feasible value and no more.


def weakest_fit(coefficients, x):
    core = interval_product(coefficients[[1, 2]], x[[1, 2]])
    by_coefficient = interval_product(coefficients[[0, 3]], x[[1, 2]])
    by_input = interval_product(coefficients[[1, 2]], x[[0, 3]])
    left = (core[0] - np.minimum(by_coefficient[0], by_input[0])).max(axis=1)
    right = (np.maximum(by_coefficient[1], by_input[1]) - core[1]).max(axis=1)
    low, high = core[0].sum(axis=1), core[1].sum(axis=1)
    return np.array([low - left, low, high, high + right])


def weakest_residuals(problem, coefficients):
    """Their squares add up to Diamond's distance."""
    return ((weakest_fit(coefficients, problem.x) - problem.y) * np.sqrt(DIAMOND[:, None] * problem.weights)).ravel()


def weakest_search(problem):
    """The least loss that a descent finds, with each fuzzy input's coefficient on the side of its crisp slope."""
    sizes, terms = problem.sizes, problem.x.shape[2]
    slopes = np.linalg.lstsq(center(problem.x) / sizes, center(problem.y))[0]
    lower = np.zeros((4, terms))
    lower[0] = np.where(np.isin(range(terms), problem.fuzzy_terms), 0, -np.inf)

    def residuals(steps):
        rising = np.cumsum(steps.reshape(4, terms), axis=0) / sizes
        return weakest_residuals(problem, np.where(slopes < 0, -rising[::-1], rising))

    start = np.vstack([np.abs(slopes), np.full((3, terms), 0.1)])
    return 2 * least_squares(residuals, start.ravel(), bounds=(lower.ravel(), np.inf), max_nfev=25).cost


def area_between(a, b):
    """Each row's area between two memberships. The cuts' difference is linear between the levels where ends cross."""
    gaps = np.array([(a[i] - b[j], a[k] - b[m]) for (i, k), (j, m) in product([(0, 1), (3, 2)], repeat=2)])
    change = gaps[:, 0] - gaps[:, 1]
    crossings = np.clip(gaps[:, 0] / np.where(change == 0, 1, change), 0, 1)
    levels = np.sort(np.vstack([0 * a[0], crossings, 0 * a[0] + 1]), axis=0)
    (lo, hi), (low, high) = cut(a, levels), cut(b, levels)
    lengths = np.minimum(np.abs(lo - low) + np.abs(hi - high), hi - lo + high - low)
    return (np.diff(levels, axis=0) * (lengths[1:] + lengths[:-1]) / 2).sum(axis=0)


def centroid(number):
    a, b, c, d = number - number[0]
    twice_the_area = d + c - b - a
    return number[0] + (d * d + c * c + c * d - b * b) / (3 * np.where(twice_the_area > 0, twice_the_area, 1))


def kao_chyu_line(problem):
    root = np.sqrt(problem.weights)
    design = centroid(problem.x) / problem.sizes
    return np.linalg.lstsq(design * root[:, None], centroid(problem.y) * root)[0] / problem.sizes


def kao_chyu_evaluate(problem, coefficients):
    """The area error, and the most by which a fitted spread is below the least of y's."""
    fit = predict(problem, coefficients, problem.x)
    shortfall = np.min(parts(problem.y)[2:], axis=1) - np.min(parts(fit)[2:], axis=1)
    return problem.weights @ area_between(fit, problem.y), shortfall.max()


def kao_chyu_search(problem):
    """The least area error on a grid of error terms, refined by Nelder and Mead's method."""
    fit = predict(problem, np.tile(kao_chyu_line(problem), (4, 1)), problem.x)
    least = np.maximum(np.min(parts(problem.y)[2:], axis=1) - np.min(parts(fit)[2:], axis=1), 0)

    def area(beyond):
        left, right = least + np.abs(beyond)
        return problem.weights @ area_between(fit + np.array([[-left], [0], [0], [right]]), problem.y)

    start = min(product([0, 0.3, 1, 2, 4], repeat=2), key=area)
    simplex = start + np.array([[0, 0], [0.2, 0], [0, 0.2]])
    return minimize(area, start, method="Nelder-Mead", options={"initial_simplex": simplex, "maxfev": 100}).fun
