"""A column of fuzzy numbers is a pandas extension array."""

import math
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray, ExtensionDtype, no_default, register_extension_dtype, take
from pandas.api.indexers import check_array_indexer
from pandas.api.types import is_integer, is_list_like, is_scalar

from fuzzymodels.common.arrays import Bools, Floats, Ints
from fuzzymodels.numbers.arithmetic import Operators
from fuzzymodels.numbers.scalar import FuzzyNumber
from fuzzymodels.numbers.scaled import Scaled
from fuzzymodels.numbers.scales import LINEAR
from fuzzymodels.numbers.trapezoid import PARTS, Trapezoid

_REDUCTIONS = ("sum", "mean")
_WITH_SCALE = len(PARTS) + 1


@register_extension_dtype
class FuzzyDtype(ExtensionDtype):  # type: ignore[misc]
    """This is the pandas dtype "fuzzy"."""

    name = "fuzzy"
    type = FuzzyNumber
    na_value = np.nan

    @classmethod
    def construct_array_type(cls) -> Any:
        return FuzzyArray

    def __repr__(self) -> str:
        return "FuzzyDtype()"

    def __from_arrow__(self, column: Any) -> "FuzzyArray":
        from fuzzymodels.numbers.arrow import from_arrow

        return from_arrow(column)


class FuzzyArray(Operators, ExtensionArray):  # type: ignore[misc]
    """This column stores fuzzy numbers as a 4 x n array of their parts. A missing number is NaN in all four.

    If any number has a scale, a fifth row has the scales' codes; see `Scaled`.
    Make one with `triangular`, `trapezoidal`, `interval`, `from_vertices` or `crisp`, which check the parts.
    """

    dtype = FuzzyDtype()
    _readonly = False

    def __init__(self, parts: Floats) -> None:
        self._parts = parts

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> "FuzzyArray":
        if isinstance(scalars, pd.Series | pd.Index):
            scalars = scalars.array
        if isinstance(scalars, FuzzyArray):
            return scalars.copy() if copy else scalars
        values = np.asarray(scalars)
        if values.ndim != 1:
            raise TypeError(f"expected one column of numbers, not an array of shape {values.shape}")
        if values.dtype.kind not in "biuf":
            stored = np.array([_stored(value) for value in scalars], dtype=float).reshape(-1, _WITH_SCALE).T
            return cls((stored if stored[-1].any() else stored[:-1]).copy())
        parts = np.zeros((4, len(values)))
        parts[:2] = values
        parts[2:, np.isnan(parts[0])] = np.nan
        return cls(parts)

    @classmethod
    def _from_scalars(cls, scalars: Any, *, dtype: Any) -> "FuzzyArray":
        # pandas calls this on the results of map and agg, where crisp results must stay floats.
        if not all(isinstance(value, FuzzyNumber) or pd.isna(value) for value in scalars):
            raise TypeError("not all values are fuzzy numbers")
        return cls._from_sequence(scalars)

    @classmethod
    def _from_factorized(cls, values: Any, original: "FuzzyArray") -> "FuzzyArray":
        return cls._from_sequence(values)

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence["FuzzyArray"]) -> "FuzzyArray":
        height = max(len(array._parts) for array in to_concat)
        return cls(np.concatenate([array._padded(height) for array in to_concat], axis=1))

    def _padded(self, height: int) -> Floats:
        """Return what is stored, with a row for the linear scale's code if the height asks for one."""
        parts: Floats = self._parts
        return parts if len(parts) >= height else np.vstack([parts, np.full(len(self), LINEAR)])

    def __len__(self) -> int:
        return int(self._parts.shape[1])

    def __iter__(self) -> Iterator[Any]:
        return map(_scalar, self._parts.T.tolist())

    def __getitem__(self, key: Any) -> Any:
        key = self._checked_key(key)
        if is_integer(key):
            return _scalar(self._parts.T[key].tolist())
        result = FuzzyArray(self._parts[:, key])
        result._readonly = self._readonly and isinstance(key, slice)
        return result

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._readonly:
            raise ValueError("Cannot modify read-only array")
        key = self._checked_key(key)
        if is_integer(key) and is_list_like(value):
            raise ValueError("cannot set one element to a sequence")
        new = self._from_sequence(value if is_list_like(value) else [value])
        self._parts = self._padded(len(new._parts))
        self._parts[:, [key] if is_integer(key) else key] = new._padded(len(self._parts))

    def _checked_key(self, key: Any) -> Any:
        if isinstance(key, tuple):
            keys = [item for item in key if item is not Ellipsis]
            if len(keys) > 1:
                raise IndexError("too many indices for array")
            key = keys[0] if keys else Ellipsis
        if key is Ellipsis:
            return slice(None)
        if not (is_integer(key) or isinstance(key, slice) or is_list_like(key)):
            raise IndexError(
                "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
                "boolean arrays are valid indices"
            )
        return check_array_indexer(self, key)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a fuzzy array cannot become a numpy array without a copy")
        if dtype is not None and np.dtype(dtype).kind in "biufc":
            raise TypeError("Fuzzy numbers have no single value: use .center, .centroid or defuzzify().")
        scalars = np.fromiter(self, dtype=object, count=len(self))
        return scalars if dtype is None else scalars.astype(dtype, copy=False)

    def __arrow_array__(self, type: Any = None) -> Any:
        from fuzzymodels.numbers.arrow import to_arrow

        column = to_arrow(self)
        return column if type is None or type == column.type else column.storage.cast(type)

    def to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = no_default) -> Any:
        return super().to_numpy(dtype, copy=True, na_value=na_value)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, pd.Series | pd.Index | pd.DataFrame):
            return NotImplemented
        operand = self._operand(other)
        if operand is None:
            return np.zeros(len(self), dtype=bool)
        pairs = zip(self.straight.parts, operand.straight.parts, strict=True)
        return np.all([mine == theirs for mine, theirs in pairs], axis=0) & (self.codes == operand.codes)

    def _operand(self, other: object) -> Scaled | None:
        if isinstance(other, pd.Series | pd.Index | pd.DataFrame):
            return None
        try:
            operand = self._from_sequence(other) if is_list_like(other) else _single(other)
        except TypeError:
            return None
        if isinstance(operand, FuzzyArray) and len(operand) != len(self):
            raise ValueError(f"Lengths must match: {len(self)} and {len(operand)}.")
        return operand

    def _like(self, result: Trapezoid[Any]) -> "FuzzyArray":
        return FuzzyArray(np.array(result.parts))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and (result := self._function(ufunc)) is not None:
            return result
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def sum(self, *, skipna: bool = True, min_count: int = 0, **options: Any) -> Any:
        """The sum is that of the min t-norm: cores add, and so do spreads."""
        return self._reduce("sum", skipna=skipna, min_count=min_count, **options)

    def mean(self, *, skipna: bool = True, **options: Any) -> Any:
        return self._reduce("mean", skipna=skipna, **options)

    def _reduce(self, name: str, *, skipna: bool = True, keepdims: bool = False, **options: Any) -> Any:
        if name not in _REDUCTIONS:
            return super()._reduce(name, skipna=skipna, keepdims=keepdims, **options)
        one_group = np.zeros(len(self), dtype=np.intp)
        result = self._by_group(name, one_group, 1, skipna, options.get("min_count", 0))
        return result if keepdims else result[0]

    def _groupby_op(self, *, how: str, min_count: int, ngroups: int, ids: Ints, **options: Any) -> Any:
        if how == "cumsum":
            return self._running_sums(ids, options.get("skipna", True))
        if how not in _REDUCTIONS:
            return super()._groupby_op(how=how, min_count=min_count, ngroups=ngroups, ids=ids, **options)
        return self._by_group(how, ids, ngroups, options.get("skipna", True), min_count)

    def _accumulate(self, name: str, *, skipna: bool = True, **options: Any) -> Any:
        if name != "cumsum":
            return super()._accumulate(name, skipna=skipna, **options)
        return self._running_sums(np.zeros(len(self), dtype=np.intp), skipna)

    def _running_sums(self, ids: Ints, skipna: bool) -> "FuzzyArray":
        """Return the running sum within each group. A row whose id is negative is in none."""
        groups = pd.DataFrame(np.transpose(self.parts)).groupby(np.where(ids < 0, np.nan, ids))
        core_low, core_high, left, right = groups.cumsum(skipna=skipna).to_numpy().T
        return FuzzyArray(np.array([core_low, np.maximum(core_low, core_high), left, right]))

    def _by_group(self, how: str, ids: Ints, groups: int, skipna: bool, min_count: int) -> "FuzzyArray":
        """The result has the sum or the mean of each group. A row whose id is negative is in none."""
        used = (ids >= 0) & ~(self.isna() & skipna)
        counts = np.bincount(ids[used], minlength=groups)
        parts = np.array([np.bincount(ids[used], part[used], groups) for part in self.parts], dtype=float)
        if how == "mean":
            parts /= np.where(counts > 0, counts, np.nan)
        parts[:, counts < min_count] = np.nan
        return FuzzyArray(parts)

    @property
    def nbytes(self) -> int:
        return int(self._parts.nbytes)

    def isna(self) -> Bools:
        missing: Bools = np.isnan(self._parts[0])
        return missing

    def copy(self) -> "FuzzyArray":
        return FuzzyArray(self._parts.copy())

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> "FuzzyArray":
        filler = _single(fill_value if allow_fill else None)
        fills = zip(self._padded(len(filler.stored)), _stored(fill_value if allow_fill else None), strict=False)
        taken = [take(part, indices, allow_fill=allow_fill, fill_value=fill) for part, fill in fills]
        return FuzzyArray(np.array(taken))

    def _values_for_factorize(self) -> tuple[Any, float]:
        return np.asarray(self), np.nan

    def value_counts(self, dropna: bool = True) -> pd.Series:
        codes, distinct = self.factorize(use_na_sentinel=dropna)
        return pd.Series(np.bincount(codes[codes >= 0], minlength=len(distinct)), pd.Index(distinct), name="count")

    def _values_for_argsort(self) -> Ints:
        """Fuzzy numbers have no natural order, so they are ranked by (core_low, core_high, left, right)."""
        return np.unique(np.nan_to_num([*self.parts, *self._parts[len(PARTS) :]]), axis=1, return_inverse=True)[
            1
        ].ravel()

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return str


def _scalar(parts: list[float]) -> Any:
    return np.nan if math.isnan(parts[0]) else FuzzyNumber(*parts)


def _single(value: Any) -> Scaled:
    return value if isinstance(value, FuzzyNumber) else Scaled(*_stored(value)[:-1])


def _stored(value: Any) -> tuple[float, ...]:
    """Return the four parts on the value's scale, and that scale's code."""
    if isinstance(value, FuzzyNumber):
        return *value.stored[: len(PARTS)], value.codes
    if is_scalar(value) and pd.isna(value):
        return np.nan, np.nan, np.nan, np.nan, LINEAR
    if isinstance(value, Real | np.bool_):
        return float(value), float(value), 0.0, 0.0, LINEAR
    raise TypeError(f"{value!r} is not a number")
