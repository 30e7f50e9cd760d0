"""Fit one band model at many levels h, and search for the most credible."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize_scalar

from fuzzymodels import metrics
from fuzzymodels.common.errors import InfeasibleError, LimitError
from fuzzymodels.common.progress import progress
from fuzzymodels.data.sample import Sample
from fuzzymodels.data.unknowns import Unknowns
from fuzzymodels.declaration.model import Declaration, Easing
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.paths import problem_to_read
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.responses.predictors import Coefficients
from fuzzymodels.search.best_fit import Method, best_fit
from fuzzymodels.solvers.compile import Compiled
from fuzzymodels.solvers.dispatch import Solvers
from fuzzymodels.solvers.limits import Limits

_GRID = [*(np.arange(40) / 40).tolist(), 0.99, 0.999]
_PRECISION = 1e-8  # of h
_EQUAL = 1e-13  # credibilities that differ by a smaller share; the lowest such h is taken
_PROBED_LEVELS = np.linspace(0, 0.99, 12).tolist()


@dataclass
class Levels:
    """Where the scaling law holds, every level follows from the fit at h = 0. Elsewhere each is a fit of its own."""

    method_at: Callable[[float], Method]
    sample: Sample
    solvers: Solvers
    follow_scaling_law: bool
    _fits: dict[float, Fit] = field(default_factory=dict, init=False, repr=False)

    @property
    def has_free_parameters(self) -> bool:
        return bool(self.method_at(0.0).unknowns.free)

    def fit(self, h: float) -> Fit:
        if h not in self._fits:
            is_scaled = h > 0 and self.follow_scaling_law
            fit = _scaled(self.fit(0.0), h) if is_scaled else best_fit(self.method_at(h), self.sample)
            for known in self._fits.values():  # or each level would hold a prediction for all rows
                known.forget_predictions()
            self._fits[h] = fit
        return self._fits[h]

    def eased(self, sample: Sample, easing: Easing) -> "Levels":
        """Return the levels with one constraint eased, and with a formula's parameters held as in this sample."""

        def method_at(h: float) -> Method:
            return replace(self.method_at(h).changing(easing=easing), unknowns=Unknowns({}))

        return replace(self, method_at=method_at, sample=sample)

    def statistics(self, h: float, criteria: tuple[metrics.Criterion, ...]) -> dict[str, metrics.Total]:
        fit = self.fit(h)
        return metrics.totals(criteria, fit.sample.y, fit.predicted, fit.sample.weights)

    def credibility(self, h: float) -> float:
        """With no row of finite credibility, the sum is empty."""
        return float(np.nan_to_num(self.statistics(h, (metrics.credibility,))["credibility"]))

    def most_credible(self) -> float:
        """Search a grid, and then refine around its best level. Some levels may be infeasible."""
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


def obeys_scaling_law(declaration: Declaration) -> bool:
    """Tell whether the data and the user's constraints let raising h only divide the spreads by 1 - h.

    That needs crisp data, and constraints that involve neither the spreads nor h. Their values at an arbitrary point
    are then the same at every level and for any spreads.
    """
    sample = declaration.sample
    if not isinstance(declaration.response, MinResponse) or sample.x.fuzzy or sample.y.area.any():
        return False
    if declaration.response.signs.any():  # a sign limits the spread too
        return False
    if declaration.constraints is None:
        return True
    is_spread = declaration.response.layout().is_spread
    seen = set()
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
    numbers = FuzzyArray(np.array([low, high, left / (1 - h), right / (1 - h)]))
    declaration, known = replace(fit.declaration, h=h), fit.result
    excess = None if known.bound is None else abs(known.objective - known.bound) / (1 - h)
    rounding = fit.outcome.rounding / (1 - h)
    claim = replace(fit.claim, objective=known.objective / (1 - h), excess=excess, rounding=rounding, certificate=None)
    problem = problem_to_read(declaration, Limits(), fit.problem.path)
    return Fit(declaration, replace(fit.predictor, numbers=numbers), problem, fit.values, fit.units, claim, duals)
