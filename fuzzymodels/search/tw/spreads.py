"""The exact minimum of the T_W loss along one spread."""

import numpy as np

from fuzzymodels.arrays import Floats


def best_spread(
    factors: Floats, others: Floats, ideal: Floats, weights: Floats, low: float, high: float
) -> float | None:
    """The s in [low, high] that minimises sum_i weights_i (max(s factors_i, others_i) - ideal_i)^2.

    None if s changes nothing. Side i joins in once s passes others_i / factors_i. Between two such points the
    sum is a quadratic, square s^2 - 2 linear s + constant, whose terms add up over the sides that have joined.
    """
    can_join = np.flatnonzero(factors * high > others * (factors > 0) if high < np.inf else factors)
    if low >= high or len(can_join) == 0:
        return None
    order = can_join[np.argsort(others[can_join] / factors[can_join])]
    factors, others, ideal, weights = factors[order], others[order], ideal[order], weights[order]
    joins = others / factors
    square = np.cumsum(weights * factors * factors)
    linear = np.cumsum(weights * factors * ideal)
    constant = np.cumsum(weights * others * (2 * ideal - others))  # beside the sum in which no side has joined
    starts, ends = np.maximum(joins, low), np.minimum(np.append(joins[1:], np.inf), high)
    best = np.minimum(np.maximum(linear / square, starts), ends)
    change = np.where(starts <= ends, (square * best - 2 * linear) * best + constant, np.inf)
    piece = change.argmin()
    return low if low < joins[0] and change[piece] >= 0 else float(best[piece])
