"""These operators of a formula multiply terms, and count them as they go.

formulaic's own write out every product before they drop the repeated ones: 30^4 for (.)**4 on 30 columns.
"""

from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet

from fuzzymodels.common.errors import InputError
from fuzzymodels.data.inputs import MOST_TERMS

_MOST_IN_A_PART = 2 * MOST_TERMS  # the rest of the formula may remove some


class BoundedOperators(DefaultOperatorResolver):  # type: ignore[misc]
    @property
    def operators(self) -> list[Operator]:
        return [_bounded(operator) for operator in super().operators]


def _bounded(usual: Operator) -> Operator:
    power = partial(_power, usual)
    expansions: dict[str, Any] = {":": _products, "*": _crossed, "**": power, "^": power}
    if usual.symbol not in expansions:
        return usual
    expand = expansions[usual.symbol]
    return Operator(
        usual.symbol, arity=2, precedence=usual.precedence, associativity=usual.associativity, to_terms=expand
    )


def _products(left: Iterable[Any], right: Iterable[Any]) -> Any:
    found: dict[Any, None] = {}
    for first, second in product(left, right):
        found.setdefault(first * second)
        if len(found) > _MOST_IN_A_PART:
            raise InputError(
                f"The formula expands to more than {_MOST_IN_A_PART:,} terms, and the limit is {MOST_TERMS:,}. "
                "Use a lower power, or fewer columns in its products."
            )
    return OrderedSet(found)


def _crossed(left: Any, right: Any) -> Any:
    return left | right | _products(left, right)


def _power(usual: Operator, base: Any, exponent: Any) -> Any:
    usual.to_terms(OrderedSet(), exponent)  # it refuses what is no positive integer
    terms = base
    for _ in range(int(str(next(iter(exponent)))) - 1):
        terms, before = _products(terms, base), terms
        if list(terms) == list(before):
            break
    return terms
