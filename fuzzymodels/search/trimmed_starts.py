"""Cheap crisp fits propose the rows that a trimmed fit may keep, after Rousseeuw and Van Driessen's FAST-LTS."""

import numpy as np
from scipy.linalg import orth

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.data.sample import Sample

_ROWS = 1500  # The starts see this many of the rows, or ten for each term.
_ROWS_OF_A_RARE_TERM = 5
_MOST_STARTS, _LEAST_STARTS = 500, 10
_WORK = 2e8  # This is about the number of products in one step of all the starts.
_FIRST_STEPS, _MOST_STEPS = 2, 30
_FINALISTS, _PROPOSED = 10, 3
_INDEPENDENT = 1e-8  # A row adds to the rank if this share of its squared length lies outside the chosen rows' span.
_RIDGE = 1e-12  # It keeps a fit defined where the kept rows lack a direction.
_SAME_LOSS = 1e-9


def proposed_distances(sample: Sample, kept_share: float, random: np.random.Generator) -> list[Floats]:
    """Return each row's distance from the middle of the data, and from each of the best few crisp trimmed fits."""
    design, vertices = sample.design, _vertices(sample)
    design = design / _sizes(design)
    rows, weights = _distinct_rows(np.column_stack([design, vertices]), sample.row_weights)
    seen = _seen_rows(design[rows], random)
    rows, weights = rows[seen], weights[seen]
    proposals = [_distances_from_middle(sample, design, rows, weights)]
    basis = orth(design[rows])
    if basis.shape[1]:
        fits = _best_fits(basis, vertices[rows], weights, kept_share * weights.sum(), random)
        to_terms = np.linalg.lstsq(design[rows], basis, rcond=None)[0]
        proposals += [np.linalg.norm(design @ (to_terms @ fit) - vertices, axis=1) for fit in fits]
    return proposals


def weighted_median(values: Floats, weights: Floats) -> Floats:
    median: Floats = np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf")
    return median


def _vertices(sample: Sample) -> Floats:
    """The core's ends share one vertex's weight, as in Diamond's distance."""
    low, core_low, core_high, high = sample.y.vertices
    if not sample.y.area.any():
        return np.column_stack([low])
    return np.column_stack([low, high, core_low / np.sqrt(2), core_high / np.sqrt(2)])


def _sizes(table: Floats) -> Floats:
    largest = np.abs(table).max(axis=0)
    return np.where(largest > 0, largest, 1.0)


def _distinct_rows(table: Floats, weights: Floats) -> tuple[Ints, Floats]:
    """Return one of each set of equal rows, with the set's weight, in an order that depends on the values alone."""
    factors = np.random.default_rng(0).uniform(1, 2, table.shape[1]) / _sizes(table)
    keys = sum(factor * column for factor, column in zip(factors, table.T, strict=True))
    _, rows, sets = np.unique(keys, return_index=True, return_inverse=True)
    return rows, np.bincount(sets, weights).astype(float)


def _seen_rows(design: Floats, random: np.random.Generator) -> Ints:
    """Return a sample of the rows that has some of every category's."""
    size = max(_ROWS, 10 * design.shape[1])
    if len(design) <= size:
        return np.arange(len(design))
    drawn = random.choice(len(design), size, replace=False)
    is_rare = np.count_nonzero(design[drawn], axis=0) < _ROWS_OF_A_RARE_TERM
    added = [np.flatnonzero(design[:, term])[:_ROWS_OF_A_RARE_TERM] for term in np.flatnonzero(is_rare)]
    return np.unique(np.concatenate([drawn, *added]))


def _distances_from_middle(sample: Sample, design: Floats, rows: Ints, weights: Floats) -> Floats:
    """This start needs no luck among many terms, and it sees the inputs' spreads."""
    numbers = [sample.y, *sample.x.fuzzy.values()]
    squares = np.zeros(len(sample))
    for column in [*design.T, sample.y.center, *(number.area for number in numbers)]:
        deviations = np.abs(column - weighted_median(column[rows], weights))
        typical = weighted_median(deviations[rows], weights)
        if typical > _SAME_LOSS * np.abs(column).max():
            squares += (deviations / typical) ** 2
    return np.sqrt(squares)


def _best_fits(basis: Floats, vertices: Floats, weights: Floats, keep: float, random: np.random.Generator) -> Floats:
    """Return the coefficients of the best distinct fits. An array of fits has an axis for starts, terms, vertices."""
    rank = basis.shape[1]

    def kept(fits: Floats) -> tuple[Floats, Floats]:
        """Return the weights of the rows that are nearest to each fit, and the fit's loss on them."""
        squares = sum((fits[:, :, k] @ basis.T - vertex) ** 2 for k, vertex in enumerate(vertices.T))
        order = np.argsort(squares, axis=1)
        ordered = weights[order]
        shares = np.empty_like(ordered)
        np.put_along_axis(shares, order, np.clip(keep - ordered.cumsum(axis=1) + ordered, 0, ordered), axis=1)
        return shares, (shares * squares).sum(axis=1)

    def improved(fits: Floats, steps: int) -> tuple[Floats, Floats]:
        shares, losses = kept(fits)
        for _ in range(steps):
            weighted = shares[:, None, :] * basis.T
            fits = np.linalg.solve(weighted @ basis + _RIDGE * weights.mean() * np.eye(rank), weighted @ vertices)
            before = losses
            shares, losses = kept(fits)
            if (losses >= before * (1 - _SAME_LOSS)).all():
                break
        order = np.argsort(losses)
        is_new = np.diff(losses[order], prepend=-np.inf) > _SAME_LOSS * losses[order]
        return fits[order[is_new]], losses[order[is_new]]

    starts = int(np.clip(_WORK / (len(basis) * rank**2), _LEAST_STARTS, _MOST_STARTS))
    chosen = _independent_rows(basis, starts, random)
    fits, _ = improved(np.linalg.solve(basis[chosen], vertices[chosen]), _FIRST_STEPS)
    fits, _ = improved(fits[:_FINALISTS], _MOST_STEPS)
    return fits[:_PROPOSED]


def _independent_rows(basis: Floats, starts: int, random: np.random.Generator) -> Ints:
    """Draw, for each start, as many rows as there are columns. Each is drawn from those that add to the rank."""
    rank = basis.shape[1]
    lengths = (basis**2).sum(axis=1)
    outside = np.tile(lengths, (starts, 1))
    priorities = 1 + random.random(outside.shape)
    directions = np.zeros((starts, rank, rank))
    chosen = np.empty((starts, rank), dtype=np.intp)
    for k in range(rank):
        chosen[:, k] = np.argmax(np.where(outside > _INDEPENDENT * lengths, priorities, 0.0), axis=1)
        row, known = basis[chosen[:, k], None], directions[:, :k]
        new = (row - row @ known.transpose(0, 2, 1) @ known)[:, 0]
        directions[:, k] = new / np.linalg.norm(new, axis=1, keepdims=True)
        outside -= (directions[:, k] @ basis.T) ** 2
    return chosen
