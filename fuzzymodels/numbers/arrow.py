"""In Arrow, and so in Parquet, a fuzzy column is a struct of the four parts. Only this file needs pyarrow.

A column with a scale also has what `Scaled` stores, under other names than the parts'.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from fuzzymodels.common.errors import InputError
from fuzzymodels.numbers.array import FuzzyArray, FuzzyDtype
from fuzzymodels.numbers.construct import from_scale, trapezoidal
from fuzzymodels.numbers.scales import SCALES
from fuzzymodels.numbers.trapezoid import PARTS

_STORED = (*(f"{part}_on_scale" for part in PARTS), "scale")


class FuzzyType(pa.ExtensionType):  # type: ignore[misc]
    """A program that does not know this type sees the struct."""

    def __init__(self, fields: Sequence[str] = PARTS) -> None:
        super().__init__(pa.struct([(name, pa.float64()) for name in fields]), "fuzzymodels.fuzzy")

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: Any, serialized: bytes) -> "FuzzyType":
        return cls([field.name for field in storage_type])

    def __hash__(self) -> int:
        return hash(self.extension_name)

    def to_pandas_dtype(self) -> FuzzyDtype:
        return FuzzyDtype()


with suppress(pa.ArrowKeyError):  # A reloaded module finds the type registered.
    pa.register_extension_type(FuzzyType())


def to_arrow(numbers: FuzzyArray) -> Any:
    fields = dict(zip(PARTS, numbers.parts, strict=True))
    if numbers.has_scale:
        fields |= dict(zip(_STORED, numbers.stored, strict=True))
    arrays = [pa.array(np.ascontiguousarray(values)) for values in fields.values()]
    storage = pa.StructArray.from_arrays(arrays, names=list(fields), mask=pa.array(numbers.isna()))
    return pa.ExtensionArray.from_storage(FuzzyType(list(fields)), storage)


def from_arrow(column: Any) -> FuzzyArray:
    """The parts are checked, since any program may have written them."""
    whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    storage = whole.storage if isinstance(whole, pa.ExtensionArray) else whole
    fields = dict(zip((field.name for field in storage.type), storage.flatten(), strict=True))
    names = _STORED if "scale" in fields else PARTS
    columns = [fields[name].to_numpy(zero_copy_only=False) for name in names]
    numbers: FuzzyArray = trapezoidal(*columns[: len(PARTS)])
    if names is _STORED:
        codes = np.nan_to_num(columns[-1])
        if not np.isin(codes, range(len(SCALES))).all():
            raise InputError("A fuzzy column has an unknown scale.")
        numbers = from_scale(numbers, codes)
    return numbers
