"""The fitted numbers of a response in Pyomo, for inputs that are themselves expressions.

With x+ = max(x, 0) and x- = max(-x, 0), an interval [a, b] on one side of zero times an interval x is

    [a u+ - b u-,  b w+ - a w-],      where (u, w) are x's ends: in rising order if [a, b] is positive, else falling.

That also holds for any [a, b] if x is a point. The two t-norms combine these as in `minimum.py` and `weakest.py`.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import pyomo.core as pyo
from pyomo.common.errors import PyomoException

from fuzzymodels.errors import InputError
from fuzzymodels.expressions.expr import LEAVES, Expr, leaves
from fuzzymodels.expressions.operations import in_pyomo
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid
from fuzzymodels.responses.minimum import CUTS, MinResponse
from fuzzymodels.responses.response import Prepared, linear_expressions
from fuzzymodels.responses.weakest import WeakestResponse
from fuzzymodels.responses.written import Written

Vertices = tuple[Any, ...]  # the four of a fuzzy number, in rising order
Ends = tuple[Any, Any]
Row = tuple[Trapezoid[Any], dict[tuple[str, int], Any]]  # the fitted number, and T_W's candidates by side and number


def _side_of(x: Any) -> int:
    """1 or -1 if the variables' bounds keep x on that side of zero, and otherwise 0."""
    if pyo.is_constant(x):
        return 1 if x >= 0 else -1
    from pyomo.contrib.fbbt.fbbt import compute_bounds_on_expr

    try:
        least, most = compute_bounds_on_expr(x)
    except (PyomoException, ArithmeticError, ValueError, KeyError):  # the last for a function such as tanh
        return 0
    return 1 if least is not None and least >= 0 else -1 if most is not None and most <= 0 else 0


def larger(a: Any, b: Any) -> Any:
    """max(a, b), which is smooth if the variables' bounds settle the choice."""
    side = _side_of(a - b)
    return (a if side > 0 else b) if side else pyo.Expr_if(a >= b, a, b)


def size(x: Any) -> Any:
    return larger(x, -x)


def smaller(a: Any, b: Any) -> Any:
    return -larger(-a, -b)


# Of the inputs alone these are data in a plain model. Here they must be what a nonlinear solver can take.
_KINKS: dict[str, Callable[..., Any]] = {
    "abs": size,
    "max": lambda *values: reduce(larger, values),
    "min": lambda *values: reduce(smaller, values),
}


def fitted_rows(m: Any, response: Prepared, rows: list[list[Vertices]]) -> Iterator[Row]:
    """`rows` has every term's vertices. The signs of the coefficients are those that the model m keeps."""
    if isinstance(response, Written):
        variables = response.variables(m)
        return ((_written(response, variables, row), {}) for row in rows)
    if isinstance(response, WeakestResponse):
        return (_under_weakest(m, response, row) for row in rows)
    if isinstance(response, MinResponse):
        weights = [linear_expressions(response.weights(c)[:, :-1], response.variables(m)) for c in response.chains]
        return ((_under_min(m, response, weights, row), {}) for row in rows)
    raise InputError(f"The response {type(response).__name__} cannot be written in a formula's parameters.")


def _written(response: Written, variables: list[Any], row: list[Vertices]) -> Trapezoid[Any]:
    def leaf(kind: str, position: int, part: str = "") -> Any:
        if kind == "variable":
            return variables[position]
        low, core_low, core_high, high = row[position + response.sample.has_intercept]
        if low is high:
            return 0.0 if part in ("left", "right") else low
        return getattr(Trapezoid(core_low, core_high, core_low - low, high - core_high), part)

    def written(tree: Expr) -> Any:
        if not isinstance(tree, list) or tree[0] in LEAVES:
            return in_pyomo(tree, leaf)
        values = [written(argument) for argument in tree[1:]]
        if tree[0] in _KINKS and all(kind == "x" for kind, *_ in leaves(tree)):
            return _KINKS[tree[0]](*values)
        return in_pyomo([tree[0], *values], leaf)

    return Trapezoid(*map(written, response.trees.parts))


def _under_min(m: Any, response: MinResponse, weights: list[list[Any]], row: list[Vertices]) -> Trapezoid[Any]:
    ends = {cut: [0.0, 0.0] for cut in CUTS}

    def add(cut: str, product: Ends, weight: Any = 1) -> None:
        ends[cut] = [total + weight * end for total, end in zip(ends[cut], product, strict=True)]

    on_rays = {chain.term for chain in response.chains}
    for j, (term, x) in enumerate(zip(response.terms, row, strict=True)):
        if j not in on_rays:
            b = _coefficient(m, term)
            add("core", _times((b.core_low, b.core_high), _cut(x, "core"), _is_negative(m, term)))
            add("support", _times(b.support, _cut(x, "support"), _is_negative(m, term)))
    for chain, own in zip(response.chains, weights, strict=True):
        for ray, weight in zip(chain.rays, own, strict=True):
            add(chain.cut, _ray_times(ray, _cut(row[chain.term], chain.cut)), weight)
    (core_low, core_high), (low, high) = ends["core"], ends["support"]
    return Trapezoid(core_low, core_high, core_low - low, high - core_high)


def _under_weakest(m: Any, response: WeakestResponse, row: list[Vertices]) -> Row:
    lows, highs, candidates, fuzzy = [], [], {}, response.sample.fuzzy_terms
    for j, (term, x) in enumerate(zip(response.terms, row, strict=True)):
        b, is_negative = _coefficient(m, term), _is_negative(m, term)
        low, high = _times((b.core_low, b.core_high), _cut(x, "core"), is_negative)
        lows.append(low)
        highs.append(high)
        below, above = _times((-b.left, b.right), _cut(x, "core"), is_negative)
        candidates["left", j], candidates["right", j] = -below, above
        if j in fuzzy:
            lowest, highest = _times((b.core_low, b.core_high), _cut(x, "support"), is_negative)
            k = len(row) + fuzzy.index(j)
            candidates["left", k], candidates["right", k] = low - lowest, highest - high
    return Trapezoid(sum(lows), sum(highs), 0.0, 0.0), candidates


def _coefficient(m: Any, term: Any) -> Trapezoid[Any]:
    return Trapezoid(*(m.component(part)[term] for part in PARTS))


def _is_negative(m: Any, term: Any) -> bool:
    return m.component("negative") is not None and term in m.negative


def _cut(x: Vertices, cut: str) -> Ends:
    first, last = CUTS[cut]
    return x[first], x[last]


def _times(b: Ends, x: Ends, is_negative: bool) -> Ends:
    u, w = x[::-1] if is_negative else x
    return _by_sign(u, b[0], b[1]), _by_sign(w, b[1], b[0])


def _by_sign(x: Any, if_positive: Any, if_negative: Any) -> Any:
    """x times one of two factors."""
    if side := _side_of(x):
        return (if_positive if side > 0 else if_negative) * x
    return if_positive * larger(x, 0.0) + if_negative * smaller(x, 0.0)


def _ray_times(ray: Ends, x: Ends) -> Ends:
    a, b = ray
    if a >= 0 or b <= 0:
        return _times(ray, x, is_negative=a < 0)
    return smaller(a * x[1], b * x[0]), larger(a * x[0], b * x[1])
