"""A sheet holds a file's cells under their names, before they are taken as numbers."""

import io
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from fuzzymodels.common.errors import InputError
from fuzzymodels.files.names import column_letters

MAX_COLUMNS = 10_000
Content = Path | bytes


@dataclass(frozen=True)
class Sheet:
    """`cells(text_columns)` gives the rows below the header, indexed by the file's own row numbers.

    `label` and `categorical` are for formats that record which columns those are.
    """

    names: list[str]
    cells: Callable[[Collection[int]], pd.DataFrame]
    decimal: str = "."
    units: dict[int, str] = field(default_factory=dict)
    label: int | None = None
    categorical: frozenset[int] = frozenset()

    def __post_init__(self) -> None:
        count = sum(map(bool, self.names))
        if count > MAX_COLUMNS:
            raise too_wide(count)

    def where(self, column: int) -> str:
        name = self.names[column]
        return f"column {column_letters(column)}" + (f" ({name!r})" if name else "")


def too_wide(count: int) -> InputError:
    return InputError(f"The file has {count} columns; the limit is {MAX_COLUMNS}.")


def binary(content: Content) -> BinaryIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)
