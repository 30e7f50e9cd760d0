"""Write tables that `read_table` reads back."""

from pathlib import Path
from typing import Any

import pandas as pd

from fuzzymodels.common.checks import row_labels
from fuzzymodels.common.errors import InputError
from fuzzymodels.common.tables import ResultTable
from fuzzymodels.data.frames import in_pandas
from fuzzymodels.files.atomic import replacing
from fuzzymodels.files.parquet import require_pyarrow
from fuzzymodels.files.scale_columns import SCALE_SUFFIX
from fuzzymodels.numbers.array import FuzzyArray
from fuzzymodels.numbers.construct import as_fuzzy, interval

_WORKSHEET_ROWS = 2**20
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")


def prediction_table(estimator: Any, X: Any, h: float | None = None) -> pd.DataFrame:
    """The predictions under X's row labels, and with `h` their h-cuts as the interval `<output>_cut`."""
    predicted = as_fuzzy(estimator.predict(X))
    name = getattr(estimator, "output_name_", "y")
    columns = {name: predicted} if h is None else {name: predicted, f"{name}_cut": interval(*predicted.cut(h))}
    return pd.DataFrame(columns, index=row_labels(X, len(predicted)))


def write_table(frame: pd.DataFrame, target: Any) -> None:
    """Write to a .csv, .tsv, .xlsx or .parquet file, or as CSV to an open file. Fuzzy columns become groups.

    Row labels go in an unnamed first column, unless they only count from 0.
    """
    frame = in_pandas(frame)
    flat = [column for name, values in frame.items() for column in _columns(str(name), values.array)]
    if len(dict(flat)) < len(flat):
        raise InputError(f"Two of the columns {[name for name, _ in flat]} would share a name.")
    table = ResultTable(dict(flat), index=frame.index.to_flat_index()).rename_axis(None)
    labelled = not frame.index.equals(pd.RangeIndex(len(frame)))
    if hasattr(target, "write"):
        table.to_csv(target, index=labelled, lineterminator="\n")
        return
    suffix = Path(target).suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"Cannot write {target}: a table's name must end in one of {', '.join(_SUFFIXES)}.")
    with replacing(target) as scratch:
        if suffix == ".xlsx":
            _write_workbook(table, scratch, labelled)
        elif suffix == ".parquet":
            require_pyarrow()
            table.to_parquet(scratch, index=labelled)
        else:
            table.to_csv(scratch, index=labelled, sep="\t" if suffix == ".tsv" else ",", compression=None)


def _write_workbook(table: pd.DataFrame, path: Path, labelled: bool) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(table) >= _WORKSHEET_ROWS:
        raise InputError(f"A worksheet holds {_WORKSHEET_ROWS - 1} rows, not {len(table)}: write a CSV file.")
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        try:
            table.to_excel(writer, index=labelled)
        except IllegalCharacterError as error:
            raise InputError(f"A workbook cannot hold control characters: {error!r}") from None
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):  # openpyxl takes "=..." for a formula and "#N/A" for an error
                    cell.data_type = "s"


def _columns(name: str, values: Any) -> list[tuple[str, Any]]:
    if not isinstance(values, FuzzyArray):
        return [(name, values)]
    spreads = [(f"{name}_left_spread", values.left), (f"{name}_right_spread", values.right)]
    if values.has_scale:
        spreads.append((name + SCALE_SUFFIX, values.scale))
    if not (values.spread > 0).any() and ((values.area > 0).any() or name.endswith("_cut")):
        return [(f"{name}_min", values.core_low), (f"{name}_max", values.core_high)]
    if (values.core_low < values.core_high).any():
        return [(f"{name}_core_min", values.core_low), (f"{name}_core_max", values.core_high), *spreads]
    return [(name, values.core_low), *spreads]
