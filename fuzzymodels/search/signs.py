"""Find where the coefficient of each fuzzy input lies: on which side of zero, or across it."""

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InfeasibleError, InputError, SolveError, unknown
from fuzzymodels.data.sample import Sample
from fuzzymodels.declaration.model import Declaration
from fuzzymodels.engine.fit import Fit
from fuzzymodels.engine.optimum import Optimum
from fuzzymodels.engine.reduced import ReducedProblem
from fuzzymodels.engine.report import fit_after_search
from fuzzymodels.matrices.spans import least_squares
from fuzzymodels.responses import rays
from fuzzymodels.responses.coefficients import Shape
from fuzzymodels.responses.minimum import CUTS, MinResponse
from fuzzymodels.search.flips import NOT_ALL_SEARCHED
from fuzzymodels.search.ray_search import RaySearch, is_interior, is_quick
from fuzzymodels.solvers.dispatch import Solvers

Signs = Mapping[Hashable, int | None] | Sequence[int | None] | None

SOME_SIGNS_LEFT = "not all signs of the coefficients were searched"
EXACT_INPUTS = 8  # up to so many fuzzy inputs, the search runs to its end
_WORK = 5e5  # beyond that, it visits this many nodes, divided by the square of the number of variables
_LEAST_NODES = 5
_MOST_SWITCHES, _MOST_ENTRIES = 300, 5e6  # rays across zero, and those times the rows, for an exact search
_FEW_SWITCHES = (0.25, 0.5, 0.75)  # the quantiles that stand for them otherwise
_SAMPLED = 50_000
_FEW_ROWS = 10_000  # up to which a pass over the rows costs less than a solve of the relaxation


def starting_signs(sample: Sample, fixed: Signs) -> tuple[Floats, list[int]]:
    """Return the signs of least squares on the centroids, unless the user fixed them, and the terms that are free.

    A crisp column's coefficient needs no sign, and has 0.
    """
    signs, given = np.zeros(len(sample.terms)), _given_signs(sample, fixed)
    free = [term for term in sample.fuzzy_terms if term not in given]
    if free:
        rows = slice(None, None, 1 + len(sample) // _SAMPLED)
        columns = [sample.x.column(column, rows).centroid for column in range(sample.x.centers.shape[1])]
        root = np.sqrt(sample.row_weights[rows])
        if sample.has_intercept:
            columns.insert(0, np.ones(len(root)))
        design = np.array(columns).T * root[:, None]
        slopes = least_squares(design, sample.y[rows].centroid * root)
        signs[free] = np.where(slopes[free] < 0, -1, 1)
    signs[list(given)] = list(given.values())
    return signs, free


def _given_signs(sample: Sample, fixed: Signs) -> dict[int, int]:
    if fixed is None:
        return {}
    inputs = sample.terms[sample.has_intercept :]
    if not isinstance(fixed, Mapping):
        if np.ndim(np.array(fixed, dtype=object)) != 1 or len(fixed) != len(inputs):
            raise InputError(f"signs must be a dict by column name, or one sign for each of {inputs}.")
        fixed = dict(zip(inputs, fixed, strict=True))
    for name, sign in fixed.items():
        if name not in sample.terms:
            raise unknown("column in signs:", name, inputs)
        if sign not in (1, -1, None):
            raise InputError(f"The sign of {name!r} must be 1, -1 or None, not {sign!r}.")
    return {sample.terms.index(name): sign for name, sign in fixed.items() if sign is not None}


def signs_by_term(sample: Sample, signs: Floats) -> dict[Hashable, int | None]:
    """A fuzzy input has None if its coefficient is on neither side."""
    fuzzy = sample.fuzzy_terms
    return {term: int(signs[j]) or None for j, term in enumerate(sample.terms) if signs[j] or j in fuzzy}


def open_response(sample: Sample, shape: Shape, fixed: Signs) -> MinResponse:
    """Return the response with a whole chain of rays for each fuzzy input that has no given sign."""
    signs, free = starting_signs(sample, fixed)
    switches = {(term, cut): _switches(sample, shape, term, cut) for term in free for cut in CUTS}
    count = sum(len(values) for values in switches.values() if values is not None)
    is_exact = count <= _MOST_SWITCHES and count * len(sample) <= _MOST_ENTRIES
    if not is_exact:
        count = len(switches) * len(_FEW_SWITCHES)
        few = _FEW_SWITCHES if count <= _MOST_SWITCHES and count * len(sample) <= _MOST_ENTRIES / 10 else ()
        for key, values in switches.items():
            if values is not None and len(values):
                switches[key] = np.unique(np.quantile(values, few, method="nearest"))
    chains = [rays.Rays.whole(term, cut, values, signs[term]) for (term, cut), values in switches.items()]
    signs[free] = 0
    return MinResponse(sample, shape, signs, chains, is_exact=is_exact)


def _switches(sample: Sample, shape: Shape, term: int, cut: str) -> Floats | None:
    """The result is None for a core that is a point."""
    if cut == "core" and shape != "trapezoidal":
        return None
    x = sample.x.column(term - sample.has_intercept)
    return rays.switches(*(x.support if cut == "support" else (x.core_low, x.core_high)))


def has_open_signs(declaration: Declaration) -> bool:
    """A chain of more than two rays leaves a choice among its pieces."""
    response = declaration.response
    return isinstance(response, MinResponse) and any(len(each.rays) > 2 for each in response.chains)


def with_likely_signs(declaration: Declaration) -> Declaration:
    """Return the declaration with each open sign as least squares has it."""
    response = declaration.response
    if not isinstance(response, MinResponse):
        return declaration
    signs = response.signs.copy()
    for each in response.chains:
        signs[each.term] = each.likely_sign
    return replace(declaration, response=response.with_signs(signs))


def with_any_signs(declaration: Declaration) -> Declaration:
    """Return the declaration with every sign open, even those that the user gave."""
    response = declaration.response
    assert isinstance(response, MinResponse)
    opened = open_response(response.sample, response.shape, None)
    return replace(declaration, response=response.with_signs(opened.signs, opened.chains, is_exact=opened.is_exact))


@dataclass(frozen=True)
class BestSigns:
    """The declaration is on the best pieces. The `optimum` there and the `bound` over all pieces are as a minimum."""

    declaration: Declaration
    reduced: ReducedProblem
    optimum: Optimum
    bound: float | None

    def fit(self) -> Fit:
        excess = None if self.bound is None else max(self.optimum.value - self.bound, 0.0)
        fit = replace(fit_after_search(self.reduced, self.optimum, excess), declaration=self.declaration)
        if fit.claim.shortfall or fit.claim.is_local:
            return fit
        return fit.claiming(shortfall=SOME_SIGNS_LEFT)


def best_signs(declaration: Declaration, solvers: Solvers) -> BestSigns:
    """Find the best pieces, by a branch and bound on the chains of rays."""
    response = declaration.response
    assert isinstance(response, MinResponse)

    def solved_alone(pieces: MinResponse, bound: float | None) -> BestSigns:
        reduced = ReducedProblem.of(on_pieces := replace(declaration, response=pieces), solvers.without_time_limit())
        reduced.solvers = solvers
        return BestSigns(on_pieces, reduced, reduced.without_time_limit().solve(), bound)

    search = RaySearch(response, ReducedProblem.of(declaration, solvers))
    optimum, bound = search.run(most_nodes(response))
    ends = search.ends(optimum)
    best = pieces_holding(response, ends)
    if response.is_exact or not best.chains:
        bound = bound if response.is_exact else None
        if is_interior(optimum):  # only near its piece, so its value is not quite the fit's
            return solved_alone(best, bound)
        # The piece alone is a far narrower program, but setting it up takes passes over all rows.
        on_pieces = replace(declaration, response=best)
        if search.reduced.summed and is_quick(optimum) and len(response.sample) <= _FEW_ROWS:
            reduced = ReducedProblem.of(on_pieces, solvers.without_time_limit())
            reduced.solvers = solvers
            return BestSigns(on_pieces, reduced, replace(optimum, reduced=reduced), bound)
        return BestSigns(on_pieces, search.reduced, optimum, bound)
    # The coarse rays only showed where to look. Solve the true piece there, and the nearest one-sided one.
    found = []
    one_sided = {key: (0.0, 1.0) if sum(ends[key[0], "support"]) > 0 else (-1.0, 0.0) for key in ends}
    for candidate in (best, pieces_holding(response, one_sided)):
        with suppress(InfeasibleError):
            found.append(solved_alone(candidate, None))
    if not found:
        raise SolveError(NOT_ALL_SEARCHED)
    return min(found, key=lambda each: each.optimum.value)


def most_nodes(response: MinResponse) -> float:
    """Return how many nodes a search of the signs may visit."""
    inputs = len(response.chains) // len(CUTS)
    return math.inf if inputs <= EXACT_INPUTS else max(_WORK / len(response.keys) ** 2, _LEAST_NODES)


def pieces_holding(response: MinResponse, ends: dict[tuple[int, str], tuple[float, float]]) -> MinResponse:
    """Return the response on the exact pieces that hold these ends of the coefficients."""
    sample, signs, chains = response.sample, response.signs.copy(), []
    for (term, cut), (low, high) in ends.items():
        lowest, highest = ends[term, "support"]
        if lowest >= 0:
            signs[term] = 1
        elif highest <= 0:
            signs[term] = -1
        else:
            whole = rays.Rays.whole(term, cut, _switches(sample, response.shape, term, cut), 1)
            chains.append(whole.piece(whole.piece_of(low, high)))
    return response.with_signs(signs, chains)
