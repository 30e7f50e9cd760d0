"""This module writes a formula's scalings, polynomials and splines at a Pyomo expression.

All are polynomials between knots. So each column is its first piece, plus for every knot t a polynomial
in (x - t)+. The pieces are found by interpolating the very function that `predict` calls.
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.polynomial.chebyshev import chebpts1

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.factors import Transform
from fuzzymodels.data.transforms import SCALINGS, Basis, State, transformed
from fuzzymodels.expressions.mixed_integer import MixedInteger

_NOISE = 1e-11  # A coefficient that is a smaller share of its column's largest value counts as 0.
_JUMP = 1e-8  # So does such a difference between a column's value at a knot and its limit there.


def basis_at(transform: Transform, state: State, x: Any, operations: MixedInteger) -> list[Any]:
    """The result has one expression for each of the transform's columns."""

    def columns(points: Floats) -> Floats:
        found = transformed(transform.function, points, transform.options, state)
        table = np.array(list(found.columns.values()) if isinstance(found, Basis) else [found], dtype=float)
        if not np.isfinite(table).all():
            raise InputError(f"{transform.text} has no value beyond its training range: narrow its input's bounds.")
        return table

    knots = np.unique(state.get("knots", []))
    if transform.function == "cc":
        x, knots = _in_one_period(x, knots, operations)
    low, high = operations.finite_bounds(x) if len(knots) else operations.bounds(x)
    if not math.isfinite(high - low):
        low, high = _usual_range(state)  # Without knots, any range gives the same polynomials.
    if low == high:
        return list(columns(np.array([low]))[:, 0].tolist())
    degree = _degree(transform)
    edges = np.array([low, *knots[(low < knots) & (knots < high)], high])
    width, exponents = high - low, np.arange(degree + 1)
    at_edges = columns(edges)
    sizes = np.abs(np.hstack([at_edges, columns((edges[:-1] + edges[1:]) / 2)])).max(axis=1, keepdims=True)
    results: list[Any] = [0.0] * len(sizes)

    def add(factors: Floats, values: list[Any]) -> None:
        for column, position in np.argwhere(factors):
            results[column] = results[column] + float(factors[column, position]) * values[position]

    missed = at_edges.copy()
    for knot, changes in zip(edges.tolist(), _changes(columns, edges.tolist(), degree), strict=False):
        changes = np.where(np.abs(changes) > _NOISE * sizes, changes, 0.0)
        missed -= changes @ ((edges >= knot) * ((edges - knot) / width) ** exponents[:, None])
        if knot == low:
            beyond, jump = x - knot, 1.0
        else:  # Only what changes at this knot is worth a binary.
            beyond = operations.positive_part(x - knot) if changes[:, 1:].any() else 0.0
            jump = operations.apply("<=", knot, x) if changes[:, 0].any() else 0.0
        add(changes, [jump, *((beyond / width) ** power for power in range(1, degree + 1))])
    # Where a column jumps, its value at the knot itself may be that of the other side.
    missed = np.where(np.abs(missed) > _JUMP * sizes, missed, 0.0)
    is_missed = zip(edges.tolist(), missed.any(axis=0), strict=True)
    add(missed, [operations.apply("==", x, edge) if differs else 0.0 for edge, differs in is_missed])
    return results


def _degree(transform: Transform) -> int:
    if transform.function in SCALINGS:
        return 1
    return int(transform.options.get("degree", 1 if transform.function == "poly" else 3))


def _in_one_period(x: Any, knots: Floats, operations: MixedInteger) -> tuple[Any, Floats]:
    """A cyclic spline needs an argument that ranges over at most one period, and the knots that this can meet."""
    first, last = knots[[0, -1]].tolist()
    period, (low, high) = last - first, operations.bounds(x)
    if high - low > period:
        turns = operations.whole_part(
            (x - first) / period, margin=0.0
        )  # At the seam, either count gives the same value.
        return operations.bounded(x - period * turns, first, last), knots
    turns = math.floor((low - first) / period)
    return x, np.concatenate([knots[:-1] + period * turns, knots + period * (turns + 1)])


def _usual_range(state: State) -> tuple[float, float]:
    """The range has the size of the training data, so that interpolation loses no digits."""
    if "alpha" in state:  # A polynomial keeps its mean and its sums of squares.
        return state["alpha"][0], state["alpha"][0] + math.sqrt(state["norms2"][1] / state["norms2"][0])
    return 0.0, abs(float(np.ravel(state.get("center") or 1.0)[0]))


def _changes(columns: Any, edges: list[float], degree: int) -> list[Floats]:
    """Each piece of a column adds a polynomial to the piece before, in the variable (x - its edge) / whole width."""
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
