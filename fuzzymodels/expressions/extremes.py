"""Python's `max` and `min` compare their arguments, which a variable does not allow. These two do not."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

from pyomo.core.expr import is_potentially_variable, numeric_expr

from fuzzymodels.common.errors import InputError


def maximum(*values: Any) -> Any:
    """Return the largest of several numbers or Pyomo expressions, or of one iterable of them."""
    return _extreme(max, numeric_expr.MaxExpression, numeric_expr.NPV_MaxExpression, values)


def minimum(*values: Any) -> Any:
    """Return the smallest of several numbers or Pyomo expressions, or of one iterable of them."""
    return _extreme(min, numeric_expr.MinExpression, numeric_expr.NPV_MinExpression, values)


def _extreme(of_numbers: Any, of_variables: Any, of_parameters: Any, values: tuple[Any, ...]) -> Any:
    if len(values) == 1 and not _is_number(values[0]) and isinstance(values[0], Iterable):
        several: Any = values[0]
        values = tuple(several.values() if hasattr(several, "is_indexed") else several)
    if not values or not all(map(_is_number, values)):
        raise InputError(f"fm.{of_numbers.__name__}imum takes numbers and Pyomo expressions, or one iterable of them.")
    if len(values) == 1 or all(isinstance(value, Real) for value in values):
        return of_numbers(values)
    values = tuple(float(value) if isinstance(value, Real) else value for value in values)
    return of_variables(values) if any(map(is_potentially_variable, values)) else of_parameters(values)


def _is_number(value: Any) -> bool:
    if isinstance(value, Real):
        return True
    return hasattr(type(value), "is_numeric_type") and value.is_numeric_type() and not value.is_indexed()
