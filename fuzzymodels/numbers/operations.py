"""These functions do arithmetic on any mix of crisp and fuzzy scalars and columns, under either t-norm."""

from numbers import Real
from typing import Any

from fuzzymodels.common.errors import InputError
from fuzzymodels.numbers.arithmetic import TNorm, minus, plus, times
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy, assemble, crisp
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.numbers.trapezoid import Trapezoid


def add(a: Any, b: Any, tnorm: TNorm = "min") -> Any:
    """The result is a + b under the t-norm "min" or "weakest" (T_W)."""
    return assemble(plus(*operands(a, b), tnorm))


def subtract(a: Any, b: Any, tnorm: TNorm = "min") -> Any:
    """The result is a - b under the t-norm "min" or "weakest" (T_W)."""
    return assemble(minus(*operands(a, b), tnorm))


def multiply(a: Any, b: Any, tnorm: TNorm = "min") -> Any:
    """The result is the trapezoid on the exact core and support of a x b, under "min" or "weakest" (T_W)."""
    return assemble(times(*operands(a, b), tnorm))


def operands(a: Any, b: Any) -> tuple[Trapezoid[Any], Trapezoid[Any]]:
    first, second = _operand(a), _operand(b)
    if isinstance(first, FuzzyArray) and isinstance(second, FuzzyArray) and len(first) != len(second):
        raise InputError(f"The operands have {len(first)} and {len(second)} rows.")
    return first, second


def _operand(value: Any) -> Trapezoid[Any]:
    value = crisp(value) if isinstance(value, Real) else value
    return value if isinstance(value, FuzzyNumber) else as_fuzzy(value, "An operand")
