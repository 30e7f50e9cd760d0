"""This module reads and evaluates the arithmetic in a formula, such as `exp(-k * t)`.

The text is parsed as Python but never run as Python: it becomes an Expr, with these leaves:

    ["name", name]              a column or a parameter
    ["level", name, level]      1 where a categorical column has that level, and otherwise 0
    ["transform", transform]    a function that learns from the training rows
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.data.transforms import TRANSFORMS, Basis, State, transformed
from fuzzymodels.expressions.expr import LEAVES, Apply, Expr, evaluate, on_arrays

# A formula calls a function by numpy's name, and this table gives the operation's.
FUNCTIONS = {
    **{name: name for name in ("abs", "exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "sin", "cos", "tan")},
    **{"arcsin": "asin", "arccos": "acos", "arctan": "atan", "sinh": "sinh", "cosh": "cosh", "tanh": "tanh"},
    **{"maximum": "max", "minimum": "min"},
    "I": "+",  # The sum of one operand is that operand.
}
_OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**", ast.UAdd: "+", ast.USub: "neg"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="},
}


@dataclass(frozen=True)
class Transform:
    """A transform learns from the training rows. `text` is the call as written, and names what it learned."""

    function: str
    argument: Expr = field(hash=False)
    options: Mapping[str, Any] = field(hash=False)
    text: str


def checked_expr(code: ast.expr, unquote: Callable[[str], str]) -> Expr:
    """This turns a piece of Python, which must consist of listed things, into an Expr. `unquote` restores backticks."""

    def checked(*parts: ast.expr) -> list[Expr]:
        return [checked_expr(part, unquote) for part in parts]

    def equality(first: ast.expr, second: ast.expr) -> Expr:
        match first, second:
            case ast.Name(name), ast.Constant(str(level)):
                return ["level", unquote(name).strip("`"), level]
        return ["==", *checked(first, second)]

    text = unquote(ast.unparse(code))
    match code:
        case ast.Name(name):
            return ["name", unquote(name).strip("`")]
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.Attribute(ast.Name("np"), "pi"):
            return np.pi
        case ast.Compare(first, [ast.Eq()], [second]):
            return equality(first, second)
        case ast.Compare(first, [ast.NotEq()], [second]):
            return ["-", 1.0, equality(first, second)]
        case ast.UnaryOp(kind, only) if type(kind) in _OPERATORS:
            return [_OPERATORS[type(kind)], *checked(only)]
        case ast.BinOp(first, kind, second) | ast.Compare(first, [kind], [second]) if type(kind) in _OPERATORS:
            return [_OPERATORS[type(kind)], *checked(first, second)]
        case ast.BinOp(op=ast.BitXor()):
            raise InputError(f"In {text}, write the power with **.")
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), arguments, keywords):
            if name in TRANSFORMS and arguments:
                argument = checked_expr(arguments[0], unquote)
                return ["transform", Transform(name, argument, _options(name, code, text), text)]
            if name not in FUNCTIONS and name not in TRANSFORMS:
                raise unknown("function in the formula:", unquote(name), [*TRANSFORMS, *FUNCTIONS])
            count = 2 if name in ("maximum", "minimum") else 1
            if keywords or len(arguments) != count:
                raise InputError(f"In {text}, {name}() takes {'one argument' if count == 1 else 'two arguments'}.")
            return [FUNCTIONS[name], *checked(*arguments)]
    raise InputError(
        f"A formula cannot hold {text}: it takes only names, numbers, + - * / **, single comparisons and listed "
        "functions. Put an unusual column name between backticks."
    )


def _options(function: str, call: ast.Call, text: str) -> dict[str, Any]:
    names = TRANSFORMS[function]
    given: dict[Any, ast.expr] = dict(zip(names, call.args[1:], strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords}
    if len(given) < len(call.args) - 1 + len(call.keywords) or not given.keys() <= set(names):
        raise InputError(f"In {text}, {function}() takes {', '.join(['a column', *names])} and no more.")
    try:
        return {name: ast.literal_eval(value) for name, value in given.items()}
    except (ValueError, TypeError):
        raise InputError(f"In {text}, the options of {function}() must be plain values, such as 4 or [1, 2].") from None


def walk(*exprs: Expr) -> Iterator[list[Any]]:
    """The walk visits every operation and every leaf, also those in a transform's argument."""
    for expr in exprs:
        if isinstance(expr, list):
            yield expr
            if expr[0] == "transform":
                yield from walk(expr[1].argument)
            else:
                yield from walk(*expr[1:])


def names_in(*exprs: Expr) -> list[str]:
    """The list has each column and each parameter as often as it stands there."""
    return [expr[1] for expr in walk(*exprs) if expr[0] in ("name", "level")]


def transforms_in(*exprs: Expr) -> list[Transform]:
    return [expr[1] for expr in walk(*exprs) if expr[0] == "transform"]


def takes_arithmetic(name: str, *exprs: Expr) -> bool:
    """Fuzzy arithmetic is exact if `name` stands once, in no transform. In s / (1 + s) it lets the two s differ."""
    is_scaled = any(name in names_in(transform.argument) for transform in transforms_in(*exprs))
    return names_in(*exprs).count(name) == 1 and not is_scaled


@dataclass(frozen=True)
class Scope:
    """A scope says what the names stand for, what the transforms have learned, and what the operations mean."""

    names: Mapping[str, Any]
    state: dict[str, State]
    apply: Apply = on_arrays

    def value(self, expr: Expr) -> Any:
        """The value is numbers for the rows, a categorical column, or the several columns of a basis."""
        if isinstance(expr, list) and expr[0] in LEAVES:
            return self.leaf(*expr)
        return self.numbers(expr)

    def numbers(self, expr: Expr) -> Any:
        """This is `value` for an Expr that must be a single column."""
        return evaluate(expr, self._single_column, self.apply)

    def leaf(self, kind: str, what: Any, level: str = "") -> Any:
        if kind == "name":
            return self.names[what]
        if kind == "level":
            column = self.names[what]
            position = level_position(column, level)
            return 1.0 * (column.codes == position)
        argument = self.value(what.argument) if what.function == "C" else self.numbers(what.argument)
        return transformed(what.function, argument, what.options, self.state.setdefault(what.text, {}))

    def _single_column(self, *entry: Any) -> Any:
        value = self.leaf(*entry)
        if isinstance(value, pd.Categorical | Basis):
            raise InputError("a category or a basis stands for several columns, so it takes no part in arithmetic.")
        return value


def level_position(column: Any, level: str) -> int:
    if not isinstance(column, pd.Categorical):
        raise InputError(f"only a categorical column can be compared with the text {level!r}.")
    levels = [str(each) for each in column.categories]
    if level not in levels:
        raise unknown("level", level, levels)
    return levels.index(level)
