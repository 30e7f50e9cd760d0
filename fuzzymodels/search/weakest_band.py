"""Solve the MILP of `models/tw_band.py` for every pattern of signs, with big Ms that a feasible band justifies.

Two kinds of LP come first. If a spread need only be at most the sum of its candidates, that is a relaxation, whose
bound rules out most patterns. If it must equal one given candidate, the optimum is a feasible band.
"""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pyomo.core as pyo

from fuzzymodels.common.errors import InfeasibleError, InputError, LimitError, SolveError, SolverUnavailableError
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.responses.coefficients import FuzzyCoefficients
from fuzzymodels.search.optimum import on_solvers
from fuzzymodels.search.signs import EXACT_INPUTS, Signs, starting_signs
from fuzzymodels.solvers.api import solve_with
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.limits import AT_THE_LIMIT, EXACT_GAP

Selection = dict[tuple[str, int], int]  # the largest candidate, by side and row
_MARGIN = 1.01  # by which the big Ms exceed what is needed, so that rounding cannot cut off the feasible band
_NO_BAND = "No feasible band was found from which to derive the big Ms, though one may exist. Loosen the constraints."


class WeakestBands:
    """`bounds` has a lower bound for each of the `patterns`. The best LP's band has the objective `value`."""

    def __init__(self, declaration: Declaration, signs: Signs, solvers: Solvers) -> None:
        self.solvers, self.patterns = solvers, _patterns(declaration, signs)
        sample = declaration.sample
        low, high = sample.y.cut(declaration.h or 0.0)
        widths_of_y = float(sample.row_weights @ (high - low)) / 2  # a hook might lift the inclusion that gives this
        self.bounds = [widths_of_y if declaration.is_pure else -math.inf] * len(self.patterns)
        self.value = math.inf
        self.feasible: tuple[Declaration, Selection] | None = None

    def chosen(self) -> Declaration:
        """Return the declaration with the best signs and its big Ms. If no MILP solves, it has the best LP's."""
        try:
            if len(self.patterns) == 1:
                return self._with_big_m(self._solve_lps()[0])
            return self._with_big_m(self._search()[0])
        except (SolveError, SolverUnavailableError):
            if self.feasible is None:
                raise
            return self._with_big_m(self.feasible[0])

    def fit(self) -> Fit:
        best = self._search()[1]
        excess = max(best.result.objective - min(self.bounds), 0.0)
        shortfall = AT_THE_LIMIT if self.solvers.limits.is_up else best.claim.shortfall
        return best.claiming(problem_class="MILP", excess=excess if excess < math.inf else None, shortfall=shortfall)

    def _search(self) -> tuple[Declaration, Fit]:
        """Return the best pattern and its fit. At the time limit, that may be the best LP's band."""
        pattern, selection = self._solve_lps()
        fits: list[tuple[Declaration, Fit]] = []
        least = math.inf
        for number in np.argsort(self.bounds, kind="stable").tolist():
            if self.bounds[number] >= least - EXACT_GAP * abs(least) or self.solvers.limits.is_up:
                break
            try:
                fit = on_solvers(self._with_big_m(self.patterns[number]), self.solvers)
            except InfeasibleError:  # only bands that are worse than the feasible one have these signs
                self.bounds[number] = self.value
                continue
            except LimitError:
                break
            if fit.result.bound is not None:
                self.bounds[number] = max(self.bounds[number], min(fit.result.bound, self.value))
            fits.append((self.patterns[number], fit))
            least = min(least, fit.result.objective)
        if least > self.value + EXACT_GAP * abs(self.value) + max((fit.outcome.rounding for _, fit in fits), default=0):
            fits.append((pattern, self._fit_with(pattern, selection)))
        return min(fits, key=lambda found: found[1].result.objective)

    def _solve_lps(self) -> tuple[Declaration, Selection]:
        """Bound each pattern, and return the best feasible band's. The time limit applies once there is one."""
        failures = []
        for number, pattern in enumerate(self.patterns):
            if self.feasible is not None and self.solvers.limits.is_up:
                break
            m = pattern.pyomo()
            for constraint in (m.at_most, m.one_candidate, m.same_selector):
                constraint.deactivate()
            try:
                self.bounds[number] = self._least(m, {})
            except InfeasibleError as error:
                self.bounds[number] = math.inf
                failures.append(error)
                continue
            if self.bounds[number] < self.value:
                largest = _largest_candidates(m)
                for selection in (largest, dict.fromkeys(largest, 0)):  # an intercept's spread can hold any data
                    with suppress(InfeasibleError):
                        if (value := self._least(m, selection)) < self.value:
                            self.value, self.feasible = value, (pattern, selection)
        if self.feasible is None:
            raise failures[0] if len(failures) == len(self.patterns) else SolveError(_NO_BAND)
        return self.feasible

    def _least(self, m: Any, selection: Selection) -> float:
        """Solve the LP in which the selected candidates are the largest."""

        def rule(m: Any, side: str, i: int) -> Any:
            return m.component(f"fit_{side}")[i] <= m.candidate[side, i, selection[side, i]]

        m.del_component("at_most_selected")
        m.at_most_selected = pyo.Constraint(list(selection), rule=rule)
        return solve_with(self.solvers.by_class().without_time_limit(), m, "start", auxiliary=True).objective

    def _with_big_m(self, pattern: Declaration) -> Declaration:
        return replace(pattern, constants={**pattern.constants, "widest": _MARGIN * max(self.value, 0.0)})

    def _fit_with(self, pattern: Declaration, selection: Selection) -> Fit:
        def formulate(m: Any) -> None:
            pattern.formulate(m)
            for side, i, k in m.candidates:
                m.selector[side, i, k].fix(int(k == selection[side, i]))

        return on_solvers(replace(self._with_big_m(pattern), formulate=formulate), self.solvers.without_time_limit())


def _patterns(declaration: Declaration, given: Signs) -> list[Declaration]:
    """Return the declaration for each pattern of the free signs, with that of least squares first."""
    response = declaration.response
    assert isinstance(response, FuzzyCoefficients)
    likely, free = starting_signs(declaration.sample, given)
    if len(free) > EXACT_INPUTS:
        raise InputError(f"The band under T_W searches at most {EXACT_INPUTS} signs: give the others in signs=.")
    patterns = np.tile(likely, (2 ** len(free), 1))
    patterns[:, free] *= np.array(list(product((1, -1), repeat=len(free))))
    return [replace(declaration, response=response.with_signs(signs)) for signs in patterns]


def _largest_candidates(m: Any) -> Selection:
    def largest(side: str, i: int) -> int:
        return int(max(m.candidates_of[side, i], key=lambda k: pyo.value(m.candidate[side, i, k])))

    return {(side, i): largest(side, i) for side, i in m.sides * m.rows}
