"""Find the best rows to drop from an LP, by a branch and bound that keeps or drops one broken row at a time.

A node's LP has only the rows that it keeps, so it bounds all that lies below the node. If its optimum breaks no more
rows than may be dropped, that is a fit. Otherwise, with r drops to spare, one of any r + 1 broken rows must be kept:
child j keeps the j-th and drops those before it. A child is one dual simplex step from its parent.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.search.best_rows import BestRows
from fuzzymodels.search.dual_simplex import BreakdownError, DualSimplex
from fuzzymodels.solvers.active_set import SLACK_NOISE
from fuzzymodels.solvers.conditioning import Frame
from fuzzymodels.solvers.program import Program

_OPEN, _KEPT, _DROPPED = 0, 1, 2
_BROKEN = 1e-9  # for a constraint whose largest entry is 1
_BATCH_CELLS = 2_000_000  # nodes x children x constraints; more would leave the CPU's cache
_MOST_STEPS = 100  # for each variable, without a branch
_SUSPICION = 1.5  # in the order of the broken rows, the weight of their excess at the best fit so far


@dataclass(frozen=True)
class _Nodes:
    bases: Ints
    inverses: Floats
    states: Any  # of each group
    drops: Ints
    bounds: Floats
    steps: Ints  # since the last branch

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, which: Any) -> "_Nodes":
        return _Nodes(*(values[which] for values in vars(self).values()))

    @staticmethod
    def joined(parts: list["_Nodes"]) -> "_Nodes":
        return _Nodes(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class KeepOrDrop:
    """`owners` has the sample's row for each of the program's rows, or -1 if that cannot be dropped.

    A group is the constraints of one row of the sample. The others fill groups that are always kept.
    `guess` is the best fit so far.
    """

    def __init__(self, program: Program, owners: Ints, limit: int, best: BestRows, guess: Floats) -> None:
        program = Frame.around(program, guess, np.ones(program.size)).program  # nearly dependent columns are mixed
        owners = np.append(owners, np.full(len(program.row_lower) - len(owners) + 1, -1))  # the last stands for -1
        self.lp, self.limit, self.best = DualSimplex(program), limit, best
        self.rows, self.members = _groups(owners[self.lp.source])
        self.G = self.lp.G[self.members.ravel()].T.copy()
        self.b = np.where(self.members < 0, -np.inf, self.lp.b[self.members]).ravel()
        self.batch = max(_BATCH_CELLS // ((limit + 1) * max(len(self.b), program.size**2)), 1)
        self.suspicion = self._excesses(np.zeros((1, program.size))).max(axis=1)[0]
        self.closed = math.inf  # the least bound of the nodes that were cut off

    def search(self, should_stop: Callable[[], bool]) -> float:
        """Improve `best`, depth first and in batches, and return a bound over all sets, or raise BreakdownError."""
        states, zero = np.where(self.rows < 0, _KEPT, _OPEN).astype(np.int8), np.zeros(1, np.intp)
        bases = self.lp.first_basis[None]
        stack = [_Nodes(bases, np.linalg.inv(self.lp.G[bases]), states[None], zero, np.full(1, -np.inf), zero)]
        while stack and not should_stop():
            parts = [stack.pop()]
            while stack and sum(map(len, parts)) < self.batch:
                parts.append(stack.pop())
            nodes = _Nodes.joined(parts)
            order = self._promising(nodes.bounds, nodes.drops)
            order = order[np.argsort(nodes.bounds[order])]
            if len(order) > self.batch:
                stack.append(nodes[order[self.batch :]])
            if len(order):
                stack.append(self._children(nodes[order[: self.batch]]))
        return min([self.closed, self.best.value, *(nodes.bounds.min(initial=math.inf) for nodes in stack)])

    def _promising(self, bounds: Floats, drops: Ints) -> Ints:
        is_open = self.best.is_open_to(bounds, drops)
        self.closed = min(self.closed, bounds[~is_open].min(initial=math.inf))
        return np.flatnonzero(is_open)

    def _excesses(self, z: Floats) -> Floats:
        """Return the excesses by point, member and group."""
        return np.reshape(self.b - z @ self.G, (len(z), *self.members.shape))

    def _children(self, nodes: _Nodes) -> _Nodes:
        if nodes.steps.max() > _MOST_STEPS * nodes.bases.shape[1]:
            raise BreakdownError
        z, y = self.lp.vertices(nodes.bases, nodes.inverses)
        by_member = self._excesses(z)
        excess = by_member.max(axis=1)
        is_broken = excess > _BROKEN + SLACK_NOISE * np.abs(z).max(axis=1, keepdims=True)

        # A node that breaks a row that it keeps has not reached its optimum. Its one child is the next step.
        is_due = is_broken & (nodes.states == _KEPT)
        is_solved = ~is_due.any(axis=1)
        unsolved, solved = np.flatnonzero(~is_solved), np.flatnonzero(is_solved)
        fits = solved[is_broken[solved].sum(axis=1) <= self.limit]
        self._offer(self.lp.bounds(nodes.bases[fits], y[fits]), is_broken[fits], excess[fits])

        is_choice = is_broken[solved] & (nodes.states[solved] == _OPEN)
        scores = np.where(is_choice, excess[solved] + _SUSPICION * self.suspicion, -np.inf)
        ranked = np.argsort(-scores)[:, : self.limit + 1]
        places = np.arange(ranked.shape[1])
        counts = np.minimum(is_choice.sum(axis=1), self.limit + 1 - nodes.drops[solved])
        branching, j = np.nonzero(places < counts[:, None])

        parents = np.append(solved[branching], unsolved)
        groups = np.append(ranked[branching, j], np.where(is_due[unsolved], excess[unsolved], 0.0).argmax(axis=1))
        entering = self.members[by_member[parents, :, groups].argmax(axis=1), groups]
        after = self.lp.steps(nodes.bases[parents], nodes.inverses[parents], y[parents], entering)
        drops = nodes.drops[parents] + np.append(j, np.zeros_like(unsolved))
        alive = self._promising(after.bounds, drops)

        parents, branched = parents[alive], alive[alive < len(j)]
        states = nodes.states[parents]
        child, earlier = np.nonzero(places < j[branched, None])
        states[child, ranked[branching[branched[child]], earlier]] = _DROPPED
        states[np.arange(len(alive)), groups[alive]] = _KEPT
        steps = np.where(is_solved[parents], 0, nodes.steps[parents] + 1)
        inverses = after.inverses(alive, nodes.inverses[parents])
        return _Nodes(after.bases[alive], inverses, states, drops[alive], after.bounds[alive], steps)

    def _offer(self, values: Floats, is_broken: Bools, excess: Floats) -> None:
        """Offer fits that break few enough rows. They are branched on all the same, since a tie may break fewer."""
        if not np.isfinite(values).all():
            raise BreakdownError
        promising = self._promising(values, is_broken.sum(axis=1))
        for fit in promising[np.argsort(values[promising])]:
            if values[fit] < self.best.value:
                self.suspicion = excess[fit]
            self.best.offer(float(values[fit]), frozenset(self.rows[is_broken[fit]].tolist()))


def _groups(owners: Ints) -> tuple[Ints, Ints]:
    """Return each group's row in the sample or -1, and a column of its constraints, filled up with -1."""
    is_fixed = owners < 0
    width = np.unique(owners[~is_fixed], return_counts=True)[1].max(initial=1)
    labels = np.where(is_fixed, -1 - (np.cumsum(is_fixed) - 1) // width, owners)
    order = np.argsort(labels, kind="stable")
    rows, firsts, group = np.unique(labels[order], return_index=True, return_inverse=True)
    members = np.full((width, len(rows)), -1)
    members[np.arange(len(order)) - firsts[group], group] = order
    return np.maximum(rows, -1), members
