"""CasADi differentiates one expression, and evaluates it for many sets of values. It is imported on first use."""

import math
import operator
import threading
from collections.abc import Callable
from functools import cached_property, lru_cache, reduce
from typing import Any, Literal

import numpy as np

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.common.errors import InputError
from fuzzymodels.expressions.expr import ARITHMETIC, COMPARISONS, Expr, evaluate, leaves

Order = Literal["value", "slopes", "curvatures"]
_LOCK = threading.RLock()  # CasADi promises no thread safety.
_KEPT_TEMPLATES, _KEPT_SIZES = 256, 12
_STEPS = ("'ceil'", "'floor'")


class Template:
    """A template is an Expr whose leaves are ["variable", j] and ["data", k], each numbered from 0 without a gap."""

    def __init__(self, tree: Expr) -> None:
        self.tree, self._text = tree, repr(tree)
        self._mapped = lru_cache(_KEPT_SIZES)(self._map)
        self._functions: dict[Order, Any] = {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        return Template, (self.tree,)

    def evaluated(self, order: Order, variables: Floats, data: Floats, weights: Floats) -> Floats:
        """Return a row of results for each row of the arguments. A weight multiplies that row's curvatures."""
        arguments = [np.ascontiguousarray(argument, dtype=float) for argument in (variables, data, weights)]
        with _LOCK:
            width = self._function(order).nnz_out(0)
            results = np.empty((len(weights), width))
            if results.size:
                buffer, run = self._mapped(order, len(weights))
                for position, argument in enumerate(arguments):
                    buffer.set_arg(position, argument.ravel().data)
                buffer.set_res(0, results.ravel().data)
                run()
        return results

    @cached_property
    def curved_pairs(self) -> tuple[Ints, Ints]:
        """These are the two variables of each curvature, in the lower triangle."""
        with _LOCK:
            first, second = self._function("curvatures").sparsity_out(0).get_triplet()
        return np.array(first, dtype=np.intp), np.array(second, dtype=np.intp)

    def _map(self, order: Order, count: int) -> Any:
        mapped = self._function(order).map(count)
        return mapped.buffer()

    def _function(self, order: Order) -> Any:
        if order not in self._functions:
            self._functions[order] = self._differentiated(order)
        return self._functions[order]

    def _differentiated(self, order: Order) -> Any:
        casadi = _casadi()
        if order != "value" and any(step in self._text for step in _STEPS):
            raise InputError("Cannot differentiate ceil() or floor() of a variable: use an integer variable.")
        (variables, data), value = self._symbolic
        weight = casadi.SX.sym("weight")
        # Only the forward mode keeps an undefined slope in the branch that is not taken out of the result.
        mode = {"allow_reverse": "'if'" not in self._text}
        result = value
        if order != "value":
            result = casadi.jacobian(value, variables, mode).T
        if order == "curvatures":
            result = casadi.tril(casadi.jacobian(result, variables, {"allow_reverse": False}))
            nonzeros = [casadi.if_else(weight == 0, 0, weight * entry) for entry in result.nonzeros()]
            result = casadi.SX(result.sparsity(), casadi.vertcat(casadi.SX(0, 1), *nonzeros))
        else:
            result = casadi.densify(result)
        return casadi.Function(order, [variables, data, weight], [result], {"cse": True})

    @cached_property
    def _symbolic(self) -> tuple[list[Any], Any]:
        casadi, found = _casadi(), leaves(self.tree)
        symbols = {
            kind: casadi.SX.sym(kind, len({place for own, place in found if own == kind}))
            for kind in ("variable", "data")
        }
        entries = {kind: vector.nonzeros() for kind, vector in symbols.items()}
        value = evaluate(self.tree, lambda kind, place: casadi.SX(entries[kind][place]), _in_casadi)
        return list(symbols.values()), casadi.cse(casadi.SX(value))


@lru_cache(_KEPT_TEMPLATES)
def shared(template: Template) -> Template:
    """Return an equal template that may be differentiated already, as it is in each refit of a bootstrap."""
    return template


def _casadi() -> Any:
    import casadi

    return casadi


def _in_casadi(name: str, *operands: Any) -> Any:
    casadi = _casadi()
    values = [casadi.SX(operand) for operand in operands]
    if name == "**" and values[0].is_symbolic() and values[0].name().startswith("data"):
        base, exponent = values  # The slope of 0 ** p is 0, although its formula has log(0) in it.
        is_zero = casadi.logic_and(base == 0, exponent > 0)
        return (1 - is_zero) * (base + is_zero) ** exponent
    pairwise = {"+": operator.add, "*": operator.mul, "max": casadi.fmax, "min": casadi.fmin}
    if name in pairwise:
        return reduce(pairwise[name], values)
    special: dict[str, Callable[..., Any]] = {
        **ARITHMETIC,
        **COMPARISONS,
        "abs": casadi.fabs,
        "and": casadi.logic_and,
        "if": casadi.if_else,
        "log2": lambda value: casadi.log(value) / math.log(2),
    }
    return special[name](*values) if name in special else getattr(casadi, name)(*values)
