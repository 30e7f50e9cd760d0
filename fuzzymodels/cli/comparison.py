"""This module lays out the table that `compare` prints."""

from typing import Any

from fuzzymodels.cli.output import Shown, text_cells
from fuzzymodels.common.errors import unknown

_LINE = 120  # characters of a table as text


def chosen_columns(table: Any, names: list[str]) -> Any:
    """Return the named columns, with the remarks that bear on them."""
    remarks = ["left_out", "reason"]
    known = table.columns.drop(remarks, errors="ignore")
    if others := [name for name in names if name not in known]:
        raise unknown("criterion for this data:", others[0], known)
    table = table.assign(left_out=[_counts_of(counts, names) for counts in table["left_out"]])
    return table[[*dict.fromkeys(names), *(name for name in remarks if name in table and table[name].ne("").any())]]


def _counts_of(counts: str, criteria: Any) -> str:
    return ", ".join(count for count in counts.split(", ") if count.split(" ")[0] in criteria)


def comparison_text(table: Any, shown_as: Shown) -> str:
    """Return text that fits a terminal, with the criteria or all models down the page, and no empty criterion."""
    reasons = {model: reason for model, reason in table.get("reason", {}).items() if reason}
    shown = table.drop(index=list(reasons), columns="reason", errors="ignore").dropna(axis=1, how="all")
    cells = text_cells(shown.drop(columns="left_out", errors="ignore"), shown_as)
    notes = []
    for model, counts in table.get("left_out", {}).items():
        if counts := _counts_of(counts, shown):
            notes.append(f"{model}: rows left out as undefined: {counts}")
    notes += [f"{model}: not fitted: {reason}" for model, reason in reasons.items()]
    if "reason" in table:
        text = cells.rename_axis(index=None).to_string(line_width=_LINE)
    else:
        text = cells.T.rename_axis(columns=None).to_string()
    return "\n".join([text, "", *notes]) if notes else text
