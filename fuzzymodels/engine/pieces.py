"""A convex expression with kinks is the largest of its smooth pieces, and a concave one is the smallest."""

from collections.abc import Callable
from itertools import permutations, product
from typing import Any

import numpy as np

from fuzzymodels.data.linear import Linear, NotLinearError
from fuzzymodels.expressions.expr import Expr, leaves
from fuzzymodels.expressions.smooth import KINKS

_MOST_PIECES = 16
_PARALLEL = 1e-13  # Two slopes cancel if at most this share of them is left.


def is_data(tree: Expr) -> bool:
    return not any(kind in ("variable", "fit") for kind, *_ in leaves(tree))


def has_kink(tree: Expr) -> bool:
    """Tell whether a variable stands in an absolute value, a maximum or a minimum."""
    if not isinstance(tree, list):
        return False
    return not is_data(tree) if tree[0] in KINKS else any(map(has_kink, tree[1:]))


def pieces(tree: Expr, side: int, data: Callable[[Expr], Any]) -> list[Expr]:
    """Return the trees whose maximum this one is if `side` is 1, or whose minimum it is if `side` is -1.

    `data` gives the values of a tree without variables. NotLinearError says that there are no such pieces.
    """
    if not has_kink(tree):
        return [tree]
    found: list[Expr]
    match tree, side:
        case ["abs", operand], 1:
            found = pieces(["max", operand, ["*", -1.0, operand]], side, data)
        case (["max", *operands], 1) | (["min", *operands], -1):
            found = [piece for operand in operands for piece in pieces(operand, side, data)]
        case ["+", *summands], _:
            found = [0.0]
            for summand in summands:
                found = _few([["+", *pair] for pair in product(found, pieces(summand, side, data))])
        case ["*", factor, other], _ if is_data(factor):
            found = [["*", factor, piece] for piece in pieces(other, side * _sign(data(factor)), data)]
        case ["*", other, factor], _ if is_data(factor):
            found = pieces(["*", factor, other], side, data)
        case ["/", other, divisor], _ if is_data(divisor):
            found = pieces(["*", ["/", 1.0, divisor], other], side, data)
        case _:
            raise NotLinearError
    return _few(found)


def _few(found: list[Expr]) -> list[Expr]:
    if len(found) > _MOST_PIECES:
        raise NotLinearError
    return found


def _sign(values: Any) -> int:
    if np.all(values >= 0):
        return 1
    if np.all(values <= 0):
        return -1
    raise NotLinearError


def as_absolute_values(lines: list[Linear]) -> tuple[Linear, list[Linear]]:
    """Return a and the list of the b, such that the largest of two or three lines is a + sum |b|.

    With the middle line m, the largest is m + (p - m)+ + (q - m)+, unless p and q can both exceed m.
    """
    if len(lines) > 3:
        raise NotLinearError
    for middle, *others in permutations(lines):
        halves = [(other - middle) / 2 for other in others]
        if len(halves) == 1 or _exclude_each_other(*halves):
            return sum(halves, middle), halves
    raise NotLinearError


def _exclude_each_other(first: Linear, second: Linear) -> bool:
    """Tell whether a positive combination of the two is a number in each row, and never a positive one."""
    slopes = [line.tabulated().typical_slope() for line in (first, second)]
    combined = (first / slopes[0] + second / slopes[1]).tabulated()
    return bool(combined.slopes().max() <= _PARALLEL and combined.values(np.zeros(combined.size)).max() <= 0)
