"""A formula's scalings, polynomials and splines at a Pyomo expression.

All are polynomials between knots. So each column is its first piece, plus for every knot t a polynomial
in (x - t)+. The pieces are found by interpolating the very function that `predict` calls.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.chebyshev import chebpts1

from fuzzymodels.arrays import Floats
from fuzzymodels.data.factors import Transform
from fuzzymodels.data.transforms import SCALINGS, Basis, State, transformed
from fuzzymodels.decisions.piecewise import Piecewise
from fuzzymodels.errors import InputError

_NOISE, _AGREEMENT = 1e-11, 1e-8  # of a column's largest value
_CHECKED_POINTS = 101


def basis_at(node: Transform, state: State, x: Any, pieces: Piecewise) -> list[Any]:
    """One expression for each column."""

    def columns(points: Floats) -> Floats:
        found = transformed(node.function, points, node.options, state)
        return np.array(list(found.columns.values()) if isinstance(found, Basis) else [found], dtype=float)

    degree = 1 if node.function in SCALINGS else node.options.get("degree", 1 if node.function == "poly" else 3)
    low, high = pieces.bounds(x) if node.function in SCALINGS else pieces.finite_bounds(x)
    if not math.isfinite(high - low):
        low, high = 0.0, abs(float(np.ravel(state.get("center") or 1.0)[0]))
    if low == high:
        return list(columns(np.array([low]))[:, 0].tolist())
    edges = [low, *(knot for knot in np.unique(state.get("knots", [])).tolist() if low < knot < high), high]
    points = np.linspace(low, high, _CHECKED_POINTS)[1:-1]
    expected, width = columns(points), high - low
    sizes, found = np.abs(expected).max(axis=1, keepdims=True), np.zeros_like(expected)
    results: list[Any] = [0.0] * len(expected)
    for knot, changes in zip(edges, _changes(columns, edges, degree), strict=False):
        changes = np.where(np.abs(changes) > _NOISE * sizes, changes, 0.0)
        found += changes @ ((points >= knot) * ((points - knot) / width) ** np.arange(degree + 1)[:, None])
        beyond = x - knot if knot == low else pieces.maximum(0.0, x - knot) if changes[:, 1:].any() else 0.0
        jump = 1.0 if knot == low else pieces.apply("<=", knot, x) if changes[:, 0].any() else 0.0
        powers = [jump, *((beyond / width) ** power for power in range(1, degree + 1))]
        for column, power in np.argwhere(changes):
            results[column] = results[column] + float(changes[column, power]) * powers[power]
    if not (np.abs(found - expected) <= _AGREEMENT * sizes).all():
        raise InputError(f"{node.text} can be embedded only within its training range: narrow its input's bounds.")
    return results


def _changes(columns: Any, edges: list[float], degree: int) -> list[Floats]:
    """For each piece and column, what it adds to the piece before: coefficients in (x - its edge) / whole width."""
    width, changes = edges[-1] - edges[0], []
    before = [Polynomial([0.0])] * len(columns(np.array([sum(edges[:2]) / 2])))
    for start, end in pairwise(edges):
        points = start + (end - start) * (chebpts1(degree + 1) + 1) / 2
        fitted = [Polynomial.fit((points - start) / width, v, degree, [0, 1], window=[0, 1]) for v in columns(points)]
        change = np.zeros((len(fitted), degree + 1))
        for row, now, old in zip(change, fitted, before, strict=True):
            added = np.polynomial.polynomial.polysub(now.coef, old.coef)
            row[: len(added)] = added
        changes.append(change)
        before = [Polynomial(piece.coef)(Polynomial([(end - start) / width, 1.0])) for piece in fitted]
    return changes
