"""This module finds the exact minimum of the T_W loss along one spread."""

import numpy as np

from fuzzymodels.common.arrays import Floats


@np.errstate(over="ignore", invalid="ignore")  # a piece that starts astronomically far out is never the best
def best_spreads(factors: Floats, others: Floats, ideal: Floats, weights: Floats, low: Floats, high: Floats) -> Floats:
    """Return the s in [low, high] that minimises sum_i weights_i (max(s factors_i, others_i) - ideal_i)^2.

    `others`, `ideal`, `low` and `high` have a row for each point. The result is NaN where s changes nothing.

    Side i joins in once s passes others_i / factors_i. Between two such points the sum is a quadratic,
    square s^2 - 2 linear s + constant, whose terms add up over the sides that have joined.
    """
    points = np.arange(len(others))
    low, high = low[:, None], high[:, None]
    sides = np.flatnonzero(factors > 0)
    joins = others.take(sides, axis=1) / factors[sides]
    can_join = (joins < high) & (low < high)
    if not can_join.any():
        return np.full(len(points), np.nan)
    kept = np.flatnonzero(can_join.any(axis=0))
    sides = sides[kept][joins.take(kept, axis=1).argsort(axis=1)]
    cells = sides + len(factors) * points[:, None]
    factors, weights, others, ideal = factors[sides], weights[sides], others.take(cells), ideal.take(cells)

    joins = others / factors
    square = np.cumsum(weights * factors * factors, axis=1)
    linear = np.cumsum(weights * factors * ideal, axis=1)
    constant = np.cumsum(weights * others * (2 * ideal - others), axis=1)  # beside the sum in which no side has joined
    starts, ends = np.maximum(joins, low), np.minimum(np.concatenate([joins[:, 1:], high], axis=1), high)
    best = np.minimum(np.maximum(linear / square, starts), ends)
    change = np.where(starts <= ends, (square * best - 2 * linear) * best + constant, np.inf)
    piece = points, change.argmin(axis=1)
    stays_out = (low[:, 0] < joins[:, 0]) & (change[piece] >= 0)
    return np.where(can_join.any(axis=1), np.where(stays_out, low[:, 0], best[piece]), np.nan)
