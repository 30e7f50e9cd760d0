"""Where the coefficient of each fuzzy input lies: on which side of zero, or across it."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzymodels.arrays import Floats
from fuzzymodels.data.sample import Sample
from fuzzymodels.errors import InfeasibleError, InputError, SolveError, UnboundedError, unknown
from fuzzymodels.reductions.chain import Chain, Optimum
from fuzzymodels.reductions.report import Fit, fit_after_search, zoomed_optimum
from fuzzymodels.responses import rays
from fuzzymodels.responses.coefficients import Shape
from fuzzymodels.responses.minimum import CUTS, MinResponse
from fuzzymodels.solvers.branching import Tree

Signs = Mapping[Hashable, int | None] | Sequence[int | None] | None
Node = tuple[tuple[int, int], ...]  # for each chain of rays, the first and the last that may have weight

EXACT_INPUTS = 8  # up to so many fuzzy inputs, the search runs to its end
_WORK = 5e5  # beyond that, it visits this many nodes, divided by the square of the number of variables
_LEAST_NODES = 5
_MOST_SWITCHES, _MOST_ENTRIES = 300, 5e6  # rays across zero, and those times the rows, for an exact search
_FEW_SWITCHES = (0.25, 0.5, 0.75)  # the quantiles that stand for them otherwise
_SAMPLED = 50_000
_NO_WEIGHT = 10  # in units of the variables' noise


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
        few = _FEW_SWITCHES if len(sample) * len(switches) * len(_FEW_SWITCHES) <= _MOST_ENTRIES / 10 else ()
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
    """The best pieces, the optimum on them, and the most by which that can exceed the best over all pieces."""

    response: MinResponse
    chain: Chain
    optimum: Optimum
    excess: float | None

    def fit(self) -> Fit:
        fit = fit_after_search(self.chain, self.optimum, self.excess)
        if fit.result.status == "best found":
            fit.result.message = fit.result.message or "not all signs of the coefficients were searched"
        return fit


def settle(response: MinResponse, chain_for: Callable[[MinResponse], Chain]) -> Settled:
    """Branch and bound on the chains of rays: a node that weights distant rays is split between them."""
    search = _Search(response, chain_for(response))
    inputs = len(response.chains) // len(CUTS)
    nodes = math.inf if inputs <= EXACT_INPUTS else max(_WORK / len(response.keys) ** 2, _LEAST_NODES)
    optimum, excess = search.tree.search(search.root, search.visit, nodes)
    ends = search.ends(optimum)
    best = _pieces(response, ends)
    if response.is_exact or not best.chains:
        return Settled(best, search.chain, optimum, excess if search.is_proven and response.is_exact else None)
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
        raise SolveError("No signs were found at which the model is feasible, but not all were searched: give signs=.")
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


class _Search:
    def __init__(self, response: MinResponse, chain: Chain) -> None:
        self.response, self.chain, self.is_proven = response, chain, True
        self.root = tuple((0, len(each.rays) - 1) for each in response.chains)
        try:
            self.at_root: Optimum | None = zoomed_optimum(chain)
        except UnboundedError:
            self.at_root = None
        self.weights = [response.weights(each) for each in response.chains]
        self.lift = chain.coordinates.lift(len(response.keys))
        self.noise = [_NO_WEIGHT * chain.coordinates.noise[each.term] for each in response.chains]
        self.tree = Tree[Node, Optimum](chain.dispatcher.limits, chain.objective_noise)
        self.tried: set[Node] = set()

    def visit(self, node: Node) -> tuple[float, list[Node]]:
        widest = int(np.argmax([last - first for first, last in node]))
        try:
            optimum = self.at_root if node == self.root and self.at_root else self.restricted(node).solve()
        except UnboundedError:  # perhaps only the relaxation is
            if node[widest][1] - node[widest][0] == 1:
                raise
            return -math.inf, _split(node, widest, sum(node[widest]) // 2)
        self.is_proven &= optimum.bound is not None
        bound = optimum.value if optimum.bound is None else optimum.bound
        if not self.tree.can_gain(bound):
            return bound, []
        point = self.lift @ np.append(optimum.z[: len(self.lift) - 1], 1.0)
        weights = [form @ point for form in self.weights]
        stray = [_stray_weight(w) / noise for w, noise in zip(weights, self.noise, strict=True)]
        worst = int(np.argmax(stray))
        pieces = self.pieces_at(optimum)
        if stray[worst] <= 1:
            self.tree.offer(optimum.value, replace(optimum, chain=self.restricted(pieces, optimum.chain)))
            return bound, []
        self.try_pieces(pieces)
        used = np.flatnonzero(weights[worst] > self.noise[worst] / len(weights[worst]))
        middle = round(np.average(used, weights=weights[worst][used]))
        return bound, _split(node, worst, int(np.clip(middle, used[0] + 1, used[-1] - 1)))

    def try_pieces(self, pieces: Node) -> None:
        if pieces not in self.tried:
            self.tried.add(pieces)
            try:
                optimum = self.restricted(pieces).solve()
            except InfeasibleError:
                return
            self.tree.offer(optimum.value, optimum)

    def ends(self, optimum: Optimum) -> dict[tuple[int, str], tuple[float, float]]:
        """Of each coefficient's core and support, without their noise."""
        point, ends = self.lift @ np.append(optimum.z[: len(self.lift) - 1], 1.0), {}
        for each, noise in zip(self.response.chains, self.noise, strict=True):
            low, high = (end * (abs(end) > noise) for end in self.response.ends(each.term, each.cut) @ point)
            ends[each.term, each.cut] = low, high
        return ends

    def pieces_at(self, optimum: Optimum) -> Node:
        ends = self.ends(optimum)
        firsts = (each.piece_of(*ends[each.term, each.cut]) for each in self.response.chains)
        return tuple((first, first + 1) for first in firsts)

    def restricted(self, node: Node, chain: Chain | None = None) -> Chain:
        """With no weight on the rays outside the node."""
        chain, start = chain or self.chain, self.chain.base
        upper, held = start.upper.copy(), []
        for each, (first, last), forms in zip(self.response.chains, node, self.weights, strict=True):
            columns = dict(zip(each.others, self.response.weight_columns(each), strict=True))
            for k in [*range(first), *range(last + 1, len(each.rays))]:
                if k in columns:
                    upper[columns[k]] = start.lower[columns[k]]
                elif forms[k].any():
                    held.append(forms[k] @ self.lift)
        base = replace(chain.base, upper=np.minimum(upper, chain.base.upper))
        if held:
            rows = np.array(held)
            base = base.with_rows(rows[:, :-1], -rows[:, -1], -rows[:, -1])
        return chain.changed(base)


def _stray_weight(weights: Floats) -> float:
    """What lies outside the heaviest pair of neighbours."""
    return float(weights.sum() - (weights[:-1] + weights[1:]).max())


def _split(node: Node, chain: int, ray: int) -> list[Node]:
    first, last = node[chain]
    return [(*node[:chain], half, *node[chain + 1 :]) for half in ((first, ray), (ray, last))]
