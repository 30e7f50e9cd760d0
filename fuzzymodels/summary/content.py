"""This module has what a summary says, whatever it is written in."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fuzzymodels.common.errors import InputError
from fuzzymodels.common.tables import NumberFormat, Remark, formatter, written
from fuzzymodels.data.formula import Formula
from fuzzymodels.expressions.styles import Style
from fuzzymodels.responses.predictors import Predictor
from fuzzymodels.solvers.limits import EXACT_GAP

NOT_IDENTIFIED = "not identified"
_SAME_FIT = 1e-4  # the share of the largest estimate by which two solves of one problem may differ


@dataclass(frozen=True, eq=False)
class Content:
    """The content holds no estimator, so a later fit leaves it as it is.

    `table` has a row for each term, or with intervals for each term and part. `notes` has a text for each row.
    """

    title: str
    predictor: Predictor | None  # A learner has none, and so no equation and no estimates.
    output_name: str
    has_intercept: bool
    formula: str | None
    parameters: dict[str, float]
    table: pd.DataFrame
    notes: list[str]
    facts: dict[str, str]
    float_format: NumberFormat

    @classmethod
    def of(cls, estimator: Any, intervals: pd.DataFrame | None, float_format: NumberFormat) -> "Content":
        lines, remarks = estimator.details()
        formula = estimator.features_.text if isinstance(estimator.features_, Formula) else None
        facts = _facts(estimator, lines)
        if not hasattr(estimator, "response_"):
            return cls(estimator.title, None, "", False, formula, {}, pd.DataFrame(), [], facts, float_format)
        aliased = getattr(estimator, "aliased_", [])
        if intervals is None:
            table = estimator.response_.table()
            is_open = [term in aliased for term in table.index]
        else:
            table = _with_intervals(estimator, intervals)
            identified = dict(intervals.get("identified", {}).items())  # The table knows each part, not just each term.
            is_open = [not identified.get(key, key[0] not in aliased) for key in table.index]
            table.iloc[np.flatnonzero(is_open), 1:] = np.nan
        return cls(
            estimator.title,
            estimator.response_,
            _modelled_name(estimator),
            estimator.has_intercept_,
            formula,
            estimator.parameters_,
            table,
            _notes(table.index.get_level_values(0), is_open, remarks, aliased),
            facts,
            float_format,
        )

    def equation(self, style: Style) -> str:
        if self.predictor is None:
            raise InputError(f"{self.title} has no equation to export. Its summary is text or HTML.")
        return self.predictor.equation(self.output_name, self.has_intercept, style)

    def fact_lines(self) -> dict[str, str]:
        return {label: written(text, self.float_format) for label, text in self.facts.items()}

    def note_lines(self) -> list[str]:
        return [written(note, self.float_format) for note in self.notes]

    def parameter_lines(self) -> list[str]:
        shown = formatter(self.float_format, "{:.6g}".format)
        return [f"{name} = {shown(value)}" for name, value in self.parameters.items()]


def _modelled_name(estimator: Any) -> str:
    """The equation is that of the innermost estimator, which may model log(y)."""
    return _modelled_name(estimator.estimator_) if hasattr(estimator, "estimator_") else str(estimator.output_name_)


def _facts_of_solve(result: Any) -> dict[str, str]:
    facts: dict[str, str] = {"objective": Remark(result.objective)}
    if result.gap is not None and result.gap > EXACT_GAP:
        facts["bound"] = Remark(result.bound, " (a gap of ", Remark(100 * result.gap, default=".2f"), "%)")
    facts["status"] = f"{result.status}: {result.message}" if result.message else result.status
    stages = "; ".join(f"{stage.name} on {stage.solver} ({stage.problem_class})" for stage in result.stages)
    facts["solver"] = stages or result.solver
    return facts


def _facts(estimator: Any, lines: dict[str, str]) -> dict[str, str]:
    facts = {"rows": str(estimator.n_rows_)}
    facts |= {label: Remark(text) for label, text in lines.items()}
    if hasattr(estimator, "result_"):
        facts |= _facts_of_solve(estimator.result_)
    for name, value in estimator.statistics_.items():
        left_out = f" (undefined for {value.left_out} of the rows, which are left out)" if value.left_out else ""
        facts[name.replace("_", " ")] = Remark(float(value), left_out) if value == value else "undefined: zero spreads"
    return facts


def _notes(terms: pd.Index, is_open: list[bool], remarks: dict[Hashable, str], aliased: list[Hashable]) -> list[str]:
    """Mark each row that the data leaves open. A remark joins its term's first such row, or else its first row."""
    notes = [NOT_IDENTIFIED if flag else "" for flag in is_open]
    for term, remark in remarks.items():
        if rows := [row for row, own in enumerate(terms) if own == term]:
            row = max(rows, key=is_open.__getitem__)
            says_it_all = remark.startswith(notes[row]) and term not in aliased
            notes[row] = remark if says_it_all or not notes[row] else Remark(notes[row], "; ", remark)
    return notes


def _with_intervals(estimator: Any, intervals: Any) -> pd.DataFrame:
    """Return every estimate, with its interval if `intervals` has one."""
    is_table = isinstance(intervals, pd.DataFrame) and intervals.index.nlevels == 2 and intervals.index.is_unique
    if not (is_table and {"low", "high"} <= set(intervals.columns)):
        raise InputError("intervals must be a table from fm.bootstrap: rows (term, part), and columns low and high.")
    estimates = estimator.estimates()
    if foreign := [key for key in intervals.index if key not in estimates]:
        raise InputError(f"The intervals are of another model: this one has no estimate {foreign[0]}.")
    tolerance = _SAME_FIT * max(map(abs, estimates.values()), default=0.0)
    for key, value in intervals.get("estimate", {}).items():
        if abs(value - estimates[key]) > tolerance:
            raise InputError(
                f"The intervals are of another fit: their estimate of {key} is {value:.6g}, and this model's is "
                f"{estimates[key]:.6g}. Give fm.bootstrap the same estimator, data and weights."
            )
    ends = {key: (low, high) for key, low, high in intervals[["low", "high"]].itertuples()}
    order = {term: position for position, term in enumerate(dict.fromkeys(term for term, _ in estimates))}
    keys = sorted(estimates, key=lambda key: order[key[0]])
    level = f"{100 * intervals.attrs['level']:g}% " if "level" in intervals.attrs else ""
    return pd.DataFrame(
        [(estimates[key], *ends.get(key, (np.nan, np.nan))) for key in keys],
        pd.MultiIndex.from_tuples(keys, names=["term", "part"]),
        ["estimate", f"{level}low", f"{level}high"],
    )
