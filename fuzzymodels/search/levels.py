"""Fits of one band model at many levels h, and the search for the most credible."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar

from fuzzymodels import metrics
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.errors import InfeasibleError, LimitError
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.progress import progress
from fuzzymodels.reductions.report import Fit
from fuzzymodels.responses.predictors import Coefficients
from fuzzymodels.solvers.compile import Compiled

_GRID = [*(np.arange(40) / 40).tolist(), 0.99, 0.999]
_PRECISION = 1e-8  # of h
_EQUAL = 1e-13  # credibilities that differ by a smaller share; the lowest such h is taken
_PROBED_LEVELS = np.linspace(0, 0.99, 12).tolist()


class Levels:
    """Where the scaling law holds, every level follows from the fit at h = 0. Elsewhere `solve(h)` is called."""

    def __init__(self, sample: Sample, solve: Callable[[float], Fit], *, follow_scaling_law: bool) -> None:
        self.sample, self.solve, self.follow_scaling_law = sample, solve, follow_scaling_law
        self._fits: dict[float, Fit] = {}

    def fit(self, h: float) -> Fit:
        if h > 0 and self.follow_scaling_law:
            return _scaled(self.fit(0.0), h)
        if h not in self._fits:
            self._fits[h] = self.solve(h)
        return self._fits[h]

    def statistics(self, h: float, criteria: tuple[metrics.Criterion, ...]) -> dict[str, metrics.Total]:
        sample = self.sample
        return metrics.totals(criteria, sample.y, self.fit(h).predictor.predict(sample.x), sample.weights)

    def credibility(self, h: float) -> float:
        """With no row of finite credibility, the sum is empty."""
        return float(np.nan_to_num(self.statistics(h, (metrics.credibility,))["credibility"]))

    def most_credible(self) -> float:
        """A grid, then a bounded refinement around its best level. Some levels may be infeasible."""
        found: dict[float, float] = {}
        failures: list[InfeasibleError] = []

        def credibility(h: float) -> float:
            bar.update()
            try:
                found[h] = self.credibility(h)
            except InfeasibleError as error:
                failures.append(error)
            return found.get(h, -1.0)

        def last_feasible(inside: float, outside: float) -> float:
            while outside not in found and abs(outside - inside) > _PRECISION:
                middle = (inside + outside) / 2
                inside, outside = (middle, outside) if credibility(middle) >= 0 else (inside, middle)
            return outside if outside in found else inside

        try:
            with progress(None, "searching for h") as bar:
                best = int(np.argmax([credibility(h) for h in _GRID]))
                if not found:
                    raise failures[0]
                ends = [last_feasible(_GRID[best], _GRID[k]) for k in (max(best - 1, 0), min(best + 1, len(_GRID) - 1))]
                minimize_scalar(
                    lambda h: -credibility(float(h)), bounds=ends, method="bounded", options={"xatol": _PRECISION}
                )
        except LimitError:
            if not found:
                raise
        highest = max(found.values())
        return min(h for h, value in found.items() if value >= highest * (1 - _EQUAL))


def constraints_allow_scaling(declaration: Declaration) -> bool:
    """Whether the user's constraints involve neither the spreads nor h.

    If so, their values at an arbitrary point are the same at every level and for any spreads.
    """
    if declaration.constraints is None:
        return True
    is_spread, seen = declaration.response.layout().is_spread, set()
    for h in _PROBED_LEVELS:
        try:
            model = replace(declaration, h=h).without_rows()
        except InfeasibleError:
            return False
        compiled = Compiled(model, declaration.response.variables(model))
        program, spreads = compiled.program, np.flatnonzero(is_spread)
        is_restricted = (program.lower != 0) | (program.upper < np.inf) | program.integer
        point = np.random.default_rng(0).uniform(0.5, 1.5, program.size)
        if is_restricted[spreads].any() or np.isin(program.slopes(point)[1], spreads).any() or compiled.special_sets:
            return False
        values = (
            program.activity(point),
            program.row_lower,
            program.row_upper,
            program.lower,
            program.upper,
            program.integer,
        )
        seen.add(np.concatenate(values).tobytes())
    return len(seen) == 1


def _scaled(fit: Fit, h: float) -> Fit:
    """Raising h only divides the spreads by 1 - h."""
    assert isinstance(fit.predictor, Coefficients)
    low, high, left, right = fit.predictor.numbers.parts
    duals = {name: {i: dual / (1 - h) for i, dual in by_index.items()} for name, by_index in fit.result.duals.items()}
    bound = None if fit.result.bound is None else fit.result.bound / (1 - h)
    result = replace(fit.result, objective=fit.result.objective / (1 - h), bound=bound, duals=duals)
    numbers = FuzzyArray(np.array([low, high, left / (1 - h), right / (1 - h)]))
    return Fit(replace(fit.predictor, numbers=numbers), result)
