"""A table's criteria are built-in ones, and the user's own functions."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzymodels import metrics
from fuzzymodels.common.arrays import Floats
from fuzzymodels.common.errors import InputError, unknown
from fuzzymodels.numbers.array import FuzzyArray

_OTHER_COLUMNS = ("solver", "objective", "seconds", "forecasts", "left_out", "reason")


def criterion_named(name: str) -> metrics.Criterion:
    """Return the criterion that has this name in tables, in any letter case, or in `fm.metrics`."""
    by_name = {key.lower(): value for key, value in metrics.CRITERIA.items()}
    found = by_name.get(name.lower(), getattr(metrics, name, None))
    if not isinstance(found, metrics.Criterion):
        raise unknown("criterion", name, metrics.CRITERIA)
    return found


@dataclass(frozen=True)
class Criteria:
    """`columns` has a built-in criterion or a function `f(y_true, y_pred)` for each column's name."""

    columns: dict[str, Callable[..., Any]]

    @classmethod
    def of(cls, given: Any, y: FuzzyArray, beside: Collection[str] = ()) -> "Criteria":
        """Take a criterion, a list, or {name: criterion}. `beside` names those that the table has in any case."""
        if given is None:
            return cls({criterion.name: criterion for criterion in _meaningful(y)})
        if isinstance(given, Mapping):
            pairs = [(name, _function(entry)) for name, entry in given.items()]
        else:
            listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
            functions = [_function(entry) for entry in listed if entry not in beside]
            pairs = [(getattr(each, "__name__", type(each).__name__), each) for each in functions]
        taken = {*_OTHER_COLUMNS, *beside}
        for name, _ in pairs:
            if name in taken:
                raise InputError(f"Two columns would be named {name!r}. Pass the criteria as a dict, to name them.")
            taken.add(name)
        return cls(dict(pairs))

    @property
    def built_in(self) -> dict[str, metrics.Criterion]:
        return {name: each for name, each in self.columns.items() if isinstance(each, metrics.Criterion)}

    def require_weights(self) -> None:
        for name, function in self.columns.items():
            if not _takes_weights(function):
                raise InputError(f"The rows have weights, so the criterion {name!r} needs a parameter sample_weight.")

    def totals(self, y: FuzzyArray, predicted: FuzzyArray, weights: Floats | None) -> dict[str, metrics.Total]:
        y, predicted = metrics.checked_pair(y, predicted)
        built_in = metrics.totals(self.built_in.values(), y, predicted, weights)
        totals = {}
        for name, function in self.columns.items():
            if isinstance(function, metrics.Criterion):
                totals[name] = built_in[function.name]
            else:
                totals[name] = _own_total(name, function, y, predicted, weights)
        return totals


def left_out_text(totals: Mapping[str, metrics.Total]) -> str:
    return ", ".join(f"{name} {total.left_out}" for name, total in totals.items() if total.left_out)


def _meaningful(y: FuzzyArray) -> list[metrics.Criterion]:
    """Return the criteria without those that compare with y's area or spreads, if it has none."""
    meaningless = [] if y.area.any() else [metrics.error_index, metrics.similarity, metrics.area_error]
    meaningless += [] if (y.left * y.right).any() else [metrics.distance_criterion]
    return [criterion for criterion in metrics.CRITERIA.values() if criterion not in meaningless]


def _function(entry: Any) -> Any:
    if isinstance(entry, str):
        return criterion_named(entry)
    if not callable(entry):
        raise InputError(f"A criterion is a name such as 'r2', or a function f(y_true, y_pred), not {entry!r}.")
    return entry


def _takes_weights(function: Callable[..., Any]) -> bool:
    return "sample_weight" in inspect.signature(function).parameters


def _own_total(
    name: str, function: Callable[..., Any], y: FuzzyArray, predicted: FuzzyArray, weights: Floats | None
) -> metrics.Total:
    options = {"sample_weight": weights} if weights is not None and _takes_weights(function) else {}
    value = function(y.copy(), predicted.copy(), **options)
    if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
        raise InputError(f"The criterion {name!r} must return one crisp number, not a {type(value).__name__}.")
    return metrics.Total.of(float(value), getattr(value, "left_out", 0))
