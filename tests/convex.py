"""Convex programs on Clarabel, whose answers are certified by a feasible point and a dual bound."""

from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import sparse

SOLVER_TOLERANCE = 1e-12
FEASIBLE = 1e-8  # the most by which the oracle's own point may break a scaled constraint
FAR_LIMIT = 1e6  # a scaled limit beyond this is left out of the solve, and checked afterwards
TIE_SLACK = 1e-10  # the share of the optimum that a tie-break may give up
REGULARISATIONS = (1e-8, 1e-10, 1e-6)  # Clarabel tries each in turn, until an answer is certified
LEAST_SINGULARS = (1e-5, 1e-2, 3e-4)  # whitening stretches a direction by no more than the inverse of these


class Unsure(Exception):
    """The oracle could not certify its own answer."""


class Rows:
    """The affine functions `matrix @ z - target`, each with a weight and a margin."""

    def __init__(self, size):
        self.matrix = np.zeros((0, size))
        self.target = self.weight = self.margin = np.zeros(0)

    def add(self, matrix, target=0.0, weight=1.0, margin=0.0):
        matrix = np.atleast_2d(matrix)
        self.matrix = np.vstack([self.matrix, matrix])
        self.target = np.r_[self.target, np.broadcast_to(target, len(matrix))]
        self.weight = np.r_[self.weight, np.broadcast_to(weight, len(matrix))]
        self.margin = np.r_[self.margin, np.broadcast_to(margin, len(matrix))]

    def at(self, z):
        return self.matrix @ z - self.target


@dataclass
class Optimum:
    z: np.ndarray
    value: float
    bound: float


class Program:
    """The objective is cost.z + sum weight squares^2 + sum weight max(|absolutes| - margin, 0).

    `equations` are 0, and `inequalities` and `limits` are at most 0. Limits are in the units of their variables,
    and all other rows in those of y, so only the others say how large a variable is.
    """

    def __init__(self, size):
        self.cost = np.zeros(size)
        self.squares, self.absolutes = Rows(size), Rows(size)
        self.equations, self.inequalities, self.limits = Rows(size), Rows(size), Rows(size)

    def value(self, z):
        return self.squares.weight @ self.squares.at(z) ** 2 + self.linear_value(z)

    def linear_value(self, z):
        return self.cost @ z + self.absolutes.weight @ self.excess(z)

    def excess(self, z):
        return np.maximum(np.abs(self.absolutes.at(z)) - self.absolutes.margin, 0)

    def units(self):
        blocks = self.squares, self.absolutes, self.equations, self.inequalities
        largest = np.abs(np.vstack([self.cost, *(rows.matrix for rows in blocks)])).max(axis=0)
        return 1 / np.where(largest > 0, largest, 1)

    def normalised(self, *blocks):
        """These constraints in scaled variables, with 1 as the largest entry of each row."""
        matrix = np.vstack([rows.matrix for rows in blocks]) * self.units()
        largest = np.abs(matrix).max(axis=1)
        largest[largest == 0] = 1
        return matrix / largest[:, None], np.concatenate([rows.target for rows in blocks]) / largest

    def violation(self, z):
        scaled = z / self.units()
        (E, e), (G, g) = self.normalised(self.equations), self.normalised(self.inequalities, self.limits)
        return np.r_[0, np.abs(E @ scaled - e), G @ scaled - g].max()

    def solve(self, gap):
        """The optimum, with a bound within `gap(value)` of it."""
        units, best = self.units(), Optimum(None, np.inf, -np.inf)
        for z, bound in self._attempts(self.squares, self.cost, self.absolutes.weight):
            best.bound = max(best.bound, bound)
            if self.violation(z * units) <= FEASIBLE and self.value(z * units) < best.value:
                best.z, best.value = z * units, self.value(z * units)
            if best.z is not None and abs(best.value - best.bound) <= gap(best.value):
                return best
        raise Unsure(f"the best feasible value is {best.value:.10g}, and the best bound {best.bound:.10g}")

    def best_tie(self, optimum, goal, gap):
        """The optimum with the least squares of `goal`. A variable that is under a square keeps its value."""
        units = self.units()
        attempts = self._attempts(goal, 0 * self.cost, 0 * self.absolutes.weight, tied_to=optimum.z)
        for z, bound in attempts:
            value = goal.weight @ goal.at(z * units) ** 2
            is_optimal = self.value(z * units) <= optimum.value + gap(optimum.value)
            if is_optimal and self.violation(z * units) <= FEASIBLE and abs(value - bound) <= 100 * gap(value):
                return z * units
        raise Unsure(f"tie-break {value:.10g}, bound {bound:.10g}")

    def _attempts(self, squares, cost, prices, tied_to=None):
        """Points and bounds. The solver's variables are z scaled, the residuals, and the absolute values' excess."""
        units, absolutes = self.units(), self.absolutes
        size, residuals, excesses = len(units), len(squares.target), len(absolutes.target)

        def block(on_z, on_residuals=None, on_excesses=None):
            on_residuals = sparse.csr_array((len(on_z), residuals)) if on_residuals is None else on_residuals
            on_excesses = sparse.csr_array((len(on_z), excesses)) if on_excesses is None else on_excesses
            return sparse.hstack([sparse.csr_array(on_z), on_residuals, on_excesses], format="csr")

        (E, e), (G, g) = self.normalised(self.equations), self.normalised(self.inequalities, self.limits)
        near, minus = g < FAR_LIMIT, -sparse.eye_array(excesses)
        equal = [(block(squares.matrix * units, -sparse.eye_array(residuals)), squares.target), (block(E), e)]
        below = [
            (block(G[near]), g[near]),
            (block(absolutes.matrix * units, None, minus), absolutes.margin + absolutes.target),
            (block(-absolutes.matrix * units, None, minus), absolutes.margin - absolutes.target),
            (block(np.zeros((excesses, size)), None, minus), np.zeros(excesses)),
        ]
        if tied_to is not None:
            held, level = self.squares.matrix.any(axis=0), self.linear_value(tied_to)
            equal.append((block(np.eye(size)[held]), (tied_to / units)[held]))
            below[0] = block(G[near]), g[near] + self.violation(tied_to)
            same_cost = block((self.cost * units)[None], None, sparse.csr_array(absolutes.weight[None]))
            below.append((same_cost, [level + TIE_SLACK * (1 + abs(level))]))
        curvature = np.r_[np.zeros(size), 2 * squares.weight, np.zeros(excesses)]
        slope = np.r_[cost * units, np.zeros(residuals), prices]
        A = sparse.vstack([matrix for matrix, _ in equal + below], format="csc")
        b = np.concatenate([side for _, side in equal + below])
        equations = sum(len(side) for _, side in equal)
        for axes in bases(A[:, :size]):
            change = sparse.block_diag([axes, sparse.eye_array(residuals + excesses)], format="csc")
            for regularisation in REGULARISATIONS:
                x, bound = point_and_bound(curvature, slope @ change, A @ change, b, equations, regularisation)
                yield axes @ x[:size], bound


def bases(columns):
    """The variables as they are, which keeps a matrix sparse, and then whitened, which nearly dependent ones need."""
    yield sparse.eye_array(columns.shape[1])
    _, singular, axes = np.linalg.svd(columns.toarray(), full_matrices=False)
    for least in LEAST_SINGULARS:
        yield sparse.csc_array(axes.T / np.maximum(singular, least))


def point_and_bound(curvature, slope, A, b, equations, regularisation):
    """Clarabel's point for a diagonal QP, and the bound of weak duality. The first rows of A x <= b are equations."""
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = SOLVER_TOLERANCE
    settings.static_regularization_constant = regularisation
    settings.dynamic_regularization_enable = False
    settings.iterative_refinement_max_iter, settings.iterative_refinement_stop_ratio = 50, 1.1
    cones = [clarabel.ZeroConeT(equations), clarabel.NonnegativeConeT(len(b) - equations)]
    P = sparse.diags_array(curvature, format="csc")
    solution = clarabel.DefaultSolver(P, slope, A.sorted_indices(), b, cones, settings).solve()
    x, duals = np.array(solution.x), np.array(solution.z)
    duals[equations:] = np.maximum(duals[equations:], 0)
    # The duals are not exactly stationary, so the bound holds for the points that are within `reach` of x.
    gradient, reach = curvature * x + slope + A.T @ duals, 1 + np.abs(x)
    lagrangian = curvature @ x**2 / 2 + slope @ x + duals @ (A @ x - b)
    return x, lagrangian - np.abs(gradient) @ reach
