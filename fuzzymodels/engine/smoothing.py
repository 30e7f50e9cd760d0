"""This module finds a start for least absolute deviations on many rows: Newton steps on Huber's loss."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import SolveError
from fuzzymodels.data.linear import Linear
from fuzzymodels.data.table import Table
from fuzzymodels.engine.summed_rows import SummedRows
from fuzzymodels.matrices.storage import Matrix, padded, scaled_rows, stored, used_columns
from fuzzymodels.solvers.program import Program, Solution

_NARROWEST = 1e-7  # zone
_TIED_ZONE = 0.3  # times the share and a large error: tied rows must not shrink the zone ahead of the other terms
_MANY_ROWS, _THINNING, _FIRST_SHARE = 200_000, 17, 0.01
_LENGTHS = (0.5 ** np.arange(12)).tolist()


def smoothed_optimum(program: Program, terms: list[SummedRows], solve: Callable[[Program], Solution]) -> Floats:
    """Return a point near the optimum.

    The loss is quadratic for a share of the rows, which shrinks as the steps settle.
    """
    size, share, z = terms[0].size, 0.5, program.start
    if len(terms[0].table) > _MANY_ROWS:  # the first steps need only some of them
        share, z = _FIRST_SHARE, smoothed_optimum(program, _thinned(terms), solve)
    losses = [_Huber(term, z) for term in terms]
    for turn in range(40):
        pulls, curvatures = zip(*(loss.derivatives(share) for loss in losses), strict=True)
        gradient = np.append(sum(pulls), np.zeros(program.size - size))
        hessian = padded(stored(sum(curvatures)), (program.size, program.size))
        full = hessian if program.hessian is None else hessian + program.hessian
        try:
            step = solve(replace(program, cost=program.cost + gradient - hessian @ z, hessian=full, start=z)).x - z
        except SolveError:  # perhaps only the rows' constraints bound this problem; any start will do
            break
        along = [loss.slope_along(change) for loss, change in zip(losses, _changes(terms, step), strict=True)]
        slopes = (program.gradient(z + t * step) @ step + sum(slope(t) for slope in along) for t in _LENGTHS)
        # The longest step at which the loss has not begun to climb steeply. The first must be whole, to be feasible.
        limit = np.inf if turn == 0 else -(program.gradient(z) + gradient) @ step / 2
        length = next((t for t, slope in zip(_LENGTHS, slopes, strict=True) if slope <= limit), 0.0)
        z = z + length * step
        for loss in losses:
            loss.errors += length * loss.change
        if length > 0.4 or length == 0:
            if share * len(terms[0].table) < min(term.batch for term in terms) / 2:
                break
            share /= 2.5
    return z


def _changes(terms: list[SummedRows], step: Floats) -> list[Floats]:
    """Return what the step does to each term's errors."""
    selectors = [term.error.form[:, :-1] @ step[: term.size] for term in terms]
    if all(term.table is terms[0].table for term in terms):  # then one pass serves all
        return list(terms[0].table.combined(np.array(selectors)))
    return [term.table.combined(selector) for term, selector in zip(terms, selectors, strict=True)]


def _thinned(terms: list[SummedRows]) -> list[SummedRows]:
    """Return the same sums, estimated from evenly spaced rows."""
    rows, tables = slice(None, None, _THINNING), dict[int, Table]()
    for term in terms:
        if id(term.table) not in tables:
            tables[id(term.table)] = Table(term.table.columns[:, rows].copy(), _THINNING * term.weights[rows])
    return [SummedRows(Linear(term.error.form, tables[id(term.table)]), term.cost) for term in terms]


class _Huber:
    """This is one term's errors, with |e| rounded off where it is below `zone`."""

    def __init__(self, term: SummedRows, z: Floats) -> None:
        self.term, self.errors = term, term.error.values(z)
        self.form = term.error.form[: 1 + used_columns(term.error.form.T)[-1], :-1]
        self.columns = term.table.columns[: self.form.shape[0]]

    def derivatives(self, share: float) -> tuple[Floats, Matrix]:
        term, self.sizes = self.term, np.abs(self.errors)
        within, large = np.quantile(self.sizes[:: 1 + len(self.sizes) // 50000], [share, 0.75])
        self.zone = max(within, _TIED_ZONE * share * large, _NARROWEST)
        self.pull = np.clip(self.errors, -self.zone, self.zone) * term.weights
        inside = np.flatnonzero(self.sizes <= self.zone)
        sampled = inside[:: 1 + len(inside) // (40 * term.batch)]
        rows, overall = term.error.matrix(sampled)[:, :-1], term.error.factor()[:, :-1]
        local = rows.T @ scaled_rows(rows, term.weights[sampled] * len(inside) / max(len(sampled), 1))
        slope = self.columns @ self.pull @ self.form
        return term.cost / self.zone * slope, term.cost / self.zone * (local + 0.02 * share * overall.T @ overall)

    def slope_along(self, change: Floats) -> Callable[[float], float]:
        """Return the loss's slope at each length of the step. Only rows that can reach the zone change it."""
        term, self.change = self.term, change
        near = np.flatnonzero(self.sizes <= self.zone + np.abs(self.change))
        errors, change, weights = self.errors[near], self.change[near], term.weights[near]
        fixed = self.pull @ self.change - self.pull[near] @ change

        def slope(length: float) -> float:
            pull = np.clip(errors + length * change, -self.zone, self.zone) * weights
            return float(term.cost / self.zone * (fixed + pull @ change))

        return slope
