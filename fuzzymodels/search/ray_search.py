"""In this branch and bound on the chains of rays, a node that weights distant rays is split between them."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats
from fuzzymodels.common.errors import InfeasibleError, LimitError, SolveError, UnboundedError
from fuzzymodels.engine.optimum import Optimum
from fuzzymodels.engine.reduced import ReducedProblem
from fuzzymodels.engine.report import zoomed_optimum
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.search.one_sided import OneSided, is_least_squares
from fuzzymodels.solvers.branching import BranchAndBound
from fuzzymodels.solvers.quick import QuickSolvers

Node = tuple[tuple[int, int], ...]  # for each chain of rays, the first and the last that may have weight
SIGNS = "signs"
_NO_WEIGHT = 10  # in units of the variables' noise
_NO_INTERIOR_WEIGHT = 1e4  # the same for an interior point, which leaves a trace on every ray
_MOST_FAILURES = 20
_MOST_MOVES, _SMALL_GAIN = 10, 1e-6  # of a descent; the gain is a share


class RaySearch:
    """`reduced` is the relaxation, in which all rays may have weight."""

    may_be_quick = True  # a node is one solve, which the QuickSolvers can take

    def __init__(self, response: MinResponse, reduced: ReducedProblem) -> None:
        self.response, self.reduced = response, reduced
        self.root = tuple((0, len(each.rays) - 1) for each in response.chains)
        self.careful = reduced.solvers
        if self.may_be_quick and reduced.base.is_convex and reduced.choice is None:
            reduced.solvers = QuickSolvers(self.careful, SIGNS)
        try:
            self.at_root: Optimum | None = self.root_optimum()
        except UnboundedError:
            self.at_root = None
        self.quick, reduced.solvers = reduced.solvers, self.careful
        self.weights = [response.weights(each) for each in response.chains]
        self.lift = reduced.coordinates.lift(len(response.keys))
        self.noise: Floats = np.array([reduced.coordinates.noise[each.term] for each in response.chains])
        self.tree = BranchAndBound[Node, Optimum](reduced.solvers.limits, reduced.objective_noise)
        if self.at_root and is_interior(self.at_root):
            self.tree.noise += 2 * (self.at_root.solution.excess or 0.0)  # for either of two values
        self.tried: set[Node] = set()
        self.branchings = self.failures = 0
        self.is_capped = False
        self._prepare_restrictions()

    def _prepare_restrictions(self) -> None:
        """A ray's weight is a variable, or else has a row in `on_rays`. So the nodes differ in their limits alone."""
        compiled, chains = self.reduced.problem.compiled, self.response.chains
        row_of = {compiled.row_key(row): row for row in range(len(compiled.constraints))}
        self.columns = [dict(zip(each.others, self.response.weight_columns(each), strict=True)) for each in chains]
        self.rows: list[dict[int, int]] = []
        for each in chains:
            keys = {k: ("on_rays", (self.response.terms[each.term], each.cut, k)) for k in (each.base, each.base + 1)}
            self.rows.append({k: row_of[key] for k, key in keys.items() if key in row_of})

    def run(self, most_nodes: float) -> tuple[Optimum, float | None]:
        """Return the best optimum on single pieces, and a bound over all pieces if one is known."""
        self.is_capped = math.isfinite(most_nodes)
        optimum, excess = self.tree.search(self.root, self.visit, most_nodes)
        bound = None if excess is None else optimum.value - excess
        # An exact fit's multipliers are noise and prove nothing, but no sum of squares is negative.
        floor = self.reduced.base.offset
        if is_least_squares(self.response, self.reduced) and not self.tree.can_gain(floor):
            bound = floor if bound is None else max(bound, floor)
        if isinstance(optimum.reduced.solvers, QuickSolvers):
            optimum.reduced.solvers = self.careful
        return optimum, bound

    def visit(self, node: Node) -> tuple[float, list[Node]]:
        try:
            optimum = self.at_root if node == self.root and self.at_root else self.solve(node)
            if is_quick(optimum) and optimum.verified_bound == -math.inf:
                again = self.restricted(node, self.reduced).solve()
                # A worse point without a proof would close the node on a wrong answer.
                if again.verified_bound > -math.inf or again.value <= optimum.value + self.tree.noise:
                    optimum = again
        except (InfeasibleError, LimitError):
            raise
        except SolveError as error:
            return -math.inf, self.after_failure(node, error)
        bound = self.bound_of(optimum)
        if not self.tree.can_gain(optimum.value):
            return bound, []
        weights, noise = self.weights_at(optimum), self.noise_at(optimum)
        stray = np.array([_stray_weight(each) for each in weights]) / noise
        worst, pieces = int(np.argmax(stray)), self.pieces_at(optimum)
        if stray[worst] <= 1:
            self.tree.offer(optimum.value, replace(optimum, reduced=self.restricted(pieces, optimum.reduced)))
            return bound, []
        # Best first, a search to the end needs hardly any early fits. One that may be cut short needs good ones,
        # unless they cost as much as a wide QP does.
        self.branchings += 1
        if (self.is_capped and not is_interior(optimum)) or self.branchings.bit_count() == 1:
            self.try_pieces(pieces)
        if self.is_capped and node == self.root and self.tree.can_gain(optimum.value):
            self.try_flips(optimum)
            if self.tree.can_gain(optimum.value):
                self.descend()
        used = np.flatnonzero(weights[worst] > noise[worst] / len(weights[worst]))
        middle = round(np.average(used, weights=weights[worst][used]))
        return bound, _split(node, worst, int(np.clip(middle, used[0] + 1, used[-1] - 1)))

    def after_failure(self, node: Node, error: SolveError) -> list[Node]:
        """The node keeps its parent's bound. Its halves may be bounded, or easier for the solver."""
        widest = int(np.argmax([last - first for first, last in node]))
        first, last = node[widest]
        if isinstance(error, UnboundedError):
            is_final = last - first == 1
        else:
            self.failures += 1
            is_final = (last - first == 1 and self.tree.best is None) or self.failures > _MOST_FAILURES
        if is_final:
            raise error
        return [] if last - first == 1 else _split(node, widest, (first + last) // 2)

    def try_pieces(self, pieces: Node) -> None:
        if pieces not in self.tried:
            self.tried.add(pieces)
            with suppress(InfeasibleError):
                optimum = self.solve(pieces)
                self.tree.offer(optimum.value, optimum)

    def try_flips(self, relaxed: Optimum) -> None:
        """Flip signs, from those of least squares on the centroids and from those that the relaxation leans to."""
        if not is_least_squares(self.response, self.reduced):
            return
        one_sided, chains, ends = OneSided(self.response, self.reduced), self.response.chains, self.ends(relaxed)
        starts = np.tile(self.response.signs, (2, 1))
        for each in chains:
            starts[:, each.term] = each.likely_sign, 1 if sum(ends[each.term, "support"]) >= 0 else -1
        for signs in map(one_sided.improved, starts):
            firsts = (each.piece_of(signs[each.term], signs[each.term]) for each in chains)
            self.try_pieces(tuple((first, first + 1) for first in firsts))

    def descend(self) -> None:
        """Let the coefficients that lie on the border of their piece cross it, for as long as that gains."""
        for _ in range(_MOST_MOVES):
            if (best := self.tree.best) is None:
                return
            is_used = (each > noise for each, noise in zip(self.weights_at(best), self.noise_at(best), strict=True))
            with suppress(UnboundedError):
                opened = self.solve(tuple(map(_around, is_used)))
                if self.tree.can_gain(opened.value):
                    self.try_pieces(self.pieces_at(opened))
            if not self.tree.value < best.value - _SMALL_GAIN * abs(best.value):
                return

    def root_optimum(self) -> Optimum:
        return zoomed_optimum(self.reduced)

    def bound_of(self, optimum: Optimum) -> float:
        return optimum.verified_bound

    def solve(self, node: Node) -> Optimum:
        reduced = self.restricted(node, self.reduced)
        reduced.solvers = self.quick
        return reduced.solve()

    def point(self, optimum: Optimum) -> Floats:
        return np.asarray(self.lift @ np.append(optimum.z[: len(self.lift) - 1], 1.0))

    def weights_at(self, optimum: Optimum) -> list[Floats]:
        point = self.point(optimum)
        return [forms @ point for forms in self.weights]

    def noise_at(self, optimum: Optimum) -> Floats:
        return self.noise * (_NO_INTERIOR_WEIGHT if is_interior(optimum) else _NO_WEIGHT)

    def ends(self, optimum: Optimum) -> dict[tuple[int, str], tuple[float, float]]:
        """Return the ends of each coefficient's core and support, without their noise."""
        point, ends = self.point(optimum), {}
        for each, noise in zip(self.response.chains, self.noise_at(optimum), strict=True):
            low, high = (end if abs(end) > noise else 0.0 for end in self.response.ends(each.term, each.cut) @ point)
            ends[each.term, each.cut] = low, high
        return ends

    def pieces_at(self, optimum: Optimum) -> Node:
        ends = self.ends(optimum)
        firsts = (each.piece_of(*ends[each.term, each.cut]) for each in self.response.chains)
        return tuple((first, first + 1) for first in firsts)

    def restricted(self, node: Node, reduced: ReducedProblem) -> ReducedProblem:
        """Return the problem with no weight on the rays outside the node."""
        upper, row_upper = reduced.base.upper.copy(), reduced.base.row_upper.copy()
        for (first, last), columns, rows in zip(node, self.columns, self.rows, strict=True):
            closed = [column for k, column in columns.items() if not first <= k <= last]
            upper[closed] = np.minimum(upper[closed], self.reduced.base.lower[closed])
            held = [row for k, row in rows.items() if not first <= k <= last]
            row_upper[held] = reduced.base.row_lower[held]
        return reduced.changed(replace(reduced.base, upper=upper, row_upper=row_upper))


def is_quick(optimum: Optimum) -> bool:
    """Tell whether the QuickSolvers found it. A verified optimum of a convex program has duals for its bounds."""
    return optimum.program.is_convex and optimum.solution.bound_duals is None and not optimum.solution.was_stopped


def is_interior(optimum: Optimum) -> bool:
    return is_quick(optimum) and optimum.program.is_quadratic


def _stray_weight(weights: Floats) -> float:
    """Return the weight that lies outside the heaviest pair of neighbours."""
    return float(weights.sum() - (weights[:-1] + weights[1:]).max())


def _around(is_used: Bools) -> tuple[int, int]:
    """Return the rays of all pieces that hold a point with weight on these."""
    used, last = np.flatnonzero(is_used).tolist(), len(is_used) - 1
    return (max(used[-1] - 1, 0), min(max(used[0] + 1, used[-1]), last)) if used else (0, last)


def _split(node: Node, chain: int, ray: int) -> list[Node]:
    first, last = node[chain]
    return [(*node[:chain], half, *node[chain + 1 :]) for half in ((first, ray), (ray, last))]
