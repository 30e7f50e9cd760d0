"""Turn the user's X, y and weights into a checked Sample."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_complex_dtype, is_numeric_dtype
from scipy.sparse import csc_array, issparse
from sklearn.utils import column_or_1d

from fuzzymodels.common.arrays import Floats, Ints
from fuzzymodels.common.checks import check_aligned, check_finite, checked_weights, row_labels
from fuzzymodels.common.errors import InputError
from fuzzymodels.data.frames import in_pandas
from fuzzymodels.data.sample import INTERCEPT, Inputs, Sample
from fuzzymodels.matrices.storage import Matrix
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.scalar import FuzzyNumber

MOST_TERMS = 5000


@dataclass(frozen=True)
class Features:
    """The columns that a model was fitted on. `levels` has those of each categorical column."""

    names: list[Hashable]
    levels: dict[Hashable, list[Any]]
    by_name: bool

    @classmethod
    def of(cls, table: Any) -> "Features":
        if not isinstance(table, pd.DataFrame):
            return cls([f"x{column}" for column in range(table.shape[1])], {}, by_name=False)
        categorical = [(n, d) for n, d in table.dtypes.items() if isinstance(d, pd.CategoricalDtype)]
        for name, dtype in categorical:
            if dtype.categories.dtype.kind == "O" and any(isinstance(each, FuzzyNumber) for each in dtype.categories):
                raise InputError(
                    f"The categories of column {name!r} are fuzzy numbers, as `map` leaves them. "
                    "Make it a fuzzy column with .astype('fuzzy')."
                )
        return cls(table.columns.tolist(), {n: d.categories.tolist() for n, d in categorical}, by_name=True)

    @property
    def terms(self) -> list[Hashable]:
        """A term for each column, and for each level of a categorical column."""
        terms: list[Hashable] = []
        for name in self.names:
            terms += [f"{name}={level}" for level in self.levels[name]] if name in self.levels else [name]
        return terms

    @property
    def term_counts(self) -> dict[Hashable, int]:
        return {name: len(self.levels[name]) if name in self.levels else 1 for name in self.names}

    @property
    def parameters(self) -> dict[str, float]:
        """The values of a formula's parameters."""
        return {}

    def selected(self, table: Any, owner: str) -> Any:
        """The table with these columns, in their order."""
        if self.by_name and isinstance(table, pd.DataFrame):
            if table.columns.tolist() != self.names:
                if missing := [name for name in self.names if name not in table.columns]:
                    is_row = set(missing) <= set(table.index[:MOST_TERMS])
                    advice = " For one row, pass X.iloc[[i]], not X.iloc[i]." if is_row else ""
                    raise InputError(f"X lacks the columns {missing}, which the model was fitted on.{advice}")
                table = table[self.names]
        elif table.shape[1] != len(self.names):
            raise InputError(
                f"X has {table.shape[1]} features, but {owner} is expecting {len(self.names)} features as input."
            )
        return table

    def read(self, table: Any, owner: str = "the model") -> Inputs:
        rows, table = row_labels(table, len(table)), self.selected(table, owner)
        dtypes = table.dtypes.tolist() if isinstance(table, pd.DataFrame) else [table.dtype]
        if not self.levels and all(map(_is_real, dtypes)):
            centers = table.to_numpy(dtype=float) if isinstance(table, pd.DataFrame) else np.asarray(table, float)
            check_finite(centers, self.names, rows)
            return Inputs.of([centers.T], {})
        frame, pieces, fuzzy = pd.DataFrame(table), list[Matrix](), {}
        for position, name in enumerate(self.names):
            if name in self.levels:
                pieces.append(_one_hot(frame.iloc[:, position], name, self.levels[name]))
                continue
            values = checked_column(frame.iloc[:, position], name, rows)
            if values.area.any():
                fuzzy[sum(piece.shape[0] for piece in pieces)] = values
            pieces.append(values.center[None, :])
        return Inputs.of(pieces, fuzzy)

    def mapped(self, terms: list[Hashable], function: Callable[[Floats], Any]) -> "Features":
        """Return features whose named `terms` are the columns of `function(inputs)`, for these crisp inputs."""
        return MappedFeatures(self.names, self.levels, self.by_name, self, list(terms), function)


@dataclass(frozen=True)
class MappedFeatures(Features):
    """These terms come from a function, so they cannot be embedded. Only those of a `KernelMap` can be saved."""

    source: Features
    labels: list[Hashable]
    function: Callable[[Floats], Any]

    @property
    def terms(self) -> list[Hashable]:
        return list(self.labels)

    @property
    def term_counts(self) -> dict[Hashable, int]:
        return dict.fromkeys(self.labels, 1)

    @property
    def parameters(self) -> dict[str, float]:
        return self.source.parameters

    def read(self, table: Any, owner: str = "the model") -> Inputs:
        inputs = self.source.read(table, owner)
        if inputs.fuzzy:
            raise InputError(
                f"{self.source.terms[min(inputs.fuzzy)]!r} is fuzzy, but mapped features take crisp inputs."
            )
        values, shape = np.asarray(self.function(inputs.centers), dtype=float), (len(inputs), len(self.labels))
        if values.shape != shape:
            raise InputError(f"The function of the features must give the shape {shape}, not {values.shape}.")
        check_finite(values, self.labels, row_labels(table, len(table)))
        return Inputs.of([values.T], {})


def as_table(X: Any) -> Any:
    """Return X as a DataFrame or a two-dimensional array."""
    if issparse(X):
        raise InputError("X is a sparse matrix, which is not supported: pass X.toarray().")
    X = in_pandas(X)
    if isinstance(X, pd.Series | FuzzyArray):
        name = getattr(X, "name", None)
        X = pd.DataFrame({"x0": X}) if isinstance(X, FuzzyArray) else X.to_frame("x0" if name is None else name)
    if not isinstance(X, pd.DataFrame):
        try:
            X = pd.DataFrame(X) if isinstance(X, Mapping) else _as_array(X)
        except ValueError as error:
            raise InputError(f"X is not a table with rows of equal length: {error}") from None
        if X.ndim != 2:
            raise InputError(f"X must have rows and columns, not the shape {X.shape}. Reshape your data.")
    if isinstance(X, pd.DataFrame):
        _check_names(X.columns)
    if X.shape[0] == 0:
        raise InputError("X is empty: it has no rows.")
    if X.shape[1] == 0 and not isinstance(X, pd.DataFrame):  # X[[]] asks for the intercept alone
        raise InputError(f"X is empty: it has 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    return X


def _check_names(names: pd.Index) -> None:
    if not names.is_unique:
        raise InputError(f"X has two columns named {names[names.duplicated()][0]!r}.")
    if names.nlevels == 1 and names.hasnans:
        raise InputError("X has a column without a name.")
    if any(isinstance(name, tuple) for name in names):
        raise InputError("X has several levels of column names: flatten them to one.")


def checked_column(values: Any, name: Hashable, rows: pd.Index) -> FuzzyArray:
    """A column of finite crisp or fuzzy numbers."""
    if is_complex_dtype(values):
        raise InputError(f"Complex data not supported: column {name!r}.")
    try:
        if values.dtype.kind in "mM":
            raise TypeError("it holds dates or times")
        column = FuzzyArray._from_sequence(values.astype(float) if _is_real(values.dtype) else values)
    except TypeError as error:
        is_text = "string" in infer_dtype(values) or infer_dtype(values) == "mixed"
        text = [row for row, value in zip(rows, values, strict=True) if isinstance(value, str)] if is_text else []
        where = f" (row {text[0]}). Leave it out, or mark an input with .astype('category')" if text else ""
        raise InputError(f"Column {name!r} is not numeric: {error}{where}.") from None
    for part in column.parts:
        check_finite(part, [name], rows)
    return column


def checked_output(y: Any, X: Any) -> FuzzyArray:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    y = in_pandas(y)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series | FuzzyArray):
        try:
            y = _as_array(y)
            y = y if y.ndim == 1 else column_or_1d(y, warn=True)
        except ValueError as error:
            raise InputError(f"y must be one column; make it fuzzy with fm.triangular or the like. {error}") from None
    if len(y) != len(X):
        raise InputError(f"X has {len(X)} rows, but y has {len(y)}.")
    check_aligned(X=X, y=y)
    return checked_column(y, output_name(y), row_labels(X if isinstance(X, pd.DataFrame) else y, len(y)))


def output_name(y: Any) -> str:
    y = in_pandas(y)
    name = y.columns[0] if isinstance(y, pd.DataFrame) else getattr(y, "name", None)
    return "y" if name is None else str(name)


def check_term_count(counts: Mapping[Hashable, int]) -> None:
    """`counts` has the number of terms that each column, or each term of a formula, makes."""
    if (total := sum(counts.values())) > MOST_TERMS:
        name = max(counts, key=counts.__getitem__)
        cause = f" {name!r} alone makes {counts[name]:,}, one for each level. If it labels the rows, leave it out."
        cause = cause if counts[name] > 1 else ""
        raise InputError(f"The model would have {total:,} terms, and the limit is {MOST_TERMS:,}.{cause}")


def checked_sample(features: Features, x: Inputs, fit_intercept: bool, table: Any, given: tuple[Any, ...]) -> Sample:
    """`x` is what the features read in the table, and `given` has X, y and any weights."""
    y, sample_weight = given[1], given[2] if given[2:] else None
    check_term_count(features.term_counts)
    if fit_intercept and INTERCEPT in features.terms:
        raise InputError(f"X has a column named {INTERCEPT!r}: rename it, or pass fit_intercept=False.")
    terms = [INTERCEPT, *features.terms] if fit_intercept else features.terms
    if not terms:
        raise InputError("The model has no term: X has no column, and there is no intercept.")
    if len(set(map(str, terms))) < len(terms):
        raise InputError(f"Two terms would be named {Counter(map(str, terms)).most_common(1)[0][0]!r}.")
    output = checked_output(y, table)
    labels = row_labels(table if isinstance(table, pd.DataFrame) else y, len(x))
    check_aligned(X=table, y=y, sample_weight=sample_weight)
    sample = Sample(terms, x, output, None, pd.RangeIndex(len(x)), labels, features, given)
    return sample if sample_weight is None else sample.weighted(checked_weights(sample_weight, labels))


def _as_array(values: Any) -> Any:
    if np.ma.isMaskedArray(values):
        return np.ma.filled(values.astype(float), np.nan)
    array = np.asarray(values)
    return np.asarray(values, dtype=object) if array.dtype.kind == "U" else array  # or a level makes numbers text


def _is_real(dtype: Any) -> bool:
    return dtype.kind in "biuf" and (isinstance(dtype, np.dtype) or is_numeric_dtype(dtype))


def level_codes(values: pd.Series, name: Hashable, levels: list[Any]) -> Ints:
    codes: Ints = pd.Index(levels).get_indexer(values)
    if (codes < 0).any():
        row = int(codes.argmin())
        raise InputError(
            f"Column {name!r} has {values.iloc[row]!r} in row {values.index[row]}, which is none of its "
            f"levels {levels[:20]}."
        )
    return codes


def _one_hot(values: pd.Series, name: Hashable, levels: list[Any]) -> Matrix:
    """Every level gets a column. Were one dropped, its band could be no wider than any other level's."""
    codes = level_codes(values, name, levels)
    return csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), shape=(len(levels), len(codes)))
