"""This module turns the text of a formula into its terms. formulaic expands the operators, and nothing is evaluated."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache
from keyword import iskeyword
from typing import Any

from fuzzymodels.common.errors import InputError
from fuzzymodels.data.factors import Transform, checked_expr, names_in, transforms_in
from fuzzymodels.data.inputs import MOST_TERMS
from fuzzymodels.expressions.expr import Expr

# formulaic garbles some names between backticks, and Python changes some letters outside ASCII, such as the micro sign.
_UNUSUAL = re.compile(r"""'[^']*'|"[^"]*"|`(?P<quoted>[^`]+)`|(?P<foreign>\w*[^\W\x00-\x7f]\w*)""")
_STAND_IN = re.compile(r"_quoted_(\d+)_")


@dataclass(frozen=True)
class Factor:
    label: str
    expr: Expr


Term = tuple[Factor, ...]  # their product


@dataclass(frozen=True)
class Parsed:
    terms: tuple[Term, ...]
    has_intercept: bool

    @property
    def exprs(self) -> list[Expr]:
        return [factor.expr for term in self.terms for factor in term]

    @property
    def names(self) -> list[str]:
        """List the names of the columns and the parameters."""
        return list(dict.fromkeys(names_in(*self.exprs)))

    @property
    def categories(self) -> list[str]:
        """List the columns that stand in C() and nowhere else."""
        arguments = [transform.argument for transform in self.transforms if transform.function == "C"]
        inside = [name for name in self.names for argument in arguments if argument == ["name", name]]
        return [name for name in self.names if inside.count(name) == names_in(*self.exprs).count(name)]

    @property
    def transforms(self) -> list[Transform]:
        return transforms_in(*self.exprs)


@lru_cache(maxsize=64)
def parse(text: str, columns: tuple[str, ...], intercept: bool = True, *, strict: bool = False) -> Parsed:
    """A dot stands for `columns`. `intercept` holds unless the formula says otherwise with a 1 or a 0.

    `strict` refuses an operator that does nothing, and needs all columns, also those that the formula removes.
    """
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser
    from formulaic.parser.algos import tokenize

    from fuzzymodels.data.expansion import BoundedOperators

    names = _StandIns()
    parser = DefaultFormulaParser(BoundedOperators(), include_intercept=intercept)
    context = {
        "__formulaic_variables_available__": [names.quote(column) for column in columns],
        "__formulaic_variables_used_lhs__": [],
    }
    try:
        plain = names.quote_all(text)
        _check_tokens(list(tokenize(plain)), names)
        found = parser.get_terms(plain, context=context).root
        if strict:
            _refuse_idle_operators(parser.get_ast(plain, context=context), context, names)
        by_degree = sorted((term for term in found if term != "1"), key=lambda term: term.degree)
        if len(by_degree) > MOST_TERMS:
            raise InputError(f"The formula has {len(by_degree):,} terms, and the limit is {MOST_TERMS:,}.")
        terms = [tuple(_factor(factor, names) for factor in term.factors) for term in by_degree]
    except InputError:
        raise
    except (FormulaicError, SyntaxError, ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        reason = names.unquote(str(getattr(error, "msg", error)).partition("\n")[0])
        raise InputError(f"Cannot read the formula {text!r}: {reason}") from None
    if not found:
        raise InputError(f"The formula {text!r} has no term, and no intercept.")
    return Parsed(tuple(terms), has_intercept=len(terms) < len(found))


class _StandIns:
    """A plain identifier stands in for each name that is none."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def quote(self, name: str) -> str:
        if name.isascii() and name.isidentifier() and not iskeyword(name) and not _STAND_IN.search(name):
            return name
        if name not in self._names:
            self._names.append(name)
        return f"_quoted_{self._names.index(name)}_"

    def quote_all(self, formula: str) -> str:
        return _UNUSUAL.sub(lambda found: self.quote(found[found.lastgroup]) if found.lastgroup else found[0], formula)

    def unquote(self, text: str) -> str:
        written = (name if name.isidentifier() else f"`{name}`" for name in self._names)
        known = {f"_quoted_{number}_": name for number, name in enumerate(written)}
        return _STAND_IN.sub(lambda found: known.get(found[0], found[0]), text)


def _check_tokens(tokens: list[Any], names: _StandIns) -> None:
    """Refuse what is no right-hand side, and any code that is not listed, before formulaic parses it."""
    if not tokens:
        raise InputError("The formula is empty.")
    for token in tokens:
        if token.kind.value == "operator" and set(token.token) & set("~|"):
            raise InputError("A formula is one right-hand side, such as 'log(a) + b', with no ~ or |.")
        if token.kind.value == "python":
            _expr(token.token, names)


def _refuse_idle_operators(tree: Any, context: dict[str, Any], names: _StandIns) -> None:
    """Between terms, a**2 and a - b both mean a. Whoever writes them means arithmetic, or has misspelt a name."""
    pending = [tree]
    while pending:
        node = pending.pop()
        operands = getattr(node, "args", ())
        pending += operands
        if len(operands) != 2 or node.operator.symbol not in ("-", "**", "^"):
            continue
        left, right = ([term for term in _terms(side, context) if term != "1"] for side in operands)
        if node.operator.symbol != "-" and len(left) == 1:
            name = names.unquote(str(left[0]))
            raise InputError(
                f"In a formula, a power of the one term {name} is that term. Write I({name}**2) or the like."
            )
        if node.operator.symbol == "-" and right and set(left).isdisjoint(right):
            raise InputError(
                f"The formula removes {names.unquote(str(right[0]))}, which is none of its terms. For a difference, "
                "write I(a - b)."
            )


def _terms(node: Any, context: dict[str, Any]) -> Any:
    found = node.to_terms(context=context)
    return getattr(found, "root", found)


def _expr(code: str, names: _StandIns) -> Expr:
    return checked_expr(ast.parse(code.strip(), mode="eval").body, names.unquote)


def _factor(factor: Any, names: _StandIns) -> Factor:
    label = names.unquote(factor.expr)
    if factor.eval_method.value == "lookup":
        return Factor(label.strip("`"), ["name", label.strip("`")])
    expr = _expr(factor.expr, names)
    match expr:
        case ["transform", Transform("C")]:  # Its levels are named as those of a categorical column.
            label = label.removeprefix("C(").removesuffix(")").strip("`")
    return Factor(label, expr)
