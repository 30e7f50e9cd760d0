"""In Arrow, and so in Parquet, a fuzzy column is a struct of the four parts. Only this file needs pyarrow."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from fuzzymodels.numbers.array import FuzzyArray, FuzzyDtype
from fuzzymodels.numbers.construct import trapezoidal
from fuzzymodels.numbers.trapezoid import PARTS


class FuzzyType(pa.ExtensionType):  # type: ignore[misc]
    """A program that does not know this type sees the struct."""

    def __init__(self) -> None:
        super().__init__(pa.struct([(part, pa.float64()) for part in PARTS]), "fuzzymodels.fuzzy")

    def __arrow_ext_serialize__(self) -> bytes:
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type: Any, serialized: bytes) -> "FuzzyType":
        return cls()

    def __hash__(self) -> int:
        return hash(self.extension_name)

    def to_pandas_dtype(self) -> FuzzyDtype:
        return FuzzyDtype()


with suppress(pa.ArrowKeyError):  # A reloaded module finds the type registered.
    pa.register_extension_type(FuzzyType())


def to_arrow(numbers: FuzzyArray) -> Any:
    parts = [pa.array(np.ascontiguousarray(part)) for part in numbers.parts]
    storage = pa.StructArray.from_arrays(parts, names=PARTS, mask=pa.array(numbers.isna()))
    return pa.ExtensionArray.from_storage(FuzzyType(), storage)


def from_arrow(column: Any) -> FuzzyArray:
    """The parts are checked, since any program may have written them."""
    whole = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    storage = whole.storage if isinstance(whole, pa.ExtensionArray) else whole
    fields = dict(zip((field.name for field in storage.type), storage.flatten(), strict=True))
    numbers: FuzzyArray = trapezoidal(*(fields[part].to_numpy(zero_copy_only=False) for part in PARTS))
    return numbers
