"""A formula makes features from the user's columns. See docs/formulas.md."""

import math
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.checks import LARGEST, check_finite, row_labels
from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.data.factors import Scope, names_in
from fuzzymodels.data.inputs import Features, check_term_count, checked_column, level_codes
from fuzzymodels.data.products import each_column, fuzzy_columns_of, fuzzy_input_of, labels_by_factor
from fuzzymodels.data.sample import Inputs, suits_sparse_storage
from fuzzymodels.data.syntax import Parsed, Term, parse
from fuzzymodels.data.transforms import State
from fuzzymodels.matrices.storage import Matrix, is_mostly_zero, numbers_of, sparse_row
from fuzzymodels.numbers.array import FuzzyArray

Values = dict[str, float]  # of a formula's parameters


@dataclass(frozen=True)
class Columns:
    """These are the checked columns that a formula uses, by name: each crisp, fuzzy or categorical."""

    by_name: dict[str, Any]
    rows: pd.Index

    def take(self, rows: Any) -> "Columns":
        return Columns({name: values[rows] for name, values in self.by_name.items()}, self.rows[rows])

    @property
    def fuzzy(self) -> list[str]:
        return [name for name, values in self.by_name.items() if isinstance(values, FuzzyArray)]

    def centers(self) -> "Columns":
        return replace(self, by_name=self.by_name | {name: self.by_name[name].center for name in self.fuzzy})


@dataclass(frozen=True)
class Formula(Features):
    """`names` has only those columns of a DataFrame that are used. `fuzzy` has those that were fuzzy in training.

    `state` is what the transforms learned there, and `values` has a number for each parameter.
    """

    text: str
    labels: list[str]
    fuzzy: list[str]
    state: dict[str, State]
    values: Values

    @classmethod
    def learned(cls, text: str, table: Any, values: Values, rows: Any) -> "Formula":
        """Read the formula, and let its transforms learn from these rows of the table."""
        every = Features.of(table)
        names = [str(name) for name in every.names]
        parsed = parse(text, tuple(names), strict=True)
        _check_names(parsed, names, values)
        used = [name for name in every.names if str(name) in parsed.names or not every.by_name]
        levels = {name: found for name in used if (found := every.levels.get(name) or _words(table, name, parsed))}
        formula = cls(used, levels, every.by_name, text, [], [], {}, values)
        columns = formula.columns(table)
        scope = formula.scope(columns.take(rows).centers())
        by_term = []
        for term in parsed.terms:
            with _naming(term):
                fuzzy_input_of(term, columns.by_name | values)
                by_term.append((_text_of(term), labels_by_factor(term, scope)))
        check_term_count({text: math.prod(map(len, labels)) for text, labels in by_term})
        formula.labels.extend(":".join(chosen) for _, labels in by_term for chosen in product(*labels))
        return replace(formula, fuzzy=columns.fuzzy)

    @property
    def parsed(self) -> Parsed:
        return parse(self.text, tuple(map(str, self.names)))

    @property
    def terms(self) -> list[Hashable]:
        return list(self.labels)

    @property
    def term_counts(self) -> dict[Hashable, int]:
        return dict.fromkeys(self.labels, 1)

    @property
    def parameters(self) -> Values:
        return dict(self.values)

    def check(self) -> None:
        """Check a formula from a file. Without its state, a transform would learn anew from the rows to predict."""
        _check_names(self.parsed, [str(name) for name in self.names], self.values)
        if self.state.keys() != {transform.text for transform in self.parsed.transforms}:
            raise ValueError("its formula does not match what it learned")

    def at(self, values: Values) -> "Formula":
        return replace(self, values=self.values | values)

    def read(self, table: Any, owner: str = "the model") -> Inputs:
        return self.inputs(self.columns(table, owner))

    def columns(self, table: Any, owner: str = "the model") -> Columns:
        rows = row_labels(table, len(table))
        frame = pd.DataFrame(self.selected(table, owner), copy=False)
        by_name: dict[str, Any] = {}
        for position, name in enumerate(self.names):
            if name in self.levels:
                codes = level_codes(frame.iloc[:, position], name, self.levels[name])
                by_name[str(name)] = pd.Categorical.from_codes(codes, pd.Index(self.levels[name], dtype=object))
            elif str(name) in self.parsed.names:
                values = checked_column(frame.iloc[:, position], name, rows)
                by_name[str(name)] = values if values.area.any() else values.core_low
        return Columns(by_name, rows)

    def scope(self, columns: Columns) -> Scope:
        return Scope(columns.by_name | {name: np.float64(value) for name, value in self.values.items()}, self.state)

    def inputs(self, columns: Columns) -> Inputs:
        """Return the terms in every row. A row in which one is undefined raises, and is never dropped."""
        inputs = self.unchecked_inputs(columns)
        numbers = numbers_of(inputs.stored)
        if not np.vdot(numbers, numbers) < LARGEST**2:
            for column, label in enumerate(self.labels):
                self._check_term(label, inputs.column(column).center, columns.rows)
        return inputs

    def _check_term(self, label: str, values: Floats, rows: pd.Index) -> None:
        if not (is_finite := np.isfinite(values)).all():
            given = "".join(f", with {name} = {value:g}" for name, value in self.values.items())
            raise InputError(f"The term {label} has no finite value in row {rows[is_finite.argmin()]}{given}.")
        check_finite(values, [label], rows)

    def unchecked_inputs(self, columns: Columns) -> Inputs:
        """Return the terms, with NaN or an infinity where a crisp term is undefined."""
        scope, count = self.scope(columns), len(columns.rows)
        pieces: list[Matrix] = []
        fuzzy = {}
        is_large = suits_sparse_storage(count, len(self.labels))
        for term in self.parsed.terms:
            with _naming(term):
                name = fuzzy_input_of(term, scope.names) if columns.fuzzy else None
                term_columns = each_column(term, scope) if name is None else fuzzy_columns_of(term, scope, name)
                for _, values in term_columns:
                    if isinstance(values, FuzzyArray) and values.area.any():
                        fuzzy[len(pieces)] = values
                    piece = np.asarray(values.center if isinstance(values, FuzzyArray) else values, dtype=float)
                    piece = piece[None, :] if piece.shape == (count,) else np.broadcast_to(piece, (1, count)).copy()
                    pieces.append(sparse_row(piece[0]) if is_large and is_mostly_zero(piece) else piece)
        return Inputs.of(pieces or [np.empty((0, count))], fuzzy)


def _text_of(term: Term) -> str:
    return ":".join(factor.label for factor in term)


@contextmanager
def _naming(term: Term) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (ValueError, TypeError, ArithmeticError, LookupError) as error:  # the last three from a transform's options
        raise InputError(f"In the term {_text_of(term)}: {error}") from None


def _words(table: Any, name: Hashable, parsed: Parsed) -> list[str]:
    """Return the levels of a column of text. Outside C(), one that holds a number counts as mistyped numbers."""
    if not isinstance(table, pd.DataFrame) or infer_dtype(table[name]) != "string":
        return []
    levels = pd.Series(table[name].dropna().unique())
    holds_number = pd.to_numeric(levels, errors="coerce").notna().any()
    return [] if holds_number and str(name) not in parsed.categories else sorted(levels)


def _check_names(parsed: Parsed, columns: list[str], parameters: Mapping[str, float]) -> None:
    for name in parsed.names:
        if name not in columns and name not in parameters:
            raise unknown("column or parameter in the formula:", name, [*columns, *parameters])
        if columns.count(name) > 1:
            raise InputError(f"X has two columns named {name!r}.")
    for name in parameters:
        if name in columns:
            raise InputError(f"{name!r} is both a parameter and a column of X: rename one.")
        if name not in parsed.names:
            raise InputError(f"The parameter {name!r} is not in the formula.")
    for transform in parsed.transforms:
        if inside := [name for name in names_in(transform.argument) if name in parameters]:
            raise InputError(f"{transform.text} learns from the data, so it cannot hold the parameter {inside[0]!r}.")
    for factor in (factor for term in parsed.terms for factor in term):
        if (names := set(names_in(factor.expr))) and names <= parameters.keys():
            raise InputError(
                f"The factor {factor.label} holds a parameter but no column. Between terms, + * and / are the "
                "formula's own operators: put arithmetic inside I(), as in I(s / (half + s))."
            )
