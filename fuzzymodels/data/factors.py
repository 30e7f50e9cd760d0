"""The arithmetic in a formula, such as `exp(-k * t)`.

It is parsed as Python but never run as Python: `Scope.value` walks the tree and knows only what is listed here.
"""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.data.transforms import TRANSFORMS, Basis, State, transformed
from fuzzymodels.errors import InputError, unknown

_OF_ONE = "abs exp expm1 log log1p log2 log10 sqrt sin cos tan arcsin arccos arctan sinh cosh tanh"
_OF_TWO = "maximum minimum"
FUNCTIONS: dict[str, Any] = {name: getattr(np, name) for name in f"{_OF_ONE} {_OF_TWO}".split()} | {"I": lambda x: x}
ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: FUNCTIONS["I"],
}
COMPARISONS = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}
_OPERATIONS: dict[Any, Any] = {**ARITHMETIC, **COMPARISONS}


@dataclass(frozen=True)
class Name:
    """A column or a parameter."""

    name: str


@dataclass(frozen=True)
class Call:
    """A listed function or operator, on other nodes."""

    function: Callable[..., Any]
    arguments: tuple["Node", ...]


@dataclass(frozen=True)
class Transform:
    """A function that learns from the training rows. `text` is the call as written, and names what it learned."""

    function: str
    argument: "Node"
    options: Mapping[str, Any]
    text: str


Node = Name | Call | Transform | float | str


def checked_node(code: ast.expr, unquote: Callable[[str], str]) -> Node:
    """The node for a piece of Python, which must consist of listed things. `unquote` restores the backticks."""

    def checked(*parts: ast.expr) -> tuple[Node, ...]:
        return tuple(checked_node(part, unquote) for part in parts)

    text = unquote(ast.unparse(code))
    match code:
        case ast.Name(name):
            return Name(unquote(name).strip("`"))
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Attribute(ast.Name("np"), "pi"):
            return np.pi
        case ast.Compare(ast.Name() as column, [ast.Eq() | ast.NotEq() as kind], [ast.Constant(str(level))]):
            return Call(COMPARISONS[type(kind)], (*checked(column), level))
        case ast.UnaryOp(kind, only) if type(kind) in _OPERATIONS:
            return Call(_OPERATIONS[type(kind)], checked(only))
        case ast.BinOp(first, kind, second) | ast.Compare(first, [kind], [second]) if type(kind) in _OPERATIONS:
            return Call(_OPERATIONS[type(kind)], checked(first, second))
        case ast.BinOp(op=ast.BitXor()):
            raise InputError(f"In {text}, write the power with **.")
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), arguments, keywords):
            if name in TRANSFORMS and arguments:
                return Transform(name, checked_node(arguments[0], unquote), _options(name, code, text), text)
            if name not in FUNCTIONS and name not in TRANSFORMS:
                raise unknown("function in the formula:", unquote(name), [*TRANSFORMS, *FUNCTIONS])
            count = getattr(FUNCTIONS.get(name), "nin", 1)
            if keywords or len(arguments) != count:
                raise InputError(f"In {text}, {name}() takes {'one argument' if count == 1 else 'two arguments'}.")
            return Call(FUNCTIONS[name], checked(*arguments))
    raise InputError(
        f"A formula cannot hold {text}: it takes only names, numbers, + - * / **, single comparisons and listed "
        "functions. Put an unusual column name between backticks."
    )


def _options(function: str, call: ast.Call, text: str) -> dict[str, Any]:
    names = TRANSFORMS[function]
    given: dict[Any, ast.expr] = dict(zip(names, call.args[1:], strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords}
    if len(given) < len(call.args) - 1 + len(call.keywords) or not given.keys() <= set(names):
        raise InputError(f"In {text}, {function}() takes a column{''.join(f', {name}' for name in names)} and no more.")
    try:
        return {name: ast.literal_eval(value) for name, value in given.items()}
    except (ValueError, TypeError):
        raise InputError(f"In {text}, the options of {function}() must be plain values, such as 4 or [1, 2].") from None


def walk(*nodes: Node) -> Iterator[Node]:
    """The nodes, and all that they hold."""
    for node in nodes:
        yield node
        if isinstance(node, Call):
            yield from walk(*node.arguments)
        elif isinstance(node, Transform):
            yield from walk(node.argument)


def names_in(*nodes: Node) -> list[str]:
    """Once for each time that it stands there."""
    return [node.name for node in walk(*nodes) if isinstance(node, Name)]


def takes_arithmetic(name: str, *nodes: Node) -> bool:
    """Whether fuzzy arithmetic gives the nodes' product for a fuzzy `name`. In s / (1 + s) it lets the two s differ."""
    is_scaled = any(isinstance(node, Transform) and name in names_in(node) for node in walk(*nodes))
    return names_in(*nodes).count(name) == 1 and not is_scaled


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    result = function(*arguments)
    return 1.0 * result if function in COMPARISONS.values() else result


@dataclass(frozen=True)
class Scope:
    """What the names stand for, and what the transforms have learned. `call` applies a listed function."""

    names: Mapping[str, Any]
    state: dict[str, State]
    call: Callable[..., Any] = _call

    def value(self, node: Node) -> Any:
        """Numbers for the rows, a categorical column, or the several columns of a basis."""
        if isinstance(node, Name):
            return self.names[node.name]
        if isinstance(node, Transform):
            argument = self.value(node.argument) if node.function == "C" else self._numbers(node.argument)
            return transformed(node.function, argument, node.options, self.state.setdefault(node.text, {}))
        if not isinstance(node, Call):
            return np.float64(node)
        if isinstance(level := node.arguments[-1], str):
            return _call(node.function, _has_level(self.value(node.arguments[0]), level), True)
        return self.call(node.function, *map(self._numbers, node.arguments))

    def _numbers(self, node: Node) -> Any:
        value = self.value(node)
        if isinstance(value, pd.Categorical | Basis):
            raise InputError("a category or a basis stands for several columns, so it takes no part in arithmetic.")
        return value


def _has_level(column: Any, level: str) -> Any:
    if not isinstance(column, pd.Categorical):
        raise InputError(f"only a categorical column can be compared with the text {level!r}.")
    levels = [str(each) for each in column.categories]
    if level not in levels:
        raise unknown("level", level, levels)
    return column.codes == levels.index(level)
