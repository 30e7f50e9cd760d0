"""This module searches for a formula's parameters p. Every trial is an exact fit of the coefficients b:

    minimise over p   f(p) = the optimum over b of the estimator's own problem, with the terms at p

f has kinks and may have several minima. Least squares on the centres, which costs far less than a fit, is scanned
finely for starts, and f itself coarsely. Nelder and Mead's method then descends on f from the best of them.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from scipy import optimize

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import FuzzyModelsError, InputError, LimitError, SolveError, UnboundedError
from fuzzymodels.common.progress import progress
from fuzzymodels.data.formula import Columns, Formula, Values
from fuzzymodels.data.sample import Sample
from fuzzymodels.data.unknowns import Unknowns
from fuzzymodels.matrices.spans import least_squares
from fuzzymodels.solvers.limits import AT_THE_LIMIT, Limits

Outcome = TypeVar("Outcome")
_COARSE_POINTS = 16  # of the scan of whole fits, for each parameter
_SAMPLED_ROWS = 1000  # for least squares
_STARTS = 3
_RESTARTS = 4  # at most; a simplex can stall at a kink
# These are distances in the unit cube.
_FIRST_STEP, _ROUGH, _PRECISE, _SAME_START = 2e-2, 2e-3, 1e-7, 1e-3
_PROBE = 2 * _PRECISE
_MOST_TRIALS = 300  # of one descent, for each parameter
_GAIN = 1e-10  # a trial that is better by a smaller share is not, so that ties go to least squares
_RESTART_GAIN = 1e-6  # a restart that gains a smaller share is the last
_CONVERGED = 1e-14  # for least squares, which must find an exact curve to all its digits


def least_squares_starts(formula: Formula, columns: Columns, sample: Sample, unknowns: Unknowns) -> list[Floats]:
    """Return the best local minima of least squares on the centres. `columns` has the rows of `sample`."""
    rows = np.random.default_rng(0).choice(len(sample), min(len(sample), _SAMPLED_ROWS), replace=False)
    columns = columns.take(rows).centers()
    root = np.sqrt(sample.row_weights[rows])
    target: Floats = root * sample.y.center[rows]
    target /= np.linalg.norm(target) or 1.0

    def residuals(point: Floats) -> Floats:
        terms = formula.at(unknowns.at(point)).unchecked_inputs(columns).centers
        if not np.isfinite(terms).all():
            return 2 * target  # this is worse than any fit
        design = np.column_stack([np.ones(len(terms)), terms]) if sample.has_intercept else terms
        sizes = np.abs(design).max(axis=0)  # a term such as 1e200 would overflow when it is squared
        design = design / np.where(sizes > 0, sizes, 1.0) * root[:, None]
        errors: Floats = target - design @ least_squares(design, target)
        return errors

    points = np.array(list(unknowns.scan()))
    starts = _local_minima(points, np.array([np.linalg.norm(residuals(point)) for point in points]))
    tolerances = {"xtol": _CONVERGED, "ftol": _CONVERGED, "gtol": _CONVERGED}
    with np.errstate(all="ignore"):  # a flat residual divides by zero in there
        found = [
            optimize.least_squares(residuals, start, bounds=(0, 1), method="dogbox", **tolerances) for start in starts
        ]
    return [minimum.x for minimum in sorted(found, key=lambda minimum: minimum.cost)]


@dataclass
class ParameterSearch(Generic[Outcome]):
    """`trial(values)` gives the objective, of which less is better, and the fit that it belongs to."""

    unknowns: Unknowns
    trial: Callable[[Values], tuple[float, Outcome]]
    limits: Limits
    _seen: dict[tuple[float, ...], float] = field(default_factory=dict)
    _failures: list[FuzzyModelsError] = field(default_factory=list)
    _best: tuple[float, Floats, Outcome] | None = None
    _bar: Any = None

    def run(self, starts: list[Floats]) -> Outcome:
        known_minima: list[Floats] = []
        with suppress(LimitError), progress(None, "searching the parameters") as self._bar:
            for point in (*starts, *self.unknowns.scan(_COARSE_POINTS)):
                self._objective(point)
            for start in _local_minima(np.array(list(self._seen)), np.array(list(self._seen.values()))):
                if self._is_same_minimum(start, starts):
                    known_minima.append(start)
                else:
                    self._descend(start, _FIRST_STEP, _ROUGH)
            if self._best is None or not _is_among(self._best[1], known_minima):
                self._refine()
        if self._best is not None:
            return self._best[2]
        if self.limits.is_up:
            raise self.limits.error()
        if not self._failures:
            raise SolveError("No trial of the parameters gave a finite objective.")
        # That a term is undefined at some values says less than why a fit failed at the others.
        failure = next((error for error in self._failures if isinstance(error, SolveError)), self._failures[0])
        raise type(failure)(f"{failure} No other of {len(self._seen)} trials of the parameters gave a fit.")

    def message(self, values: Values) -> str:
        effort = f"the best of {len(self._seen)} trials of the parameters, not a proven optimum"
        at_ends = [
            f"{name} is at an end of its range" for name, ends in self.unknowns.free.items() if values[name] in ends
        ]
        stopped = [AT_THE_LIMIT] if self.limits.is_up else []
        return "; ".join([*stopped, effort, *at_ends])

    def _is_same_minimum(self, point: Floats, starts: list[Floats]) -> bool:
        """Tell whether a minimum of least squares on the centres is one of f too, as when they are one problem."""
        steps = _PROBE * np.vstack([np.eye(len(point)), -np.eye(len(point))])
        value = self._objective(point)
        return _is_among(point, starts) and all(self._objective(point + step) > value for step in steps)

    def _refine(self) -> None:
        for restart in range(1 if len(self.unknowns.free) == 1 else 1 + _RESTARTS):
            if self._best is None:
                return
            before, start, _ = self._best
            self._descend(start, _ROUGH, _PRECISE)
            if restart and self._best[0] >= before - _RESTART_GAIN * abs(before):
                return

    def _descend(self, start: Floats, step: float, precision: float) -> None:
        simplex = np.vstack([start, start + step * np.eye(len(start))])
        options = {"initial_simplex": simplex, "xatol": precision, "fatol": np.inf, "maxfev": _MOST_TRIALS * len(start)}
        with np.errstate(invalid="ignore"):  # it subtracts the objectives of failed trials
            optimize.minimize(self._objective, start, method="Nelder-Mead", options=options)

    def _objective(self, point: Floats) -> float:
        point = _in_cube(point)
        key = tuple(point.tolist())
        if key not in self._seen:
            if self.limits.is_up and self._seen:
                raise self.limits.error()
            self._seen[key] = self._tried(point)
            self._bar.update()
        return self._seen[key]

    def _tried(self, point: Floats) -> float:
        try:
            with np.errstate(all="ignore"):  # far values make terms such as 1e-200, and their fits lose
                objective, outcome = self.trial(self.unknowns.at(point))
        except (LimitError, UnboundedError):
            raise
        except (InputError, SolveError) as error:
            self._failures.append(error)
            return np.inf
        if not np.isfinite(objective):
            return np.inf
        if self._best is None or objective < self._best[0] - _GAIN * abs(self._best[0]):
            self._best = objective, point, outcome
        return objective


def _is_among(point: Floats, others: list[Floats]) -> bool:
    return any(np.array_equal(point, other) for other in others)


def _in_cube(point: Floats) -> Floats:
    """Mirror the point at the faces, since a simplex that is cut off there flattens and cannot leave them again."""
    inside = np.where((point >= 0) & (point <= 1), point, 1 - np.abs(point % 2 - 1))
    return np.where(np.minimum(inside, 1 - inside) < _PRECISE, np.round(inside), inside)


def _local_minima(points: Floats, values: Floats) -> list[Floats]:
    """Return the best few points that are no worse than their nearest neighbours."""
    found: list[Floats] = []
    for best in np.argsort(values, kind="stable")[: np.isfinite(values).sum()]:
        distances = np.linalg.norm(points - points[best], axis=1)
        neighbours = np.argsort(distances)[: 1 + 2 * points.shape[1]]
        is_new = all(np.linalg.norm(points[best] - other) > _SAME_START for other in found)
        if is_new and values[best] <= values[neighbours].min():
            found.append(points[best])
        if len(found) == _STARTS:
            break
    return found
