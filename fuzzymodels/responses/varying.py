"""This module writes a response's fitted numbers in Pyomo, for terms that are themselves expressions."""

from collections.abc import Iterator
from typing import Any

from pyomo.common.collections import ComponentSet

from fuzzymodels.common.errors import InputError
from fuzzymodels.expressions.expr import evaluate
from fuzzymodels.expressions.intervals import Product, Products
from fuzzymodels.expressions.operations import changeable_in, in_pyomo
from fuzzymodels.expressions.smooth import KINKS, Smooth
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid, part_of
from fuzzymodels.responses.minimum import MinResponse
from fuzzymodels.responses.response import BoundResponse, linear_expressions
from fuzzymodels.responses.user_response import UserResponse
from fuzzymodels.responses.weakest import WeakestResponse

Row = tuple[Trapezoid[Any], dict[tuple[str, int], Any]]  # It has the fitted number, and T_W's candidates by side.


def fitted_rows(m: Any, response: BoundResponse, rows: list[list[Any]]) -> Iterator[Row]:
    """Each row's crisp or fuzzy terms give its fit. The coefficients have the signs that the model m keeps."""
    if isinstance(response, UserResponse):
        return _of_expressions(m, response, rows)
    if isinstance(response, WeakestResponse):
        return _under_weakest(m, response, rows)
    if isinstance(response, MinResponse):
        return _under_min(m, response, rows)
    raise InputError(f"The response {type(response).__name__} cannot be written in a formula's parameters.")


def _of_expressions(m: Any, response: UserResponse, rows: list[list[Any]]) -> Iterator[Row]:
    variables, smooth = response.variables(m), Smooth()
    coefficients = ComponentSet(variables)
    first_input = 1 if response.sample.has_intercept else 0

    def apply(name: str, *values: Any) -> Any:
        # A kink in the terms alone is data in a plain model. Here it must be what a nonlinear solver takes.
        if name in KINKS and not any(each in coefficients for value in values for each in changeable_in(value)):
            return smooth.apply(name, *values)
        return in_pyomo(name, *values)

    def fitted(row: list[Any]) -> Trapezoid[Any]:
        def leaf(kind: str, position: int, part: str = "") -> Any:
            if kind == "variable":
                return variables[position]
            return part_of(row[first_input + position], part)

        return Trapezoid(*(evaluate(part, leaf, apply) for part in response.trees.parts))

    return ((fitted(row), {}) for row in rows)


def _under_min(m: Any, response: MinResponse, rows: list[list[Any]]) -> Iterator[Row]:
    arithmetic, variables = Products(Smooth()), response.variables(m)
    rays: dict[int, list[tuple[str, Any, Any]]] = {}  # A term's coefficient may be a weighted sum of rays.
    for chain in response.chains:
        weights = linear_expressions(response.weights(chain)[:, :-1], variables)
        own = rays.setdefault(chain.term, [])
        own += [(chain.cut, ray, weight) for ray, weight in zip(chain.rays, weights, strict=True)]
    for row in rows:
        products = [
            _on_rays(arithmetic, rays[j], x) if j in rays else _product(m, arithmetic, response, j, x)
            for j, x in enumerate(row)
        ]
        yield arithmetic.fuzzy_sum(products, "min"), {}


def _on_rays(arithmetic: Products, rays: list[tuple[str, Any, Any]], x: Any) -> Product:
    """The term is multiplied by a coefficient whose core and support are each a weighted sum of rays."""
    cuts = {"core": x.core, "support": x.support} if isinstance(x, Trapezoid) else {"core": (x, x), "support": (x, x)}
    lows, highs = dict.fromkeys(cuts, 0.0), dict.fromkeys(cuts, 0.0)
    for cut, ray, weight in rays:
        low, high = arithmetic.product(ray, cuts[cut])
        lows[cut] = lows[cut] + weight * low
        highs[cut] = highs[cut] + weight * high
    return (lows["core"], highs["core"]), [(lows["core"] - lows["support"], highs["support"] - highs["core"])]


def _under_weakest(m: Any, response: WeakestResponse, rows: list[list[Any]]) -> Iterator[Row]:
    """Each row has its core, and its candidates numbered as in `weakest.py`. The fitted spreads stay variables."""
    arithmetic, fuzzy = Products(Smooth()), response.sample.fuzzy_terms
    for row in rows:
        lows, highs, candidates = [], [], {}
        for j, x in enumerate(row):
            (low, high), spreads = _product(m, arithmetic, response, j, x)
            lows.append(low)
            highs.append(high)
            numbers = [j, len(row) + fuzzy.index(j)] if j in fuzzy else [j]
            for k, (left, right) in zip(numbers, spreads, strict=False):  # A fuzzy term may be crisp in this row.
                candidates["left", k], candidates["right", k] = left, right
        yield Trapezoid(sum(lows), sum(highs), 0.0, 0.0), candidates


def _product(m: Any, arithmetic: Products, response: MinResponse | WeakestResponse, j: int, x: Any) -> Product:
    term = response.terms[j]
    coefficient = Trapezoid(*(m.component(part)[term] for part in PARTS))
    is_negative = m.component("negative") is not None and term in m.negative
    return arithmetic.fuzzy_product(coefficient, x, response.tnorm, sign=-1 if is_negative else 1)
