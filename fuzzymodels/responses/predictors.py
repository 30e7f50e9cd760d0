"""A predictor is a response with numbers for its variables. It holds no code, so it can be saved."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.arrays import Floats, blocks
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.sample import Inputs
from fuzzymodels.expressions.expr import Expr, check, evaluate
from fuzzymodels.expressions.styles import Style, as_text
from fuzzymodels.matrices.storage import Matrix, is_dense
from fuzzymodels.numbers.arithmetic import TNorm, negative, plus, times
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import trapezoidal
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid, part_of

_BLOCK, _EXPR_BLOCK = 8192, 32768  # A prediction takes this many rows at a time.
_CACHED_ENTRIES = 65_536


@dataclass(frozen=True, eq=False)
class Predictor:
    """`terms` names the inputs, after "intercept" if there is one. `parts` names what was estimated."""

    terms: list[Hashable]
    parts: list[str]

    def predict(self, x: Inputs) -> FuzzyArray:
        raise NotImplementedError

    def unclipped(self, x: Inputs) -> Trapezoid[Floats]:
        """This is the output as the model states it, where `predict` would lift a negative spread or order a core."""
        return self.predict(x)

    def estimates(self) -> dict[tuple[Hashable, str], float]:
        """The result has every estimated number, by term and part."""
        raise NotImplementedError

    def equation(self, name: str, has_intercept: bool, style: Style) -> str:
        raise NotImplementedError

    def as_data(self) -> dict[str, Any]:
        """`predictor_from` makes the predictor again from this data."""
        raise NotImplementedError

    def coefficients(self) -> FuzzyArray:
        raise AttributeError("This model has no fuzzy coefficients. Its numbers are in estimates_, by term and part.")

    def table(self) -> pd.DataFrame:
        """The table of the estimates has a row for each term and a column for each part."""
        estimates = self.estimates()
        terms = list(dict.fromkeys(term for term, _ in estimates))
        cells = [[estimates.get((term, part), np.nan) for part in self.parts] for term in terms]
        return pd.DataFrame(cells, pd.Index(terms, dtype=object, tupleize_cols=False), self.parts)


@dataclass(frozen=True, eq=False)
class Coefficients(Predictor):
    """The prediction is sum_j B_j x_j, under either t-norm."""

    numbers: FuzzyArray
    tnorm: TNorm

    def coefficients(self) -> FuzzyArray:
        return self.numbers

    def as_data(self) -> dict[str, Any]:
        by_term = zip(self.terms, np.transpose(self.numbers.parts).tolist(), strict=True)
        rows = [{"term": term, **dict(zip(PARTS, parts, strict=True))} for term, parts in by_term]
        return {"response": {"kind": "coefficients", "parts": self.parts, "tnorm": self.tnorm}, "coefficients": rows}

    def estimates(self) -> dict[tuple[Hashable, str], float]:
        values = {part: getattr(self.numbers, part).tolist() for part in self.parts}
        return {(term, part): values[part][j] for j, term in enumerate(self.terms) for part in self.parts}

    def predict(self, x: Inputs) -> FuzzyArray:
        inputs = x.width
        parts = np.array(self.numbers.parts)
        slopes = parts[:, len(self.terms) - inputs :]
        intercept = parts[:, 0] if len(self.terms) > inputs else np.zeros(4)
        one_by_one = list(range(inputs) if self.tnorm == "weakest" else x.fuzzy)
        crisp = slopes.copy()
        crisp[:, one_by_one] = 0.0
        result = np.empty((4, len(x)))
        if len(one_by_one) < inputs:
            _add_crisp_terms(Trapezoid(*intercept), Trapezoid(*crisp), x.stored, result)
        else:
            result[:] = intercept[:, None]
        if not one_by_one:
            return FuzzyArray(result)
        for rows in blocks(len(x), _BLOCK):
            output = Trapezoid(*result[:, rows])
            for column in one_by_one:
                product = times(Trapezoid(*slopes[:, column]), x.column(column, rows), self.tnorm)
                output = plus(output, product, self.tnorm)
            result[:, rows] = output.parts
        return FuzzyArray(result)

    def equation(self, name: str, has_intercept: bool, style: Style) -> str:
        summands = [f"({style.fuzzy(value)})" for value in self.numbers]
        for j in range(1 if has_intercept else 0, len(summands)):
            summands[j] = style.product(summands[j], style.name(self.terms[j]), self.tnorm)
        return style.sum(style.name(name), summands, self.tnorm)


def crisp_factors(b: Trapezoid[Matrix]) -> list[list[Matrix]]:
    """Under the min t-norm and for crisp x, sum_j B_j x_j is two matrix products: sum_j B_j x_j+ + (-B_j) x_j-.

    These are the factors of x+ and of x- in the sum's lower core end, its core's width, and its spreads. With the
    width, a point stays a point. The parts of b are numbers or linear forms, with a last axis over the terms.
    """
    return [_with_width(b), _with_width(negative(b))]


def _with_width(b: Trapezoid[Any]) -> list[Any]:
    return [b.core_low, b.core_high - b.core_low, b.left, b.right]


def _add_crisp_terms(intercept: Trapezoid[float], b: Trapezoid[Floats], x: Matrix, result: Floats) -> None:
    of_plus, of_minus = np.array(crisp_factors(b))
    constant = np.array(_with_width(intercept))[:, None]
    block_size = max(_CACHED_ENTRIES // x.shape[1], 1) if is_dense(x) else x.shape[0]
    for rows in blocks(x.shape[0], block_size):
        block = x[rows]
        x_plus = np.maximum(block, 0) if is_dense(x) else block.maximum(0)
        np.add(of_plus @ x_plus.T + constant, of_minus @ (x_plus - block).T, out=result[:, rows])
    result[1] += result[0]


@dataclass(frozen=True, eq=False)
class PartExpressions(Predictor):
    """Each part of the output is an Expr, in the inputs and in variables with the given keys and values."""

    keys: list[tuple[str, Hashable]]
    values: list[float]
    output: list[Expr]
    reads_fuzzy_inputs: bool

    def as_data(self) -> dict[str, Any]:
        variables = [{"name": n, "index": i, "value": v} for (n, i), v in zip(self.keys, self.values, strict=True)]
        own = {name: getattr(self, name) for name in ("parts", "terms", "output", "reads_fuzzy_inputs")}
        return {"response": {"kind": "trees", "variables": variables, **own}, "coefficients": []}

    def estimates(self) -> dict[tuple[Hashable, str], float]:
        pairs = zip(self.keys, self.values, strict=True)
        return {("" if index is None else index, name): value for (name, index), value in pairs}

    def predict(self, x: Inputs) -> FuzzyArray:
        return clipped(self.unclipped(x))

    def unclipped(self, x: Inputs) -> Trapezoid[Floats]:
        result = np.empty((4, len(x)))
        first_use = [self.output.index(expr) for expr in self.output]  # A triangle repeats an Expr.
        with np.errstate(all="ignore"):
            for rows in blocks(len(x), _EXPR_BLOCK):
                leaf = self.leaf_reader(partial(_term, x, rows), x.width)
                for part, first in enumerate(first_use):
                    result[part, rows] = evaluate(self.output[part], leaf) if first == part else result[first, rows]
        if not np.isfinite(result).all():
            raise InputError(f"The response is undefined at position {np.isfinite(result).all(axis=0).argmin()} of X.")
        return Trapezoid(*result)

    def leaf_reader(self, term: Callable[[int], Any], inputs: int) -> Callable[..., Any]:
        """The result is the `leaf` for `evaluate`. `term` gives each of the inputs, as a Trapezoid if it is fuzzy."""

        @cache
        def leaf(kind: str, position: int, part: str = "") -> Any:
            if kind == "variable":
                return self.values[position]
            x = term(position)
            if isinstance(x, Trapezoid) and part == "center" and not self.reads_fuzzy_inputs:
                raise InputError(f"{self.terms[position - inputs]!r} is fuzzy, but the model takes crisp inputs.")
            return part_of(x, part)

        return leaf

    def equation(self, name: str, has_intercept: bool, style: Style) -> str:
        inputs = self.terms[1:] if has_intercept else self.terms

        def leaf(kind: str, position: int, part: str = "") -> str:
            if kind == "variable":
                return style.number(self.values[position])
            return style.name(inputs[position], "" if part == "center" else part)

        low, high, left, right = (as_text(expr, leaf, style) for expr in self.output)
        lines = {"center": low} if low == high else {"core_low": low, "core_high": high}
        lines |= {"spread": left} if left == right else {"left": left, "right": right}
        return style.system({style.name(name, part): text for part, text in lines.items()})


def _term(x: Inputs, rows: slice, position: int) -> Any:
    column = x.column(position, rows)
    return column if position in x.fuzzy else np.ascontiguousarray(column.core_low)


def clipped(output: Trapezoid[Floats]) -> FuzzyArray:
    """A negative spread becomes 0, and a reversed core its middle."""
    if isinstance(output, FuzzyArray):
        return output
    parts = np.array(output.parts)
    parts[:2] = np.where(parts[0] > parts[1], parts[:2].mean(axis=0), parts[:2])
    parts[2:] = np.maximum(parts[2:], 0)
    return FuzzyArray(parts)


def predictor_from(data: dict[str, Any]) -> Predictor:
    response = data["response"]
    if response["kind"] == "coefficients":
        rows = data["coefficients"]
        numbers = trapezoidal(*([row[part] for row in rows] for part in PARTS))
        if not set(response["parts"]) <= {"center", "spread", *PARTS}:
            raise ValueError(f"{response['parts']} are no parts of a fuzzy number")
        return Coefficients([row["term"] for row in rows], response["parts"], numbers, response["tnorm"])
    keys = [(variable["name"], variable["index"]) for variable in response["variables"]]
    values = [variable["value"] for variable in response["variables"]]
    for expr in response["output"]:
        check(expr, len(keys), len(response["terms"]))
    return PartExpressions(
        response["terms"], response["parts"], keys, values, response["output"], response["reads_fuzzy_inputs"]
    )
