"""Where the coefficient of each fuzzy input lies: on which side of zero, or across it."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import InfeasibleError, InputError, SolveError, unknown
from fuzzymodels.reductions.chain import Chain, Optimum
from fuzzymodels.reductions.report import Fit, fit_after_search
from fuzzymodels.responses import rays
from fuzzymodels.responses.coefficients import Shape
from fuzzymodels.responses.minimum import CUTS, MinResponse
from fuzzymodels.search.flips import NOT_ALL_SEARCHED
from fuzzymodels.search.ray_search import RaySearch, is_interior, is_quick

Signs = Mapping[Hashable, int | None] | Sequence[int | None] | None

EXACT_INPUTS = 8  # up to so many fuzzy inputs, the search runs to its end
_WORK = 5e5  # beyond that, it visits this many nodes, divided by the square of the number of variables
_LEAST_NODES = 5
_MOST_SWITCHES, _MOST_ENTRIES = 300, 5e6  # rays across zero, and those times the rows, for an exact search
_FEW_SWITCHES = (0.25, 0.5, 0.75)  # the quantiles that stand for them otherwise
_SAMPLED = 50_000
_FEW_ROWS = 10_000  # up to which a pass over the rows costs less than a solve of the relaxation


def starting_signs(sample: Sample, fixed: Signs) -> tuple[Floats, list[int]]:
    """Those of least squares on the centroids, unless the user fixed them; and the terms that are free.

    A crisp column's coefficient needs no sign, and has 0.
    """
    signs, given = np.zeros(len(sample.terms)), _given_signs(sample, fixed)
    free = [term for term in sample.fuzzy_terms if term not in given]
    if free:
        rows = slice(None, None, 1 + len(sample) // _SAMPLED)
        columns = [sample.x.column(column, rows).centroid for column in range(sample.x.centers.shape[1])]
        root = np.sqrt(sample.row_weights[rows])
        design = np.array([np.ones(len(root))] * sample.has_intercept + columns).T * root[:, None]
        sizes = np.linalg.norm(design, axis=0)
        slopes = np.linalg.lstsq(design / np.where(sizes > 0, sizes, 1), sample.y[rows].centroid * root)[0]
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
    """None for a fuzzy input whose coefficient is on neither side."""
    fuzzy = sample.fuzzy_terms
    return {term: int(signs[j]) or None for j, term in enumerate(sample.terms) if signs[j] or j in fuzzy}


def open_response(sample: Sample, shape: Shape, fixed: Signs) -> MinResponse:
    """With a whole chain of rays for each fuzzy input that has no given sign."""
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
    """None for a core that is a point."""
    if cut == "core" and shape != "trapezoidal":
        return None
    x = sample.x.column(term - sample.has_intercept)
    return rays.switches(*(x.support if cut == "support" else (x.core_low, x.core_high)))


@dataclass(frozen=True)
class Settled:
    """The best pieces, the optimum on them, and a bound over all pieces. Both are as a minimum."""

    response: MinResponse
    chain: Chain
    optimum: Optimum
    bound: float | None

    def fit(self) -> Fit:
        excess = None if self.bound is None else max(self.optimum.value - self.bound, 0.0)
        fit = fit_after_search(self.chain, self.optimum, excess)
        if fit.result.status == "best found":
            fit.result.message = fit.result.message or "not all signs of the coefficients were searched"
        return fit


def settle(response: MinResponse, chain_for: Callable[[MinResponse], Chain]) -> Settled:
    """The best pieces, by a branch and bound on the chains of rays."""
    search = RaySearch(response, chain_for(response))
    inputs = len(response.chains) // len(CUTS)
    nodes = math.inf if inputs <= EXACT_INPUTS else max(_WORK / len(response.keys) ** 2, _LEAST_NODES)
    optimum, bound = search.run(nodes)
    ends = search.ends(optimum)
    best = _pieces(response, ends)
    if response.is_exact or not best.chains:
        bound = bound if response.is_exact else None
        if is_interior(optimum):  # only near its piece, so its value is not quite the fit's
            chain = chain_for(best)
            return Settled(best, chain, chain.overtime().solve(), bound)
        # The piece alone is a far narrower program, but setting it up takes passes over all rows.
        if search.chain.summed and is_quick(optimum) and len(response.sample) <= _FEW_ROWS:
            chain = chain_for(best)
            return Settled(best, chain, replace(optimum, chain=chain), bound)
        return Settled(best, search.chain, optimum, bound)
    # The coarse rays only showed where to look. Solve the true piece there, and the nearest one-sided one.
    found = []
    one_sided = {key: (0.0, 1.0) if sum(ends[key[0], "support"]) > 0 else (-1.0, 0.0) for key in ends}
    for candidate in (best, _pieces(response, one_sided)):
        try:
            chain = chain_for(candidate)
            found.append(Settled(candidate, chain, chain.overtime().solve(), None))
        except InfeasibleError:
            continue
    if not found:
        raise SolveError(NOT_ALL_SEARCHED)
    return min(found, key=lambda settled: settled.optimum.value)


def _pieces(response: MinResponse, ends: dict[tuple[int, str], tuple[float, float]]) -> MinResponse:
    """The response on the exact pieces that hold these ends of the coefficients."""
    sample, signs, chains = response.sample, response.signs.copy(), []
    for (term, cut), (low, high) in ends.items():
        lowest, highest = ends[term, "support"]
        signs[term] = 1 if lowest >= 0 else -1 if highest <= 0 else 0
        if not signs[term]:
            whole = rays.Rays.whole(term, cut, _switches(sample, response.shape, term, cut), 1)
            chains.append(whole.piece(whole.piece_of(low, high)))
    return MinResponse(sample, response.shape, signs, chains)
